"""An automatic fit of sales: screen them, search with what is known of homes, and add resales."""

from dataclasses import replace

import numpy as np

from fitline.auto.fitting import Auto, searchable
from fitline.auto.priors import Priors
from fitline.errors import listing
from fitline.methods.problem import Problem
from fitline.methods.validation import validated
from fitline.model.model import Model
from fitline.valuation.options import SaleOptions
from fitline.valuation.priors import HOUSE_PRICES, HomePriors
from fitline.valuation.records import HomeDetails, ScreeningSummary, names_of
from fitline.valuation.resales import earlier_sales
from fitline.valuation.roles import as_fitted, with_roles
from fitline.valuation.screening import screen_rows
from fitline.valuation.vocabulary import names_a_price, names_homes
from fitline.valuation.zeros import with_zeros_missing


def fit_sales(problem: Problem, options: SaleOptions, *, tested: bool = True) -> Model:
    """Judge once whether the rows are homes, and fit them. If not, only given options apply.

    If it is `tested`, the model gets its errors on any held-out rows.
    """
    rows, settings = searchable(problem.rows), problem.settings
    homes = names_homes(rows.design) if options.homes is None else options.homes
    roles, rows = with_roles(rows, settings, options, guess=homes and settings.guess)
    if homes:
        rows = with_zeros_missing(rows, settings, roles)
    # These passes also read the columns that name a sale, and are no features.
    columns = {c.name: c for c in (*roles.parcel, *roles.deed, *rows.design.columns)}
    named = replace(rows, design=replace(rows.design, columns=(*columns.values(),), terms=()))
    screens = homes and settings.guess if options.screen is None else options.screen
    screening = screen_rows(rows.design, named.batches, screens, roles).overruled(options)
    # A model saves these, and must not name the rare levels that it pooled.
    judged_by = tuple(replace(c, levels=(), verbatim=()) for c in rows.design.columns if screens)
    rows = rows.with_gaps().without(screening.indices)  # a deed for $10 is no test either
    priors = (HomePriors if homes else Priors)(
        volatility=HOUSE_PRICES if homes or screens else None,
        date=roles.date,
        nested=roles.building,
        trusted=np.flatnonzero(screening.trusted),
    )
    model, held_out = Auto.of(settings).search(Problem(settings, rows), priors)
    if homes or options != SaleOptions() or names_a_price(model.target):
        earlier = None
        if roles.parcel and roles.date in model.features:
            earlier = earlier_sales(
                named.batches, roles.parcel, roles.date, held_out.indices, held_out.residuals
            )
        far = held_out.is_far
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
            idle_parcel=listing(names_of(roles.parcel)) if options.parcel and not earlier else None,
        )
        roles = as_fitted(roles, replace(model, application=details), rows)
        model = replace(model, application=replace(details, roles=roles))
    return validated(model, rows) if tested else model
