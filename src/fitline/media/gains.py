"""What a plan gains: its interval, its chance, and how far to act on it."""

from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.media.tuning import tuning_of
from fitline.model.model import Model
from fitline.model.uncertainty import Estimate

# The most of its band that a plan uses when its gain is not sure.
UNSURE_STEP = 0.9
UNTESTED_STEP = 0.5  # for a model that failed its test on later periods, whose chances say little


class Gain(NamedTuple):
    """The gain of a plan that was picked as the best."""

    estimate: Estimate
    chance: float | None  # that it is above zero; None if the model has no intervals
    tested: bool  # whether the model passed its test on later periods
    sure: bool

    @classmethod
    def of(cls, model: Model, stack: Floats, choices: int, level: float, cost: float = 0) -> "Gain":
        """That in `stack`, less a known `cost`, of a plan that had `choices` directions to move in.

        The best of many splits looks better than it is. Scheffé's interval holds for all at once.
        """
        from scipy.special import chdtri, ndtr

        (gain,) = model.uncertainty.estimates(stack[:, None], level)
        if gain.lower is None or gain.upper is None:
            return cls(gain, None, False, False)
        one, many = (chdtri([1, max(choices, 1)], 1 - level) ** 0.5).tolist()
        value = gain.value - cost
        lower, upper = (value + many / one * (end - gain.value) for end in (gain.lower, gain.upper))
        if tuning_of(model).hyperparameters:
            chance = float(np.mean(stack[1:] > cost))
        else:  # there are no draws, and the interval is symmetric
            chance = value and float(ndtr(one * value / (gain.upper - gain.value or 1e-300)))
        tested = bool(model.media and model.media.backtest and model.media.backtest.passed)
        return cls(Estimate(value, lower, upper), chance, tested, tested and lower > 0)

    @property
    def step(self) -> float:
        """The share of the band to use: all of it if the gain is sure, and else its chance."""
        if self.sure or not self.chance:
            return 1.0
        return min(self.chance, UNSURE_STEP if self.tested else UNTESTED_STEP)
