"""The ratio study that assessors are judged by: estimates over sale prices."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fitline.applications import OVERRULES
from fitline.arrays import Floats, Mask
from fitline.data.tensors import is_table
from fitline.errors import FitlineError, listing
from fitline.io.guessing import checks_guesses
from fitline.messages import _
from fitline.model.model import Model
from fitline.model.results.table import Cells, ResultTable
from fitline.options import clash, number
from fitline.spelling import Option
from fitline.valuation.groups import grouped
from fitline.valuation.holdout import Basis, HeldOut, held_out
from fitline.valuation.measures import ENOUGH_SALES, LEVEL, RANGES, STANDARD, Ratios, value_proxy
from fitline.valuation.options import refuse
from fitline.valuation.price_trend import price_trend
from fitline.valuation.records import reason_text
from fitline.valuation.roles import is_code, values_property
from fitline.valuation.sales import Sales
from fitline.valuation.screening import is_priced

FORMATS = {"median": ".3f", "cod": ".1f", "prd": ".3f", "prb": "+.3f", "vei": "+.1f"}
MAX_ROWS_UNASKED = 200_000  # a study of more takes long enough that it must be asked for
OUTLIER_RANGES = 3  # interquartile ranges outside the middle half, as in the standard


@dataclass(frozen=True)
class StudyCounts:
    """What became of the rows of the data."""

    read: int
    unpriced: int  # with no price above zero
    screened: dict[str, int]  # of the others, those that are not market sales, by reason
    fitted: int | None  # known to be among the model's own; None if it cannot tell
    untold: int  # that a model of very many rows cannot tell from its own
    unvalued: int  # market sales for which there is no estimate


@dataclass(frozen=True, repr=False, kw_only=True)
class RatioStudy(ResultTable):
    """The measures of all the sales, and of each group."""

    overall: Ratios
    trimmed: Ratios | None  # without extreme ratios, if there are any
    by: str | None
    groups: dict[str, Ratios]
    basis: Basis
    date: str | None  # ISO: the day to which prices were adjusted, if they were
    counts: StudyCounts
    warnings: list[str]

    def cells(self) -> Cells:
        """A heading row, the IAAO's ranges, all sales and each group, with intervals under each."""
        ends = [[f"{e:.2f}" if e % 1 else str(e) for e in pair] for pair in RANGES.values()]
        rows = [
            [self.by or "", _("Sales"), _("Median ratio") + " ", "COD ", "PRD ", "PRB ", "VEI "],
            [_("IAAO range"), "", *(_span(*pair) for pair in ends)],
        ]
        for name, ratios in self._lines():
            rows.append([name, f"{ratios.sales:,}", *(_point(ratios, m) for m in FORMATS)])
            if ratios.intervals:
                rows.append(["", "", *(_interval(ratios, measure) for measure in FORMATS)])
        return rows

    def columns(self) -> dict[str, list[Any]]:
        names, found = zip(*self._lines(), strict=True)
        return {"group": [*names]} | {m: [getattr(r, m) for r in found] for m in ("sales", *RANGES)}

    def notes(self) -> list[str]:
        return self.describe() + self.warnings

    def describe(self) -> list[str]:
        """Give the verdict on cheap and dear homes, and say which sales were used."""
        verdicts = {
            "regressive": _("Cheap homes are valued higher for their price than dear ones."),
            "progressive": _("Dear homes are valued higher for their price than cheap ones."),
            "no_bias_shown": _(
                "The VEI and the PRB show no bias by price beyond the IAAO's range."
            ),
            None: _("There are too few sales to judge bias by price."),
        }
        bases = {
            "assessed": _("Assessed values over prices, which are not adjusted for time."),
            "new": _("Estimates over prices, for sales that the model was not fitted on."),
            "latest": _("Estimates over the latest fifth of prices, from a refit on the others."),
            "cross_validation": _("Estimates over prices, each from a refit without that sale."),
        }
        if self.date:
            text = _("Assessed values over prices, which are adjusted for time to {date}.")
            bases["assessed"] = text.format(date=self.date)
        key = _("Intervals are 90%. *: outside the range. ?: outside, but perhaps by chance.")
        return [
            verdicts[self.overall.vertical_equity],
            bases[self.basis],
            key,
            *self._passed_over(),
        ]

    def to_dict(self) -> dict[str, Any]:
        return self.overall.to_dict() | {
            "trimmed": self.trimmed and self.trimmed.to_dict(),
            "basis": self.basis,
            "date": self.date,
            "rows": asdict(self.counts),
            "standard": STANDARD,
            "level": LEVEL,
            "ranges": RANGES,
            "by": self.by,
            "groups": {name: ratios.to_dict() for name, ratios in self.groups.items()},
            "warnings": self.warnings,
        }

    def as_text(self) -> str:
        """Return the text without the warnings, for a command that prints those apart."""
        return replace(self, warnings=[]).to_text()

    def _lines(self) -> list[tuple[str, Ratios]]:
        trimmed = [(_("All but outliers"), self.trimmed)] if self.trimmed else []
        return [(_("All"), self.overall), *trimmed, *self.groups.items()]

    def _passed_over(self) -> list[str]:
        counts = self.counts
        reasons: dict[str, int | None] = {reason_text(r): n for r, n in counts.screened.items()}
        lacking = _("no estimate or no date") if self.date else _("no estimate")
        reasons |= {_("no price above zero"): counts.unpriced, lacking: counts.unvalued}
        if self.basis == "new":
            reasons[_("fitted by the model")] = counts.fitted
            reasons[_("perhaps fitted by the model")] = counts.untold
        named = listing((f"{reason} ({n:,})" for reason, n in reasons.items() if n), len(reasons))
        text = _("Rows passed over: {reasons}.")
        return [text.format(reasons=named)] if named else []


