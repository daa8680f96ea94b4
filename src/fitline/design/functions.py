"""Every function that a factor may name. A model file can call nothing else."""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats
from fitline.design.function import Function
from fitline.design.response import RESPONSES
from fitline.design.shapes import SHAPES


def _powers(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    values = columns[0]
    return np.multiply.accumulate(np.broadcast_to(values, (int(params[0]), len(values)))).T


def _power_names(names: Sequence[str], params: Sequence[float]) -> list[str]:
    return [names[0], *(f"{names[0]}^{power}" for power in range(2, int(params[0]) + 1))]


FUNCTIONS: dict[str, Function] = {
    "": Function(lambda x, _: x[0], lambda names, _: [names[0]]),
    "log": Function(lambda x, _: np.log(x[0]), lambda names, _: [f"log({names[0]})"]),
    "sqrt": Function(lambda x, _: np.sqrt(x[0]), lambda names, _: [f"sqrt({names[0]})"]),
    "poly": Function(_powers, _power_names),
    **RESPONSES,
    **SHAPES,
}
