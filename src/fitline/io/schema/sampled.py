"""Some of a table's rows, and what they show of its decimal marks and its order of dates."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fitline.io.batch import GAP_WORDS, Column, DateOrder, Decimal, Kind, level_key
from fitline.io.cells.dates import Dates
from fitline.io.cells.distinct import as_floats, distinct, is_gap, tidy
from fitline.io.cells.numbers import (
    decimal_or_refuse,
    doubtful,
    is_money,
    shown_decimal,
    split_numbers,
)
from fitline.io.cells.units import CURRENCIES
from fitline.io.names import by_column
from fitline.settings import Settings

# A column in which no cell has any of this holds only words.
MAYBE_MORE = r"\d|[|·•丨]|^\s*(?:[零两一二三四五六七八九十]+\s*$|(?i:true|false|http|www))|/.*/"
UNDER_A_MILLION = re.compile(r"0|[1-9][0-9]{0,2}(?:\.[0-9]{3})?")
MAX_SPELLINGS = 4000  # looked at per column
FEWEST_ROUND_PRICES = 3  # fewer may end in 00 by chance
MOST_TYPOS = 2  # so few cells never change how a model reads the others, however short the table
MANY_THOUSANDS = 20  # among so many numbers such as 1,155, a lone 1,80 is a typo
PLAIN_SHARE = 1 / 3  # of a column's cells; 60% of dates in another order show it
# Digits that are no yymmdd: a year and a month, a spreadsheet's day count, or a Minguo date.
OTHER_DIGITS = r"^(?:(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])|[1-5][0-9]{4}|1[0-9]{6})(?:\.0)?$"
POINT_CURRENCY = "[$£¥一-鿿]"  # usually written with a decimal point


class Cells:
    """A text column's distinct cells, less the gaps. Each costly view is made once, if at all."""

    def __init__(self, cells: pl.Series) -> None:
        self.all = cells
        self.plain = as_floats(cells) is not None

    @cached_property
    def written(self) -> pl.Series:
        """Every distinct cell as it stands, gaps too."""
        return self.all.drop_nulls().unique()

    @cached_property
    def _tally(self) -> tuple[pl.Series, np.ndarray]:
        spellings, codes = distinct(self.all)
        counts = np.bincount(codes + 1, minlength=len(spellings) + 1)[1:]
        order = spellings.arg_sort().to_numpy()  # so that nothing hangs on the order of the rows
        order = order[np.argsort(-counts[order], kind="stable")]
        # The commonest half are all looked at, and each of the others stands for `step`.
        half = MAX_SPELLINGS // 2
        step = max(len(order) - half, 0) // half + 1
        counts[order[half:]] *= step
        order = np.concatenate([order[:half], order[half::step]])
        tidied = tidy(spellings[order])
        filled = ~is_gap(tidied)
        return tidied.filter(filled), counts[order][filled.to_numpy()]

    @property
    def spellings(self) -> pl.Series:
        """The distinct tidy cells that are no gaps, the commonest first."""
        return self._tally[0]

    @property
    def counts(self) -> np.ndarray:
        """The rows that each of the `spellings` stands for."""
        return self._tally[1]

    @cached_property
    def numbers(self) -> pl.DataFrame:
        return split_numbers(self.spellings)

    @cached_property
    def dates(self) -> Dates:
        return Dates(self.spellings)

    def share(self, mask: pl.Series | np.ndarray) -> float:
        """Return the share of the filled rows that have these spellings."""
        return float(self.counts[np.asarray(mask)].sum() / max(self.counts.sum(), 1))

    def are_many(self, mask: pl.Series | np.ndarray) -> bool:
        """Whether these spellings are too many to be typos."""
        return bool(mask.sum() > MOST_TYPOS) and self.share(mask) >= PLAIN_SHARE

    def need(self, mark: Decimal) -> pl.Series:
        """Return the spellings that are numbers only with this decimal mark."""
        point, comma = self.numbers["point"], self.numbers["comma"]
        return point > comma if mark == "." else comma > point

    @cached_property
    def numeric(self) -> bool:
        if self.plain or self.wordy:
            return self.plain
        return self.share(self.numbers["digits"].is_not_null()) >= 0.5

    @cached_property
    def may_be_grouped(self) -> bool:
        """Whether the cells run as 950 and 1.250 do. With three decimals, 950 would be 950.000."""
        digits = (self.all if self.plain else self.numbers["digits"]).drop_nulls()
        if not all(map(UNDER_A_MILLION.fullmatch, digits.head(50).to_list())):
            return False  # the usual case, told quickly
        # The shortest spelling of a number with three decimals does not end in zero.
        signs = (r"\...0$", "^[0-9]{3}$")
        if not all(digits.str.contains(sign).any() for sign in signs):
            return False
        return digits.str.contains(f"^(?:{UNDER_A_MILLION.pattern})$").all()

    @cached_property
    def wordy(self) -> bool:
        """A quick test that spares most categories every other one."""
        if self.plain:
            return False
        return not self.written.str.contains(MAYBE_MORE).any() or self._coded()

    def _coded(self) -> bool:
        """Whether every cell is a code such as shop12, and not an amount such as USD12."""
        if not self.written.str.contains("^[A-Za-z_]+[0-9]+$").all():
            return False
        return str(self.written.min()).rstrip("0123456789").casefold() not in CURRENCIES


