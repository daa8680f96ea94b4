"""The functions of a media model: diminishing returns, carry-over, drift and the calendar."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.design.function import Function, Params, need
from fitline.design.season import SEASON
from fitline.media.calendar import CALENDAR
from fitline.media.periods import with_histories
from fitline.messages import _

CYCLES = ("season", "growth", *CALENDAR)  # the functions of a date that come round again
MAX_STEEPNESS = 10


def saturated(columns: Sequence[Floats], params: Any) -> Floats:
    """Hill's curve, which levels off at `half`, and is halfway there when the column is `half`.

    With the usual steepness of 1 it starts with slope 1, so that its coefficient is the first
    unit's return. A greater steepness makes it S-shaped.
    """
    values, half = columns[0], params[0] if len(params) else np.inf
    ratio = np.maximum(values, 0) / half
    if len(params) < 2 or np.all(params[1] == 1):
        return np.asarray(values / (1 + ratio))
    slowed = np.power(ratio, params[1] - 1, out=np.ones_like(ratio), where=params[1] != 1)
    return np.asarray(values * slowed / (1 + ratio * slowed))


def drifted(columns: Sequence[Floats], params: Any) -> Floats:
    """A channel's strength at each date, which moves at a steady rate from e^`fade` to 1.

    The move takes `length`, and is half done at `middle`. A row without a date gets 1.
    """
    fade, middle, length = params
    to_come = np.nan_to_num(np.clip((middle - columns[-1]) / length + 0.5, 0, 1))
    return np.asarray(np.exp(fade * to_come))


def growth_columns(dates: Floats, first: float, last: float, year: float, waves: float) -> Floats:
    """A constant, a bent trend that stays level outside `first` to `last`, and a smooth season."""
    age = np.nan_to_num(np.clip((last - dates) / (last - first), 0, 1))
    return np.hstack([np.vander(age, 3, increasing=True), SEASON.evaluate([dates], (waves, year))])


def _growth(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """The base over its mean. `params`: those of `growth_columns`, then coefficients of its log."""
    return np.asarray(np.exp(growth_columns(columns[0], *params[:4]) @ params[4:]))


def without_season(params: Params) -> Params:
    """The parameters of `growth` with no waves, which leaves the trend's three coefficients."""
    return (*params[:3], 0, *params[4:7])


def _call(function: str, names: Sequence[str], params: Sequence[float]) -> list[str]:
    return [f"{function}({', '.join([names[0], *(f'{value:.15g}' for value in params)])})"]


def _half(half: float | None = None, steepness: float | None = None) -> Params:
    need(half is None or 0 < half < np.inf)
    need(steepness is None or (half and 1 <= steepness <= MAX_STEEPNESS))
    return tuple(value for value in (half, steepness) if value is not None)


def _decay(decay: float | None = None) -> Params:
    need(decay is None or 0 <= decay < 1)
    return () if decay is None else (decay,)


FUNCTIONS: dict[str, Function] = {
    "saturate": Function(
        saturated,
        lambda names, params: _call("saturate", names, params),
        _half,
        lambda: _(
            "saturate() takes a number above 0, as in saturate(tv, 200), and for an S-curve a "
            "steepness from 1 to {most} after it."
        ).format(most=MAX_STEEPNESS),
        alone=True,
    ),
    "carryover": Function(
        lambda x, _params: x[0],  # spend that is kept up; a factor with a history asks that instead
        lambda names, params: _call("carryover", names, [*params[:1], *params[2:]]),
        _decay,
        lambda: _(
            "carryover() takes a column of numbers and at most one number, below 1, as in "
            "carryover(tv, 0.5). Put other functions around it: saturate(carryover(tv))."
        ),
        remember=with_histories,
        timed=True,
        alone=True,
    ),
    "drift": Function(drifted, lambda names, params: _call("drift", names, params), timed=True),
    "growth": Function(_growth, lambda names, _params: _call("growth", names, ()), timed=True),
    **{name: function._replace(timed=True) for name, function in CALENDAR.items()},
}
