"""What the used rows' own columns hold: ranges, means and levels."""

from dataclasses import dataclass, field, replace

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import MISSING, POOLED, levels_of
from fitline.design.design import Design
from fitline.design.histogram import LogHistogram
from fitline.design.sketch import Sketch
from fitline.errors import FitlineError
from fitline.io.batch import Batch, date_text, plainest
from fitline.messages import _

MAX_LEVELS = 500_000  # a column with more names its rows, and its counts would fill the memory


@dataclass(slots=True)
class Extent:
    """The known values of a numeric column."""

    count: int
    low: float
    high: float
    mean: float

    @classmethod
    def of(cls, values: Floats) -> "Extent | None":
        """None if no value is finite."""
        if not np.isfinite(total := values.sum()):
            values = values[np.isfinite(values)]
            total = values.sum()
        if not (size := len(values)):
            return None
        return cls(size, float(values.min()), float(values.max()), float(total) / size)

    def __add__(self, other: "Extent") -> "Extent":
        count = self.count + other.count
        mean = self.mean + (other.mean - self.mean) * other.count / count
        return Extent(count, min(self.low, other.low), max(self.high, other.high), mean)


@dataclass(frozen=True)
class ColumnStats:
    """What each column held in the fitted rows. One with no known number has no extent."""

    extents: dict[str, Extent] = field(default_factory=dict)
    counts: dict[str, dict[str, int]] = field(default_factory=dict)  # rows by level key
    labels: dict[str, dict[str, str]] = field(default_factory=dict)  # where not the key itself
    sketch: Sketch | None = field(default=None, compare=False)  # of a table's rows
    targets: LogHistogram | None = field(default=None, compare=False)  # likewise
    # In a model, the counts of the levels that it pooled; once it is saved, only their sum.
    rare: dict[str, dict[str, int]] = field(default_factory=dict)

    @classmethod
    def of(cls, design: Design, batch: Batch) -> "ColumnStats":
        targets = LogHistogram.of(batch.numbers[design.target.name])
        column_stats = cls(sketch=Sketch.of(design, batch), targets=targets)
        for name in (design.target.name, *(column.name for column in design.columns)):
            if name in batch.numbers and (extent := Extent.of(batch.numbers[name])):
                column_stats.extents[name] = extent
        for name in design.categories:
            codes, keys, labels = levels_of(batch, name)
            if any(column.name == name and column.kind == "date" for column in design.columns):
                labels = [key and date_text(float(key)) for key in keys]
            counts = np.bincount(codes, minlength=len(keys)).tolist()
            column_stats.counts[name] = {
                k: count for k, count in zip(keys, counts, strict=True) if count
            }
            spelled = zip(keys, labels, counts, strict=True)
            column_stats.labels[name] = {k: v for k, v, count in spelled if count and k != v}
        return column_stats

    def __add__(self, other: "ColumnStats") -> "ColumnStats":
        extents = self.extents | {
            name: self.extents[name] + extent if name in self.extents else extent
            for name, extent in other.extents.items()
        }
        counts, labels = {}, {}
        for name, seen in self.counts.items():
            counts[name] = seen | {k: seen.get(k, 0) + n for k, n in other.counts[name].items()}
            _check_levels(name, len(counts[name]))
            labels[name] = self.labels[name] | other.labels[name]
            for key in labels[name].keys() & seen.keys() & other.counts[name].keys():
                if (mine := self.label(name, key)) != (theirs := other.label(name, key)):
                    labels[name][key] = plainest(mine, theirs)
        sketch = self.sketch and other.sketch and self.sketch + other.sketch
        targets = self.targets and other.targets and self.targets + other.targets
        return ColumnStats(extents, counts, labels, sketch, targets)

    def pooled_rows(self, column: str) -> int:
        return sum(self.rare.get(column, {}).values())

    def unpooled(self) -> "ColumnStats":
        """With the pooled levels among the others again."""
        counts = {name: levels | self.rare.get(name, {}) for name, levels in self.counts.items()}
        return replace(self, counts=counts, rare={})

    def anonymous(self) -> "ColumnStats":
        """Without the pooled levels' names."""
        rare, labels = {}, dict(self.labels)
        for name, levels in self.rare.items():
            gaps = {MISSING: levels[MISSING]} if MISSING in levels else {}
            rare[name] = gaps | {POOLED: sum(levels.values()) - sum(gaps.values())}
            labels[name] = {k: v for k, v in labels[name].items() if k in self.counts[name]}
        return replace(self, labels=labels, rare=rare)

    def label(self, column: str, key: str) -> str:
        return self.labels[column].get(key, key)


def _check_levels(name: str, count: int) -> None:
    if count > MAX_LEVELS:
        raise FitlineError(
            _(
                "Column {name!r} has more than {most:,} levels. Leave it out of the features."
            ).format(name=name, most=MAX_LEVELS)
        )
