"""A job's rows as a loss, whole and by fold: from summaries, or from wide rows themselves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.errors import FitlineError
from fitline.features.block import Block
from fitline.features.formula import MOST_TERMS
from fitline.features.layout import Layout
from fitline.messages import _
from fitline.methods.collecting import (
    Collected,
    check_collectable,
    collect,
    drawn,
    is_local,
    refilled,
)
from fitline.methods.job import Job, Summarised, check_width
from fitline.solvers.moments import Moments
from fitline.solvers.paths import LARGEST_GRAM, suits_gram
from fitline.solvers.quadratic import Gram, Matrix, Quadratic, dense
from fitline.solvers.validation import Fold, complements, fold_numbers
from fitline.summary.rows import ArrayRows, TableRows
from fitline.summary.summary import Summary

DEFAULT_FOLDS = 5
MOST_FOLDS = 1000
NARROW = 200  # with no more terms, a summary is cheap however few the rows
SAMPLE = 20_000  # rows whose held-out residuals shape the prediction intervals


@dataclass(frozen=True, eq=False)
class Folded:
    first: Summarised
    whole: Quadratic
    folds: dict[int, Fold]  # by number; empty unless at least two folds have rows
    fold_of: Callable[[Integers], Integers]
    held: Collected | None = None  # all rows, or a sample of a file's

    def sampled(self, work: Callable[[Collected], Floats]) -> Floats:
        """The values that `work` gives for a bounded random sample of the rows."""
        if self.held:
            return work(self.held)
        first = self.first
        draw = partial(
            _on_sample, work, first.layout, SAMPLE / self.whole.count, first.job.settings.seed
        )
        return np.concatenate(first.job.rows.reduce(draw))


def fold_job(job: Job, *, all_levels: bool = True) -> Folded:
    """One pass; with more levels than a p × p matrix should hold, a second collects the rows."""
    settings, rows = job.settings, job.rows
    count = 1 if settings.folds == "loo" else settings.folds or DEFAULT_FOLDS
    if isinstance(settings.folds, int):
        _check_folds(settings.folds, MOST_FOLDS if count < 20 else rows.count())
    fold_of = partial(fold_numbers, folds=count, seed=settings.seed)
    held: Collected | None
    if _is_wide(job):
        first, held = collect(job, all_levels=all_levels)
        folded = _from_rows(first, held, fold_of)
    else:
        also = partial(_Lowest.of, settings.seed) if isinstance(rows, TableRows) else None
        first = job.summarise(fold_of, count, all_levels=all_levels, also=also)
        first = replace(first, layout=replace(first.layout, absorbed=0))
        width, rows = len(first.layout.terms), first.job.rows
        suits = suits_gram(first.summary.count, width, sparse=width > first.layout.dense + NARROW)
        if suits or width <= (NARROW if is_local(rows) else MOST_TERMS):
            check_width(width)
            folded = _from_summaries(first, fold_of)
        else:
            check_collectable(rows, first.summary.count)
            held = Collected.of(rows.reduce(lambda block: [block]), first.layout)
            folded = _from_rows(first, held, fold_of)
    if isinstance(settings.folds, int):
        _check_folds(settings.folds, folded.whole.count)
    return folded


def _check_folds(folds: int, rows: int) -> None:
    if folds > rows:
        raise FitlineError(
            _("There are more folds ({folds:,}) than rows ({rows:,}). Use fewer folds.").format(
                folds=folds, rows=rows
            )
        )
    if not 2 <= folds <= MOST_FOLDS:
        raise FitlineError(
            _("--folds must be from 2 to {most:,}, or loo for ridge.").format(most=MOST_FOLDS)
        )


def _is_wide(job: Job) -> bool:
    rows, width = job.rows, len(job.rows.design.dense_names)
    if isinstance(rows, ArrayRows) and rows.is_sparse and width > LARGEST_GRAM:
        return True
    return width > MOST_TERMS or (width > NARROW and is_local(rows) and width > rows.count())


def _from_summaries(first: Summarised, fold_of: Callable[[Integers], Integers]) -> Folded:
    def gram(summary: Summary) -> Gram:
        return Gram(Moments.of(summary, first.layout), intercept=first.job.rows.design.intercept)

    tests = {number: part for number, part in enumerate(first.folds) if part}
    pairs = zip(tests.items(), complements(list(tests.values())), strict=True)
    folds = {number: Fold(gram(train), gram(test)) for (number, test), train in pairs if train}
    held = None
    if first.also:
        job, share = first.job, SAMPLE / first.summary.count
        blocks = [part for b in first.also.blocks for part in drawn(share, job.settings.seed, b)]
        held = Collected.of([refilled(block, job.rows.design) for block in blocks], first.layout)
    return Folded(first, gram(first.summary), folds, fold_of, held)


def _from_rows(
    first: Summarised, held: Collected, fold_of: Callable[[Integers], Integers]
) -> Folded:
    filled = 2 * first.layout.dense > len(first.layout.terms)
    x, intercept = dense(held.x) if filled else held.x, first.job.rows.design.intercept
    whole, numbers = Matrix.of(x, held.y, held.weights, intercept=intercept), fold_of(held.places)
    present = np.unique(numbers).tolist()
    folds = {
        number: Fold(whole.within(numbers != number), whole.within(numbers == number))
        for number in (present if len(present) > 1 else [])
    }
    return Folded(first, whole, folds, fold_of, held)


def _on_sample(
    work: Callable[[Collected], Floats], layout: Layout, share: float, seed: int, block: Block
) -> list[Floats]:
    return [work(Collected.of([part], layout)) for part in drawn(share, seed, block)]


@dataclass(frozen=True, eq=False)
class _Lowest:
    """The rows whose random draw is below `share`, which falls as more rows are seen.

    It takes a file's sample in the pass that summarises it, before its length is known.
    """

    seed: int
    count: int
    share: float
    blocks: list[Block]

    @classmethod
    def of(cls, seed: int, block: Block) -> "_Lowest":
        share = SAMPLE / len(block)
        return cls(seed, len(block), share, drawn(share, seed, block))

    def __add__(self, other: "_Lowest") -> "_Lowest":
        count = self.count + other.count
        share = SAMPLE / count
        old, new = self.blocks, [p for b in other.blocks for p in drawn(share, self.seed, b)]
        if self.share < 2 * share:
            return _Lowest(self.seed, count, self.share, old + new)
        old = [part for block in old for part in drawn(share, self.seed, block)]
        return _Lowest(self.seed, count, share, old + new)
