"""The levels of absorbed effects. Numbers stay numbers, since there may be millions of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress, repeat

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.design.block import JOIN, number_key
from fitline.design.encoding import joined_levels
from fitline.io.batch import Batch

SPARSEST_TABLE = 16  # whole numbers are looked up directly, if their range is this many a level


@dataclass(frozen=True, eq=False)
class LevelIndex:
    """The distinct values of a column, or of several together. Those of two sets of rows add."""

    columns: tuple[str, ...]
    numbers: Floats | None = None  # sorted; for one column of numbers or dates
    labels: dict[str, str] | None = None  # otherwise, the spelling of each key

    @classmethod
    def of(cls, batch: Batch, columns: tuple[str, ...]) -> "LevelIndex":
        """Of rows in which these columns are not missing."""
        if len(columns) == 1 and columns[0] in batch.numbers:
            return cls(columns, np.unique(batch.numbers[columns[0]]))
        codes, keys, labels = joined_levels(batch, columns)
        used = np.bincount(codes, minlength=len(keys)).astype(bool).tolist()
        return cls(columns, labels=dict(compress(zip(keys, labels, strict=True), used)))

    def __add__(self, other: "LevelIndex") -> "LevelIndex":
        if self.numbers is not None and other.numbers is not None:
            return LevelIndex(self.columns, np.unique(np.append(self.numbers, other.numbers)))
        return LevelIndex(self.columns, labels=(self.labels or {}) | (other.labels or {}))

    def __len__(self) -> int:
        return len(self.labels or ()) if self.numbers is None else len(self.numbers)

    @property
    def name(self) -> str:
        return "^".join(self.columns)

    def keys(self, levels: Integers) -> list[list[str]]:
        """For each of these levels, its key in each column."""
        if self.numbers is not None:
            return [[number_key(value)] for value in self.numbers[levels].tolist()]
        keys = list(self.labels or ())
        return [keys[level].split(JOIN) for level in levels.tolist()]

    def codes(self, batch: Batch) -> Integers:
        """Each row's level, or -1 if it is missing or unknown."""
        if self.numbers is None:
            codes, keys, _labels = joined_levels(batch, self.columns)
            return np.fromiter(map(self._by_key.get, keys, repeat(-1)), np.int32, len(keys))[codes]
        values, numbers = batch.numbers[self.columns[0]], self.numbers
        if self._by_offset is None:
            nearest = np.searchsorted(numbers, values).clip(max=len(numbers) - 1).astype(np.int32)
        else:
            with np.errstate(invalid="ignore"):
                nearest = self._by_offset.take((values - numbers[0]).astype(np.intp), mode="clip")
        return np.where(numbers.take(nearest) == values, nearest, np.int32(-1))

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return dict(zip(self.labels or (), range(len(self)), strict=True))

    @cached_property
    def _by_offset(self) -> Integers | None:
        """The level of each whole number from the lowest on, which is quicker than a search."""
        assert self.numbers is not None
        with np.errstate(invalid="ignore"):
            offsets = self.numbers - self.numbers[0]
        if not offsets[-1] < SPARSEST_TABLE * len(offsets) or (offsets != offsets.round()).any():
            return None
        table = np.zeros(int(offsets[-1]) + 1, np.int32)
        table[offsets.astype(np.intp)] = np.arange(len(offsets))
        return table
