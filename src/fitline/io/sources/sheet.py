"""One sheet of a workbook, as it looks: merged cells filled in, 12% as 12%, durations as such."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.errors import FitlineError
from fitline.messages import _

MAX_BYTES = 200 << 20  # unpacked
MAX_CELLS = 5_000_000  # in the rectangles that the sheets' cells span
# In a number format: quoted and escaped text, and colours and locales in brackets.
FORMAT_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^]]*\]|am/pm')


@dataclass
class Look:
    """What a sheet shows that its stored values do not. Rows and columns count from 0."""

    merged: list[tuple[int, int, int]] = field(default_factory=list)  # column, first row, end
    # The stored numbers by row, under each `format_kind` and column. Durations are in days.
    formatted: dict[tuple[str, int], dict[int, float]] = field(default_factory=dict)
    hidden_rows: int = 0

    def add(self, kind: str, column: int, row: int, value: float) -> None:
        self.formatted.setdefault((kind, column), {})[row] = value


class Worksheet(NamedTuple):
    """The values that a sheet stores, and how it shows them."""

    name: str
    columns: dict[int, pl.Series]  # the stored values as text, from the sheet's first row
    look: Look
    hidden: bool = False  # and so not read

    def shown(self, as_stored: Collection[int] = ()) -> dict[int, pl.Series]:
        """Return the cells as text, by column. In the columns `as_stored`, 12% stays 0.12."""
        columns, look = {n: cells.clone() for n, cells in self.columns.items()}, self.look
        for (kind, index), values in look.formatted.items():
            if index in columns and not (kind == "percent" and index in as_stored):
                rows, texts = pl.Series(list(values)), _as_shown(kind, list(values.values()))
                inside = rows.is_between(0, len(columns[index]) - 1)
                columns[index].scatter(rows.filter(inside), texts.filter(inside))
        sources = {n: np.arange(len(columns[n])) for n in {m[0] for m in look.merged} & {*columns}}
        for index, first, end in look.merged:
            if index in sources:
                sources[index][first:end] = first
        columns |= {index: columns[index].gather(source) for index, source in sources.items()}
        return {
            n: cells.str.replace(r"^([0-9-]{10}) 00:00:00$", "${1}") for n, cells in columns.items()
        }


def _as_shown(kind: str, values: list[float]) -> pl.Series:
    if kind == "percent":
        return spelled((100 * pl.Series(values)).round_sig_figs(15)) + "%"
    return pl.Series(map(_clock, values))


def _clock(days: float) -> str | None:
    """Write days as a duration: a day and a half is `36:00:00`."""
    minutes, seconds = divmod(round(abs(days) * 86_400, 3), 60)
    padded = f"{seconds:06.3f}".removesuffix(".000")
    return f"{'-' * (days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{padded}"


def format_kind(code: str) -> str | None:
    """Whether a number format shows a "percent" or a "duration"."""
    bare = FORMAT_LITERALS.sub("", code.lower()).partition(";")[0]
    if "%" in bare:
        return "percent"
    return "duration" if re.fullmatch(r"[^yd]*(?:[hs]|\[m)[^yd]*", bare) else None


def spelled(numbers: pl.Series) -> pl.Series:
    """Return stored numbers as text that keeps every digit and that no decimal mark can misread."""
    return unambiguous(numbers.cast(pl.String).str.strip_suffix(".0"))


def unambiguous(numbers: pl.Series) -> pl.Series:
    """Write `61.125` as `61.1250`, which cannot be taken for sixty-one thousand."""
    return numbers.str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")


def too_large(path: Path) -> FitlineError:
    return FitlineError(
        _(
            "{path} is past the limits for a workbook, {size} MB unpacked and {cells:,} cells. "
            "Save the sheet as CSV, which may be of any size."
        ),
        path=path,
        size=MAX_BYTES >> 20,
        cells=MAX_CELLS,
    )
