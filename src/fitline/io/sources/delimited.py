"""CSV and its relatives, streamed: Polars parses each run of records that is in good order."""

import codecs
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from fitline.arrays import Integers, Mask
from fitline.errors import FitlineError
from fitline.io.cells.distinct import as_floats
from fitline.io.names import check_width
from fitline.io.notes import NoteKind
from fitline.io.sources import records
from fitline.io.sources.header import TOP_ROWS, Layout, check_header_row, find_layout
from fitline.io.sources.page import Chunk, Trimmer
from fitline.io.sources.separators import find_separator, given_separator
from fitline.messages import _
from fitline.settings import Settings
from fitline.spelling import Option

ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("gb18030", "cp949", "cp932", "big5", "cp874"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1256"),
]
OTHER_FORMAT = re.compile(rb'%PDF|\s*(<(!doctype|\?xml|html|table|meta)|\[?\s*\{\s*")', re.I)
CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")  # characters that text has no use for
TOP_BYTES = 1 << 18
ENCODING_BYTES = 1 << 20  # from which the encoding is judged
MIN_CONFIDENCE = 0.01  # chardet gave at most 0.0093 to its wrong guesses at a lone £ or 万
MAX_CELLS = 3 * records.BLOCK  # in a run of records


@dataclass(frozen=True)
class DelimitedFile:
    path: Path
    encoding: str
    separator: str
    layout: Layout
    start: int  # of the first data row, in bytes of UTF-8
    header_row: int | None
    settings: Settings
    index: ClassVar[tuple[str, ...]] = ()

    @property
    def names(self) -> list[str]:
        return self.layout.names

    def chunks(self, fields: Collection[str], floats: Collection[str] = ()) -> Iterator[Chunk]:
        """Yield every column, as text but for those of `floats` that hold only plain numbers."""
        floats, skip, notes = set(floats), self.start, self.layout.notes
        trimmer = Trimmer(self.layout, self.separator, self.settings)
        runs = records.record_runs(self.path, self.encoding, self.separator)
        for data, done, last in runs:
            data, skip = data[skip:], max(skip - len(data), 0)
            frame, faults = self._parse(data, floats)
            yield trimmer.trim(Chunk(frame, done, notes), last, faults)
            notes = ()

    def _parse(self, data: bytes, floats: set[str]) -> tuple[pl.DataFrame, dict[NoteKind, Mask]]:
        width, frame, counts = len(self.names), None, None
        quotes = records.tidy_quotes(data, self.separator)
        self._check_filled(data, quotes)
        if quotes is not None and quotes.size % 2 == 0 and self.separator != " ":
            frame = self._strictly(data, floats)
            if frame is None and floats and (frame := self._strictly(data, set())) is not None:
                floats -= {name for name in floats if as_floats(frame[name]) is None}
            if frame is not None and frame.to_series(width - 1).has_nulls():
                counts = self._field_counts(data, quotes, frame.height)
        if frame is None or (counts is not None and len(counts) != frame.height):
            frame, counts = self._leniently(data, quotes)
        if counts is None:
            return frame, {}
        return frame, {"short_rows": counts < width, "extra_fields": counts > width}

    def _check_filled(self, data: bytes, quotes: Integers | None) -> None:
        """Refuse millions of rows so short that padding them would fill the memory."""
        most = MAX_CELLS // max(len(self.names), 4)
        lines = records.count(data, "\n")
        if lines > most and quotes is not None:
            lines = len(records.ends(data, quotes))
        if lines > most and lines * max(len(self.names), 2) > 1.5 * len(data):
            raise FitlineError(
                _(
                    "Most lines of {path} are empty or far shorter than its header of {width:,} "
                    "columns. Remove them, or name the separator with {separator}."
                ),
                path=self.path,
                width=len(self.names),
                separator=Option("separator"),
            )

    def _field_counts(self, data: bytes, quotes: Integers, height: int) -> Integers | None:
        """Count each row's fields, or return None if one count shows that all are complete."""
        marks = records.count(data, self.separator)
        if not quotes.size and marks == height * (len(self.names) - 1):
            return None
        return records.field_counts(data, self.separator, quotes)

    def _strictly(self, data: bytes, floats: set[str]) -> pl.DataFrame | None:
        schema = {name: pl.Float64() if name in floats else pl.String() for name in self.names}
        try:
            return pl.read_csv(data, has_header=False, separator=self.separator, schema=schema)
        except (pl.exceptions.PolarsError, OSError):  # OSError: text that starts as zlib does
            return None

    def _leniently(self, data: bytes, quotes: Integers | None) -> tuple[pl.DataFrame, Integers]:
        """Parse rows of any length, make them regular, and count the fields that each had."""
        width, counts, rows = len(self.names), [], []
        self._check_closed(data)
        for row in records.lenient_rows(data.decode(), self.separator):
            if len(row) > width and not "".join(row[width:]).strip():
                del row[width:]
            counts.append(len(row))
            if len(row) > width:  # kept, so that the row can be written out again whole
                row[width - 1 :] = [self.separator.join(row[width - 1 :])]
            rows.append(row + [""] * (width - len(row)))
        if quotes is not None and quotes.size % 2:  # the file ends inside its last cell
            counts[-1] = min(counts[-1], width - 1)
        schema = dict.fromkeys(self.names, pl.String)
        frame = pl.DataFrame(rows, schema, orient="row")
        return frame.select(pl.all().replace("", None)), np.array(counts, int)

    def _check_closed(self, data: bytes) -> None:
        """Refuse a cell that has swallowed the rows below it."""
        for cell in records.quoted_cells(self.separator).finditer(data):
            line, _newline, rest = cell["text"].partition(b"\n")
            after = data[cell.end() : cell.end() + 1]
            closed = cell["close"] and after in f"{self.separator} \r\n".encode()
            if rest and not closed and rest.count(self.separator.encode()) >= len(self.names) - 1:
                raise FitlineError(
                    _(
                        "{path} has a quotation mark that is never closed, before {text!r}. "
                        "Close it or remove it."
                    ),
                    path=self.path,
                    text=line.decode()[:40],
                )


