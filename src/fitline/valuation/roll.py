"""Valuing every parcel of a roll as of one day."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitline.applications import OVERRULES
from fitline.arrays import Floats, Integers
from fitline.data.new_rows import absent_notes, new_batches, open_new_rows
from fitline.data.tensors import index_of_frame
from fitline.data.threads import in_threads
from fitline.design.block import is_missing
from fitline.errors import FitlineError
from fitline.formatting import amount
from fitline.io.batch import Batch, date_text
from fitline.io.cells.typed import read_values
from fitline.io.inputs import open_table
from fitline.io.names import free_prefix
from fitline.io.notation import Notation
from fitline.io.table import Table
from fitline.messages import _
from fitline.methods.options import reading_from
from fitline.model.effects import scores
from fitline.model.flags import explain_flag
from fitline.model.inputs import optional_columns
from fitline.model.model import Model
from fitline.model.new_rows import can_assume, predict_rows
from fitline.model.prediction import Predictions, Request
from fitline.model.results.table import Cells
from fitline.settings import Settings
from fitline.valuation.appraisal import Valuer, check_count, need_sales
from fitline.valuation.attribution import as_scores
from fitline.valuation.home import read_date, with_columns
from fitline.valuation.likeness import distance, in_degrees
from fitline.valuation.records import roles_of, sale_date
from fitline.valuation.sales import label_cells, label_columns
from fitline.valuation.tables import SavedTable

PART_ROWS = 5_000  # parcels that one thread values at a time
SHOWN_ROWS = 10  # when a roll is printed


@dataclass(frozen=True, eq=False, repr=False)
class Roll(SavedTable):
    """One entry for each parcel, in order; NaN where there is no value."""

    names_rows = False

    date: str | None  # ISO; None if the model knows no dates
    rows: Integers  # in the roll's data, from 1
    parcels: pl.DataFrame  # as they were read
    labels: list[str]  # the columns that name a parcel
    predictions: Predictions
    comparables: list[pl.DataFrame] | None  # each parcel's first, its second, and so on
    notation: Notation  # how the roll writes its numbers and dates
    change: Floats | None = None  # from the old assessment, as a share of it, if the roll has one
    remarks: Sequence[str] = ()  # on the date, and on what reading skipped or repaired
    index: Any = None

    def __len__(self) -> int:
        return len(self.predictions)

    @property
    def value(self) -> Any:
        return self.predictions.prediction

    @property
    def lower(self) -> Any:
        return self.predictions.lower

    @property
    def upper(self) -> Any:
        return self.predictions.upper

    @property
    def flags(self) -> list[list[str]]:
        return self.predictions.flags

    @classmethod
    def joined(cls, parts: Sequence["Roll"]) -> "Roll":
        ranks = zip(*(part.comparables or () for part in parts), strict=True)
        changes = [part.change for part in parts if part.change is not None]
        return replace(
            parts[0],
            rows=np.concatenate([part.rows for part in parts]),
            parcels=pl.concat([part.parcels for part in parts], how="diagonal_relaxed"),
            predictions=Predictions.joined([part.predictions for part in parts]),
            comparables=[pl.concat(rank) for rank in ranks] or None,
            change=np.concatenate(changes) if changes else None,
            remarks=parts[-1].remarks,
        )

    def frame(self) -> pl.DataFrame:
        """The roll's own columns, then the figures, and then each comparable sale."""
        flags = pl.Series(["; ".join(own) or None for own in self.flags], dtype=pl.String)
        added = self._figures().with_columns(flags=flags)
        for rank, sales in enumerate(self.comparables or (), 1):
            cells = list(sales["labels"].struct.unnest()) if "labels" in sales.columns else []
            for column in (*cells, *sales.drop("labels", strict=False)):
                added = added.with_columns(column.alias(f"comparable_{rank}_{column.name}"))
        prefix = free_prefix(added.columns, self.parcels.columns)
        return self.parcels.with_columns(column.alias(prefix + column.name) for column in added)

    def to_list(self) -> list[dict[str, Any]]:
        """What `fitline value --roll --json` prints."""
        cells = label_cells(self.parcels, self.labels)
        names = [{}] * len(self) if cells is None else cells.to_dicts()
        records = zip(
            self.rows.tolist(), names, self._figures().to_dicts(), self.flags, strict=True
        )
        parcels = [
            {"row": row, "labels": labels, **figures, "flags": flags}
            for row, labels, figures, flags in records
        ]
        ranks = (sales.to_dicts() for sales in self.comparables or ())
        for parcel, sales in zip(parcels, zip(*ranks, strict=True), strict=False):
            parcel["comparables"] = [{"labels": {}} | sale for sale in sales if sale["row"]]
        return parcels

    def notes(self) -> list[str]:
        return list(self.remarks)

    def cells(self) -> Cells:
        rows = [[_("Data row"), _("Value"), _("Lower"), _("Upper")]]
        for at in range(min(len(self), SHOWN_ROWS)):
            figures = (amount(float(part[at])) for part in (self.value, self.lower, self.upper))
            rows.append([str(self.rows[at]), *figures])
        if self.change is not None:
            shares = self.change[:SHOWN_ROWS]
            changes = [_("Change"), *("" if np.isnan(n) else f"{n:+.1%}" for n in shares)]
            rows = [[*row, cell] for row, cell in zip(rows, changes, strict=True)]
        return rows + [["…"] + [""] * (len(rows[0]) - 1)] * (len(self) > SHOWN_ROWS)

    def _figures(self) -> pl.DataFrame:
        figures = {name: getattr(self, name) for name in ("value", "lower", "upper")}
        if self.change is not None:
            figures["change"] = self.change.round(4)
        frame = pl.DataFrame(figures, nan_to_null=True)
        if self.date:
            frame = frame.with_columns(as_of=pl.lit(self.date))
        if self.comparables:
            adjusted = pl.concat_list(pl.lit(sales["adjusted_price"]) for sales in self.comparables)
            frame = frame.with_columns(median_adjusted_price=adjusted.list.median())
        return frame


