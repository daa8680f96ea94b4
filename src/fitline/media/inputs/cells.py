"""A market's rows as cells: one for each region and period."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Levels
from fitline.io.timeline import usual_step
from fitline.media.inputs.calendar import Clock
from fitline.media.vocabulary import WEEK
from fitline.messages import _
from fitline.spelling import Option

MAX_REGIONS = 300
MAX_CELLS = 100_000  # regions × periods
MIN_SIZE = 1e-3  # of the average region's
REPEATS = 1.5  # rows a cell, from which a target that is the same in each cell counts once


@dataclass(frozen=True, eq=False)
class MarketCells:
    """One row for each region and period, in that order. Without a clock, rows as they came."""

    batch: Batch
    clock: Clock | None
    region: str | None
    regions: Integers  # by row
    periods: Integers
    dates: Floats  # by period
    members: Integers  # for each row of the source, its cell or -1
    added: int = 0  # how many rows were added to others
    repeated: bool = False  # whether those rows each held the period's whole target
    mixed: tuple[str, ...] = ()  # categories that differed among rows that were added up

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self.region_keys) or 1, len(self.dates)

    @cached_property
    def step(self) -> float:
        """The length of a period, in the clock's unit."""
        return usual_step(np.diff(self.dates))

    @property
    def days(self) -> float:
        """The length of a period; a week where there is no clock."""
        return round(self.step * self.clock.unit, 6) if self.clock else WEEK

    @property
    def region_keys(self) -> list[str]:
        return self.batch.levels[self.region].keys if self.region else []

    @cached_property
    def present(self) -> Mask:
        """As (regions, periods): where there is a cell."""
        return self.grid(np.ones(self.batch.size)) > 0

    def take(self, rows: Mask) -> "MarketCells":
        """Some of the cells, among the same regions and dates."""
        regions, periods = self.regions[rows], self.periods[rows]
        return replace(self, batch=self.batch.take(rows), regions=regions, periods=periods)

    def grid(self, values: Floats, rows: Mask | slice = slice(None)) -> Floats:
        """Values by row, in the last axis, as (…, regions, periods). Other cells are zero."""
        table = np.zeros((*values.shape[:-1], *self.shape))
        table[..., self.regions[rows], self.periods[rows]] = values
        return table

    def sizes(self, target: str, fitted: Mask) -> Floats:
        """Each region's mean target, over the mean of those means."""
        means = self.region_means(np.where(fitted, np.abs(self.batch.numbers[target]), np.nan))
        return np.maximum(means / means.mean(), MIN_SIZE) if means.any() else means + 1

    def region_means(self, values: Floats, rows: Mask | bool = True) -> Floats:
        """Each region's mean of its known values in these rows, or else the mean of all known."""
        known = np.isfinite(values)
        totals, counts = (
            np.bincount(self.regions, np.where(known & rows, x, 0), self.shape[0])
            for x in (values, 1)
        )
        overall = values[known].sum() / max(known.sum(), 1)
        return np.where(counts, totals / np.maximum(counts, 1), overall)

    def is_constant(self, name: str, within: Integers) -> bool:
        """Whether a column has one value in each of these groups of rows."""
        batch = self.batch
        values = batch.levels[name].codes if name in batch.levels else batch.numbers[name]
        _groups, first, own = np.unique(within, True, True)
        return bool(np.array_equal(values[first][own], values, equal_nan=True))

    def with_numbers(self, numbers: dict[str, Floats]) -> "MarketCells":
        """The same cells, with these columns added or replaced."""
        return replace(self, batch=replace(self.batch, numbers=self.batch.numbers | numbers))

    def by_period(self, values: Floats) -> Floats:
        """Values by row, added up over the regions."""
        totals: Floats = self.grid(values).sum(axis=-2)
        return totals


