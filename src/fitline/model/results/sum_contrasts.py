"""The hypotheses of a type 3 analysis of variance, whichever levels are the baselines.

Under sum-to-zero contrasts a term's coefficients are its effects averaged equally over the levels
of the categories that it is multiplied with. Those averages are contrasts of the fitted estimates.
"""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from fitline.arrays import Floats
from fitline.design.block import JOIN
from fitline.design.design import Factor, Term
from fitline.errors import FitlineError
from fitline.io.conditions import TRUTHS
from fitline.messages import _
from fitline.model.results.coefficients import picking
from fitline.model.results.terms import aliased
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.model.model import Model


class TermCell(NamedTuple):
    """One column of a term at one combination of its levels."""

    estimate: int  # its index; zero for a baseline, which has none
    levels: dict[str, str]
    numbers: set[str]  # the names of the numeric columns that it is the product of


def sum_contrasts(model: "Model", factors: frozenset[Factor], indices: list[int]) -> Floats:
    """What these estimates, of the term with these factors, are under sum-to-zero contrasts."""
    contrasts, rows = picking(model, indices), {index: row for row, index in enumerate(indices)}
    terms = {frozenset(term.factors): term for term in model.design.terms}
    if not factors:
        return contrasts
    own = list(_cells(model, terms.pop(factors)))
    baselines = _baselines(own)
    # Where the term has every level of a category, it holds the term without that category too.
    core = {f for f in factors if f.function != "C" or f.columns[0] in baselines}
    for wider in (term for others, term in terms.items() if core <= others):
        extra = set(wider.factors) - factors
        if not all(f.function == "C" or _is_dummies(model, f) for f in extra):
            continue  # the term is tested where the other numbers are zero
        cells = list(_cells(model, wider))
        sizes = {name: len({cell.levels[name] for cell in cells}) for name in wider.categories}
        is_full = len(cells) == len(wider.names) * prod(sizes.values())
        if not is_full or aliased(model) & {cell.estimate for cell in cells}:
            text = _("Type 3 needs rows for every combination in {term}. Use {cure}.")
            raise FitlineError(text, term=wider.label, cure=Option("type", 2))
        share = 1 / prod(
            sizes[f.columns[0]] if f.function == "C" else len(f.names()) + 1 for f in extra
        )
        for cell, other in product(own, cells):
            if cell.estimate in rows and other.estimate and cell.numbers <= other.numbers:
                signs = (
                    (level == cell.levels[name]) - (level == baselines.get(name))
                    for name, level in other.levels.items()
                    if name in cell.levels
                )
                contrasts[rows[cell.estimate], other.estimate] += share * prod(signs)
    return contrasts


def _is_dummies(model: "Model", factor: Factor) -> bool:
    """Whether the factor is a dummy for each of its levels but one, as a comparison is."""
    if factor.function == "I" and factor.inner:
        return factor.inner.function in TRUTHS
    if factor.function:
        return factor.function == "cut"
    return model.features[factor.columns[0]].column.is_boolean


def _cells(model: "Model", term: Term) -> Iterator[TermCell]:
    column_map = model.column_map
    columns = map(set, product(*(factor.names() for factor in term.numeric)))
    if not term.categories:
        for place, numbers in zip(column_map.places(model.design)[term], columns, strict=True):
            yield TermCell(1 + place, {}, numbers)
        return
    for name, numbers in zip(term.groups, columns, strict=True):
        for key, place in column_map.groups[name].indices.items():
            levels = dict(zip(term.categories, key.split(JOIN), strict=True))
            yield TermCell(1 + place, levels, numbers)


def _baselines(cells: list[TermCell]) -> dict[str, str]:
    """For each category that has one in this term, the level without an estimate."""
    estimated = {pair for cell in cells if cell.estimate for pair in cell.levels.items()}
    return dict(pair for cell in cells for pair in cell.levels.items() if pair not in estimated)
