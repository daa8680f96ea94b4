"""Opening files or a frame as a table: by its first rows, or with a saved model's columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from fitline.errors import FitlineError
from fitline.io.batch import Column
from fitline.io.cells.distinct import OpenNotation
from fitline.io.conditions import parse_condition
from fitline.io.forking import check_not_forked
from fitline.io.guessing import opened_for_job
from fitline.io.names import by_column, find_name, locate
from fitline.io.part import TablePart, open_parts
from fitline.io.schema.codes import with_codes
from fitline.io.schema.declared import check_saved_types
from fitline.io.settling import first_rows, settle
from fitline.io.table import Table
from fitline.messages import _
from fitline.settings import Settings


def open_table(
    data: Any,
    settings: Settings = Settings(),  # noqa: B008 (frozen)
    columns: Sequence[Column] | None = None,
    optional: Sequence[Column] = (),
) -> Table:
    """A path, a pattern, several of them, or a table in memory.

    With `columns`, those of a saved model, only they are read, in their own kinds and units,
    along with any of the `optional` ones that every part has.
    """
    check_not_forked()
    if columns is None:
        return opened_for_job(
            lambda: data if isinstance(data, Table) else _guessed(*_parts_of(data, settings))
        )
    # Their names help to find the header.
    settings = replace(settings, features=tuple(column.origin for column in columns))
    stored = tuple(c.origin for c in columns if c.stored_percent)
    name, parts = _parts_of(data, replace(settings, stored_percents=stored))
    columns = [*columns, *(c for c in optional if all(locate(c, p.source.names) for p in parts))]
    columns = with_codes(columns, settings.missing_codes)
    parts[0].bind(columns)
    table = Table(name, parts, {column.name: column for column in columns})
    check_saved_types(table.columns, settings)
    if condition := settings.where or parts[0].settings.where:
        table.where = parse_condition(condition, partial(_with_column, table))
    return table


def _with_column(table: Table, name: str) -> Column:
    """A column that a condition names. One that the model does not use is settled afresh."""
    if not find_name(name, table.columns):
        given = table.parts[0].settings
        declared = by_column(given.types, table.source.names)
        settings = replace(given, where=None, types=declared)
        parts = [TablePart(part.origin, part.name, settings) for part in table.parts]
        column = _guessed(table.name, parts).column(name)
        table.columns[name := column.name] = column
    return table.column(name)


def _parts_of(data: Any, settings: Settings) -> tuple[str, list[TablePart]]:
    if isinstance(data, Table):
        return data.name, [part.anew() for part in data.parts]
    return open_parts(data, settings)


def _guessed(name: str, parts: list[TablePart]) -> Table:
    """The table as its first rows show it."""
    rows, whole = first_rows(parts)
    if not rows.height:
        raise FitlineError(_("{table} has no data rows. Add some below the header."), table=name)
    columns = settle(parts, rows)
    table = Table(name, parts, columns)
    table.is_settled = whole
    try:
        table.settle_as(columns, {})
    except OpenNotation:
        if whole:
            raise
        return table.resampled()  # later rows may show what the first ones leave open
    return table
