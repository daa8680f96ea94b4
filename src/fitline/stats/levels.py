"""Sums by level: the sparse part of a summary. It merges by name, never by position."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fitline.arrays import Floats, Integers, Sparse
from fitline.design.block import Block, Key
from fitline.stats.counting import Entries, block_sums

K = TypeVar("K")


@dataclass(frozen=True, eq=False)
class LevelSums:
    """The sums of the sparse columns s with each other and with the dense row d, target too."""

    keys: list[Key]
    total: Floats  # Σ w s
    dense: Floats  # Σ w s (d − origin)ᵀ
    entries: Entries  # of Σ w s sᵀ
    low: Floats
    high: Floats

    @classmethod
    def of(cls, block: Block, origin: Floats) -> "LevelSums":
        keys, sums, pairs, (low, high) = block_sums(block, origin)
        return cls(keys, sums[:, -1], sums[:, :-1], pairs, low, high)

    @property
    def pairs(self) -> Sparse:
        return self.entries.matrix(len(self.keys))

    def moved(self, shift: Floats) -> "LevelSums":
        """The same sums about an origin that is larger by `shift`."""
        return replace(self, dense=self.dense - np.outer(self.total, shift))

    def renamed(self, names: dict[Key, Key]) -> "LevelSums":
        keys, indices = united([], [names.get(key, key) for key in self.keys])
        size = len(keys)
        total, dense = np.zeros(size), np.zeros((size, self.dense.shape[1]))
        low, high = np.full(size, np.inf), np.full(size, -np.inf)
        np.add.at(total, indices, self.total)
        np.add.at(dense, indices, self.dense)
        np.minimum.at(low, indices, self.low)
        np.maximum.at(high, indices, self.high)
        pairs = Entries.of(self.entries.matrix(size, indices))
        return LevelSums(keys, total, dense, pairs, low, high)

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
