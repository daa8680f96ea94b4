"""Rows of totals, subtotals and averages, found by their arithmetic.

A row is scored by how unlikely it is that ordinary data would match the rows beside it so well.
Scores are in digits: a score of 4 is a chance of one in 10,000.
"""

from os.path import commonprefix
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.arrays import Floats, Integers, Mask
from fitline.io.batch import Decimal
from fitline.io.sources.grid import LARGEST, MAX_COLUMNS, Grid, read_grid

ENOUGH = 4.0  # the score that makes a row a total
APART = 2.0  # for a row with a blank or a word where the others have none
LABELLED = 3.0  # for a label such as "North total"
MISMATCH = 0.5  # against, for each number that is neither sum nor mean, as a rate may be
BEST_MEAN = 3.0  # for one column; any more may be a gap that someone filled with the mean
FEW_ROWS = 4  # in a smaller group, 1 + 2 = 3 happens by itself
CLOSING_ROWS = 12  # that may be totals of one table
OUTSIZED = 8  # times most rows
END_ROWS = 16  # at each end of a long table, in which the first sign of totals is looked for
TOP_ROWS = 1000  # of a long table, in which a subtotal must stand if none is at an end
MAX_NESTED = 200  # groups that a total of totals may cover, unless it covers all
STATISTICS = [getattr(pl.all(), how)() for how in ("std", "mean", "median", "min", "max", "count")]
FINE = 30  # last digits in a standard deviation; coarser numbers match a statistic by chance


class TotalsFinder:
    """Finds the totals in one table's runs of rows, which must come in order."""

    def __init__(self, separator: str | None, decimal: Decimal | None) -> None:
        self.separator, self.decimal = separator, decimal
        self.started = False
        self.open_group: pl.DataFrame | None = None  # the rows since the last subtotal

    def find(self, rows: pl.DataFrame, last: bool) -> Mask:
        first, self.started = not self.started, True
        found, height = np.zeros(rows.height, bool), rows.height
        if height < 2 and self.open_group is None:
            return found
        if self.open_group is not None:
            rows = pl.concat([self.open_group, rows.cast(pl.String)])
        elif not (first or last) or not self._may_have_totals(rows, last):
            return found
        found = _totals(self._grid(rows), whole=first and last)
        self.open_group = None
        if found[rows.height - height + 1 :].any() and not last:
            self.open_group = rows.slice(np.flatnonzero(found)[-1] + 1).cast(pl.String)
        return found[rows.height - height :]

    def _grid(self, rows: pl.DataFrame) -> Grid:
        return read_grid(rows, self.decimal, "," if self.separator == ";" else ".")

    def _may_have_totals(self, rows: pl.DataFrame, last: bool) -> bool:
        """A table with totals has one at an end, so a clean one is spared the whole search."""
        if rows.height <= 2 * END_ROWS:
            return True
        grid = self._grid(pl.concat([rows.head(END_ROWS), rows.tail(END_ROWS)]))
        outsized, summed, central = _signs(grid.values)
        ends = [0, *range(-CLOSING_ROWS, 0)] if last else [0]
        if (outsized | grid.hinted)[ends].any() or (last and central and grid.odd[-1]):
            return True
        if last and not (summed or central or grid.odd[[0, -1]].any()):
            return False
        # Ordinary rows often show these weaker signs, so a long table's top is tried first.
        if rows.height <= TOP_ROWS:
            return True
        top = rows.head(TOP_ROWS)
        plain = top[:, :MAX_COLUMNS].cast(pl.Float64, strict=False).to_numpy()
        plain = plain[:, ~np.isnan(plain).all(axis=0)]
        if plain.shape[1] == grid.values.shape[1] and not _signs(plain)[0].any():
            top = top.head(4 * END_ROWS)  # with no outsized row, any groups are small
        return bool(_totals(self._grid(top), whole=False).any())


