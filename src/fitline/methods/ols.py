"""Least squares, with classical or robust standard errors."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from fitline.data.dataset import Dataset, Work
from fitline.data.threads import add
from fitline.design.block import Block
from fitline.inference.residual_tests import ResidualTests
from fitline.inference.scores import LinearFit
from fitline.inference.wild_values import may_have_wild_values, wild_values
from fitline.methods.method import Method
from fitline.methods.problem import FirstPass, Problem, check_width
from fitline.model.model import Model, UnpenalisedFit
from fitline.settings import ErrorOptions
from fitline.solvers.least_squares import least_squares
from fitline.solvers.preconditioning import PreconditionedStats

MAX_ELIMINATED_CELLS = 50_000_000  # eliminated levels times the other terms: 400 MB
CHECKED_ROWS = 5_000  # a table this small is read again, to name rows that sway the fit
CHECKED_TERMS = 50  # and with this few terms, to test its residuals
FAR_OFF = 8  # standard errors; nearer than this, a row that sways a fit is seldom a mistake


@dataclass(frozen=True, kw_only=True)
class OLS(ErrorOptions, Method):
    """Minimises Σ w (y − intercept − x·coef)²."""

    can_refit = True

    def fit(self, problem: Problem) -> Model:
        if problem.rows.design.is_instrumented:
            from fitline.methods.instruments import fit_instrumented

            return fit_instrumented(problem)
        if problem.rows.design.absorbed:
            from fitline.methods.absorbed import fit_absorbed

            return fit_absorbed(problem)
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
    """The model for a summarised problem. Without `reread`, its rows are not all there are."""
    rows, column_map, stats = first.problem.rows, first.column_map, first.stats
    fits = column_map.n_solved * column_map.n_eliminated <= MAX_ELIMINATED_CELLS
    check_width(column_map.n_solved if fits else len(column_map.terms))
    solution = least_squares(
        stats,
        column_map,
        rows.design.intercept,
        rows if reread else None,
        preconditioned=preconditioned,
        minimum_norm=minimum_norm,
        order=column_map.order(rows.design),
    )
    df, estimator = stats.count - solution.rank, None
    if first.problem.settings.errors != "classical":
        # Imported late, as below: it would add a tenth to a first fit of a million rows.
        from fitline.inference.sandwich import estimator_for

        estimator = estimator_for(first.problem.settings)
    fit = LinearFit(column_map, solution.inverse_gram, solution.intercept, solution.coef)
    robust = estimator.estimate(rows, fit, stats, solution.rank) if estimator and df else None
    model = first.solved(solution, robust)
    # The residuals of an exact fit are rounding error, and with few rows to spare say little.
    if reread and rows.is_streamed and df >= 8 and solution.rss > 1e-20 * model.goodness.tss:
        return replace(model, unpenalised=_checked(model, rows, fit))
    return model


def _checked(model: Model, rows: Dataset, fit: LinearFit) -> UnpenalisedFit:
    """The details, with what can be learnt from the residuals without slowing a large fit."""
    settings, goodness, exact = model.settings, model.goodness, model.unpenalised
    assert exact
    if settings.errors != "hac" and not settings.cluster_by:
        from fitline.inference.time_order import serial_correlation

        exact = replace(exact, serial=serial_correlation(rows, fit))
    if goodness.count > CHECKED_ROWS:
        is_suspect = may_have_wild_values(model.column_stats)
        return replace(exact, wild=wild_values(rows.reduce, model.design)) if is_suspect else exact
    blocks: list[Block] = rows.reduce(lambda block: [block])
    exact = replace(exact, wild=wild_values(partial(_over, blocks), model.design))
    if 0 < len(model.coef) <= CHECKED_TERMS:
        exact = replace(exact, residual_tests=ResidualTests.of(partial(_over, blocks), fit))
    if goodness.count >= 2 * (goodness.rank or 0):  # with fewer rows, all distances are large
        exact = replace(exact, influential=tuple(_over(blocks, partial(_influential, model))))
    return exact


def _over(blocks: list[Block], work: Work[Any]) -> Any:
    return reduce(add, map(work, blocks))


def _influential(model: Model, block: Block) -> list[int]:
    from fitline.model.influence import block_influence

    found = block_influence(model, block)
    # Each residual is judged by the other rows' error, which it cannot inflate.
    df, squares = model.goodness.df_resid or 0, found.studentized**2
    is_far = squares * (df - 1) > FAR_OFF**2 * (df - squares)
    return list(found.rows[(found.cooks_distance > 1) & is_far].tolist())
