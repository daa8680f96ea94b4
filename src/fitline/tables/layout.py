"""Finding the table on a page: the header below any title, and the data above any totals."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from statistics import median_low
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import polars as pl

from fitline.arrays import Mask
from fitline.tables.batch import NO_VALUE_WORDS, level_key
from fitline.tables.names import unique_names
from fitline.tables.notes import EXAMPLES, Note, NoteKind
from fitline.tables.units import is_known

TOP_ROWS = 100  # in which the header is looked for
NUMBER_LIKE = re.compile(r"\W{0,3}\d")
TOTAL = (
    r"(?i)^\s*(?:(?:grand |sub ?-?)?totals?|sum|summe|gesamt|totaa?le?|somme|suma|yhteensä|итого"
    r"|[合总小共]\s*计|[合總]\s*計|汇总|总和)\s*[:：]?\s*$"
)
AVERAGE = r"(?i)^\s*(?:average|mean|median|avg|moyenne|mittelwert|平均值?|均值)\s*[:：]?\s*$"
Row = Sequence[str]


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


def find_layout(rows: Sequence[Row], header: bool | None) -> Layout:
    """The names and the first data row, from the top rows, of which some must be filled."""
    filled = {n: count for n, row in enumerate(rows) if (count := _filled(row))}
    usual = median_low(list(filled.values())[len(filled) // 2 :])
    full = [n for n, count in filled.items() if count >= max(usual / 2, min(usual, 2))]
    full = [n for n in full if not rows[n][0].startswith("# ")] or full
    numeric = _numeric_places([rows[n] for n in full[len(full) // 2 :]])
    top, units = _header_place(rows, full, numeric)
    if header is None:
        header = _is_header(rows[top], numeric)
    width = median_low(len(rows[n]) for n in full if n >= top)
    cells = list(rows[top]) if header else [""] * width
    notes = [Note("title", above)] if (above := sum(n < top for n in filled)) else []
    if not header:
        return Layout(unique_names(cells), top, [], (*notes, Note("no_header")))
    if top - 1 in full:  # the upper row of a two-row header names what the lower leaves blank
        pairs = zip_longest(cells, rows[top - 1][: len(cells)], fillvalue="")
        cells = [lower if lower.strip() else upper for lower, upper in pairs]
    below = [rows[n] for n in full if n > top]
    if width == len(cells) + 1 and _has_row_names(below, width):
        cells.insert(0, "")
    elif width > len(cells) and not any(_filled(row[len(cells) :]) for row in below):
        cells += [""] * (width - len(cells))
    notes += [Note("units_row")] * units
    return Layout(unique_names(cells), top + 1 + units, rows[top], tuple(notes))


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


def _numeric_places(rows: Sequence[Row]) -> list[int]:
    columns = map(_values, zip_longest(*rows[-20:], fillvalue=""))
    return [
        place
        for place, cells in enumerate(columns)
        if sum(bool(NUMBER_LIKE.match(cell)) for cell in cells) > len(cells) / 2
    ]


def _words_and_numbers(row: Row, numeric: list[int]) -> tuple[list[str], list[str]]:
    cells = _values(row[place] for place in numeric if place < len(row))
    numbers = [cell for cell in cells if NUMBER_LIKE.match(cell)]
    return [cell for cell in cells if not NUMBER_LIKE.match(cell)], numbers


def _header_place(rows: Sequence[Row], full: list[int], numeric: list[int]) -> tuple[int, bool]:
    """The fullest row of words above the numbers, and whether a row of units follows it."""
    best = None
    for place in full:
        words, numbers = _words_and_numbers(rows[place], numeric)
        if best is not None and place == best + 1 and _is_units(rows[place]):
            return best, True
        if len(words) > len(numbers):
            if best is None or _outranks(rows[place], rows[best]):
                best = place
            continue
        whole = numbers and not words and _filled(rows[place]) >= _filled(rows[full[-1]]) - 1
        if whole and (best is not None or len(numbers) >= min(len(numeric), 2)):
            break
    return (full[0] if best is None else best), False


def _outranks(lower: Row, upper: Row) -> bool:
    names = [level_key(cell) for cell in _values(lower)]
    return len(set(names)) >= len({level_key(cell) for cell in _values(upper)})


def _is_units(row: Row) -> bool:
    cells = [normalize("NFKC", cell).replace("m2", "m²") for cell in _values(row)]
    unitlike = [cell[0] in "([" or is_known(cell) for cell in cells]
    dashes = any(cell.strip() == "-" for cell in row)
    if any(NUMBER_LIKE.match(cell) for cell in cells):
        return False
    return sum(unitlike) > len(cells) / 2 or (dashes and all(len(cell) <= 5 for cell in cells))


def _is_header(row: Row, numeric: list[int]) -> bool:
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
    places = np.flatnonzero(keep)
    for place in places[:0:-1][:10].tolist():
        cells = {n: str(c) for n, c in enumerate(frame.row(place)) if str(c or "").strip()}
        column, first = next(iter(cells.items()), (0, "0"))
        if len(cells) == 1 and _is_footnote(first, frame.to_series(column), frame.width):
            footer[place] = True
        elif re.match(TOTAL, first) or re.match(AVERAGE, first):
            labels = frame.to_series(column)
            if labels.eq_missing(first).sum() > 1 and not _adds_up(frame, places, place):
                break  # a level that happens to be called Total or Average
            totals[place] = True
            totals |= labels.str.contains(r"(?i)^\s*(?:sub ?-?total|小\s*计)").eq_missing(True)
        else:
            totals[place] = _adds_up(frame, places, place)
            break
    return {"totals": totals, "footer": footer}


def _is_footnote(text: str, column: pl.Series, width: int) -> bool:
    if NUMBER_LIKE.match(text) or text.strip().casefold() in NO_VALUE_WORDS:
        return False
    labelled = re.match(r"#|\*|[^:：]{1,20}(?::(?!//)|：)", text)
    among_numbers = NUMBER_LIKE.match(str(column[0])) and len(text.split()) > 1
    return width > 1 and bool(labelled or among_numbers)


def _adds_up(frame: pl.DataFrame, places: np.ndarray, place: int) -> bool:
    """Whether each number in this row is the sum of those above it."""
    above, sums = places[places < place], 0
    for cells in frame.get_columns() if len(above) >= 4 else []:
        values = cells.cast(pl.Float64, strict=False).to_numpy()
        if np.isfinite(values[place]) and values[place] != 0:
            if abs(np.nansum(values[above]) - values[place]) > 1e-6 * abs(values[place]):
                return False
            sums += 1
    return sums >= 2
