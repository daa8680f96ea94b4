"""The one pass over a block's sparse columns: categories by counting, matrices by products."""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement, compress
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Sparse
from fitline.data.devices import to_host
from fitline.design.block import Block, Coded, Key

SORTED_VALUES = 2**17  # of a sparse matrix, put in order of row length at a time
FEW_FILLED = 0.5  # with levels in a smaller share of the rows, as for gaps, only those are read
FEW_GROUPS = 8  # with more, counting each two costs more than one sparse product
COUNTED_CELLS = 4  # pairs of levels for each row; a larger table of counts is mostly empty


@dataclass(frozen=True, eq=False)
class Entries:
    """The nonzeros of a square sparse matrix, as plain arrays that a model file can hold."""

    rows: Integers
    columns: Integers
    values: Floats

    @classmethod
    def of(cls, matrix: Sparse) -> "Entries":
        from scipy.sparse import coo_array

        entries = coo_array(matrix)
        return cls(entries.row, entries.col, entries.data)

    def matrix(self, size: int, indices: Integers | None = None) -> Sparse:
        """As CSR of this size, with row and column i moved to indices[i]."""
        from scipy.sparse import csr_array

        at = (
            (self.rows, self.columns)
            if indices is None
            else (indices[self.rows], indices[self.columns])
        )
        return csr_array((self.values, at), shape=(size, size))


class BlockSums(NamedTuple):
    """A block's sums for the sparse columns s that have rows, and the dense row d."""

    keys: list[Key]
    sums: Floats  # Σ w s [d − origin, 1]
    pairs: Entries  # of Σ w s sᵀ
    ends: Floats  # (2, keys): the smallest and the largest value


def block_sums(block: Block, origin: Floats) -> BlockSums:
    """The sums over the rows of a block that has sparse columns."""
    coded = [group for group in block.groups if isinstance(group, Coded)]
    if not coded:
        pairs = _scattered_pairs(block.sparse, _weights(block))
        return BlockSums(block.keys, _sums(block, origin), pairs, _scattered_ends(block.sparse))
    # A level without rows here must not become a term; one whose values are all zero must.
    used = np.concatenate([group.used() for group in coded])
    ends = np.hstack([_ends(group) for group in coded])[:, used]
    is_mixed = any(group.mix is not None for group in coded)
    filled = reduce(np.logical_or, (group.codes >= 0 for group in coded))
    if not is_mixed and 0 < filled.mean() < FEW_FILLED:
        block = block.take(filled)
    if is_mixed or len(coded) > FEW_GROUPS or len(used) ** 2 > COUNTED_CELLS * len(block):
        matrix = block.sparse.copy()
        matrix.eliminate_zeros()
        table = _weighted(matrix, _weights(block)).T @ matrix
    else:
        table = _counted_pairs(block)
    keys = list(compress(block.keys, used.tolist()))
    return BlockSums(keys, _sums(block, origin)[used], Entries.of(table[used][:, used]), ends)


def _weights(block: Block) -> Floats | None:
    return None if block.weights is None else to_host(block.weights)


def _weighted(matrix: Sparse, weights: Floats | None) -> Sparse:
    return matrix if weights is None else matrix.multiply(weights[:, None]).tocsr()


def _scattered_pairs(matrix: Sparse, weights: Floats | None) -> Entries:
    """Σ w s sᵀ for CSR, by listing the pairs of values in each row, which reads memory in order."""
    (count, width), lengths = matrix.shape, np.diff(matrix.indptr)
    if width**2 > 4 * matrix.nnz or not matrix.has_canonical_format:
        return Entries.of(_weighted(matrix, weights).T @ matrix)
    lengths = lengths.astype(np.min_scalar_type(width))  # short integers sort far faster
    upper, step = np.zeros(width * width), SORTED_VALUES * count // matrix.nnz + 1
    for start in range(0, count, step):
        rows = start + np.argsort(lengths[start : start + step], kind="stable")
        for alike in np.split(rows, np.flatnonzero(np.diff(lengths[rows])) + 1):
            # Rows of one length make a dense table of columns, and one of values.
            indices = matrix.indptr[alike] + np.arange(lengths[alike[0]])[:, None]
            columns, values = (
                matrix.indices.take(indices).astype(np.intp),
                matrix.data.take(indices),
            )
            scaled = values if weights is None else values * weights[alike]
            for first, cells in enumerate(columns * width):
                products = scaled[first] * values[first:]
                np.add.at(upper, (cells + columns[first:]).ravel(), products.ravel())
    whole = upper.reshape(width, width)
    return Entries.of(whole + np.triu(whole, 1).T)


def _scattered_ends(matrix: Sparse) -> Floats:
    """Each column's smallest and largest value, counting the zeros that CSR leaves out."""
    if not matrix.has_canonical_format:
        (matrix := matrix.copy()).sum_duplicates()
    (count, width), ends = matrix.shape, np.zeros((2, matrix.shape[1]))
    if np.diff(matrix.indptr).all():  # an empty row puts a zero in every column
        ends[:, np.bincount(matrix.indices, minlength=width) == count] = [[np.inf], [-np.inf]]
    if ends.any() or matrix.data.min(initial=0) < 0:
        np.minimum.at(ends[0], matrix.indices, matrix.data)
    np.maximum.at(ends[1], matrix.indices, matrix.data)
    return ends


def _sums(block: Block, origin: Floats) -> Floats:
    """Σ w s [d − origin, 1]."""
    rows = np.ones((len(block), len(origin) + 1))
    np.subtract(to_host(block.x), origin[:-1], out=rows[:, :-2])
    rows[:, -2] = to_host(block.y) - origin[-1]
    return np.asarray(_weighted(block.sparse, _weights(block)).T @ rows)


def _counted_pairs(block: Block) -> Floats:
    """Σ w s sᵀ for groups of levels, from the table of counts of each two groups."""
    groups = [group for group in block.groups if isinstance(group, Coded)]
    tables: list[list[Any]] = [[None] * len(groups) for _group in groups]
    for (i, first), (j, second) in combinations_with_replacement(enumerate(groups), 2):
        factors = [f for f in (_weights(block), first.values, second.values) if f is not None]
        values = reduce(np.multiply, factors) if factors else None
        height, width = len(first.keys) + 1, len(second.keys) + 1  # bin 0 is no level
        counts = np.bincount(first.bins * width + second.bins, values, height * width)
        tables[i][j] = counts.reshape(height, width)[1:, 1:].astype(float)
        tables[j][i] = tables[i][j].T
    return np.block(tables)


def _ends(group: Coded) -> Floats:
    """Each column's smallest and largest value, counting the zeros of other levels' rows."""
    ends = np.ones((2, len(group.keys) + 1))
    if group.values is not None:
        ends *= [[np.inf], [-np.inf]]
        np.minimum.at(ends[0], group.bins, group.values)
        np.maximum.at(ends[1], group.bins, group.values)
    low, high = ends[:, 1:]
    others = np.arange(len(low)) != (-1 if np.ptp(group.codes) else group.codes[0])
    return np.where(others, [low.clip(None, 0), high.clip(0)], [low, high])
