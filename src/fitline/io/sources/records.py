"""The bytes of a delimited file as UTF-8, cut where records end."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fitline.arrays import Integers
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.spelling import Option

BLOCK = 1 << 23  # bytes that are read at a time
LONGEST_RECORD = 1 << 22  # bytes; a longer row has most likely swallowed those below it
QUOTE, NEWLINE, RETURN = b'"\n\r'


def byte_blocks(path: Path, size: int) -> Iterator[tuple[bytes, float]]:
    """Yield the file's bytes, unzipped, each block with the fraction of the file read so far."""
    total = max(path.stat().st_size, 1)
    with path.open("rb") as file:
        zipped = file.peek(2)[:2] == b"\x1f\x8b"
        read = gzip.GzipFile(fileobj=file).read if zipped else partial(_whole_lines, file)
        try:
            while block := read(size):
                yield block, min(file.tell() / total, 1.0)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise FitlineError(
                _("{path} is a damaged or incomplete gzip file. Fetch or pack it again."), path=path
            ) from error


def _whole_lines(file: io.BufferedReader, size: int) -> bytes:
    """Read `size` bytes and the rest of their last line, so that no block is copied to be cut."""
    start = file.tell()
    file.seek(start + size)
    rest = file.readline(size // 8)
    file.seek(start)
    return file.read(size + len(rest))


def text_blocks(path: Path, encoding: str, size: int) -> Iterator[tuple[bytes, float]]:
    """Yield blocks of UTF-8 with no byte-order mark, whose lines end in LF or CRLF."""
    decoder = codecs.getincrementaldecoder(encoding)()
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    old_mac = None
    for block, done in byte_blocks(path, size):
        try:
            if not (is_utf8 and block.isascii() and not decoder.getstate()[0]):
                text = decoder.decode(block)
                block = (text.removeprefix("\ufeff") if old_mac is None else text).encode()
        except UnicodeError as error:
            raise FitlineError(
                _(
                    "{path} is not {encoding} text throughout. Name its encoding with "
                    "{encoding_option} (such as gb18030 or cp1252), or save it again as UTF-8."
                ),
                path=path,
                encoding=encoding,
                encoding_option=Option("encoding"),
            ) from error
        if old_mac is None:
            old_mac = block.count(b"\r", 0, 1 << 16) > 2 * block.count(b"\n", 0, 1 << 16) + 1
            old_mac = old_mac or (b"\r" in block and b"\n" not in block)
        yield (block.replace(b"\r", b"\n") if old_mac else block), done


def record_runs(path: Path, encoding: str, separator: str) -> Iterator[tuple[bytes, float, bool]]:
    """Yield runs of whole records, the fraction read, and whether the run is the last."""
    blocks = text_blocks(path, encoding, BLOCK)
    pending, done = next(blocks, (b"", 1.0))
    following = next(blocks, None)
    while following:
        block, now = following
        following = next(blocks, None)
        # The last block joins the one before, so that totals arrive with the rows above them.
        end = _last_record_end(pending, separator) if following else 0
        if following and len(pending) - end > LONGEST_RECORD:
            raise too_long(path)
        if end:
            yield pending[:end], done, False
        pending, done = pending[end:] + block, now
    yield pending, 1.0, True


def too_long(path: Path) -> FitlineError:
    return FitlineError(
        _(
            "{path} has a row longer than the limit of {limit} MB. Look for a quotation mark "
            "that is never closed, and check that each record is on a line of its own."
        ),
        path=path,
        limit=LONGEST_RECORD >> 20,
    )


def tidy_quotes(data: bytes, separator: str) -> Integers | None:
    """Find the quotation marks, or return None if one stands inside a cell, as in `5" pipe`."""
    if QUOTE not in data:
        return np.empty(0, np.intp)
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == QUOTE)
    edge = np.zeros(256, bool)
    edge[[ord(separator), QUOTE, NEWLINE, RETURN]] = True
    before = codes[np.maximum(quotes[::2] - 1, 0)]
    after = codes[np.minimum(quotes[1::2] + 1, len(codes) - 1)]
    return quotes if edge[before].all() and edge[after].all() else None


def quoted_cells(separator: str) -> re.Pattern[bytes]:
    edge = re.escape(separator.encode())
    return re.compile(rb'(?<![^\n%b]) *+"(?P<text>(?:[^"]++|"")*+)(?P<close>"?)' % edge)


def _unquoted(data: bytes, code: int, quotes: Integers) -> Integers:
    indices = np.flatnonzero(np.frombuffer(data, np.uint8) == code)
    return indices[np.searchsorted(quotes, indices) % 2 == 0] if quotes.size else indices


def _last_record_end(data: bytes, separator: str) -> int:
    quotes = tidy_quotes(data, separator)
    if quotes is None:
        masked = quoted_cells(separator).sub(lambda cell: b"x" * len(cell[0]), data)
        return masked.rfind(b"\n") + 1
    end = data.rfind(b"\n")
    while end >= 0 and (passed := int(np.searchsorted(quotes, end))) % 2:
        end = data.rfind(b"\n", 0, quotes[passed - 1])
    return end + 1


def count(data: bytes, character: str) -> int:
    """Count a character in the bytes, five times as fast as `bytes.count` does."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def ends(data: bytes, quotes: Integers) -> Integers:
    """Return where each record ends."""
    indices = _unquoted(data, NEWLINE, quotes)
    return indices if data.endswith(b"\n") else np.append(indices, len(data))


def field_counts(data: bytes, separator: str, quotes: Integers) -> Integers:
    """Return the number of fields in each record."""
    marks = _unquoted(data, ord(separator), quotes)
    return np.diff(np.searchsorted(marks, ends(data, quotes)), prepend=0) + 1


def lenient_rows(text: str, separator: str) -> Any:
    """Return records as spreadsheets read them, whatever their length and their stray quotes."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_RECORD))
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)
