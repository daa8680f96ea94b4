"""Numbers and tables as people read them."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fitline.io.batch import Column

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def figure(value: float | None, digits: int = 5) -> str:
    """`value` to this many digits, or all those before the point; a dash if there is none."""
    if value is None or math.isnan(value):
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"


def amount(value: float | None) -> str:
    """A price or the like: two decimals where those matter."""
    if value is not None and 10 <= abs(value) < 1e4:
        return f"{value:,.2f}"
    return figure(value, 4)


def probability(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "–"
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def printable(text: str) -> str:
    """One line that cannot steer a terminal, whatever the data held."""
    return _CONTROL.sub(" ", text)


def text_table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Aligned columns under the first row; the first `left` are flush left. Wide glyphs line up."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def line(row: Sequence[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [
            c + g if i < left else g + c for i, (c, g) in enumerate(zip(row, gaps, strict=True))
        ]
        return "  ".join(padded).rstrip()

    return "\n".join(
        [line(cells[0]), line(["-" * width for width in widths]), *map(line, cells[1:])]
    )


def axis_label(column: "Column") -> str:
    """A column's name, with its unit unless the name holds that."""
    unit = column.unit
    return f"{column.name} ({unit})" if unit and unit not in column.name else column.name
