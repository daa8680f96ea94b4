"""Cells that hold several facts, such as `3室2厅 | 84.54平米 | 南`, as several columns."""

import re
from collections import Counter
from dataclasses import replace

import polars as pl

from fitline.io.batch import Column, Decimal, Piece
from fitline.io.cells.numbers import shown_decimal, split_numbers
from fitline.io.cells.units import COUNTED, could_be_unit, measure, split_terms

# These patterns are read by both Python and Polars.
HAN = "[一-鿿]"
LATIN, LETTER = "a-zà-ÿ", "a-zà-žа-я가-힣"
DIGITS = "[0-9]+(?:[.,][0-9]+)*"
NUMBER = rf"(?:^-)?(?:\b[0-9]{{1,3}}(?: [0-9]{{3}})+(?:[.,][0-9]+)?|{DIGITS})"
AREA = "平方米|平米|平方|平|m²"
MARK = (
    rf"[万亿]?元(?:/(?:{AREA}|月))?|{AREA}|公里|分钟|个月|{HAN}"
    rf"|sq\.? ?(?:ft|m)|[{LETTER}]+²?|[€₽%/]"
)
FACT = rf"({NUMBER}) ?({MARK})"
RUN = rf"({NUMBER}(?: ?[/x×] ?{NUMBER})+) ?({MARK})?"  # 2/6层, 46.5/27.5/7.8 or 4x20
LAST_NUMBER = rf"(?:[0-9] ?/ ?|{HAN} )({NUMBER})$"  # 高 26, or the 6 of 2/6
PLACED = f"{RUN}|{FACT}|{LAST_NUMBER}"  # any other number is loose, as the 80 of 80-100 m²
JOINED = "(?:[<>≤≥]|[0-9] ?(?:[-+~]|to)) ?"  # what makes the next number no whole amount
DIVIDER = "[|·•丨]"
MAX_WORDS = 40  # more distinct values than this make a piece a name or a remark, not a category
MAX_LOOSE = 3  # numbers with no unit in a cell; more belong to a remark or an address
MAX_PATTERNS = 12  # that between them must fit nearly all cells
NEARLY_ALL = 0.9  # of the cells; the others may be typos or remarks
MAX_PARTS = 12  # between the dividers of a cell
FEWEST_WORDS = 0.3  # the share of cells that must have a piece of words, to make it a category
LONGEST_CELL = 300  # characters that are searched for a pattern


def piece_cells(tidied: pl.Series, piece: Piece) -> pl.Series:
    """Return the text of one piece of each cell, or null.

    Where the piece cannot be told from another number, as in `77 + 4 m²` among `81 m²`, it is a
    word. That is no number, and so is reported as a gap.
    """
    cells = _found(tidied, piece)
    if piece.among is None:
        return cells
    count = _count_alike(tidied, piece)
    is_sure = count <= piece.among if piece.what == "run" else count == piece.among
    return cells.set(~is_sure & cells.is_not_null(), "unclear")


def _count_alike(tidied: pl.Series, piece: Piece) -> pl.Series:
    """Return how many numbers in each cell could be taken for the piece, or belong to it."""
    cells = tidied.str.to_lowercase()
    if piece.what == "loose":
        return cells.str.replace_all(PLACED, "|").str.count_matches(DIGITS)
    if piece.what == "run":
        return cells.str.extract_all(RUN).list.join("|").str.count_matches(NUMBER)
    pattern = _number_pattern(piece.mark)
    return cells.str.count_matches(pattern) + cells.str.count_matches(JOINED + pattern)


def _with_usual_count(tidied: pl.Series, piece: Piece) -> Piece:
    """Return the piece, with how many numbers like it the usual cell holds.

    A run such as 46/27/8 often stops short, so the count is then that of the longer runs.
    """
    counts = _count_alike(tidied, piece).filter(_found(tidied, piece).is_not_null())
    return replace(piece, among=int(counts.quantile(0.9 if piece.what == "run" else 0.5) or 0))


def _found(tidied: pl.Series, piece: Piece) -> pl.Series:
    """Return what stands in the piece's place in each cell."""
    if piece.what == "remark":
        return _terms(tidied)
    if piece.what == "loose":
        rest = tidied.str.to_lowercase().str.replace_all(PLACED, "|")
        return rest.str.extract_all(DIGITS).list.get(piece.index, null_on_oob=True)
    if piece.what == "run":
        alone = tidied.str.extract(f"^({NUMBER})(?: [^0-9 ]+|,[^0-9]*)?$")  # only a run's first
        run = tidied.str.to_lowercase().str.extract(RUN).fill_null(alone).str.extract_all(NUMBER)
        return run.list.get(piece.index, null_on_oob=True)
    if piece.what == "number":
        cells, pattern = (tidied.str.to_lowercase(), _number_pattern(piece.mark))
        if piece.index:
            cells = cells.str.extract_all(pattern).list.get(piece.index, null_on_oob=True)
        return cells.str.extract(pattern)
    parts = tidied.str.replace_all(DIVIDER, "|").str.split("|")
    numbered = pl.element().str.contains("[0-9]")
    if piece.what == "part":
        return parts.list.filter(~numbered).list.get(piece.index, null_on_oob=True)
    words = parts.list.filter(numbered | (pl.element().len() == 1)).list.join(" ")
    # A word after a number is its unit, but in other scripts more often a word of its own.
    words = words.str.replace_all(f"(?i)共?{NUMBER} ?(?:年建|{MARK.replace(LETTER, LATIN)})?", " ")
    return words.str.replace_all(r"[\W_]+", " ").str.strip_chars()