def value_roll(model: Model, roll: Any, sales: Any = None, **options: Any) -> Roll:
    """Value each row of the file or table `roll` as of one day, whatever sale dates it holds.

    sales: a file or table in which to find each parcel's comparable sales.
    date: the day; by default, that of the model's latest sale.
    level, comparables: the coverage of the intervals, and how many sales each parcel gets.
    screen, keep_rows, drop_rows: overrule the screening of the sales, as in `fit`.

    The options for reading apply to both files, but `where` picks parcels alone.
    """
    valued, index = (
        Roll.joined(list(roll_parts(model, roll, sales, **options))),
        index_of_frame(roll),
    )
    return valued if index is None else replace(valued, index=index[valued.rows - 1])


def roll_parts(
    model: Model,
    roll: Any,
    sales: Any = None,
    *,
    date: object = None,
    level: float = 0.95,
    comparables: int = 5,
    **reading: Any,
) -> Iterator[Roll]:
    """As `value_roll`, a few thousand parcels at a time, so that a roll of any length fits."""
    request, clock, search = Request(level), sale_date(model), None
    overrules = {name: reading.pop(name, None) for name in OVERRULES}
    check_count(comparables)
    until = read_date(model, date)
    settings = replace(reading_from(reading), every_row=True)
    whole = _open_roll(roll, settings, model.features[clock].column.origin if clock else None)
    # A parcel is valued as one `sale` on the day and at arm's length, however it last sold.
    roles = roles_of(model)
    own = (c for c in model.design.columns if c.name not in (clock, *roles.arms_length))
    sale = read_values([model.features[n].column for n in roles.arms_length], roles.arms_length)
    undated, assessed = replace(model.design, columns=tuple(own)), roles.assessed
    optional = [*optional_columns(model), *filter(None, [assessed])]
    table = open_new_rows(undated, whole, settings, optional, partial(can_assume, model))
    labels, notation = label_columns(model, whole), table.notation()
    if sales is None:
        need_sales(**overrules)
    else:
        valuer = Valuer(model, sales, **overrules, **reading | {"where": None})
        search = _Comparer(valuer, until, comparables)

    as_of, projected, notes = None, f"outside_range:{clock}", list[str]()
    if clock:
        span = model.column_stats.extents[clock]
        today = until or span.high
        as_of, sale.numbers[clock] = date_text(today), np.array([today])
        if not span.low <= today <= span.high:
            notes.append(explain_flag(model, projected))

    def valued(batch: Batch, rows: Integers) -> Roll:
        raw = batch.raw
        assert raw is not None
        # A row with no values gets no date or terms either, and so no value.
        blank = np.full(batch.size, bool(undated.columns))
        for column in undated.columns:
            blank &= is_missing(batch, column.name)
        batch = with_columns(batch, sale.take(np.zeros(batch.size, int)).without(blank))
        predictions = predict_rows(model, batch, request)
        predictions.marks.pop(projected, None)  # on every parcel, it would hide those to review
        found = search.ranks(batch, predictions.prediction) if search else None
        old = batch.numbers.get(assessed.name) if assessed else None
        change = (
            None if old is None else predictions.prediction / np.where(old > 0, old, np.nan) - 1
        )
        return Roll(as_of, rows, raw, labels, predictions, found, notation, change)

    # What reading skipped is known only at the end, so the last part waits for it.
    results = in_threads(
        partial(valued, *part) for part in _parts(new_batches(undated, table, raw=True))
    )
    if (last := next(results, None)) is None:
        raise FitlineError(_("{file} has no parcel to value."), file=table.name)
    for result in results:
        yield last
        last = result
    notes += [note.describe() for note in (*table.notes, *absent_notes(undated, table))]
    yield replace(last, remarks=notes)


