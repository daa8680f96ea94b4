"""Cells that hold several facts, such as `3室2厅 | 84.54平米 | 南`, as several columns."""

import re
from collections import Counter

import polars as pl

from fitline.io.batch import Column, Decimal, Piece
from fitline.io.cells.numbers import shown_decimal, split_numbers
from fitline.io.cells.units import COUNTED, could_be_unit, measure

# These patterns are read by both Python and Polars.
HAN = "[一-鿿]"
NUMBER = "[0-9]+(?:[.,][0-9]+)*"
AREA = "平方米|平米|平方|平|m²"
MARK = (
    rf"[万亿]?元(?:/(?:{AREA}|月))?|{AREA}|公里|分钟|个月|{HAN}|sq\.? ?(?:ft|m)|[a-zà-ÿ]+²?|[€%/]"
)
FACT = rf"({NUMBER}) ?({MARK})"
LAST_NUMBER = rf"(?:[0-9] ?/ ?|{HAN} )({NUMBER})$"  # 2/6, or 高 26
DIVIDER = "[|·•丨]"
MAX_WORDS = 40  # more distinct values than this make a piece a name or a remark, not a category


def piece_cells(tidied: pl.Series, piece: Piece) -> pl.Series:
    """The text of one piece of each cell, or null."""
    if piece.what == "number":
        return tidied.str.to_lowercase().str.extract(_number_pattern(piece.mark))
    parts = tidied.str.replace_all(DIVIDER, "|").str.split("|")
    numbered = pl.element().str.contains("[0-9]")
    if piece.what == "part":
        return parts.list.filter(~numbered).list.get(piece.index, null_on_oob=True)
    words = parts.list.filter(numbered | (pl.element().len() == 1)).list.join(" ")
    words = words.str.replace_all(f"(?i)共?{NUMBER} ?(?:年建|{MARK})?", " ")
    return words.str.replace_all(r"[\W_]+", " ").str.strip_chars()


def _number_pattern(mark: str) -> str:
    if not mark:
        return LAST_NUMBER
    if re.fullmatch(AREA, mark):
        return f"({NUMBER}) ?(?:{AREA})"
    ending = "s?(?:[^a-zà-ÿ²]|$)" if mark[-1].isascii() and mark[-1].isalpha() else ""
    return f"({NUMBER}) ?{pl.escape_regex(mark)}{ending}"


def _marks(cell: str) -> tuple[str, ...]:
    found = [mark for _, mark in re.findall(FACT, cell)]
    marks = [m.removesuffix("s") if len(m) > 2 else m for m in found]
    marks = [m for m in marks if m == "/" or m in COUNTED or could_be_unit(m)]
    return (*dict.fromkeys(marks), *[""] * bool(re.search(LAST_NUMBER, cell)))


def find_pieces(name: str, tidied: pl.Series, decimal: Decimal | None) -> list[Column]:
    """The columns inside these cells; none unless most cells follow a few patterns."""
    patterns = Counter(_marks(cell[:300].lower()) for cell in tidied.to_list())
    if sum(count for _, count in patterns.most_common(12)) < 0.9 * len(tidied):
        return []
    marks: Counter[str] = Counter()
    for pattern, count in patterns.items():
        marks.update(dict.fromkeys(pattern, count))
    pieces = [Piece(name, "number", m) for m, count in marks.items() if count >= len(tidied) / 2]
    numbers = {piece: piece_cells(tidied, piece).drop_nulls() for piece in pieces}
    divided = tidied.str.contains(DIVIDER).sum() >= 0.8 * len(tidied)
    variety = max((cells.n_unique() for cells in numbers.values()), default=0)
    if not divided and variety < (2 if len(numbers) > 1 else 3):
        return []
    wordy = [Piece(name, "words"), *(Piece(name, "part", index=n) for n in range(12 * divided))]
    words = [piece for piece in wordy if _is_category(piece_cells(tidied, piece))]
    if len(numbers) + len(words) < 2 and not any(_is_measure(p.mark) for p in numbers):
        return []
    columns, unnamed = [], 0
    for piece in [*numbers, *words]:
        unit = piece.mark.strip("/") or None
        unnamed += unit is None
        label = f"{name}_{unit or unnamed}"
        if piece in numbers:
            shown = decimal or shown_decimal(split_numbers(numbers[piece])) or "."
            columns.append(Column(label, "number", unit, decimal=shown, piece=piece))
        else:
            columns.append(Column(label, "category", piece=piece))
    return columns


def _is_measure(mark: str) -> bool:
    return mark in COUNTED or measure(mark).of == "m²"


def _is_category(cells: pl.Series) -> bool:
    filled = cells.filter(cells.str.len_bytes() > 0)
    return len(filled) >= 0.3 * len(cells) and 2 <= filled.n_unique() <= MAX_WORDS
