"""A column's spend by date, from which any row's carry-over follows without its neighbours."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.design.design import Factor
from fitline.design.function import Memory
from fitline.io.batch import Batch, Levels
from fitline.io.timeline import SLACK

FORGOTTEN = 40  # spend that has decayed by e to this power changes no digit
MANY_STOCKS = 500  # at one date, from which a step a date beats strides that double
AFTER_GAP = 1.5  # periods since the last known spend, from which a row is flagged


@dataclass(frozen=True, eq=False)
class History(Memory):
    """The memory of a carry-over. Rows are told apart by region if it names a column of them."""

    tag = "history"

    dates: Floats  # rising, each once
    spend: Floats  # (dates,), or (regions, dates)
    period: float  # the usual step between dates
    region: str | None = None
    regions: tuple[str, ...] = ()  # that column's level keys, in the order of `spend`
    usual: float = 0.0  # what a period that is not known had: no spend, or a control's mean

    def __post_init__(self) -> None:
        shape = (len(self.regions) or 1, len(self.dates))
        if np.atleast_2d(self.spend).shape != shape or not self.period > 0:
            raise ValueError("history?")

    @staticmethod
    def of(factor: Factor) -> "History | None":
        return factor.memory if isinstance(factor.memory, History) else None

    def marks(self, factor: Factor, batch: Batch) -> dict[str, Mask]:
        when = batch.numbers[clock := factor.columns[1]]
        after_gap = self.since_last(when) > AFTER_GAP
        return {f"undated:{clock}": np.isnan(when), f"after_gap:{clock}": after_gap}

    def evaluate(
        self, arguments: Sequence[Floats], params: Sequence[Any], columns: Mapping[str, Any]
    ) -> Floats:
        """(1 − decay) × a row's spend + decay^(periods since) × the stock at the date before.

        The weights add up to one, so a spend that is kept up has itself as its stock; that is
        what a row without a date, or from region -1, gets. Parameters of shape (m, 1) give m
        results at once. After the decay and the opening stock, they may hold a window over which
        spend is spread first: see `lag_weights`.
        """
        (spend, when), (decay, opening, *window) = arguments, params
        when = when[0] if when.ndim == 2 else when
        regions = region_indices(columns.get(self.region or ""), self.regions, len(when))
        if (undated := np.isnan(when) | (regions < 0)).all():
            return spend
        when = self._snapped(np.where(undated, np.nanmax(when), when))
        before = self._before(when)
        reach = FORGOTTEN / -np.log(max(np.max(decay), 1e-9)) * self.period
        first = max(int(np.searchsorted(self.dates, when.min() - reach)) - 1, 0)
        stocks = self._stocks(slice(first, before.max() + 1), decay, opening, window)
        earlier = stocks[..., regions, before + 1 - first] * decay ** self.since_last(when)
        working = spend
        if window:
            lags, weights = lag_weights(*window)
            others = self._lagged(when, lags, regions) * (lags != 0)[:, None]
            working = weights[..., lags == 0] * spend + weights @ others
        return np.where(undated, spend, (1 - decay) * working + earlier)

    @property
    def absent(self) -> int:
        """How many periods between the first and the last have no row."""
        return int(np.maximum(self.since_last(self.dates).round() - 1, 0).sum())

    def stocks(self, decay: Any, opening: Any, *window: Any) -> Floats:
        """The stock at each date, as (…, regions, dates)."""
        return self._stocks(slice(None), decay, opening, window)[..., 1:]

    def since_last(self, when: Floats) -> Floats:
        """How many periods lie between each date and the one before it."""
        when = self._snapped(when)
        before = self._before(when)
        return np.where(before < 0, 1.0, self._periods(when - self.dates[before]))

    def continued(self, dates: Floats, spend: Floats, regions: Integers) -> "History":
        """With more rows. They replace any held for the same period and region."""
        dates = self._snapped(dates)
        merged = np.union1d(self.dates, dates)
        table = np.full((len(np.atleast_2d(self.spend)), len(merged)), self.usual)
        table[:, merged.searchsorted(self.dates)] = self.spend
        table[regions, merged.searchsorted(dates)] = spend
        return replace(self, dates=merged, spend=table if self.spend.ndim == 2 else table[0])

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

    def _lagged(self, when: Floats, lags: Integers, regions: Integers) -> Floats:
        """The spend so many periods before each date. Beyond the history, it is the mean."""
        spend, then = np.atleast_2d(self.spend), self._snapped(when - lags[:, None] * self.period)
        at = np.minimum(self.dates.searchsorted(then), len(self.dates) - 1)
        known = np.where(self.dates[at] == then, spend[regions, at], self.usual)
        outside = (then < self.dates[0]) | (then > self.dates[-1])
        return np.where(outside, spend.mean(axis=1)[regions], known)

    def _stocks(self, run: slice, decay: Any, opening: Any, window: Sequence[Any]) -> Floats:
        """The opening stock, then that at each date of the run, as (…, regions, 1 + dates)."""
        dates, decay = self.dates[run], np.expand_dims(decay, -1)
        steps = self._periods(np.diff(dates, prepend=dates[:1] - self.period))
        kept = decay ** np.append(0.0, steps)
        spend = np.atleast_2d(self.spend)[:, run]
        if window:
            lags, weights = lag_weights(*window)
            lagged = self._lagged(dates, lags, np.arange(len(spend))[:, None, None])
            spend = np.tensordot(weights, lagged, (-1, 1))
        stocks: Floats = (1 - decay) * np.insert(spend, 0, 0, axis=-1)
        stocks[..., :1] = np.expand_dims(opening, -1)
        return _accumulated(stocks, kept)


def _accumulated(stocks: Floats, kept: Floats) -> Floats:
    """Adds to each stock the share `kept` of the one before, along the last axis."""
    if stocks[..., 0].size >= MANY_STOCKS:
        stocks, kept = np.moveaxis(stocks, -1, 0).copy(), np.moveaxis(kept, -1, 0)
        for before, stock, share in zip(stocks, stocks[1:], kept[1:], strict=False):
            stock += share * before
        return np.moveaxis(stocks, 0, -1)
    shift = 1
    while shift < stocks.shape[-1]:
        stocks[..., shift:] += kept[..., shift:] * stocks[..., :-shift]
        kept[..., shift:] = kept[..., shift:] * kept[..., :-shift]
        shift *= 2
    return stocks


def lag_weights(start: Any, width: Any) -> tuple[Integers, Floats]:
    """Lags, and the share of a period's spend that starts to work at each.

    It is spread evenly over `width` periods, of which the first is `start` periods later. Spend
    that was booked after it ran has a negative start.
    """
    lags = np.arange(np.floor(min(np.min(start), 0)), max(np.max(start + width), 1), dtype=int)
    overlap = np.minimum(lags + 1, start + width) - np.maximum(lags, start)
    return lags, np.maximum(overlap, 0) / width


def region_indices(levels: Levels | None, regions: Iterable[str], count: int) -> Integers:
    """For the first `count` rows, each one's place among the regions; -1 if it is none of them."""
    if levels is None:
        return np.zeros(count, np.int64)
    known = {key: index for index, key in enumerate(regions)}
    return np.array([*(known.get(key, -1) for key in levels.keys), -1])[levels.codes[:count]]
