"""Least squares with absorbed effects, as in `y ~ a + b | person + year`.

Each term and the target are freed of the effects, and what is left is fitted as any other rows are.
By the Frisch–Waugh–Lovell theorem that gives the slopes and residuals of the model with dummies.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.design.absorbed import LevelIndex
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap
from fitline.design.formula import MAX_TERMS
from fitline.errors import FitlineError
from fitline.inference.cluster_sums import Owners
from fitline.inference.covariance import RobustCovariance
from fitline.inference.panel import Panel
from fitline.inference.sandwich import estimator_for
from fitline.messages import _
from fitline.methods.problem import FirstPass, Problem
from fitline.methods.regression import Regression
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
from fitline.model.model import Model
from fitline.settings import Settings
from fitline.solvers.absorbing import INVERTED_LEVELS
from fitline.solvers.dense_rows import dense_map
from fitline.solvers.least_squares import Alias, LeastSquaresSolution, least_squares
from fitline.spelling import Option
from fitline.stats.sufficient import SufficientStats

EXPLAINED = 1e-16  # of a term's sum of squares; less is what rounding and the solver leave
EXPLAINED_IN_SINGLE = 1e-8  # the most of it that single precision's rounding is taken to leave
SINGLE_ROUNDING = 2.0**-24  # the largest relative error of a number stored in single precision
MAX_LEVEL_CELLS = 200_000_000  # levels times terms
MAX_KEPT_SHARES = 1_000_000


@dataclass(frozen=True, eq=False)
class WithinFit:
    """The least-squares fit of what the effects leave, and all that a model needs beside it."""

    first: FirstPass
    panel: Panel
    means: list[Floats]  # for each set, its levels' effects on the terms and the target
    origin: Floats  # about which those lie
    rank: int  # of the effects
    regression: Regression
    solution: LeastSquaresSolution
    in_one_cluster: Mask  # by term
    explained: Mask  # by term: whether the effects leave nothing of it, alone or with others

    def of_terms(self, first: FirstPass, terms: list[int]) -> "WithinFit":
        """The same for a model of only these terms, which `first` describes."""
        return replace(
            self,
            first=first,
            means=[means[:, [*terms, -1]] for means in self.means],
            origin=self.origin[[*terms, -1]],
            in_one_cluster=self.in_one_cluster[terms],
            explained=self.explained[terms],
        )

    def model(self, solution: LeastSquaresSolution, robust: RobustCovariance | None) -> Model:
        """The model with these slopes, and the effects that go with them."""
        first, design = self.first, self.first.design
        if robust and self.panel.ways:
            unknown = 1 + np.flatnonzero(self.in_one_cluster)
            robust = replace(robust, unknown=tuple(unknown.tolist()))
        constant, effects = _effects(self.panel, self.means, solution.coef, self.origin)
        explained = (a.term for a in solution.aliases if self.explained[a.term] or not a.partners)
        dates = tuple(column.name for column in design.columns if column.kind == "date")
        effects = replace(
            effects, formula_order=design.absorbed, dates=dates, explained=tuple(explained)
        )
        solution = replace(
            solution,
            intercept=constant,
            rank=self.rank + solution.rank,
            inverse_gram=replace(solution.inverse_gram, origin=np.zeros(first.column_map.dense)),
            preconditioned=None,
            relations=None,
        )
        model, within_tss = first.solved(solution, robust), self.regression.stats.cross[-1, -1]
        return replace(
            model,
            design=replace(design, intercept=False),  # the effects leave none to estimate
            column_stats=effects.with_common_levels(model.column_stats, design),
            goodness=replace(model.goodness, absorbed_rank=self.rank, within_tss=float(within_tss)),
            stats=None,
            details=effects,
        )


def fit_absorbed(problem: Problem) -> Model:
    within = fit_within(problem)
    return within.model(within.solution, within.regression.robust(within.solution))


def fit_within(problem: Problem) -> WithinFit:
    """One pass finds the levels. The others go over rows held in memory, if they fit."""
    design = replace(problem.rows.design, intercept=True)  # so that a category has a baseline
    ways = [(column.name,) for column in design.cluster_columns]
    names = list(dict.fromkeys([*design.absorbed, *ways]))
    problem = replace(problem, rows=replace(problem.rows, design=design))
    first = problem.summarise(also=partial(_survey, names, problem.rows.is_local), after_bar=True)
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
    demeaner, stats, solution = _solved(first, rows, means, squares)
    regression = _regression(problem.settings, rows, panel, demeaner, stats, rank)
    alone = _in_one_cluster(first, rows, panel, origin, solution)
    explained = np.isin(np.arange(len(alone)), demeaner.explained)
    return WithinFit(first, panel, means, origin, rank, regression, solution, alone, explained)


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
    first: FirstPass, rows: PanelRows, means: list[Floats], squares: Floats
) -> tuple[Demeaner, SufficientStats, LeastSquaresSolution]:
    """The fit of the demeaned rows, in which terms that the effects explain are aliased."""
    order = first.column_map.order(first.design)
    rounding = _rounding(first.stats, squares[:-1])
    partners: dict[int, tuple[int, ...]] = {}
    while True:
        demeaner = Demeaner(means, explained=tuple(partners))
        demeaned = demeaner.rows(rows)
        stats: SufficientStats = demeaned.reduce(SufficientStats.of)
        left = stats.cross.diagonal()[:-1]
        if (alone := np.flatnonzero((left > 0) & (left < rounding))).size:
            partners |= dict.fromkeys(alone.tolist(), ())
            continue
        solution = least_squares(stats, dense_map(len(left)), False, demeaned, order=order)
        # Together with other terms, as age and tenure are with a person's effect.
        together = order[(left < rounding * solution.vif)[order]].tolist()
        if not together:
            break
        partners[together[-1]] = tuple(together[:-1])
    aliases = tuple(Alias(a.term, partners.get(a.term, a.partners)) for a in solution.aliases)
    return demeaner, stats, replace(solution, aliases=aliases)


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


def _regression(
    settings: Settings,
    rows: PanelRows,
    panel: Panel,
    demeaner: Demeaner,
    stats: SufficientStats,
    rank: int,
) -> Regression:
    """The demeaned rows. For robust errors, singletons count neither as rows nor as clusters."""
    estimator, free = estimator_for(settings), stats.count - rank
    if not (estimator and free):
        return Regression(demeaner.rows(rows), stats, False, None, free)
    if settings.errors in ("hc2", "hc3"):
        _check_leverage(settings, panel)
        demeaner = replace(demeaner, leverage=None if panel.ways else panel.leverage)
    if count := int(panel.singletons.sum()):
        demeaner = replace(demeaner, lone=panel.lone)
        stats = replace(stats, count=stats.count - count)
    # Every piece has the same codes, so a cluster's number serves as its name.
    clusters = [(way, range(panel.codes[way].max() + 1)) for way in panel.ways]
    demeaner = replace(demeaner, clusters=clusters)
    return Regression(demeaner.rows(rows), stats, False, estimator, free, panel.cost(rank))


def _in_one_cluster(
    first: FirstPass, rows: PanelRows, panel: Panel, origin: Floats, solution: LeastSquaresSolution
) -> Mask:
    """Which terms are dummies that are set in one cluster alone, as for one treated unit.

    That cluster's residuals cannot show its error. Demeaned, they no longer look like dummies.
    """
    is_dummy = solution.vif > 0
    is_dummy[: first.column_map.dense] &= ((first.stats.low == 0) & (first.stats.high == 1))[:-1]
    alone = np.zeros_like(is_dummy)
    if panel.ways and (terms := np.flatnonzero(is_dummy)).size:
        alone[terms] = rows.reduce(partial(_owners, terms, -origin[terms], panel.ways)).alone
    return alone


def _owners(terms: Integers, zeros: Floats, ways: list[int], piece: PanelPiece) -> Owners:
    rows, slots = np.nonzero(piece.values[:, terms] != zeros)
    return Owners.of([(slots, rows)], piece.codes[ways], len(terms))


def _check_leverage(settings: Settings, panel: Panel) -> None:
    if any(len(nested) < len(panel.sets) for nested in panel.nested) or len(panel.ways) > 1:
        text = _(
            "The cluster jackknife takes one way of clustering, and only effects that are nested "
            "in its clusters. Write the others before '|', as in C(year), or drop {option}."
        )
        raise FitlineError(text, option=Option("errors", settings.errors))
    if not panel.ways and panel.absorber.size > INVERTED_LEVELS:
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
