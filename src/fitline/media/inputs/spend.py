"""Spend in a table of its own: a row for each date, channel and amount, or a column a channel."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.design.block import levels_of
from fitline.errors import FitlineError, listing, suggestion
from fitline.io.batch import Batch, Column, level_key
from fitline.io.names import find_name, name_words
from fitline.media.history import region_indices
from fitline.media.inputs.cells import MarketCells, refuse_rows
from fitline.media.vocabulary import AMOUNT, CHANNEL, REGION, says
from fitline.messages import _
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.io.table import Table

MAX_STEP = 1.5  # periods between two dates that are neighbours


class SpendColumns(NamedTuple):
    """The columns of a table of spend."""

    date: str
    region: str | None
    channel: str | None  # None where each channel has a column of its own
    amounts: tuple[str, ...]  # one, if there is a `channel`


class JoinedSpend(NamedTuple):
    """The target's cells, once a table of spend has been joined to them."""

    cells: MarketCells  # with a column for each channel
    form: SpendColumns
    columns: list[Column]
    outside: int  # rows of spend that fell in no period, or no region, of the target
    uncovered: Mask  # rows of the target from before or after all the spend
    ending: bool  # whether the target's dates were taken to end their periods


def channel_column(table: "Table", channels: Sequence[str]) -> str | None:
    """The category that has all of these channels among its levels."""
    wanted, levels = {level_key(name) for name in channels}, table.sample.levels
    return next((name for name in levels if wanted and wanted <= {*levels[name].keys}), None)


def has_channel(table: "Table", name: str) -> bool:
    return bool(find_name(name, table.columns) or channel_column(table, [name]))


def _form(table: "Table", channels: Sequence[str], cells: MarketCells, target: str) -> SpendColumns:
    if not cells.clock:
        raise FitlineError(
            _("Spend in long form joins by date, and the table of {target} has no dates."),
            target=target,
        )
    columns = [column for column in table.columns.values() if column.name != target]
    kind = "date" if cells.clock.dated else "number"
    date = find_name(cells.clock.name, table.columns) or _only(table, "date", columns, kind)
    region = cells.region and _region_column(table, columns, cells.region)
    columns = [column for column in columns if column.name not in (date, region)]
    if channels and all(find_name(name, table.columns) for name in channels):
        return SpendColumns(date, region, None, tuple(table.column(n).name for n in channels))
    if not channels and all(column.kind == "number" for column in columns):
        return SpendColumns(date, region, None, tuple(c.name for c in columns if not c.tag))
    channel = channel_column(table, channels) or _only(
        table, "channel", columns, "category", CHANNEL
    )
    return SpendColumns(date, region, channel, (_only(table, "amount", columns, "number", AMOUNT),))


def joined(cells: MarketCells, table: "Table", channels: Sequence[str], target: str) -> JoinedSpend:
    """Each period's spend is that of the rows inside it. With no `channels`, all are taken."""
    form = _form(table, channels, cells, target)
    rows = Batch.joined(list(table.batches(filter(None, (*form[:3], *form.amounts)))))
    amounts = _amounts(table, rows, form, channels)
    _check_step(cells, rows.numbers[form.date], table.name)
    times, levels = rows.numbers[form.date], levels_of(rows, form.region) if form.region else None
    regions = region_indices(levels, cells.region_keys, rows.size)
    starting, ending = _periods(cells.dates, times, cells.step), _ending_periods(cells, times)
    # Daily spend that begins six days before the first date tells of weeks that end on their dates.
    ends = bool((ending >= 0).all() and not (starting >= 0).all())
    periods = ending if ends else starting
    placed = (periods >= 0) & (regions >= 0)
    if not placed.any():
        raise FitlineError(
            _("No row of {file} has a date and region that the target has. Check that they match."),
            file=table.name,
        )
    numbers = {}
    for name, values in amounts.items():
        totals = np.zeros(cells.shape)
        np.add.at(totals, (regions[placed], periods[placed]), values[placed])
        numbers[name] = totals[cells.regions, cells.periods]
    sources = dict(zip(amounts, cycle(map(table.column, form.amounts))))
    unnamed = rows.levels[form.channel].codes < 0 if form.channel else False
    return JoinedSpend(
        cells.with_numbers(numbers),
        form,
        [replace(source, name=name, piece=None) for name, source in sources.items()],
        int(np.count_nonzero(~placed | unnamed)),
        (cells.periods < periods[placed].min()) | (cells.periods > periods[placed].max()),
        ends,
    )


