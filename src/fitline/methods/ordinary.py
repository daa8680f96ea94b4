"""Least squares, with classical or robust standard errors."""

import math
from dataclasses import replace
from functools import partial

from fitline.features.block import Block
from fitline.methods.job import Summarised, check_width
from fitline.model.influence import block_influence
from fitline.model.model import Exact, Model
from fitline.model.spread import Spread
from fitline.solvers.least_squares import least_squares
from fitline.solvers.robust import sandwich
from fitline.solvers.rotation import Rotated
from fitline.summary.rows import TableRows

MOST_ABSORBED_CELLS = 50_000_000
CHECKED_ROWS = 5_000  # a table this small is read again, to name rows that sway the fit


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
    exact = Exact(solution.effects, solution.inflation, solution.aliases, solution.rotated)
    model = first.model(
        solution.intercept,
        solution.coef,
        solution.rss,
        Spread(sigma, df, geometry=solution.geometry, sandwich=robust),
        rank=solution.rank,
        exact=exact,
    )
    small = reread and isinstance(rows, TableRows) and summary.count <= CHECKED_ROWS
    # In an exact fit the distances are rounding error, and with few rows to spare all are large.
    if small and df >= max(solution.rank, 8) and solution.rss > 1e-20 * model.goodness.tss:
        influential = tuple(rows.reduce(partial(_influential, model)))
        return replace(model, exact=replace(exact, influential=influential))
    return model


def _influential(model: Model, block: Block) -> list[int]:
    found = block_influence(model, block)
    return list(found.rows[found.cooks_distance > 1].tolist())
