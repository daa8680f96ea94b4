"""Sums by level: the sparse part of a summary. It merges by name, never by position."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fitline.arrays import Floats, Integers, Sparse
from fitline.features.block import Block, Key
from fitline.summary.devices import to_host

K = TypeVar("K")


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

    def matrix(self, size: int, places: Integers | None = None) -> Sparse:
        """As CSR of this size, with row and column i moved to places[i]."""
        from scipy.sparse import csr_array

        at = (
            (self.rows, self.columns)
            if places is None
            else (places[self.rows], places[self.columns])
        )
        return csr_array((self.values, at), shape=(size, size))


@dataclass(frozen=True, eq=False)
class LevelSums:
    """For sparse columns s and the dense row d, target included."""

    keys: list[Key]
    total: Floats  # Σ w s
    dense: Floats  # Σ w s (d − origin)ᵀ
    entries: Entries  # of Σ w s sᵀ
    low: Floats
    high: Floats

    @classmethod
    def of(cls, block: Block, origin: Floats) -> "LevelSums":
        rows = np.empty((len(block), len(origin) + 1))
        np.subtract(to_host(block.x), origin[:-1], out=rows[:, :-2])
        rows[:, -2], rows[:, -1] = to_host(block.y) - origin[-1], 1
        by_column = block.sparse.tocsc()
        by_column.eliminate_zeros()
        low, high = _ends(by_column)
        weighted = block.sparse
        if block.weights is not None:
            weighted = weighted.copy()
            weighted.data *= np.repeat(block.weights, np.diff(weighted.indptr))
        sums, pairs = weighted.T @ rows, by_column.T @ weighted
        # A level without rows here must not become a term; one whose values are all zero must.
        used = np.flatnonzero(np.concatenate([group.used() for group in block.groups]))
        keys = [block.keys[place] for place in used.tolist()]
        if len(used) < len(block.keys):
            sums, pairs = sums[used], pairs[used][:, used]
        return cls(
            keys, sums[:, -1].copy(), sums[:, :-1].copy(), Entries.of(pairs), low[used], high[used]
        )

    @property
    def pairs(self) -> Sparse:
        return self.entries.matrix(len(self.keys))

    def moved(self, shift: Floats) -> "LevelSums":
        """The same sums about an origin that is larger by `shift`."""
        return replace(self, dense=self.dense - np.outer(self.total, shift))

    def among_other_rows(self) -> "LevelSums":
        return replace(self, low=np.minimum(self.low, 0), high=np.maximum(self.high, 0))

    def __add__(self, other: "LevelSums") -> "LevelSums":
        keys, places = united(self.keys, other.keys)
        mine, size = np.arange(len(self.keys)), len(keys)

        def both(a: Floats, b: Floats) -> tuple[Floats, Floats]:
            return spread(a, mine, size), spread(b, places, size)

        return LevelSums(
            keys,
            np.add(*both(self.total, other.total)),
            np.add(*both(self.dense, other.dense)),
            Entries.of(self.entries.matrix(size) + other.entries.matrix(size, places)),
            np.minimum(*both(self.low, other.low)),
            np.maximum(*both(self.high, other.high)),
        )


def united(first: Sequence[K], second: Sequence[K]) -> tuple[list[K], Integers]:
    """The keys of both, with the first's in their places, and where the second's went."""
    if first == second:
        return list(first), np.arange(len(first))
    index = {key: place for place, key in enumerate(first)}
    places = [index.setdefault(key, len(index)) for key in second]
    return list(index), np.array(places, np.int64)


def spread(values: Floats, places: Integers, size: int) -> Floats:
    """`values` at `places` among `size` rows of zeros."""
    result = np.zeros((size, *values.shape[1:]))
    result[places] = values
    return result


def _ends(matrix: Sparse) -> tuple[Floats, Floats]:
    """The smallest and largest value of each column of a CSC matrix."""
    return np.ravel(matrix.min(axis=0).toarray()), np.ravel(matrix.max(axis=0).toarray())
