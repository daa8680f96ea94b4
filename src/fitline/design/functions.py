"""The functions that a factor may name: the core's own, and those that other folders provide.

A model file can call nothing else.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from fitline.arrays import Floats
from fitline.design.bands import BANDS
from fitline.design.distribution import Distribution
from fitline.design.function import Function, Params, need
from fitline.design.season import SEASON
from fitline.design.splines import SPLINES
from fitline.expressions import COMPARISONS
from fitline.io.conditions import CHOICES, ELEMENTWISE, OPERATIONS
from fitline.messages import _
from fitline.registry import provided

MAX_DEGREE = 20  # higher raw powers cannot be told apart in double precision
# Operations from the one that binds least to the one that binds most.
_BINDING = (("or",), ("and",), ("not",), (*COMPARISONS, "in"), "+-", "*/", ("negative",), "^")
PRECEDENCE = {sign: rank for rank, signs in enumerate(_BINDING) for sign in signs}


def bracketed(name: str, function: str, outer: str, side: int) -> str:
    """The name of an operand that `function` made, in any brackets that it needs in `outer`."""
    if function not in PRECEDENCE or outer not in PRECEDENCE:
        return name
    groups_this_way = side == (outer == "^")  # a - b - c is (a - b) - c, but a^b^c is a^(b^c)
    return name if PRECEDENCE[function] + groups_this_way > PRECEDENCE[outer] else f"({name})"


def _among(names: Sequence[str], _params: Sequence[float]) -> list[str]:
    column, *levels = names
    return [f"{column} == {levels[0]!r}" if len(levels) == 1 else f"{column} in {tuple(levels)}"]


def _deviations(names: Sequence[str], _params: Sequence[float]) -> list[str]:
    return [f"{names[0]}[S.{level}]" for level in names[1:-1]]


def _called(name: str) -> Callable[[Sequence[str], Sequence[float]], list[str]]:
    return lambda arguments, _params: [f"{name}({', '.join(arguments)})"]


def _elementwise(name: str, work: Callable[[Floats], Floats]) -> Function:
    return Function(lambda x, _params: work(x[0]), _called(name), lambda: ())


def _operation(sign: str) -> Function:
    unary = {"negative": "-{}", "not": "not {}", "^": "{}^{}"}
    spelled = unary.get(sign, f"{{}} {sign} {{}}")
    names = _called(sign) if sign in CHOICES else lambda x, _params: [spelled.format(*x)]
    return Function(lambda x, _params: OPERATIONS[sign](*x), names)


def _standardising(name: str, ddof: int | None) -> Function:
    """A column less its mean and, if `ddof` is given, over its standard deviation."""

    def learnt(values: Distribution, _params: Params) -> Params:
        unit = 1.0 if ddof is None else values.deviation(ddof)
        need(unit > 0)
        return values.mean, unit

    return Function(
        lambda x, params: (x[0] - params[0]) / params[1],
        _called(name),
        lambda: (),
        lambda: _("{name}() takes one column that varies, and nothing else.").format(name=name),
        learnt,
    )


def _powers(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    values = columns[0]
    return np.multiply.accumulate(np.broadcast_to(values, (int(params[0]), len(values)))).T


def _power_names(names: Sequence[str], params: Sequence[float]) -> list[str]:
    base = f"({names[0]})" if " " in names[0] and not names[0].endswith(")") else names[0]
    return [names[0], *(f"{base}^{power}" for power in range(2, int(params[0]) + 1))]


def _degree(degree: float, raw: float = True) -> Params:
    need(degree in range(1, MAX_DEGREE + 1) and raw)
    return (degree,)


FUNCTIONS: dict[str, Function] = {
    "": Function(lambda x, _params: x[0], lambda names, _params: [names[0]]),
    "constant": Function(lambda _x, p: np.array(p), lambda _names, p: [f"{p[0]:.15g}"]),
    **{sign: _operation(sign) for sign in OPERATIONS},
    "in": Function(lambda x, _params: x[0], _among),
    "Sum": Function(lambda x, _params: x[0], _deviations),
    "offset": _elementwise("offset", np.asarray),
    "I": _elementwise("I", np.asarray),
    **{name: _elementwise(name, work) for name, work in ELEMENTWISE.items()},
    "center": _standardising("center", ddof=None),
    "scale": _standardising("scale", ddof=1),
    "standardize": _standardising("standardize", ddof=0),
    "poly": Function(
        _powers,
        _power_names,
        _degree,
        lambda: _("poly() needs a whole degree from 1 to {most}, as in poly(age, 2).").format(
            most=MAX_DEGREE
        ),
    ),
    **SPLINES,
    **BANDS,
    "season": SEASON,
}


def all_functions() -> dict[str, Function]:
    """Those of every folder that has a `functions` module, by name."""
    return {name: f for module in provided("functions") for name, f in module.FUNCTIONS.items()}


def function_named(name: str) -> Function:
    """The core's own are found without importing any other."""
    return FUNCTIONS.get(name) or _found_elsewhere(name)


@cache
def _found_elsewhere(name: str) -> Function:
    return all_functions()[name]
