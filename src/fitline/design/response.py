"""The functions of a media model: diminishing returns, carry-over and season."""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats
from fitline.design.function import Function

MAX_WAVES = 26


def _saturated(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """Starts with slope 1, so its coefficient is the first unit's return; levels off at `half`."""
    values, half = columns[0], params[0] if params else np.inf
    return values / (1 + np.maximum(values, 0) / half)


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
    return [f"{function}({names[0]}, {params[0]:.15g})" if params else f"{function}({names[0]})"]


RESPONSES: dict[str, Function] = {
    "saturate": Function(_saturated, lambda names, params: _call("saturate", names, params)),
    # Spend that is kept up. A factor that has a history asks that instead.
    "carryover": Function(lambda x, _: x[0], lambda names, p: _call("carryover", names, p)),
    "season": Function(_waves, _wave_names),
}
