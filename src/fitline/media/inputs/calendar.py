"""Which columns of a market's table tell the time and the region."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.design.block import levels_of
from fitline.errors import FitlineError
from fitline.io.batch import DAYS_IN_YEAR, Batch, Column
from fitline.io.cells.dates import week_starts
from fitline.io.names import name_words
from fitline.media.calendar import later
from fitline.media.vocabulary import MONTH, REGION, WEEK, YEAR, counted_days, says
from fitline.messages import _
from fitline.spelling import Option

YEARS = (1900, 2100)  # between which a column of years lies
MIN_PERIODS = 8  # that the typical region has
MIN_ROWS_A_DATE = 1.2  # with fewer, a date's second row is a stray, and no other region's
MAX_COUNTER_GAP = DAYS_IN_YEAR / 4  # days; a longer leap, as from 202352 to 202401, is a code's


class Clock(NamedTuple):
    """The column that orders the rows."""

    name: str
    dated: bool  # or else it counts periods
    unit: float  # the days in one of its units

    @classmethod
    def of(cls, column: Column) -> "Clock":
        if column.kind == "date":
            return cls(column.name, True, DAYS_IN_YEAR)
        return cls(column.name, False, counted_days(column.name) or WEEK)


def find_calendar(
    columns: Mapping[str, Column], batch: Batch, target: str, time: str | None, region: str | None
) -> tuple[Clock | None, str | None]:
    """The clock and the region column, from among `columns`, unless the user named them."""
    for clock in [Clock.of(columns[time])] if time else _clocks(columns):
        times = batch.numbers[clock.name]
        rows = np.flatnonzero(np.isfinite(times))
        dates, periods = np.unique(times[rows], return_inverse=True)
        if len(dates) < 2:
            continue
        others = {name: c for name, c in columns.items() if name != clock.name}
        found = region or _region(others, batch.take(rows), target, periods)
        if time or clock.dated:
            return clock, found
        regions = len(levels_of(batch, found).keys) if found else 1
        comes_round_again = len(rows) > regions * len(dates) + len(rows) // 10
        steady = (np.diff(dates).max() - 2) * clock.unit < MAX_COUNTER_GAP
        if steady and _is_whole(dates) and not comes_round_again:
            return clock, found
    if region:
        raise FitlineError(
            _("Regions need a column of dates too. Name it with {time}."), time=Option("time")
        )
    return None, None


def date_parts(columns: Mapping[str, Column], batch: Batch) -> tuple[str, str] | None:
    """In a table with no dates: a column of years, and one of their weeks or months."""
    if any(column.kind == "date" for column in columns.values()):
        return None

    def lies_in(name: str, low: int, high: int) -> bool:
        values = batch.numbers[name][~np.isnan(batch.numbers[name])]
        return bool(values.size and _is_whole(values) and low <= min(values) <= max(values) <= high)

    numbers = [name for name, column in columns.items() if column.kind == "number"]
    years = [n for n in numbers if YEAR.fullmatch(name_words(n)) and lies_in(n, *YEARS)]
    for days, most in ((WEEK, 53), (MONTH, 12)):
        parts = [n for n in numbers if counted_days(n) == days and lies_in(n, 1, most)]
        # A year may have 12 or 13 periods, which are no weeks.
        if years and parts and (days == MONTH or not lies_in(parts[0], 1, 13)):
            return years[0], parts[0]
    return None


def with_date(batch: Batch, name: str, parts: tuple[str, str]) -> Batch:
    """With a column of dates: the first day of each row's month, or of its ISO week."""
    year, part = (batch.numbers[name] for name in parts)
    known = np.isfinite(year + part)
    years, places = year[known].astype(np.int64), part[known].astype(np.int64)
    dates = np.full(batch.size, np.nan)
    if counted_days(parts[1]) == MONTH:
        dates[known] = later(1970, 1 / 12, 12 * (years - 1970) + places - 1)
    else:
        dates[known] = 1970 + week_starts(years, places) / DAYS_IN_YEAR
    return replace(batch, numbers=batch.numbers | {name: dates})


def _is_whole(values: Floats) -> bool:
    return bool(np.all(values == np.round(values)))


def _clocks(columns: Mapping[str, Column]) -> Iterator[Clock]:
    for column in sorted(columns.values(), key=lambda column: column.kind != "date"):
        if column.kind == "date" or (column.kind == "number" and counted_days(column.name)):
            yield Clock.of(column)


def _region(
    columns: Mapping[str, Column], batch: Batch, target: str, periods: Integers
) -> str | None:
    """The column that best tells apart the rows of one date, if each level has many dates."""
    count = int(periods.max()) + 1
    amounts = np.unique(batch.numbers[target], return_inverse=True)[1]
    # Rows that each repeat their date's whole target are campaigns or the like, and no regions.
    if len(np.unique(amounts * count + periods)) < MIN_ROWS_A_DATE * count:
        return None
    ranked = []
    for name, column in columns.items():
        hinted, numeric = says(name, REGION), column.kind == "number"
        if column.kind == "date" or (numeric and not _is_whole(batch.numbers[name]) and not hinted):
            continue
        codes, keys, _labels = levels_of(batch, name)
        cells = np.unique(codes.astype(np.int64) * count + periods)
        typical = np.median(np.unique(cells // count, return_counts=True)[1])
        least_cells = batch.size if numeric and not hinted else MIN_ROWS_A_DATE * count
        if len(cells) >= least_cells and typical >= max(MIN_PERIODS, count / 4):
            ranked.append((hinted, not numeric or hinted, len(cells), -len(keys), name))
    return max(ranked)[-1] if ranked else None