@checks_guesses
def ratio_study(
    model: Model | str,
    data: Any,
    by: str | None = None,
    *,
    latest: bool = False,
    target: str | None = None,
    assessment_level: float | None = None,
    date: object = None,
    **options: Any,
) -> RatioStudy:
    """Return the median ratio, COD, PRD, PRB and VEI, with intervals, of the market sales.

    model: a model, which is judged on the sales that it was not fitted on, or else by
        cross-validation. Or the name of a column of assessed values, beside the prices in `target`.
    by: a column to group by; the target's name gives price bands.
    latest: refit the model on the earlier sales, and judge it on the latest fifth.
    assessment_level: the share of market value at which the law sets assessed values.
    date: the day as of which they were assessed. Prices are then adjusted for time to it.
    screen, keep_rows, drop_rows: overrule the screening of the sales, as in `fit`.
    """
    trend = None
    if isinstance(model, Model):
        text = _("A ratio study of a model has no use for {option}. Drop it.")
        refuse(text, target=target, assessment_level=assessment_level, date=date)
        sales = Sales(data, model, by=by, **options)
        held = held_out(model, sales, latest)
    else:
        text = _("A ratio study of assessed values has no use for {option}. Drop it.")
        refuse(text, latest=latest or None)
        if target is None:
            text = _("Name the column of sale prices with {target}.")
            raise FitlineError(text, target=Option("target"))
        share = 1 if assessment_level is None else number("assessment_level", assessment_level)
        if not 0 < share <= 1:
            text = _("{option} needs a share above 0 and up to 1, such as 0.25.")
            raise FitlineError(text, option=Option("assessment_level"))
        sales = Sales(data, None, target, str(model), by, **options)
        values = sales.batch.numbers[sales.assessed or ""] / share
        # A zero is a parcel that was not assessed.
        values = np.where(values > 0, values, np.nan)
        if date is not None:
            trend = price_trend(sales, values, date)
            values[np.isnan(trend.factors)] = np.nan  # such a sale has no date
        held = HeldOut("assessed", sales.screening.market, values)

    known, priced = held.studied & np.isfinite(held.estimates), is_priced(sales.screening.prices)
    sales.require(held.studied, sales.target)
    sales.require(known, sales.assessed or sales.target)
    estimates, prices = held.estimates[known], sales.screening.prices[known]
    prices = prices * trend.factors[known] if trend else prices
    measured = partial(Ratios.of, level_error=trend.error if trend else 0.0)
    overall, groups = measured(estimates, prices), {}
    if column := sales.by:
        cells = sales.batch.select([column.name]).take(known)
        if by_price := column.name == sales.target:
            cells.numbers[column.name] = value_proxy(estimates, prices, overall.median)
        code = (
            isinstance(model, Model)
            and column.name in model.features
            and is_code(model, column.name)
        )
        for name, rows in grouped(column, cells, prices, code):
            groups[name] = measured(estimates[rows], prices[rows], vertical=not by_price)
    read = sales.batch.select(()).included().size
    counts = StudyCounts(
        read=read,
        unpriced=read - int(priced.sum()),
        screened=sales.screening.counts(priced),
        fitted=held.fitted,
        untold=held.untold,
        unvalued=int(held.studied.sum()) - len(prices),
    )
    usual = _is_usual(estimates / prices)
    return RatioStudy(
        overall=overall,
        trimmed=None if usual.all() else measured(estimates[usual], prices[usual]),
        by=column.name if column else None,
        groups=groups,
        basis=held.basis,
        date=trend.date if trend else None,
        counts=counts,
        warnings=_too_few(overall, groups),
    )


