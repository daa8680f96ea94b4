"""Hashes of rows and of their indices, the same in any file, process or version."""

from collections.abc import Iterable
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from fitline.arrays import Floats, Integers
from fitline.io.batch import Batch

Hashes = NDArray[np.uint64]
# The constants of SplitMix64. Saved models hold hashes, so none of this may change.
_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def uniform(indices: Integers, seed: int) -> Floats:
    """For each index, a random number in [0, 1) that depends only on it and the seed."""
    start = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return (_mixed(start + indices.astype(np.uint64) * _STEP) >> np.uint64(11)) * 2.0**-53


def row_hashes(batch: Batch, names: Iterable[str], *, rounded: bool = False) -> Hashes:
    """A hash for each row, equal where these columns are.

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


def _mixed(state: Hashes) -> Hashes:
    state = (state ^ (state >> np.uint64(30))) * _FIRST
    return (state ^ (state >> np.uint64(27))) * _SECOND


def _canonical(values: Floats, dtype: type) -> Floats:
    """A copy in which -0 and 0 have the same bits, as have the several NaNs."""
    with np.errstate(over="ignore"):
        copy: Floats = values.astype(dtype)
    copy += 0
    if np.isnan(copy.max(initial=0)):
        np.fmin(copy, np.inf, out=copy)
    return copy
