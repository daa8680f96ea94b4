"""QR's accuracy from a Gram matrix, by summarising the rows again in better coordinates.

A Gram matrix squares the condition number. Its eigenvectors are still good enough to turn the
columns nearly orthogonal, and an orthogonal turn is backward stable. The Gram matrix of the
turned columns then keeps every digit, and it comes from the same kernel, on any device or cluster.
"""

from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.data.dataset import Blocks
from fitline.data.devices import beside, namespace, widened
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap
from fitline.solvers.factor import from_gram
from fitline.solvers.normal import NormalEquations
from fitline.stats.kernel import chunks
from fitline.stats.sufficient import SufficientStats


@dataclass(frozen=True, eq=False)
class Preconditioner:
    """Takes the dense columns x to (x − centre) / size @ vectors."""

    centre: Floats
    size: Floats
    vectors: Floats

    @classmethod
    def of(cls, normal: NormalEquations, dense: int) -> "Preconditioner":
        vectors = np.eye(dense)
        varied = np.flatnonzero(normal.varies[:dense])  # a constant must stay exactly zero
        among = np.ix_(varied, varied)
        vectors[among] = np.linalg.eigh(normal.gram[among])[1][:, ::-1]
        mean = normal.origin + np.average(normal.centres, axis=0)
        return cls(mean[:dense], normal.size[:dense], vectors)

    @property
    def matrix(self) -> Floats:
        return self.vectors / self.size[:, None]

    def summarise(self, block: Block) -> SufficientStats:
        pieces = []
        for rows in chunks(block):
            x = widened(block.x[rows], block.device)
            pieces.append((x - beside(self.centre, x)) @ beside(self.matrix, x))
        x = namespace(pieces[0]).concat(pieces)
        return SufficientStats.of(replace(block, x=x))


@dataclass(frozen=True, eq=False)
class PreconditionedStats:
    """The summary of the turned rows."""

    preconditioner: Preconditioner
    stats: SufficientStats

    @classmethod
    def of(
        cls, rows: Blocks, stats: SufficientStats, column_map: ColumnMap
    ) -> "PreconditionedStats":
        normal = NormalEquations.of(stats, column_map, True)
        preconditioner = Preconditioner.of(normal, column_map.dense)
        return cls(preconditioner, rows.reduce(preconditioner.summarise))

    def plus(self, rows: Blocks) -> "PreconditionedStats":
        return replace(self, stats=self.stats + rows.reduce(self.preconditioner.summarise))

    def root(self, normal: NormalEquations, column_map: ColumnMap, intercept: bool) -> Floats:
        """A matrix whose Gram matrix is `normal.gram`, to twice the digits."""
        turned = NormalEquations.of(self.stats, column_map, True)
        factor, kept = from_gram(turned.gram[:-1, :-1])
        root = factor.T @ turned.gram[:-1]
        root[kept[:, None] > np.arange(len(turned.gram))] = 0
        root *= turned.size
        dense, preconditioner, weight = column_map.dense, self.preconditioner, self.stats.weight
        if not intercept:  # added to the cross-products, large means would drown the spread
            root = np.vstack([root, weight**0.5 * (turned.origin + turned.centres[0])])
        root[:, :dense] = (root[:, :dense] @ preconditioner.vectors.T) * preconditioner.size
        if not intercept:
            root[-1, :dense] += weight**0.5 * preconditioner.centre
        return root / normal.size
