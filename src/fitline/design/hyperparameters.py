"""Parameters that a formula leaves open, and designs that try many values of them at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Design, Factor
from fitline.design.functions import FUNCTIONS
from fitline.design.periods import rewritten
from fitline.io.batch import Batch

TUNABLE = ("carryover", "saturate")


@dataclass(frozen=True)
class Hyperparameter:
    factor: str  # its name
    function: str
    column: str
    index: int  # among the factor's parameters


@dataclass(frozen=True)
class _Turned(Factor):
    """A factor with m values of its parameters, for rows that are repeated m times."""

    values: tuple[Any, ...] = field(default=(), compare=False)

    def evaluate(self, numbers: Mapping[str, Floats]) -> Floats:
        inner = self.inner.evaluate(numbers).T if self.inner else map(numbers.get, self.columns)
        arguments = [np.reshape(column, (len(self.values[0]), -1)) for column in inner]  # type: ignore[arg-type]
        evaluate = self.history.carried if self.history else FUNCTIONS[self.function].evaluate
        return evaluate(arguments, self.values).reshape(-1, 1)


def turned(design: Design, hyperparameters: Sequence[Hyperparameter], values: Floats) -> Design:
    """The design for `repeated` rows, whose i-th copy takes values[i], one for each knob."""

    def turn(factor: Factor) -> Factor:
        name = factor.names()[0] if factor.function in TUNABLE else None
        own = {k.index: values[:, [at]] for at, k in enumerate(hyperparameters) if k.factor == name}
        if not own:
            return factor
        params = tuple(own.get(index, value) for index, value in enumerate(factor.params))
        return _Turned(**vars(factor), values=params)

    return rewritten(design, turn)


def repeated(batch: Batch, times: int) -> Batch:
    return replace(batch, raw=None).take(np.tile(np.arange(batch.size), times))
