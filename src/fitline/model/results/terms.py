"""A model's estimates: their names, values and order in the formula.

Estimate 0 is the intercept, and estimate 1 + i is the coefficient of term i.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Factor

if TYPE_CHECKING:
    from fitline.model.model import Model

INTERCEPT = "(intercept)"


@dataclass(frozen=True)
class FormulaTerm:
    """A term as the formula has it, such as a whole category, and its estimates."""

    label: str
    indices: list[int]
    factors: frozenset[Factor] = frozenset()


def formula_terms(model: "Model") -> list[FormulaTerm]:
    """The formula's terms, and then any that the fit added, such as missing-value indicators."""
    column_map, dense, found = model.column_map, dict(model.design.dense_terms), []
    for term in model.design.terms:
        spans = [dense[term]] if term in dense else map(column_map.groups.get, term.groups)
        indices = [1 + index for span in spans if span for index in range(span.start, span.stop)]
        if indices:
            found.append(FormulaTerm(term.label, indices, frozenset(term.factors)))
    listed = {index for term in found for index in term.indices}
    added = (pair for pair in enumerate(column_map.terms, 1) if pair[0] not in listed)
    return found + [FormulaTerm(name, [index]) for index, name in added]


def in_formula_order(model: "Model") -> list[int]:
    """The intercept, if the model has one, and then every term."""
    terms = [index for term in formula_terms(model) for index in term.indices]
    return [0, *terms] if model.design.intercept else terms


def estimate_names(model: "Model") -> list[str]:
    return [INTERCEPT, *model.column_map.terms]


def estimates(model: "Model") -> Floats:
    return np.append(model.intercept, model.coef)


def aliased(model: "Model") -> set[int]:
    """The estimates that the data cannot tell, since other terms explain their terms."""
    return {1 + alias.term for alias in model.unpenalised.aliases} if model.unpenalised else set()