def _number_pattern(mark: str) -> str:
    if not mark:
        return LAST_NUMBER
    if re.fullmatch(AREA, mark):
        return f"({NUMBER}) ?(?:{AREA})"
    letters = LATIN if mark[-1].isascii() else LETTER
    ending = f"s?(?:[^{letters}²]|$)" if re.match(f"[{letters}]", mark[-1]) else ""
    return f"({NUMBER}) ?{pl.escape_regex(mark)}{ending}"


def _number_pieces(name: str, cell: str, longest_run: int) -> tuple[Piece, ...]:
    """Return a piece for each number in the cell that has a mark or a place in a run."""
    pieces = []
    if run := re.search(RUN, cell):
        count = len(re.findall(NUMBER, run[1]))
        # The 6 of 2/6层 goes by its mark. In runs of three, a mark belongs to all the numbers.
        marked = longest_run == 2 and run[2] and run[2] != "/" and could_be_unit(run[2])
        pieces = [Piece(name, "run", index=n) for n in range(count - bool(marked))]
        cell = cell[: run.start()] + (f"0{run[2]}" if marked else "|") + cell[run.end() :]
    marks = [mark for _, mark in re.findall(FACT, cell)]
    seen: Counter[str] = Counter()
    for mark in (m.removesuffix("s") if len(m) > 2 else m for m in marks):
        if mark == "/" or could_be_unit(mark):
            pieces.append(Piece(name, "number", mark, seen[mark]))
            seen[mark] += 1
    return (*pieces, *[Piece(name, "number")] * bool(re.search(LAST_NUMBER, cell)))


def _terms(tidied: pl.Series) -> pl.Series:
    """Return the terms after each price, or null."""
    around = tidied.str.replace(r"(?s)[0-9](?:.*[0-9])?", "0")
    found = {}
    for text in around.drop_nulls().unique().to_list():
        before, _digits, after = text.partition("0")
        found[text] = split_terms(before.strip(), after.strip())[1]
    return around.replace_strict(found, default=None, return_dtype=pl.String)


def remark_piece(name: str, tidied: pl.Series) -> list[Column]:
    """Return the column of the terms that follow the prices in these cells, if any do."""
    piece = Piece(name, "remark")
    found = piece_cells(tidied, piece).is_not_null().any()
    return [Column(f"{name}_terms", "text", piece=piece)] if found else []


def find_pieces(name: str, tidied: pl.Series, decimal: Decimal | None) -> list[Column]:
    """Return the columns inside these cells; none unless most cells follow a few patterns."""
    lowered = tidied.str.head(LONGEST_CELL).str.to_lowercase()
    longest_run = 3 if (lowered.str.extract(RUN).str.count_matches(NUMBER) > 2).any() else 2
    patterns: Counter[tuple[Piece, ...]] = Counter()
    for cell, count in Counter(lowered.to_list()).items():
        patterns[_number_pieces(name, cell, longest_run)] += count
    if sum(count for _, count in patterns.most_common(MAX_PATTERNS)) < NEARLY_ALL * len(tidied):
        return []
    counts: Counter[Piece] = Counter()
    for pattern, count in patterns.most_common():
        counts.update(dict.fromkeys(pattern, count))
    least = len(tidied) / 2
    if max(counts.values(), default=0) >= NEARLY_ALL * len(tidied):
        # Beside a number that nearly every cell has, rarer ones count too.
        least = min(least, max(len(tidied) / 10, 10))
    pieces = [piece for piece, count in counts.items() if count >= least]
    loose = [Piece(name, "loose", index=index) for index in range(MAX_LOOSE if pieces else 0)]
    pieces += [piece for piece in loose if 2 * _found(tidied, piece).count() > len(tidied)]
    numbers = {_with_usual_count(tidied, p): _found(tidied, p).drop_nulls() for p in pieces}
    divided = tidied.str.contains(DIVIDER).sum() >= 0.8 * len(tidied)
    variety = max((cells.n_unique() for cells in numbers.values()), default=0)
    if not divided and variety < (2 if len(numbers) > 1 else 3):
        return []
    wordy = [
        Piece(name, "words"),
        *(Piece(name, "part", index=n) for n in range(MAX_PARTS * divided)),
    ]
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
    return len(filled) >= FEWEST_WORDS * len(cells) and 2 <= filled.n_unique() <= MAX_WORDS
