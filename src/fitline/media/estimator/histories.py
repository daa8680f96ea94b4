"""Each channel's spend in every period, for its carry-over: in those without a row too."""

from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.media.calendar import day_numbers, weekday
from fitline.media.history import History
from fitline.media.inputs.cells import MarketCells

MAX_FILLED = 4  # periods in a row. A longer gap is taken for a closure, with no spend


class SpendDates(NamedTuple):
    """The cells' dates, with those of short gaps between them."""

    cells: MarketCells
    dates: Floats
    own: Integers  # the indices of the cells' dates
    known: Mask  # (regions, dates): where there is a row
    gaps: Mask  # where there is none, for a short time

    @classmethod
    def of(cls, cells: MarketCells) -> "SpendDates":
        dates = np.union1d(cells.dates, _absent_dates(cells))
        own = dates.searchsorted(cells.dates)
        known = np.zeros((cells.shape[0], len(dates)), bool)
        known[:, own] = cells.present
        before = np.maximum.accumulate(np.where(known, dates, -np.inf), axis=1)
        after = np.minimum.accumulate(np.where(known, dates, np.inf)[:, ::-1], axis=1)[:, ::-1]
        short = after - before < (MAX_FILLED + 1.5) * cells.step
        gaps = short & ~known
        return cls(cells, dates, own, known, gaps)

    def history(self, spend: Floats, usual: float = 0.0) -> History:
        """`spend` is (regions, the cells' dates). A late start gets the region's early mean.

        A short gap gets the mean, moved towards the spend on each side of it as far as
        neighbouring periods are alike. A long one gets `usual`.
        """
        cells, table = self.cells, np.full(self.known.shape, usual)
        table[self.known] = spend[cells.present]
        for row, known, gaps in zip(table, self.known, self.gaps, strict=True):
            mean, around = row[known].mean(), row[known] - row[known].mean()
            alike = max(around[1:] @ around[:-1] / (around @ around or 1), 0)
            nearby = np.interp(self.dates[gaps], self.dates[known], around)
            row[gaps] = mean + nearby * 2 * alike / (1 + alike**2)
            row[: known.argmax()] = early_mean(row[known])
        return History(self.dates, table, cells.step, cells.region, tuple(cells.region_keys), usual)


def early_mean(spend: Floats) -> float:
    """A guess at the spend before the first date: that of the first third of the periods."""
    return float(spend[..., : -(-spend.shape[-1] // 3)].mean())


def _absent_dates(cells: MarketCells) -> Floats:
    steps = np.round(np.diff(cells.dates) / cells.step).astype(np.int64)
    runs = (
        np.linspace(cells.dates[at], cells.dates[at + 1], steps[at] + 1)[1:-1]
        for at in np.flatnonzero((steps > 1) & (steps <= MAX_FILLED + 1))
    )
    dates: Floats = np.concatenate([np.empty(0), *runs])
    if cells.clock and cells.clock.dated and round(cells.days) == 1:  # but for days always closed
        dates = dates[np.isin(weekday(day_numbers(dates)), weekday(day_numbers(cells.dates)))]
    return dates
