"""Finding the table on a page: the header below any title, and the data above any totals."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile, zip_longest
from statistics import median_low
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import polars as pl

from fitline.arrays import Integers, Mask
from fitline.io.batch import NO_VALUE_WORDS, level_key
from fitline.io.cells.units import is_known
from fitline.io.names import name_key, unique_names
from fitline.io.notes import EXAMPLES, Note, NoteKind
from fitline.settings import Settings

TOP_ROWS = 100  # in which the header is looked for
NUMBER_LIKE = re.compile(r"\W{0,3}\d")
BARE_NUMBER = re.compile(r"\W{0,3}\d[\d\WeE]*$")
TOTAL = (
    r"(?i)^\s*(?:(?:grand |sub ?-?)?totals?|sum|summe|gesamt|totaa?le?|somme|suma|yhteensä|итого"
    r"|[合总小共]\s*计|[合總]\s*計|汇总|总和)\s*[:：]?\s*$"
)
SUBTOTAL = r"(?i)^\s*(?:sub ?-?total|小\s*计)"
AVERAGE = r"(?i)^\s*(?:average|mean|median|avg|moyenne|mittelwert|平均值?|均值)\s*[:：]?\s*$"
Row = Sequence[str]
Numeric = dict[int, re.Pattern[str]]  # the columns of numbers, and what passes for one in each


class Layout(NamedTuple):
    names: list[str]
    skip: int  # rows before the first data row
    header: Row  # as spelled; empty if there is none
    notes: tuple[Note, ...]


class Chunk(NamedTuple):
    """Some rows as their source spelled them."""

    frame: pl.DataFrame
    done: float = 1.0  # the fraction of the source read so far
    notes: tuple[Note, ...] = ()
    broken: Mask | None = None  # rows whose cells cannot be trusted to be in their columns


def find_layout(rows: Sequence[Row], settings: Settings) -> Layout:
    """The names and the first data row, from the top rows, of which some must be filled."""
    filled = {n: count for n, row in enumerate(rows) if (count := _filled(row))}
    usual = median_low(list(filled.values())[len(filled) // 2 :])
    full = [n for n, count in filled.items() if count >= max(usual / 2, min(usual, 2))]
    numeric = _numeric_places([rows[n] for n in full[len(full) // 2 :]])
    full = _without_comments(rows, full, numeric)
    named = _named_place(rows, full, numeric, settings)
    top = _header_place(rows, full, numeric) if named is None else named
    header = settings.header
    if header is None:
        header = named is not None or _is_header(rows[top], numeric)
    while not header and top > 0 and _is_data(rows[top - 1], numeric):
        top -= 1
    below = [rows[n] for n in full if n > top] or [rows[top]]
    width = median_low(map(len, below))
    notes = [Note("title", above)] if (above := sum(n < top for n in filled)) else []
    if not header:
        return Layout(unique_names([""] * width), top, [], (*notes, Note("no_header")))
    cells = _headings(rows[top], rows[top - 1] if top - 1 in full else [], below, width)
    units = top + 2 < len(rows) and _is_units(rows[top + 1], numeric)
    notes += [Note("units_row")] * units
    return Layout(unique_names(cells), top + 1 + units, rows[top], tuple(notes))


def _without_comments(rows: Sequence[Row], full: list[int], numeric: Numeric) -> list[int]:
    """Lines that start with `# ` are comments, but for one right above the data: `# of rooms`."""
    comments = list(takewhile(lambda n: f"{rows[n][0]} ".startswith("# "), full))
    rest = full[len(comments) :]
    if comments and rest and not _is_header(rows[rest[0]], numeric):
        return comments[-1:] * (len(rows[comments[-1]]) >= len(rows[rest[0]])) + rest
    return rest if rest and rows[full[0]][0] != "#" else full


def _headings(header: Row, upper: Row, below: Sequence[Row], width: int) -> list[str]:
    """One heading for each field of the rows below."""
    # The upper row of a two-row header names what the lower leaves blank.
    pairs = zip_longest(header, upper[: len(header)], fillvalue="")
    cells = [lower if lower.strip() else higher for lower, higher in pairs]
    if len(cells) == width + 1 and cells[0] == "#":  # as NumPy writes it
        return cells[1:]
    if width == len(cells) + 1 and _has_row_names(below, width):
        return ["", *cells]
    if not any(_filled(row[min(width, len(cells)) :]) for row in [cells, *below]):
        return (cells + [""] * width)[:width]  # a separator at the end of some lines
    return cells


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _has_row_names(rows: Sequence[Row], width: int) -> bool:
    """R writes a name before each row, and no heading for it."""
    regular = all(len(row) == width for row in rows) and any(row[-1].strip() for row in rows)
    firsts = [row[0].strip() for row in rows]
    counting = firsts[:3] == ["1", "2", "3"] or not any(map(NUMBER_LIKE.match, firsts))
    return regular and counting and len(set(firsts)) == len(firsts)


def _values(cells: Iterable[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip().casefold() not in NO_VALUE_WORDS]


def _numeric_places(rows: Sequence[Row]) -> Numeric:
    columns = enumerate(map(_values, zip_longest(*rows[-20:], fillvalue="")))
    return {
        index: BARE_NUMBER if all(map(BARE_NUMBER.match, cells)) else NUMBER_LIKE
        for index, cells in columns
        if sum(bool(NUMBER_LIKE.match(cell)) for cell in cells) > len(cells) / 2
    }


def _words_and_numbers(row: Row, numeric: Numeric) -> tuple[list[str], list[str]]:
    """The row's cells in the columns of numbers."""
    cells = [(c, form) for n, form in numeric.items() for c in _values(row[n : n + 1])]
    return [c for c, form in cells if not form.match(c)], [c for c, form in cells if form.match(c)]


