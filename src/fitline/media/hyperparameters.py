"""Parameters that a formula leaves open, and designs that try many values of them at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Design, Factor, Term, nested, rewritten
from fitline.design.function import Memory
from fitline.io.batch import Batch

TUNABLE = ("carryover", "saturate")


@dataclass(frozen=True)
class Hyperparameter:
    factor: str  # its name
    function: str
    column: str
    index: int  # among the factor's parameters


@dataclass(frozen=True)
class _ManyValues(Memory):
    """Works a factor out under m values of its parameters, for rows that are repeated m times."""

    factor: Factor
    values: tuple[Any, ...]  # for each parameter, (m, 1) or a single number

    def evaluate(
        self, arguments: Sequence[Floats], params: Sequence[Any], columns: Mapping[str, Any]
    ) -> Floats:
        copies = [column.reshape(len(self.values[0]), -1) for column in arguments]
        if memory := self.factor.memory:
            return memory.evaluate(copies, self.values, columns).ravel()
        return self.factor.definition.evaluate(copies, self.values).ravel()


def turned(design: Design, hyperparameters: Sequence[Hyperparameter], values: Floats) -> Design:
    """The design for `repeated` rows, whose i-th copy takes the parameters values[i]."""

    def turn(factor: Factor) -> Factor:
        name = factor.names()[0] if factor.function in TUNABLE else None
        own = {k.index: values[:, [at]] for at, k in enumerate(hyperparameters) if k.factor == name}
        if not own:
            return factor
        params = tuple(own.get(index, value) for index, value in enumerate(factor.params))
        return replace(factor, memory=_ManyValues(factor, params))

    return rewritten(design, turn)


def moving_terms(design: Design, hyperparameters: Sequence[Hyperparameter]) -> tuple[Term, ...]:
    """The terms whose values depend on these parameters."""
    names = {hyperparameter.factor for hyperparameter in hyperparameters}
    return tuple(
        term
        for term in design.terms
        if any(f.function in TUNABLE and f.names()[0] in names for f in nested([term]))
    )


def part_of(design: Design, terms: Sequence[Term]) -> tuple[Design, list[int]]:
    """The design of some of the terms, and the indices of its dense columns among the whole's."""
    picked = (at for term, at in design.dense_terms if any(term is own for own in terms))
    dense = [index for at in picked for index in range(at.start, at.stop)]
    fills = tuple(design.fills[index] for index in dense) if design.fills else ()
    return replace(design, terms=tuple(terms), fills=fills), dense


def repeated(batch: Batch, times: int) -> Batch:
    return replace(batch, raw=None).take(np.tile(np.arange(batch.size), times))
