"""A file of sales: screened once, then searched for those most like one home."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fitline.arrays import Floats, Integers, Mask
from fitline.data.sampling import sample_batches
from fitline.data.threads import in_threads
from fitline.design.sketch import Marks, row_marks
from fitline.errors import FitlineError
from fitline.io.batch import Batch
from fitline.io.inputs import open_table
from fitline.io.names import locate
from fitline.io.table import Table
from fitline.messages import _
from fitline.model.effects import Attribute, Row, batch_of, row_of
from fitline.model.inputs import optional_columns
from fitline.model.model import Model
from fitline.settings import Settings
from fitline.valuation.likeness import Likeness, Position
from fitline.valuation.options import SaleOptions
from fitline.valuation.screened import no_prices, screening_for, with_model_columns
from fitline.valuation.screening.rule import is_priced

Until = tuple[str, float] | None  # a date column, and the last date to take
HELD_CELLS = 25_000_000  # a larger file is read again for each home
MAX_LABELS = 3
SAMPLE_ROWS = 20_000


class Sale(NamedTuple):
    row: int  # in the file's data, from 1
    price: float
    home: Row
    labels: dict[str, str]  # what names it in the file, such as an address
    score: float  # the model's value of it on its own date, on the fitted scale


@dataclass(frozen=True, eq=False)
class Pool:
    """Some of the sales, ready to be searched. `batch.raw` holds their labels."""

    batch: Batch
    rows: Integers  # in the file's data, from 1
    marks: Marks
    usable: Mask  # market sales that repeat no earlier row here
    positions: dict[Attribute, Position]

    def take(self, indices: Integers) -> "Pool":
        positions = {a: tuple(x[indices] for x in axes) for a, axes in self.positions.items()}
        parts = (self.rows[indices], self.marks[indices], self.usable[indices])
        return Pool(self.batch.take(indices), *parts, positions)

    @classmethod
    def joined(cls, pools: Sequence["Pool"]) -> "Pool":
        """One pool, in which only the first of equal rows is usable."""
        rows, marks, usable = (
            np.concatenate([getattr(pool, name) for pool in pools])
            for name in ("rows", "marks", "usable")
        )
        positions = {
            a: tuple(map(np.concatenate, zip(*(p.positions[a] for p in pools), strict=True)))
            for a in pools[0].positions
        }
        labels = [pool.batch.raw for pool in pools if pool.batch.raw is not None]
        batch = Batch.joined([pool.batch for pool in pools])
        batch = replace(batch, raw=pl.concat(labels) if labels else None)
        return cls(batch, rows, marks, _first_of(marks, usable), positions)

    def sold_by(self, until: Until) -> Mask:
        return self.usable & ~(self.batch.numbers[until[0]] > until[1]) if until else self.usable

    def sale(self, model: Model, index: int, score: float) -> Sale:
        cells = {} if self.batch.raw is None else self.batch.raw.row(index, named=True)
        labels = {name: cell for name, cell in cells.items() if cell}
        price = float(self.batch.numbers[model.target][index])
        return Sale(int(self.rows[index]), price, row_of(model, self.batch, index), labels, score)


class Sales:
    """The file's market sales, held in memory if they are few enough."""

    def __init__(
        self, model: Model, likeness: Likeness, data: Any, reading: Settings, options: SaleOptions
    ) -> None:
        self.model, self.likeness = model, likeness
        whole = open_table(data, reading)
        self.table = with_model_columns(model, whole)
        self.labels = label_columns(model, whole)
        self.identifiers = [n for n in self.labels if whole.columns[n].kind != "date"]
        self._batches: list[Batch] | None = None
        self.screening = screening_for(model, self.table, self._read, options)
        self.count = self.table.count_rows()
        self._held: list[Pool] | None = None
        if self._batches is not None:
            self._held, self._batches = list(self.pools()), None
        drawn = sample_batches(self._usable(), SAMPLE_ROWS, 0)
        if not drawn:
            raise no_prices(model.target, self.table)
        self.sample = drawn.batch.take(np.argsort(drawn.indices))  # in an order that is random

    def shortlist(
        self,
        home: Row,
        count: int,
        until: Until,
        rejected: Collection[int],
        assumed: list[Attribute],
    ) -> Pool:
        """The nearest sales, the nearest first."""
        ours = self.likeness.positions(batch_of(self.model, [home]))
        parts, distances = [], []
        for pool in self.pools():
            indices = np.flatnonzero(pool.sold_by(until) & ~np.isin(pool.rows, list(rejected)))
            apart = self.likeness.distances(pool.positions, ours, pool.batch.size, assumed)[indices]
            nearest = _smallest(apart, count)
            parts.append(pool.take(indices[nearest]))
            distances.append(apart[nearest])
        if len(parts) == 1:
            return parts[0]
        found = Pool.joined(parts)
        order = np.argsort(np.concatenate(distances), kind="stable")
        return found.take(order[found.usable[order]][:count])

    def chosen(self, rows: Sequence[int]) -> Pool:
        """These rows, screened or not, in this order."""
        found = Pool.joined([p.take(np.flatnonzero(np.isin(p.rows, rows))) for p in self.pools()])
        return found.take(np.searchsorted(found.rows, rows))

    def are_of(self, pool: Pool, cells: Mapping[str, str]) -> Mask:
        """Which sales are of the home that these cells name."""
        same = np.zeros(pool.batch.size, bool)
        for name in cells.keys() & self.identifiers:
            assert pool.batch.raw is not None
            same |= label_keys(pool.batch.raw[name]) == label_keys(pl.Series([cells[name]]))
        return same

    def check_rows(self, rows: Collection[int]) -> None:
        for row in rows:
            if not 1 <= row <= self.count:
                raise FitlineError(
                    _("There is no sale in row {row:,}. {file} has data rows 1 to {rows:,}."),
                    row=row,
                    file=self.table.name,
                    rows=self.count,
                )

    def pools(self) -> Iterator[Pool]:
        if self._held is not None:
            return iter(self._held)
        return in_threads(partial(self._pool, batch) for batch in self._read())

    def _pool(self, batch: Batch) -> Pool:
        indices = np.arange(batch.start, batch.start + batch.size)
        marks, prices = row_marks(self.model.design, batch), batch.numbers[self.model.target]
        usable = _first_of(marks, is_priced(prices) & ~self.screening.excludes(indices))
        return Pool(batch, indices + 1, marks, usable, self.likeness.positions(batch))

    def _usable(self) -> Iterator[tuple[Batch, Integers]]:
        for pool in self.pools():
            plain = pool.batch.select(self.table.columns)
            yield plain.take(pool.usable), pool.marks[pool.usable]

    def _read(self) -> Iterator[Batch]:
        """A pass over the file, or over its batches if they were few enough to hold."""
        if self._batches is not None:
            yield from self._batches
            return
        held: list[Batch] | None = []
        for read in self.table.batches(self.table.columns, raw=bool(self.labels)):
            batch = replace(read, raw=label_cells(read.raw, self.labels))
            small = (batch.start + batch.size) * len(self.table.columns) <= HELD_CELLS
            held = [*held, batch] if small and held is not None else None
            yield batch
        self._batches = held


