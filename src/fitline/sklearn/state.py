"""What an estimator keeps of its rows: their summary, or the rows themselves if they are wide."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from fitline.arrays import Floats, Integers, Sparse
from fitline.data.dataset import Dataset
from fitline.data.inputs import as_dataset
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap, settle
from fitline.design.column_stats import ColumnStats
from fitline.design.design import array_design
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.methods.problem import FoldOf, stats_by_fold
from fitline.settings import Settings
from fitline.solvers.datafit import Gram, Matrix, dense
from fitline.solvers.paths import MAX_GRAM, suits_gram
from fitline.solvers.preconditioning import PreconditionedStats
from fitline.stats.sufficient import SufficientStats

_SPECS = {intercept: Settings(intercept=intercept) for intercept in (False, True)}


@dataclass(frozen=True, eq=False)
class Arrays:
    """The X, y and weights that an estimator was given, once checked."""

    x: Floats | Sparse
    y: Floats  # (rows, targets)
    weights: Floats | None

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.x, np.ndarray)

    @property
    def targets(self) -> int:
        return int(self.y.shape[1])

    def weights_or_ones(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def take(self, rows: Integers | slice) -> "Arrays":
        return Arrays(
            self.x[rows], self.y[rows], None if self.weights is None else self.weights[rows]
        )

    def rows(self, target: int, intercept: bool) -> Dataset:
        x = sparse.csr_array(self.x) if self.is_sparse else self.x
        return as_dataset(x, self.y[:, target], weights=self.weights, spec=_SPECS[bool(intercept)])

    def suits_summary(self, count: int | None = None) -> bool:
        """Whether a p × p matrix is the right shape for these rows, or for `count` like them."""
        count, width = count or len(self.y), self.x.shape[1]
        if self.is_sparse:
            return self.targets == 1 and suits_gram(count, width, sparse=True)
        return self.targets <= MAX_GRAM and suits_gram(count, width, sparse=False)

    def summarised(self) -> "Summed":
        return self.by_fold(None, 1)[0]

    def by_fold(self, fold_of: FoldOf | None, folds: int) -> list["Summed"]:
        """One pass, however many the folds and targets: all targets but one ride as columns."""

        def work(block: Block) -> tuple[SufficientStats | None, ...]:
            if self.targets > 1:
                block = replace(block, x=np.hstack([block.x, self.y[block.indices, :-1]]))
            return stats_by_fold(fold_of, folds, block)

        if self.is_sparse or (self.weights is not None and not self.weights.all()):
            self.check_finite()
        return [self._summed(stats) for stats in self.rows(-1, True).reduce(work)]

    def _summed(self, stats: SufficientStats) -> "Summed":
        if not np.isfinite([stats.low, stats.high]).all():
            self.check_finite()
        if not np.isfinite(stats.cross.diagonal()).all():
            raise FitlineError(_("A column is too large to square in float64. Change its unit."))
        return Summed(stats, self.x.shape[1], self.targets, self.is_sparse)

    def check_finite(self) -> None:
        assert_all_finite(self.x, input_name="X")
        assert_all_finite(self.y, input_name="y")

    def kept(self) -> "TrainingState":
        """The rows in a form that later changes to the caller's arrays cannot reach."""
        return self.summarised() if self.suits_summary() else self.copy()

    def copy(self) -> "Arrays":
        self.check_finite()
        return Arrays(
            self.x.copy(), self.y.copy(), None if self.weights is None else self.weights.copy()
        )

    def plus(self, more: "Arrays") -> "TrainingState":
        parts = self, more
        if self.is_sparse or more.is_sparse:
            x = sparse.vstack([sparse.csr_array(part.x) for part in parts], format="csr")
        else:
            x = np.vstack([part.x for part in parts])
        weights = None
        if any(part.weights is not None for part in parts):
            weights = np.concatenate([p.weights_or_ones() for p in parts])
        return Arrays(x, np.vstack([self.y, more.y]), weights).kept()

    def datafits(self, intercept: bool, *, by_column: bool = True) -> Iterator[Matrix]:
        y = self.y[:, 0]
        first = Matrix.of(self.x, y, self.weights, intercept=intercept, by_column=by_column)
        yield first
        yield from (first.with_target(y) for y in self.y.T[1:])


@dataclass(frozen=True, eq=False)
class Summed:
    """The sufficient statistics of the features and of every target."""

    joint: SufficientStats
    width: int
    targets: int
    is_sparse: bool
    # By target, where columns are nearly dependent.
    preconditioned: tuple[PreconditionedStats | None, ...] = ()

    def __add__(self, other: "Summed") -> "Summed":
        return replace(self, joint=self.joint + other.joint)

    def plus(self, more: Arrays) -> "Summed":
        x: Any = sparse.csr_array(more.x) if self.is_sparse else dense(more.x)
        more = replace(more, x=x)
        total = self + more.summarised()
        preconditioned = (
            old and old.plus(more.rows(t, True)) for t, old in enumerate(self.preconditioned)
        )
        return replace(total, preconditioned=tuple(preconditioned))

    @cached_property
    def column_map(self) -> ColumnMap:
        return settle(array_design(self.width, True, False, False), self.joint.keys, ColumnStats())

    def stats(self, target: int) -> SufficientStats:
        if self.targets == 1:
            return self.joint
        return self.joint.select([*range(self.width), self.width + target])

    def datafits(self, intercept: bool, *, by_column: bool = True) -> Iterator[Gram]:
        for target in range(self.targets):
            yield Gram.of(self.stats(target), self.column_map, intercept)


TrainingState = Arrays | Summed
