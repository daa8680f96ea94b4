"""Columns that no table holds: lags, and a target that is arithmetic on other columns."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Column, Lag
from fitline.io.conditions import parse_arithmetic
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
    computed = {c.name: parse_arithmetic(c.name, table.column) for c in columns if c.operands}
    names = [column.name for column in stored(column for column in columns if column.lag)]
    lagged = {}
    if names and (parts := list(table.batches(names, checks=False))):
        rows = Batch.joined(parts)
        lagged = {column.name: _lagged(column.lag, rows) for column in columns if column.lag}
    for batch in batches:
        run = slice(batch.start, batch.start + batch.size)
        batch.numbers = batch.numbers | {name: values[run] for name, values in lagged.items()}
        batch.numbers |= {name: formula.evaluate(batch) for name, formula in computed.items()}
        yield batch


def _lagged(lag: Lag, rows: Batch) -> Floats:
    """Each row's value of the lag's source so many periods before; NaN if there is none."""
    included = np.ones(rows.size, bool) if rows.excluded is None else ~rows.excluded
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
