"""Work on a column of text, done once for each distinct cell."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fitline.arrays import Floats, Mask
from fitline.io.batch import NO_VALUE_WORDS, Column, Levels, plainest

MAX_SPELLINGS = 20_000
NOT_DIGITS = "¼½¾⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉①②③④⑤⑥⑦⑧⑨⑩"


class Parsed(NamedTuple):
    values: Floats
    unreadable: Mask | None = None


def distinct(cells: pl.Series) -> tuple[pl.Series, NDArray[np.int32]]:
    """The distinct cells in order of appearance, and each row's place among them (-1 if null)."""
    spellings = cells.drop_nulls().unique(maintain_order=True)
    codes = cells.cast(pl.Enum(spellings)).to_physical().cast(pl.Int32)
    return spellings, codes.fill_null(-1).to_numpy()


def spread(values: Floats, spellings: pl.Series, codes: NDArray[np.int32]) -> Parsed:
    """The value of each tidy spelling, handed back to its rows."""
    unreadable = np.isnan(values) & ~is_gap(spellings).to_numpy()
    mask = np.append(unreadable, False)[codes] if unreadable.any() else None
    return Parsed(np.append(values, np.nan)[codes], mask)


def tidy(cells: pl.Series) -> pl.Series:
    """Ordinary digits, signs and single spaces, and no digit inside a unit."""
    cell = pl.first().str.normalize("NFKC")
    if cells.str.contains(f"[{NOT_DIGITS}]").any():
        # Hidden from the normalisation, which would turn 10² into 102 and ¹33 into 133.
        signs, hidden = list(NOT_DIGITS), [chr(0xF0000 + n) for n in range(len(NOT_DIGITS))]
        cell = pl.first().str.replace_many(signs, hidden).str.normalize("NFKC")
        cell = cell.str.replace_many(hidden, signs)
    cell = (
        cell.str.replace_all(r"[\s\u{200b}\u{feff}]+", " ")
        .str.replace_all("[−–]", "-")
        .str.replace_all(r"([0-9 /](?:[mMм]|ft))\^?2\b", "${1}²")
        .str.replace_all(r"([0-9 /]m)\^?3\b", "${1}³")
        .str.replace(r"^\['([^']*)'\]$", "${1}")  # a scraper's list of one
        .str.strip_chars()
    )
    return cells.to_frame().select(cell).to_series()


def is_gap(tidied: pl.Series) -> pl.Series:
    """Which cells say that there is no number or date."""
    error_code = tidied.str.contains(r"^#[^ 1-9]+[!?]$")  # a spreadsheet's, in any language
    return tidied.str.to_lowercase().is_in(NO_VALUE_WORDS) | error_code


class LevelReader:
    """Codes for one column's batches. A spelling is folded to its key once, when first met."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self.merged_spellings: dict[str, set[str]] = {}  # of each level that has several, by key
        self._forget()

    def _forget(self) -> None:
        self.spellings = pl.Enum([])
        self.indices: dict[str, int] = {}
        self.merged: list[int] = []  # each spelling's level
        self.known = Levels(np.array([-1], np.int32), [], [])  # its codes are `merged`, and a gap

    def read(self, cells: pl.Series) -> Levels:
        cells = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
        if len(self.merged) > MAX_SPELLINGS:  # free text, where remembering only costs memory
            self._forget()
        found = cells.cast(self.spellings, strict=False)
        if found.null_count() > cells.null_count():
            self._learn(cells.filter(found.is_null()).drop_nulls().unique(maintain_order=True))
            found = cells.cast(self.spellings)
        codes = found.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        distinct_keys = len(self.indices) == len(self.merged)
        return self.known._replace(codes=codes if distinct_keys else self.known.codes[codes])

    def _learn(self, spellings: pl.Series) -> None:
        labels = list(self.known.labels)
        for spelling in spellings.to_list():
            key, label = self.column.key(spelling), self.column.label(spelling)
            if key and key not in self.indices:
                self.indices[key] = len(labels)
                labels.append(label)
            elif key and label != (shown := labels[self.indices[key]]):
                self.merged_spellings.setdefault(key, {shown}).add(label)
                labels[self.indices[key]] = plainest(shown, label)
            self.merged.append(self.indices.get(key, -1))
        self.spellings = pl.Enum(pl.concat([self.spellings.categories, spellings]))
        self.known = Levels(np.array([*self.merged, -1], np.int32), list(self.indices), labels)