@dataclass
class Sampled:
    """Some rows of a source, and what they show of how it is written."""

    frame: pl.DataFrame
    separator: str | None
    settings: Settings
    with_numbers: Collection[str] = ()  # the columns in which any row of the table has a number

    @cached_property
    def headed(self) -> bool:
        return any(name != f"column{n}" for n, name in enumerate(self.frame.columns, 1))

    @cached_property
    def declared(self) -> dict[str, Kind]:
        return by_column(self.settings.types, self.frame.schema)

    @cached_property
    def cells(self) -> dict[str, Cells]:
        return {s.name: Cells(s) for s in self.frame.get_columns() if s.dtype == pl.String}

    @cached_property
    def _marks(self) -> dict[str, Decimal | None]:
        numeric = {name: cells for name, cells in self.cells.items() if cells.numeric}
        marks = {n: _own_decimal(c) for n, c in numeric.items() if not c.plain}
        if self.separator == ";" or "," in marks.values() or (marks and self.separator == "\t"):
            marks |= {n: shown_decimal(c.numbers) for n, c in numeric.items() if c.plain}
        return marks

    def decimal(self, name: str) -> Decimal | None:
        """Return the column's own decimal mark, else the other columns', else the usual one."""
        if name not in self.cells:
            return self.settings.decimal or "."
        if mark := self.settings.decimal or self._marks.get(name):
            return mark
        # A workbook's stored numbers say nothing of how its text is written.
        written = [m for n, m in self._marks.items() if self.separator or not self.cells[n].plain]
        if len(others := {mark for mark in written if mark}) == 1:
            return others.pop()
        cells = self.cells[name]
        if cells.may_be_grouped or cells.plain:
            return None if others or self.separator == ";" or cells.may_be_grouped else "."
        parts = doubtful(cells.numbers)
        if parts["around"].str.contains(POINT_CURRENCY).any():
            return "."
        foreign = is_money(parts) and ("." in parts["digits"][0] or "€" in parts["around"][0])
        return None if others or foreign or self.separator in (";", "\t") else "."

    def date_order(self, name: str) -> DateOrder | None:
        """Return the order that the user gave, or else the one that the column's dates show."""
        given = self.settings.date_order
        if given == "ymd" and self.frame[name].cast(pl.String).str.contains(OTHER_DIGITS).all():
            return None
        return given if given or name not in self.cells else self.cells[name].dates.order

    def restyle(self, column: Column, name: str) -> Column:
        """Return the settled column with the notation in which it reads this source's `name`.

        It keeps its own, unless an option names another or the source plainly has one.
        """
        if column.kind == "date":
            return replace(column, date_order=self._order_for(column.date_order, name))
        if column.kind == "number" and (column.piece is None or name != column.origin):
            return replace(column, decimal=self._decimal_for(column, name))
        return column

    def _order_for(self, own: DateOrder | None, name: str) -> DateOrder | None:
        shown = self.date_order(name) or own
        if own in (shown, None) or self.settings.date_order:
            return shown
        cells = self.cells[name]
        years = cells.dates.years
        return shown if cells.are_many(np.isnan(years[own]) & ~np.isnan(years[shown])) else own

    def _decimal_for(self, column: Column, name: str) -> Decimal | None:
        own, shown = column.decimal or ".", self.decimal(name)
        if shown == own or self.settings.decimal or name not in self.cells:
            return shown
        cells = self.cells[name]
        if shown and cells.are_many(cells.need(shown)):
            return shown
        doubts = doubtful(cells.numbers)
        # Semicolons go with decimal commas. 1.250 may be 1.25 where no point ever marked
        # thousands, or where several cells have a decimal point.
        points = own == "," and doubts["digits"].str.contains(".", literal=True).any()
        foreign = points and (not column.grouped or cells.need(".").sum() > MOST_TYPOS)
        if not (own == "." if self.separator == ";" else foreign):
            return own
        numeric = (c for c in self.cells.values() if c.numeric)
        if shown and any(c.share(c.need(shown)) >= PLAIN_SHARE for c in numeric):
            return shown
        decimal_or_refuse(doubts, column.name)
        return None


def _own_decimal(cells: Cells) -> Decimal | None:
    """Return the mark that a cell shows, or that prices do: $25.000 and 94.760 TL are thousands."""
    parts = doubtful(cells.numbers)
    digits, commas = parts["digits"], cells.need(",").sum()
    is_typo = commas <= MOST_TYPOS and digits.str.contains(",").sum() >= MANY_THOUSANDS
    if (shown := shown_decimal(cells.numbers)) == "." or (shown and not is_typo):
        return shown
    if not is_money(parts):
        return None
    are_round = 2 * digits.str.ends_with("00").sum() > len(digits) >= FEWEST_ROUND_PRICES
    # Only fuel is priced to three decimals, and a rate in dollars or pounds may be.
    are_large = digits.str.contains("^[0-9]{2}") & ~parts["around"].str.contains(POINT_CURRENCY)
    if are_round or are_large.any() or cells.may_be_grouped:
        return "," if "." in digits[0] else "."
    return None


def is_empty(cells: pl.Series) -> bool:
    if len(cells) and level_key(cells[0] or "") not in GAP_WORDS:
        return False
    return all(level_key(cell) in GAP_WORDS for cell in cells.drop_nulls().unique())
