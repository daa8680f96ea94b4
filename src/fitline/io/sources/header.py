"""Finding the header among the first rows of a page: below any title, and over the data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile, zip_longest
from pathlib import Path
from statistics import median_low
from typing import NamedTuple
from unicodedata import normalize

from fitline.errors import FitlineError
from fitline.io.batch import NO_VALUE_WORDS
from fitline.io.cells.units import is_known
from fitline.io.names import name_key, unique_names
from fitline.io.notes import Note
from fitline.messages import _
from fitline.settings import Settings
from fitline.spelling import Option

TOP_ROWS = 100  # in which the header is looked for
NUMBER_LIKE = re.compile(r"\W{0,3}\d")
BARE_NUMBER = re.compile(r"\W{0,3}\d[\d\WeE]*$")
SUMMARY_ROWS = 8  # a block of numbers above the table is shorter than this
Row = Sequence[str]
Numeric = dict[int, re.Pattern[str]]  # the columns of numbers, and what passes for one in each


class Layout(NamedTuple):
    """Where a page's table starts, and what its columns are called."""

    names: list[str]
    skip: int  # rows before the first data row
    header: Row  # as spelled; empty if there is none
    notes: tuple[Note, ...]
    header_index: int | None = None  # of the row that gives the names
    numeric: tuple[int, ...] = ()  # the columns that hold numbers


class _TopRow:
    """A row near the top, judged by what it has in the columns of numbers."""

    def __init__(self, cells: Row, numeric: Numeric) -> None:
        self.cells, self.numeric = cells, numeric
        self.numbers: list[str] = []
        self.words: list[str] = []
        for index, form in numeric.items():
            for cell in _values(cells[index : index + 1]):
                (self.numbers if form.match(cell) else self.words).append(cell)

    @property
    def is_data(self) -> bool:
        return bool(self.numbers and not self.words)

    @property
    def is_wordy(self) -> bool:
        return len(self.words) > len(self.numbers)

    @property
    def is_units(self) -> bool:
        """Whether it has units over most of the columns of numbers, and no other value."""
        others = [cell for cell in _values(self.cells) if not _is_unit(cell)]
        return set(others) <= set(self.words) and 2 * len(others) <= len(self.words) > 0

    @property
    def is_names(self) -> bool:
        """Whether it has several different words over the numbers, and they are no units."""
        return len(set(self.words)) > 1 and not self.numbers and not self.is_units

    @property
    def is_numbering(self) -> bool:
        """Whether it counts the columns, as in official tables: 1, 2, 3 over words too, or (1)."""
        counts = (cell.strip("() ") == str(n) for n, cell in enumerate(self.cells, 1))
        width = len(self.cells)
        return width > 2 and all(counts) and ("(" in self.cells[0] or len(self.numeric) < width)

    @property
    def is_header(self) -> bool:
        """Whether it has words, or names the columns by year, or 0, 1, 2 as pandas does."""
        numbers = self.numbers
        if len(self.words) >= len(numbers):
            return True
        if not re.fullmatch("0|19[0-9]{2}|2[0-9]{3}", numbers[0]):
            return False
        counted = [str(int(numbers[0]) + n) for n in range(len(numbers))]
        return numbers == counted and len(numbers) > 1 + (numbers[0] == "0")


