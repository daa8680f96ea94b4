"""The one pass over a block's sparse columns: categories by counting, matrices by products."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import chain, combinations_with_replacement, compress
from math import prod
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Sparse, take_rows
from fitline.data.devices import to_host
from fitline.design.block import Block, Coded, Key

FEW_COLUMNS = 24  # with more, one sparse product beats counting each by level
SORTED_VALUES = 2**17  # of a sparse matrix, put in order of row length at a time
MANY_INDICATORS = 4  # counting each two of so many costs more than one sparse product


@dataclass(frozen=True, eq=False)
class Entries:
    """The nonzeros of a square sparse matrix, as plain arrays that a model file can hold."""

    rows: Integers
    columns: Integers
    values: Floats

    @classmethod
    def of(cls, matrix: Sparse) -> "Entries":
        entries = matrix.tocoo()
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
    """For the sparse columns s that have rows, and the dense row d."""

    keys: list[Key]
    sums: Floats  # Σ w s [d − origin, 1]
    pairs: Entries  # of Σ w s sᵀ
    ends: Floats  # (2, keys): the smallest and the largest value


def block_sums(block: Block, origin: Floats) -> BlockSums:
    weights = None if block.weights is None else to_host(block.weights)
    coded = [group for group in block.groups if isinstance(group, Coded)]
    if not coded:
        matrix, sums = block.sparse, _sums_by_product(block, weights, origin)
        pairs = _scattered_pairs(matrix, weights)
        return BlockSums(block.keys, sums, pairs, _scattered_ends(matrix))
    mixed = any(group.mix is not None for group in coded)
    if mixed or len(origin) > FEW_COLUMNS:
        sums = _sums_by_product(block, weights, origin)
    else:
        sums = _sums_by_counting(block, coded, weights, origin)
    # A level without rows here must not become a term; one whose values are all zero must.
    counts = [_counted(group, None) for group in coded]
    used = np.concatenate([group.used() for group in coded] if mixed else counts) > 0
    ends = [_ends(group, count) for group, count in zip(coded, counts, strict=True)]
    if mixed or sum(map(_is_indicator, coded)) >= MANY_INDICATORS:
        matrix = block.sparse if mixed else _filled_cells(coded)
        pairs = Entries.of(_weighted(matrix, weights).T @ matrix)
    else:
        pairs = _pairs(coded, weights)
    indices = np.cumsum(used) - 1
    pairs = Entries(indices[pairs.rows], indices[pairs.columns], pairs.values)
    keys = list(compress(block.keys, used.tolist()))
    return BlockSums(keys, sums[used], pairs, np.concatenate(ends, axis=1)[:, used])


def _product(*factors: Floats | None) -> Floats | None:
    """Of those that are given; None stands for ones."""
    given = [factor for factor in factors if factor is not None]
    return reduce(np.multiply, given) if given else None


def _is_indicator(group: Coded) -> bool:
    """Whether it is one column, as that which marks a feature's gaps is."""
    return len(group.keys) == 1


def _counted(group: Coded, values: Floats | None) -> Floats:
    if _is_indicator(group):  # adding into one bin waits on each sum
        is_set = group.codes >= 0
        return np.array([np.count_nonzero(is_set) if values is None else values @ is_set], float)
    return np.bincount(group.bins, values, len(group.keys) + 1)[1:].astype(np.float64)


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
    whole = whole + np.triu(whole, 1).T
    filled = np.nonzero(whole)
    return Entries(filled[0], filled[1], whole[filled])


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


def _sums_by_product(block: Block, weights: Floats | None, origin: Floats) -> Floats:
    """Σ w s [d − origin, 1]."""
    rows = np.ones((len(block), len(origin) + 1))
    np.subtract(to_host(block.x), origin[:-1], out=rows[:, :-2])
    rows[:, -2] = to_host(block.y) - origin[-1]
    return np.asarray(_weighted(block.sparse, weights).T @ rows)


