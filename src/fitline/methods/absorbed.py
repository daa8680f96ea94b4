"""Least squares with absorbed effects, as in `y ~ a + b | person + year`.

Each term and the target are freed of the effects, and what is left is fitted as any other rows are.
By the Frisch–Waugh–Lovell theorem that gives the slopes and residuals of the model with dummies.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.design.absorbed import LevelIndex
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap
from fitline.design.formula import MAX_TERMS
from fitline.errors import FitlineError
from fitline.inference.covariance import RobustCovariance
from fitline.inference.panel import Panel
from fitline.inference.residuals import ResidualDistribution
from fitline.inference.sandwich import estimator_for
from fitline.inference.scores import LinearFit
from fitline.messages import _
from fitline.methods.problem import FirstPass, Problem
from fitline.methods.within import (
    Coder,
    Demeaner,
    HeldBlocks,
    PanelPiece,
    PanelRows,
    level_sums,
    panel_rows,
)
from fitline.model.absorbed import AbsorbedEffects, EffectSet
from fitline.model.model import Model, UnpenalisedFit
from fitline.settings import Settings
from fitline.solvers.absorbing import INVERTED_LEVELS
from fitline.solvers.least_squares import Alias, LeastSquaresSolution, least_squares
from fitline.spelling import Option
from fitline.stats.sufficient import SufficientStats

EXPLAINED = 1e-16  # of a term's sum of squares; less is what rounding and the solver leave
EXPLAINED_IN_SINGLE = 1e-8  # the most of it that single precision's rounding is taken to leave
SINGLE_ROUNDING = 2.0**-24  # the largest relative error of a number stored in single precision
MAX_LEVEL_CELLS = 200_000_000  # levels times terms
MAX_KEPT_SHARES = 1_000_000


def fit_absorbed(problem: Problem) -> Model:
    """One pass finds the levels. The others go over rows held in memory, if they fit."""
    design = replace(problem.rows.design, intercept=True)  # so that a category has a baseline
    ways = [(column.name,) for column in design.cluster_columns]
    names = list(dict.fromkeys([*design.absorbed, *ways]))
    problem = replace(problem, rows=replace(problem.rows, design=design))
    first = problem.summarise(also=partial(_survey, names, problem.rows.is_local), absorbing=True)
    held, *indices = first.also
    sets = sorted(indices[: len(design.absorbed)], key=len, reverse=True)
    first = replace(first, column_map=first.column_map.without_elimination(), also=None)
    _check_size(first.column_map, sets)
    origin = np.zeros(len(first.column_map.terms) + 1)
    origin[[*range(first.column_map.dense), -1]] = first.stats.mean
    coder = Coder(first.column_map, origin, [*sets, *indices[len(sets) :]])
    rows = panel_rows(first, coder, held)

    cells, squares, *sums = rows.reduce(partial(level_sums, list(map(len, sets))))
    order = [index.columns for index in coder.indices]
    panel = Panel(sets, cells.codes, cells.sums.T, [order.index(way) for way in ways])
    means, rank = panel.absorber.solve(sums, squares)
    demeaner, stats, solution = _solved(first, rows, Demeaner(means), squares)
    df = first.stats.count - rank - solution.rank
    robust = _robust(problem.settings, rows, panel, demeaner, stats, solution, rank, df)
    if robust and ways:
        unknown = _in_one_cluster(first, rows, panel, origin, solution)
        robust = replace(robust, unknown=unknown)
    constant, effects = _effects(panel, means, solution.coef, origin)
    explained = tuple(
        a.term for a in solution.aliases if a.term in demeaner.explained or not a.partners
    )
    dates = tuple(column.name for column in design.columns if column.kind == "date")
    effects = replace(effects, formula_order=design.absorbed, dates=dates, explained=explained)
    return _model(first, solution, stats, robust, rank, constant, effects)


def _survey(names: list[tuple[str, ...]], holds: bool, block: Block) -> tuple[Any, ...]:
    assert block.absorbed
    indices = [LevelIndex.of(block.absorbed, columns) for columns in names]
    return HeldBlocks.of(block) if holds else None, *indices


def _check_size(column_map: ColumnMap, sets: Sequence[LevelIndex]) -> None:
    terms, most = len(column_map.terms), min(MAX_LEVEL_CELLS // sum(map(len, sets)), MAX_TERMS)
    if terms > most:
        text = _(
            "There are {count:,} terms before '|', and with these effects the limit is {most:,}. "
            "Move the large categories after '|'."
        )
        raise FitlineError(text, count=terms, most=most)


def _solved(
    first: FirstPass, rows: PanelRows, demeaner: Demeaner, squares: Floats
) -> tuple[Demeaner, SufficientStats, LeastSquaresSolution]:
    """The fit of the demeaned rows, in which terms that the effects explain are aliased."""
    width, order = len(squares) - 1, first.column_map.order(first.problem.rows.design)
    rounding = _rounding(first.stats, squares[:-1])
    column_map = ColumnMap([""] * width, width)
    partners: dict[int, tuple[int, ...]] = {}
    while True:
        demeaned = replace(demeaner, explained=tuple(partners)).rows(rows)
        stats: SufficientStats = demeaned.reduce(SufficientStats.of)
        left = stats.cross.diagonal()[:-1]
        if (alone := np.flatnonzero((left > 0) & (left < rounding))).size:
            partners |= dict.fromkeys(alone.tolist(), ())
            continue
        solution = least_squares(stats, column_map, False, demeaned, order=order)
        # Together with other terms, as age and tenure are with a person's effect.
        together = order[(left < rounding * solution.vif)[order]].tolist()
        if not together:
            break
        partners[together[-1]] = tuple(together[:-1])
    aliases = tuple(Alias(a.term, partners.get(a.term, a.partners)) for a in solution.aliases)
    return replace(demeaner, explained=tuple(partners)), stats, replace(solution, aliases=aliases)


def _rounding(stats: SufficientStats, squares: Floats) -> Floats:
    """For each term, the sum of squares that could be left of it by rounding alone.

    A column was stored in single precision if that holds both its extremes, in binary or as text.
    """
    ends = np.array([stats.low, stats.high])[:, :-1]
    with np.errstate(over="ignore"):
        single = ends.astype(np.float32)
    is_single = ((ends == single) | (ends == single.astype(str).astype(float))).all(axis=0)
    stored = np.zeros(len(squares))
    stored[: len(is_single)] = is_single * SINGLE_ROUNDING * np.abs(ends).max(axis=0)
    return np.clip(stats.weight * stored**2, EXPLAINED * squares, EXPLAINED_IN_SINGLE * squares)


def _robust(
    settings: Settings,
    rows: PanelRows,
    panel: Panel,
    demeaner: Demeaner,
    stats: SufficientStats,
    solution: LeastSquaresSolution,
    rank: int,
    df: int,
) -> RobustCovariance | None:
    """The robust covariance, if asked for. Singletons count neither as rows nor as clusters."""
    if not (estimator := estimator_for(settings)) or not df:
        return None
    if settings.errors in ("hc2", "hc3"):
        _check_leverage(settings, panel)
        demeaner = replace(demeaner, leverage=None if panel.ways else panel.leverage)
    if count := int(panel.singletons.sum()):
        demeaner, stats = (
            replace(demeaner, lone=panel.lone),
            replace(stats, count=stats.count - count),
        )
    # Every piece has the same codes, so a cluster's number serves as its name.
    keys = [list(map(str, range(panel.codes[way].max() + 1))) for way in panel.ways]
    demeaner = replace(demeaner, clusters=list(zip(panel.ways, keys, strict=True)))
    width = len(solution.coef)
    fit = LinearFit(ColumnMap([""] * width, width), solution.inverse_gram, 0.0, solution.coef)
    parameters = solution.rank + panel.cost(rank)
    return estimator.estimate(demeaner.rows(rows), fit, stats, parameters)


def _in_one_cluster(
    first: FirstPass, rows: PanelRows, panel: Panel, origin: Floats, solution: LeastSquaresSolution
) -> tuple[int, ...]:
    """The estimates of dummies that are set in one cluster alone, as for one treated unit.

    That cluster's residuals cannot show its error. Demeaned, they no longer look like dummies.
    """
    is_dummy = solution.vif > 0
    is_dummy[: first.column_map.dense] &= ((first.stats.low == 0) & (first.stats.high == 1))[:-1]
    if not (terms := np.flatnonzero(is_dummy)).size:
        return ()
    ends = np.array(rows.reduce(partial(_cluster_ends, terms, -origin[terms], panel.ways)))
    alone = (ends[:, 0].min(axis=0) == ends[:, 1].max(axis=0)).any(axis=0)
    return tuple((1 + terms[alone]).tolist())


def _cluster_ends(terms: Integers, zeros: Floats, ways: list[int], piece: PanelPiece) -> list[Any]:
    """The lowest and the highest cluster in which each term is not zero, as (2, ways, terms)."""
    is_set, codes = piece.values[:, terms] != zeros, piece.codes[ways][..., None]
    lowest = np.where(is_set, codes, np.iinfo(codes.dtype).max).min(axis=1)
    return [(lowest, np.where(is_set, codes, -1).max(axis=1))]


def _check_leverage(settings: Settings, panel: Panel) -> None:
    if any(len(nested) < len(panel.sets) for nested in panel.nested) or len(panel.ways) > 1:
        text = _(
            "The cluster jackknife takes one way of clustering, and only effects that are nested "
            "in its clusters. Write the others before '|', as in C(year), or drop {option}."
        )
        raise FitlineError(text, option=Option("errors", settings.errors))
    if not panel.ways and panel.absorber.factor is None:
        text = _(
            "{option} needs each row's leverage, which is known only if the effects beside the "
            "largest have at most {most:,} levels. Use {cure}, or clustered errors."
        )
        option, cure = Option("errors", settings.errors), Option("errors", "hc1")
        raise FitlineError(text, option=option, most=INVERTED_LEVELS, cure=cure)


def _effects(
    panel: Panel, means: list[Floats], coef: Floats, origin: Floats
) -> tuple[float, AbsorbedEffects]:
    """The constant, and the effects about it."""
    absorber, weights = panel.absorber, np.append(-coef, 1)
    constant, effects = panel.centred([m @ weights[:, None] for m in means], absorber.totals)
    # Were lone levels to count in these means, the other levels would show their rows.
    shared = [total * ~lone for total, lone in zip(absorber.totals, panel.lone, strict=True)]
    centre, term_means = panel.centred([m[:, :-1] for m in means], shared)
    parts = zip(panel.sets, effects, panel.counts, panel.lone, term_means, strict=True)
    sets = tuple(
        EffectSet(index, values[:, 0], rows.astype(np.int64), np.flatnonzero(lone), terms)
        for index, values, rows, lone, terms in parts
    )
    leverage = panel.leverage
    if leverage.exact and len(leverage.exact.shares) > MAX_KEPT_SHARES:
        leverage = replace(leverage, exact=None)
    count = int(panel.singletons.sum())
    found = AbsorbedEffects(sets, origin[:-1] + centre, leverage, count, absorber.converged)
    return float(origin @ weights + constant[0]), found


def _model(
    first: FirstPass,
    solution: LeastSquaresSolution,
    stats: SufficientStats,
    robust: RobustCovariance | None,
    rank: int,
    constant: float,
    effects: AbsorbedEffects,
) -> Model:
    df, design = stats.count - rank - solution.rank, first.problem.rows.design
    noise = ResidualDistribution(
        stats.sigma(solution.rss, df),
        df,
        inverse_gram=replace(solution.inverse_gram, origin=np.zeros(first.column_map.dense)),
        robust_covariance=robust,
    )
    exact = UnpenalisedFit(solution.effects, solution.vif, solution.aliases, None)
    model = first.model(
        constant, solution.coef, solution.rss, noise, rank=rank + solution.rank, unpenalised=exact
    )
    within_tss = float(stats.cross[-1, -1])
    return replace(
        model,
        design=replace(design, intercept=False),  # the effects leave none to estimate
        column_stats=effects.with_common_levels(model.column_stats, design),
        goodness=replace(model.goodness, absorbed_rank=rank, within_tss=within_tss),
        stats=None,
        details=effects,
    )
