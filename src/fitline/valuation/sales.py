"""Searching a file of sales for those most like one home."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.design.sketch import Marks, row_marks
from fitline.errors import FitlineError, listing
from fitline.io.batch import Batch
from fitline.io.names import locate
from fitline.io.table import Table, open_table
from fitline.messages import _
from fitline.model.effects import Attribute, Row, batch_of, row_of
from fitline.model.model import Model
from fitline.settings import Settings
from fitline.valuation.likeness import Likeness, Position

Until = tuple[str, float] | None  # a date column, and the last date to take
HELD_CELLS = 5_000_000  # a larger file is read again for each home
MAX_LABELS = 3


class Sale(NamedTuple):
    distance: float
    row: int  # in the file's data, from 1
    price: float
    home: Row
    labels: dict[str, str]  # what names it in the file, such as an address


@dataclass(frozen=True, eq=False)
class Pool:
    """One batch of sales, ready to be searched."""

    batch: Batch
    usable: Integers  # the places of the rows that have a price and repeat no earlier one here
    marks: Marks
    positions: dict[Attribute, Position]


class Sales:
    def __init__(self, model: Model, likeness: Likeness, data: Any, reading: Settings) -> None:
        self.model, self.likeness = model, likeness
        whole = open_table(data, reading)
        self.table = with_model_columns(model, whole)
        used = {locate(column, whole.columns) for column in self.table.columns.values()}
        self.labels = [
            name
            for name, column in whole.columns.items()
            if (column.kind in ("text", "date") or column.tag == "identifier")
            and not (name in used or column.piece or column.tag in ("link", "row_number"))
        ][:MAX_LABELS]
        self._held: list[Pool] | None = None

    def nearest(
        self, home: Row, known: dict[Attribute, float], count: int, until: Until
    ) -> list[Sale]:
        """The nearest sales, each once. `known` is as for `Likeness.distances`."""
        ours = self.likeness.positions(batch_of(self.model, [home]))
        found: dict[int, Sale] = {}
        for pool in self._pools():
            indices = pool.usable
            if until:
                indices = indices[~(pool.batch.numbers[until[0]][indices] > until[1])]
            distances = self.likeness.distances(pool.positions, ours, known, pool.batch.size)
            for index in indices[_smallest(distances[indices], count)].tolist():
                sale = self._sale(pool.batch, index, float(distances[index]))
                found.setdefault(int(pool.marks[index]), sale)
            found = dict(sorted(found.items(), key=lambda item: item[1][:2])[:count])
        return list(found.values())

    def _sale(self, batch: Batch, index: int, distance: float) -> Sale:
        cells = {} if batch.raw is None else batch.raw.row(index, named=True)
        labels = {name: str(cell) for name, cell in cells.items() if cell}
        price = float(batch.numbers[self.model.target][index])
        home = row_of(self.model, batch, index)
        return Sale(distance, batch.start + index + 1, price, home, labels)

    def _pools(self) -> Iterator[Pool]:
        if self._held is not None:
            yield from self._held
            return
        held: list[Pool] | None = []
        usable = 0
        for batch in self.table.batches(self.table.columns, raw=bool(self.labels)):
            pool = self._pool(batch)
            usable += len(pool.usable)
            small = (batch.start + batch.size) * len(self.table.columns) <= HELD_CELLS
            held = [*held, pool] if small and held is not None else None
            yield pool
        if not usable:
            raise no_prices(self.model, self.table)
        self._held = held

    def _pool(self, batch: Batch) -> Pool:
        marks, prices = row_marks(self.model.design, batch), batch.numbers[self.model.target]
        first = np.sort(np.unique(marks, return_index=True)[1])
        usable = first[(prices[first] > 0) & np.isfinite(prices[first])]
        if batch.raw is not None:  # of several files, one may lack a label
            present = [name for name in self.labels if name in batch.raw.columns]
            batch = replace(batch, raw=batch.raw.select(present) if present else None)
        return Pool(batch, usable, marks, self.likeness.positions(batch))


def with_model_columns(model: Model, table: Table, *others: str) -> Table:
    """The table, read as the model read its own, and with the `others` as the table reads them."""
    columns = [model.design.target, *model.design.columns]
    if absent := dict.fromkeys(c.origin for c in columns if not locate(c, table.columns)):
        raise FitlineError(
            _(
                "{file} lacks columns that the model needs: {absent}. It has {present}. "
                "Use sales with the columns that the model was fitted on, or rename them."
            ).format(file=table.name, absent=listing(absent), present=listing(table.columns))
        )
    return open_table(table, columns=[*map(table.column, others), *columns])


def no_prices(model: Model, table: Table) -> FitlineError:
    return FitlineError(
        _("{file} has no sale whose {target!r} is a number above zero. Check that column.").format(
            file=table.name, target=model.target
        )
    )


def _smallest(distances: Floats, count: int) -> Integers:
    """The places of the smallest values; among equal ones, the first."""
    if len(distances) <= count:
        return np.arange(len(distances))
    near = np.flatnonzero(distances <= np.partition(distances, count)[count])
    return near[np.argsort(distances[near], kind="stable")[:count]]
