"""How the width of an interval changes with the predicted value, and with time."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import Block
from fitline.design.design import Design
from fitline.inference.covariance import t_quantile

MIN_ROWS = 60  # with fewer, or under half of this on either side, a curve would follow noise
RANKS = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])  # the quantiles at which widths are fitted
SMOOTHING_ROWS = 12  # how many rows' worth ties the width at one rank to that at the next
CLIP_QUANTILE = 0.98  # larger errors count as this one, so that no typo sets a width
MAX_FACTOR = 5.0  # no interval is made wider or narrower than this many times the usual
SCORING_STEPS = 6  # each step moves a log variance by at most 1, so these reach `MAX_FACTOR`
DRIFT_DF = 5  # trends turn more often than a normal distribution would have it


@dataclass(frozen=True, eq=False)
class Widths:
    """How much wider than usual an interval is below and above the prediction.

    The factors are given at some fitted values, from which the date's part has been taken.
    """

    values: Floats
    below: Floats
    above: Floats

    @classmethod
    def of(cls, fitted: Floats, errors: Floats) -> "Widths | None":
        """A smooth curve for each side, from rows' held-out fitted values and errors."""
        values = np.unique(np.quantile(fitted, RANKS))
        sides = errors < 0, errors > 0
        if len(values) < 2 or 2 * min(side.sum() for side in sides) < MIN_ROWS:
            return None
        return cls(values, *(_curve(values, fitted[side], errors[side]) for side in sides))

    def at(self, fitted: Floats) -> tuple[Floats, Floats]:
        below, above = (np.interp(fitted, self.values, side) for side in (self.below, self.above))
        return below, above


def _curve(values: Floats, fitted: Floats, errors: Floats) -> Floats:
    """The errors' relative size at `values`, by Fisher scoring of a smoothed log variance."""
    hats = np.array([np.interp(fitted, values, hat) for hat in np.eye(len(values))])
    steps = np.diff(np.eye(len(values)), axis=0)
    gram, logs = hats @ hats.T + SMOOTHING_ROWS * steps.T @ steps, np.zeros(len(values))
    squares = (errors / np.abs(errors).max()) ** 2
    for _step in range(SCORING_STEPS):
        relative = squares * np.exp(-logs @ hats)
        relative = relative.clip(max=np.quantile(relative, CLIP_QUANTILE))
        working = logs @ hats + relative / relative.mean() - 1
        logs += (np.linalg.solve(gram, hats @ working) - logs).clip(-1, 1)
    widths: Floats = np.exp(logs / 2).clip(1 / MAX_FACTOR, MAX_FACTOR)
    return widths


@dataclass(frozen=True)
class Horizon:
    """The doubt about the target's level at dates outside those fitted."""

    date: str  # the column
    first: float
    last: float
    walk: float  # the standard deviation of one year's unconnected steps, on the fitted scale
    pace: float  # that of the error in the yearly change

    def margin(self, dates: Floats, level: float) -> Floats:
        """Half the width of an interval for its move since the nearest fitted date."""
        years = np.nan_to_num(np.abs(dates - dates.clip(self.first, self.last)))
        deviation: Floats = np.sqrt(self.walk**2 * years + (self.pace * years) ** 2)
        return t_quantile((1 + level) / 2, DRIFT_DF) * deviation


def part_due_to_date(
    design: Design, coef: Floats, block: Block, date: str | None
) -> Floats | float:
    """The part of each fitted value that is due to the date alone.

    Without it, a low row would count as a middling one once the trend has lifted them all.
    """
    timed = (index for term, index in design.dense_terms if term.columns == (date,))
    return sum((block.x[:, index] @ coef[index] for index in timed), 0.0)
