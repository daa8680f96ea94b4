"""Dates as years on a line, and the order of day, month and year that a column shows."""

from datetime import date

import numpy as np
import polars as pl

from fitline.arrays import ONE_DAY, Floats, Integers, Mask
from fitline.io.batch import DAYS_IN_YEAR, Column, DateOrder
from fitline.io.cells.date_spellings import YEAR, split_dates
from fitline.io.cells.distinct import OpenNotation, Parsed, by_row, distinct, tidy
from fitline.messages import _
from fitline.spelling import Option
from fitline.vocabulary import WEEK, says

SERIAL_OF_1970 = 25569  # a spreadsheet's count of days on 1 January 1970
WEEKS = 53  # at most, in a year
MOSTLY = 0.9  # of the dates, that a reading must fit
STRAY_SHARE = 0.05  # of the dates; so few against an order are typos, not a second order
NARROWER = 4  # a reading that spans this many times less than the other is the likely one


class Dates:
    """Cells that may be dates, read in each order of day, month and year.

    `years[order]` has NaN where a cell is no date in that order. Under None, each cell is read in
    the usual order that can read it. With `year_last`, no cell is taken to start with a short year.
    """

    def __init__(self, tidied: pl.Series, year_last: bool = False) -> None:
        self.cells, parts = tidied, split_dates(tidied)
        year, first, second, leading, time = (
            parts[name].fill_null(0).to_numpy()
            for name in ("year", "first", "second", "leading_year", "time")
        )
        self.year, self.first, self.second = year, first, second
        self.slashed, pointed, week = (parts["form"].eq_missing(form).to_numpy() for form in "?!w")
        self.open = self.slashed | pointed  # the cells whose order their spelling does not settle
        self.short = self.open & parts["short"].fill_null(False).to_numpy() & (not year_last)
        week = week & (second >= 1) & (second <= WEEKS)
        month_first = _days(year, first, second)
        month_first[week] = week_starts(year[week], second[week])
        day_first = np.where(self.open, _days(year, second, first), month_first)
        year_first = _days(leading, second, year % 100)
        usual = np.where((first > 12) | (pointed & (second <= 12)), day_first, month_first)
        if self.slashed.sum() >= pointed.sum():  # a few dates with points keep the day first
            month_first = np.where(pointed, usual, month_first)
        days: dict[DateOrder | None, Floats] = {
            "dmy": day_first,
            "mdy": month_first,
            "ymd": np.where(self.short, year_first, usual),
            None: np.where(self.short & np.isnan(usual), year_first, usual),
        }
        self.years = {order: 1970 + (day + time) / DAYS_IN_YEAR for order, day in days.items()}
        self.year_first = self._has_year_first(1970 + usual[self.short] / DAYS_IN_YEAR)
        voters = self.slashed if self.slashed.any() else pointed
        self.day_votes, self.month_votes = voters & (first > 12), voters & (second > 12)
        either_way = self.slashed & (first != second) & (first <= 12) & (second <= 12)
        self.doubtful = either_way | (self.short & (self.year_first is None))  # without an order

    @property
    def order(self) -> DateOrder | None:
        """The order that the dates show, if they do."""
        if self.year_first is not False:
            return "ymd" if self.year_first else None
        days, months = self.day_votes.sum(), self.month_votes.sum()
        if days or months:
            return None if self._are_mixed else "dmy" if days > months else "mdy"
        if not self.slashed.any():
            return "dmy" if self.open.any() else None
        # These are firsts of months, and not 1 to 12 January year after year.
        year, first, second = (set(n[self.slashed]) for n in (self.year, self.first, self.second))
        if len(year) > 1 and {1} in (first, second) and len(first | second) == 12:
            return "dmy" if first == {1} else "mdy"
        return None

    @property
    def _are_mixed(self) -> bool:
        votes = self.day_votes.sum(), self.month_votes.sum()
        return bool(min(votes) > STRAY_SHARE * sum(votes))

    def _has_year_first(self, last: Floats) -> bool | None:
        """Whether dates such as 25.07.01 start with the year; None if both ways are plausible."""
        if self.short.sum() <= MOSTLY * self.open.sum() or (self.first[self.short] == 1).all():
            return False
        first = self.years["ymd"][self.short]
        if np.isfinite(first).mean() < MOSTLY:
            return False
        if np.isfinite(last).mean() < MOSTLY:
            return True
        future = date.today().year + 2
        first_span, last_span = (np.nanmax(years) - np.nanmin(years) for years in (first, last))
        several = len(first) >= 3
        if np.nanmax(last) >= future:
            return True if several and NARROWER * first_span < last_span else None
        # 24.03.01, 24.04.01 and so on are more likely firsts of months than the dates of 2001.
        first_days = (self.year[self.short] == 2001).all()
        narrow = several and NARROWER * last_span < first_span and not first_days
        return False if narrow or np.nanmax(first) >= future else None

    def question(self, name: str) -> OpenNotation:
        """Return the refusal of dates whose order is open, with its cause."""
        values: dict[str, object] = {key: Option("date_order", key) for key in ("dmy", "mdy")}
        if self.year_first is None:
            values["ymd"] = Option("date_order", "ymd")
            text = _(
                "Column {name!r} has {cell}, and its dates are plausible with the year first or "
                "last. Say which with {ymd}, {dmy} or {mdy}, or write it in full, as in 2024-01-31."
            )
        elif self._are_mixed:
            values["day"] = self.cells.filter(self.day_votes)[0]
            values["month"] = self.cells.filter(self.month_votes)[0]
            text = _(
                "Column {name!r} has dates with the day first ({day}) and with the month first "
                "({month}), so {cell} could be either. Write them all one way, or pick one with "
                "{dmy} or {mdy}, and the others count as gaps."
            )
        else:
            text = _(
                "Column {name!r} has {cell}, and no date in it shows whether the day or the "
                "month comes first. Say which with {dmy} or {mdy}, or write the year first, "
                "as in 2024-01-31."
            )
        return OpenNotation(text, name=name, cell=self.cells.filter(self.doubtful)[0], **values)


