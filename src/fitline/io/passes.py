"""One pass over a table's parts: from chunks as they are spelled to typed batches."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from fitline.io.batch import Batch, Column
from fitline.io.cells.distinct import LevelReader
from fitline.io.cells.parsing import Reader, parse_frame
from fitline.io.conditions import Arithmetic
from fitline.io.notes import Note
from fitline.io.part import Part, trusted
from fitline.io.sampling import Hashed, Hashes, RowSampler, cell_hashes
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
    def _whole(self) -> list[str]:
        """The source's own columns, without the pieces of compound ones."""
        return [name for name, column in self.columns.items() if not column.piece]

    @cached_property
    def _telling(self) -> list[str]:
        """The columns by which two rows are the same: all but those that only name a row."""
        telling = [n for n in self._whole if self.columns[n].tag in (None, "link")]
        return (telling or list(self.columns)) if self.fingerprints else []

    def _batch(
        self, frame: pl.DataFrame, readers: dict[str, Reader], hashed: dict[str, Reader]
    ) -> Batch:
        if self.sampler:
            frame = frame.rechunk()  # once, and not for each of the hash, the sample and the parse
        cells = {name: frame.get_column(reader.field) for name, reader in hashed.items()}
        hashes: dict[str, Hashed] = {}
        if self.sampler:
            hashes = {name: Hashed.of(name, cells[name]) for name in self._whole}
            cast = {  # what was cast to be hashed need not be cast again
                name: found.numbers
                for name, found in hashes.items()
                if found.is_plain and hashed[name].is_plain and cells[name].dtype != pl.Float64
            }
            frame = frame.with_columns(cast.values()) if cast else frame
            self.sampler.add(pl.DataFrame({n: cast.get(n, cells[n]) for n in hashes}), hashes)
        full = self.parsed or parse_frame(frame, readers, self.levels)
        batch = full.select(self.names)
        if self.where:
            batch = batch.without(self.where.evaluate(full) != 1)
        if self.fingerprints:
            batch.fingerprints = np.zeros(frame.height, np.uint64)
            for name in self._telling:
                found = hashes.get(name)
                batch.fingerprints += _fingerprint(name, hashed[name], cells[name], found, full)
        return batch

    def notes(self) -> list[Note]:
        names = tuple(
            name
            for name, reader in self.levels.items()
            if reader.merged_spellings and name in self.names and reader.column.kind == "category"
        )
        return [Note("merged_levels", len(names), names=names)] if names else []


def _fingerprint(
    name: str, reader: Reader, cells: pl.Series, hashed: Hashed | None, batch: Batch
) -> Hashes:
    """A hash of each cell: of a number's value, and of anything else's text."""
    if reader.column.kind == "number":
        if hashed and hashed.is_plain and reader.is_plain and not reader.column.missing_codes:
            return hashed.hashes
        return cell_hashes(name, pl.Series(batch.numbers[name], nan_to_null=True))
    if hashed and hashed.numbers is None and not cells.has_nulls():
        return hashed.hashes
    return cell_hashes(name, cells if cells.dtype.is_temporal() else cells.cast(pl.String))
