"""The bounded sample on which terms are tried out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Integers, Mask
from fitline.data.dataset import Dataset
from fitline.design.design import Design
from fitline.io.batch import Batch, Column
from fitline.io.hashing import Hashes, row_hashes

MAX_ROWS = 30_000  # every term is tried on them, so this bounds the search's time
MIN_DISTINCT_ROWS = 10  # fewer distinct rows are a designed experiment, whose repeats all count
TELLING_FEATURES = 0.75  # the share of distinct rows that their features alone must tell apart


@dataclass(frozen=True, eq=False)
class TrialSample:
    """Usable rows in which no row repeats another, unless by coincidence."""

    batch: Batch
    indices: Integers  # in the source
    repeats: int  # rows that were drawn, and removed as copies
    copies: Hashes  # of the rows whose copies must not count again
    complete: bool  # whether every usable row was drawn

    def lacks(self, design: Design, batch: Batch, indices: Integers) -> Mask:
        """Which of these rows are neither in the sample nor copies of a row that is."""
        hashes = _hashes(batch, design.needed)
        return ~np.isin(indices, self.indices) & ~np.isin(hashes, self.copies)


def draw(rows: Dataset, seed: int) -> TrialSample | None:
    """Return a sample that depends on the seed and the rows' indices, not on their batches.

    Copies of a row are dropped. But where equal features often come with different targets, the
    features are too coarse to tell rows apart, and equal rows are separate observations.
    """
    if not (drawn := rows.sample(MAX_ROWS, seed)):
        return None
    batch, indices, total = drawn
    hashes, first = np.unique(_hashes(batch, rows.design.needed), return_index=True)
    features = np.unique(_hashes(batch, rows.design.columns))
    if len(features) < TELLING_FEATURES * len(hashes) or len(hashes) < MIN_DISTINCT_ROWS:
        first, hashes = np.arange(batch.size), hashes[:0]
    first.sort()
    return TrialSample(
        batch.take(first), indices[first], batch.size - len(first), hashes, total <= MAX_ROWS
    )


def _hashes(batch: Batch, columns: Iterable[Column]) -> Hashes:
    return row_hashes(batch, (column.name for column in columns))
