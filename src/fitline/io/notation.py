"""How a table's file writes its numbers and dates, so that they are written back as read."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.io.batch import DAYS_IN_YEAR, Column, Decimal
from fitline.io.cells.dates import Dates
from fitline.io.cells.distinct import distinct, tidy
from fitline.io.cells.numbers import EITHER_WAY, bare_values, split_numbers
from fitline.io.schema.sampled import Sampled

NUMBER = r"^[-+]?[0-9.,][0-9.,'’ ]*(?:[eE][-+]?[0-9]{1,2})? ?%?$"
PLAIN = r"^-?[0-9]+(?:\.[0-9]*[1-9])?$"
# What a spreadsheet would change if it were a number: 007, or more than 15 digits.
CODE = r"^(?:0[0-9]+|-?[0-9]{16,})$"
DAY = (
    r"^(?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.]|[0-9]{1,2}\.?[- ]\p{L}+[- ]|\p{L}+ [0-9]{1,2}, "
    r"|[0-9]{4}年[0-9]{1,2}月)[0-9]{1,4}日?(?:[T ][0-9:]{4,8}(?: ?[AP]M)?)?$"
)
FIRST_SHEET_YEAR = 1901  # a spreadsheet has no earlier dates


class Values(NamedTuple):
    """A column of text as numbers or dates, null where a cell is to stay text."""

    cells: pl.Series
    percent: bool = False  # the numbers are shares, shown as 12%


@dataclass(frozen=True)
class Notation:
    """Without `rows`, that of a plain CSV file."""

    rows: Sampled | None = None
    columns: dict[str, Column] = field(default_factory=dict)  # as they were read, where they were

    @cached_property
    def decimal(self) -> Decimal:
        """The mark for the numbers that are added to a text file."""
        if self.rows is None or self.rows.separator is None:
            return "."
        numeric = (name for name, cells in self.rows.cells.items() if cells.numeric)
        marks = [mark for name in numeric if (mark := self._mark(name))]
        usual: Decimal = "," if self._own_separator == ";" else "."
        return max(marks, key=marks.count, default=usual)

    @property
    def separator(self) -> str:
        """For a .csv file: the one that a spreadsheet expects beside that decimal mark."""
        own = self._own_separator
        return own if own == "," or own == ";" else ";" if self.decimal == "," else ","

    @property
    def _own_separator(self) -> str | None:
        """A file of one column shows none."""
        return self.rows.separator if self.rows and len(self.rows.cells) > 1 else None

    def _mark(self, name: str) -> Decimal | None:
        if (column := self.columns.get(name)) and column.kind == "number":
            return column.decimal
        return self.rows.decimal(name) if self.rows else "."

    def values(self, cells: pl.Series) -> Values | None:
        """The numbers or the dates that a column of text holds, if it holds either."""
        if not cells.str.contains("[0-9]").any():
            return None
        spellings, codes = distinct(cells)
        tidied = tidy(spellings)
        numbers, days = tidied.str.contains(NUMBER), tidied.str.contains(DAY)
        if 2 * numbers.sum() < len(spellings):  # among words, only what can be nothing else
            numbers = tidied.str.contains(PLAIN) & ~tidied.str.contains(EITHER_WAY)
        coded = tidied.str.contains(CODE)
        numbers &= ~(
            tidied.str.contains("^[0-9]+$") | coded if 10 * coded.sum() > len(coded) else coded
        )
        found = self._dates(cells.name, tidied, days) if days.any() else None
        if found is None and not numbers.any():
            return None
        found = found or self._numbers(cells.name, tidied, numbers)
        return found._replace(cells=found.cells.extend_constant(None, 1).gather(codes))

    def _numbers(self, name: str, cells: pl.Series, bare: pl.Series) -> Values:
        parts, decimal = split_numbers(cells), self._mark(name)
        if decimal is None:
            bare &= ~parts["digits"].str.contains(EITHER_WAY)
        values = pl.Series(bare_values(parts, decimal or "."), nan_to_null=True)
        values = (-values).zip_with(cells.str.starts_with("-"), values)
        shares = bare & cells.str.ends_with("%")
        if shares.any():
            return Values(
                (values / 100).round_sig_figs(15).set(~shares.fill_null(False), None), True
            )
        return Values(values.set(~bare.fill_null(False), None))

    def _dates(self, name: str, cells: pl.Series, days: pl.Series) -> Values | None:
        dates = Dates(cells)
        order = self.columns[name].date_order if name in self.columns else None
        order = order or (self.rows.date_order(name) if self.rows else None)
        order = order or dates.order
        years = dates.years[order]
        known = days.to_numpy() & (years >= FIRST_SHEET_YEAR)
        if order is None:
            known &= ~dates.doubtful
        if 2 * known.sum() < len(cells):
            return None
        seconds = np.where(known, (years - 1970) * DAYS_IN_YEAR * 86_400, np.nan).round()
        stamps = (
            (pl.Series(seconds, nan_to_null=True) * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
        )
        return Values(stamps if np.nansum(seconds % 86_400) else stamps.dt.date())
