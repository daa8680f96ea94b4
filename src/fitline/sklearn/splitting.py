"""From a `cv` parameter to folds, reading each row once where the folds allow it."""

from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.model_selection import check_cv

from fitline.arrays import Integers
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.methods.folding import summary_folds
from fitline.sklearn.state import Arrays, Summed, TrainingState
from fitline.solvers.validation import Fold

Split = tuple[TrainingState, list[list[Fold]]]  # all the rows, and for each target its folds


def split(rows: Arrays, cv: Any, intercept: bool, metadata: dict[str, Any]) -> Split:
    """The folds of `cv`: a number, or a splitter whose folds may overlap or leave rows out."""
    count, cv = len(rows.y), 5 if cv is None else cv
    rows = replace(rows, x=sparse.csr_array(rows.x)) if rows.is_sparse else rows
    if isinstance(cv, Integral) and 2 <= (folds := int(cv)) <= count and rows.suits_summary():
        sizes = count // folds + (np.arange(folds) < count % folds)  # as `KFold` has them
        ends = pairwise([0, *np.cumsum(sizes).tolist()])
        return _partitioned(rows, [slice(*pair) for pair in ends], intercept)
    indices, y = np.arange(count), rows.y[:, 0] if rows.targets == 1 else rows.y
    splits = [(indices[a], indices[b]) for a, b in check_cv(cv).split(rows.x, y, **metadata)]
    if not rows.suits_summary():
        seen = rows.kept()
        times = [[_times(_weighted(rows, part), count) for part in pair] for pair in splits]
        matrices = rows.datafits(intercept)
        return seen, [[Fold(m.within(a), m.within(b)) for a, b in times] for m in matrices]
    tests = [test for _train, test in splits]
    covers = (np.concatenate(parts) for parts in (tests, *splits))
    if all((_times(cover, count) == 1).all() for cover in covers):
        return _partitioned(rows, tests, intercept)
    pairs = ([_summed(rows, part).datafits(intercept) for part in pair] for pair in splits)
    by_target = zip(*(map(Fold, *pair) for pair in pairs), strict=True)
    return rows.summarised(), [list(folds) for folds in by_target]


def _partitioned(rows: Arrays, tests: list[Any], intercept: bool) -> Split:
    """Where each row is tested in one fold and trains all the others, one pass serves."""
    numbers = np.empty(len(rows.y), np.min_scalar_type(len(tests)))
    for number, test in enumerate(tests):
        numbers[_weighted(rows, test)] = number
    parts = rows.by_fold(numbers.take, len(tests))
    whole = sum(parts[1:], parts[0])
    by_target = ([part.stats(target) for part in parts] for target in range(rows.targets))
    return whole, [summary_folds(stats, whole.column_map, intercept) for stats in by_target]


def _summed(rows: Arrays, part: Integers) -> Summed:
    return rows.take(_weighted(rows, part)).summarised()


def _weighted(rows: Arrays, part: Any) -> Any:
    """The part, which must have weight."""
    if not len(rows.y[part]) or (rows.weights is not None and not rows.weights[part].any()):
        raise FitlineError(_("A fold has no rows with weight. Use fewer folds, or shuffle."))
    return part


def _times(indices: Integers, count: int) -> Any:
    return np.bincount(indices, minlength=count)
