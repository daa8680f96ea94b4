"""From a marketer's table to cells of a market, with a role for every column."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.arrays import Mask
from fitline.data.dataset import Progress
from fitline.design.design import Design
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Column
from fitline.io.inputs import open_table
from fitline.io.names import find_name, unique_names
from fitline.io.notes import Note
from fitline.io.schema.roles import (
    GUESSED,
    NAMED,
    SUITABLE,
    Field,
    Role,
    Schema,
    make_schema,
    with_switches,
)
from fitline.io.table import Table
from fitline.media.channels import MAX_CHANNELS, channel_named, expanded
from fitline.media.inputs import spend
from fitline.media.inputs.calendar import date_parts, find_calendar, with_date
from fitline.media.inputs.cells import MarketCells, as_cells, refuse_rows
from fitline.media.inputs.options import MediaOptions
from fitline.media.inputs.roles import with_roles
from fitline.media.records import MarketReading
from fitline.messages import _
from fitline.settings import Settings
from fitline.spelling import Option

MAX_VALUES = 200_000_000  # rows × columns, all of which are held in memory
MAX_SPEND_CELLS = 1_000_000  # channels × regions × periods, whose histories the model file keeps


@dataclass(frozen=True, eq=False)
class MarketTable:
    """A marketer's table as it was understood: its cells, and each column's role."""

    source: Batch  # the rows as they were read
    cells: MarketCells
    columns: dict[str, Column]
    target: str
    channels: list[str]
    schema: Schema
    reading: MarketReading
    notes: tuple[Note, ...]
    uncovered: Mask  # the cells for which a joined table has no spend
    extensive: tuple[str, ...] = ()

    @property
    def controls(self) -> list[Column]:
        return [self.columns[name] for name in self.schema.named("feature")]

    def design(self, settings: Settings) -> Design:
        """With every column that a model of this market reads, and no terms."""
        names = [*self.channels, self.cells.clock and self.cells.clock.name, self.cells.region]
        return Design(
            self.columns[self.target],
            (*(self.columns[name] for name in filter(None, names)), *self.controls),
            (),
            weights=next((self.columns[name] for name in self.schema.named("weight")), None),
            drop_missing=settings.missing == "drop",
            explicit=True,
            imputes=False,  # spend and dates are never guessed; controls get their own imputer
        )


def read_market(
    data: Any, settings: Settings, options: MediaOptions, progress: Progress | None = None
) -> MarketTable:
    table = open_table(data, settings)
    numbers = {name: None for name, column in table.columns.items() if column.kind == "number"}
    numbers.pop(table.column(str(settings.target)).name, None)
    names = expanded(options.channels, numbers)
    long = None if options.spend is None else open_spend(options.spend, settings)
    own = [name for name in names if find_name(name, table.columns)]
    own = [name for name in own if not (long and spend.has_channel(long, name))]
    # Channels that are not columns may be levels of one, in a table that holds the target too.
    listing = None if long or own else spend.channel_column(table, names)
    channels = [table.column(name).name for name in (own if long or listing else names)]
    market = _placed(table, settings, options, channels, listing, progress)
    if long or listing:
        others = [name for name in names if name not in own]
        market = _with_spend(market, long or table, others, is_same=not long)
    if not 0 < len(market.channels) <= MAX_CHANNELS:
        raise FitlineError(_("Name from 1 to {most} channels."), most=MAX_CHANNELS)
    if settings.missing != "drop":
        market = _without_blanks(market)
    _check_amounts(market)
    exposures = {
        table.column(name).name: channel_named(channel, market.channels)
        for name, channel in (options.exposure or {}).items()
    }
    return with_roles(market, exposures)


def _placed(
    table: Table,
    settings: Settings,
    options: MediaOptions,
    channels: list[str],
    listing: str | None,
    progress: Progress | None,
) -> MarketTable:
    """The table as cells, with its roles so far. `listing` is a column of channels' names."""
    target, columns = _number(table, str(settings.target)), dict(table.columns)
    declared = _declared(table, settings, options, channels)
    time, region = (name and table.column(name).name for name in (options.time, options.region))
    named = {table.column(name).name for name in (*(settings.features or ()), *settings.include)}
    read = [n for n, column in columns.items() if column.kind != "text" or n in (*named, region)]
    source = read_whole(table, read, progress)
    taken = {target, listing, *declared, *(table.column(n).name for n in settings.exclude)}
    free = {name: columns[name] for name in read if name not in taken - {time, region}}
    if parts := None if time else date_parts(free, source):
        made = unique_names([*columns, "date"])[-1]
        free = {name: column for name, column in free.items() if name not in parts}
        free[made] = columns[made] = Column(made, "date")
        source = with_date(source, made, parts)
    clock, region = find_calendar(free, source, target, time, region)
    for name in channels:
        has_other_role = name in (target, clock and clock.name) or declared[name] != "channel"
        if columns[name].kind != "number" or has_other_role:
            text = _("{name!r} is not a column of spend. Remove it from the channels.")
            raise FitlineError(text, name=name)
    if region and region not in source.levels:  # numbered regions are levels all the same
        columns[region] = replace(columns[region], kind="category", unit=None)
        again = read_whole(open_table(table, settings, [columns[region]]), [region])
        numbers = {name: values for name, values in source.numbers.items() if name != region}
        source = replace(source, numbers=numbers, levels=source.levels | again.levels)
    cells = as_cells(source, clock, region, target, channels, drop=settings.missing == "drop")
    guessed: dict[str, Role] = {region: "region"} if region and region not in declared else {}
    if clock and not time:
        guessed |= dict.fromkeys(parts or [clock.name], "time")
    schema = make_schema(table, target, settings.features, guessed | declared).with_roles(guessed)
    schema = with_switches(table, schema, settings.exclude, settings.include)
    schema = schema.with_roles({n: "feature" for n in named if schema[n].reason == SUITABLE}, NAMED)
    if parts and clock:
        schema = Schema((*schema.fields, Field(clock.name, "date", "time", GUESSED)))
    reading = MarketReading(added=cells.added, repeated=cells.repeated, date_parts=parts)
    uncovered = np.zeros(cells.batch.size, bool)
    return MarketTable(
        source, cells, columns, target, channels, schema, reading, table.notes, uncovered
    )


