"""Columns that no table holds: lags, leads and differences, and arithmetic on other columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.expressions import Expression, Parser, parse_expression
from fitline.io.batch import Batch, Column, Lag
from fitline.io.conditions import ELEMENTWISE, LAGS, Arithmetic, Binder
from fitline.io.timeline import Timeline
from fitline.messages import _
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.io.table import Table

LAG_ARGUMENTS = ("x", "k", "time", "by")
MAX_LAG = 10_000  # periods; more is surely a slip


class DerivedColumns:
    """Reads the derived columns of one text. `stored` looks a table's column up."""

    def __init__(self, parser: Parser, stored: Callable[[str], Column]) -> None:
        self.parser, self.stored = parser, stored
        self.binder = Binder(parser, stored, (*ELEMENTWISE, *LAGS), self.lagged)
        self.lags: dict[str, Column] = {}
        self.timing: dict[str, Column] = {}  # the `time` and the `by` that any call gave

    def column(self, name: str) -> Column:
        return self.lags.get(name) or self.stored(name)

    def computed(self, node: Expression, name: str) -> Column:
        """Return the column that an expression is. If that is arithmetic, `name` is its text."""
        return self.binder.named(node) or Column(
            name, "number", operands=tuple(map(self.column, self.binder.number(node).columns))
        )

    def lagged(self, node: Expression) -> Column:
        """Return the column that a call of lag, lead or diff is."""
        advice = _(
            "{name}() takes numbers and a whole number of periods, as in {name}(sales, 2) or "
            "{name}(log(sales)). Any time= and by= are columns, alike in every call."
        ).format(name=node.value)
        placed = [part for part in node.parts if part.kind != "keyword"]
        given = dict(zip(LAG_ARGUMENTS, placed, strict=False))
        given |= {part.value: part.parts[0] for part in node.parts if part.kind == "keyword"}
        if not placed or len(given) < len(node.parts) or given.keys() - LAG_ARGUMENTS:
            self.parser.fail(advice, node.start)
        source = self.computed(given.pop("x"), placed[0].text)
        periods = given.pop("k", Expression("number", "1")).value
        if source.kind != "number" or not (periods.isdecimal() and 0 < float(periods) <= MAX_LAG):
            self.parser.fail(advice, node.start)
        for keyword, part in given.items():
            column = self.stored(part.value)
            if part.parts or self.timing.setdefault(keyword, column) != column:
                self.parser.fail(advice, node.start)
        count = int(periods)
        name = f"{node.value}({source.name}{f', {count}' * (count > 1)})"
        lag = Lag(source, -count if node.value == "lead" else count, node.value == "diff")
        self.lags[name] = replace(source, name=name, piece=None, operands=(), lag=lag)
        return self.lags[name]


def stored(columns: Iterable[Column]) -> list[Column]:
    """The columns that a table must have to give these, some of which may be derived."""
    return list({part.name: part for column in columns for part in column.inputs}.values())


def with_derived(
    table: "Table", columns: Sequence[Column], timeline: Timeline | None, batches: Iterator[Batch]
) -> Iterator[Batch]:
    """A pass over the table, with those of `columns` that are derived. Lags take a pass first."""
    computed = {c.name: _arithmetic(c, table) for c in columns if c.operands and not c.is_lagged}
    lagged = {}
    if timeline and (wanted := [column for column in columns if column.is_lagged]):
        rows = rows_in_time(table, timeline, stored(wanted))
        lagged = {c.name: _values(c, table, timeline, rows) for c in wanted if rows.size}
    for batch in batches:
        run = slice(batch.start, batch.start + batch.size)
        batch.numbers = batch.numbers | {name: values[run] for name, values in lagged.items()}
        batch.numbers |= {name: formula.evaluate(batch) for name, formula in computed.items()}
        yield batch


def rows_in_time(table: "Table", timeline: Timeline, others: Sequence[Column] = ()) -> Batch:
    """Return all rows, with the timeline's columns and the others, as they are before any filter.

    But if times repeat, the filter may be what picks one series from several, and it comes first.
    """
    names = list(dict.fromkeys(column.name for column in (*timeline.columns, *others)))
    unfiltered = copy(table)
    unfiltered.where = None
    rows = Batch.joined([*unfiltered.batches(names, checks=False)] or [table.sample])
    if table.where and (timeline.steps(rows)[1] == 0).any():
        return Batch.joined([*table.batches(names, checks=False)])
    return rows


def _arithmetic(column: Column, table: "Table") -> Arithmetic:
    expression, parser = parse_expression(column.name, _("the formula"))
    return DerivedColumns(parser, table.column).binder.number(expression)


def _values(column: Column, table: "Table", timeline: Timeline, rows: Batch) -> Floats:
    """A column's value in every row, however it is derived."""
    if column.operands:
        lags = {c.name: _values(c, table, timeline, rows) for c in column.operands if c.lag}
        return _arithmetic(column, table).evaluate(replace(rows, numbers=rows.numbers | lags))
    if not (lag := column.lag):
        return rows.numbers[column.name]
    order, places = timeline.places(rows, abs(lag.periods))
    if timeline.time and (repeats := np.flatnonzero(np.diff(places) == 0)).size:
        text = _(
            "Data rows {first:,} and {second:,} have the same {time!r}, so {name} cannot tell "
            "which comes first in time. Remove one, or name a panel's units with {entity}."
        )
        first, second = order[repeats[0] :][:2] + 1
        details = {"time": timeline.time.name, "name": column.name, "entity": Option("entity")}
        raise FitlineError(text, first=first, second=second, **details)
    source, values = _values(lag.source, table, timeline, rows), np.empty(rows.size)
    other = np.minimum(np.searchsorted(places, places - lag.periods), rows.size - 1)
    values[order] = np.where(places[other] == places - lag.periods, source[order[other]], np.nan)
    return source - values if lag.is_change else values
