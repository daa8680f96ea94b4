"""Hashes of cells, of rows and of their indices, by which rows are sampled and recognised."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from fitline.arrays import Floats, Integers
from fitline.io.batch import Batch

if TYPE_CHECKING:
    import polars as pl

Hashes = NDArray[np.uint64]
Unsigned = TypeVar("Unsigned", np.uint32, np.uint64)
# The constants of SplitMix64. Saved models hold hashes, so none of this may change.
_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SPARE_BITS = 6  # a `HashIndex` has 64 slots for each hash, so that few share one
_MAX_BITS = 20  # and takes at most 8 MB


def uniform(indices: Integers, seed: int) -> Floats:
    """For each index, a random number in [0, 1) that depends only on it and the seed."""
    start = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return (_mixed(start + indices.astype(np.uint64) * _STEP) >> np.uint64(11)) * 2.0**-53


def row_hashes(batch: Batch, names: Iterable[str], *, rounded: bool = False) -> Hashes:
    """A hash for each row, equal where these columns are, in any file, process or version.

    With `rounded`, numbers count to seven digits, so a copy in another file format keeps its hash.
    """
    state = np.zeros(batch.size, np.uint64)
    for name in names:
        if name in batch.levels:
            codes, keys, _labels = batch.levels[name]
            state += np.array([*(crc32(key.encode()) for key in keys), 0], np.uint32)[codes]
        elif rounded:
            state += _canonical(batch.numbers[name], np.float32).view(np.uint32)
        else:  # a short number's low bits are zeros, which sums and products would leave so
            state += _mixed(_canonical(batch.numbers[name], np.float64).view(np.uint64))
        state *= _STEP
    state ^= state >> np.uint64(32)
    return state * _FIRST


def number_hashes(name: str, values: Floats) -> Hashes:
    """A hash for each cell of the column `name`. Those of a row's cells add up to the row's."""
    odd = np.uint64(crc32(name.encode()) * int(_STEP) % 2**64 | 1)
    return _mixed(_canonical(values, np.float64).view(np.uint64), odd)


def text_hashes(name: str, cells: "pl.Series") -> Hashes:
    """Likewise for cells that are not numbers. These vary with Polars' version: save none."""
    return cells.hash(crc32(name.encode())).to_numpy()


def row_sums(size: int) -> Hashes:
    """What the hashes of rows' cells are added to. From 0, a row of zeros would be the smallest."""
    return np.full(size, _STEP)


def smallest(hashes: NDArray[Unsigned], size: int) -> NDArray[Unsigned]:
    """The `size` smallest distinct hashes, in order: a random sample of the distinct rows."""
    ordered = np.sort(hashes)
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return ordered[first][:size]


class HashIndex:
    """Finds many hashes among a few distinct ones, most of them by their first bits alone."""

    def __init__(self, known: Hashes) -> None:
        self.known, self.order = known, np.argsort(known)
        self.ordered = known[self.order]
        bits = min(len(known).bit_length() + _SPARE_BITS, _MAX_BITS)
        self.shift, self.slots = np.uint64(64 - bits), np.zeros(1 << bits, np.intp)
        self.slots[known >> self.shift] = np.arange(len(known))

    def find(self, hashes: Hashes) -> Integers:
        """The index of each among the known ones, or -1."""
        if not len(self.known):
            return np.full(len(hashes), -1)
        found = self.slots.take((hashes >> self.shift).view(np.int64))
        rest = np.flatnonzero(self.known.take(found) != hashes)
        near = self.order.take(self.ordered.searchsorted(hashes[rest]), mode="clip")
        found[rest] = np.where(self.known[near] == hashes[rest], near, -1)
        return found


def _mixed(state: Hashes, last: np.uint64 = _SECOND) -> Hashes:
    """SplitMix64's two rounds, in place."""
    shifted = state >> np.uint64(30)
    state ^= shifted
    state *= _FIRST
    state ^= np.right_shift(state, np.uint64(27), out=shifted)
    state *= last
    return state


def _canonical(values: Floats, dtype: type) -> Floats:
    """A copy in which -0 and 0 have the same bits, as have the several NaNs."""
    with np.errstate(over="ignore"):
        copy: Floats = np.add(values, 0, dtype=dtype)
    if np.isnan(copy.max(initial=0)):
        np.fmin(copy, np.inf, out=copy)
    return copy
