"""One pass over a table's parts: from chunks as they are spelled to typed batches."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.io.batch import Batch, Column
from fitline.io.cells.distinct import LevelReader
from fitline.io.cells.parsing import Reader, parse_frame
from fitline.io.conditions import Arithmetic
from fitline.io.hashing import Hashes, number_hashes, row_sums
from fitline.io.notes import Note
from fitline.io.part import TablePart
from fitline.io.sampling import RowSampler, cell_hashes

BATCH_ROWS = 250_000  # enough that Python's share of the work is small
BATCH_CELLS = 8_000_000  # 64 MB of floats, however wide the table is


@dataclass
class Pass:
    """What one pass reads, and what it carries from one part to the next."""

    columns: Mapping[str, Column]  # all of the table's
    names: list[str]  # those to read
    where: Arithmetic | None = None
    raw: bool = False  # keep each row's cells as they were spelled
    fingerprints: bool = False
    sampler: RowSampler | None = None
    parsed: Batch | None = None  # the whole table, if it has been parsed before
    levels: dict[str, LevelReader] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    rows: int = 0  # read so far

    def over(self, part: TablePart) -> Iterator[tuple[Batch, float]]:
        """The part's batches, each with the share of the part that has then been read."""
        filtering = self.where.columns if self.where else ()
        readers = part.bind(self.columns[name] for name in [*self.names, *filtering])
        whole = [column for column in self.columns.values() if not column.piece]
        hashed = part.bind(whole if self.sampler else self._telling.values())
        # Numbers are compared by value, however they are written.
        readers |= part.bind(c for c in self._telling.values() if c.kind == "number")
        used = [*readers.values(), *hashed.values()]
        fields = set(part.source.names) if self.raw else {reader.field for reader in used}
        text = fields if self.raw else {r.field for r in used if not r.is_plain}
        step = min(BATCH_ROWS, BATCH_CELLS // max(len(fields), 1))
        step, done = max(step, self.parsed.size) if self.parsed else step, 0.0
        for chunk in part.chunks(fields, fields - text):
            self.notes += [note.shifted(self.rows) for note in chunk.notes]
            cells = chunk.trusted
            for at in range(0, cells.height, step):
                batch = self._batch(cells.slice(at, step), readers, hashed)
                batch.raw = chunk.frame.slice(at, step) if self.raw else None
                batch.start, self.rows = self.rows, self.rows + batch.size
                yield batch, chunk.done - (chunk.done - done) * (1 - (at + batch.size) / len(cells))
            done = chunk.done

    @cached_property
    def _telling(self) -> Mapping[str, Column]:
        """The columns by which two rows are the same: all but those that only name a row."""
        telling = {n: c for n, c in self.columns.items() if not c.piece and c.tag in (None, "link")}
        return (telling or self.columns) if self.fingerprints else {}

    def _batch(
        self, frame: pl.DataFrame, readers: dict[str, Reader], hashed: dict[str, Reader]
    ) -> Batch:
        frame = frame.rechunk() if self.sampler else frame  # once, for all that follows
        full = self.parsed or parse_frame(frame, readers, self.levels)
        batch = full.select(self.names)
        if self.where:
            batch = batch.without(self.where.evaluate(full) != 1)
        if hashed:
            prints = self._hash(frame, hashed, full)
            batch.fingerprints = prints if self.fingerprints else None
        return batch

    def _hash(self, frame: pl.DataFrame, readers: dict[str, Reader], parsed: Batch) -> Hashes:
        """Offer the rows to the sampler as they are spelled, and return their fingerprints."""
        columns = {name: frame.get_column(reader.field) for name, reader in readers.items()}
        spelled, prints = row_sums(frame.height), row_sums(frame.height)
        for name, cells in columns.items():
            hashes, numbers = self._cell_hashes(name, cells)
            if self.sampler:
                spelled += hashes
                self.sampler.widen(name, numbers)
            if name in self._telling:
                column = readers[name].column
                is_as_read = cells.dtype.is_numeric() and not column.missing_codes
                by_value = column.kind == "number" and not is_as_read
                prints += number_hashes(name, parsed.numbers[name]) if by_value else hashes
        if self.sampler:
            self.sampler.add(pl.DataFrame(columns), spelled)
        return prints

    def _cell_hashes(self, name: str, cells: pl.Series) -> tuple[Hashes, Floats]:
        """Words that were just read as levels have been hashed already."""
        levels = self.levels.get(name)
        if levels and levels.only_words and cells.dtype == pl.String and not levels.column.piece:
            return levels.latest_hashes, np.empty(0)
        return cell_hashes(name, cells)

    def merged_levels(self) -> Note:
        """A note that names the categories in which several spellings were read as one level."""
        names = [
            name
            for name, reader in self.levels.items()
            if reader.has_merged and name in self.names and reader.column.kind == "category"
        ]
        return Note.naming("merged_levels", names)
