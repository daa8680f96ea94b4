"""Dates as years on a line, and the order of day, month and year that a column shows."""

import re
from datetime import date

import numpy as np
import polars as pl

from fitline.arrays import ONE_DAY, Floats, Integers, Mask
from fitline.errors import FitlineError
from fitline.io.batch import DAYS_IN_YEAR, Column, DateOrder
from fitline.io.cells.date_spellings import CENTURY_TURN, YEAR, split_dates
from fitline.io.cells.distinct import Parsed, by_row, distinct, tidy
from fitline.io.names import name_words
from fitline.messages import _
from fitline.spelling import Option

SERIAL_OF_1970 = 25569
WEEKLY = re.compile(r"week|\b(wk|kw|woche|semaine|semana|yyyyww)\b|[周週]")
STRAY_SHARE = 0.05  # of the dates; so few against an order are typos, not a second order
NARROWER = 4  # a reading that spans this many times less than the other is the likely one


def shown_order(parts: pl.DataFrame) -> DateOrder | None:
    """The order of the dates that could be read in several, if they show it."""
    year_first = _year_first(parts)
    if year_first is not False:
        return "ymd" if year_first else None
    days, months = _votes(parts)
    if _are_mixed(days, months):
        return None
    if days != months:
        return "dmy" if days > months else "mdy"
    if _slashed(parts).any():
        return _order_of_months(parts.filter(_slashed(parts)))
    return "dmy" if parts["pointed"].any() else None


def _order_of_months(parts: pl.DataFrame) -> DateOrder | None:
    """The order that makes the dates firsts of months, and not 1 to 12 January year after year."""
    if parts["year"].n_unique() < 2:
        return None
    variety = parts["first"].n_unique(), parts["second"].n_unique()
    if variety == (1, 12) and parts["first"][0] == 1:
        return "dmy"
    return "mdy" if variety == (12, 1) and parts["second"][0] == 1 else None


def doubtful_dates(parts: pl.DataFrame) -> pl.Series:
    """The cells that cannot be read until the order is known."""
    return _either_way(parts) | (parts["short"] & (_year_first(parts) is None))


def _slashed(parts: pl.DataFrame) -> pl.Series:
    return parts["open"] & ~parts["pointed"]


def _either_way(parts: pl.DataFrame) -> pl.Series:
    first, second = parts["first"], parts["second"]
    return _slashed(parts) & (first != second) & (first <= 12) & (second <= 12)


def _votes(parts: pl.DataFrame) -> tuple[int, int]:
    """How many dates must have the day first, and how many the month."""
    voters = parts.filter(_slashed(parts) if _slashed(parts).any() else "open")
    return int((voters["first"] > 12).sum()), int((voters["second"] > 12).sum())


def _are_mixed(days: int, months: int) -> bool:
    return min(days, months) > STRAY_SHARE * (days + months)


def _year_first(parts: pl.DataFrame) -> bool | None:
    """Whether dates such as 25.07.01 have the year first; None if both readings are plausible."""
    if not parts["short"].any() or parts.filter("open")["short"].to_numpy().mean() < 0.9:
        return False
    short = parts.filter("short")
    first, last = years_of(short, "ymd"), _calendar_years(short, None)
    if np.isnan(first).mean() > 2 * STRAY_SHARE or (short["first"] == 1).all():
        return False
    if np.isnan(last).mean() > 2 * STRAY_SHARE:
        return True
    future = date.today().year + 2
    first_span, last_span = (np.nanmax(years) - np.nanmin(years) for years in (first, last))
    several = len(short) >= 3
    if np.nanmax(last) >= future:
        return True if several and NARROWER * first_span < last_span else None
    first_days = (short["year"] == 2001).all()  # of months, more likely than a year's dates
    narrow = several and NARROWER * last_span < first_span and not first_days
    return False if narrow or np.nanmax(first) >= future else None


def years_of(parts: pl.DataFrame, order: DateOrder | None) -> Floats:
    """The dates in this order. Without one, each in the usual order that can read it."""
    years = _calendar_years(parts, order if order != "ymd" else None)
    if order in ("dmy", "mdy") or not parts["short"].any():
        return years
    day, year, month = _numbers(parts)
    year = year + np.where(year < CENTURY_TURN, 2000, 1900)
    turned = 1970 + (_days(year, month, day % 100) + parts["time"].to_numpy()) / DAYS_IN_YEAR
    return np.where(parts["short"].to_numpy() & (np.isnan(years) | bool(order)), turned, years)


def _numbers(parts: pl.DataFrame) -> list[Integers]:
    return [parts[name].fill_null(0).to_numpy() for name in ("year", "first", "second")]


