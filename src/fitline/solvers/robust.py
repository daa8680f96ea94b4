"""Sandwich covariances (HC0 to HC3, clustered), in the whitened coordinates of `Geometry`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers, Sparse, Tensor
from fitline.errors import FitlineError
from fitline.features.block import Block
from fitline.features.layout import Layout
from fitline.messages import _
from fitline.settings import Errors
from fitline.solvers.geometry import Geometry
from fitline.solvers.least_squares import Solution
from fitline.summary.devices import beside, namespace, to_host, widened
from fitline.summary.kernel import chunks
from fitline.summary.levels import spread, united
from fitline.summary.rows import Rows
from fitline.summary.threads import add


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The covariance of the groups' means and the whitened coefficients."""

    own: Floats  # (groups,) variances
    with_baseline: Floats  # (groups,) covariances with the first group
    mixed: Floats  # (groups, r)
    plain: Floats  # (r, r)
    clusters: int | None = None

    def at(self, t: Floats, own: Floats, mixed: Floats) -> Floats:
        """The variance of the fitted value at whitened rows, given their groups' entries."""
        variance: Floats = np.maximum(own + np.vecdot(2 * mixed + t @ self.plain, t), 0)
        return variance

    def variances(self, geometry: Geometry) -> Floats:
        """Of the intercept and each term; a level's term is its group less the baseline."""
        t = np.vstack([geometry.at_zero, geometry.factor])
        own, mixed = np.zeros(len(t)), np.zeros(t.shape)
        own[0], mixed[0] = self.own[0], self.mixed[0]
        if levels := len(self.own) - 1:
            own[-levels:] = self.own[1:] + self.own[0] - 2 * self.with_baseline[1:]
            mixed[-levels:] = self.mixed[1:] - self.mixed[0]
        return self.at(t, own, mixed)


@dataclass(frozen=True, eq=False)
class _ClusterScores:
    keys: list[str]
    groups: Sparse  # (clusters, groups)
    plain: Floats  # (clusters, r)

    def __add__(self, other: "_ClusterScores") -> "_ClusterScores":
        keys, places = united(self.keys, other.keys)
        mine = np.arange(len(self.keys))
        groups = _gather(mine, len(keys)) @ self.groups + _gather(places, len(keys)) @ other.groups
        plain = spread(self.plain, mine, len(keys)) + spread(other.plain, places, len(keys))
        return _ClusterScores(keys, groups, plain)


def sandwich(kind: Errors, rows: Rows, layout: Layout, solution: Solution, count: int) -> Sandwich:
    """One more pass over the rows."""
    correction, clusters = 1.0, None
    if kind == "cluster":
        scores = rows.reduce(partial(_by_cluster, layout, solution))
        clusters = len(scores.keys)
        if clusters < 2:
            raise FitlineError(
                _("Clustered errors need at least two clusters. Choose another column for them.")
            )
        parts = _products(scores.groups, scores.plain)
        correction = clusters / (clusters - 1) * (count - 1) / (count - solution.rank)
    else:
        parts = rows.reduce(partial(_by_row, kind, layout, solution))
        correction = count / (count - solution.rank) if kind == "hc1" else 1.0
    own, with_baseline, mixed, plain = (part * correction for part in parts)
    return Sandwich(own, with_baseline, mixed, plain, clusters)


def influence(
    block: Block, layout: Layout, geometry: Geometry, intercept: float, coef: Floats
) -> tuple[Tensor, Integers | None, Tensor, Tensor]:
    """Each row's whitened terms, group, residual and leverage."""
    t, groups = geometry.whitened(block, layout)
    x = widened(block.x)
    residual = (widened(block.y) - intercept) - x @ beside(coef[: layout.dense], x)
    if block.groups:
        residual -= layout.sparse(block) @ coef[layout.dense :]
    own = float(geometry.own[0]) if groups is None else geometry.own[groups]
    leverage = namespace(t).vecdot(t, t) + own
    if block.weights is not None:
        leverage *= widened(block.weights)
    return t, groups, residual, leverage


def _scores(kind: Errors, layout: Layout, fit: Solution, block: Block) -> tuple[Any, Tensor]:
    """Each row's pull on its group's mean and on the whitened coefficients."""
    t, groups, pull, leverage = influence(block, layout, fit.geometry, fit.intercept, fit.coef)
    if block.weights is not None:
        pull *= widened(block.weights)
    if kind in ("hc2", "hc3"):
        # A row that alone sets a coefficient has no residual to learn from.
        free = namespace(t).where(leverage < 1 - 1e-10, 1 - leverage, np.inf)
        pull /= free if kind == "hc3" else free**0.5
    t *= pull[:, None]
    own = fit.geometry.own
    if groups is None:
        return pull[:, None] * float(own[0]), t
    return _gather(groups, len(own), pull * own[groups]).T.tocsr(), t


def _pieces(block: Block, solution: Solution) -> list[slice]:
    if not block.groups:
        return chunks(block, arrays=2)
    size = max(2**22 // max(solution.geometry.factor.shape[1], 1), 1024)
    return [slice(start, start + size) for start in range(0, len(block), size)]


def _by_row(kind: Errors, layout: Layout, solution: Solution, block: Block) -> Any:
    total = None
    for rows in _pieces(block, solution):
        total = add(total, _products(*_scores(kind, layout, solution, block.take(rows))))
    return total


def _by_cluster(layout: Layout, solution: Solution, block: Block) -> Any:
    from scipy.sparse import csr_array

    assert block.clusters
    used, codes = np.unique(block.clusters.codes, return_inverse=True)
    total = None
    for rows in _pieces(block, solution):
        groups, plain = _scores("cluster", layout, solution, block.take(rows))
        gather = _gather(codes[rows], len(used))
        groups = gather @ (groups if layout.absorbed else to_host(groups))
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


def _gather(places: Integers, size: int, values: Floats | None = None) -> Sparse:
    """The matrix that adds row i, times its value, to row places[i]."""
    from scipy.sparse import csc_array

    values = np.ones(len(places)) if values is None else values
    return csc_array((values, places, np.arange(len(places) + 1)), shape=(size, len(places)))
