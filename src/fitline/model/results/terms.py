"""A model's estimates: their names, values and order in the formula.

Estimate 0 is the intercept, and estimate 1 + i is the coefficient of the layout's term i.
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
    column_map = model.column_map
    found = [
        FormulaTerm(term.label, [1 + place for place in places], frozenset(term.factors))
        for term, places in column_map.places(model.design).items()
        if places
    ]
    listed = {index for term in found for index in term.indices}
    added = (pair for pair in enumerate(column_map.terms, 1) if pair[0] not in listed)
    return found + [FormulaTerm(name, [index]) for index, name in added]


def in_formula_order(model: "Model") -> list[int]:
    """The intercept, if the model has one, and then every term."""
    terms = (1 + model.order).tolist()
    return [0, *terms] if model.design.intercept else terms


def estimate_names(model: "Model") -> list[str]:
    return [INTERCEPT, *model.column_map.terms]


def estimates(model: "Model") -> Floats:
    return np.append(model.intercept, model.layout_coef)


def aliased(model: "Model") -> set[int]:
    """The estimates that the data cannot tell, since other terms explain their terms."""
    return {1 + alias.term for alias in model.unpenalised.aliases} if model.unpenalised else set()


def reported(model: "Model") -> Floats:
    """The estimates, with NaN for each aliased term that was left out of the fit."""
    values = estimates(model)
    values[[index for index in aliased(model) if not values[index]]] = np.nan
    return values