def open_delimited(path: Path, settings: Settings) -> DelimitedFile:
    encoding = _given_encoding(settings.encoding) if settings.encoding else _found_encoding(path)
    text = _top_text(path, encoding)
    hint = re.match(r'"?sep=(.)"?\r?\n', text)  # written for Excel
    lines = io.StringIO(text, newline="").readlines()
    above = int(bool(hint)) if settings.header_row is None else settings.header_row - 1
    check_header_row(path, settings, 0 <= above < len(lines) and bool(lines[above].strip()))
    text = "".join(lines[above:])
    separator = given_separator(settings.separator) or (hint and hint[1]) or find_separator(text)
    reader = records.lenient_rows(text, separator)
    rows, ends = [], [0]
    for row in islice(reader, 10 * TOP_ROWS):
        check_width(str(path), len(row))
        rows.append(row[:-1] if separator == " " and row and not row[-1] else row)
        ends.append(reader.line_num)
        if len(rows) >= TOP_ROWS and any(row):
            break
    if not any(cell.strip() for row in rows for cell in row):
        raise FitlineError(_("{path} is empty. Save the table in it first."), path=path)
    layout = find_layout(rows, settings)
    _check_fits(path, layout.names, [row for row in rows[layout.skip :] if any(row)])
    start = len("".join(lines[: above + ends[layout.skip]]).encode())
    line = None if layout.header_index is None else above + ends[layout.header_index] + 1
    return DelimitedFile(path, encoding, separator, layout, start, line, settings)


def _check_fits(path: Path, names: list[str], rows: list[list[str]]) -> None:
    """Refuse a file none of whose first rows could be read under its header."""
    if len(rows) > 1 and all("".join(row[len(names) :]).strip() for row in rows):
        raise FitlineError(
            _(
                "The rows of {path} have more fields than its header, which has {width}. Give "
                "each column a name, and put quotes around cells that hold the separator."
            ),
            path=path,
            width=len(names),
        )
    for mark in ",;，；、" if len(names) == 1 and rows else "":
        if all(row[0].count(mark) == names[0].count(mark) > 0 for row in rows):
            raise FitlineError(
                _(
                    "Each line of {path} is one cell, such as {cell!r}. Separate the columns "
                    "with plain commas, semicolons or tabs, and put no quotes around a whole line."
                ),
                path=path,
                cell=rows[0][0][:40],
            )


def _given_encoding(name: str) -> str:
    try:
        b"a".decode(name, "ignore")  # `codecs.lookup` alone would accept base64
    except LookupError:
        raise FitlineError(
            _("{name!r} is not an encoding. Try utf-8, gb18030, utf-16 or cp1252."), name=name
        ) from None
    return codecs.lookup(name).name


def _found_encoding(path: Path) -> str:
    top, _done = next(records.byte_blocks(path, ENCODING_BYTES), (b"", 1.0))
    # Rows of digits would drown the few words of a header. UTF-16 has zeros in every line.
    text = b"".join(line for line in io.BytesIO(top) if not line.isascii() or 0 in line)
    if not text:
        return "utf-8"
    import chardet

    found = chardet.detect(text, include_encodings=ENCODINGS)
    if found["encoding"] is None:
        raise _not_a_table(path)
    if found["confidence"] < MIN_CONFIDENCE:
        raise FitlineError(
            _(
                "The encoding of {path} cannot be told from its few special characters. Name it "
                "with {encoding} (cp1252 for Western European text, gb18030 for Chinese), or save "
                "it again as UTF-8."
            ),
            path=path,
            encoding=Option("encoding"),
        )
    return codecs.lookup(found["encoding"]).name.removesuffix("-sig")


def _not_a_table(path: Path) -> FitlineError:
    return FitlineError(
        _(
            "{path} is not a table that fitline can read. Save it as CSV, Excel or "
            "Parquet; if it is text in an unusual encoding, name that with {encoding}."
        ),
        path=path,
        encoding=Option("encoding"),
    )


def _top_text(path: Path, encoding: str) -> str:
    """Return the first whole lines: enough of them to find the header in."""
    top = b""
    for block, _done in records.text_blocks(path, encoding, TOP_BYTES):
        if len(top) - top.rfind(b"\n") > records.LONGEST_RECORD:
            raise records.too_long(path)
        if top.count(b"\n") >= 20:
            top = top[: top.rfind(b"\n") + 1]
            break
        top += block
        first = top[:4096]
        control = len(CONTROL.findall(first))
        if control > 1 + len(first) / 100 or OTHER_FORMAT.match(first):
            raise _not_a_table(path)
    return top.decode()