def _is_data(row: Row, numeric: Numeric) -> bool:
    words, numbers = _words_and_numbers(row, numeric)
    return bool(numbers and not words)


def _named_place(
    rows: Sequence[Row], full: list[int], numeric: Numeric, settings: Settings
) -> int | None:
    """The wordiest row that holds a name which the user or a saved model asks for."""
    asked = [settings.target or "", *(settings.features or ())]
    keys = {name_key(name) for name in asked if name and not NUMBER_LIKE.match(name)}
    found = [n for n in full[:20] if keys and any(name_key(cell) in keys for cell in rows[n])]
    return max(found, key=lambda n: len(_words_and_numbers(rows[n], numeric)[0]), default=None)


def _header_place(rows: Sequence[Row], full: list[int], numeric: Numeric) -> int:
    """The fullest row of words above the numbers."""
    best = None
    for index in full:
        words, numbers = _words_and_numbers(rows[index], numeric)
        if len(words) > len(numbers):
            if best is None or _outranks(rows, index, best, numeric):
                best = index
            continue
        whole = numbers and not words and _filled(rows[index]) >= _filled(rows[full[-1]]) - 1
        if whole and (best is not None or len(numbers) >= min(len(numeric), 2)):
            break
    return full[0] if best is None else best


def _outranks(rows: Sequence[Row], lower: int, upper: int, numeric: Numeric) -> bool:
    """Whether the lower of two rows of words is the header, and not units or a row of data."""
    below, above = (len({level_key(c) for c in _values(rows[n])}) for n in (lower, upper))
    if _is_units(rows[lower], numeric) and lower == upper + 1 and 2 * above > below:
        return False
    words = set(_words_and_numbers(rows[lower], numeric)[0])
    apart = not _filled(rows[lower - 1])
    return below > above or (below == above and (apart or len(words) == len(numeric) > 1))


def _is_units(row: Row, numeric: Numeric) -> bool:
    cells = {n: normalize("NFKC", cell).strip() for n, cell in enumerate(row) if cell.strip()}
    if not cells or any(NUMBER_LIKE.match(cell) for cell in cells.values()):
        return False
    signs = {n for n, c in cells.items() if c[0] in "([" or is_known(c.replace("m2", "m²"))}
    dashes = {n for n, cell in cells.items() if cell == "-"}
    placed = all(n in numeric or n in signs or n in dashes for n in cells)
    return placed and bool(signs or len(dashes) > 1) and 2 * len(signs | dashes) >= len(cells)