def _sums_by_counting(
    block: Block, groups: list[Coded], weights: Floats | None, origin: Floats
) -> Floats:
    """The same a column at a time, which spares turning them into rows."""
    x, y = to_host(block.x), to_host(block.y)
    if categories := [group for group in groups if not _is_indicator(group)]:
        shifted = (column - shift for column, shift in zip((*x.T, y), origin, strict=True))
        sums = np.column_stack(list(map(_counter(categories, weights), chain(shifted, [None]))))
        by_category = iter(np.split(sums, np.cumsum([len(group.keys) for group in categories])))

    def of_indicator(group: Coded) -> Floats:
        rows = np.flatnonzero(group.codes >= 0)  # as a rule they are few
        scale = np.ones(len(rows)) if weights is None else weights[rows]
        scale = scale if group.values is None else scale * group.values[rows]
        dense = np.column_stack([take_rows(x, rows), y[rows]]) - origin
        return np.append(np.dot(scale, dense), scale.sum())

    return np.vstack([of_indicator(g) if _is_indicator(g) else next(by_category) for g in groups])


def _counter(groups: list[Coded], weights: Floats | None) -> Callable[[Floats | None], Floats]:
    """A function that gives Σ w s v for a column v, or for ones."""
    shape = [len(group.keys) + 1 for group in groups]
    are_plain = len(groups) > 1 and all(group.values is None for group in groups)
    if not are_plain or prod(shape) * len(shape) > len(groups[0].bins) / 2:
        pairs = [(group, _product(weights, group.values)) for group in groups]
        return lambda column: np.concatenate([_counted(g, _product(s, column)) for g, s in pairs])
    # With few combinations of levels, one count by combination serves every group.
    cells = groups[0].bins
    for group, size in zip(groups[1:], shape[1:], strict=True):
        cells = cells * size + group.bins

    def count(column: Floats | None) -> Floats:
        table = np.bincount(cells, _product(weights, column), prod(shape)).reshape(shape)
        axes = set(range(len(shape)))
        return np.concatenate([table.sum(tuple(axes - {a}), float)[1:] for a in sorted(axes)])

    return count


def _filled_cells(groups: list[Coded]) -> Sparse:
    """As `Block.sparse`, at no cost for the rows that a group leaves empty."""
    from scipy.sparse import csr_array

    cells, start = [], 0
    for group in groups:
        rows = np.flatnonzero(group.codes >= 0)
        values = np.ones(len(rows)) if group.values is None else group.values[rows]
        cells.append((values, rows, group.codes[rows] + start))
        start += len(group.keys)
    values, rows, columns = map(np.concatenate, zip(*cells, strict=True))
    return csr_array((values, (rows, columns)), shape=(len(groups[0].codes), start))


def _pairs(groups: list[Coded], weights: Floats | None) -> Entries:
    """Σ w s sᵀ, from the table of counts of each two groups."""
    starts = np.cumsum([0, *(len(group.keys) for group in groups)]) - 1  # bin 0 is no level
    found = []
    for (i, first), (j, second) in combinations_with_replacement(enumerate(groups), 2):
        values, width = _product(weights, first.values, second.values), len(second.keys) + 1
        if first.codes is second.codes:
            sums = np.bincount(first.bins, values)
            rows = columns = np.arange(len(sums))
        else:
            cells = first.bins * width + second.bins
            if len(first.keys) * width <= 4 * len(cells):
                sums = np.bincount(cells, values)
                cells = np.flatnonzero(sums)
                sums = sums[cells]
            else:
                cells, indices = np.unique(cells, return_inverse=True)
                sums = np.bincount(indices, values)
            rows, columns = np.divmod(cells, width)
        real = (rows > 0) & (columns > 0) & (sums != 0)
        rows, columns, sums = rows[real] + starts[i], columns[real] + starts[j], sums[real]
        found += [(rows, columns, sums), (columns, rows, sums)][: 1 + (i != j)]
    rows, columns, sums = map(np.concatenate, zip(*found, strict=True))
    return Entries(rows, columns, sums.astype(np.float64))


def _ends(group: Coded, counts: Floats) -> Floats:
    """Each column's smallest and largest value, counting the zeros of other levels' rows."""
    ends = np.ones((2, len(counts) + 1))
    if group.values is not None:
        ends *= [[np.inf], [-np.inf]]
        np.minimum.at(ends[0], group.bins, group.values)
        np.maximum.at(ends[1], group.bins, group.values)
    low, high = ends[:, 1:]
    others = counts < len(group.codes)
    return np.array(
        [np.where(others, low.clip(None, 0), low), np.where(others, high.clip(0), high)]
    )
