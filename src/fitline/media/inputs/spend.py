"""Spend in long form, as platforms export it: a row for each date, channel and amount."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.design.block import levels_of
from fitline.errors import FitlineError, listing, suggestion
from fitline.io.batch import Batch, Column, level_key
from fitline.io.names import find_name, name_words
from fitline.media.inputs.calendar import REGION
from fitline.media.inputs.cells import Cells
from fitline.media.spend_columns import SPEND
from fitline.messages import _

if TYPE_CHECKING:
    from fitline.io.table import Table

CHANNEL = re.compile(r"\b(channels?|platforms?|media|medium|source|network)\b|渠道|媒体|平台")
AMOUNT = re.compile(rf"{SPEND.pattern}|\b(amount|spent)\b|金额|消耗")


class LongForm(NamedTuple):
    """The columns of a table of spend."""

    date: str
    channel: str
    amount: str
    region: str | None


class Joined(NamedTuple):
    cells: Cells  # with a column for each channel
    columns: list[Column]
    outside: int  # rows of spend that fell in no period, or no region, of the target
    uncovered: Mask  # rows of the target from before or after all the spend
    ending: bool  # whether the target's dates were taken to end their periods


def channel_column(table: "Table", channels: Sequence[str]) -> str | None:
    """The category that has all of these channels among its levels."""
    wanted, levels = {level_key(name) for name in channels}, table.sample.levels
    return next((name for name in levels if wanted and wanted <= {*levels[name].keys}), None)


def long_form(table: "Table", channels: Sequence[str], cells: Cells, target: str) -> LongForm:
    if not cells.clock:
        raise FitlineError(
            _("Spend in long form joins by date, and the table of {target} has no dates."),
            target=target,
        )
    columns = [column for column in table.columns.values() if column.name != target]
    kind = "date" if cells.clock.dated else "number"
    date = find_name(cells.clock.name, table.columns) or _only(table, "date", columns, kind)
    region = cells.region and (
        find_name(cells.region, table.columns) or _only(table, "region", columns, "", REGION)
    )
    columns = [column for column in columns if column.name not in (date, region)]
    channel = channel_column(table, channels) or _only(
        table, "channel", columns, "category", CHANNEL
    )
    return LongForm(date, channel, _only(table, "amount", columns, "number", AMOUNT), region)


def joined(cells: Cells, table: "Table", form: LongForm, channels: Sequence[str]) -> Joined:
    """Each period's spend is that of the rows inside it. With no `channels`, all are taken."""
    rows = Batch.joined(list(table.batches(filter(None, form))))
    if (unreadable := rows.unreadable.get(form.amount)) is not None and unreadable.any():
        raise FitlineError(
            _("{name!r} cannot be read in data row {row:,} of {file}. Check it for a typo."),
            name=form.amount,
            row=unreadable.argmax() + 1,
            file=table.name,
        )
    codes, keys, labels = rows.levels[form.channel]
    names = list(channels) or sorted(labels[code] for code in np.unique(codes[codes >= 0]))
    if absent := [name for name in names if level_key(name) not in keys]:
        text = _("{file} has no spend on {name!r}.").format(file=table.name, name=absent[0])
        raise FitlineError(f"{text} {suggestion(absent[0], labels)}")
    times, regions = rows.numbers[form.date], _regions(cells, rows, form.region)
    starting, ending = _periods(cells.dates, times, cells.step), _ending_periods(cells, times)
    # Daily spend that begins six days before the first date tells of weeks that end on their dates.
    ends = bool((ending >= 0).all() and not (starting >= 0).all())
    periods = ending if ends else starting
    placed, amounts = (periods >= 0) & (regions >= 0), np.nan_to_num(rows.numbers[form.amount])
    if not placed.any():
        raise FitlineError(
            _("No row of {file} has a date and region that the target has. Check that they match."),
            file=table.name,
        )
    numbers = {}
    for name in names:
        own, totals = placed & (codes == keys.index(level_key(name))), np.zeros(cells.shape)
        np.add.at(totals, (regions[own], periods[own]), amounts[own])
        numbers[name] = totals[cells.regions, cells.periods]
    amount = table.column(form.amount)
    return Joined(
        replace(cells, batch=replace(cells.batch, numbers=cells.batch.numbers | numbers)),
        [replace(amount, name=name, piece=None) for name in names],
        int(np.count_nonzero(~placed | (codes < 0))),
        (cells.periods < periods[placed].min()) | (cells.periods > periods[placed].max()),
        ends,
    )


def _periods(dates: Floats, times: Floats, step: float) -> Integers:
    """The period that each time lies in, or -1. Periods start on their dates."""
    slack = 1e-4 * step
    # A period runs to the next date, since months differ in length, unless some are absent.
    lengths = np.append(np.diff(dates), step)
    lengths = np.where(lengths < 1.5 * step, lengths, step)
    found = dates.searchsorted(times + slack) - 1
    return np.where((found >= 0) & (times + slack < (dates + lengths)[found]), found, -1)


def _ending_periods(cells: Cells, times: Floats) -> Integers:
    found = _periods(-cells.dates[::-1], -times, cells.step)
    return np.where(found < 0, -1, len(cells.dates) - 1 - found)


def _regions(cells: Cells, rows: Batch, region: str | None) -> Integers:
    if not region:
        return np.zeros(rows.size, np.int64)
    codes, keys, _labels = levels_of(rows, region)
    known = {key: index for index, key in enumerate(cells.region_keys)}
    return np.array([known.get(key, -1) for key in keys])[codes]


def _only(
    table: "Table", role: str, columns: list[Column], kind: str, hint: re.Pattern[str] | None = None
) -> str:
    """The column that is named after this role, or else the only one that could have it."""
    able = [c.name for c in columns if kind in ("", c.kind) and not c.tag]
    hinted = [name for name in able if hint and hint.search(name_words(name))]
    for found in (
        [name for name in able if name_words(name) == role],
        hinted,
        able if kind else [],
    ):
        if len(found) == 1:
            return found[0]
    raise FitlineError(
        _("Cannot tell which column of {file} is the {role}. Name it {role!r}. It has: {names}."),
        file=table.name,
        role=role,
        names=listing(table.columns, 12),
    )