def check_readable(rows: Batch, names: Iterable[str], file: str) -> None:
    """A cell that could not be read must not pass for an empty one."""
    text = _("{name!r} cannot be read in data row {row} of {file}. Check it for a typo.")
    for name in names:
        refuse_rows(rows.unreadable.get(name, False), text, name=name, file=file)


def _amounts(
    table: "Table", rows: Batch, form: SpendColumns, channels: Sequence[str]
) -> dict[str, Floats]:
    """By channel, what each row spent on it."""
    check_readable(rows, form.amounts, table.name)
    amounts = [np.nan_to_num(rows.numbers[name]) for name in form.amounts]
    if not form.channel:
        return dict(zip(channels or form.amounts, amounts, strict=True))
    codes, keys, labels = rows.levels[form.channel]
    names = list(channels) or sorted(labels[code] for code in np.unique(codes[codes >= 0]))
    if absent := [name for name in names if level_key(name) not in keys]:
        text = _("{file} has no spend on {name!r}.").format(file=table.name, name=absent[0])
        raise FitlineError(f"{text} {suggestion(absent[0], labels)}")
    return {name: amounts[0] * (codes == keys.index(level_key(name))) for name in names}


def _check_step(cells: MarketCells, times: Floats, file: str) -> None:
    """A week's spend, put on its first day, would be credited with that day's sales alone."""
    steps = np.diff(np.unique(times[np.isfinite(times)]))
    if steps.size > 1 and steps.min() > MAX_STEP * cells.step:
        raise FitlineError(
            _(
                "The dates of {file} are {steps:.0f} of the target's periods apart. Give spend for "
                "each period, or add the target up into the same periods as the spend."
            ),
            file=file,
            steps=np.median(steps) / cells.step,
        )


def _region_column(table: "Table", columns: list[Column], own: str) -> str:
    """The one that stands for the target's `own` column of regions."""
    if found := find_name(own, table.columns):
        return found
    if len(hinted := [c.name for c in columns if says(c.name, REGION)]) == 1:
        return hinted[0]
    raise FitlineError(
        _(
            "{file} has no column {name!r}. Give spend by region, or add the regions up with "
            "{cure}."
        ),
        file=table.name,
        name=own,
        cure=Option("exclude", [own]),
    )


def _periods(dates: Floats, times: Floats, step: float) -> Integers:
    """The period that each time lies in, or -1. Periods start on their dates."""
    slack = 1e-4 * step
    # A period runs to the next date, since months differ in length, unless some are absent.
    lengths = np.append(np.diff(dates), step)
    lengths = np.where(lengths < MAX_STEP * step, lengths, step)
    found = dates.searchsorted(times + slack) - 1
    return np.where((found >= 0) & (times + slack < (dates + lengths)[found]), found, -1)


def _ending_periods(cells: MarketCells, times: Floats) -> Integers:
    found = _periods(-cells.dates[::-1], -times, cells.step)
    return np.where(found < 0, -1, len(cells.dates) - 1 - found)


def _only(
    table: "Table", role: str, columns: list[Column], kind: str, hint: re.Pattern[str] | None = None
) -> str:
    """The column that is named after this role, or else the only one that could have it."""
    able = [c.name for c in columns if c.kind == kind and not c.tag]
    hinted = [name for name in able if hint and says(name, hint)]
    for found in ([name for name in able if name_words(name) == role], hinted, able):
        if len(found) == 1:
            return found[0]
    raise FitlineError(
        _("Cannot tell which column of {file} is the {role}. Name it {role!r}. It has: {names}."),
        file=table.name,
        role=role,
        names=listing(table.columns, 12),
    )