def label_columns(model: Model, table: Table) -> list[str]:
    """The columns that name a row, such as an address, and that the model does not use."""
    used = {locate(column, table.columns) for column in model.design.needed}
    parcel = [locate(column, table.columns) for column in optional_columns(model)]
    parcel += [n for n in model.table_schema.named("identifier") if n in table.columns]
    others = [
        name
        for name, column in table.columns.items()
        if (column.kind in ("text", "date") or column.tag == "identifier")
        and not (name in used or column.piece or column.tag in ("link", "row_number"))
    ]
    return list(dict.fromkeys(filter(None, parcel + others)))[:MAX_LABELS]


def label_cells(raw: pl.DataFrame | None, names: list[str]) -> pl.DataFrame | None:
    """These columns as text. Of several files, one may lack a column."""
    if raw is None or not names:
        return None
    blank = pl.repeat(None, raw.height, dtype=pl.String, eager=True)
    return pl.DataFrame({n: _as_text(raw[n]) if n in raw.columns else blank for n in names})


def _as_text(cells: pl.Series) -> pl.Series:
    """A whole number that was read as a float is written without its ".0"."""
    texts = cells.cast(pl.String)
    return texts.str.strip_suffix(".0") if cells.dtype.is_float() else texts.str.strip_chars()


def label_keys(cells: pl.Series) -> Floats:
    """Numbers that are equal for equal labels, whatever their case; NaN for a blank."""
    texts = _as_text(cells).str.to_lowercase().str.strip_chars_start("0")
    return np.where((texts.fill_null("") == "").to_numpy(), np.nan, texts.hash().to_numpy())


def _first_of(marks: Marks, usable: Mask) -> Mask:
    indices, first = np.flatnonzero(usable), np.zeros(len(marks), bool)
    first[indices[np.unique(marks[indices], return_index=True)[1]]] = True
    return first


def _smallest(distances: Floats, count: int) -> Integers:
    """The indices of the smallest values, in order; among equal ones, the first."""
    near = np.arange(len(distances))
    if len(distances) > count:
        near = np.flatnonzero(distances <= np.partition(distances, count)[count])
    return near[np.argsort(distances[near], kind="stable")[:count]]