def _with_spend(
    market: MarketTable, long: Table, names: list[str], *, is_same: bool
) -> MarketTable:
    """With a column for each channel of a table in long form, which may be the target's own."""
    found = spend.joined(market.cells, long, names, market.target)
    added = {column.name: column for column in found.columns}
    if clash := [name for name in added if name in market.columns]:
        raise FitlineError(_("{name!r} is in both tables. Rename it in one."), name=clash[0])
    fields = (Field(name, "number", "channel", NAMED, unit=c.unit) for name, c in added.items())
    schema = Schema((*market.schema.fields, *fields))
    if is_same:
        schema = schema.with_roles(
            dict.fromkeys((str(found.form.channel), *found.form.amounts), "left_out"), NAMED
        )
    return replace(
        market,
        cells=found.cells,
        columns=market.columns | added,
        channels=[*market.channels, *added],
        schema=schema,
        reading=replace(
            market.reading, joined=long.name, outside=found.outside, ending=found.ending
        ),
        uncovered=found.uncovered,
    )


def open_spend(data: Any, settings: Settings) -> Table:
    """A table in long form. Of the options for the target's table, it shares only the notation."""
    notation = Settings(
        encoding=settings.encoding, decimal=settings.decimal, date_order=settings.date_order
    )
    return open_table(data, notation)


def read_whole(table: Table, names: Collection[str], progress: Progress | None = None) -> Batch:
    batches: list[Batch] = []
    for batch in table.batches(names, progress=progress):
        if (batch.start + batch.size) * len(names) > MAX_VALUES:
            raise FitlineError(
                _("{file} has over {most:,} values. Add its rows up by day or week first."),
                file=table.name,
                most=MAX_VALUES,
            )
        batches.append(batch)
    return Batch.joined(batches)


def check_cells(rows: Batch, target: str, channels: Sequence[str]) -> None:
    """A cell that could not be read must not pass for a week with no spend."""
    text = _("{name!r} has no usable amount in data row {row}. Correct it.")
    for name in (target, *channels):
        unreadable = name != target and rows.unreadable.get(name, False)
        refuse_rows(np.isinf(rows.numbers.get(name, 0)) | unreadable, text, name=name)


def _without_blanks(market: MarketTable) -> MarketTable:
    """An empty cell of spend is no spend. The reading says how many each channel had."""
    numbers = market.cells.batch.numbers
    counts = {name: int(np.isnan(numbers[name]).sum()) for name in market.channels}
    blank = {name: count for name, count in counts.items() if count}
    cells = market.cells.with_numbers({name: np.nan_to_num(numbers[name]) for name in blank})
    return replace(market, cells=cells, reading=replace(market.reading, blank=blank))


def _number(table: Table, name: str) -> str:
    if (column := table.column(name)).kind != "number":
        raise FitlineError(_("{name!r} must hold numbers."), name=column.name)
    return column.name


def _declared(
    table: Table, settings: Settings, options: MediaOptions, channels: list[str]
) -> dict[str, Role]:
    roles: dict[str, Role] = {
        table.column(name).name: "exposure" for name in options.exposure or ()
    }
    if options.time:
        if (column := table.column(options.time)).kind not in ("date", "number"):
            text = _("{name!r} holds neither dates nor period numbers. Correct {time}.")
            raise FitlineError(text, name=column.name, time=Option("time"))
        roles[column.name] = "time"
    if options.region:
        roles[table.column(options.region).name] = "region"
    if settings.weights:
        roles[_number(table, settings.weights)] = "weight"
    return {name: roles.get(name, "channel") for name in (*channels, *roles)}


def _check_amounts(market: MarketTable) -> None:
    check_cells(market.source, market.target, market.channels)
    numbers, (regions, periods) = market.cells.batch.numbers, market.cells.shape
    if market.cells.clock and regions * periods * len(market.channels) > MAX_SPEND_CELLS:
        text = _("Channels × regions × periods may be at most {most:,}. Add some of them together.")
        raise FitlineError(text, most=MAX_SPEND_CELLS)
    if idle := [name for name in market.channels if not np.nansum(numbers[name]) > 0]:
        text = _("Nothing was spent on {name!r}. Remove it from the channels.")
        raise FitlineError(text, name=idle[0])
    target = numbers[market.target][~market.uncovered]
    if len(np.unique(target[~np.isnan(target)])) < 2:
        text = _("{target} is the same in every row, so there is nothing to explain.")
        raise FitlineError(text, target=market.target)
