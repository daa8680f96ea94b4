"""QR's accuracy from a Gram matrix, by summarising the rows again in better coordinates.

A Gram matrix squares the condition number. Its eigenvectors are still good enough to turn the
columns nearly orthogonal, and an orthogonal turn is backward stable. The Gram matrix of the
turned columns then keeps every digit, and it comes from the same kernel, on any device or cluster.
"""

from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.features.block import Block
from fitline.features.layout import Layout
from fitline.solvers.factor import from_gram
from fitline.solvers.normal import Normal
from fitline.summary.devices import beside, namespace, widened
from fitline.summary.kernel import chunks
from fitline.summary.rows import Rows
from fitline.summary.summary import Summary


@dataclass(frozen=True, eq=False)
class Rotation:
    """Takes the dense columns x to (x − centre) / size @ vectors."""

    centre: Floats
    size: Floats
    vectors: Floats

    @classmethod
    def of(cls, normal: Normal, dense: int) -> "Rotation":
        vectors = np.eye(dense)
        varied = np.flatnonzero(normal.varies[:dense])  # a constant must stay exactly zero
        among = np.ix_(varied, varied)
        vectors[among] = np.linalg.eigh(normal.gram[among])[1][:, ::-1]
        mean = normal.origin + np.average(normal.centres, axis=0)
        return cls(mean[:dense], normal.size[:dense], vectors)

    @property
    def matrix(self) -> Floats:
        return self.vectors / self.size[:, None]

    def summarise(self, block: Block) -> Summary:
        pieces = []
        for rows in chunks(block):
            x = widened(block.x[rows], block.device)
            pieces.append((x - beside(self.centre, x)) @ beside(self.matrix, x))
        x = namespace(pieces[0]).concat(pieces)
        return Summary.of(replace(block, x=x))


@dataclass(frozen=True, eq=False)
class Rotated:
    """The summary of the turned rows."""

    rotation: Rotation
    summary: Summary

    @classmethod
    def of(cls, rows: Rows, summary: Summary, layout: Layout) -> "Rotated":
        rotation = Rotation.of(Normal.of(summary, layout, True), layout.dense)
        return cls(rotation, rows.reduce(rotation.summarise))

    def plus(self, rows: Rows) -> "Rotated":
        return replace(self, summary=self.summary + rows.reduce(self.rotation.summarise))

    def root(self, normal: Normal, layout: Layout, intercept: bool) -> Floats:
        """A matrix whose Gram matrix is `normal.gram`, to twice the digits."""
        turned = Normal.of(self.summary, layout, True)
        factor, kept = from_gram(turned.gram[:-1, :-1])
        root = factor.T @ turned.gram[:-1]
        root[kept[:, None] > np.arange(len(turned.gram))] = 0
        root *= turned.size
        dense, rotation, weight = layout.dense, self.rotation, self.summary.weight
        if not intercept:  # added to the cross-products, large means would drown the spread
            root = np.vstack([root, weight**0.5 * (turned.origin + turned.centres[0])])
        root[:, :dense] = (root[:, :dense] @ rotation.vectors.T) * rotation.size
        if not intercept:
            root[-1, :dense] += weight**0.5 * rotation.centre
        return root / normal.size
