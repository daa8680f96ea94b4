"""Finding a table's timeline: the one that was declared, or else the one that the table shows."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Design
from fitline.errors import FitlineError, listing
from fitline.io.batch import Batch, Column
from fitline.io.derived import rows_in_time
from fitline.io.names import name_words
from fitline.io.timeline import SLACK, Timeline, usual_step
from fitline.messages import _
from fitline.settings import Settings
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.io.table import Table

TIME = re.compile(
    r"\b(f?year|yr|quarter|qtr|month|week|day|date|time|period|trend|wave)$|^t$"
    r"|(年|月|周)份?$|季度|期数"
)
PLAIN_SHARE = 0.75  # of the steps; a panel steps back at each new unit, and a shuffle at half


def time_columns(table: "Table", target: Column) -> list[Column]:
    """Return the columns that could tell the time: the dates, and numbers named like `year`."""
    others = [column for column in table.columns.values() if column not in target.inputs]
    dates = [column for column in others if column.kind == "date"]
    return dates + [c for c in others if c.kind == "number" and TIME.search(name_words(c.name))]


def timeline_of(
    table: "Table", settings: Settings, design: Design, in_calls: Timeline
) -> Timeline | None:
    """Return the timeline of a new fit, if it needs one or one was declared.

    `in_calls` holds what the formula's own calls name.
    """
    time, entity = (name and table.column(name) for name in (settings.time, settings.entity))
    given = Timeline(in_calls.time or time or None, in_calls.entity or entity or None)
    if given.time and given.time.kind not in ("number", "date"):
        text = _("{name!r} holds neither dates nor period numbers. Correct {time}.")
        raise FitlineError(text, name=given.time.name, time=Option("time"))
    lags = any(column.is_lagged for column in (design.target, *design.columns))
    if not lags and settings.errors != "hac":
        return given if given.columns else None
    found = _found(table, given, time_columns(table, design.target) if settings.guess else [], lags)
    groups = [*design.absorbed_columns, *(column.name for column in design.cluster_columns)]
    if lags and groups and settings.guess and not found.columns:  # a panel, in unknown order
        raise _unclear(groups)
    return found if lags or found.columns else None


def _found(table: "Table", given: Timeline, candidates: list[Column], lags: bool) -> Timeline:
    """Return the timeline for `lags`, or else for Newey–West errors. In doubt, ask.

    The `candidates` count only if `given` has no time. Units are never guessed.
    """
    if given.time:
        return given.measured(rows_in_time(table, given))
    if not candidates:
        return given
    rows = rows_in_time(table, Timeline(candidates[0], given.entity), candidates)
    lines = [Timeline(column, given.entity).measured(rows) for column in candidates]
    series = [line for line in lines if _is_series(line, rows)]
    orders = {line.steps(rows)[0].tobytes() for line in series}
    order, in_unit = given.steps(rows)
    steps = np.diff([rows.numbers[c.name][order] for c in candidates])[:, in_unit == 1]
    # A year and a month tell the time together: where one stands still, the other goes on.
    is_sorted = any((own >= 0).all() and (steps[:, own == 0] > 0).any(0).all() for own in steps)
    if series and len(orders | {order.tobytes()} if is_sorted else orders) == 1:
        return series[0]
    # Newey–West also takes a panel that stands in order, unit after unit.
    if is_sorted or (not lags and np.mean(steps > 0, axis=1).max() >= PLAIN_SHARE):
        return given
    raise _unclear(column.name for column in candidates)


def _unclear(names: Iterable[str]) -> FitlineError:
    text = _(
        "It is not clear which row comes before which (by {names}). Name the column of time with "
        "{time}, and a panel's units with {entity}; or use {rows} to go by the order of the rows."
    )
    return FitlineError(
        text,
        names=listing(names),
        time=Option("time"),
        entity=Option("entity"),
        rows=Option("guess", False),
    )


def are_even(steps: Floats) -> bool:
    """Whether most steps forward in time are alike, as a calendar's are and durations' are not."""
    steps = steps[steps > 0]
    share = np.mean(np.abs(steps / usual_step(steps) - 1) < SLACK) if steps.size else 1
    return bool(share >= PLAIN_SHARE)


def _is_series(line: Timeline, rows: Batch) -> bool:
    """Whether no time repeats in a unit, and the rows are either in its order or evenly spaced.

    Firms whose years end in different months have no date in common, and are no one series.
    """
    steps = line.steps(rows)[1]
    return line.is_in_order(rows) or bool(steps.all() and are_even(steps))
