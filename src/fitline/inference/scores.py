"""Each row's influence on a least-squares fit, from which every sandwich covariance is summed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Sparse, Tensor
from fitline.data.devices import beside, namespace, to_host, widened
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap
from fitline.solvers.inverse_gram import InverseGram
from fitline.stats.levels import adding

PIECE_CELLS = 2**22  # of a working array, so that it takes at most 32 MB
MIN_PIECE_ROWS = 1024  # shorter pieces spend their time in Python
DENSE_SHARE = 0.05  # with more entries filled, a dense product is far quicker than a sparse one
MAX_CORRELATED_GROUPS = 1_000  # beyond, the covariances between eliminated levels are not kept
FULL_LEVERAGE = 1 - 1e-10  # a row above this sets a coefficient alone, and has no residual


class Residuals(NamedTuple):
    """The residuals of some rows, with what their leverage and their scores are made of."""

    t: Tensor  # the whitened terms
    groups: Integers | None  # each row's level of the eliminated category, if there is one
    values: Tensor
    weights: Tensor | None
    absorbed: Floats | None = None  # the leverage of absorbed effects, at weight 1


class Scores(NamedTuple):
    """How far each row, or each cluster, moves the groups' means and the whitened coefficients."""

    groups: Any  # sparse if a category is eliminated, and otherwise one column
    t: Tensor

    def take(self, rows: Integers | slice) -> "Scores":
        return Scores(self.groups[rows], self.t[rows])


@dataclass(frozen=True, eq=False)
class LinearFit:
    """What a pass over the rows needs of a solution. It is small enough to send to workers."""

    column_map: ColumnMap
    inverse_gram: InverseGram
    intercept: float
    coef: Floats

    def residuals(self, block: Block) -> Residuals:
        t, groups = self.inverse_gram.whitened(block, self.column_map)
        weights = None if block.weights is None else widened(block.weights)
        return Residuals(t, groups, self.residual_values(block), weights, block.leverage)

    def residual_values(self, block: Block) -> Tensor:
        x, dense = widened(block.x), self.column_map.dense
        values = (widened(block.y) - self.intercept) - x @ beside(self.coef[:dense], x)
        if block.groups:
            values -= block.sparse @ (self.column_map.selector(block.keys) @ self.coef[dense:])
        return values

    def leverage(self, rows: Residuals) -> Tensor:
        own = self.inverse_gram.own
        leverage = namespace(rows.t).vecdot(rows.t, rows.t)
        leverage += float(own[0]) if rows.groups is None else own[rows.groups]
        if rows.absorbed is not None:
            leverage += rows.absorbed
        return leverage if rows.weights is None else leverage * rows.weights

    def scores(self, rows: Residuals) -> Scores:
        weighted = rows.values if rows.weights is None else rows.values * rows.weights
        own = self.inverse_gram.own
        if rows.groups is None:
            return Scores(weighted[:, None] * float(own[0]), rows.t * weighted[:, None])
        by_group = adding(rows.groups, len(own), weighted * own[rows.groups])
        return Scores(by_group.T.tocsr(), rows.t * weighted[:, None])

    def pieces(self, block: Block, cells_per_row: int = 0) -> Iterator[Block]:
        """The block in runs whose whitened terms stay small."""
        size = max(
            PIECE_CELLS // max(len(self.inverse_gram.centre), cells_per_row, 1), MIN_PIECE_ROWS
        )
        return block.pieces(size)


@dataclass(frozen=True, eq=False)
class Products:
    """Sums of products of scores, as the parts of a `RobustCovariance`. They add and scale."""

    own: Floats
    with_baseline: Floats
    mixed: Floats
    plain: Floats
    between: Floats | None = None

    @classmethod
    def of(cls, scores: Scores, *, correlated: bool = False) -> "Products":
        """The summed products of these scores. With `correlated`, one may move several groups."""
        groups, t, between = *scores, None
        if not hasattr(groups, "tocsr"):
            own = with_baseline = to_host(groups.T @ groups)[0]
        else:
            own = (groups * groups).sum(axis=0)
            with_baseline = groups.T @ groups[:, :1].toarray()[:, 0]
            if correlated and groups.shape[1] <= MAX_CORRELATED_GROUPS:
                between = _gram(groups)
        return cls(own, with_baseline, to_host(groups.T @ t), to_host(t.T @ t), between)

    def __add__(self, other: "Products") -> "Products":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Products(*(mine + theirs for mine, theirs in pairs if mine is not None))

    def __mul__(self, factor: float) -> "Products":
        return Products(*(part * factor for part in vars(self).values() if part is not None))


def _gram(matrix: Sparse) -> Floats:
    """MᵀM, as a dense matrix."""
    if matrix.nnz < DENSE_SHARE * matrix.shape[0] * matrix.shape[1]:
        return np.asarray((matrix.T @ matrix).toarray())
    dense: Floats = matrix.toarray()
    return dense.T @ dense
