"""Rows of totals, subtotals and averages.

A row goes only if it shows a sign, and its arithmetic is too good for chance. The signs are a
label such as "Total", a blank or a word where most rows have none, and a name of its own at an
end of the table. Evidence is counted in digits: 4 digits are a chance of one in 10,000.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.arrays import Floats, Integers, Mask
from fitline.io.batch import Decimal
from fitline.io.cells.distinct import tidy
from fitline.io.cells.numbers import bare_values, shown_decimal, split_numbers

ENOUGH = 4.0  # the evidence that makes a total, after allowing for the number of tries
LABELLED = 3.0  # for a label such as "Total", if no other row has one
MARKED = 1.5  # for a blank or a word, if no other row has one there
MISMATCH = 0.5  # against, for each number that is neither sum nor mean, as a rate may be
BEST_MEAN = 3.0  # for one column; any more may be a gap that someone filled with the mean
FINEST = 1e-6  # of a number; below it, the spread of a constant column is only rounding
CLOSING_ROWS = 12  # at an end of a table, that may all be totals
MANY_ROWS = 10  # among fewer, it is common for one row to rival the rest together
END_ROWS = 200  # at each end of a long table, which are searched before all of it is
NEAR = 0.5  # standard deviations, within which those rows' mean is of the whole table's
STATISTICS = [getattr(pl.all(), how)() for how in ("std", "mean", "median", "min", "max", "count")]
UPWARDS = slice(None, None, -1)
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


class _RowSigns(NamedTuple):
    """A table's numbers, and the signs that a row may be no data. Each field has all the rows."""

    values: Floats  # by column of numbers; NaN where there is none
    steps: Floats  # the place of each value's last digit that is not zero
    labels: Mask  # the cells that speak of a total or an average
    marks: Mask  # a column for each other sign, such as a blank in the table's third column
    named: Mask  # the rows with a word that no other cell has

    def take(self, rows: slice) -> "_RowSigns":
        return _RowSigns._make(field[rows] for field in self)


def _read_signs(rows: pl.DataFrame, decimal: Decimal | None, usual: Decimal) -> _RowSigns:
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
    return _RowSigns(values, _steps(values), labels, marks, named)


def _signs(looks: Mask) -> Mask:
    """Keep the columns that set some rows apart: what most rows show is no sign."""
    share = looks.mean(axis=0)
    return looks[:, (share > 0) & (share <= 0.5)]


def _match(cells: pl.Series, pattern: str) -> Mask:
    return cells.str.contains(pattern).fill_null(False).to_numpy()


def _values(cells: pl.Series, digit: Mask, decimal: Decimal | None, usual: Decimal) -> Floats:
    """Return each cell's number, whatever its unit."""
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


class TotalsFinder:
    """Finds the totals in one table's runs of rows, which must come in order."""

    def __init__(self, separator: str | None, decimal: Decimal | None) -> None:
        self.separator, self.decimal = separator, decimal
        self.started = False
        self.open_group: pl.DataFrame | None = None  # the rows since an earlier run's subtotal

    def find(self, rows: pl.DataFrame, last: bool) -> Mask:
        """Return which rows of the next run are totals."""
        first, self.started, height = not self.started, True, rows.height
        if self.open_group is not None:
            rows = pl.concat([self.open_group, rows.cast(pl.String)])
        elif not self._is_worth_a_search(rows, first, last):
            return np.zeros(height, bool)
        found = _totals(self._grid(rows), first, last) if height else np.zeros(0, bool)
        self.open_group = None
        if found[CLOSING_ROWS:].any():
            self.open_group = rows.slice(np.flatnonzero(found)[-1] + 1).cast(pl.String)
        return found[len(found) - height :]

    def _grid(self, rows: pl.DataFrame) -> _RowSigns:
        return _read_signs(rows, self.decimal, "," if self.separator == ";" else ".")

    def _is_worth_a_search(self, rows: pl.DataFrame, first: bool, last: bool) -> bool:
        """Whether an end of the table hints at totals. A clean one is spared the whole search."""
        if rows.height <= 2 * END_ROWS:
            return rows.height > 1 and (first or last)
        ends = [rows.head(END_ROWS).reverse()] * first + [rows.tail(END_ROWS)] * last
        return any(_may_end_in_totals(self._grid(end), first and last) for end in ends)


