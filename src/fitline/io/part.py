"""One file or frame of a table: its first rows, its style, and passes over it."""

import os
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import copy_context
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from fitline.errors import listing
from fitline.io.batch import Column
from fitline.io.cells.parsing import Reader
from fitline.io.names import check_width, locate, no_such_column
from fitline.io.sampling import sample_rows
from fitline.io.schema.sampled import Sampled
from fitline.io.sources.delimited import DelimitedFile
from fitline.io.sources.files import File, Source, find_files, named_paths, reading
from fitline.io.sources.frames import HeldFrame, held_frame
from fitline.io.sources.page import Chunk
from fitline.messages import _
from fitline.settings import Settings

SHORT_RUN = 1 << 20  # bytes parsed at a time for the first rows, which need no full run


class TablePart:
    """One file or frame of a table, opened when first needed."""

    def __init__(self, origin: File | HeldFrame, name: str, settings: Settings) -> None:
        self.origin, self.name, self.settings = origin, name, settings
        self.readers: dict[str, Reader] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A worker gets the file's name, and opens it for itself."""
        return {key: value for key, value in vars(self).items() if key not in ("head", "source")}

    def anew(self) -> "TablePart":
        """The same file or frame, with no columns bound. It is not opened a second time."""
        part = TablePart(self.origin, self.name, self.settings)
        vars(part).update({key: vars(self)[key] for key in ("source", "head") if key in vars(self)})
        return part

    @cached_property
    def source(self) -> Source:
        source = self.origin.open(self.settings) if isinstance(self.origin, File) else self.origin
        check_width(self.name, len(source.names))
        return source

    @cached_property
    def head(self) -> tuple[Chunk, bool]:
        """The first rows, and whether they are all."""
        source, origin = self.source, self.origin
        if isinstance(source, DelimitedFile) and getattr(origin, "size", 0) > 4 * SHORT_RUN:
            # A file that ends here is read again in usual runs, which show its totals best.
            opening, whole = _first_rows(self._stream(replace(source, run_bytes=SHORT_RUN)))
            if not whole:
                return opening, False
        return _first_rows(self._stream(source))

    def sampled(self) -> Sampled:
        """The first rows, which show how this part is written."""
        return Sampled(trusted(self.head[0]), self.source.separator, self.settings)

    def bind(self, columns: Iterable[Column]) -> dict[str, Reader]:
        """Where this part keeps each column, and how it writes it."""
        wanted, sampled = list(columns), None
        known = dict.fromkeys(self.source.names)
        fields = {c: locate(c, known) for c in wanted if c.name not in self.readers}
        if absent := dict.fromkeys(c.origin for c, field in fields.items() if field is None):
            first, *others = absent
            raise no_such_column(self.name, first, known, self.source.encoding, *others)
        for column, field in fields.items():
            assert field is not None
            sampled = sampled or self.sampled()
            self.readers[column.name] = Reader(field, sampled.restyle(column, field))
        return {column.name: self.readers[column.name] for column in wanted}

    def chunks(self, fields: Collection[str], floats: Collection[str] = ()) -> Iterator[Chunk]:
        self._check_unchanged()
        if "head" in vars(self) and self.head[1]:
            return iter([self.head[0]])
        return _read_ahead(self._stream(self.source, fields, floats))

    def forget(self) -> None:
        """Let go of the rows held, so that a thousand files take no more memory than one."""
        vars(self).pop("head", None)
        vars(self).pop("source", None)

    def _stream(
        self, source: Source, fields: Collection[str] | None = None, floats: Collection[str] = ()
    ) -> Iterator[Chunk]:
        with reading(self.origin.path) if isinstance(self.origin, File) else nullcontext():
            yield from source.chunks(source.names if fields is None else fields, floats)
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        if isinstance(self.origin, File):
            self.origin.check_unchanged()


def open_parts(data: Any, settings: Settings) -> tuple[str, list[TablePart]]:
    """The name and the parts of a path, a pattern, several of them, or a table in memory."""
    if paths := named_paths(data):
        name = listing(map(os.fspath, paths), 3)
        files = [file for path in paths for file in find_files(path)]
        return name, [
            TablePart(f, str(f.path) if len(files) > 1 else name, settings) for f in files
        ]
    name = _("The table")
    return name, [TablePart(held_frame(data), name, settings)]


def _read_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """The same chunks, each read on another thread while the one before it is in use."""
    chunk, context = next(chunks, None), copy_context()
    with ThreadPoolExecutor(1) as pool:
        while chunk is not None and chunk.done < 1:
            coming = pool.submit(lambda: context.run(next, chunks, None))
            yield chunk
            chunk = coming.result()
    if chunk is not None:
        yield chunk
        yield from chunks


def _first_rows(chunks: Iterator[Chunk]) -> tuple[Chunk, bool]:
    """As many of the first rows as a sample holds, and whether they are all."""
    opening: list[Chunk] = []
    rows = 0
    for chunk in chunks:
        most, rows = sample_rows(chunk.frame.width), rows + chunk.frame.height
        opening.append(chunk)
        if rows > most:
            break
    frame, _done, notes, broken = Chunk.joined(opening)
    return Chunk(
        frame.head(most), 1.0, notes, broken if broken is None else broken[:most]
    ), rows <= most


def trusted(chunk: Chunk) -> pl.DataFrame:
    """The chunk's rows, with gaps in place of the cells of broken ones."""
    if chunk.broken is None:
        return chunk.frame
    return chunk.frame.select(pl.when(pl.Series(~chunk.broken)).then(pl.all()).name.keep())
