"""The values of one column over all rows, in bounded memory, whatever the order of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats

MAX_DISTINCT = 2**18  # with more, last bits are dropped until there are no more than this


@dataclass(frozen=True, eq=False)
class Distribution:
    """Distinct values with their counts, and exact moments. Two of them add up."""

    values: Floats  # rising
    counts: Floats
    dropped_bits: int
    low: float
    high: float
    mean: float
    squares: float  # about the mean

    @classmethod
    def of(cls, column: Floats) -> "Distribution":
        mean, ends = float(column.mean()), (float(column.min()), float(column.max()))
        counted = _counted(column, np.ones(len(column)), 0)
        return cls(*counted, *ends, mean, float(np.sum((column - mean) ** 2)))

    def __add__(self, other: "Distribution") -> "Distribution":
        share, step = other.count / (self.count + other.count), other.mean - self.mean
        counted = _counted(
            np.append(self.values, other.values),
            np.append(self.counts, other.counts),
            max(self.dropped_bits, other.dropped_bits),
        )
        return Distribution(
            *counted,
            min(self.low, other.low),
            max(self.high, other.high),
            self.mean + share * step,
            self.squares + other.squares + self.count * share * step**2,
        )

    @property
    def count(self) -> float:
        return float(self.counts.sum())

    def deviation(self, ddof: float) -> float:
        """The standard deviation, with `ddof` degrees of freedom taken off."""
        return float(np.sqrt(self.squares / max(self.count - ddof, 1)))

    def quantiles(self, shares: Sequence[float] | Floats) -> Floats:
        """Interpolated between neighbouring rows, as NumPy's and R's are by default."""
        ranks, reached = np.asarray(shares) * (self.count - 1), np.cumsum(self.counts)
        below, above = (
            self.values[np.searchsorted(reached, end(ranks), "right")]
            for end in (np.floor, np.ceil)
        )
        between: Floats = below + (above - below) * (ranks % 1)
        return between.clip(self.low, self.high)


def _counted(values: Floats, counts: Floats, bits: int) -> tuple[Floats, Floats, int]:
    while True:
        rounded = ((values + 0.0).view(np.int64) >> bits << bits).view(np.float64)
        values, indices = np.unique(rounded, return_inverse=True)
        counts = np.bincount(indices, counts).astype(np.float64)
        if len(values) <= MAX_DISTINCT:
            return values, counts, bits
        bits += 4
