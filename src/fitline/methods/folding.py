"""A problem's rows as a loss, whole and by fold: from summaries, or from wide rows themselves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.arrays import Integers
from fitline.data.sampling import Reservoir
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap
from fitline.design.formula import MAX_TERMS
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.methods.declared import FoldOptions
from fitline.methods.design_matrix import (
    DesignMatrix,
    check_collectable,
    collect,
)
from fitline.methods.problem import FirstPass, Problem, check_width
from fitline.solvers.datafit import Datafit, Gram, Matrix, TallMatrix, dense
from fitline.solvers.paths import MAX_GRAM, suits_gram
from fitline.solvers.validation import Fold, complements, fold_numbers
from fitline.spelling import Option
from fitline.stats.sufficient import SufficientStats

DEFAULT_FOLDS = 5
MAX_FOLDS = 1000  # each has a summary of its own
NARROW = 200  # with no more terms, a summary is cheap however few the rows
SAMPLE = 20_000  # rows whose held-out residuals shape the prediction intervals


@dataclass(frozen=True, eq=False)
class Folded:
    """A problem's loss on all rows, and on the rows that train and test each fold."""

    first: FirstPass
    whole: Datafit
    folds: dict[int, Fold]  # by number; empty unless at least two folds have rows
    fold_of: Callable[[Integers], Integers]
    held: DesignMatrix  # all rows if they are wide, and otherwise a sample


def fold_problem(problem: Problem, *, all_levels: bool = True) -> Folded:
    """The problem's losses, from one pass. A second collects the rows if levels are very many."""
    settings, rows = problem.settings, problem.rows
    folds = FoldOptions.of(settings).folds
    count = 1 if folds == "loo" else folds or DEFAULT_FOLDS
    if isinstance(folds, int):
        _check_folds(folds, MAX_FOLDS if count < 20 else rows.count())
    fold_of = partial(fold_numbers, folds=count, seed=settings.seed)
    if _is_wide(problem):
        first, held = collect(problem, all_levels=all_levels)
        folded = _from_rows(first, held, fold_of)
    else:
        also = partial(_reservoir, settings.seed, 1 if rows.is_streamed else rows.count())
        first = problem.summarise(fold_of, count, all_levels=all_levels, also=also)
        first = replace(first, column_map=first.column_map.without_elimination())
        width, rows = len(first.column_map.terms), first.problem.rows
        suits = suits_gram(first.stats.count, width, sparse=width > first.column_map.dense + NARROW)
        if suits or width <= (NARROW if rows.is_local else MAX_TERMS):
            check_width(width)
            folded = _from_summaries(first, fold_of)
        else:
            check_collectable(rows, first.stats.count)
            held = DesignMatrix.of(rows.reduce(lambda block: [block]), first.column_map)
            folded = _from_rows(first, held, fold_of)
    if isinstance(folds, int):
        _check_folds(folds, folded.whole.count)
    return folded


def _check_folds(folds: int, rows: int) -> None:
    if folds > rows:
        raise FitlineError(
            _("There are more folds ({folds:,}) than rows ({rows:,}). Use fewer folds.").format(
                folds=folds, rows=rows
            )
        )
    if not 2 <= folds <= MAX_FOLDS:
        raise FitlineError(
            _("{folds} must be from 2 to {most:,}, or loo for ridge."),
            most=MAX_FOLDS,
            folds=Option("folds"),
        )


def _is_wide(problem: Problem) -> bool:
    rows, width = problem.rows, len(problem.rows.design.dense_names)
    if rows.is_sparse and width > MAX_GRAM:
        return True
    return width > MAX_TERMS or (width > NARROW and rows.is_local and width > rows.count())


def summary_folds(
    parts: list[SufficientStats], column_map: ColumnMap, intercept: bool
) -> list[Fold]:
    """A fold for each of two or more parts of the rows: tested on it, and trained on the others."""
    gram = partial(Gram.of, column_map=column_map, intercept=intercept)
    return list(map(Fold, map(gram, complements(parts)), map(gram, parts)))


def _from_summaries(first: FirstPass, fold_of: Callable[[Integers], Integers]) -> Folded:
    column_map, intercept = first.column_map, first.design.intercept
    parts = {number: part for number, part in enumerate(first.folds) if part}
    folds = summary_folds(list(parts.values()), column_map, intercept) if len(parts) > 1 else []
    held = DesignMatrix.of(first.also.rows(), column_map)
    whole = Gram.of(first.stats, column_map, intercept)
    return Folded(first, whole, dict(zip(parts, folds, strict=False)), fold_of, held)


def _from_rows(
    first: FirstPass, held: DesignMatrix, fold_of: Callable[[Integers], Integers]
) -> Folded:
    filled = 2 * first.column_map.dense > len(first.column_map.terms)
    x, intercept = dense(held.x) if filled else held.x, first.design.intercept
    sums = None if isinstance(x, np.ndarray) else first.stats.levels
    tall = sums and sums.entries.values.size + 2 * sums.dense.size < x.size  # the stored cells
    kind = TallMatrix if tall else Matrix
    whole, numbers = kind.of(x, held.y, held.weights, intercept=intercept), fold_of(held.indices)
    present = np.unique(numbers).tolist()
    folds = {
        number: Fold(whole.within(numbers != number), whole.within(numbers == number))
        for number in (present if len(present) > 1 else [])
    }
    return Folded(first, whole, folds, fold_of, held)


def _reservoir(seed: int, among: int, block: Block) -> Reservoir[Block]:
    return Reservoir.of(block, block.indices, SAMPLE, seed, among)
