"""Accelerated proximal gradient (FISTA), for more terms in play than a factor should hold.

It needs only products with the rows, and slows down as the columns become correlated.
"""

from collections.abc import Callable

import numpy as np

from fitline.arrays import Floats

TOLERANCE = 1e-9  # on the optimality conditions, relative to the target's spread


def accelerated_descent(
    neg_gradient: Callable[[Floats], Floats],
    coef: Floats,
    *,
    size: Floats,
    l1: Floats,
    l2: Floats,
    signs: Floats,
    target_size: float,
    max_steps: int,
) -> tuple[Floats, int, bool]:
    """The coefficients, the steps taken, and whether the optimum was reached."""
    low, high = np.where(signs > 0, 0.0, -np.inf), np.where(signs < 0, 0.0, np.inf)
    variance = size**2
    current = neg_gradient(coef)
    ahead, slope_ahead, curvature, run = coef, current, 1.0, 0
    for step in range(1, max_steps + 1):
        lipschitz = curvature * variance
        free = lipschitz * ahead + slope_ahead
        trial = ((free - free.clip(-l1, l1)) / (lipschitz + l2)).clip(low, high)
        slope_trial, move = neg_gradient(trial), trial - ahead
        change = slope_ahead - slope_trial  # the Hessian times the move
        # This is a subgradient of the objective at the trial point.
        if np.abs((change - lipschitz * move) / size).max(initial=0) <= TOLERANCE * target_size:
            return trial, step, True
        if move @ change > move @ (lipschitz * move):
            curvature *= 1.5
            continue
        run = 0 if move @ (variance * (trial - coef)) < 0 else run + 1  # restart when going uphill
        momentum = run / (run + 3)
        ahead = trial + momentum * (trial - coef)
        slope_ahead = slope_trial + momentum * (slope_trial - current)  # the gradient is linear
        coef, current, curvature = trial, slope_trial, curvature * 0.97
    return coef, max_steps, False
