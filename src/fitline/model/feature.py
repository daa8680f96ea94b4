"""A feature as a person meets it: in a prompt, a form or a flag."""

from dataclasses import dataclass

from fitline.features.block import GAP
from fitline.features.census import Census
from fitline.formatting import figure
from fitline.messages import _
from fitline.tables.batch import Column, date_text


@dataclass(frozen=True)
class Feature:
    column: Column
    low: float | None  # None for a category; a date is in years
    high: float | None
    mean: float | None
    levels: tuple[str, ...]  # the commonest first; a number used only through C() has them too

    @classmethod
    def of(cls, column: Column, census: Census, measured: bool) -> "Feature":
        counts, extent = census.counts.get(column.name, {}), census.extents.get(column.name)
        counts = {} if measured else counts
        keys = sorted(counts.keys() - {GAP}, key=lambda key: (-counts[key], key))
        levels = tuple(census.label(column.name, key) for key in keys)
        if extent:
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
