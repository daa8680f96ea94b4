"""Dates in their usual spellings, as years on a line."""

import numpy as np
import polars as pl

from fitline.arrays import Floats, Mask
from fitline.errors import FitlineError
from fitline.io.batch import DAYS_IN_YEAR, Column, DateOrder
from fitline.io.cells.distinct import Parsed, distinct, spread, tidy
from fitline.messages import _
from fitline.spelling import Option

# English, German, French, Dutch, Spanish, Portuguese and Italian.
MONTH_NAMES = [
    "january januar jänner janvier januari enero janeiro gennaio",
    "february februar février februari febrero fevereiro febbraio",
    "march märz mrz mars maart mrt marzo março",
    "april avril abril aprile",
    "may mai mei mayo maio maggio",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août augustus agosto",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dezembro dicembre",
]
MONTHS = {
    short: str(month)
    for month, names in enumerate(MONTH_NAMES, 1)
    for name in names.split()
    for short in (name, name[:3], name[:4], name[:5])
    if short != "jui"
} | {"q1": "1", "q2": "4", "q3": "7", "q4": "10"}
NAME = r"(?:de )?(\p{L}{3,10})\.?(?: de)?"
YEAR, TWO = "((?:1[6-9]|2[01])[0-9]{2})", "([0-9]{1,2})"
ANY_YEAR = "([0-9]{4}|[0-9]{2})"
# Each spelling is rewritten as year-month-day, or with ? where day and month may be either way.
SPELLINGS = [
    (rf"^{YEAR} ?[-/.年] ?{TWO} ?[-/.月] ?{TWO}[日号]?", "${1}-${2}-${3}"),
    (rf"^{YEAR}([01][0-9])([0-3][0-9])(t|$| )", "${1}-${2}-${3}${4}"),
    (rf"^{YEAR}[-/.年]{TWO}月?$", "${1}-${2}-1"),
    (rf"^{YEAR}([01][0-9])$", "${1}-${2}-1"),
    (rf"^{TWO}[-/]{YEAR}$", "${2}-${1}-1"),
    (rf"^{TWO}\. ?{TWO}\. ?{ANY_YEAR}\b", "${3}-${2}-${1}"),  # points always mean day first
    (rf"^{TWO}[-/]{TWO}[-/]{ANY_YEAR}\b", "${3}?${1}-${2}"),
    (rf"^{TWO}(?:st|nd|rd|th|er|\.)?[- /]?{NAME},?[- /]?{ANY_YEAR}\b", "${3}-${2}-${1}"),
    (rf"^{NAME}[- ]{TWO}(?:st|nd|rd|th)?,?[- ]{ANY_YEAR}\b", "${3}-${1}-${2}"),
    (rf"^{NAME},?[- ]{YEAR}$", "${2}-${1}-1"),
    (rf"^{NAME}-([0-9]{{2}})$", "${2}-${1}-1"),  # as Excel saves a month
    (rf"^{YEAR}(?:[- ]?q|年第?)([1-4])(?:季度|四半期)?$", "${1}-q${2}-1"),
    (rf"^q([1-4])[- /]?{YEAR}$", "${2}-q${1}-1"),
    (rf"^{YEAR}-?w([0-5][0-9])$", "${1}w1-${2}"),  # an ISO week
]
STAMP = (
    r"^(?<year>[0-9]{2,4})(?<open>[-?w])(?<first>[0-9]{1,2}|\p{L}+|q[1-4])-(?<second>[0-9]{1,2})"
    r"(?:(?:t|,? )(?<hour>[0-9]{1,2}):?(?<minute>[0-9]{2})(?::?(?<seconds>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt|(?<zone>[-+][0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
# What may stand around a date: its label, its weekday, or the end of the period that it starts.
AROUND = (
    r"^(?:sold(?: on)?|week of|成交(?:日期|时间)?):? ?|^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
    r"| ?(?:成交|签约|挂牌|发布)$|(?: - | to | ?[~至] ?).*[0-9]{4}.*$"
)
SERIAL_OF_1970 = 25569
CENTURY_TURN = 69  # as in POSIX: 68 is 2068, 69 is 1969


def split_dates(tidied: pl.Series) -> pl.DataFrame:
    """Year, the two numbers that are month and day, whether their order is open, and the time."""
    cell = pl.first().str.to_lowercase().str.replace_all(AROUND, "")
    # The mark keeps a later spelling from rewriting the result of an earlier one.
    for pattern, standard in SPELLINGS:
        cell = cell.str.replace(pattern, "\x01" + standard)
    stamp = cell.str.extract_groups("^\x01" + STAMP[1:])
    parts = tidied.to_frame().select(stamp).to_series().struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    year, half = pl.col("year").cast(pl.Int32), pl.col("half")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12)
    west = pl.col("zone").str.starts_with("-").fill_null(False)
    offset = number("zone") + number("zone_minute") / 60 * (1 - 2 * west.cast(pl.Int8))
    hours = hour + 12 * half.eq_missing("pm") + number("minute") / 60 + number("seconds") / 3600
    return parts.select(
        year=year + pl.when(year > 99).then(0).when(year < CENTURY_TURN).then(2000).otherwise(1900),
        first=pl.col("first").replace(MONTHS).cast(pl.Int32, strict=False),
        second=pl.col("second").cast(pl.Int32),
        open=pl.col("open").eq_missing("?"),
        week=pl.col("open").eq_missing("w"),
        time=(hours - offset) / 24,
    )


