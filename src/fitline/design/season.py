"""`season`: a cycle, such as the year's, as sines and cosines."""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats
from fitline.design.function import Function, Params, need
from fitline.messages import _

MAX_WAVES = 26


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


def _cycle(waves: float = 2, length: float | None = None, *, dated: bool) -> Params:
    need(waves in range(1, MAX_WAVES + 1) and (length is None if dated else (length or 0) > 0))
    return waves, length or 1


SEASON = Function(
    _waves,
    _wave_names,
    _cycle,
    lambda: _(
        "season() takes a date and up to {most} waves a year, as in season(date, 2); or "
        "period numbers, the waves and the length of a cycle, as in season(month, 2, 12)."
    ).format(most=MAX_WAVES),
    timed=True,
)
