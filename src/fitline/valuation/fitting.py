"""An automatic fit of sales: screen them, search with what is known of homes, and add resales."""

from dataclasses import replace

import numpy as np

from fitline.auto.fitting import LITTLE_WEIGHT, Auto, searchable
from fitline.auto.priors import Priors
from fitline.auto.roles import ColumnRoles
from fitline.data.dataset import Dataset, TableDataset
from fitline.errors import FitlineError
from fitline.io.batch import Column
from fitline.io.names import find_name
from fitline.messages import _
from fitline.methods.problem import Problem
from fitline.methods.validation import validated
from fitline.model.model import Model
from fitline.spelling import Option
from fitline.valuation.options import SaleOptions
from fitline.valuation.priors import HOUSE_PRICES, HomePriors
from fitline.valuation.records import HomeDetails, ScreeningSummary
from fitline.valuation.resales import earlier_sales
from fitline.valuation.screening import screen_rows
from fitline.valuation.vocabulary import names_a_price, names_homes
from fitline.valuation.zeros import with_zeros_missing

MAX_PARCEL_COLUMNS = 4  # that are tried, when the user names none


def fit_sales(problem: Problem, options: SaleOptions, *, tested: bool = True) -> Model:
    """Judge once whether the rows are homes, and fit them. If not, only given options apply.

    If it is `tested`, the model gets its errors on any held-out rows.
    """
    rows, settings = searchable(problem.rows), problem.settings
    homes = names_homes(rows.design) if options.homes is None else options.homes
    if homes:
        rows = with_zeros_missing(rows, settings)
    screens = homes and settings.guess if options.screen is None else options.screen
    screening = screen_rows(rows.design, rows.batches, screens).overruled(options)
    # A model saves these, and must not name the rare levels that it pooled.
    judged_by = tuple(replace(c, levels=(), verbatim=()) for c in rows.design.columns if screens)
    rows = rows.with_gaps().without(screening.indices)  # a deed for $10 is no test either
    features = [column.name for column in rows.design.columns]
    parcel = options.parcel if isinstance(options.parcel, str) else None
    priors = (HomePriors if homes else Priors)(
        volatility=HOUSE_PRICES if homes or screens else None,
        identifiers=tuple(filter(None, [parcel and find_name(parcel, features)])),
        trusted=np.flatnonzero(screening.trusted),
    )
    model, roles, held_out = Auto.of(settings).search(Problem(settings, rows), priors)
    parcels = _parcel_columns(rows, roles, options.parcel if homes else options.parcel or False)
    earlier = earlier_sales(rows, parcels, roles.date, held_out) if roles.date else None
    far = held_out.robust_weights < LITTLE_WEIGHT
    if homes or options != SaleOptions() or names_a_price(model.target):
        details = HomeDetails(
            homes=homes,
            screening=ScreeningSummary(
                screening.counts(),
                screening.kept,
                screening.checksum,
                judged_by,
                held_out.indices[far],
                held_out.robust_weights[far].round(3),
            ),
            earlier=earlier,
            idle_parcel=None if earlier else parcel,
        )
        model = replace(model, application=details)
    return validated(model, rows) if tested else model


def _parcel_columns(rows: Dataset, roles: ColumnRoles, parcel: str | bool | None) -> list[Column]:
    """The columns that may number the parcels: the one named, or the identifiers."""
    if not (roles.date and isinstance(rows, TableDataset)):
        if parcel:
            raise FitlineError(
                _("{parcel} needs a table with the date of each sale among its features."),
                parcel=Option("parcel"),
            )
        return []
    if isinstance(parcel, str):
        return [rows.table.column(parcel)]
    left_out = rows.schema.left_out
    unused = (c.name for why in ("identifier", "text") for c in left_out if c.reason == why)
    names = [] if parcel is False else [*roles.identifiers, *unused]
    return [rows.table.column(name) for name in names[:MAX_PARCEL_COLUMNS]]
