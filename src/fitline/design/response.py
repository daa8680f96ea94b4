"""The functions of a media model: diminishing returns, carry-over and season."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.design.function import Function, Params, need
from fitline.messages import _

MAX_WAVES = 26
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


def _waves(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """A sine and a cosine for each wave. A gap is the average of the cycle, which is zero."""
    count, length = params
    angles = np.outer(columns[0] / length % 1, 2 * np.pi * np.arange(1, count + 1))
    values = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(len(angles), 2 * int(count))
    values[np.isnan(columns[0])] = 0
    return values


def _wave_names(names: Sequence[str], params: Sequence[float]) -> list[str]:
    cycle = names[0] if params[1] == 1 else f"{names[0]} / {params[1]:.15g}"
    waves = range(1, int(params[0]) + 1)
    return [f"season({cycle})[{shape} {wave}]" for wave in waves for shape in ("sin", "cos")]


def _call(function: str, names: Sequence[str], params: Sequence[float]) -> list[str]:
    return [f"{function}({', '.join([names[0], *(f'{value:.15g}' for value in params)])})"]


def _half(half: float | None = None, steepness: float | None = None) -> Params:
    need(half is None or 0 < half < np.inf)
    need(steepness is None or (half and 1 <= steepness <= MAX_STEEPNESS))
    return tuple(value for value in (half, steepness) if value is not None)


def _decay(decay: float | None = None) -> Params:
    need(decay is None or 0 <= decay < 1)
    return () if decay is None else (decay,)


def _cycle(waves: float = 2, length: float | None = None, *, dated: bool) -> Params:
    need(waves in range(1, MAX_WAVES + 1) and (length is None if dated else (length or 0) > 0))
    return waves, length or 1


RESPONSES: dict[str, Function] = {
    "saturate": Function(
        saturated,
        lambda names, params: _call("saturate", names, params),
        _half,
        lambda: _(
            "saturate() takes a number above 0, as in saturate(tv, 200), and for an S-curve a "
            "steepness from 1 to {most} after it."
        ).format(most=MAX_STEEPNESS),
    ),
    "carryover": Function(
        lambda x, _params: x[0],  # spend that is kept up; a factor with a history asks that instead
        lambda names, params: _call("carryover", names, params[:1]),
        _decay,
        lambda: _(
            "carryover() takes a column of numbers and at most one number, below 1, as in "
            "carryover(tv, 0.5). Put other functions around it: saturate(carryover(tv))."
        ),
    ),
    "season": Function(
        _waves,
        _wave_names,
        _cycle,
        lambda: _(
            "season() takes a date and up to {most} waves a year, as in season(date, 2); or "
            "period numbers, the waves and the length of a cycle, as in season(month, 2, 12)."
        ).format(most=MAX_WAVES),
    ),
}
