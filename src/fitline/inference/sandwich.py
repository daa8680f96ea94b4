"""Sandwich covariances (HC0 to HC3, clustered), in the whitened coordinates of `InverseGram`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers, Sparse, Tensor
from fitline.data.dataset import Dataset
from fitline.data.devices import beside, namespace, to_host, widened
from fitline.data.threads import add
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap
from fitline.errors import FitlineError
from fitline.inference.covariance import RobustCovariance
from fitline.messages import _
from fitline.settings import Errors
from fitline.solvers.inverse_gram import InverseGram
from fitline.solvers.least_squares import Solution
from fitline.stats.kernel import chunks
from fitline.stats.levels import spread, united


@dataclass(frozen=True, eq=False)
class _ClusterScores:
    keys: list[str]
    groups: Sparse  # (clusters, groups)
    plain: Floats  # (clusters, r)

    def __add__(self, other: "_ClusterScores") -> "_ClusterScores":
        keys, indices = united(self.keys, other.keys)
        mine = np.arange(len(self.keys))
        groups = _gather(mine, len(keys)) @ self.groups + _gather(indices, len(keys)) @ other.groups
        plain = spread(self.plain, mine, len(keys)) + spread(other.plain, indices, len(keys))
        return _ClusterScores(keys, groups, plain)


def robust_covariance(
    kind: Errors, rows: Dataset, column_map: ColumnMap, solution: Solution, count: int
) -> RobustCovariance:
    """One more pass over the rows."""
    correction, clusters = 1.0, None
    if kind == "cluster":
        scores = rows.reduce(partial(_by_cluster, column_map, solution))
        clusters = len(scores.keys)
        if clusters < 2:
            raise FitlineError(
                _("Clustered errors need at least two clusters. Choose another column for them.")
            )
        parts = _products(scores.groups, scores.plain)
        correction = clusters / (clusters - 1) * (count - 1) / (count - solution.rank)
    else:
        parts = rows.reduce(partial(_by_row, kind, column_map, solution))
        correction = count / (count - solution.rank) if kind == "hc1" else 1.0
    own, with_baseline, mixed, plain = (part * correction for part in parts)
    return RobustCovariance(own, with_baseline, mixed, plain, clusters)


def influence(
    block: Block, column_map: ColumnMap, inverse_gram: InverseGram, intercept: float, coef: Floats
) -> tuple[Tensor, Integers | None, Tensor, Tensor]:
    """Each row's whitened terms, group, residual and leverage."""
    t, groups = inverse_gram.whitened(block, column_map)
    x = widened(block.x)
    residual = (widened(block.y) - intercept) - x @ beside(coef[: column_map.dense], x)
    if block.groups:
        residual -= column_map.sparse(block) @ coef[column_map.dense :]
    own = float(inverse_gram.own[0]) if groups is None else inverse_gram.own[groups]
    leverage = namespace(t).vecdot(t, t) + own
    if block.weights is not None:
        leverage *= widened(block.weights)
    return t, groups, residual, leverage


def _scores(kind: Errors, column_map: ColumnMap, fit: Solution, block: Block) -> tuple[Any, Tensor]:
    """Each row's pull on its group's mean and on the whitened coefficients."""
    t, groups, neg_gradient, leverage = influence(
        block, column_map, fit.inverse_gram, fit.intercept, fit.coef
    )
    if block.weights is not None:
        neg_gradient *= widened(block.weights)
    if kind in ("hc2", "hc3"):
        # A row that alone sets a coefficient has no residual to learn from.
        free = namespace(t).where(leverage < 1 - 1e-10, 1 - leverage, np.inf)
        neg_gradient /= free if kind == "hc3" else free**0.5
    t *= neg_gradient[:, None]
    own = fit.inverse_gram.own
    if groups is None:
        return neg_gradient[:, None] * float(own[0]), t
    return _gather(groups, len(own), neg_gradient * own[groups]).T.tocsr(), t


def _pieces(block: Block, solution: Solution) -> list[slice]:
    if not block.groups:
        return chunks(block, arrays=2)
    size = max(2**22 // max(solution.inverse_gram.factor.shape[1], 1), 1024)
    return [slice(start, start + size) for start in range(0, len(block), size)]


def _by_row(kind: Errors, column_map: ColumnMap, solution: Solution, block: Block) -> Any:
    total = None
    for rows in _pieces(block, solution):
        total = add(total, _products(*_scores(kind, column_map, solution, block.take(rows))))
    return total


def _by_cluster(column_map: ColumnMap, solution: Solution, block: Block) -> Any:
    from scipy.sparse import csr_array

    assert block.clusters
    used, codes = np.unique(block.clusters.codes, return_inverse=True)
    total = None
    for rows in _pieces(block, solution):
        groups, plain = _scores("cluster", column_map, solution, block.take(rows))
        gather = _gather(codes[rows], len(used))
        groups = gather @ (groups if column_map.absorbed else to_host(groups))
        total = add(total, (groups, gather @ to_host(plain)))
    assert total
    keys = [block.clusters.keys[code] for code in used.tolist()]
    return _ClusterScores(keys, csr_array(total[0]), total[1])


def _products(groups: Any, plain: Tensor) -> tuple[Floats, Floats, Floats, Floats]:
    if hasattr(groups, "tocsr"):
        own = (groups * groups).sum(axis=0)
        with_baseline = groups.T @ groups[:, :1].toarray()[:, 0]
    else:
        own = with_baseline = to_host(groups.T @ groups)[0]
    return own, with_baseline, to_host(groups.T @ plain), to_host(plain.T @ plain)


def _gather(indices: Integers, size: int, values: Floats | None = None) -> Sparse:
    """The matrix that adds row i, times its value, to row places[i]."""
    from scipy.sparse import csc_array

    values = np.ones(len(indices)) if values is None else values
    return csc_array((values, indices, np.arange(len(indices) + 1)), shape=(size, len(indices)))