def study_if_suited(
    model: Model, data: Any, rows: int, *, ratios: bool | None, **options: Any
) -> tuple[RatioStudy | None, list[str]]:
    """Return the study that was asked for, or that suits a price; or else why there is none.

    `rows` is how many the data has. A study that nobody asked for neither fails nor takes long.
    """
    shaping = [name for name in ("by", "latest") if options.get(name)]
    shaping += [name for name in OVERRULES if options.get(name) is not None]
    if ratios is False and shaping:
        raise clash(shaping[0], "ratios")
    if ratios or shaping:
        return ratio_study(model, data, **options), []
    if ratios is False or not values_property(model) or not is_table(data):
        return None, []
    if rows > MAX_ROWS_UNASKED:
        text = _("A ratio study of this many rows takes longer. Add {ratios} to make one.")
        return None, [text.format(ratios=Option("ratios", True))]
    try:
        return ratio_study(model, data, **options), []
    except FitlineError as error:
        return None, [_("There is no ratio study. {reason}").format(reason=error)]


def _is_usual(ratios: Floats) -> Mask:
    """One gift or mistyped price can multiply a COD, so the figures are also shown without."""
    low, high = np.quantile(ratios, [0.25, 0.75])
    return np.asarray(np.abs(ratios - (low + high) / 2) <= (OUTLIER_RANGES + 0.5) * (high - low))


def _too_few(overall: Ratios, groups: dict[str, Ratios]) -> list[str]:
    every = [(_("All"), overall), *groups.items()]
    few = listing(name for name, ratios in every if ratios.sales < ENOUGH_SALES)
    text = _("These groups have under {fewest} sales, too few to rely on: {groups}.")
    return [text.format(fewest=ENOUGH_SALES, groups=few)] if few else []


def _span(low: str, high: str) -> str:
    return _("{low} to {high}").format(low=low, high=high) + " "


def _point(ratios: Ratios, measure: str) -> str:
    point = getattr(ratios, measure)
    marks = dict.fromkeys(ratios.undecided, "?") | dict.fromkeys(ratios.outside, "*")
    return ("–" if point is None else format(point, FORMATS[measure])) + marks.get(measure, " ")


def _interval(ratios: Ratios, measure: str) -> str:
    ends = ratios.intervals.get(measure)
    return _span(*(format(end, FORMATS[measure]) for end in ends)) if ends else ""
