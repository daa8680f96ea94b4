"""What stands between the cells of a text file."""

import re
from collections import Counter
from itertools import islice

from fitline.errors import FitlineError
from fitline.io.batch import GAP_WORDS
from fitline.io.sources import records
from fitline.io.sources.header import TOP_ROWS
from fitline.messages import _

MARKS = "\t;,| "  # of two that split the rows equally well, the first is taken
AMOUNT = re.compile(r"-?(?:\d+|\d{1,3}(?: \d{3})+)(?:,\d+)?")


def given_separator(given: str | None) -> str | None:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(given or "", given)
    if separator and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise FitlineError(
            _("The separator must be one ASCII character or 'tab', not {given!r}."), given=given
        )
    return separator


def find_separator(text: str) -> str:
    """Return the separator that splits most rows alike, from the highest row on."""
    top = text[: text.rfind("\n", 0, 2000)] if len(text) > 2000 else text
    if _is_one_column(top):
        return ";"  # any that its cells lack: they may have decimal commas, or spaces
    scores = {mark: _regularity(text, mark) for mark in MARKS if mark in text} or {",": (0, 0)}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][0] else ","


def _is_one_column(top: str) -> bool:
    """Whether each line after the first is one number."""
    head, *lines = [line.strip() for line in top.splitlines() if line.strip()] or [""]
    if not lines or set(head) & set(",;\t|") or not all(map(AMOUNT.fullmatch, lines)):
        return False
    aligned = all(len(line.split()) == len(head.split()) > 1 for line in lines)
    return not aligned or any(" 0" in line for line in lines)  # 250 000 is one number


def _regularity(text: str, separator: str) -> tuple[int, int]:
    rows = list(islice(filter(None, records.lenient_rows(text, separator)), TOP_ROWS))
    if separator == " ":
        rows = [[cell for cell in row if cell] for row in rows]
        if not rows or not _are_spaced_columns(rows):
            return 0, 0
    widths = [len(row) for row in rows]
    split = Counter(width for width in widths if width > 1)
    if split.total() < len(widths) / 2 or not split:
        return 0, 0
    usual, count = split.most_common(1)[0]
    near = [width > 1 and abs(width - usual) <= 1 for width in widths] + [True]
    first = next((n for n in range(len(widths)) if near[n] and near[n + 1]), len(widths))
    return 1 + (count >= 0.6 * len(widths)), -first


def _are_spaced_columns(rows: list[list[str]]) -> bool:
    """Whether spaces part columns, not a phrase: all cells are numbers, or most in even rows."""
    numbers, width = sum(map(_is_number_or_gap, rows[-1])), len(rows[-1])
    return numbers == width or (2 * numbers > width and all(len(row) == width for row in rows))


def _is_number_or_gap(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+.\deE]+", cell)) or cell.casefold() in GAP_WORDS
