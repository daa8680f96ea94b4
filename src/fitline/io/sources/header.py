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
from fitline.io.batch import NO_VALUE_WORDS, level_key
from fitline.io.cells.units import is_known
from fitline.io.names import name_key, unique_names
from fitline.io.notes import Note
from fitline.messages import _
from fitline.settings import Settings
from fitline.spelling import Option

TOP_ROWS = 100  # in which the header is looked for
NUMBER_LIKE = re.compile(r"\W{0,3}\d")
BARE_NUMBER = re.compile(r"\W{0,3}\d[\d\WeE]*$")
SUMMARY_ROWS = 8  # a block of numbers above the header is no longer than this
Row = Sequence[str]
Numeric = dict[int, re.Pattern[str]]  # the columns of numbers, and what passes for one in each


class Layout(NamedTuple):
    names: list[str]
    skip: int  # rows before the first data row
    header: Row  # as spelled; empty if there is none
    notes: tuple[Note, ...]
    header_index: int | None = None  # of the row that gives the names
    numeric: tuple[int, ...] = ()  # the columns that hold numbers


def find_layout(rows: Sequence[Row], settings: Settings) -> Layout:
    """The names and the first data row, from the top rows, of which some must be filled."""
    filled = {n: count for n, row in enumerate(rows) if (count := _filled(row))}
    usual = median_low(list(filled.values())[len(filled) // 2 :])
    full = [n for n, count in filled.items() if count >= max(usual / 2, min(usual, 2))]
    numeric = _numeric_columns([rows[n] for n in full[len(full) // 2 :]])
    if settings.header_row is not None:  # the rows start there
        return _with_header(rows, 0, full, numeric, settings)
    full = [n for n in full if not _numbers_columns(rows[n], numeric)] or full
    full = _without_comments(rows, full, numeric)
    named = _named_row(rows, full, numeric, settings)
    top = _header_row(rows, full, numeric) if named is None else named
    header = settings.header
    if header is None:
        header = named is not None or _is_header(rows[top], numeric)
    if header:
        upper = top - 1 in full and named is None and _translates(rows[top - 1], rows[top], numeric)
        return _with_header(rows, top - upper, full, numeric, settings)
    while top > 0 and _is_data(rows[top - 1], numeric):
        top -= 1
    width = median_low([len(rows[n]) for n in full if n > top] or [len(rows[top])])
    return Layout(unique_names([""] * width), top, [], (*_title(rows[:top]), Note("no_header")))


def check_header_row(path: Path, settings: Settings, found: bool) -> None:
    """Refuse a header row that the user named, unless something was `found` on it."""
    if settings.header_row is not None and (not found or settings.header is False):
        raise FitlineError(
            _("{path} has no header in row {row}. Check {option}, which counts rows from 1."),
            path=path,
            row=settings.header_row,
            option=Option("header_row"),
        )


def _title(rows: Sequence[Row]) -> list[Note]:
    count = sum(bool(_filled(row)) for row in rows)
    return [Note("title", count)] if count else []


def _with_header(
    rows: Sequence[Row], top: int, full: list[int], numeric: Numeric, settings: Settings
) -> Layout:
    """The layout under a header at `top`, which the row above or below it may complete."""

    def row(index: int) -> Row:
        return rows[index] if 0 <= index < len(rows) - (index > top) else []

    if _completes(rows[top], row(top + 1), numeric):
        top, full = top + 1, [*full, top]
    notes, skip = _title(rows[:top]), top + 1
    if settings.guess and not settings.every_row:
        if not _is_units(row(skip), numeric) and _names_again(row(skip), numeric):
            notes, skip = [*notes, Note("second_header")], skip + 1
        if _numbers_columns(row(skip), numeric):
            notes, skip = [*notes, Note("second_header")], skip + 1
        if _is_units(row(skip), numeric):
            notes, skip = [*notes, Note("units_row")], skip + 1
    below = [rows[n] for n in full if n >= skip] or [rows[top]]
    cells = _joined(row(top - 1), rows[top], top - 1 in full, _asked(settings))
    cells = _headings(cells, below, median_low(map(len, below)))
    return Layout(unique_names(cells), skip, rows[top], tuple(notes), top, tuple(numeric))


def _completes(upper: Row, lower: Row, numeric: Numeric) -> bool:
    """Whether the lower row names columns that a merged heading above it leaves blank."""
    words, numbers = _words_and_numbers(lower, numeric)
    blank = [n for n in numeric if _values(lower[n : n + 1]) and not _filled(upper[n : n + 1])]
    return bool(blank) and len(words) > 1 and not numbers and not _is_units(lower, numeric)


def _names_again(row: Row, numeric: Numeric) -> bool:
    """Whether a row below the header has a different word over each column of numbers."""
    words, numbers = _words_and_numbers(row, numeric)
    return len(set(words)) >= max(2, 0.8 * len(numeric)) and not numbers


def _numbers_columns(row: Row, numeric: Numeric) -> bool:
    """Whether a row counts the columns, as in official tables: 1, 2, 3 over words too, or (1)."""
    cells = [cell.strip() for cell in row]
    if len(cells) < 3 or cells[0] not in ("1", "(1)"):
        return False
    counts = [cell.strip("()") for cell in cells] == [str(n + 1) for n in range(len(cells))]
    return counts and (cells[0] == "(1)" or len(numeric) < len(cells))


def _translates(upper: Row, lower: Row, numeric: Numeric) -> bool:
    """Whether the upper row names the same columns, and the lower repeats that in English."""
    alike = _filled(upper) == _filled(lower) == len(set(filter(None, upper)))
    foreign = sum(not cell.isascii() for cell in upper) > _filled(upper) / 2
    english = "".join(lower).isascii()
    return alike and foreign and english and all(_names_again(r, numeric) for r in (upper, lower))


def _joined(upper: Row, lower: Row, upper_is_full: bool, asked: set[str]) -> list[str]:
    """The names in a header of two rows. The upper fills blanks, and tells repeats apart."""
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


def _without_comments(rows: Sequence[Row], full: list[int], numeric: Numeric) -> list[int]:
    """Lines that start with `# ` are comments, but for one right above the data: `# of rooms`."""
    comments = list(takewhile(lambda n: f"{rows[n][0]} ".startswith("# "), full))
    rest = full[len(comments) :]
    if comments and rest and not _is_header(rows[rest[0]], numeric):
        return comments[-1:] * (len(rows[comments[-1]]) >= len(rows[rest[0]])) + rest
    return rest if rest and rows[full[0]][0] != "#" else full


def _headings(cells: list[str], below: Sequence[Row], width: int) -> list[str]:
    """One heading for each field of the rows below."""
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
    """R writes a name before each row, and no heading for it."""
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


def _words_and_numbers(row: Row, numeric: Numeric) -> tuple[list[str], list[str]]:
    """The row's cells in the columns of numbers."""
    words: list[str] = []
    numbers: list[str] = []
    for index, form in numeric.items():
        if index < len(row) and (cell := row[index].strip()).casefold() not in NO_VALUE_WORDS:
            (numbers if form.match(cell) else words).append(cell)
    return words, numbers


def _is_data(row: Row, numeric: Numeric) -> bool:
    words, numbers = _words_and_numbers(row, numeric)
    return bool(numbers and not words)


def _asked(settings: Settings) -> set[str]:
    """The keys of the names that the user or a saved model asks for."""
    asked = [settings.target or "", *(settings.features or ())]
    return {name_key(name) for name in asked if name and not NUMBER_LIKE.match(name)}


def _named_row(
    rows: Sequence[Row], full: list[int], numeric: Numeric, settings: Settings
) -> int | None:
    """The wordiest row that holds a name which is asked for; of equals, the one over the data."""
    keys = _asked(settings)
    found = [n for n in full[:20] if keys and any(name_key(cell) in keys for cell in rows[n])]

    def rank(index: int) -> tuple[int, bool]:
        below = next((rows[n] for n in full if n > index), [])
        return len(_words_and_numbers(rows[index], numeric)[0]), _is_data(below, numeric)

    return max(found, key=rank, default=None)


def _header_row(rows: Sequence[Row], full: list[int], numeric: Numeric) -> int:
    """The fullest row of words above the numbers."""
    best = None
    last = zip_longest(*(rows[n] for n in full[len(full) // 2 :][-20:]), fillvalue="")
    width = max(n + 1 for n, cells in enumerate(last) if _filled(cells))
    rows = [row[:width] for row in rows]  # a title may be wider than the table
    for index in full:
        words, numbers = _words_and_numbers(rows[index], numeric)
        if len(words) > len(numbers):
            if best is None or _outranks(rows, index, best, numeric):
                best = index
            continue
        whole = numbers and not words and _filled(rows[index]) >= _filled(rows[full[-1]]) - 1
        if whole and (best is not None or len(numbers) >= min(len(numeric), 2)):
            ahead = [n for n in full if index < n <= index + SUMMARY_ROWS]
            if not any(_starts_table(rows, n, numeric) for n in ahead):
                break
    return full[0] if best is None else best


def _starts_table(rows: Sequence[Row], index: int, numeric: Numeric) -> bool:
    """Whether this row stands below an empty one and has words over all the numbers."""
    if _filled(rows[index - 1]):
        return False
    return len(set(_words_and_numbers(rows[index], numeric)[0])) == len(numeric) > 0


def _outranks(rows: Sequence[Row], lower: int, upper: int, numeric: Numeric) -> bool:
    """Whether the lower of two rows of words is the header, and not units or a row of data."""
    below, above = (len({level_key(c) for c in _values(rows[n])}) for n in (lower, upper))
    if _is_units(rows[lower], numeric) and lower == upper + 1 and 2 * above > below:
        return False
    words = set(_words_and_numbers(rows[lower], numeric)[0])
    apart = not _filled(rows[lower - 1])
    covers = len(words) == len(numeric) > 1
    if lower > upper + 1 and (covers or _starts_table(rows, lower, numeric)):
        return below >= above - 1  # a column of row names may have no heading
    return below > above or (below == above and (apart or covers))


def _is_units(row: Row, numeric: Numeric) -> bool:
    """Whether a row has units over most of its columns of numbers, and no other value."""
    words, _numbers = _words_and_numbers(row, numeric)
    others = [cell for cell in _values(row) if not _is_unit(cell)]
    return set(others) <= set(words) and 2 * len(others) <= len(words) > 0


def _is_unit(cell: str) -> bool:
    cell = normalize("NFKC", cell).replace("m2", "m²")
    return not NUMBER_LIKE.match(cell) and (cell[0] in "([" or is_known(cell))


def _is_header(row: Row, numeric: Numeric) -> bool:
    words, numbers = _words_and_numbers(row, numeric)
    if len(words) >= len(numbers):
        return True
    # Columns named by year, or 0, 1, 2 as pandas names them.
    whole = [int(cell) for cell in numbers if cell.isascii() and cell.isdigit() and len(cell) < 5]
    counting = len(whole) == len(numbers) and whole == list(range(whole[0], whole[0] + len(whole)))
    return counting and len(whole) > 1 and (whole[0] > 1900 or (whole[0] == 0 and len(whole) > 2))