def _signs(values: Floats) -> tuple[Mask, bool, bool]:
    """The rows far larger than most; if one at an end may be a sum; if the last may be a mean."""
    sizes = np.minimum(np.nan_to_num(np.abs(values)), LARGEST)
    half = np.fmax((sizes > 0).sum(axis=1), 1) / 2
    outsized = (sizes > OUTSIZED * np.sort(sizes, axis=0)[4 * len(sizes) // 5]).sum(axis=1) >= half
    ends, neighbours = sizes[[0, -1]], sizes[[1, -2]] + sizes[[2, -3]]
    summed = ((ends >= neighbours) & (neighbours > 0)).sum(axis=1) >= half[[0, -1]]
    central = (np.abs(sizes[-1] - sizes.mean(axis=0)) <= sizes.std(axis=0) / 2)[sizes[-1] > 0]
    return outsized, bool(summed.any()), bool(central.size and central.all())


def _totals(grid: Grid, whole: bool) -> Mask:
    """Unless the rows are the `whole` table, a total may exceed their sum."""
    sizes = np.nan_to_num(np.abs(grid.values))
    if len(sizes) > 2 and whole and not grid.odd.any():
        outsized, summed, central = _signs(grid.values)
        if not (summed or central or outsized.any()):
            return np.zeros(len(sizes), bool)
    if len(sizes) > 2 and (sizes[0] > sizes[1] + sizes[2]).any():
        # A total that stands both above and below the rows would hide itself.
        twins = (sizes[1:][-CLOSING_ROWS:] == sizes[0]).all(axis=1)
        if twins.any():
            below = _totals(grid.take(np.arange(1, len(sizes))), whole)
            if (below[-CLOSING_ROWS:] & twins).any():
                return np.append(True, below)
    found = _Search(grid, whole).run()
    if found[:-1].any():  # the look of these points to others, such as the sum of one row
        labelled, shaped = _resembling(grid, found)
        if ((labelled | shaped) & ~found).any():
            grid = grid._replace(hinted=grid.hinted | labelled | shaped)
            found |= _Search(grid, whole).run()
            if (labelled & found).sum() > max((labelled & ~found).sum(), 1):
                found |= labelled  # sums that have gone stale
    if grid.odd[0] or (len(sizes) > 2 and (sizes[0] >= sizes[1] + sizes[2]).any()):
        rest = np.flatnonzero(~found)[::-1]  # pivot tables and some exports put totals first
        above = _Search(grid.take(rest), whole).run()
        found[rest] = above & above[-1:]
    if whole and sizes.shape[1] > 1 and (found | grid.hinted)[-CLOSING_ROWS:].any():
        found[_start_of_statistics(grid, found) :] = True
    return found


def _start_of_statistics(grid: Grid, found: Mask) -> int:
    """Where a closing block of rows such as the median, the least and the count begins."""
    height = len(found)
    for cut in range(max(height - CLOSING_ROWS, 2 * FEW_ROWS), height):
        if not (found | grid.hinted)[cut:].any() or grid.labels[cut:].n_unique() < height - cut:
            continue
        data = pl.DataFrame(grid.values[:cut][~found[:cut]], orient="row").fill_nan(None)
        statistics = np.vstack([data.select(each).to_numpy() for each in STATISTICS]).astype(float)
        stated, steps = grid.values[cut:, None], np.minimum(grid.steps[cut:, None], 1)
        agree = np.abs(stated - statistics) <= steps / 2 + 1e-9 * np.abs(stated)
        telling = (agree & (statistics[0] > FINE * steps)).any(axis=2) & (agree.sum(axis=2) > 1)
        are_statistics = (telling & (agree | np.isnan(stated)).all(axis=2)).any(axis=1)
        if (are_statistics | found[cut:]).all():
            return cut
    return height


def _resembling(grid: Grid, found: Mask) -> tuple[Mask, Mask]:
    """The rows labelled as the found ones are, and those with the same blanks."""
    example = np.flatnonzero(found)[0]
    shaped = (grid.shape == grid.shape[example]).all(axis=1) & grid.odd[example]
    labelled = np.zeros(len(found), bool)
    # The total of all, which comes last, has a label of its own.
    texts = grid.labels[:-1].filter(found[:-1]).fill_null("").to_list()
    start, end = (commonprefix([t[::way] for t in texts])[::way] for way in (1, -1))  # noqa: RUF071
    if len(texts) == 1:
        start, end = start.partition(" ")[0], end.rpartition(" ")[2]
    for affix, test in ((start, grid.labels.str.starts_with), (end, grid.labels.str.ends_with)):
        rows = test(affix).fill_null(False).to_numpy()
        if len(affix.strip()) > 1 and (rows[1:] & rows[:-1] & ~found[1:]).sum() <= 1:
            labelled |= rows  # not the name of a group, whose rows would stand together
    return labelled, shaped


class _Sums(NamedTuple):
    """Of groups of rows, by column."""

    numbers: Floats
    nonzero: Floats
    total: Floats
    size: Floats  # the sum of absolute values
    squares: Floats  # about the column's median


class _Search:
    """One walk down the rows. A group runs from the top, or from a total, to the next total."""

    @np.errstate(all="ignore")
    def __init__(self, grid: Grid, whole: bool) -> None:
        self.grid, self.whole, self.height = grid, whole, len(grid.values)
        known = ~np.isnan(grid.values)
        values = np.where(known, grid.values, 0)
        self.centre = np.median(values, axis=0)
        squares = (known * (values - self.centre)) ** 2
        ones = np.ones((self.height, 1))
        # What each row adds to its group: a count, then `_Sums`, then its shape.
        self.terms = np.hstack([ones, known, values != 0, values, abs(values), squares, grid.shape])
        self.running = np.vstack([0 * self.terms[:1], self.terms.cumsum(axis=0)])
        self.found = np.zeros(self.height, bool)
        # A value that an earlier row has too, such as a code for missing, proves nothing.
        self.novel = np.zeros(values.shape, bool)
        for index, column in enumerate(values.T):
            self.novel[np.unique(column, return_index=True)[1], index] = True

    def run(self) -> Mask:
        start, skipped = 0, 0 * self.running[0]  # `skipped` sums the totals found so far
        starts = [self.running[0]]
        while (row := self._next_total(start, skipped)) is not None:
            above = self.running[row] - skipped
            groups = above - np.array([starts[0], *starts[-MAX_NESTED:]])
            start = row + 1
            while start < self.height:  # an average below a sum, or the total of several groups
                rows = np.full(len(groups), start)
                if not self._are_totals(rows, groups, self.height - rows, nested=True).any():
                    break
                start += 1
            self.found[row:start] = True
            skipped = skipped + self.terms[row:start].sum(axis=0)
            starts.append(above)
        self._close()
        return self.found

    def _next_total(self, start: int, skipped: Floats) -> int | None:
        """The first row after `start` that sums up the rows since then, a label, or the top."""
        low, size = start + 1, 128
        while low < self.height:
            rows = np.arange(low, min(low + size, self.height))
            bases = [self.running[start], *[skipped] * bool(start)]
            if (hints := start + np.flatnonzero(self.grid.hinted[start : rows[-1]]) + 1).size:
                latest = np.maximum(np.searchsorted(hints, rows, "right") - 1, 0)
                bases.append(self.running[np.minimum(hints[latest], rows)])
            above = self.running[rows]
            hits = [self._are_totals(rows, above - base, self.height - rows) for base in bases]
            if (totals := rows[np.any(hits, axis=0)]).size:
                return int(totals[0])
            low, size = low + size, min(2 * size, 4096)
        return None

    def _close(self) -> None:
        """Mark the block at the end, in which totals of parts may stand before that of all."""
        grid, first = self.grid, max(self.height - CLOSING_ROWS, 1)
        if first >= self.height:
            return
        cuts, rows = (first + indices for indices in np.triu_indices(self.height - first))
        if not self.found.any() and not grid.odd[-1]:  # only the last rows can be totals
            cuts, rows = cuts[-6:], rows[-6:]
        skipped = self.terms[:first][self.found[:first]].sum(axis=0)
        closing = self.terms[first:] * self.found[first:, None]
        above = self.running[first:-1] - skipped - (closing.cumsum(axis=0) - closing)
        hits = self._are_totals(rows, above[cuts - first], self.height - cuts)
        ends = dict(zip(rows[hits].tolist(), cuts[hits].tolist(), strict=True))  # the last cut
        self.found[list(ends)] = True
        block = self.height
        while block > first and (grid.odd[block - 1] or self.found[block - 1]):
            block -= 1
        named = block + np.flatnonzero(grid.named[block:])
        opening = [max(cut, block) for row, cut in ends.items() if row >= block]
        self.found[min([*opening, *named, self.height]) :] = True

    @np.errstate(all="ignore")
    def _are_totals(
        self, rows: Integers, groups: Floats, left: Integers, nested: bool = False
    ) -> Mask:
        """Whether each row sums up its group, which ends `left` rows before the table does."""
        grid, width = self.grid, self.grid.values.shape[1]
        count, shapes = groups[:, 0].round(), groups[:, 1 + 5 * width :]
        sums = _Sums(*(groups[:, 1 + n * width : 1 + (n + 1) * width] for n in range(5)))
        hinted = grid.hinted[rows]
        apart = ((shapes >= 0.9 * count[:, None]) & ~grid.shape[rows]).any(axis=1)
        stated = grid.values[rows]

        is_sum, digits = self._as_sums(rows, sums)
        falls = np.abs(grid.values[np.minimum(rows + 1, self.height - 1)]) < np.abs(stated)
        is_sum &= falls | (apart | hinted | (count >= FEW_ROWS))[:, None]
        telling = self.novel[rows] | (hinted | nested)[:, None]
        by_sums = np.where(is_sum & telling, np.fmax(digits, 0), 0)
        if not self.whole:
            beyond = (np.abs(stated) > sums.size) & (sums.nonzero > 2 * END_ROWS) & ~is_sum
            beyond &= (left <= CLOSING_ROWS)[:, None]
            is_sum, by_sums = is_sum | beyond, by_sums + ENOUGH * beyond

        is_mean, by_means = self._as_means(rows, sums)
        wrong = (~np.isnan(stated) & ~is_sum & ~is_mean).sum(axis=1)
        by_means *= (hinted | (wrong == 0) | (by_sums > 0).any(axis=1))[:, None]

        evidence = np.maximum(by_sums, by_means).sum(axis=1)
        trials = len(rows) if nested else np.minimum(30 * count, left**2)
        score = evidence + np.maximum(APART * apart, LABELLED * hinted) - MISMATCH * wrong
        # One match among several misses is not enough, in a row that looks like any other.
        evidence *= apart | hinted | (wrong <= 1) | ((by_sums > 0).sum(axis=1) > 1)
        found: Mask = (score - np.log10(trials) >= ENOUGH) & (evidence > 0) & (count > 0)
        return found

    def _as_sums(self, rows: Integers, sums: _Sums) -> tuple[Mask, Floats]:
        """Which cells are their groups' sums to within rounding, and the score of such a match."""
        stated, step, hinted = self.grid.values[rows], self.grid.steps[rows], self.grid.hinted[rows]
        error, rounding = np.abs(stated - sums.total), np.minimum(step, 1) / 2
        is_sum = error <= rounding * (1 + np.sqrt(sums.numbers)) + 1e-9 * sums.size
        is_sum &= sums.nonzero.round() >= np.where(hinted, 1, 2)[:, None]
        excess = np.maximum(np.abs(stated) * sums.numbers / sums.size, 1)  # over a typical row
        # A sum that is nearly one row's value may be that value again, so only the rest counts.
        squares = sums.squares + self.centre * (2 * sums.total - self.centre * sums.numbers)
        rest = np.where(hinted[:, None], sums.size, sums.size - np.sqrt(squares))
        odds = np.fmin(np.abs(stated), rest) / np.maximum(step, 2 * error) * excess**2
        return is_sum, np.log10(odds)

    def _as_means(self, rows: Integers, sums: _Sums) -> tuple[Mask, Floats]:
        """Which cells are their groups' means to within rounding, and their scores."""
        stated, step = self.grid.values[rows], self.grid.steps[rows]
        mean = sums.total / sums.numbers
        is_mean = np.abs(stated - mean) <= np.minimum(step, 1) / 2 + 1e-9 * np.abs(mean)
        deviation = np.sqrt(sums.squares / sums.numbers - (mean - self.centre) ** 2)
        digits = np.fmin(np.fmax(np.log10(deviation / step), 0), BEST_MEAN)
        return is_mean, np.where(is_mean, digits, 0)
