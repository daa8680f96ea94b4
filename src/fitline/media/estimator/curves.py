"""The shapes that a channel's response may take, and how likely each is before the data is seen.

A shape is a point in four dimensions whose prior is standard normal. Whole regions of that space
stand for the plain cases, no carry-over and a straight line, so that these have a real chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from fitline.arrays import Floats, Mask
from fitline.media.estimator.histories import Timeline, early_mean
from fitline.media.functions import saturated
from fitline.media.history import History
from fitline.media.vocabulary import WEEK

DIMENSIONS = 4
DECAY, OPENING, HALF, STEEPNESS = range(DIMENSIONS)  # the columns of an array of parameters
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
Z_95 = 1.96


class Lift(NamedTuple):
    """An experiment: what a change in spend did to the target, both for one period."""

    spend: float
    gain: float
    error: float  # the gain's standard error


@dataclass(frozen=True, eq=False)
class ChannelResponse:
    """One channel's spend, and the curves that it may have.

    Arrays are (regions, periods), and spend is for a region of average size.
    """

    spend: Floats
    sizes: Floats  # (regions, 1)
    present: Mask  # the cells that have a row
    timeline: Timeline | None  # None if the rows have no dates
    days: float  # in a period
    plausible: tuple[float, float] | None = None  # the user's range for the return
    lifts: Sequence[Lift] = ()

    @cached_property
    def history(self) -> History | None:
        return self.timeline.history(self.spend) if self.timeline else None

    @cached_property
    def total(self) -> float:
        return float(np.sum(self.spend * self.sizes))

    def shapes(self, points: Floats) -> tuple[Floats, Floats]:
        """The parameters that each point stands for, and the curve that they give."""
        slow, full, bent, steep = ndtr(points).T
        params = np.zeros(points.shape)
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
        return params, self._saturated(stocks, params)

    def units(self, curves: Floats) -> Floats:
        """The coefficient with which each curve returns 1 on all the spend."""
        weights = (self.present * self.sizes).ravel()
        units: Floats = self.total / (curves.reshape(len(curves), -1) @ weights)
        return units

    def evidence(self, params: Floats, units: Floats) -> tuple[Floats, Floats]:
        """What the user knows about the return, as a precision and a shift for each shape."""
        precision, shift = np.zeros((2, len(params)))
        if self.plausible:
            low, high = self.plausible
            precision += (2 * Z_95 / (high - low)) ** 2
            shift += precision * (low + high) / 2
        size = self.sizes.sum()
        usual = self.total / np.count_nonzero(self.present.any(axis=0)) / size
        for lift in self.lifts:
            levels = np.array([[0, lift.spend / size]]) + max(usual, -lift.spend / size)
            ends = self._saturated(levels[None], params)[:, 0]
            gain = size * units * (ends[:, 1] - ends[:, 0])
            precision += (gain / lift.error) ** 2
            shift += gain * lift.gain / lift.error**2
        return precision, shift

    def _stocks(self, params: Floats) -> Floats:
        if not self.history or not self.timeline:
            return np.broadcast_to(self.spend, (len(params), *self.spend.shape))
        stocks = self.history.stocks(params[:, DECAY, None], params[:, OPENING, None])
        return stocks.take(self.timeline.own, axis=-1)

    def _saturated(self, stocks: Floats, params: Floats) -> Floats:
        return saturated([stocks], params.T[[HALF, STEEPNESS], :, None, None])


def beyond(shares: Floats, plain: Floats | float) -> Floats:
    """Zero up to `plain`, then rising to 1."""
    return np.maximum(shares - plain, 0) / (1 - plain)


def _between(shares: Floats, low: float, high: float) -> Floats:
    spaced: Floats = low * (high / low) ** shares
    return spaced
