"""The sample that a large table's column types are settled from.

It depends on what the rows hold, and never on their order. Each row gets a hash of its cells, and
the sample is the distinct rows with the smallest hashes (a bottom-k sketch). Samples of parts add
up to the sample of the whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.arrays import Floats, Integers
from fitline.io.hashing import Hashes, number_hashes, smallest, text_hashes

SAMPLE_ROWS = 50_000  # enough to meet a spelling that one row in 10,000 has
SAMPLE_CELLS = 2_000_000  # so that a wide table takes no longer to settle than a narrow one
FEWEST_SAMPLE_ROWS = 500  # however wide the table is
SLACK = 4  # how many times its size a sample may hold before it is thinned
AFTER_DIGITS = ":"  # text that sorts from here on starts with no digit, sign or point
EXACT_FLOATS = 2**53  # beyond it, a float cannot tell neighbouring whole numbers apart


def sample_rows(width: int) -> int:
    """How many rows of a table this wide its columns are settled from."""
    return min(SAMPLE_ROWS, max(SAMPLE_CELLS // max(width, 1), FEWEST_SAMPLE_ROWS))


def cell_hashes(name: str, cells: pl.Series) -> tuple[Hashes, Floats]:
    """A hash of each cell, and the cells that are plain numbers.

    A number has the same hash whether it came as text or as a float.
    """
    if cells.dtype in (pl.Categorical, pl.Enum):
        cells = cells.cast(pl.String)
    if cells.dtype == pl.String and not cells.has_nulls() and str(cells.min()) >= AFTER_DIGITS:
        return text_hashes(name, cells), np.empty(0)
    values = cells.cast(pl.Float64, strict=False).to_numpy()
    hashes = number_hashes(name, values)
    if cells.dtype == pl.String or cells.dtype.is_integer():
        is_exact = np.abs(values) < EXACT_FLOATS
        if not is_exact.all():
            words = ~is_exact & cells.is_not_null().to_numpy()
            hashes[words] = text_hashes(name, cells.filter(words).cast(pl.String))
    return hashes, values


class _Run(NamedTuple):
    frame: pl.DataFrame
    hashes: Hashes
    counts: Integers  # how many rows each one stands for


@dataclass(eq=False)
class RowSampler:
    """Collects the sample from rows as their source spelled them."""

    size: int
    runs: list[_Run] = field(default_factory=list)
    ends: dict[str, Floats] = field(default_factory=dict)  # each column's least and greatest number
    smallest: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))

    def add(self, frame: pl.DataFrame, hashes: Hashes) -> None:
        """Offer some rows, with the sums of their cells' hashes."""
        self._offer(_Run(frame, hashes, np.broadcast_to(np.int64(1), frame.height)))

    def widen(self, name: str, numbers: Floats) -> None:
        """Note the ends of a column's numbers, where a code for missing would lie."""
        low, high = self.ends.get(name, (np.nan, np.nan))
        ends = np.fmin.reduce(numbers, initial=low), np.fmax.reduce(numbers, initial=high)
        self.ends[name] = np.array(ends)

    def __add__(self, other: "RowSampler") -> "RowSampler":
        both = RowSampler(min(self.size + other.size, SAMPLE_ROWS))
        for name, ends in [*self.ends.items(), *other.ends.items()]:
            both.widen(name, ends)
        for run in self.runs + other.runs:
            both._offer(run)
        return both.thinned()

    def _offer(self, run: _Run) -> None:
        is_full = len(self.smallest) == self.size
        new = run.hashes.compress(run.hashes < self.smallest[-1]) if is_full else run.hashes
        self.smallest = smallest(np.append(self.smallest, new), self.size)
        rows = np.flatnonzero(run.hashes <= self.smallest[-1])
        self.runs.append(_Run(run.frame[rows], run.hashes[rows], run.counts[rows]))
        if sum(len(run.hashes) for run in self.runs) > SLACK * self.size:
            self.thinned()

    def thinned(self) -> "RowSampler":
        """Keep one run, of the sampled rows alone, each once and in the order of their hashes."""
        if self.runs:
            frames, hashes, counts = zip(*self.runs, strict=True)
            within = np.flatnonzero((joined := np.concatenate(hashes)) <= self.smallest[-1])
            order = within[np.argsort(joined[within])]
            starts = np.searchsorted(joined[order], self.smallest)
            totals = np.add.reduceat(np.concatenate(counts)[order], starts)
            self.runs = [_Run(stacked(frames).rechunk()[order[starts]], self.smallest, totals)]
        return self

    def rows(self, size: int) -> pl.DataFrame:
        """A thinned sample's first `size` rows. One that the table repeats is repeated here too."""
        frame, counts = self.runs[0].frame, self.runs[0].counts[:size]
        repeats = np.ceil(counts * min(size / counts.sum(), 1)).astype(np.int64)
        return frame[np.repeat(np.arange(len(counts)), repeats)]


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames end to end. A column of several types becomes numbers if it can, or else text."""
    common = {}
    for name in frames[0].columns:
        kinds = {frame[name].dtype for frame in frames}
        if len(kinds) > 1 and not all(kind.is_numeric() for kind in kinds):
            are_levels = all(kind in (pl.Categorical, pl.Enum) for kind in kinds)
            common[name] = pl.Categorical() if are_levels else pl.String()
    casts = [pl.col(name).cast(pl.String).cast(kind) for name, kind in common.items()]
    return pl.concat(
        [f.with_columns(casts) for f in frames] if casts else frames, how="vertical_relaxed"
    )
