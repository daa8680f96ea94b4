"""One pass over a table's parts: from chunks as they are spelled to typed batches."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from fitline.io.batch import Batch, Column
from fitline.io.cells.distinct import LevelReader, as_floats
from fitline.io.cells.parsing import Reader, parse_frame
from fitline.io.conditions import Arithmetic
from fitline.io.hashing import Hashes, number_hashes, row_sums, text_hashes
from fitline.io.notes import Note
from fitline.io.part import Part, trusted
from fitline.io.sampling import Hashed, RowSampler
from fitline.io.sources.page import Chunk

BATCH_ROWS, BATCH_CELLS = 250_000, 8_000_000


@dataclass
class Pass:
    """What one pass reads, and what it carries from one part to the next."""

    columns: Mapping[str, Column]  # all of the table's
    names: list[str]  # those to read
    where: Arithmetic | None = None
    raw: bool = False
    fingerprints: bool = False
    sampler: RowSampler | None = None
    parsed: Batch | None = None  # the whole table, if it has been parsed before
    levels: dict[str, LevelReader] = field(default_factory=dict)

    def over(self, part: Part) -> Iterator[tuple[Chunk, Iterator[Batch]]]:
        filtering = self.where.columns if self.where else ()
        readers = part.bind(self.columns[name] for name in [*self.names, *filtering])
        hashed = part.bind(
            self.columns[n] for n in [*self._telling, *(self._whole if self.sampler else ())]
        )
        # Numbers are compared by value, however they are written.
        readers |= {n: hashed[n] for n in self._telling if hashed[n].column.kind == "number"}
        used = [*readers.values(), *hashed.values()]
        fields = set(part.source.names) if self.raw else {reader.field for reader in used}
        floats = set() if self.raw else fields - {r.field for r in used if not r.is_plain}
        step = min(BATCH_ROWS, BATCH_CELLS // max(len(fields), 1))

        def batches(chunk: Chunk) -> Iterator[Batch]:
            whole = trusted(chunk)
            size = whole.height if self.parsed else step
            for at in range(0, whole.height, max(size, 1)):
                frame = whole.slice(at, size) if whole.height > size else whole
                batch = self._batch(frame, readers, hashed)
                if self.raw:
                    batch.raw = chunk.frame.slice(at, size)
                yield batch

        return ((chunk, batches(chunk)) for chunk in part.chunks(fields, floats))

    @cached_property
    def _whole(self) -> dict[str, Column]:
        """The source's own columns, without the pieces of compound ones."""
        return {name: column for name, column in self.columns.items() if not column.piece}

    @cached_property
    def _telling(self) -> Mapping[str, Column]:
        """The columns by which two rows are the same: all but those that only name a row."""
        telling = {n: column for n, column in self._whole.items() if column.tag in (None, "link")}
        return (telling or self.columns) if self.fingerprints else {}

    def _batch(
        self, frame: pl.DataFrame, readers: dict[str, Reader], hashed: dict[str, Reader]
    ) -> Batch:
        if self.sampler:
            frame = _with_floats(frame.rechunk(), hashed.values())  # once, for all that follows
        full = self.parsed or parse_frame(frame, readers, self.levels)
        batch = full.select(self.names)
        if self.where:
            batch = batch.without(self.where.evaluate(full) != 1)
        if hashed:
            prints = self._hash(frame, hashed, full)
            batch.fingerprints = prints if self.fingerprints else None
        return batch

    def _hash(self, frame: pl.DataFrame, readers: dict[str, Reader], parsed: Batch) -> Hashes:
        """Offer the rows to the sampler, and give their fingerprints, from one hash of each cell.

        The two differ only in columns that name rows, or whose numbers are not plain.
        """
        columns = {name: frame.get_column(reader.field) for name, reader in readers.items()}
        shared, (sample, prints) = row_sums(frame.height), np.zeros((2, frame.height), np.uint64)
        for name, cells in columns.items():
            sampled = None
            if self.sampler and name in self._whole:
                words = name in parsed.levels and not self.levels[name].has_numbers
                sampled = self.sampler.hashed(name, cells, words)
            if name in self._telling:
                if sampled and _is_fingerprint(sampled, readers[name], cells):
                    shared += sampled.hashes
                    continue
                prints += _fingerprint(name, cells, parsed, readers[name])
            if sampled:
                sample += sampled.hashes
        if self.sampler:
            self.sampler.add(pl.DataFrame({n: columns[n] for n in self._whole}), shared + sample)
        return shared + prints

    def notes(self) -> list[Note]:
        names = tuple(
            name
            for name, reader in self.levels.items()
            if reader.merged_spellings and name in self.names and reader.column.kind == "category"
        )
        return [Note("merged_levels", len(names), names=names)] if names else []


def _with_floats(frame: pl.DataFrame, readers: Iterable[Reader]) -> pl.DataFrame:
    """The frame, with floats for each column of plain numbers that holds nothing else."""
    given = (frame.get_column(reader.field) for reader in readers if reader.is_plain)
    others = (c for c in given if c.dtype == pl.String or c.dtype.is_integer())
    floats = [cells for cells in map(as_floats, others) if cells is not None]
    return frame.with_columns(floats) if floats else frame


def _fingerprint(name: str, cells: pl.Series, parsed: Batch, reader: Reader) -> Hashes:
    """A hash of each cell: of a number's value, and of anything else's text."""
    if reader.column.kind == "number":
        return number_hashes(name, parsed.numbers[name])
    return text_hashes(name, cells if cells.dtype.is_temporal() else cells.cast(pl.String))


def _is_fingerprint(sampled: Hashed, reader: Reader, cells: pl.Series) -> bool:
    """Whether the sampler's hashes of these cells are what `_fingerprint` would give."""
    if reader.column.kind == "number":
        return sampled.is_plain and reader.is_plain and not reader.column.missing_codes
    return sampled.numbers is None and not cells.has_nulls()
