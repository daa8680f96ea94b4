"""Functions of a date that mark days of the week and month, yearly peaks and holidays."""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import ONE_DAY, ONE_MONTH, Floats, Integers, Mask
from fitline.design.function import Function
from fitline.io.batch import DAYS_IN_YEAR

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
# In place of a weekday, among the parameters of `yearly`.
ANY_DAY = -1
WHOLE_WEEK = 7
MONTH_SLACK = 0.012  # 28 or 30 days are no month, though months average near them
LAST_DAY = 31  # the column after those of days 1 to 31
_MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])


def day_numbers(years: Floats) -> Integers:
    """Days since 1970. A missing date gives 0."""
    return np.floor((np.nan_to_num(years - 1970) * DAYS_IN_YEAR) + 1e-6).astype(np.int64)


def weekday(days: Integers) -> Integers:
    """From 0 for Monday."""
    return (days + 3) % 7


def day_of_year(days: Integers) -> Integers:
    """From 0 to 364, and the same for a date in every year. 29 February counts as 1 March."""
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    first = months.astype("datetime64[D]").astype(np.int64)
    numbers: Integers = _MONTH_STARTS[months.astype(np.int64) % 12] + days - first
    return numbers


def month_day(day: float) -> str:
    """A day of the year as MM-DD."""
    return str(np.datetime64("2001-01-01") + int(day) % 365 * ONE_DAY)[5:]


def later(start: float, period: float, steps: Integers) -> Floats:
    """The dates so many periods after `start`. Months keep their day, or stay at their end."""
    months = round(12 * period)
    if not months or abs(12 * period / months - 1) > MONTH_SLACK:
        return start + period * steps
    day = day_numbers(np.array([start])).astype("datetime64[D]")
    month = day.astype("datetime64[M]")
    firsts, ends = (month + (months * steps + n) * ONE_MONTH for n in (0, 1))
    is_last = (day + ONE_DAY).astype("datetime64[M]") > month
    lasts = ends - ONE_DAY
    days = np.where(is_last, lasts, np.minimum(firsts + (day - month), lasts))
    return np.asarray(1970 + days.astype(np.int64) / DAYS_IN_YEAR)


def in_window(days: Integers, first: Integers | int, length: int, on: int) -> Mask:
    """Whether each day lies in a yearly window of `length` days that opens on day `first`.

    `on` is the only weekday that counts, or ANY_DAY, or WHOLE_WEEK for weeks that start inside.
    """
    anchors = days - weekday(days) if on == WHOLE_WEEK else days
    inside: Mask = (day_of_year(anchors) - first) % 365 < length
    return inside if on in (ANY_DAY, WHOLE_WEEK) else inside & (weekday(days) == on)


def _dated(years: Floats, marks: Floats | Mask) -> Floats:
    return np.where(np.isnan(years), np.nan, marks.T).T


def _weekdays(columns: Sequence[Floats], _params: Sequence[float]) -> Floats:
    return _dated(columns[0], np.eye(7)[weekday(day_numbers(columns[0]))])


def _yearly(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    return _dated(columns[0], in_window(day_numbers(columns[0]), *map(int, params)))


def _yearly_names(names: Sequence[str], params: Sequence[float]) -> list[str]:
    first, length, on = map(int, params)
    day = ["", *(f", {name}" for name in WEEKDAYS), ", week"][on + 1]
    return [f"yearly({names[0]}, {month_day(first)}, {length}{day})"]


def _monthly(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """`params`: a period's length in days. Marks periods that hold each day of the month."""
    days = (day_numbers(columns[0])[:, None] + np.arange(int(params[0]))).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    marks = np.zeros((len(days), LAST_DAY + 1), bool)
    marks[np.arange(len(days))[:, None], (days - months).astype(np.int64)] = True
    marks[:, LAST_DAY] = (days + ONE_DAY == months + ONE_MONTH).any(axis=1)
    return _dated(columns[0], marks[:, :: int(params[0])])


def _monthly_names(names: Sequence[str], params: Sequence[float]) -> list[str]:
    days = [*range(1, LAST_DAY + 1), "last"]
    return [f"{names[0]}[day {day}]" for day in days[:: int(params[0])]]


def _holiday(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """`params`: a number of days, then rising day numbers. Marks dates that few days before one."""
    days, events = day_numbers(columns[0]), np.array(params[1:])
    return _dated(columns[0], events.searchsorted(days + params[0]) > events.searchsorted(days))


def _holiday_names(names: Sequence[str], params: Sequence[float]) -> list[str]:
    """By its first and last dates, since two holidays may share one."""
    first, last = (np.datetime64(int(params[index]), "D") for index in (1, -1))
    return [f"holiday({names[0]}, {first}, {last}, {params[0]:g})"]


CALENDAR: dict[str, Function] = {
    "weekday": Function(_weekdays, lambda names, _: [f"{names[0]}[{day}]" for day in WEEKDAYS]),
    "yearly": Function(_yearly, _yearly_names),
    "monthly": Function(_monthly, _monthly_names),
    "holiday": Function(_holiday, _holiday_names),
}
