"""The bounded sample on which terms are chosen."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.data.dataset import Dataset
from fitline.design.design import Design
from fitline.design.encoding import encode, levels_of
from fitline.design.hashing import uniform
from fitline.io.batch import Batch
from fitline.methods.problem import account_of

MAX_ROWS = 30_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Usable rows in which no row repeats another, unless by coincidence."""

    batch: Batch
    indices: Integers  # in the source
    repeats: int  # rows that were drawn, and removed as copies
    copies: Floats  # fingerprints of the rows whose copies must not count again
    complete: bool  # whether every usable row was drawn
    lowest: float  # the smallest target of the whole source

    def lacks(self, design: Design, batch: Batch, indices: Integers) -> Mask:
        """Which of these rows are neither in the sample nor copies of a row that is."""
        prints = _fingerprints(batch, (column.name for column in design.needed))
        return ~np.isin(indices, self.indices) & ~np.isin(prints, self.copies)


def usable(rows: Dataset) -> Iterator[tuple[Batch, Integers]]:
    """The rows that fitting may use, with their places in the source."""
    for batch in rows.batches():
        keep = None if rows.keep is None else rows.keep[batch.start : batch.start + batch.size]
        block, used, _left_out = encode(rows.design, batch, keep)
        if used.size:
            yield used, block.indices


def draw(rows: Dataset, seed: int) -> Sample:
    """A sample that depends on the seed and the rows' places, not on how they were batched."""
    design = rows.design
    held: list[Batch] = []
    indices, count, lowest = np.empty(0, np.int64), 0, np.inf
    for batch, more in usable(rows):
        count += batch.size
        lowest = min(lowest, float(batch.numbers[design.target.name].min()))
        held, indices = [*held, batch], np.concatenate([indices, more])
        if len(indices) > MAX_ROWS:
            kept = at_most(MAX_ROWS, indices, seed)
            held, indices = [_compact(Batch.joined(held).take(kept))], indices[kept]
    if not held:
        account_of(rows.run(len, True)[1], rows)  # raises, with the reason that each row is out
    batch = Batch.joined(held)
    first, copies = _distinct(design, batch)
    repeats = batch.size - len(first)
    return Sample(batch.take(first), indices[first], repeats, copies, count <= MAX_ROWS, lowest)


def at_most(count: int, indices: Integers, seed: int) -> Integers:
    """Which rows to keep of these, in their order."""
    return np.sort(np.argsort(uniform(indices, seed))[:count])


def _compact(batch: Batch) -> Batch:
    """The batch without the keys of levels that it lacks, which would otherwise pile up."""
    levels = {}
    for name, (codes, keys, labels) in batch.levels.items():
        used, packed = np.unique(np.append(codes, -1), return_inverse=True)
        levels[name] = batch.levels[name]._replace(
            codes=packed[:-1].astype(np.int32) - 1,
            keys=[keys[code] for code in used[1:].tolist()],
            labels=[labels[code] for code in used[1:].tolist()],
        )
    return replace(batch, levels=levels)


def _distinct(design: Design, batch: Batch) -> tuple[Integers, Floats]:
    """The rows to keep, and the fingerprints of those whose copies are dropped.

    Where equal features often come with different targets, the features are too coarse to
    tell rows apart. Equal rows are then separate observations, and how often they occur matters.
    """
    whole = _fingerprints(batch, (column.name for column in design.needed))
    prints, first = np.unique(whole, return_index=True)
    features = np.unique(_fingerprints(batch, (column.name for column in design.columns)))
    if len(features) < 0.75 * len(prints) or len(prints) < 10:
        return np.arange(batch.size), np.empty(0)
    return np.sort(first), prints


def _fingerprints(batch: Batch, names: Iterable[str]) -> Floats:
    """A number for each row, equal where these columns are."""
    prints = np.zeros(batch.size)
    for name in names:
        if name in batch.levels:
            codes, keys, _labels = levels_of(batch, name)
            values = np.array([crc32(key.encode()) for key in keys], float)[codes]
        else:
            values = np.nan_to_num(batch.numbers[name], nan=np.inf) + 0.0
        prints = uniform(
            prints.view(np.int64) ^ uniform(values.view(np.int64), 1).view(np.int64), 0
        )
    return prints