def _calendar_years(parts: pl.DataFrame, order: DateOrder | None) -> Floats:
    """The dates, with the year last in the open ones."""
    year, first, second = _numbers(parts)
    swap = parts["open"].to_numpy() & (first > 12 if order is None else order == "dmy")
    if (
        order != "mdy" or _slashed(parts).sum() >= parts["pointed"].sum()
    ):  # points put the day first
        swap |= parts["pointed"].to_numpy() & (second <= 12)
    days = _days(year, np.where(swap, second, first), np.where(swap, first, second))
    week = parts["week"].to_numpy() & (second >= 1) & (second <= 53)
    days[week] = week_starts(year[week], second[week])
    years: Floats = 1970 + (days + parts["time"].to_numpy()) / DAYS_IN_YEAR
    return years


def week_starts(year: Integers, week: Integers) -> Integers:
    """The Monday of each ISO week, in days since 1970."""
    # The fourth of January is always in week 1.
    fourth = (year - 1970).astype("datetime64[Y]").astype("datetime64[D]") + 3 * ONE_DAY
    monday: Integers = np.busday_offset(fourth, 0, "backward", "Mon").astype(np.int64)
    return monday + 7 * (week - 1)


def _days(year: Integers, month: Integers, day: Integers) -> Floats:
    """Days since 1970; NaN for a day that no calendar has."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1) * ONE_DAY
    real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(real, days.astype(np.int64), np.nan)


def read_dates(cells: pl.Series, column: Column) -> Parsed:
    if cells.dtype in (pl.Date, pl.Datetime):
        if getattr(cells.dtype, "time_zone", None):
            cells = cells.dt.replace_time_zone(None)  # on its own clock, so that it keeps its day
        days = (cells.dt.epoch("ms").to_numpy() / 86_400_000).astype(np.float64)
        return Parsed(1970 + days / DAYS_IN_YEAR)
    spellings, codes = distinct(cells.cast(pl.String))
    tidied = tidy(spellings)
    # Among dates, a year alone is its first day, and 20141013.0 has been through a float.
    whole = tidied.str.replace(r"^([0-9]+)\.0$", "${1}").str.replace(f"^{YEAR}年?$", "${1}-1-1")
    if counts_weeks(column.name):
        whole = whole.str.replace(f"^{YEAR}([0-5][0-9])$", "${1}w${2}")
    if column.date_order == "ymd":  # as a number, 050103 has lost its zero
        whole = whole.str.zfill(6).str.replace("^([0-9]{2})([0-9]{2})([0-9]{2})$", "$1/$2/$3")
    parts, order = split_dates(whole), column.date_order
    if (order == "ymd" and not parts["short"].any()) or (column.year_last and order is None):
        parts, order = parts.with_columns(short=False), None
    order = order or shown_order(parts)
    years = years_of(parts, order)
    if order is None and (doubts := doubtful_dates(parts)).any():
        if 2 * parts["open"].sum() >= parts["year"].count():
            raise _unsettled(column.name, tidied, parts)
        years[doubts.to_numpy()] = np.nan
    serial = tidied.cast(pl.Float64, strict=False).to_numpy()
    counted = 1970 + (serial - SERIAL_OF_1970) / DAYS_IN_YEAR
    return by_row(np.where(are_serials(serial) & np.isnan(years), counted, years), tidied, codes)


def _unsettled(name: str, cells: pl.Series, parts: pl.DataFrame) -> FitlineError:
    """The refusal of dates whose order is open, with its cause."""
    values = {order: Option("date_order", order) for order in ("dmy", "mdy", "ymd")}
    cell = cells.filter(doubtful_dates(parts))[0]
    if _year_first(parts) is None:
        text = _(
            "Column {name!r} has {cell}, and its dates are plausible with the year first or "
            "last. Say which with {ymd}, {dmy} or {mdy}, or write it in full, as in 2024-01-31."
        )
        return FitlineError(text, name=name, cell=cell, **values)
    del values["ymd"]
    if _are_mixed(*_votes(parts)):
        day, month = (
            cells.filter(_slashed(parts) & (parts[n] > 12))[0] for n in ("first", "second")
        )
        text = _(
            "Column {name!r} has dates with the day first ({day}) and with the month first "
            "({month}), so {cell} could be either. Write them all one way, or pick one with "
            "{dmy} or {mdy}, and the others count as gaps."
        )
        return FitlineError(text, name=name, cell=cell, day=day, month=month, **values)
    text = _(
        "Column {name!r} has {cell}, and no date in it shows whether the day or the "
        "month comes first. Say which with {dmy} or {mdy}, or write the year first, "
        "as in 2024-01-31."
    )
    return FitlineError(text, name=name, cell=cell, **values)


def counts_weeks(name: str) -> bool:
    """Whether 202305 under this name is a week, and not a month."""
    return bool(WEEKLY.search(name_words(name)))


def are_serials(values: Floats) -> Mask:
    """Which numbers may be days as a spreadsheet counts them, from 1927 to 2064."""
    return (values > 10_000) & (values < 60_000)