def _may_end_in_totals(end: _RowSigns, whole: bool) -> bool:
    """Whether a table's last rows hold a label, a subtotal, or what could be a sum or a mean."""
    above, closing = _Groups.of(end.values[:-CLOSING_ROWS]), end.values[-CLOSING_ROWS:]
    is_mean = not (np.abs(closing[-1] - above.mean) > NEAR * above.deviation).any()
    is_sum = above.are_rivalled_by(closing).any()
    signed = end.marks[-1].any() or end.named[-1]
    closes = end.labels[-1].any() or (signed and (is_sum or is_mean))
    return bool(closes or _subtotals(end, whole).any())


def _totals(grid: _RowSigns, first: bool, last: bool) -> Mask:
    """Return the totals in a run of rows, which may be its table's `first`, `last` or both."""
    whole = first and last
    found = _subtotals(grid, whole)
    if last:
        # A total that stands both above and below the rows would hide itself.
        twins = (np.nan_to_num(grid.values) == np.nan_to_num(grid.values[0])).all(axis=1)
        hidden = found.copy()
        hidden[0] |= twins[-1]
        found |= _closing_totals(grid, hidden, whole)
    if first:
        found |= _closing_totals(grid.take(UPWARDS), found[UPWARDS], whole)[UPWARDS]
    return found


def _subtotals(grid: _RowSigns, whole: bool) -> Mask:
    """Return the subtotals below their groups, or else above them, as in a pivot table."""
    below = _subtotals_below(grid, whole)
    return below if below.any() else _subtotals_below(grid.take(UPWARDS), whole)[UPWARDS]


def _subtotals_below(grid: _RowSigns, whole: bool) -> Mask:
    """Return the rows that share a sign, if most of them sum up the rows since the one before."""
    found = np.zeros(len(grid.values), bool)
    # The last subtotal ends a whole table, or stands just above the grand total.
    signs = np.hstack([grid.labels, grid.marks[:, grid.marks[-2:].any(axis=0) | (not whole)]])
    for index, sign in enumerate(signs.T):
        labelled, rows = index < grid.labels.shape[1], np.flatnonzero(sign)
        # Signed rows that stand together, such as a sum and a mean, are of one group.
        starts = np.flatnonzero(np.append(True, sign[:-1] & ~sign[1:]))
        group = np.searchsorted(starts, rows, "right") - 1
        groups = _Groups.of(np.where((sign | found)[:, None], np.nan, grid.values), starts)
        evidence = _evidence(grid, rows, _Groups._make(part[group] for part in groups), labelled)
        adds_up = evidence > 0
        fits = evidence >= 0 if labelled else adds_up  # the total of one row proves nothing
        mostly = 2 * np.unique(group[fits]).size >= np.unique(group).size
        if mostly and len(starts) > 1 and evidence.sum() - np.log10(signs.shape[1]) >= ENOUGH:
            # With such labels the others are totals too: of several groups, or gone stale.
            found[rows[adds_up | labelled]] = True
    return found


def _closing_totals(grid: _RowSigns, skipped: Mask, whole: bool) -> Mask:
    """Find the block of totals at the end, in which at least one row sums up all above it."""
    height = len(skipped)
    found = np.zeros(height, bool)
    labelled, marked = grid.labels.sum(axis=1) > 0, grid.marks.sum(axis=1) > 0
    sign = np.maximum(_rarity(grid.labels, LABELLED), _rarity(grid.marks, MARKED))
    for cut in range(height - 1, max(height - CLOSING_ROWS, 2) - 1, -1):
        if not (skipped[cut] or labelled[cut] or marked[cut] or grid.named[cut]):
            break
        rows = np.arange(cut, height)
        data = np.where(skipped[:cut, None], np.nan, grid.values[:cut])
        above = _Groups.of(data)
        evidence = _evidence(grid, rows, above, labelled[rows, None])
        # A total may cover rows that were filtered out, or that stand in another run. That a
        # row of data rivals all the others together has a chance of one in their number.
        rivals = above.are_rivalled_by(grid.values[rows]).sum(axis=1)
        evidence = np.maximum(evidence, rivals * np.log10(cut) * (labelled[rows] | (not whole)))
        tries = (height - cut) * (height - rows)
        proven = (evidence > 0) & (evidence + sign[rows] - np.log10(tries) >= ENOUGH)
        # The block is as short as the arithmetic allows, but for labelled rows just above it.
        if proven.any() and (labelled[cut] or not found[rows[proven]].all()):
            passed_over = marked[rows] & (rows < rows[proven][-1])  # totals of parts
            found[rows] |= proven | labelled[rows] | passed_over | _are_statistics(grid, rows, data)
    return found


