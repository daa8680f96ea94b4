"""A column's spend by date, from which any row's carry-over follows without its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers

SLACK = 0.15  # of a period: months and quarters differ in length by less
FORGOTTEN = 40  # spend that has decayed by e to this power changes no digit


@dataclass(frozen=True, eq=False)
class History:
    dates: Floats  # rising, each once
    spend: Floats
    period: float  # the usual step between dates

    def carried(self, columns: Sequence[Floats], params: Sequence[Any]) -> Floats:
        """(1 − decay) × a row's spend + decay^(periods since) × the stock at the date before.

        The weights add up to one, so a spend that is kept up has itself as its stock; that is
        what a row without a date gets. Parameters of shape (m, 1) give m results at once.
        """
        (spend, when), (decay, opening) = columns, params
        when = when[0] if when.ndim == 2 else when
        if (undated := np.isnan(when)).all():
            return spend
        when = self._snapped(np.where(undated, np.nanmax(when), when))
        before = self._before(when)
        reach = FORGOTTEN / -np.log(max(np.max(decay), 1e-9)) * self.period
        first = max(int(np.searchsorted(self.dates, when.min() - reach)) - 1, 0)
        stocks = self._stocks(slice(first, before.max() + 1), decay, opening)
        earlier = stocks[..., before + 1 - first] * decay ** self.since_last(when)
        return np.where(undated, spend, (1 - decay) * spend + earlier)

    def since_last(self, when: Floats) -> Floats:
        """How many periods lie between each date and the one before it."""
        when = self._snapped(when)
        before = self._before(when)
        return np.where(before < 0, 1.0, self._periods(when - self.dates[before]))

    def continued(self, dates: Floats, spend: Floats) -> "History":
        """With more rows, sorted by date. They replace any held for the same periods."""
        following = np.searchsorted(dates, self.dates - self.period / 2)
        kept = following == np.searchsorted(dates, self.dates + self.period / 2)
        dates, spend = np.append(self.dates[kept], dates), np.append(self.spend[kept], spend)
        order = np.argsort(dates)
        return History(dates[order], spend[order], self.period)

    def _snapped(self, when: Floats) -> Floats:
        """A date inside a known period stands for that period, whose spend must not count twice."""
        after = np.minimum(np.searchsorted(self.dates, when), len(self.dates) - 1)
        later, earlier = self.dates[after], self.dates[np.maximum(after - 1, 0)]
        nearest = np.where(later - when <= when - earlier, later, earlier)
        return np.where(np.abs(nearest - when) <= self.period / 2, nearest, when)

    def _before(self, when: Floats) -> Integers:
        return np.searchsorted(self.dates, when) - 1

    def _periods(self, elapsed: Floats) -> Floats:
        periods = elapsed / self.period
        whole = np.maximum(np.round(periods), 1)
        return np.where(np.abs(periods - whole) < SLACK, whole, periods)

    def _stocks(self, run: slice, decay: Any, opening: Any) -> Floats:
        """The opening stock, then that at each date of the run."""
        dates = self.dates[run]
        steps = self._periods(np.diff(dates, prepend=dates[:1] - self.period))
        kept = decay ** np.append(0.0, steps)
        stocks: Floats = (1 - decay) * np.append(0.0, self.spend[run])
        stocks[..., :1] = opening
        shift = 1
        while shift <= len(dates):  # the recursion, in strides that double
            stocks[..., shift:] += kept[..., shift:] * stocks[..., :-shift]
            kept[..., shift:] = kept[..., shift:] * kept[..., :-shift]
            shift *= 2
        return stocks


def usual_step(dates: Floats) -> float:
    """The period of sorted dates, some of which may be absent."""
    steps = np.diff(dates)
    middle = np.quantile(steps, 0.5, method="lower")
    return float(steps[np.abs(steps / middle - 1) < SLACK].mean())
