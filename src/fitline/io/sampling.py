"""A sample of a table's rows that depends on what they hold, and never on their order.

Each row gets a hash of its cells, and the sample is the distinct rows with the smallest hashes
(a bottom-k sketch). Samples of parts add up to the sample of the whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.arrays import Floats, Integers
from fitline.io.hashing import Hashes, number_hashes, smallest, text_hashes

SAMPLE_ROWS, SAMPLE_CELLS = 50_000, 2_000_000
NO_BOUND = np.iinfo(np.uint64).max
SLACK = 4  # how many times its size a sample may hold before it is thinned


def sample_rows(width: int) -> int:
    """How many rows of a table this wide its columns are settled from."""
    return min(SAMPLE_ROWS, max(SAMPLE_CELLS // max(width, 1), 500))


class Hashed(NamedTuple):
    """A column's cells, hashed alike whether its numbers came as text or as floats."""

    hashes: Hashes
    numbers: Floats | None = None  # the cells that are plain numbers, if any are
    is_plain: bool = False  # whether all are

    @classmethod
    def of(cls, name: str, cells: pl.Series, only_words: bool = False) -> "Hashed":
        """`only_words` spares the search for numbers, where it is known that there are none."""
        if cells.dtype.is_numeric():
            values = (cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)).to_numpy()
            return cls(number_hashes(name, values), values, True)
        if cells.dtype in (pl.Categorical, pl.Enum):
            return cls(text_hashes(name, cells.cast(pl.String)))
        if cells.dtype != pl.String or (only_words and not cells.has_nulls()):
            return cls(text_hashes(name, cells))
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count():
            return cls.of(name, numbers)
        hashes = text_hashes(name, cells)
        if numbers.null_count() == len(cells) and not cells.has_nulls():
            return cls(hashes)
        plain, found = (numbers.is_not_null() | cells.is_null()).to_numpy(), cls.of(name, numbers)
        return cls(np.where(plain, found.hashes, hashes), found.numbers)


class Run(NamedTuple):
    frame: pl.DataFrame
    hashes: Hashes
    counts: Integers  # how many rows each one stands for


@dataclass(eq=False)
class RowSampler:
    size: int
    runs: list[Run] = field(default_factory=list)
    ends: dict[str, tuple[float, float]] = field(default_factory=dict)  # of all plain numbers
    mixed: set[str] = field(default_factory=set)  # came as floats in one run, as text in another
    smallest: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))

    def add(self, frame: pl.DataFrame, hashes: Hashes) -> None:
        """Offer some rows, with the sums of their cells' hashes."""
        self._offer(Run(frame, hashes, np.ones(frame.height, np.int64)))

    def hashed(self, name: str, cells: pl.Series, only_words: bool = False) -> Hashed:
        """A column of the rows to be offered. Its least and greatest numbers are noted."""
        found = Hashed.of(name, cells, only_words)
        if found.numbers is not None:
            self._widen(name, np.fmin.reduce(found.numbers), np.fmax.reduce(found.numbers))
        return found

    def __add__(self, other: "RowSampler") -> "RowSampler":
        return self.resized(min(self.size + other.size, SAMPLE_ROWS), other)

    def resized(self, size: int, *others: "RowSampler") -> "RowSampler":
        """The sample of this size from the rows that this one and the others hold."""
        both = RowSampler(size)
        for part in (self, *others):
            both.mixed |= part.mixed
            for name, (low, high) in part.ends.items():
                both._widen(name, low, high)
            for run in part.runs:
                both._offer(run)
        return both.thinned()

    def _widen(self, name: str, low: float, high: float) -> None:
        if low <= high:  # not NaN
            least, most = self.ends.get(name, (low, high))
            self.ends[name] = min(low, least), max(high, most)

    @property
    def _bound(self) -> np.uint64:
        return self.smallest[-1] if len(self.smallest) == self.size else np.uint64(NO_BOUND)

    def _offer(self, run: Run) -> None:
        new = run.hashes.compress(run.hashes <= self._bound)
        self.smallest = smallest(np.concatenate([self.smallest, new]), self.size)
        rows = np.flatnonzero(run.hashes <= self._bound)
        self.runs.append(Run(run.frame[rows], run.hashes[rows], run.counts[rows]))
        if sum(len(run.hashes) for run in self.runs) > SLACK * self.size:
            self.thinned()

    def thinned(self) -> "RowSampler":
        """Keep one run, of the sampled rows alone, each once and in the order of their hashes."""
        if self.runs and self.runs[-1].hashes is not self.smallest:
            frames, hashes, counts = zip(*self.runs, strict=True)
            self.mixed |= _unlike_columns(frames)
            within = np.flatnonzero((joined := np.concatenate(hashes)) <= self._bound)
            order = within[np.argsort(joined[within])]
            starts = np.searchsorted(joined[order], self.smallest)
            totals = np.add.reduceat(np.concatenate(counts)[order], starts)
            self.runs = [Run(stacked(frames).rechunk()[order[starts]], self.smallest, totals)]
        return self

    def rows(self) -> pl.DataFrame:
        """The sample. A row that the table repeats is repeated, in proportion."""
        frame, hashes, counts = self.thinned().runs[0]
        if counts.max() == 1:
            return frame
        repeats = np.ceil(counts * min(self.size / counts.sum(), 1)).astype(np.int64)
        return frame[np.repeat(np.arange(len(hashes)), repeats)]


def _unlike_columns(frames: Sequence[pl.DataFrame]) -> set[str]:
    first = frames[0].schema
    return {name for f in frames[1:] for name, kind in f.schema.items() if kind != first.get(name)}


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames end to end. A column of several types becomes floats if it can, or else text."""
    common = {}
    for name in _unlike_columns(frames):
        kinds = [frame.schema[name] for frame in frames if name in frame.columns]
        if all(kind.is_numeric() for kind in kinds):
            continue  # Polars finds the type that holds them all
        are_levels = all(kind in (pl.Categorical, pl.Enum) for kind in kinds)
        common[name] = pl.Categorical() if are_levels else pl.String()
    alike = [
        frame.with_columns(
            pl.col(name).cast(pl.String).cast(kind)
            for name, kind in common.items()
            if name in frame.columns
        )
        if common
        else frame
        for frame in frames
    ]
    return pl.concat(alike, how="diagonal_relaxed") if len(alike) > 1 else alike[0]
