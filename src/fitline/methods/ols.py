"""Least squares, with classical or robust standard errors."""

import math
from dataclasses import dataclass, replace
from functools import partial

from fitline.design.block import Block
from fitline.inference.residuals import ResidualDistribution
from fitline.inference.sandwich import robust_covariance
from fitline.methods.method import Method
from fitline.methods.problem import FirstPass, Problem, check_width
from fitline.model.influence import block_influence
from fitline.model.model import Model, OLSDetails
from fitline.settings import Errors
from fitline.solvers.least_squares import least_squares
from fitline.solvers.preconditioning import PreconditionedStats

MAX_ABSORBED_CELLS = 50_000_000
CHECKED_ROWS = 5_000  # a table this small is read again, to name rows that sway the fit


@dataclass(frozen=True, kw_only=True)
class OLS(Method):
    """Minimises Σ w (y − intercept − x·coef)²."""

    errors: Errors = "classical"
    cluster_by: str | None = None

    can_refit = True

    def fit(self, problem: Problem) -> Model:
        return fit_ols(problem.summarise())

    def refit(self, merged: FirstPass, old: Model) -> Model:
        return fit_ols(merged, reread=False, preconditioned=merged.preconditioned)


def fit_ols(
    first: FirstPass,
    *,
    reread: bool = True,
    preconditioned: PreconditionedStats | None = None,
    minimum_norm: bool = False,
) -> Model:
    """The model for a summarised job. Without `reread`, the job's rows are not all there are."""
    rows, column_map, stats = first.problem.rows, first.column_map, first.stats
    fits = column_map.n_solved * column_map.n_absorbed <= MAX_ABSORBED_CELLS
    check_width(column_map.n_solved if fits else len(column_map.terms))
    solution = least_squares(
        stats,
        column_map,
        rows.design.intercept,
        rows if reread else None,
        preconditioned=preconditioned,
        minimum_norm=minimum_norm,
    )
    df, errors = stats.count - solution.rank, first.problem.settings.errors
    sigma = math.sqrt(solution.rss / df * stats.count / stats.weight) if df else None
    robust = None
    if errors != "classical" and df:
        robust = robust_covariance(errors, rows, column_map, solution, stats.count)
    exact = OLSDetails(solution.effects, solution.vif, solution.aliases, solution.preconditioned)
    model = first.model(
        solution.intercept,
        solution.coef,
        solution.rss,
        ResidualDistribution(
            sigma, df, inverse_gram=solution.inverse_gram, robust_covariance=robust
        ),
        rank=solution.rank,
        exact=exact,
    )
    small = reread and rows.is_streamed and stats.count <= CHECKED_ROWS
    # In an exact fit the distances are rounding error, and with few rows to spare all are large.
    if small and df >= max(solution.rank, 8) and solution.rss > 1e-20 * model.goodness.tss:
        influential = tuple(rows.reduce(partial(_influential, model)))
        return replace(model, exact=replace(exact, influential=influential))
    return model


def _influential(model: Model, block: Block) -> list[int]:
    found = block_influence(model, block)
    return list(found.rows[found.cooks_distance > 1].tolist())
