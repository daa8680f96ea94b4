"""Parameters that a formula leaves open, and designs that try many values of them at once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.design.design import Design, Factor, Term, nested, rewritten
from fitline.design.function import Memory
from fitline.io.batch import Batch

# The functions whose parameters may be chosen from the data, and the names of those.
TUNABLE = {
    "saturate": ("half", "steepness"),
    "carryover": ("decay", "opening", "start", "width"),
    "drift": ("fade", "middle", "length"),
}


@dataclass(frozen=True)
class Hyperparameter:
    """One parameter of a factor, such as a decay, that was chosen from the data."""

    factor: str  # its name
    function: str
    column: str
    index: int  # among the factor's parameters

    @property
    def name(self) -> str:
        return TUNABLE[self.function][self.index]


def hyperparameters_of(factors: Iterable[Factor]) -> tuple[Hyperparameter, ...]:
    """All the parameters of these factors, in order."""
    return tuple(
        Hyperparameter(factor.names()[0], factor.function, factor.columns[0], index)
        for factor in factors
        for index in range(len(factor.params))
    )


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


def moved_by(term: Term, hyperparameters: Sequence[Hyperparameter]) -> Mask:
    """For each of the parameters, whether the term's values depend on it."""
    names = {factor.names()[0] for factor in nested([term]) if factor.function in TUNABLE}
    return np.array([hyperparameter.factor in names for hyperparameter in hyperparameters])


def part_of(design: Design, terms: Sequence[Term]) -> tuple[Design, list[int]]:
    """The design of some of the terms, and the indices of its dense columns among the whole's."""
    picked = (at for term, at in design.dense_terms if any(term is own for own in terms))
    dense = [index for at in picked for index in range(at.start, at.stop)]
    fills = tuple(design.fills[index] for index in dense) if design.fills else ()
    return replace(design, terms=tuple(terms), fills=fills), dense


def repeated(batch: Batch, times: int) -> Batch:
    return replace(batch, raw=None).take(np.tile(np.arange(batch.size), times))
