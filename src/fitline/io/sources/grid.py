"""A table's cells as the search for totals sees them: numbers, blanks and labels."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.arrays import Floats, Integers, Mask
from fitline.io.batch import Decimal
from fitline.io.cells.distinct import tidy
from fitline.io.cells.numbers import bare_values, shown_decimal, split_numbers

MAX_COLUMNS = 100  # from the left, that are looked at
# Labels only support the arithmetic, but for a closing row that is called just Total.
TOTAL = (
    r"(?:(?:grand |sub ?-?)?totals?|sum|summe|gesamt|totaa?le?|somme|suma|yhteensä|итого"
    r"|[合总小共] *计|[合總小] *計|汇总|总和)"
)
AVERAGE = r"(?:average|mean|median|avg|moyenne|mittelwert|平均值?|均值)"
NAMED = rf"(?i)^ *{TOTAL} *(?:[:：].*)?$"
HINTED = rf"(?i)(?:^|[^a-z]){TOTAL}(?:$|[^a-z])|^ *{AVERAGE} *[:：]? *$"
AMOUNT = r"^[^0-9]{0,5}[0-9][0-9.,'’ \u{a0}\u{202f}]*[^0-9]{0,12}2?$"
CODE = "^ *(?:[A-Za-z]|[A-Za-z_][A-Za-z_ -]{3,})[0-9]"  # such as z1 or shop12, unlike USD12
LARGEST = 1e100  # so that squares do not overflow
STEPS = 10.0 ** np.arange(-6, 10)


class Grid(NamedTuple):
    """Each field has one entry for each row."""

    values: Floats  # by column of numbers; NaN where there is none
    steps: Floats  # the place of each value's last digit that is not zero
    shape: Mask  # which cells are filled; which have a digit; whether a neighbour has the label
    labels: pl.Series  # the row's first cell with words and no amount
    hinted: Mask  # the label speaks of a total or an average
    named: Mask  # the label says only that, and no other row has it
    odd: Mask  # hinted, or lacking what nearly all rows have

    def take(self, rows: Integers) -> "Grid":
        return Grid._make(field[rows] for field in self)


def read_grid(rows: pl.DataFrame, decimal: Decimal | None, usual: Decimal) -> Grid:
    """`usual` is the decimal mark if none is given and no cell shows it."""
    columns = rows.get_columns()[:MAX_COLUMNS]
    cells = pl.concat([column.cast(pl.String) for column in columns], rechunk=True)

    def laid_out(flat: np.ndarray) -> np.ndarray:
        return flat.reshape(len(columns), rows.height).T

    filled, digit = _match(cells, "[^ -]"), _match(cells, "[0-9]")
    values = laid_out(_values(cells, digit, decimal, usual))
    words = laid_out(filled) & np.isnan(values)
    first = words.argmax(axis=1) * rows.height + np.arange(rows.height)
    labels = cells.gather(first).set(pl.Series(~words.any(axis=1)), None)
    hinted = _match(labels, HINTED)
    named = hinted
    if hinted.any():
        named = _match(labels, NAMED) & labels.is_unique().to_numpy()
    repeats = (labels == labels.shift()).fill_null(False).to_numpy()
    in_a_run = repeats | np.roll(repeats, -1)
    shape = np.column_stack([laid_out(filled), laid_out(digit), in_a_run])
    common = shape[: (rows.height + 1) // 2].mean(axis=0) >= 0.9
    common |= shape[rows.height // 2 :].all(axis=0)
    odd = hinted | (common & ~shape).any(axis=1)
    values = values[:, ~np.isnan(values).all(axis=0)]
    return Grid(values, _steps(values), shape, labels, hinted, named, odd)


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
