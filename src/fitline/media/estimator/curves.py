"""The shapes that a channel's response may take, and how likely each is before the data is seen.

A shape is a point in four dimensions whose prior is standard normal. Whole regions of that space
stand for the plain cases, no carry-over and a straight line, so that these have a real chance.
An extension adds dimensions of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtr

from fitline.arrays import Floats, Mask
from fitline.data.dataset import slices
from fitline.media.estimator.background import CACHED_VALUES
from fitline.media.estimator.histories import SpendDates, early_mean
from fitline.media.functions import drifted, saturated
from fitline.media.history import History
from fitline.media.vocabulary import WEEK

DIMENSIONS = 4
# The columns of an array of parameters, in the order of a term's. An extension's come last.
HALF, STEEPNESS, DECAY, OPENING = range(DIMENSIONS)
PARAMETERS = DIMENSIONS + 3
# Prior chances of the plain cases, and of an S-curve.
NO_CARRYOVER = 0.25
USUAL_OPENING = 0.5  # that spend before the first date was as in the early periods
STRAIGHT = 0.45  # among the curves that are not S-shaped
S_SHAPED = 0.15
MAX_WEEKLY_DECAY = 0.88  # a slower effect could not be told from the drift of the base
MAX_DECAY = 0.99  # in one period, however short
DECAY_SKEW = 1.25  # a power that makes a short carry-over likelier than a long one
BEND_SKEW = 1.2  # and a mild bend likelier than a strong one
LAG_POWER = 0.7  # under 1, since daily rows show short delays that weekly ones hide
MAX_BEND = 0.9  # the share of its ceiling that a curve may have reached at the typical spend
NO_CEILING = 1000  # a half this many times the typical spend makes a straight line
S_HALF = (0.3, 1.5)  # times the typical spend: where an S-curve may be halfway
S_STEEPNESS = (1.3, 4.0)  # a lesser one looks like a plain bend, and a greater like a step
MAX_DELAY = 4  # weeks before spend starts to work
MAX_SPREAD = 5  # further weeks over which it does
MAX_ARREARS = 2  # invoices, by which the ledger may be behind
MAX_FADE = 2.5  # the log of the factor by which a channel's strength may fall or rise
MIN_EXTENDED_PERIODS = 30  # with fewer, chance would find a delay or a drift
Z_95 = 1.96


class Lift(NamedTuple):
    """An experiment: what a change in spend did to the target, both for one period."""

    spend: float
    gain: float
    error: float  # the gain's standard error


class Claim(NamedTuple):
    """A return that the user knows, from a lift test or as a plausible range."""

    value: float
    error: float  # its standard error
    spend: float | None  # the test's change in a period's spend; None for the return on all spend


class Extension(NamedTuple):
    """What a channel may have beyond a curve and a carry-over, with the ends of its parameters."""

    kind: Literal["delay", "invoice", "drift"]
    lows: tuple[float, ...]  # of the parameters of `drifted` for a drift, or else of `lag_weights`
    highs: tuple[float, ...]
    skew: float = 1.0  # a power that makes the low ends likelier


@dataclass(frozen=True, eq=False)
class ChannelResponse:
    """One channel's spend, and the curves that it may have.

    Arrays are (regions, periods), and spend is for a region of average size.
    """

    spend: Floats
    sizes: Floats  # (regions, 1)
    present: Mask  # the cells that have a row
    timeline: SpendDates | None  # None if the rows have no dates
    days: float  # in a period
    plausible: tuple[float, float] | None = None  # the user's range for the return
    lifts: Sequence[Lift] = ()
    extension: Extension | None = None
    growth: Floats | None = None  # by period: the base over its mean, if the effect multiplies it

    @cached_property
    def history(self) -> History | None:
        return self.timeline.history(self.spend) if self.timeline else None

    @cached_property
    def total(self) -> float:
        return float(np.sum(self.spend * self.sizes))

    @property
    def dimensions(self) -> int:
        return DIMENSIONS + len(self.extension.lows if self.extension else ())

    @property
    def drifts(self) -> bool:
        return self.extension is not None and self.extension.kind == "drift"

    @property
    def is_steady(self) -> bool:
        """Whether the same spend has the same effect at every date."""
        return self.growth is None and not self.drifts

    @property
    def claims(self) -> list[Claim]:
        known = [
            Claim(gain / spend, error / abs(spend), spend) for spend, gain, error in self.lifts
        ]
        if self.plausible:
            low, high = self.plausible
            known.append(Claim((low + high) / 2, (high - low) / (2 * Z_95), None))
        return known

    def possible_extensions(self) -> list[Extension]:
        """A channel has at most one, and needs dates for it."""
        if self.extension or not self.timeline or self.spend.shape[1] < MIN_EXTENDED_PERIODS:
            return []
        dates, week = self.timeline.cells.dates, (WEEK / self.days) ** LAG_POWER
        span = dates[-1] - dates[0]
        found = [
            Extension("delay", (0, 1), (MAX_DELAY * week, 1 + MAX_SPREAD * week), skew=2),
            Extension(
                "drift",
                (-MAX_FADE, dates[0] + span / 8, span / 50),
                (MAX_FADE, dates[-1] - span / 8, span),
            ),
        ]
        # Invoices come alone, with periods of no spend between them.
        steps = np.diff(np.flatnonzero(self.spend.any(axis=0)))
        if steps.size and (apart := float(np.median(steps))) > 1:
            found.append(Extension("invoice", (-MAX_ARREARS * apart, apart), (0, 1.25 * apart)))
        return found

    def shapes(self, points: Floats) -> tuple[Floats, Floats]:
        """The parameters that each point stands for, and the curve that they give."""
        slow, full, bent, steep = ndtr(points[:, :DIMENSIONS]).T
        params = np.zeros((len(points), PARAMETERS))
        own = params[:, DIMENSIONS : self.dimensions]
        if extension := self.extension:
            shares = ndtr(points[:, DIMENSIONS:]) ** extension.skew
            own[:] = (1 - shares) * extension.lows + shares * extension.highs
        weekly = MAX_WEEKLY_DECAY * beyond(slow, NO_CARRYOVER) ** DECAY_SKEW
        lag = weekly / (1 - weekly) * (WEEK / self.days) ** LAG_POWER  # the mean delay, in periods
        params[:, DECAY] = np.minimum(lag / (1 + lag), MAX_DECAY)
        unusual = np.sign(full - 0.5) * beyond(np.abs(2 * full - 1), USUAL_OPENING)
        params[:, OPENING] = early_mean(self.history.spend if self.history else self.spend)
        params[:, OPENING] *= 1 + unusual
        stocks = self._stocks(params)
        # The stock that the average unit of spend meets. For flights, that is far above the mean.
        flat = stocks.reshape(len(stocks), -1)
        typical = np.vecdot(flat, flat) / np.abs(flat).sum(axis=1)
        bend = MAX_BEND * beyond(bent, STRAIGHT) ** BEND_SKEW
        s_shaped = beyond(steep, 1 - S_SHAPED)
        halves = np.where(s_shaped, _between(bent, *S_HALF), 1 / (bend + 1 / NO_CEILING) - 1)
        params[:, HALF] = typical * halves
        params[:, STEEPNESS] = np.where(s_shaped, _between(s_shaped, *S_STEEPNESS), 1)
        curves = self._saturated(stocks, params)
        if self.drifts and self.timeline:
            curves *= drifted([self.timeline.cells.dates], own.T[..., None, None])
        return params, curves if self.growth is None else curves * self.growth

    def units(self, curves: Floats) -> Floats:
        """The coefficient with which each curve returns 1 on all the spend."""
        weights = (self.present * self.sizes).ravel()
        units: Floats = self.total / (curves.reshape(len(curves), -1) @ weights)
        return units

    def evidence(self, params: Floats, units: Floats) -> tuple[Floats, Floats]:
        """What the user knows about the return, as a precision and a shift for each shape."""
        precision, shift = np.zeros((2, len(params)))
        for claim in self.claims:
            implied = 1 if claim.spend is None else self.tested_return(claim.spend, params, units)
            precision += (implied / claim.error) ** 2
            shift += implied * claim.value / claim.error**2
        return precision, shift

    def tested_return(self, change: float, params: Floats, effects: Floats) -> Floats:
        """What a test that changed a period's mean spend so would find, for each shape."""
        size = self.sizes.sum()
        usual = self.total / np.count_nonzero(self.present.any(axis=0)) / size
        levels = np.array([[0, change / size]]) + max(usual, -change / size)
        ends = self._saturated(levels[None], params)[:, 0]
        return np.asarray(size * effects * (ends[:, 1] - ends[:, 0]) / change)

    def _stocks(self, params: Floats) -> Floats:
        if not self.history or not self.timeline:
            return np.broadcast_to(self.spend, (len(params), *self.spend.shape))
        carried = params[:, DECAY : DIMENSIONS if self.drifts else self.dimensions]
        stocks = self.history.stocks(*carried.T[..., None])
        return stocks.take(self.timeline.own, axis=-1)

    def _saturated(self, stocks: Floats, params: Floats) -> Floats:
        """Each shape's stocks through its own curve: a few at a time, which the cache holds."""
        curves = np.empty((len(params), *stocks.shape[1:]))
        stocks, bends = np.broadcast_to(stocks, curves.shape), params.T[[HALF, STEEPNESS]]
        for some in slices(len(params), CACHED_VALUES // stocks[0].size + 1):
            curves[some] = saturated([stocks[some]], bends[:, some, None, None])
        return curves


def beyond(shares: Floats, plain: Floats | float) -> Floats:
    """Zero up to `plain`, then rising to 1."""
    return np.maximum(shares - plain, 0) / (1 - plain)


def _between(shares: Floats, low: float, high: float) -> Floats:
    spaced: Floats = low * (high / low) ** shares
    return spaced