def _is_header(row: Row, numeric: Numeric) -> bool:
    words, numbers = _words_and_numbers(row, numeric)
    if len(words) >= len(numbers):
        return True
    # Columns named by year, or 0, 1, 2 as pandas names them.
    whole = [int(cell) for cell in numbers if cell.isascii() and cell.isdigit() and len(cell) < 5]
    counting = len(whole) == len(numbers) and whole == list(range(whole[0], whole[0] + len(whole)))
    return counting and len(whole) > 1 and (whole[0] > 1900 or (whole[0] == 0 and len(whole) > 2))


def trim(chunk: Chunk, header: Row, last: bool, faults: dict[NoteKind, Mask]) -> Chunk:
    """The chunk without rows that are not data, and with notes on those and on faulty rows."""
    frame = chunk.frame
    skipped: dict[NoteKind, Mask] = {"empty_rows": _empty_rows(frame)}
    skipped["header_again"] = _header_rows(frame, header)
    keep = ~(skipped["empty_rows"] | skipped["header_again"])
    if last:
        skipped |= _closing_rows(frame, keep)
        keep &= ~(skipped["totals"] | skipped["footer"])
        if "short_rows" in faults and keep.any():
            end = np.flatnonzero(keep)[-1]
            if (faults["short_rows"] & keep).sum() == 1 and faults["short_rows"][end]:
                faults["cut_off"] = faults.pop("short_rows")
    notes = [Note(kind, int(mask.sum())) for kind, mask in skipped.items() if mask.any()]
    broken = None
    for kind, mask in faults.items():
        if (rows := np.flatnonzero(mask[keep]) + 1).size:
            notes.append(Note(kind, rows.size, tuple(rows[:EXAMPLES].tolist())))
            if kind != "short_rows":
                broken = mask[keep] if broken is None else broken | mask[keep]
    frame = frame if keep.all() else frame.filter(keep)
    return Chunk(frame, chunk.done, (*chunk.notes, *notes), broken)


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


def _closing_rows(frame: pl.DataFrame, keep: Mask) -> dict[NoteKind, Mask]:
    """Totals and footnotes among the last rows, and subtotals above such totals."""
    totals, footer = np.zeros((2, frame.height), bool)
    indices = np.flatnonzero(keep)
    for index in indices[:0:-1][:10].tolist():
        cells = {n: cell for n, cell in enumerate(frame.row(index)) if cell and cell.strip()}
        column, first = next(iter(cells.items()))
        labels, above = frame.to_series(column), indices[indices < index]
        if len(cells) == 1 and _is_footnote(first, labels, frame.width):
            footer[index] = True
        elif re.match(TOTAL, first) and labels.eq_missing(first).sum() == 1:
            totals[index] = True
            totals |= labels.str.contains(SUBTOTAL).eq_missing(True).to_numpy()
        elif re.match(AVERAGE, first):
            data = above[~labels.str.contains(TOTAL).eq_missing(True).to_numpy()[above]]
            if not _summarises(frame, data, index, average=True):
                break  # a level that happens to be called Average
            totals[index] = True
        else:
            totals[index] = _summarises(frame, above, index, average=False)
            break
    return {"totals": totals, "footer": footer}


def _is_footnote(text: str, column: pl.Series, width: int) -> bool:
    if NUMBER_LIKE.match(text) or text.strip().casefold() in NO_VALUE_WORDS:
        return False
    labelled = re.match(r"#|\*|\W+$|[^:：]{1,20}(?::(?!//)|：)", text)
    among_numbers = NUMBER_LIKE.match(str(column[0])) and len(text.split()) > 1
    return width > 1 and bool(labelled or among_numbers)


@np.errstate(over="ignore", invalid="ignore")
def _summarises(frame: pl.DataFrame, above: Integers, index: int, average: bool) -> bool:
    """Whether each number in this row is the sum, or the rounded mean, of the rows above it."""
    matches = 0
    for cells in frame.get_columns() if len(above) >= 4 else []:
        values = cells.cast(pl.Float64, strict=False).to_numpy()
        stated, rows = values[index], values[above][np.isfinite(values[above])]
        if np.isfinite(stated) and np.count_nonzero(rows) > 1:
            rounding = 0.5 * 10.0 ** -len(cells[index].partition(".")[2]) if average else 0
            if abs((rows.mean() if average else rows.sum()) - stated) > rounding + 1e-6 * abs(
                stated
            ):
                return False
            matches += 1
    return matches >= 2
