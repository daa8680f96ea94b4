"""Keys, by which columns together name a property or a deed, and what rows with one key share."""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.design.block import is_missing
from fitline.io.batch import Batch
from fitline.io.hashing import Hashes, row_hashes
from fitline.valuation.vocabulary import Word, says

KEY_BITS = 52  # a float holds so many exactly
MIN_DIFFERENCES = 15  # pairs that would differ by chance; with fewer, agreement shows nothing
VARIED = 0.4  # the share of the pairs that they must be, or the column hardly varies
MAX_EXCEPTIONS = 0.04  # of those differences, which allows for a few mistyped districts


def keys_of(batch: Batch, names: Sequence[str]) -> Floats:
    """Return a number for each row, equal where these columns are; NaN where they name nothing.

    An address needs all its parts but the flat's number, which a house lacks.
    """
    if not names or not {*batch.levels, *batch.numbers}.issuperset(names):
        return np.full(batch.size, np.nan)
    needed = [name for name in names if not says(name, Word.UNIT)] or names
    blank = np.any([is_missing(batch, name) for name in needed], axis=0)
    return np.where(blank, np.nan, row_hashes(batch, names) >> np.uint64(64 - KEY_BITS))


def agree(keys: Floats, values: Floats, share: float, fewest: int = 0) -> bool:
    """Whether at least `fewest` pairs of rows have one key, and this share of them one value."""
    equal = _agreements(keys, values)
    return bool(len(equal) >= fewest and equal.sum() >= share * len(equal))


def settles(keys: Floats, values: Floats) -> bool:
    """Whether rows with one key nearly always have one value, where others would often differ."""
    equal, anyhow = _agreements(keys, values), _agreements(0 * keys, values)
    by_chance = len(equal) * (1 - anyhow.sum() / max(len(anyhow), 1))
    is_telling = by_chance >= max(MIN_DIFFERENCES, VARIED * len(equal))
    return bool(is_telling and np.sum(~equal) <= MAX_EXCEPTIONS * by_chance)


def sharing(*columns: Floats | Hashes) -> Integers:
    """Count, for each row, the rows that have its values in all of these columns."""
    groups = np.zeros(len(columns[0]), np.int64)
    for values in columns:
        codes = np.unique(values, return_inverse=True, equal_nan=False)[1]
        groups = np.unique(groups * len(values) + codes, return_inverse=True)[1]
    return np.bincount(groups)[groups]


def _agreements(keys: Floats, values: Floats) -> Mask:
    """Pair rows that have one key, and mark the pairs whose values are equal."""
    # Neighbours in a sorted file would agree too often.
    known = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(keys + values)))
    order = known[np.argsort(keys[known], kind="stable")]
    return np.asarray((np.diff(values[order]) == 0)[np.diff(keys[order]) == 0])
