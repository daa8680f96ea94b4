"""The sizes of a target's values, counted on a log scale."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats

BIN_SHIFT = 50  # a float's bits above these give four bins for each doubling


@dataclass(frozen=True)
class LogHistogram:
    """Counts that add up, so a fit needs no extra pass. A value counts as its bin's lower edge."""

    bins: tuple[tuple[int, int], ...] = ()  # (bin, count); 0 holds zeros, and -1 negative values

    @classmethod
    def of(cls, values: Floats) -> "LogHistogram":
        bits = np.add(values[np.isfinite(values)], 0.0, dtype=np.float64).view(np.int64)
        counts = np.bincount(np.maximum(bits >> BIN_SHIFT, -1) + 1)
        used = np.flatnonzero(counts)
        return cls(tuple(zip((used - 1).tolist(), counts[used].tolist(), strict=True)))

    def __add__(self, other: "LogHistogram") -> "LogHistogram":
        counts = Counter(dict(self.bins)) + Counter(dict(other.bins))
        return LogHistogram(tuple(sorted(counts.items())))

    def count_below(self, limit: float) -> int:
        return sum(count for number, count in self.bins if _edge(number) < limit)

    def quantile(self, share: float, lowest: float) -> float:
        """Among the values from `lowest` up."""
        kept = [(number, count) for number, count in self.bins if _edge(number) >= lowest]
        reached = np.cumsum([count for _number, count in kept])
        return _edge(kept[np.searchsorted(reached, share * reached[-1])][0])

    @staticmethod
    def edge_below(value: float) -> float:
        """The nearest limit, above zero, at which `count_below` is exact."""
        return _edge(max(int(np.float64(value).view(np.int64)) >> BIN_SHIFT, 1))


def _edge(number: int) -> float:
    return -1.0 if number < 0 else float(np.int64(number << BIN_SHIFT).view(np.float64))
