"""A table that can be read again and again, in typed batches, in bounded memory."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl

from fitline.errors import FitlineError, listing
from fitline.io.batch import Batch, Column
from fitline.io.cells.distinct import LevelReader
from fitline.io.cells.parsing import Reader, parse_frame
from fitline.io.names import find_name, no_such_column
from fitline.io.notes import Note, merge_notes
from fitline.io.part import SAMPLE_ROWS as SAMPLE_ROWS
from fitline.io.part import Part, sample_rows, trusted
from fitline.io.schema.kinds import settle_columns
from fitline.io.sources.files import File, find_files, named_paths
from fitline.io.sources.frames import HeldFrame, to_frame
from fitline.io.sources.page import Chunk
from fitline.messages import _
from fitline.settings import Settings

BATCH_ROWS, BATCH_CELLS = 250_000, 8_000_000


class Table:
    """Made by `open_table`."""

    def __init__(self, name: str, parts: list[Part], columns: dict[str, Column]) -> None:
        self.name, self.columns, self._parts = name, columns, parts
        self._notes: tuple[Note, ...] | None = None
        self._rows: int | None = None

    def column(self, name: str) -> Column:
        found = find_name(name, self.columns) or find_name(f"column{name}", self.columns)
        if found is None:
            raise no_such_column(self.name, name, self.columns, self._parts[0].source.encoding)
        return self.columns[found]

    @property
    def notes(self) -> tuple[Note, ...]:
        """What was skipped or repaired: in the first rows, or in all once they have been read."""
        return self._parts[0].head[0].notes if self._notes is None else self._notes

    @property
    def sample(self) -> Batch:
        """The first rows, with every column."""
        return self._sample[0]

    @property
    def complete(self) -> bool:
        """Whether the sample is the whole table."""
        return self._sample[1]

    @cached_property
    def _sample(self) -> tuple[Batch, bool]:
        most = sample_rows(len(self.columns))
        batches: list[Batch] = []
        for part in self._parts:
            (head, whole), readers = part.head, part.bind(self.columns.values())
            batches.append(parse_frame(trusted(head), readers))
            if part is not self._parts[0]:
                part.forget()
            if not whole or sum(batch.size for batch in batches) >= most:
                break
        return Batch.joined(batches), whole and len(batches) == len(self._parts)

    def batches(
        self,
        names: Iterable[str],
        *,
        raw: bool = False,
        fingerprints: bool = False,
        progress: Callable[[float], None] | None = None,
    ) -> Iterator[Batch]:
        """One pass over the rows, with these columns. No batch is empty."""
        columns = [self.column(name) for name in names]
        sizes = np.array([getattr(part.origin, "size", 0) + 1 for part in self._parts], float)
        shares, start = sizes / sizes.sum(), 0
        notes: list[Note] = []
        for index, part in enumerate(self._parts):
            before, done = shares[:index].sum(), 0.0
            for chunk, batches in self._read(part, columns, raw, fingerprints):
                notes += [note.shifted(start) for note in chunk.notes]
                first = start
                for batch in batches:
                    batch.start, start = start, start + batch.size
                    yield batch
                    if progress:
                        now = done + (chunk.done - done) * (start - first) / chunk.frame.height
                        progress(min(float(before + shares[index] * now), 1.0))
                done = chunk.done
            if index:
                notes += self._extra_columns(part)
                part.forget()
        self._notes, self._rows = merge_notes(notes), start

    def _read(
        self, part: Part, columns: list[Column], raw: bool, fingerprints: bool
    ) -> Iterator[tuple[Chunk, Iterator[Batch]]]:
        readers = part.bind(columns)
        hashed = part.bind(self._telling_columns() if fingerprints else [])
        # Numbers are hashed by value, since the same cell may arrive as text or as a float.
        parsed = readers | {name: r for name, r in hashed.items() if r.column.kind == "number"}
        used = [*readers.values(), *hashed.values()]
        fields = set(part.source.names) if raw else {reader.field for reader in used}
        floats = set() if raw else fields - {r.field for r in used if not r.is_plain}
        step = min(BATCH_ROWS, BATCH_CELLS // max(len(fields), 1))
        held = len(self._parts) == 1 and "_sample" in vars(self) and self.complete
        met: dict[str, LevelReader] = {}

        def batches(chunk: Chunk) -> Iterator[Batch]:
            whole = trusted(chunk)
            size = whole.height if held else step
            for at in range(0, whole.height, max(size, 1)):
                frame = whole.slice(at, size) if whole.height > size else whole
                full = self.sample if held else parse_frame(frame, parsed, met)
                batch = full.select(readers)
                if raw:
                    batch.raw = chunk.frame.slice(at, size)
                if fingerprints:
                    batch.fingerprints = _fingerprints(frame, full, hashed)
                yield batch

        return ((chunk, batches(chunk)) for chunk in part.chunks(fields, floats))

    def _telling_columns(self) -> list[Column]:
        columns = [column for column in self.columns.values() if not column.piece]
        telling = [column for column in columns if column.tag not in ("row_number", "identifier")]
        return telling or list(self.columns.values())

    def _extra_columns(self, part: Part) -> list[Note]:
        first = dict.fromkeys(self._parts[0].source.names)
        extra = tuple(name for name in part.source.names if not find_name(name, first))
        return [Note("extra_columns", len(extra), names=extra)] if extra else []

    def count_rows(self) -> int:
        if self._rows is None:
            heights = list(takewhile(lambda n: n is not None, (p.height for p in self._parts)))
            known = len(heights) == len(self._parts)
            self._rows = sum(filter(None, heights) if known else (b.size for b in self.batches([])))
        return self._rows

    def two_values(self, names: Iterable[str]) -> dict[str, set[object]]:
        """At least two distinct values of each column that has them, with None for a gap."""
        seen: dict[str, set[object]] = {name: set() for name in names}
        for batch in self.batches(list(seen)):
            for name, values in seen.items():
                if len(values) < 2:
                    values |= batch.two_values(name)
            if all(len(values) > 1 for values in seen.values()):
                break
        return seen

    def parts(self) -> list["Table"]:
        """Tables that together hold these rows, small to send and readable apart."""
        tables = []
        for part in self._parts:
            origin = part.origin
            for piece in origin.parts(part.settings) if isinstance(origin, File) else [origin]:
                if isinstance(piece, File):  # a worker has another working folder
                    piece = replace(piece, path=piece.path.absolute())
                fresh = Part(piece, part.name, part.settings)
                fresh.readers = dict(part.readers)
                tables.append(Table(part.name, [fresh], self.columns))
        return tables

    def like(self, frame: Any) -> "Table":
        """Other rows held in memory, read with these same columns."""
        first = self._parts[0]
        part = Part(HeldFrame(to_frame(frame)), self.name, first.settings)
        part.readers = {n: r for n, r in first.readers.items() if r.field in part.source.names}
        return Table(self.name, [part], self.columns)


def _fingerprints(frame: pl.DataFrame, batch: Batch, hashed: dict[str, Reader]) -> np.ndarray:
    columns = {
        name: pl.Series(batch.numbers[name])
        if reader.column.kind == "number"
        else frame[reader.field].cast(pl.String)
        for name, reader in hashed.items()
    }
    return pl.DataFrame(columns).hash_rows().to_numpy()


def open_table(
    data: Any,
    settings: Settings = Settings(),  # noqa: B008 (frozen)
    columns: Sequence[Column] | None = None,
) -> Table:
    """A path, a pattern, several of them, or a table in memory.

    With `columns`, those of a saved model, only they are read, in their own kinds and units.
    """
    if settings.decimal not in (None, ".", ",") or settings.date_order not in (
        None,
        "dmy",
        "mdy",
        "ymd",
    ):
        raise FitlineError(
            _("The decimal mark is '.' or ',', and the date order 'dmy', 'mdy' or 'ymd'.")
        )
    if columns is not None:  # their names help to find the header
        settings = replace(settings, features=tuple(column.origin for column in columns))
        stored = tuple(c.origin for c in columns if c.format1 and "%" not in (c.unit or ""))
        settings = replace(settings, stored_percents=stored)
    if isinstance(data, Table):
        if columns is None:
            return data
        name, parts = data.name, [Part(p.origin, p.name, p.settings) for p in data._parts]
    elif paths := named_paths(data):
        name = listing(map(os.fspath, paths), 3)
        files = [file for path in paths for file in find_files(path)]
        parts = [Part(f, str(f.path) if len(files) > 1 else name, settings) for f in files]
    else:
        name = _("The table")
        parts = [Part(HeldFrame(to_frame(data)), name, settings)]
    if columns is not None:
        parts[0].bind(columns)
        return Table(name, parts, {column.name: column for column in columns})
    first = next((part for part in parts if part.head[0].frame.height), None)
    if first is None:
        raise FitlineError(
            _("{table} has no data rows. Add some below the header.").format(table=name)
        )
    settled = settle_columns(first.sampled([part for part in parts if part is not first]))
    first.readers = {name: Reader(column.origin, column) for name, column in settled.items()}
    return Table(name, parts, settled)
