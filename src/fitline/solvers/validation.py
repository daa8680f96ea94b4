"""Cross-validation of a penalty path. Each fold learns its own means and scales."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import NamedTuple, TypeVar

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.data.dataset import slices
from fitline.data.threads import add, in_threads
from fitline.io.hashing import uniform
from fitline.solvers.datafit import Datafit
from fitline.solvers.paths import solver_for
from fitline.solvers.penalty import Penalty
from fitline.stats.arithmetic import or_one

T = TypeVar("T")
STRIDE = 5  # alphas that one fold takes before the next fold has its turn
THREADS_FROM = 500  # terms; with fewer, the folds would mostly wait for the interpreter
PATIENCE = 10  # alphas past the best one before a path that is getting worse is given up


class Fold(NamedTuple):
    """The loss on the rows that a fold trains on, and on those that it holds out."""

    train: Datafit
    test: Datafit


@dataclass(frozen=True, eq=False)
class ValidationCurve:
    """Held-out mean squared error by alpha, from the largest alpha down."""

    alphas: Floats
    error: Floats
    error_se: Floats

    @classmethod
    def of_sums(
        cls, alphas: Floats, count: int, sums: Floats, unit: float = 1.0
    ) -> "ValidationCurve":
        """The curve from the sums (2, k) of the rows' squared errors in `unit`s, and of squares."""
        mean, second = sums / count
        error_se = np.sqrt(np.maximum(second - mean**2, 0) / max(count - 1, 1))
        return cls(alphas, unit * mean, unit * error_se)

    @classmethod
    def of_folds(cls, alphas: Floats, errors: Floats, folds: Sequence[Fold]) -> "ValidationCurve":
        """The curve from the mean squared errors (k, folds)."""
        weights = [fold.test.weight for fold in folds]
        mean = np.average(errors, axis=1, weights=weights)
        unit = or_one(mean)  # the squares of large squared errors would overflow
        scatter = np.average(((errors.T - mean) / unit) ** 2, axis=0, weights=weights)
        return cls(alphas, mean, unit * np.sqrt(scatter / (len(folds) - 1)))

    def choice(self, *, one_se: bool = False) -> int:
        best = int(self.error.argmin())
        return int((self.error <= self.error[best] + one_se * self.error_se[best]).argmax())


class CrossValidation:
    """Fits each fold's training rows along the alphas, and scores it on the held-out rows."""

    def __init__(self, folds: Sequence[Fold], penalty: Penalty, alphas: Floats) -> None:
        self.folds, self.alphas = folds, alphas
        self._solvers = [solver_for(fold.train, penalty, alphas) for fold in folds]

    @property
    def converged(self) -> bool:
        return all(solver.converged for solver in self._solvers)

    def models(self, alphas: Floats) -> list[tuple[Floats, Floats]]:
        """For each fold, the intercepts (k,) and coefficients (k, p) fitted without it."""
        tasks = [partial(solver.path, alphas) for solver in self._solvers]
        heavy = self.folds[0].train.width > THREADS_FROM
        paths = list(in_threads(tasks)) if heavy else [task() for task in tasks]
        return [(f.train.intercepts(path), path) for f, path in zip(self.folds, paths, strict=True)]

    def errors(self, alphas: Floats) -> Floats:
        """Mean squared errors (k, folds)."""
        pairs = zip(self.folds, self.models(alphas), strict=True)
        return np.column_stack([fold.test.errors(*models) for fold, models in pairs])

    def curve(self, *, stop_early: bool) -> ValidationCurve:
        """The error at each alpha. `stop_early` skips the dear small ones once it has risen."""
        stride = STRIDE if stop_early else len(self.alphas)
        errors = np.zeros((0, len(self.folds)))
        for run in slices(len(self.alphas), stride):
            errors = np.vstack([errors, self.errors(self.alphas[run])])
            curve = ValidationCurve.of_folds(self.alphas[: len(errors)], errors, self.folds)
            best, mean = curve.choice(), curve.error
            if best + PATIENCE < len(mean) and mean[-1] > mean[best] + curve.error_se[best]:
                break
        return curve


def complements(parts: Sequence[T]) -> list[T]:
    """For each part, the sum of the others. Subtracting it from the whole would cancel digits."""
    before = [None, *accumulate(parts[:-1], add)]
    after = [*reversed(list(accumulate(reversed(parts[1:]), add))), None]
    return [add(first, second) for first, second in zip(before, after, strict=True)]


def fold_numbers(indices: Integers, folds: int, seed: int) -> Integers:
    """Each run of `folds` rows is dealt one to a fold, from a random fold on.

    Folds are even in size, owe nothing to a cycle in the rows, and depend only on a row's place.
    """
    runs, within = np.divmod(indices, folds)
    return (within + (uniform(runs, seed) * folds).astype(np.int64)) % folds  # type: ignore[no-any-return]
