"""A feature as a person meets it: in a prompt, a form or a flag."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fitline.design.block import MISSING
from fitline.design.column_stats import ColumnStats
from fitline.formatting import figure
from fitline.io.batch import Column, date_text
from fitline.messages import _

if TYPE_CHECKING:
    from fitline.model.model import Model


@dataclass(frozen=True)
class Feature:
    column: Column
    low: float | None  # None for a category; a date is in years
    high: float | None
    mean: float | None
    levels: tuple[str, ...]  # the commonest first; a number used only through C() has them too

    @classmethod
    def of(cls, column: Column, column_stats: ColumnStats, measured: bool) -> "Feature":
        counts = {} if measured else column_stats.counts.get(column.name, {})
        keys = sorted(counts.keys() - {MISSING}, key=lambda key: (-counts[key], key))
        levels = tuple(column_stats.label(column.name, key) for key in keys)
        if extent := column_stats.extents.get(column.name):
            return cls(column, extent.low, extent.high, extent.mean, levels)
        return cls(column, None, None, None, levels)

    @property
    def name(self) -> str:
        return self.column.name

    def text(self, value: float | None) -> str:
        """A value of this feature, spelled as the data does."""
        if value is None or self.column.kind != "date":
            return figure(value, 7).replace(",", "")
        return date_text(value)

    def span(self) -> str:
        return _("{low} to {high}").format(low=self.text(self.low), high=self.text(self.high))


def missing_rows(model: "Model", name: str) -> int:
    """How many of the fitted rows had no value in this column."""
    column_stats, rows = model.column_stats, model.goodness.count
    if name in column_stats.counts:
        return column_stats.counts[name].get(MISSING, 0)
    return rows - extent.count if (extent := column_stats.extents.get(name)) else rows
