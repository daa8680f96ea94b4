"""What `inspect` counts in each column, a batch at a time and in bounded memory."""

from collections import Counter
from typing import Any

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.io.batch import Levels, plainest

MAX_LEVELS = 20_000  # counted per column


class NumberTally:
    """A column's range, and as many of its values as its share of the memory allows."""

    def __init__(self, most: int) -> None:
        self.most, self.share = most, 1.0
        self.held: list[tuple[Floats, Mask]] = []  # values, and which of their rows have a target
        self.ends: list[float] = []
        self.missing = 0
        self.random = np.random.default_rng(0)

    def add(self, values: Floats, known: Mask) -> None:
        if not (finite := np.isfinite(values)).all():
            self.missing += int(np.isnan(values).sum())
            values, known = values[finite], known[finite]
        if values.size:
            self.ends += [float(values.min()), float(values.max())]
            self.held.append(self._some(values, known, self.share))
        while sum(len(run) for run, _known in self.held) > self.most:
            self.held, self.share = [self._some(*run, 0.5) for run in self.held], self.share / 2

    def _some(self, values: Floats, known: Mask, share: float) -> tuple[Floats, Mask]:
        if share == 1:
            return values, known
        chosen = np.flatnonzero(self.random.random(len(values), np.float32) < share)
        return values[chosen], known[chosen]

    def facts(self) -> dict[str, Any]:
        if not self.ends:
            return {"missing": self.missing}
        values, known = map(np.concatenate, zip(*self.held, strict=True))
        whole = _median(values)
        return {
            "missing": self.missing,
            "exact": self.share == 1,
            "low": min(self.ends),
            "high": max(self.ends),
            "median": whole if known.all() else _median(values[known]),
            "median_all_rows": whole,
        }


def _median(values: Floats) -> float | None:
    """NumPy's sort is vectorised, and faster than the selection that `np.median` uses."""
    middle = np.sort(values)[(len(values) - 1) // 2 : len(values) // 2 + 1]
    return float(np.sum(middle / len(middle))) if len(values) else None


class LevelTally:
    """How often each level of a category occurs."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.labels: dict[str, str] = {}
        self.missing, self.exact = 0, True

    def add(self, levels: Levels) -> None:
        gaps, *counts = np.bincount(levels.codes + 1, minlength=len(levels.keys) + 1).tolist()
        self.missing += gaps
        for key, label, count in zip(levels.keys, levels.labels, counts, strict=True):
            if key in self.labels or len(self.labels) < MAX_LEVELS:
                self.labels[key] = plainest(self.labels.get(key, label), label)
                self.counts[key] += count
            else:
                self.exact = False

    def facts(self) -> dict[str, Any]:
        counts = +self.counts  # without the levels of rows that were filtered out
        commonest = tuple(self.labels[key] for key, _count in counts.most_common(5))
        found = {"levels": len(counts), "commonest": commonest, "exact": self.exact}
        return {"missing": self.missing, **found}
