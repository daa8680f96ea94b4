"""Estimates for sales that the model which made them never saw, for its ratio study."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.data.inputs import as_dataset
from fitline.design.sketch import row_marks
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.methods.options import method_of
from fitline.methods.problem import Problem
from fitline.model.model import Model
from fitline.valuation.fitting import fit_sales
from fitline.valuation.measures import ENOUGH_SALES
from fitline.valuation.options import SaleOptions
from fitline.valuation.records import are_homes, names_of, roles_of, sale_date
from fitline.valuation.sales import Sales

# Sales that are new to the model, its own by cross-validation, the latest after a refit on the
# others; or no model at all.
Basis = Literal["new", "cross_validation", "latest", "assessed"]
FOLDS = 5  # each costs a refit
LATEST_SHARE = 0.2  # as large as a fold


class HeldOut(NamedTuple):
    basis: Basis
    studied: Mask  # of all the rows
    estimates: Floats  # likewise; NaN where there is none
    fitted: int | None = None  # market sales known to be the model's own; None if it cannot tell
    untold: int = 0  # those that a model of very many rows cannot tell from its own


def held_out(model: Model, sales: Sales, latest: bool) -> HeldOut:
    """Return the model's own estimates for the sales that are new to it, or else refits'."""
    market, clock, sketch = sales.screening.market, sale_date(model), model.column_stats.sketch
    marks = row_marks(model.design, sales.batch)
    fitted, new = sketch.recalls(marks) if sketch else np.zeros((2, len(marks)), bool)
    dates = sales.batch.numbers[clock] if clock else np.full(len(marks), np.nan)
    if clock:
        new = new | (dates > model.column_stats.extents[clock].high) & ~fitted
    # A few sales added to the model's own are too few to judge by, unless they are its test set.
    count = int((new & market).sum())
    enough = count >= ENOUGH_SALES or count == market.sum() or (count > 0 and model.validation)
    basis: Basis = "latest" if latest else "new" if enough else "cross_validation"
    if basis == "new":
        folds = np.where(new, 0, -1)
    else:
        folds = _latest(dates, market) if latest else marks.astype(np.int64) % FOLDS
    estimates = np.full(len(marks), np.nan)
    for fold in np.unique(folds[market & (folds >= 0)]):
        valuer = model if basis == "new" else _refitted(model, sales, folds != fold)
        part = market & (folds == fold)
        estimates[part] = valuer.predict(sales.batch.take(part))
    own = int((fitted & market).sum()) if sketch else None
    untold = int((market & ~fitted & ~new).sum())
    return HeldOut(basis, market & (folds >= 0), estimates, own, untold)


def _latest(dates: Floats, market: Mask) -> Integers:
    """Put the latest sales in fold 0, and the others in none. One day stays on one side."""
    known = dates[market & np.isfinite(dates)]
    if len(np.unique(known)) < 2:
        raise FitlineError(
            _("To test on the latest sales, the model needs a date, and the sales several dates.")
        )
    start = np.quantile(known, 1 - LATEST_SHARE, method="higher")
    return np.where((dates >= start) & (dates > known.min()), 0, -1)


def _refitted(model: Model, sales: Sales, keep: Mask) -> Model:
    """Fit these rows with the model's settings. An automatic model chooses its terms again."""
    settings, table, screening = (
        model.settings.with_classical_errors(),
        sales.table,
        sales.screening,
    )
    try:
        if not settings.auto:  # it screened no sale, so it screens none now
            rows = as_dataset(table, spec=replace(model.design, clusters=None))
            return method_of(settings).fit(Problem(settings, replace(rows, keep=keep)))
        columns = tuple(column.name for column in model.design.columns)
        settings = replace(settings, target=model.target, features=columns)
        roles = roles_of(model)
        parcel = tuple(names_of(roles.parcel))
        options = SaleOptions(
            homes=are_homes(model),
            screen=False,
            keep_rows=tuple(np.flatnonzero(screening.trusted) + 1),
            sale_date=roles.date,
            parcel=parcel if table.columns.keys() >= {*parcel} else False,
            deed=False,  # its further rows are screened out already
        )
        rows = replace(as_dataset(table, spec=settings), keep=keep & ~screening.screened)
        return fit_sales(Problem(settings, rows), options, tested=False)
    except FitlineError as error:
        text = _("The model cannot be refitted with some of these sales held out. {reason}")
        raise FitlineError(text, reason=error) from error