def find_layout(rows: Sequence[Row], settings: Settings) -> Layout:
    """Find the names and the first data row among the top rows, of which some must be filled."""
    filled = {n: count for n, row in enumerate(rows) if (count := _filled(row))}
    usual = median_low(list(filled.values())[len(filled) // 2 :])
    full = [n for n, count in filled.items() if count >= max(usual / 2, min(usual, 2))]
    body = [rows[n] for n in full[len(full) // 2 :]]
    numeric = _numeric_columns(body)
    # An empty row stands after the last, and so also before the first.
    lines = [_TopRow(row, numeric) for row in (*rows, [])]
    if settings.header_row is not None:  # the rows start there
        return _with_header(lines, 0, full, settings)
    asked = asked_names(settings)
    named = [n for n in full[:20] if asked and not asked.isdisjoint(map(name_key, rows[n]))]
    top = _likeliest(lines, named or _candidates(lines, full), max(map(_filled, body[:10])))
    if settings.header or (settings.header is None and (named or lines[top].is_header)):
        return _with_header(lines, top, full, settings)
    while lines[top - 1].is_data:
        top -= 1
    names = unique_names([""] * median_low(map(len, body)))
    return Layout(names, top, [], (_title(lines[:top]), Note("no_header")))


def _candidates(lines: list[_TopRow], full: list[int]) -> list[int]:
    """Return the rows of words that may open a table, or else the first row that is no comment."""
    found, in_data = [], False
    for n, line in enumerate(lines):
        in_data &= any(line.cells)
        if n in full and not in_data and not line.is_numbering:
            below = lines[n + 1]
            # A line that starts with `# ` is a comment, unless it heads the data: `# of rooms`.
            heads = (below.is_data or below.is_units) and len(line.cells) >= len(below.cells)
            if heads or not f"{line.cells[0]} ".startswith("# "):
                found.append(n)
            in_data = line.is_data and _filled(line.cells) >= _filled(lines[full[-1]].cells) - 1
    return (
        [n for n in found if lines[n].is_wordy and not lines[n].is_units] or found[:1] or full[:1]
    )


def _likeliest(lines: list[_TopRow], candidates: list[int], width: int) -> int:
    """Return the first of the rows that best name each column, and have a table below them."""

    def rank(n: int) -> tuple[int, ...]:
        line, below = lines[n], takewhile(lambda row: any(row.cells), lines[n + 1 :])
        # A title may be narrower than the table, or wider.
        misfit = abs(len(set(_values(line.cells))) - width)
        length = sum(not row.is_wordy for row in below)
        is_local = line.is_names and not "".join(line.cells).isascii()  # over its English twin
        return (
            line.is_wordy,
            -misfit,
            min(length, SUMMARY_ROWS),
            is_local,
            line.is_names and lines[n + 1].is_data,
        )

    return max(candidates, key=rank)


def check_header_row(path: Path, settings: Settings, found: bool) -> None:
    """Refuse a header row that the user named, unless something was `found` on it."""
    if settings.header_row is not None and (not found or settings.header is False):
        raise FitlineError(
            _("{path} has no header in row {row}. Check {option}, which counts rows from 1."),
            path=path,
            row=settings.header_row,
            option=Option("header_row"),
        )


def _title(lines: Sequence[_TopRow]) -> Note:
    return Note("title", sum(bool(_filled(line.cells)) for line in lines))


def _with_header(lines: list[_TopRow], top: int, full: list[int], settings: Settings) -> Layout:
    """Return the layout under a header at `top`, which the row above or below it may complete."""
    upper, numeric = lines[top].cells, lines[top].numeric
    if (
        top + 1 < full[-1]
        and lines[top + 1].is_names
        and not all(_filled(upper[n : n + 1]) for n in numeric)
    ):
        # A merged heading leaves blanks, which the next row names.
        top, full = top + 1, [*full, top]
    notes, skip = [_title(lines[:top])], top + 1
    # The last row is always data.
    while settings.guess and not settings.every_row and skip < min(full[-1], top + 4):
        line = lines[skip]
        repeats = skip == top + 1 and line.is_names and len(set(line.words)) >= 0.8 * len(numeric)
        if not (repeats or line.is_numbering or line.is_units):
            break
        notes.append(Note("units_row" if line.is_units else "second_header"))
        skip += 1
    header = lines[top].cells
    below = [lines[n].cells for n in full if n >= skip] or [header]
    cells = _joined(lines[top - 1].cells, header, top - 1 in full, asked_names(settings))
    cells = _headings(cells, below, median_low(map(len, below)))
    return Layout(unique_names(cells), skip, header, tuple(notes), top, tuple(numeric))


def _joined(upper: Row, lower: Row, upper_is_full: bool, asked: set[str]) -> list[str]:
    """Return the names in a header of two rows. The upper fills blanks, and tells repeats apart."""
    upper = [*upper, *[""] * len(lower)][: len(lower)]
    pairs = zip(lower, upper, strict=True)
    cells = [own if own.strip() or not upper_is_full else above for own, above in pairs]
    counts = Counter(name_key(cell) for cell in cells if cell.strip())
    repeated = {key for key, count in counts.items() if count > 1}
    if _filled(upper) < 2 or repeated & asked:
        return cells
    groups: Iterable[str] = accumulate(upper, lambda left, cell: cell if cell.strip() else left)
    pairs = zip(cells, groups, strict=True)
    return [f"{group} {cell}" if name_key(cell) in repeated else cell for cell, group in pairs]


def _headings(cells: list[str], below: Sequence[Row], width: int) -> list[str]:
    """Return one heading for each field of the rows below."""
    if len(cells) == width + 1 and cells[0] == "#":  # as NumPy writes it
        return cells[1:]
    if width == len(cells) + 1 and _has_row_names(below, width):
        return ["", *cells]
    if not any(_filled(row[min(width, len(cells)) :]) for row in [cells, *below]):
        return (cells + [""] * width)[:width]  # a separator at the end of some lines
    return cells


def _filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _has_row_names(rows: Sequence[Row], width: int) -> bool:
    """Whether each row starts with a name that has no heading, as R writes them."""
    regular = all(len(row) == width for row in rows) and any(row[-1].strip() for row in rows)
    firsts = [row[0].strip() for row in rows]
    counting = firsts[:3] == ["1", "2", "3"] or not any(map(NUMBER_LIKE.match, firsts))
    return regular and counting and len(set(firsts)) == len(firsts)


def _values(cells: Iterable[str]) -> list[str]:
    return [cell for cell in map(str.strip, cells) if cell.casefold() not in NO_VALUE_WORDS]


def _numeric_columns(rows: Sequence[Row]) -> Numeric:
    columns = enumerate(map(_values, zip_longest(*rows[-20:], fillvalue="")))
    return {
        index: BARE_NUMBER if all(map(BARE_NUMBER.match, cells)) else NUMBER_LIKE
        for index, cells in columns
        if sum(map(bool, map(NUMBER_LIKE.match, cells))) > len(cells) / 2
    }


def asked_names(settings: Settings) -> set[str]:
    """Return the keys of the names that the user or a saved model asks for."""
    asked = [settings.target or "", *(settings.features or ())]
    return {name_key(name) for name in asked if name and not NUMBER_LIKE.match(name)}


def _is_unit(cell: str) -> bool:
    cell = normalize("NFKC", cell).replace("m2", "m²")
    return not NUMBER_LIKE.match(cell) and (cell[0] in "([" or is_known(cell))
