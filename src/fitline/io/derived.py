"""Columns that no table holds: lags, and a target that is arithmetic on other columns."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Column, Lag
from fitline.io.conditions import parse_arithmetic
from fitline.io.names import find_name, no_such_column
from fitline.messages import _

if TYPE_CHECKING:
    from fitline.io.table import Table


def stored(columns: Iterable[Column]) -> list[Column]:
    """The columns that a table must have to give these, some of which may be derived."""
    return list({part.name: part for column in columns for part in column.inputs}.values())


def with_derived(
    table: "Table", columns: Sequence[Column], batches: Iterator[Batch]
) -> Iterator[Batch]:
    """A pass over the table, with those of `columns` that are derived. Lags take a pass first."""
    for column in columns:
        if column.operands:
            batches = _computed(column, batches)
    if not (lags := {column.name: column.lag for column in columns if column.lag}):
        return batches
    names = [column.name for column in stored(column for column in columns if column.lag)]
    parts = list(table.batches(names, checks=False))
    if not parts:
        return batches
    included = np.concatenate(
        [np.ones(b.size, bool) if b.excluded is None else ~b.excluded for b in parts]
    )
    rows = Batch.joined(parts)
    return _added(batches, {name: _lagged(lag, rows, included) for name, lag in lags.items()})


def _computed(column: Column, batches: Iterator[Batch]) -> Iterator[Batch]:
    known = {operand.name: operand for operand in column.operands}

    def operand(name: str) -> Column:
        if not (found := find_name(name, known)):
            raise no_such_column(column.name, name, known)
        return known[found]

    arithmetic = parse_arithmetic(column.name, operand)
    for batch in batches:
        batch.numbers = batch.numbers | {column.name: arithmetic.evaluate(batch)}
        yield batch


def _added(batches: Iterator[Batch], lagged: dict[str, Floats]) -> Iterator[Batch]:
    for batch in batches:
        run = slice(batch.start, batch.start + batch.size)
        batch.numbers = batch.numbers | {name: values[run] for name, values in lagged.items()}
        yield batch


def _lagged(lag: Lag, rows: Batch, included: Mask) -> Floats:
    groups = _ranks(rows, lag.by) if lag.by else np.zeros(rows.size, np.int64)
    periods = _ranks(rows, lag.time) if lag.time else np.arange(rows.size)
    order = np.lexsort((periods, groups))
    order = order[included[order] & (groups[order] >= 0) & (periods[order] >= 0)]
    # One number for each group and period, with room between the groups.
    keys = groups[order] * (rows.size + lag.periods)
    keys += periods[order] if lag.time else np.arange(len(order))
    if (repeats := np.flatnonzero(np.diff(keys) == 0)).size and lag.time:
        raise FitlineError(
            _(
                "Data rows {first:,} and {second:,} have the same {time!r}, so lag() cannot order "
                "them. For a panel, name its units, as in lag(sales, by=region)."
            ),
            first=order[repeats[0]] + 1,
            second=order[repeats[0] + 1] + 1,
            time=lag.time.name,
        )
    before = np.searchsorted(keys, keys - lag.periods)
    found = keys[before] == keys - lag.periods
    values = np.full(rows.size, np.nan)
    values[order[found]] = rows.numbers[lag.source.name][order[before[found]]]
    return values


def _ranks(rows: Batch, column: Column) -> Integers:
    """Each row's place among the column's distinct values; -1 where it has none."""
    if column.name in rows.levels:
        return rows.levels[column.name].codes.astype(np.int64)
    values = rows.numbers[column.name]
    return np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1])
