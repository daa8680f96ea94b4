"""The one pass over a block's sparse columns, whether they are levels or came as a SciPy matrix."""

from functools import reduce
from itertools import compress

import numpy as np

from fitline.arrays import Floats, Sparse
from fitline.data.dataset import slices
from fitline.data.devices import to_host
from fitline.design.block import Block, Coded
from fitline.stats.levels import Entries, LevelSums

SORTED_VALUES = 2**17  # of a sparse matrix, put in order of row length at a time
FEW_FILLED = 0.5  # with levels in a smaller share of the rows, as for gaps, only those are read
COUNTED_CELLS = 4  # pairs of columns for each stored value; a larger table is mostly empty


def sums_by_level(block: Block, origin: Floats) -> LevelSums:
    """The sums for those of a block's sparse columns that have rows."""
    coded = [group for group in block.groups if isinstance(group, Coded)]
    if not coded:
        sums, pairs = _sums(block, origin), Entries.of(_pairs(block.sparse, _weights(block)))
        ends = _scattered_ends(block.sparse)
        return LevelSums(block.keys, sums[:, -1], sums[:, :-1], pairs, *ends)
    # A level without rows here must not become a term; one whose values are all zero must.
    used = np.concatenate([group.used() for group in coded])
    ends = np.hstack([_ends(group) for group in coded])[:, used]
    is_mixed = any(group.mix is not None for group in coded)
    filled = reduce(np.logical_or, (group.codes >= 0 for group in coded))
    if not is_mixed and 0 < filled.mean() < FEW_FILLED:
        block = block.take(filled)
    matrix = block.sparse
    if not matrix.data.all():  # it stores a zero where a row has no level of a group
        (matrix := matrix.copy()).eliminate_zeros()
    keys, sums = list(compress(block.keys, used.tolist())), _sums(block, origin)[used]
    pairs = Entries.of(_pairs(matrix, _weights(block))[used][:, used])
    return LevelSums(keys, sums[:, -1], sums[:, :-1], pairs, *ends)


def _weights(block: Block) -> Floats | None:
    return None if block.weights is None else to_host(block.weights)


def _weighted(matrix: Sparse, weights: Floats | None) -> Sparse:
    return matrix if weights is None else matrix.multiply(weights[:, None]).tocsr()


def _pairs(matrix: Sparse, weights: Floats | None) -> Floats | Sparse:
    """Σ w s sᵀ for CSR, by listing the pairs of values in each row, which reads memory in order."""
    (count, width), lengths = matrix.shape, np.diff(matrix.indptr)
    if width**2 >= COUNTED_CELLS * matrix.nnz or not matrix.has_canonical_format:
        return _weighted(matrix, weights).T @ matrix
    lengths = lengths.astype(np.min_scalar_type(width))  # short integers sort far faster
    upper, step = np.zeros(width * width), SORTED_VALUES * count // matrix.nnz + 1
    for run in slices(count, step):
        rows = run.start + np.argsort(lengths[run], kind="stable")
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
    return whole + np.triu(whole, 1).T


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
