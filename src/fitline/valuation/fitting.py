"""An automatic fit of sales: screen them, search with what is known of homes, and add resales."""

from dataclasses import replace

from fitline.auto.fitting import LITTLE_WEIGHT, Auto, searchable
from fitline.auto.priors import Priors
from fitline.auto.roles import Roles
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
from fitline.valuation.prices import is_sale_price, names_a_price
from fitline.valuation.priors import HomePriors
from fitline.valuation.records import HomeDetails
from fitline.valuation.resales import earlier_sales
from fitline.valuation.screening.rule import screen
from fitline.valuation.zeros import with_zeros_missing

MAX_PARCEL_COLUMNS = 4  # that are tried, when the user names none


def fit_sales(problem: Problem, options: SaleOptions, *, tested: bool = True) -> Model:
    """The one place that judges whether the rows are homes. If not, only options given apply.

    If it is `tested`, the model gets its errors on any held-out rows.
    """
    rows, settings = searchable(problem.rows), problem.settings
    homes = is_sale_price(rows.design) if options.homes is None else options.homes
    if homes:
        rows = with_zeros_missing(rows, settings)
    screens = homes and settings.guess if options.screen is None else options.screen
    screening = screen(rows.design, rows.batches, replace(options, screen=screens))
    rows = rows.with_gaps().without(screening.indices)  # a deed for $10 is no test either
    features = [column.name for column in rows.design.columns]
    parcel = options.parcel if isinstance(options.parcel, str) else None
    priors = (HomePriors if homes else Priors)(
        is_price=homes or screens,
        identifiers=tuple(filter(None, [parcel and find_name(parcel, features)])),
        trusted=screening.trusted,
    )
    model, roles, held_out = Auto.of(settings).search(Problem(settings, rows), priors)
    parcels = _parcel_columns(rows, roles, options.parcel if homes else options.parcel or False)
    earlier = earlier_sales(rows, parcels, roles.date, held_out) if roles.date else None
    far = held_out.robust_weights < LITTLE_WEIGHT
    if homes or options != SaleOptions() or names_a_price(model.target):
        details = HomeDetails(
            homes=homes,
            screening=screening.summary(held_out.indices[far], held_out.robust_weights[far]),
            earlier=earlier,
            idle_parcel=None if earlier else parcel,
        )
        model = replace(model, application=details)
    return validated(model, rows) if tested else model


def _parcel_columns(rows: Dataset, roles: Roles, parcel: str | bool | None) -> list[Column]:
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
