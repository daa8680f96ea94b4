"""Iterative refinement: a pass in compensated arithmetic shows how far a fit is from exact."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from fitline.arrays import Floats, Sparse, Tensor
from fitline.data.dataset import Blocks
from fitline.data.devices import beside, namespace, to_host, widened
from fitline.data.threads import add
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap
from fitline.design.design import Design
from fitline.solvers.compensated import (
    HighLow,
    ceiling,
    product,
    slice_bits,
    slices,
    two_product,
    two_sum,
)
from fitline.solvers.datafit import Datafit
from fitline.solvers.normal import NormalEquations
from fitline.solvers.preconditioning import PreconditionedStats
from fitline.stats.kernel import chunks
from fitline.stats.sufficient import SufficientStats

CHEAP_CELLS = 1_000_000  # a pass over this few values is worth any coefficient's last digits
SPARSE_ROWS = 2**14  # at a time; sparse products cost too much to set up for smaller chunks


@dataclass(frozen=True, eq=False)
class _ResidualSums:
    """Work that gives Σ w r², and as pairs Σ w r and Σ w r z."""

    design: Design
    column_map: ColumnMap
    bound: Floats  # a power of two above each term's magnitude
    intercept: float
    coef: Floats

    def __call__(self, block: Block) -> Any:
        size = SPARSE_ROWS if block.groups else chunks(block, arrays=4)[0].stop
        return reduce(add, map(self._chunk, block.pieces(size)))

    def _chunk(self, block: Block) -> tuple[float, HighLow, HighLow]:
        x, dense = widened(block.x), self.column_map.dense
        xp, bits = namespace(x), slice_bits(max(len(block), len(self.coef)))
        largest = float(ceiling(np.abs(self.coef * self.bound).max(initial=0)))
        coef = slices(self.coef, largest / self.bound, bits)
        parts: list[tuple[Any, Any]] = [
            (slices(x, beside(self.bound[:dense], x), bits), [c[:dense] for c in coef])
        ]
        if len(self.coef) > dense:
            sliced = _sparse_slices(self.column_map.sparse(block), self.bound[dense:], bits)
            parts.append((sliced, [c[dense:] for c in coef]))
        tails = _power_tails(self.design, x)

        residual = two_sum(widened(block.y), -self.intercept)
        for matrix, vector in parts:
            residual += product(matrix, [beside(-piece, x) for piece in vector])
        if tails is not None:
            residual = HighLow(residual.high, residual.low - tails @ self.coef[:dense])
        high, low = rounded, _ = two_sum(*residual)
        if block.weights is not None:
            weights = widened(block.weights)
            high, error = two_product(high, weights)
            low = error + low * weights

        first, second, rest = slices(high, float(ceiling(float(xp.max(xp.abs(high))))), bits)
        weighted = first, second, rest + low
        sums = [product([piece.T for piece in matrix], weighted) for matrix, _ in parts]
        gradient = HighLow(*(np.concatenate([to_host(s[half]) for s in sums]) for half in (0, 1)))
        if tails is not None:
            gradient.low[:dense] += high @ tails
        totals = [float(xp.sum(piece)) for piece in weighted]
        return float(high @ rounded), two_sum(*totals[:2]) + HighLow(totals[2], 0.0), gradient


@dataclass(frozen=True, eq=False)
class Refiner:
    """What another pass over the rows tells, where their Gram matrix has too few digits."""

    rows: Blocks
    stats: SufficientStats
    column_map: ColumnMap

    @cached_property
    def bound(self) -> Floats:
        """A power of two above each term's magnitude."""
        ends = np.abs([self.stats.low[:-1], self.stats.high[:-1]])
        return ceiling(np.hstack([ends, np.abs(self.stats.term_ends(self.column_map))]).max(axis=0))

    def sums(self, intercept: float, coef: Floats) -> tuple[float, float, Floats]:
        """Σ w r², Σ w r and Σ w r z for this fit's residuals r, in compensated arithmetic."""
        work = _ResidualSums(self.rows.design, self.column_map, self.bound, intercept, coef)
        rss, total, products = self.rows.reduce(work)
        return rss, sum(total), products.high + products.low

    def neg_gradient(self, gram: Datafit, coef: Floats) -> Floats:
        """Minus the gradient, in compensated arithmetic."""
        _rss, total, products = self.sums(float(gram.intercepts(coef)), coef)
        return (products - gram.centre[:-1] * total) / gram.weight

    def root(self, intercept: bool, preconditioned: PreconditionedStats | None = None) -> Floats:
        """A root of `Gram.cross`, with twice its digits. Given `preconditioned`, no row is read."""
        normal = NormalEquations.of(self.stats, self.column_map, intercept)
        preconditioned = preconditioned or PreconditionedStats.of(
            self.rows, self.stats, self.column_map
        )
        root = preconditioned.root(normal, self.column_map, intercept)
        return np.asarray(root * normal.size / np.sqrt(self.stats.weight))


def _sparse_slices(matrix: Sparse, bound: Floats, bits: int) -> list[Sparse]:
    return [
        type(matrix)((data, matrix.indices, matrix.indptr), shape=matrix.shape)
        for data in slices(matrix.data, bound[matrix.indices], bits)
    ]


def _power_tails(design: Design, x: Tensor) -> Floats | None:
    """What rounding took from the powers of poly(), which costs half the digits at degree 10."""
    tails = None
    for term, index in [] if design.plain else design.dense_terms:
        if [factor.function for factor in term.factors] == ["poly"]:
            tails = np.zeros(x.shape) if tails is None else tails
            for column in range(index.start + 1, index.stop):
                base, stored = x[:, index.start], x[:, column]
                high, low = two_product(x[:, column - 1], base)
                # A filled gap is no power of its fill.
                tails[:, column] = np.where(high == stored, low + tails[:, column - 1] * base, 0)
    return tails
