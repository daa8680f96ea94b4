"""Work on a column of text, done once for each distinct cell."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fitline.arrays import Floats, Mask
from fitline.errors import FitlineError
from fitline.io.batch import NO_VALUE_WORDS, Column, Levels, plainest
from fitline.io.hashing import Hashes, HashIndex, text_hashes

MAX_SPELLINGS = 20_000  # more are remembered only while they recur, as a panel's people do
MAX_RECURRING = 1_000_000  # spellings that are remembered at most, which bounds the memory
RECURRING_SHARE = 0.2  # of a batch's cells
MANY_SPELLINGS = 500  # fewer are quicker to fold one by one
NOT_DIGITS = "¼½¾⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉①②③④⑤⑥⑦⑧⑨⑩"


class OpenNotation(FitlineError):
    """The cells at hand do not show their decimal mark, or their order of day and month."""


class Parsed(NamedTuple):
    """A column's cells as numbers, with NaN for gaps, and which of those held something else."""

    values: Floats
    unreadable: Mask | None = None


def distinct(cells: pl.Series) -> tuple[pl.Series, NDArray[np.int32]]:
    """Return the distinct cells as they appear, and each row's place among them; -1 if null."""
    spellings = cells.drop_nulls().unique(maintain_order=True)
    codes = cells.cast(pl.Enum(spellings)).to_physical().cast(pl.Int32)
    return spellings, codes.fill_null(-1).to_numpy()


def as_floats(cells: pl.Series) -> pl.Series | None:
    """Return the cells as floats, if every one is a plain number or null."""
    floats = cells.cast(pl.Float64, strict=False)
    return floats if floats.null_count() == cells.null_count() else None


def finite(cells: pl.Series) -> Floats:
    """Return those cells that are plain, finite numbers."""
    values: Floats = cells.cast(pl.Float64, strict=False).to_numpy()
    return values[np.isfinite(values)]


def by_row(values: Floats, spellings: pl.Series, codes: NDArray[np.int32]) -> Parsed:
    """Return the value of each tidy spelling, handed back to its rows."""
    unreadable = np.isnan(values) & ~is_gap(spellings).to_numpy()
    return Parsed(np.append(values, np.nan)[codes], np.append(unreadable, False)[codes])


def tidy(cells: pl.Series) -> pl.Series:
    """Normalise the cells to ordinary digits, signs and single spaces, with `m2` as `m²`."""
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
    """Return which cells say that there is no number or date."""
    error_code = tidied.str.contains(r"^#[^ 1-9]+[!?]$")  # a spreadsheet's, in any language
    return tidied.str.to_lowercase().is_in(NO_VALUE_WORDS) | error_code


class LevelReader:
    """Codes for one column's batches. A spelling is folded to its key once, when first met.

    It is then known by a hash of 64 bits, which two of a million share with a chance of 3e-8.
    """

    def __init__(self, column: Column) -> None:
        self.column = column
        self.has_merged = False  # whether several spellings were read as one level
        self._forget()

    def _forget(self) -> None:
        self.spellings = HashIndex(np.empty(0, np.uint64))
        self.indices: dict[str, int] = {}
        self.only_words = True  # whether no spelling is a plain number or a null
        self.known = Levels(np.empty(0, np.int32), [], [])  # with a code for each spelling

    def read(self, cells: pl.Series) -> Levels:
        cells = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
        hashes = self.latest_hashes = text_hashes(self.column.name, cells)
        found = self.spellings.find(hashes)
        if (size := len(self.known.codes)) > MAX_SPELLINGS:
            recurs = np.count_nonzero(found >= 0) >= RECURRING_SHARE * len(found)
            if size > MAX_RECURRING or not recurs:  # free text, where remembering only costs memory
                self._forget()
                found = np.full_like(found, -1)
        if found.min(initial=0) < 0:
            new = np.flatnonzero(found < 0)
            firsts = new[pl.Series(hashes[new]).is_first_distinct().to_numpy()]
            self._learn(cells[firsts], hashes[firsts])
            found[new] = self.spellings.find(hashes[new])
        return self.known._replace(codes=self.known.codes.take(found))

    def _learn(self, spellings: pl.Series, hashes: Hashes) -> None:
        labels, codes = list(self.known.labels), []
        if keys := self._new_plain_keys(spellings):
            codes = list(range(len(labels), len(labels) + len(keys)))
            self.indices.update(zip(keys, codes, strict=True))
            labels += spellings.to_list()
        for spelling in () if keys else spellings.to_list():
            key = "" if spelling is None else self.column.key(spelling)
            label = key and self.column.label(spelling)
            if key and key not in self.indices:
                self.indices[key] = len(labels)
                labels.append(label)
            # 7.0 is only how a float holds 7, and no other spelling of it.
            elif key and (label != (shown := labels[self.indices[key]]) or not key.isdigit()):
                self.has_merged = True
                labels[self.indices[key]] = plainest(shown, label)
            codes.append(self.indices.get(key, -1))
        numbers = spellings.cast(pl.Float64, strict=False)
        self.only_words &= numbers.null_count() == len(numbers) and not spellings.has_nulls()
        self.spellings = HashIndex(np.append(self.spellings.known, hashes))
        self.known = Levels(
            np.append(self.known.codes, np.array(codes, np.int32)), list(self.indices), labels
        )

    def _new_plain_keys(self, spellings: pl.Series) -> list[str]:
        """Return the keys of many spellings at once, or none unless all are new, plain levels."""
        if len(spellings) < MANY_SPELLINGS or self.column.verbatim or spellings.has_nulls():
            return []
        if spellings.str.contains(r"[^!-~]|^0[0-9]+$|^[0-9]+\.0+$").any():
            return []
        keys = spellings.str.to_lowercase()
        if keys.n_unique() < len(keys) or keys.is_in(self.column.gap_words).any():
            return []
        listed = keys.to_list()
        return listed if self.indices.keys().isdisjoint(listed) else []
