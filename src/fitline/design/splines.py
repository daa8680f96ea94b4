"""Regression splines, with the bases and knots of R's `bs` and `ns`, and of patsy's `cr`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.design.distribution import Distribution
from fitline.design.function import Function, Params, need
from fitline.messages import _

MAX_DF = 200  # each is a dense column
MAX_DEGREE = 5  # higher degrees only swing more between the knots
CUBIC = 3
Knots = float | tuple[float, ...] | None


def _options(df: float | None, knots: Knots, degree: float, unknotted: float) -> Params:
    """The df, the degree and any inner knots. `unknotted` is the df without an inner knot."""
    inner = sorted(np.ravel(() if knots is None else knots).tolist())
    given = unknotted + len(inner)
    df = given if df is None else df
    need(degree in range(1, MAX_DEGREE + 1) and df in range(int(unknotted), MAX_DF + 1))
    need(knots is None or (df == given and len(set(inner)) == len(inner)))
    return (df, degree, *inner)


def _knots(values: Distribution, params: Params, df: float, distinct: bool = False) -> Params:
    """The degree, then all knots from the least value to the greatest.

    `df` is what the spline has with no inner knot. The knots lie at quantiles of the rows, unless
    those tie, which leaves the curve between them unknown; or else at those of the distinct values.
    """
    shares = np.linspace(0, 1, int(params[0] - df) + 2)[1:-1]
    knots = (values.low, *(params[2:] or values.quantiles(shares).tolist()), values.high)
    if not params[2:] and (distinct or len(set(knots)) < len(knots)):
        knots = (values.low, *np.quantile(values.values, shares).tolist(), values.high)
    # With no more values than coefficients, any number of curves would pass through them.
    need((np.diff(knots) > 0).all() and len(values.values) > params[0] - distinct)
    return (params[1], *knots)


def _b_splines(params: Sequence[float]) -> Any:
    """The B-splines on these knots, but for the first, which the intercept stands for."""
    from scipy.interpolate import BSpline

    degree, knots = int(params[0]), np.array(params[1:])
    # The outer pieces go on beyond the data, so they need some width. Old models' may have none.
    room = 1e-9 * (knots[-1] - knots[0])
    knots[1:-1] = knots[1:-1].clip(knots[0] + room, knots[-1] - room)
    padded = np.pad(knots, degree, "edge")
    return BSpline(padded, np.eye(len(padded) - degree - 1)[:, 1:], degree)


def _straight_outside(spline: Any, x: Floats, low: float, high: float) -> Floats:
    inside = x.clip(low, high)
    values: Floats = spline(inside)
    outside = np.flatnonzero(x != inside)
    values[outside] += (x - inside)[outside, None] * spline(inside[outside], 1)
    return values


def _natural(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """The combinations of cubic B-splines that have no curvature at either end."""
    spline, ends = _b_splines(params), [params[1], params[-1]]
    unbent = np.linalg.qr(spline(ends, 2).T, "complete").Q[:, 2:]
    return np.asarray(_straight_outside(spline, columns[0], *ends) @ unbent)


def _cardinal(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """For each knot, the natural cubic spline that is 1 there and 0 at the others."""
    from scipy.interpolate import CubicSpline

    knots = params[1:]
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    return _straight_outside(spline, columns[0], knots[0], knots[-1])


def _names(function: str, first: int = 1) -> Callable[[Sequence[str], Sequence[float]], list[str]]:
    def names(arguments: Sequence[str], params: Sequence[float]) -> list[str]:
        df, degree, *knots = params
        shape = f"knots=({', '.join(f'{k:.15g}' for k in knots)})" if knots else f"df={df:g}"
        shape += f", degree={degree:g}" * (degree != CUBIC)
        return [f"{function}({arguments[0]}, {shape})[{n}]" for n in range(first, int(df) + 1)]

    return names


def _usage(function: str) -> Callable[[], str]:
    return lambda: _(
        "{name}() takes a column with more distinct values than df, and a whole df up to {most} "
        "or knots within the data, as in {name}(age, df=5) or "
        "{name}(age, knots=(25, 40))."
    ).format(name=function, most=MAX_DF)


_CARDINAL = Function(
    lambda x, params: _cardinal(x, params)[:, 1:],  # they add up to 1, as the intercept does
    _names("cr", first=2),
    lambda df=None, knots=None: _options(df, knots, CUBIC, 2),
    _usage("cr"),
    lambda values, p: _knots(values, p, 2, distinct=True),
)
SPLINES: dict[str, Function] = {
    "bs": Function(
        lambda x, params: _b_splines(params)(x[0]),
        _names("bs"),
        lambda df=None, knots=None, degree=CUBIC: _options(df, knots, degree, degree),
        _usage("bs"),
        lambda values, p: _knots(values, p, p[1]),
    ),
    "ns": Function(
        _natural,
        _names("ns"),
        lambda df=None, knots=None: _options(df, knots, CUBIC, 1),
        _usage("ns"),
        lambda values, p: _knots(values, p, 1),
    ),
    "cr": _CARDINAL,
    # What `cr` becomes where nothing else in the model stands for the constant.
    "cr_whole": _CARDINAL._replace(evaluate=_cardinal, names=_names("cr"), options=None),
}
