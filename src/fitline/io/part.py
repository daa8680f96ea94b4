"""One file or frame of a table: its first rows, its style, and passes over it."""

import os
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import copy_context
from functools import cached_property
from typing import Any

from fitline.errors import listing
from fitline.io.batch import Column
from fitline.io.cells.parsing import Reader
from fitline.io.names import check_width, locate, no_such_column
from fitline.io.sampling import sample_rows
from fitline.io.schema.sampled import Sampled
from fitline.io.sources.files import File, Source, find_files, named_paths, reading
from fitline.io.sources.frames import HeldFrame, held_frame
from fitline.io.sources.page import Chunk
from fitline.messages import _
from fitline.settings import Settings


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
        chunks: list[Chunk] = []
        most, rows = sample_rows(len(self.source.names)), 0
        for chunk in self._stream(self.source.names):
            chunks.append(chunk)
            rows += chunk.frame.height
            if rows > most:
                break
        joined = Chunk.joined(chunks)
        return joined._replace(frame=joined.frame.head(most)), rows <= most

    def sampled(self) -> Sampled:
        """The first rows, which show how this part is written."""
        return Sampled(self.head[0].trusted, self.source.separator, self.settings)

    def bind(self, columns: Iterable[Column]) -> dict[str, Reader]:
        """Where this part keeps each column, and how it writes it."""
        wanted, known = list(columns), dict.fromkeys(self.source.names)
        fields = {c: locate(c, known) or "" for c in wanted if c.name not in self.readers}
        if absent := dict.fromkeys(c.origin for c, field in fields.items() if not field):
            first, *others = absent
            raise no_such_column(self.name, first, known, self.source.encoding, *others)
        if fields:
            sampled = self.sampled()
            self.readers |= {c.name: Reader(at, sampled.restyle(c, at)) for c, at in fields.items()}
        return {column.name: self.readers[column.name] for column in wanted}

    def chunks(self, fields: Collection[str], floats: Collection[str] = ()) -> Iterator[Chunk]:
        self._check_unchanged()
        if "head" in vars(self) and self.head[1]:
            return iter([self.head[0]])
        return _read_ahead(self._stream(fields, floats))

    def forget(self) -> None:
        """Let go of the rows held, so that a thousand files take no more memory than one."""
        vars(self).pop("head", None)
        vars(self).pop("source", None)

    def _stream(self, fields: Collection[str], floats: Collection[str] = ()) -> Iterator[Chunk]:
        with reading(self.origin.path) if isinstance(self.origin, File) else nullcontext():
            yield from self.source.chunks(fields, floats)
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
        while chunk is not None:
            coming = pool.submit(lambda: context.run(next, chunks, None))
            yield chunk
            chunk = coming.result()