class _Comparer:
    """Finds each parcel's comparable sales, and adjusts their prices to it."""

    def __init__(self, valuer: Valuer, until: float | None, count: int) -> None:
        assert valuer.search
        self.search, self.lines, self.count = valuer.search, valuer.lines, count
        sales, offered = self.search.sales, self.search.sold_by(until)
        self.residuals = as_scores(valuer.model.design, sales.screening.prices).copy()
        self.residuals[offered] -= self.search.fitted(offered)
        self.tree = self.search.tree(offered[np.isfinite(self.residuals[offered])])
        cells = pl.DataFrame({"price": sales.screening.prices}).with_row_index("row", 1)
        if sales.labels.width:
            cells.insert_column(1, sales.labels.to_struct("labels"))
        if self.lines.date:
            days, codes = np.unique(sales.batch.numbers[self.lines.date], return_inverse=True)
            texts = [date_text(day) if np.isfinite(day) else None for day in days]
            cells = cells.with_columns(date=pl.Series(texts, dtype=pl.String)[codes])
        self.cells = pl.concat([cells, cells.clear(1)])  # index -1, for no sale, gives nulls

    def ranks(self, homes: Batch, values: Floats) -> list[pl.DataFrame]:
        """For each rank, return a row for each home: its sale of that rank, or nulls."""
        model, pair, ranks = self.lines.model, self.lines.coordinates, []
        wanted = self.search.wanted(homes, pl.DataFrame(homes.raw), values, self.lines.size)
        own = scores(model, homes)
        for picks in self.search.for_roll(wanted, self.tree, self.count).T:
            figures = {"adjusted_price": model.design.restore(own + self.residuals[picks])}
            if pair:
                theirs = {name: self.search.sales.batch.numbers[name][picks] for name in pair}
                apart = distance(pair, homes.numbers, theirs)
                figures["kilometres"] = np.where(in_degrees(pair, homes.numbers), apart, np.nan)
            found = {name: np.where(picks < 0, np.nan, v) for name, v in figures.items()}
            ranks.append(self.cells[picks].hstack(pl.DataFrame(found, nan_to_null=True)))
        return ranks


def _open_roll(roll: Any, settings: Settings, date: str | None) -> Table:
    """The sale dates are ignored, so ones that cannot be read are taken as text."""
    try:
        return open_table(roll, settings)
    except FitlineError:
        if date and not settings.where:
            with suppress(FitlineError):
                types = {**(settings.types or {}), date: "text"}
                return open_table(roll, replace(settings, types=types))
        raise


def _parts(batches: Iterator[Batch]) -> Iterator[tuple[Batch, Integers]]:
    """The parcels that no condition excludes, with their data rows."""
    for batch in batches:
        wanted = np.arange(batch.size)
        wanted = wanted if batch.excluded is None else wanted[~batch.excluded]
        for at in range(0, len(wanted), PART_ROWS):
            part = wanted[at : at + PART_ROWS]
            yield batch.take(part), batch.start + part + 1
