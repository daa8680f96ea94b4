"""Estimates for sales that the model which made them never saw."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.design.sketch import Marks, row_marks
from fitline.errors import FitlineError
from fitline.io.batch import Batch
from fitline.io.table import Table
from fitline.messages import _
from fitline.model.model import Model
from fitline.valuation.dates import sale_date
from fitline.valuation.measures import ENOUGH_SALES
from fitline.valuation.refitting import refits
from fitline.valuation.screened import no_prices
from fitline.valuation.screening.results import REASONS, Screening
from fitline.valuation.screening.rule import is_priced

# Sales that are new to the model, its own by cross-validation, the latest after a refit on the
# others; or no model at all.
Basis = Literal["new", "cross_validation", "latest", "assessed"]
FOLDS = 5
LATEST_SHARE = 0.2
MAX_SALES = 1_000_000


@dataclass(frozen=True)
class Counts:
    """What became of the rows of the data."""

    read: int
    unpriced: int  # with no price above zero
    screened: dict[str, int]  # of the others, those that are not market sales, by reason
    fitted: int | None = None  # known to be among the model's own; None if it cannot tell
    untold: int = 0  # that a model of very many rows cannot tell from its own

    @classmethod
    def of(cls, priced: Mask, screening: Screening, excluded: int) -> "Counts":
        """The rows that a condition `excluded` have no price, and count as never read."""
        codes = Counter(screening.codes[priced[screening.indices]].tolist())
        screened = {REASONS[code]: count for code, count in sorted(codes.items())}
        return cls(len(priced) - excluded, int((~priced).sum()) - excluded, screened)


@dataclass(frozen=True, eq=False)
class HeldOut:
    basis: Basis
    counts: Counts
    sales: Batch  # the prices, and the column to group by
    estimates: Floats  # NaN where the model gives none
    sampled: bool  # whether these are a random part of the sales that were held out


def held_out(
    model: Model, table: Table, screening: Screening, by: str | None, latest: bool
) -> HeldOut:
    """The model's own estimates for the sales that are new to it, or else those of refits."""
    marks, priced, dates, excluded = _survey(model, table)
    counts = Counts.of(priced, screening, excluded)
    priced[screening.indices] = False
    if not priced.any():
        raise no_prices(model.target, table)
    fitted, new = _recalled(model, marks, dates)
    counts = replace(
        counts,
        fitted=int((fitted & priced).sum()) if model.column_stats.sketch else None,
        untold=int((priced & ~fitted & ~new).sum()),
    )
    # A few sales added to the model's own are too few to judge by, unless they are its test set.
    count = int((new & priced).sum())
    enough = count >= ENOUGH_SALES or count == priced.sum() or (count > 0 and model.validation)
    basis: Basis = "latest" if latest else "new" if enough else "cross_validation"
    if basis == "new":
        folds, models = np.where(new, 0, -1), [model]
    else:
        folds = _latest(dates, priced) if latest else marks.astype(np.int64) % FOLDS
        models = _refits(model, table, folds, screening)
    folds = np.where(priced, folds, -1).astype(np.int8)
    if sampled := (total := int((folds >= 0).sum())) > MAX_SALES:
        folds[np.random.default_rng(0).random(len(folds)) > MAX_SALES / total] = -1
    kept = [model.target, *([by] if by else [])]
    sales, estimates = zip(*_estimated(models, table, folds, kept), strict=True)
    return HeldOut(basis, counts, Batch.joined(sales), np.concatenate(estimates), sampled)


def _survey(model: Model, table: Table) -> tuple[Marks, Mask, Floats | None, int]:
    clock, marks, priced, dates, excluded = sale_date(model), [], [], [], 0
    for batch in table.batches([model.target, *model.features]):
        prices = batch.numbers[model.target]
        excluded += 0 if batch.excluded is None else int(batch.excluded.sum())
        marks.append(row_marks(model.design, batch))
        priced.append(is_priced(prices))
        dates += [batch.numbers[clock]] if clock else []
    days = np.concatenate(dates) if clock else None
    return np.concatenate(marks), np.concatenate(priced), days, excluded


def _recalled(model: Model, marks: Marks, dates: Floats | None) -> tuple[Mask, Mask]:
    """The rows that the model was fitted on, and those that it surely was not."""
    sketch, clock = model.column_stats.sketch, sale_date(model)
    fitted, new = sketch.recalls(marks) if sketch else np.zeros((2, len(marks)), bool)
    if clock and dates is not None:
        new = new | (dates > model.column_stats.extents[clock].high) & ~fitted
    return fitted, new


def _latest(dates: Floats | None, priced: Mask) -> Integers:
    """Fold 0 for the latest sales. One day stays on one side."""
    known = np.empty(0) if dates is None else dates[priced & np.isfinite(dates)]
    if dates is None or not len(known) or known.min() == known.max():
        raise FitlineError(
            _("To test on the latest sales, the model needs a date, and the sales several dates.")
        )
    start = np.quantile(known, 1 - LATEST_SHARE, method="higher")
    return np.where((dates >= start) & (dates > known.min()), 0, -1)


def _refits(model: Model, table: Table, folds: Integers, screening: Screening) -> list[Model]:
    """For each fold, the model without its rows. One that screened no sale screens none now."""
    usable = ~screening.excludes(range(len(folds))) if model.settings.auto else True
    parts = (usable & (folds != fold) for fold in range(folds.max() + 1))
    try:
        return list(refits(model, table, parts, (screening.trusted + 1).tolist()))
    except FitlineError as error:
        text = _("The model cannot be refitted with some of these sales held out. {reason}")
        raise FitlineError(text, reason=error) from error


def _estimated(
    models: list[Model], table: Table, folds: Integers, kept: list[str]
) -> Iterator[tuple[Batch, Floats]]:
    for batch in table.batches(table.columns):
        own = folds[batch.start : batch.start + batch.size]
        for fold, model in enumerate(models):
            if (part := batch.take(own == fold)).size:
                yield part.select(kept), model.predict(part)