def _rarity(signs: Mask, digits: float) -> Floats:
    """Return the evidence in each row's rarest sign: `digits`, or less if other rows show it."""
    rarity: Floats = (signs * (digits - np.log10(signs.sum(axis=0)))).max(axis=1, initial=0)
    return rarity


def _are_statistics(grid: _RowSigns, rows: Integers, data: Floats) -> Mask:
    """Whether each row is the median, the least, the count or the like of the data's columns."""
    columns = pl.DataFrame(data, orient="row", nan_to_null=True)
    statistics = np.vstack([columns.select(each).to_numpy() for each in STATISTICS]).astype(float)
    stated = grid.values[rows, None]
    agree = _agree(stated, statistics, grid.steps[rows, None])
    all_agree = agree.any(axis=2) & (agree | np.isnan(stated)).all(axis=2)
    are: Mask = np.sum(all_agree, axis=1) > 0
    return are


class _Groups(NamedTuple):
    """What is known of groups of rows: a row for each group, and a column for each of numbers."""

    nonzero: Floats  # a count
    total: Floats
    size: Floats  # the sum of absolute values
    largest: Floats  # absolute value
    mean: Floats
    deviation: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, values: Floats, starts: Integers | tuple[int] = (0,)) -> "_Groups":
        """Sum up the rows from each of `starts` to the next."""
        known = ~np.isnan(values)
        values = np.where(known, values, 0)
        count, nonzero, total, size, squares = (
            np.add.reduceat(terms, starts, dtype=float)
            for terms in (known, values != 0, values, abs(values), values**2)
        )
        mean, largest = total / count, np.maximum.reduceat(abs(values), starts)
        return cls(nonzero, total, size, largest, mean, np.sqrt(squares / count - mean**2))

    def are_rivalled_by(self, values: Floats) -> Mask:
        """Whether each value is over half as large as all of its group together."""
        return (np.abs(values) > self.size / 2) & (self.nonzero >= MANY_ROWS)


def _agree(stated: Floats, exact: Floats, steps: Floats, roundings: Floats | int = 1) -> Mask:
    """Whether the stated numbers are the exact ones, to within some roundings."""
    return np.abs(stated - exact) <= roundings * np.minimum(steps, 1) / 2 + 1e-9 * np.abs(stated)


@np.errstate(all="ignore")
def _evidence(grid: _RowSigns, rows: Integers, groups: _Groups, labelled: Mask | bool) -> Floats:
    """Return the digits to which each row holds its group's sums or means, less its mismatches."""
    stated, steps = grid.values[rows], grid.steps[rows]
    is_sum = _agree(stated, groups.total, steps, 1 + np.sqrt(groups.nonzero))
    is_mean = _agree(stated, groups.mean, steps)
    wrong = (~np.isnan(stated) & ~is_sum & ~is_mean).sum(axis=1)

    steps = np.maximum(steps, FINEST * abs(stated))
    # In ordinary data, the next row often repeats the largest so far, or doubles it.
    surprise = np.minimum(*(np.abs(abs(stated) - n * groups.largest) for n in (1, 2)))
    surprise = np.minimum(surprise * groups.nonzero, abs(stated))
    odds = surprise / np.maximum(steps, 2 * np.abs(stated - groups.total))
    by_sums = np.where(is_sum, np.fmax(np.log10(odds), 0), 0)

    by_means = np.where(is_mean, np.log10(np.fmax(groups.deviation / steps, 1)), 0)
    # One mean among other numbers is more likely a gap that was filled.
    by_means *= labelled | ((wrong == 0) | by_sums.any(axis=1))[:, None]
    digits = np.maximum(by_sums, np.minimum(by_means, BEST_MEAN))
    evidence: Floats = digits.sum(axis=1) - MISMATCH * wrong
    return evidence
