"""Least squares, with classical or robust standard errors."""

import math

from fitline.methods.job import Summarised, check_width
from fitline.model.model import Exact, Model
from fitline.model.spread import Spread
from fitline.solvers.least_squares import least_squares
from fitline.solvers.robust import sandwich
from fitline.solvers.rotation import Rotated

MOST_ABSORBED_CELLS = 50_000_000


def fit_ordinary(
    first: Summarised,
    *,
    reread: bool = True,
    rotated: Rotated | None = None,
    minimum_norm: bool = False,
) -> Model:
    """The model for a summarised job. Without `reread`, the job's rows are not all there are."""
    rows, layout, summary = first.job.rows, first.layout, first.summary
    plain = len(layout.terms) - layout.absorbed
    check_width(plain if plain * layout.absorbed <= MOST_ABSORBED_CELLS else len(layout.terms))
    solution = least_squares(
        summary,
        layout,
        rows.design.intercept,
        rows if reread else None,
        rotated=rotated,
        minimum_norm=minimum_norm,
    )
    df, errors = summary.count - solution.rank, first.job.settings.errors
    sigma = math.sqrt(solution.rss / df * summary.count / summary.weight) if df else None
    robust = None
    if errors != "classical" and df:
        robust = sandwich(errors, rows, layout, solution, summary.count)
    return first.model(
        solution.intercept,
        solution.coef,
        solution.rss,
        Spread(sigma, df, geometry=solution.geometry, sandwich=robust),
        rank=solution.rank,
        exact=Exact(solution.effects, solution.inflation, solution.aliases, solution.rotated),
    )
