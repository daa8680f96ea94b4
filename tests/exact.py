"""Least squares in exact rational arithmetic, as an independent source of expected values."""

from fractions import Fraction

import numpy as np


def exact_fit(rows, y, weights=None, ridge=0):
    """The intercept, then the coefficients, for `rows` of floats or fractions."""
    rows = [[Fraction(1), *map(Fraction, row), Fraction(t)] for row, t in zip(rows, y, strict=True)]
    weights = [1] * len(rows) if weights is None else list(map(Fraction, weights))
    size = len(rows[0]) - 1
    system = [
        [sum(w * r[i] * r[j] for w, r in zip(weights, rows, strict=True)) for j in range(size + 1)]
        for i in range(size)
    ]
    for i in range(1, size):
        system[i][i] += Fraction(ridge)
    for i in range(size):
        system[i] = [value / system[i][i] for value in system[i]]
        for k in set(range(size)) - {i}:
            system[k] = [a - system[k][i] * b for a, b in zip(system[k], system[i], strict=True)]
    return np.array([float(row[-1]) for row in system])


def parameters(model):
    return np.append(model.intercept, model.coef)


def hard_cases():
    """By name: x, y and weights on which ordinary solvers lose digits."""
    rng, count = np.random.default_rng(5), 120
    z, noise = rng.normal(size=(count, 3)), rng.normal(size=count)
    y, years = z @ [1, -2, 3] + noise, np.linspace(1950, 2025, count)
    uneven = np.append([1e12, 1e12], 10 ** rng.uniform(-12, 0, count - 2))
    return {
        "mixed units": (z * [1e-7, 1, 1e9], y, None),
        "timestamps": (z * [900, 1, 1] + [1.8e9, 0, 0], y, None),
        "powers of the year": (years[:, None] ** [1, 2, 3, 4], y, None),
        "large target": (z, y + 1e12, None),
        "float32 offsets": ((z + np.array([1e6, 1e4, 0])).astype("f4"), y.astype("f4"), None),
        "int32": ((z * 1e8).astype("i4"), (y * 1e6).astype("i4"), None),
        "nearly equal columns": (np.c_[z[:, :2], z[:, 0] + 1e-9 * z[:, 2]], y, None),
        "uneven weights": (z, y, uneven),
    }
