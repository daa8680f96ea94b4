"""A page's rows below its header: which are data, and which are totals, footnotes or empty."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.arrays import Integers, Mask
from fitline.io.batch import NO_VALUE_WORDS
from fitline.io.notes import EXAMPLES, Note, NoteKind, merge_notes
from fitline.io.sources.header import NUMBER_LIKE, Layout, Row
from fitline.io.sources.totals import TotalsFinder
from fitline.settings import Settings

FOOTNOTES = 10  # at most, below a table
MAX_BREAKS = 50  # empty rows in a run of rows, below which another table is looked for
NO_ROWS = np.empty(0, int)


class Chunk(NamedTuple):
    """Some rows as their source spelled them."""

    frame: pl.DataFrame
    done: float = 1.0  # the fraction of the source read so far
    notes: tuple[Note, ...] = ()
    broken: Integers = NO_ROWS  # rows whose cells cannot be trusted to be in their columns

    @property
    def trusted(self) -> pl.DataFrame:
        """The rows, with gaps in place of the cells of broken ones."""
        if not self.broken.size:
            return self.frame
        is_sound = ~pl.int_range(pl.len()).is_in(self.broken.tolist())
        return self.frame.select(pl.when(is_sound).then(pl.all()).name.keep())

    @staticmethod
    def joined(chunks: Sequence["Chunk"]) -> "Chunk":
        """Return the chunks end to end, with their notes merged."""
        starts = accumulate((len(chunk.frame) for chunk in chunks), initial=0)
        pairs = list(zip(chunks, starts, strict=False))
        notes = merge_notes(note.shifted(start) for chunk, start in pairs for note in chunk.notes)
        broken = np.concatenate([chunk.broken + start for chunk, start in pairs])
        return Chunk(pl.concat(chunk.frame for chunk in chunks), 1.0, notes, broken)


class Trimmer:
    """Sets aside the rows that are not data, in one pass over a page."""

    def __init__(self, layout: Layout, separator: str | None, settings: Settings) -> None:
        self.layout, self.every_row, self.guess = layout, settings.every_row, settings.guess
        self.ended = False  # another table has begun
        self.totals = TotalsFinder(separator, settings.decimal)

    def trim(self, chunk: Chunk, last: bool, faults: dict[NoteKind, Mask]) -> Chunk:
        """Return the chunk without those rows, and with notes on them and on the faulty ones."""
        frame = chunk.frame
        empty = _empty_rows(frame)
        skipped: dict[NoteKind, Mask] = {"empty_rows": empty}
        if self.guess:
            skipped |= self._not_data(frame, empty, last)
        keep = ~np.any(list(skipped.values()), axis=0)
        faults = {kind: mask & keep for kind, mask in faults.items()}
        short = np.flatnonzero(faults.get("short_rows", []))
        if last and short.size == 1 and not keep[short[0] + 1 :].any():
            faults["cut_off"] = faults.pop("short_rows")
        if self.every_row:  # but for the empty lines at the end of the file
            filled = ~empty[::-1] | (not last)
            keep, not_data, skipped = np.logical_or.accumulate(filled)[::-1].copy(), ~keep, {}
            faults["not_data"] = not_data
        notes = [Note(kind, int(mask.sum())) for kind, mask in skipped.items()]
        broken = NO_ROWS
        for kind, mask in faults.items():
            rows = np.flatnonzero(mask[keep])
            notes.append(Note(kind, rows.size, tuple((rows[:EXAMPLES] + 1).tolist())))
            if kind != "short_rows":
                broken = np.append(broken, rows)
        return Chunk(frame.filter(keep), chunk.done, (*chunk.notes, *notes), broken)

    def _not_data(self, frame: pl.DataFrame, empty: Mask, last: bool) -> dict[NoteKind, Mask]:
        """Return the filled rows that are no data, by their kind."""
        again = _header_rows(frame, self.layout.header)
        other, footer, totals = np.zeros((3, frame.height), bool)
        end = 0 if self.ended else _table_end(frame, empty, again, self.layout)
        if end is not None:
            self.ended = last = True
            other[end:], again[end:] = ~empty[end:], False
        keep = ~(empty | again | other)
        if last:
            footer[_footnotes(frame, keep)] = True
            keep &= ~footer
        totals[keep] = self.totals.find(frame.filter(keep), last)
        return {"header_again": again, "other_table": other, "totals": totals, "footer": footer}


def _blank(cells: pl.Series) -> Mask:
    if cells.dtype == pl.String:
        return (cells.str.strip_chars() == "").fill_null(True).to_numpy()
    return cells.is_null().to_numpy()


def _empty_rows(frame: pl.DataFrame) -> Mask:
    empty = np.ones(frame.height, bool)
    for cells in sorted(frame.get_columns(), key=lambda cells: cells.dtype == pl.String):
        empty &= _blank(cells)
        if not empty.any():
            break
    return empty


def _header_rows(frame: pl.DataFrame, header: Row) -> Mask:
    same = np.full(frame.height, bool(header))
    for cells, name in zip(frame.get_columns(), header, strict=False):
        if name.strip() and same.any():
            if cells.dtype != pl.String:
                return np.zeros(frame.height, bool)
            same &= cells.str.strip_chars(" \ufeff").eq_missing(name.strip()).to_numpy()
    return same


def _texts(frame: pl.DataFrame, row: int) -> dict[int, str]:
    """Return the filled cells of a row, by their columns."""
    cells = enumerate(frame.row(row))
    return {n: text for n, cell in cells if cell is not None and (text := str(cell).strip())}


def _table_end(frame: pl.DataFrame, empty: Mask, again: Mask, layout: Layout) -> int | None:
    """Return the empty row below which, after any titles, stands the header of another table."""
    for end in np.flatnonzero(empty[:-1] & ~empty[1:])[:MAX_BREAKS].tolist():
        for index in range(frame.height)[end + 1 :][:FOOTNOTES]:
            cells = _texts(frame, index)
            if len(cells) > 1:
                words = {cells[n].casefold() for n in cells.keys() & layout.numeric}
                words -= NO_VALUE_WORDS
                if not again[index] and len(words) > 1 and not any(map(NUMBER_LIKE.match, words)):
                    return int(end)
                break
    return None


def _footnotes(frame: pl.DataFrame, keep: Mask) -> list[int]:
    """Return the last rows that hold one cell of text."""
    found = []
    for index in np.flatnonzero(keep)[:0:-1][:FOOTNOTES].tolist():
        (column, text), *others = _texts(frame, index).items()
        if others or not _is_footnote(text, frame.to_series(column), frame.width):
            break
        found.append(index)
    return found


def _is_footnote(text: str, column: pl.Series, width: int) -> bool:
    """Whether a row's only cell is worded as a note, and is no value that its column has."""
    if (column.cast(pl.String).str.strip_chars() == text).sum() > 1:
        return False
    if NUMBER_LIKE.match(text) or text.casefold() in NO_VALUE_WORDS:
        return False
    labelled = re.match(r"#|\*|\W+$|[^:：]{1,20}(?::(?!//)|：)", text)
    among_numbers = NUMBER_LIKE.match(str(column[0])) and len(text.split()) > 1
    return width > 1 and bool(labelled or among_numbers)
