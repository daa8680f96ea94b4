"""The preconditioned conjugate gradients of Hestenes and Stiefel, for a semi-definite system."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.stats.arithmetic import over

Operator = Callable[[Floats], Floats]


def conjugate_gradients(
    times: Operator,
    precondition: Operator,
    right: Floats,
    is_unsolved: Callable[[Floats], Any],
    max_steps: int,
) -> tuple[Floats, bool]:
    """The x with `times(x) = right`, and whether it was reached.

    `right` is a vector, or a matrix whose columns are solved together. `is_unsolved` says of a
    residual, or of each of its columns, whether it is still too large.
    """
    solution, direction, residual = np.zeros(right.shape), np.zeros(right.shape), right.copy()
    last_size: Any = 1.0
    for _step in range(max_steps):
        if not np.any(unsolved := is_unsolved(residual)):
            return solution, True
        descent = precondition(residual)
        size = _dots(residual, descent) * unsolved  # a solved column stays where it is
        direction *= size / last_size
        direction += descent
        change = times(direction)
        curvature = _dots(direction, change)
        length = over(size, curvature)
        solution += length * direction
        residual -= length * change
        last_size = np.where(unsolved, size, np.inf)
    return solution, not np.any(is_unsolved(residual))


def _dots(first: Floats, second: Floats) -> Any:
    return np.einsum("i...,i...->...", first, second)
