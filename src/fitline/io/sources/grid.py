"""A table's cells as the search for totals sees them: numbers, blanks and labels."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.arrays import Floats, Mask
from fitline.io.batch import Decimal
from fitline.io.cells.distinct import tidy
from fitline.io.cells.numbers import bare_values, shown_decimal, split_numbers

MAX_COLUMNS = 100  # from the left, that are looked at
TOTAL = (
    r"(?:sub ?-?)?totals?|suma?|(?:gesamt|zwischen)?summe|gesamt|totaa?le?|somme|razem|yhteensä"
    r"|итого|[合总小共] *计|[合總小] *計|汇总|总和"
)
AVERAGE = r"average|mean|median|avg|moyenne|mittelwert|平均值?|均值"
LABEL = rf"(?i)(?:^|[^a-z])(?:{TOTAL})(?:$|[^a-z])|^ *(?:{AVERAGE}) *[:：]? *$"
AMOUNT = r"^[^0-9]{0,5}[0-9][0-9.,'’ \u{a0}\u{202f}]*[^0-9]{0,12}2?$"
CODE = "^ *(?:[A-Za-z]|[A-Za-z_][A-Za-z_ -]{3,})[0-9]"  # such as z1 or shop12, unlike USD12
LARGEST = 1e100  # so that squares do not overflow
STEPS = 10.0 ** np.arange(-6, 10)


class Grid(NamedTuple):
    """A table's numbers, and the signs that a row may be no data. Each field has all the rows."""

    values: Floats  # by column of numbers; NaN where there is none
    steps: Floats  # the place of each value's last digit that is not zero
    labels: Mask  # the cells that speak of a total or an average
    marks: Mask  # a column for each other sign, such as a blank in the table's third column
    named: Mask  # the rows with a word that no other cell has

    def take(self, rows: slice) -> "Grid":
        return Grid._make(field[rows] for field in self)


def read_grid(rows: pl.DataFrame, decimal: Decimal | None, usual: Decimal) -> Grid:
    """Read the rows. `usual` is the decimal mark if none is given and no cell shows it."""
    columns = rows.get_columns()[:MAX_COLUMNS]
    cells = pl.concat([column.cast(pl.String) for column in columns], rechunk=True)

    def laid_out(flat: np.ndarray) -> np.ndarray:
        return flat.reshape(len(columns), rows.height).T

    filled, digit = _match(cells, "[^ -]"), _match(cells, "[0-9]")
    values = _values(cells, digit, decimal, usual)
    words = filled & np.isnan(values)
    repeats = cells.eq_missing(cells.shift()).to_numpy()
    lone = words & ~repeats & ~np.roll(repeats, -1)  # unlike the cells above and below
    named = laid_out(words & cells.is_unique().to_numpy()).max(axis=1)
    labels = _signs(laid_out(lone & _match(cells, LABEL)))
    marks = _signs(np.hstack([laid_out(~filled), laid_out(~digit), laid_out(lone)]))
    values = laid_out(values)
    values = values[:, ~np.isnan(values).all(axis=0)]
    return Grid(values, _steps(values), labels, marks, named)


def _signs(looks: Mask) -> Mask:
    """Keep the columns that set some rows apart: what most rows show is no sign."""
    share = looks.mean(axis=0)
    return looks[:, (share > 0) & (share <= 0.5)]


def _match(cells: pl.Series, pattern: str) -> Mask:
    return cells.str.contains(pattern).fill_null(False).to_numpy()


def _values(cells: pl.Series, digit: Mask, decimal: Decimal | None, usual: Decimal) -> Floats:
    """Each cell's number, whatever its unit."""
    values = cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
    formatted = digit & np.isnan(values)
    if formatted.any():
        formatted &= _match(cells, AMOUNT) & ~_match(cells, CODE)
    if formatted.any() or (decimal or usual) == ",":
        formatted |= _match(cells, r"\.[0-9]+$") & ~np.isnan(values)
        parts = split_numbers(tidy(cells.filter(formatted)))
        loss = _match(parts["around"], r"-[^ a-zA-Z]*0|^\(|0-$")
        mark = decimal or shown_decimal(parts) or usual
        values[formatted] = bare_values(parts, mark) * np.where(loss, -1, 1)
    return np.where(np.abs(values) < LARGEST, values, np.nan)


def _steps(values: Floats) -> Floats:
    steps = np.full(values.shape, STEPS[0] / 10)
    for step in STEPS:
        ratios = values / step
        whole = np.abs(ratios - ratios.round()) <= 1e-12 * np.abs(ratios)
        if not whole.any():
            break
        steps[whole] = step
    return steps
