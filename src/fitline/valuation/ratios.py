"""The ratio study that assessors are judged by: estimates over sale prices."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.data.tensors import is_table
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Column
from fitline.io.guessing import checks_guesses
from fitline.io.inputs import open_table
from fitline.io.names import find_name
from fitline.io.table import Table
from fitline.messages import _
from fitline.methods.options import reading_from
from fitline.model.model import Model
from fitline.options import clash, number
from fitline.spelling import Option
from fitline.valuation.dates import sale_date
from fitline.valuation.groups import grouped
from fitline.valuation.holdout import Counts, HeldOut, held_out
from fitline.valuation.lines import is_code, values_property
from fitline.valuation.measures import Ratios, value_proxy
from fitline.valuation.options import SaleOptions
from fitline.valuation.screened import (
    Rows,
    no_prices,
    number_column,
    own_design,
    screening_for,
    with_model_columns,
)
from fitline.valuation.screening import rule
from fitline.valuation.study import RatioStudy

MAX_ROWS_UNASKED = 200_000
OUTLIER_RANGES = 3  # interquartile ranges outside the middle half


class _Valued(NamedTuple):
    held: HeldOut
    table: Table
    target: str
    by: Column | None
    by_code: bool = False  # whether the model takes that column's numbers for levels


@checks_guesses
def ratio_study(
    model: Model | str,
    data: Any,
    by: str | None = None,
    *,
    latest: bool = False,
    target: str | None = None,
    assessment_level: float | None = None,
    screen: bool | None = None,
    keep_rows: Rows = None,
    drop_rows: Rows = None,
    **reading: Any,
) -> RatioStudy:
    """Median ratio, COD, PRD, PRB and VEI, with their intervals, on the market sales in `data`.

    model: a model, which is judged on the sales that it was not fitted on, or else by
        cross-validation. Or the name of a column of assessed values, beside the prices in `target`.
    by: a column to group by; the target's name gives price bands.
    latest: refit the model on the earlier sales, and judge it on the latest fifth.
    assessment_level: the share of market value at which the law sets assessed values.
    screen, keep_rows, drop_rows: overrule the screening of the sales, as in `fit`.
    """
    fitted = model.settings if isinstance(model, Model) else None
    whole = open_table(data, reading_from(reading, fitted))
    options = SaleOptions.checked(screen=screen, keep_rows=keep_rows, drop_rows=drop_rows)
    if isinstance(model, Model):
        _refuse(_("a model"), target=target, assessment_level=assessment_level)
        valued = _by_model(model, whole, by, latest, options)
    else:
        _refuse(_("assessed values"), latest=latest or None)
        valued = _as_assessed(str(model), whole, by, target, assessment_level, options)
    held, column, known = valued.held, valued.by, np.isfinite(valued.held.estimates)
    if not known.any():
        raise no_prices(valued.target, valued.table)
    sales, estimates = held.sales.take(known), held.estimates[known]
    prices = sales.numbers[valued.target]
    overall, groups = Ratios.of(estimates, prices), {}
    if column:
        if column.name == valued.target:
            proxy = value_proxy(estimates, prices, overall.median)
            sales = Batch(0, sales.size, {column.name: proxy})
        for name, rows in grouped(column, sales, prices, valued.by_code):
            groups[name] = Ratios.of(estimates[rows], prices[rows])
    return RatioStudy(
        overall=overall,
        trimmed=_trimmed(estimates, prices),
        by=column.name if column else None,
        groups=groups,
        basis=held.basis,
        counts=held.counts,
        unvalued=int((~known).sum()),
        sampled=held.sampled,
        could_use_latest=isinstance(model, Model)
        and held.basis == "cross_validation"
        and sale_date(model) is not None,
    )


def _refuse(subject: str, **options: object) -> None:
    for name in (name for name, given in options.items() if given is not None):
        text = _("A ratio study of {subject} has no use for {option}. Drop it.")
        raise FitlineError(text, subject=subject, option=Option(name))


def _by_model(
    model: Model, whole: Table, by: str | None, latest: bool, options: SaleOptions
) -> _Valued:
    if by is not None:
        by = find_name(by, [model.target, *model.features]) or whole.column(by).name
    table = with_model_columns(model, whole, *[by] if by in whole.columns else [])
    screening = screening_for(model, table, lambda: table.batches(table.columns), options)
    held = held_out(model, table, screening, by, latest)
    code = by in model.features and is_code(model, by or "")
    return _Valued(held, table, model.target, table.columns[by] if by else None, code)


def _as_assessed(
    name: str,
    table: Table,
    by: str | None,
    target: str | None,
    level: float | None,
    options: SaleOptions,
) -> _Valued:
    if target is None:
        raise FitlineError(
            _("Name the column of sale prices with {target}."), target=Option("target")
        )
    if level is not None and not 0 < number("assessment_level", level) <= 1:
        text = _("{option} needs a share above 0 and up to 1, such as 0.25.")
        raise FitlineError(text, option=Option("assessment_level"))
    name, column = number_column(table, name).name, table.column(by) if by else None
    design = own_design(table, target, name)
    target = design.target.name
    if options.screen is None:
        options = replace(options, screen=True)
    screening = rule.screen(design, lambda: table.batches(c.name for c in design.needed), options)
    batches = list(table.batches({target, name, *([column.name] if column else [])}))
    sales = Batch.joined(batches)
    prices, values = sales.numbers[target], sales.numbers[name] / (level or 1)
    priced = rule.is_priced(prices)
    counts = Counts.of(priced, screening, sum(b.size - b.included().size for b in batches))
    market = priced & ~screening.excludes(range(sales.size))
    estimates = np.where(values > 0, values, np.nan)[market]  # a zero is a parcel not assessed
    if market.any() and not np.isfinite(estimates).any():
        raise no_prices(name, table)
    held = HeldOut("assessed", counts, sales.take(market), estimates, False)
    return _Valued(held, table, target, column)


def study_if_suited(
    model: Model,
    data: Any,
    rows: int,
    *,
    ratios: bool | None,
    by: str | None,
    latest: bool,
    **options: Any,
) -> tuple[RatioStudy | None, list[str]]:
    """The study that was asked for, or that suits a price; or else why there is none.

    `rows` is how many the data has. A study that nobody asked for neither fails nor takes long.
    """
    overruled = any(options.get(name) is not None for name in ("screen", "keep_rows", "drop_rows"))
    if ratios is False and overruled:
        raise clash("screen", "ratios")
    if ratios is False and (by or latest):
        raise FitlineError(
            _("{by} and {latest} shape the ratio study. Drop them, or {no_ratios}."),
            by=Option("by"),
            latest=Option("latest", True),
            no_ratios=Option("ratios", False),
        )
    if ratios or by or latest or overruled:
        return ratio_study(model, data, by, latest=latest, **options), []
    if ratios is False or not values_property(model) or not is_table(data):
        return None, []
    if rows > MAX_ROWS_UNASKED:
        return None, [
            _("A ratio study of this many rows takes longer. Add {ratios} to make one.").format(
                ratios=Option("ratios", True)
            )
        ]
    try:
        return ratio_study(model, data, **options), []
    except FitlineError as error:
        return None, [_("There is no ratio study. {reason}").format(reason=error)]


def _trimmed(estimates: Floats, prices: Floats) -> Ratios | None:
    """One gift or mistyped price can multiply a COD, so the figures are also shown without."""
    ratios = estimates / prices
    low, high = np.quantile(ratios, [0.25, 0.75])
    usual = np.abs(ratios - (low + high) / 2) <= (OUTLIER_RANGES + 0.5) * (high - low)
    return None if usual.all() else Ratios.of(estimates[usual], prices[usual])
