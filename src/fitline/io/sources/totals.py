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
from fitline.io.sources.grid import Grid, read_grid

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


class TotalsFinder:
    """Finds the totals in one table's runs of rows, which must come in order."""

    def __init__(self, separator: str | None, decimal: Decimal | None) -> None:
        self.separator, self.decimal = separator, decimal
        self.started = False
        self.open_group: pl.DataFrame | None = None  # the rows since an earlier run's subtotal

    def find(self, rows: pl.DataFrame, last: bool) -> Mask:
        """Which rows of the next run are totals."""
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

    def _grid(self, rows: pl.DataFrame) -> Grid:
        return read_grid(rows, self.decimal, "," if self.separator == ";" else ".")

    def _is_worth_a_search(self, rows: pl.DataFrame, first: bool, last: bool) -> bool:
        """A table with totals has one near an end, so a clean one is spared the whole search."""
        if rows.height <= 2 * END_ROWS:
            return rows.height > 1 and (first or last)
        ends = [rows.head(END_ROWS).reverse()] * first + [rows.tail(END_ROWS)] * last
        return any(_may_end_in_totals(self._grid(end), first and last) for end in ends)


def _may_end_in_totals(end: Grid, whole: bool) -> bool:
    """Whether a table's last rows hold a label, a subtotal, or what could be a sum or a mean."""
    above, closing = _Groups.of(end.values[:-CLOSING_ROWS]), end.values[-CLOSING_ROWS:]
    is_mean = not (np.abs(closing[-1] - above.mean) > NEAR * above.deviation).any()
    is_sum = above.are_rivalled_by(closing).any()
    signed = end.marks[-1].any() or end.named[-1]
    closes = end.labels[-1].any() or (signed and (is_sum or is_mean))
    return bool(closes or _subtotals(end, whole).any())


def _totals(grid: Grid, first: bool, last: bool) -> Mask:
    """The totals in a run of rows, which may be the `first` or the `last` of its table, or both."""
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


def _subtotals(grid: Grid, whole: bool) -> Mask:
    """The subtotals below their groups, or else above them, as in a pivot table."""
    below = _subtotals_below(grid, whole)
    return below if below.any() else _subtotals_below(grid.take(UPWARDS), whole)[UPWARDS]


def _subtotals_below(grid: Grid, whole: bool) -> Mask:
    """The rows that share a sign, if most of them sum up the rows since the one before."""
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


def _closing_totals(grid: Grid, skipped: Mask, whole: bool) -> Mask:
    """The block of totals at the end, in which one row at least sums up all the rows above."""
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
    """The evidence in each row's rarest sign: `digits`, less for each other row that shows it."""
    rarity: Floats = (signs * (digits - np.log10(signs.sum(axis=0)))).max(axis=1, initial=0)
    return rarity


def _are_statistics(grid: Grid, rows: Integers, data: Floats) -> Mask:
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
def _evidence(grid: Grid, rows: Integers, groups: _Groups, labelled: Mask | bool) -> Floats:
    """The digits to which each row holds its group's sums or means, less its mismatches."""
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
