"""Exact arithmetic between a target and other columns: true to within their rounding."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from fitline.arrays import Floats, Mask

FEWEST_ROWS = 6
FEWEST_FOR_FEW_VALUES = 20  # rows, where two or three values could agree by chance
FEWEST_FOR_PIECES = 60
SCREENED_ROWS = 40
SINGLE_PRECISION = 3e-7  # statistics packages store seven digits
# Shares of the spread. Coarse rounding must not excuse an honest predictor's errors, least of
# all that of whole numbers, which are more often counts than rounded results.
MAX_MISFIT, MAX_WHOLE_MISFIT = 0.02, 0.005
MAX_SUM_MISFIT = 0.001
MAX_SUMMANDS = 40
MIN_RANK_CORRELATION = 0.8  # of a formula of the target, which may be flat past a cap
LOG_BASES = (np.e, 10, 2)

Form = Literal["same", "line", "log", "curve"]
Scale = Callable[[Floats], Floats]


class Sum(NamedTuple):
    """The target as a weighted sum of columns."""

    weights: dict[str, float]
    is_plain: bool  # each column is just added or subtracted, and there is no constant


def last_digit(values: Floats) -> float:
    """The place value of the last digit that the values were written to."""
    for power in range(6, -9, -1):
        scaled = values / 10.0**power
        if np.mean((np.abs(scaled - np.round(scaled)) < 1e-6) & (np.abs(scaled) > 0.5)) > 0.9:
            return 10.0**power
    return 0.0


def exact_functions(y: Floats, numbers: Mapping[str, Floats]) -> dict[str, Form]:
    """The columns that are a formula of the target alone, such as its log, or a fee on it."""
    if not numbers:
        return {}
    columns, rows = np.array(list(numbers.values())), np.unique(y, return_index=True)[1]
    few = len(rows) < FEWEST_ROWS
    steps = np.diff(columns[:, rows[:: len(rows) // SCREENED_ROWS + 1]])
    rises, falls = (steps > 0).sum(axis=1), (steps < 0).sum(axis=1)
    in_step = (np.minimum(rises, falls) <= 0.1 * steps.shape[1]) & (steps != 0).any(axis=1)
    found = {
        name: _line_through_few(y, x) if few else _form(y, x)
        for name, x, keep in zip(numbers, columns, in_step, strict=True)
        if keep
    }
    return {name: form for name, form in found.items() if form}


def _line_through_few(y: Floats, x: Floats) -> Form | None:
    y, x = y[np.isfinite(x)], x[np.isfinite(x)]
    if len(y) < FEWEST_FOR_FEW_VALUES or not abs(np.corrcoef(x, y)[0, 1]) > 1 - 1e-12:
        return None
    return "same" if np.array_equal(x, y) else "line"


def _form(y: Floats, x: Floats) -> Form | None:
    known = np.flatnonzero(np.isfinite(x))
    rows = known[np.unique(y[known], return_index=True)[1]]
    y, x = y[rows], x[rows]
    if len(np.unique(x)) < FEWEST_ROWS:
        return None
    if np.array_equal(x, y):
        return "same"
    ranks = np.argsort(np.argsort(x, kind="stable"))  # the rows are in the order of y
    if abs(np.corrcoef(ranks, np.arange(len(x)))[0, 1]) < MIN_RANK_CORRELATION:
        return None
    step_y, step_x = last_digit(y[y != 0]), last_digit(x[x != 0])
    plain_y, plain_x = _scaled(y, step_y, np.positive), _scaled(x, step_x, np.positive)
    slope_of = partial(_slope, MAX_MISFIT if step_x < 1 else MAX_WHOLE_MISFIT)
    if slope_of(plain_y, plain_x):
        return "line"
    for log in (np.log, np.log1p):
        log_y, log_x = _scaled(y, step_y, log), _scaled(x, step_x, log)
        for logged, plain, step in ((log_y, plain_x, step_x), (log_x, plain_y, step_y)):
            if slope := slope_of(logged, plain):
                is_log = step < 1 and np.isclose(slope * np.log(LOG_BASES), 1, rtol=0.01).any()
                return "log" if is_log else "curve"
        if slope_of(log_y, log_x):
            return "curve"
    # A fee with a floor, a cap or tiers is a straight line over part of the range.
    thirds = np.array_split(np.arange(len(y)), 3) if len(y) >= FEWEST_FOR_PIECES else []
    stated = _scaled(y, 0, np.positive)  # or its rounding would excuse an honest noise that is low
    return "curve" if any(slope_of(stated[:, r], plain_x[:, r]) for r in thirds) else None


def _scaled(values: Floats, step: float, scale: Scale) -> Floats:
    """The values on another scale, and how far rounding may have moved each."""
    scaled = scale(values)
    moved = np.abs(scale(values + step / 2 + SINGLE_PRECISION * np.abs(values)) - scaled)
    return np.array([scaled, moved])


def _slope(misfit: float, source: Floats, result: Floats) -> float | None:
    """The slope of the line that gives `result` from `source`, if there is one."""
    usable = np.isfinite(source).all(axis=0) & np.isfinite(result).all(axis=0)
    if usable.sum() < max(FEWEST_ROWS, 0.8 * source.shape[1]):
        return None
    (u, u_moved), (v, v_moved) = source[:, usable], result[:, usable]
    half = len(u) // 2  # medians, so that a few rows typed in by hand hide nothing
    slope = float(np.median((v[-half:] - v[:half]) / (u[-half:] - u[:half])))
    error = np.abs(v - slope * u - np.median(v - slope * u))
    rounding = np.mean(error <= 2 * (v_moved + abs(slope) * u_moved)) > 0.95
    return slope if rounding and np.quantile(error, 0.9) < misfit * v.std() else None


def exact_sum(y: Floats, numbers: Mapping[str, Floats]) -> Sum | None:
    """The two or more columns of which the target is a weighted sum, if there are such."""
    if not 2 <= len(numbers) <= MAX_SUMMANDS:
        return None
    x = np.array(list(numbers.values()))
    known = np.isfinite(x)
    if not known.all():
        mostly = known.mean(axis=1) > 0.8
        rows = known[mostly].all(axis=0)
        x, y = np.where(known & mostly[:, None], x, 0)[:, rows], y[rows]
    if len(y) < max(FEWEST_FOR_FEW_VALUES, 2 * len(x)):
        return None
    centred, goal = x - x.mean(axis=1, keepdims=True), y - y.mean()
    sizes, size = np.linalg.norm(centred, axis=1), float(np.linalg.norm(goal))
    if not (np.isfinite(sizes).all() and 0 < size < np.inf):
        return None
    unit = centred / np.where(sizes > 0, sizes, 1)[:, None]
    gram = unit @ unit.T + 1e-12 * np.eye(len(x))

    def fitted(used: Mask) -> tuple[Floats, float]:
        shares = np.linalg.solve(gram[np.ix_(used, used)], unit[used] @ goal / size)
        return shares, float(np.linalg.norm(goal / size - shares @ unit[used]))

    used = np.ones(len(x), bool)
    shares, misfit = fitted(used)
    if not misfit < MAX_SUM_MISFIT or misfit > 1e-6 + last_digit(y[y != 0]) / y.std():
        return None
    for index in np.argsort(np.abs(shares)):  # drop the columns that the sum can do without
        used[index] = False
        used[index] = fitted(used)[1] > max(3 * misfit, 1e-6)
    weights = fitted(used)[0] * size / sizes[used]
    constant = y.mean() - np.round(weights) @ x[used].mean(axis=1)
    is_plain = np.allclose(np.abs(weights), 1, rtol=0.02) and abs(constant) < 0.001 * y.std()
    names = [name for name, keep in zip(numbers, used, strict=True) if keep]
    found = Sum(dict(zip(names, weights.tolist(), strict=True)), bool(is_plain))
    return found if len(names) > 1 else None