def as_cells(
    batch: Batch,
    clock: Clock | None,
    region: str | None,
    target: str,
    summed: Collection[str],
    *,
    drop: bool,
) -> MarketCells:
    """Rows that share a date and a region become one.

    The target and the `summed` columns are added up, and other numbers averaged. A row with no
    date or no region is refused, unless it is empty or may be dropped.
    """
    if not clock:
        order = np.arange(batch.size)
        return MarketCells(batch, None, None, 0 * order, order, order.astype(float), order)
    placed = _placed_rows(batch, clock.name, region, [] if drop else [target, *summed])
    batch, members = batch.take(placed), np.full(batch.size, -1)
    dates, periods = np.unique(batch.numbers[clock.name], return_inverse=True)
    regions, count = np.zeros(batch.size, np.int64), 1
    if region:
        batch = replace(batch, levels=batch.levels | {region: _sorted_levels(batch, region)})
        regions, count = batch.levels[region].codes.astype(np.int64), len(batch.levels[region].keys)
    if count > MAX_REGIONS or count * len(dates) > MAX_CELLS:
        raise FitlineError(
            _(
                "There are {regions:,} regions and {periods:,} periods. A media model takes at "
                "most {most_regions:,} regions, and {most:,} regions × periods. Add the rows up by "
                "day or week, or by larger regions."
            ),
            regions=count,
            periods=len(dates),
            most_regions=MAX_REGIONS,
            most=MAX_CELLS,
        )
    keys, first, cell = np.unique(regions * len(dates) + periods, True, True)
    one, members[placed] = replace(batch.take(first), start=0), cell
    cells = MarketCells(one, clock, region, *np.divmod(keys, len(dates)), dates, members)
    return cells if len(keys) == batch.size else _added_up(cells, batch, cell, target, summed)


def _added_up(
    cells: MarketCells, batch: Batch, cell: Integers, target: str, summed: Collection[str]
) -> MarketCells:
    one, numbers = cells.batch, {}
    same = {
        name: np.array_equal(one.numbers[name][cell], values, equal_nan=True)
        for name, values in batch.numbers.items()
    }
    # A join leaves the period's revenue on each campaign's row. Adding those would multiply it.
    differ = not all(same.get(name, True) for name in summed)
    many = batch.size >= REPEATS * one.size
    repeated = same.get(target, False) and (differ or not summed) and many
    for name, values in batch.numbers.items():
        adds = name in summed or (name == target and not repeated)
        if adds or not same[name]:
            counts = np.bincount(cell, ~np.isnan(values))
            totals = np.where(counts, np.bincount(cell, np.nan_to_num(values)), np.nan)
            numbers[name] = totals if adds else totals / np.maximum(counts, 1)
    mixed = [
        n for n, kept in one.levels.items() if (kept.codes[cell] != batch.levels[n].codes).any()
    ]
    return replace(
        cells,
        batch=replace(one, numbers=one.numbers | numbers, fingerprints=None),
        added=batch.size - one.size,
        repeated=repeated,
        mixed=tuple(mixed),
    )


def _placed_rows(batch: Batch, clock: str, region: str | None, needed: list[str]) -> Mask:
    """The rows that have a date and a region. Any other must lack all that is `needed`."""
    held = np.any([~np.isnan(batch.numbers[n]) for n in needed if n in batch.numbers], axis=0)
    lacking = {clock: ~np.isfinite(batch.numbers[clock])}
    if region:
        lacking[region] = batch.levels[region].codes < 0
    text = _(
        "Data row {row} has no {column!r}, so its spend has no place in time. Fill "
        "it in, or leave such rows out with {drop}."
    )
    for name, rows in lacking.items():
        refuse_rows(held & rows, text, column=name, drop=Option("missing", "drop"))
    placed: Mask = ~np.any(list(lacking.values()), axis=0)
    return placed


def refuse_rows(bad: Mask | bool, text: str, **values: object) -> None:
    """If any row of a whole table is `bad`, raise an error whose `{row}` is the first of them."""
    if np.any(bad):
        raise FitlineError(text, row=np.argmax(bad) + 1, **values)


def _sorted_levels(batch: Batch, name: str) -> Levels:
    """The levels that occur, in an order that does not depend on that of the rows."""
    codes, keys, labels = batch.levels[name]
    used = sorted(np.unique(codes).tolist(), key=lambda code: (len(keys[code]), keys[code]))
    renumbered = np.zeros(len(keys), np.int32)
    renumbered[used] = np.arange(len(used))
    return Levels(renumbered[codes], [keys[c] for c in used], [labels[c] for c in used])