def shown_order(parts: pl.DataFrame) -> DateOrder | None:
    """Day first or month first, if some day is past the 12th."""
    open_ = parts.filter("open")
    lead = int((open_["first"] > 12).sum()) - int((open_["second"] > 12).sum())
    return None if lead == 0 else "dmy" if lead > 0 else "mdy"


def doubtful_dates(parts: pl.DataFrame) -> pl.Series:
    first, second = parts["first"], parts["second"]
    return parts["open"] & (first != second) & (first <= 12) & (second <= 12)


def years_of(parts: pl.DataFrame, order: DateOrder | None) -> Floats:
    year, first, second = (parts[n].fill_null(0).to_numpy() for n in ("year", "first", "second"))
    swap = parts["open"].to_numpy() & (first > 12 if order is None else order == "dmy")
    month, day = np.where(swap, second, first), np.where(swap, first, second)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    week = parts["week"].to_numpy() & (day >= 1) & (day <= 53)
    fourth = months[week].astype("datetime64[D]") + 3  # of January, which is always in week 1
    days[week] = np.busday_offset(fourth, 0, "backward", "Mon") + 7 * (day[week] - 1)
    elapsed = days.astype(np.int64) + parts["time"].to_numpy()
    return np.where(real | week, 1970 + elapsed / DAYS_IN_YEAR, np.nan)


def read_dates(cells: pl.Series, column: Column) -> Parsed:
    if cells.dtype in (pl.Date, pl.Datetime):
        days = (cells.dt.epoch("ms").to_numpy() / 86_400_000).astype(np.float64)
        return Parsed(1970 + days / DAYS_IN_YEAR)
    spellings, codes = distinct(cells.cast(pl.String))
    tidied = tidy(spellings)
    # Among dates, a year alone is its first day, and 20141013.0 has been through a float.
    whole = tidied.str.replace(r"^([0-9]+)\.0$", "${1}").str.replace(f"^{YEAR}年?$", "${1}-1-1")
    parts = split_dates(whole)
    order = column.date_order or shown_order(parts)
    doubts = doubtful_dates(parts).to_numpy() & (order is None)
    if doubts.any() and 2 * parts["open"].sum() >= parts["year"].count():
        raise FitlineError(
            _(
                "Column {name!r} has {cell}, and no date in it shows whether the day or the "
                "month comes first. Say which with {dmy} or {mdy}, or write the year first, "
                "as in 2024-01-31."
            ),
            name=column.name,
            cell=tidied.filter(doubts)[0],
            dmy=Option("date_order", "dmy"),
            mdy=Option("date_order", "mdy"),
        )
    years = np.where(doubts, np.nan, years_of(parts, order))
    serial = tidied.cast(pl.Float64, strict=False).to_numpy()
    counted = 1970 + (serial - SERIAL_OF_1970) / DAYS_IN_YEAR
    return spread(np.where(are_serials(serial), counted, years), tidied, codes)


def are_serials(values: Floats) -> Mask:
    """Which numbers may be days as a spreadsheet counts them, from 1927 to 2064."""
    return (values > 10_000) & (values < 60_000)