def week_starts(year: Integers, week: Integers) -> Integers:
    """Return the Monday of each ISO week, in days since 1970."""
    # The fourth of January is always in week 1.
    fourth = (year - 1970).astype("datetime64[Y]").astype("datetime64[D]") + 3 * ONE_DAY
    monday: Integers = np.busday_offset(fourth, 0, "backward", "Mon").astype(np.int64)
    return monday + 7 * (week - 1)


def _days(year: Integers, month: Integers, day: Integers) -> Floats:
    """Return the days since 1970, or NaN for a day that no calendar has."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1) * ONE_DAY
    real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(real, days.astype(np.int64), np.nan)


def read_dates(cells: pl.Series, column: Column) -> Parsed:
    """Read the cells as years on a line, in the column's order or else in the one they show."""
    if cells.dtype in (pl.Date, pl.Datetime):
        if getattr(cells.dtype, "time_zone", None):
            cells = cells.dt.replace_time_zone(None)  # on its own clock, so that it keeps its day
        days = (cells.dt.epoch("ms").to_numpy() / 86_400_000).astype(np.float64)
        return Parsed(1970 + days / DAYS_IN_YEAR)
    spellings, codes = distinct(cells.cast(pl.String))
    tidied = tidy(spellings)
    # Among dates, a year alone is its first day, and 20141013.0 has been through a float.
    whole = tidied.str.replace(r"^([0-9]+)\.0$", "${1}").str.replace(f"^{YEAR}年?$", "${1}-1-1")
    if says(column.name, WEEK):
        whole = whole.str.replace(f"^{YEAR}([0-5][0-9])$", "${1}w${2}")
    if column.date_order == "ymd":  # as a number, 050103 has lost its zero
        whole = whole.str.zfill(6).str.replace("^([0-9]{2})([0-9]{2})([0-9]{2})$", "$1/$2/$3")
    order = column.date_order
    dates = Dates(whole, year_last=column.year_last and order is None)
    if order is None or (order == "ymd" and not dates.short.any()):
        order = dates.order
    years = dates.years[order]
    if order is None and dates.doubtful.any():
        if 2 * dates.open.sum() >= np.count_nonzero(dates.year):
            raise dates.question(column.name)
        years[dates.doubtful] = np.nan
    serial = tidied.cast(pl.Float64, strict=False).to_numpy()
    counted = 1970 + (serial - SERIAL_OF_1970) / DAYS_IN_YEAR
    return by_row(np.where(are_serials(serial) & np.isnan(years), counted, years), tidied, codes)


def are_serials(values: Floats) -> Mask:
    """Return which numbers may be days as a spreadsheet counts them, from 1927 to 2064."""
    return (values > 10_000) & (values < 60_000)
