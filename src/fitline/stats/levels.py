"""Sums by level: the sparse part of a summary. It merges by name, never by position."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fitline.arrays import Floats, Integers, Sparse
from fitline.design.block import Key

K = TypeVar("K")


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


@dataclass(frozen=True, eq=False)
class LevelSums:
    """The sums of the sparse columns s with each other and with the dense row d, target too."""

    keys: list[Key]
    total: Floats  # Σ w s
    dense: Floats  # Σ w s (d − origin)ᵀ
    entries: Entries  # of Σ w s sᵀ
    low: Floats
    high: Floats

    @property
    def pairs(self) -> Sparse:
        return self.entries.matrix(len(self.keys))

    def moved(self, shift: Floats) -> "LevelSums":
        """The same sums about an origin that is larger by `shift`."""
        return replace(self, dense=self.dense - np.outer(self.total, shift))

    def renamed(self, names: dict[Key, Key]) -> "LevelSums":
        """The sums with some levels under other keys. Those that come to share one are added up."""
        keys, indices = united([], [names.get(key, key) for key in self.keys])
        size = len(keys)
        summing, pairs = adding(indices, size), Entries.of(self.entries.matrix(size, indices))
        ends = self.pooled_ends(indices, size)
        return LevelSums(keys, summing @ self.total, summing @ self.dense, pairs, *ends)

    def pooled_ends(self, indices: Integers, size: int) -> tuple[Floats, Floats]:
        """The smallest and largest values of `size` columns, if level i joins column indices[i]."""
        low, high = spread(self.low, indices, size), spread(self.high, indices, size)
        np.minimum.at(low, indices, self.low)
        np.maximum.at(high, indices, self.high)
        return low, high

    def among_other_rows(self) -> "LevelSums":
        return replace(self, low=np.minimum(self.low, 0), high=np.maximum(self.high, 0))

    def __add__(self, other: "LevelSums") -> "LevelSums":
        keys, indices = united(self.keys, other.keys)
        mine, size = np.arange(len(self.keys)), len(keys)

        def both(a: Floats, b: Floats) -> tuple[Floats, Floats]:
            return spread(a, mine, size), spread(b, indices, size)

        return LevelSums(
            keys,
            np.add(*both(self.total, other.total)),
            np.add(*both(self.dense, other.dense)),
            Entries.of(self.entries.matrix(size) + other.entries.matrix(size, indices)),
            np.minimum(*both(self.low, other.low)),
            np.maximum(*both(self.high, other.high)),
        )


def united(first: Sequence[K], second: Sequence[K]) -> tuple[list[K], Integers]:
    """The keys of both, with the first's where they were, and where the second's went."""
    if first == second:
        return list(first), np.arange(len(first))
    index = {key: position for position, key in enumerate(first)}
    indices = [index.setdefault(key, len(index)) for key in second]
    return list(index), np.array(indices, np.int64)


def spread(values: Floats, indices: Integers, size: int) -> Floats:
    """`values` at `indices` among `size` rows of zeros."""
    result = np.zeros((size, *values.shape[1:]))
    result[indices] = values
    return result


def adding(indices: Integers, size: int, values: Floats | None = None) -> Sparse:
    """The matrix that adds row i, times its value, to row indices[i]."""
    from scipy.sparse import csc_array

    values = np.ones(len(indices)) if values is None else values
    return csc_array((values, indices, np.arange(len(indices) + 1)), shape=(size, len(indices)))
