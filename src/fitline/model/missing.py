"""What a row's missing values add to the variance of its prediction."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.design.block import MISSING
from fitline.design.column_map import UNSEEN
from fitline.design.design import Term
from fitline.design.encoding import joined_levels
from fitline.design.imputation import CategoryVariables, Completion
from fitline.io.batch import Batch
from fitline.model.term_rows import level_effects

if TYPE_CHECKING:
    from fitline.model.model import Model


def missing_variance(model: "Model", batch: Batch) -> Floats:
    """For each row, the variance of its fitted value over what its missing values might be.

    The model is linearised over each number's likely values, so that those which go together add
    up as they should. What the straight line misses is added to that.
    """
    variance, imputer = np.zeros(batch.size), model.imputing_design.imputer
    if not imputer or not (completion := imputer.complete(batch)):
        return variance
    filled = completion.batch.take(completion.rows)
    slopes, curvature = np.zeros(completion.given.shape), np.zeros(filled.size)
    pair = imputer.coordinates if set(imputer.location) <= completion.missing.keys() else []

    def taken(rows: Mask, *names: str) -> Batch:
        """These rows, with only the columns that share a term with the named ones."""
        terms = _terms_with(model, names)
        return filled.select({*names, *(name for t in terms for name in t.columns)}).take(rows)

    alone = [[index] for index in range(len(imputer.numbers)) if index not in pair]
    for indices in filter(None, [pair, *alone]):
        names = [imputer.numbers[index].name for index in indices]
        if names[0] in completion.missing:
            rows = np.any([completion.missing[name] for name in names], axis=0)
            own, missed = _linearised(model, completion, taken(rows, *names), indices, rows)
            slopes[np.flatnonzero(rows)[:, None], indices] = own
            curvature[rows] += missed
    for name, category in imputer.named.items():
        if (rows := completion.missing.get(name, np.False_)).any():
            slopes[rows, imputer.spans[name]], missed = _level_slopes(
                model, category, taken(rows, name)
            )
            curvature[rows] += missed
    if pair:  # the distribution knows only the size of an average place
        usual = imputer.features.given(completion.given, 0 * slopes)[1][:, pair]
        slopes[:, pair] *= completion.deviation[:, pair] / np.where(usual > 0, usual, np.inf)
    linear = imputer.features.given(completion.given, np.nan_to_num(slopes))[2]
    variance[completion.rows] = linear + np.nan_to_num(curvature)
    return variance


def _terms_with(model: "Model", names: Iterable[str]) -> dict[Term, slice | None]:
    uses = model.design.terms_with
    return {term: place for name in names for term, place in uses.get(name, {}).items()}


def _linearised(
    model: "Model", completion: Completion, batch: Batch, indices: list[int], rows: Mask
) -> tuple[Floats, Floats]:
    """The slopes on one number or on the coordinates, and the mean square that they miss."""
    numbers = [completion.imputer.numbers[index] for index in indices]
    points = completion.scattered(indices, rows)
    assumed = {number.name: batch.numbers[number.name] for number in numbers}
    drawn = ({n.name: n.restored(v) for n, v in zip(numbers, p, strict=True)} for p in points)
    fitted, at_assumed = np.vsplit(_parts(model, batch, [*drawn, assumed]), [-1])
    steps = points - points.mean(axis=0)
    squares = (steps**2).sum(axis=0)
    slopes = np.einsum("pnr,pr->nr", steps, fitted - fitted[0]) / np.where(
        squares > 0, squares, np.inf
    )
    slopes[np.ptp(points, axis=0) == 0] = 0
    centre = np.array([number.scaled(assumed[number.name]) for number in numbers])
    missed = fitted - at_assumed - np.einsum("pnr,nr->pr", points - centre, slopes)
    if len(indices) > 1:  # a row that could be anywhere was given the average
        missed -= missed.mean(axis=0) * completion.unplaced[rows]
    return slopes.T, np.mean(missed**2, axis=0)


@np.errstate(all="ignore")
def _parts(model: "Model", batch: Batch, changes: list[dict[str, Floats]]) -> Floats:
    """For each set of values of some columns, the sum of the terms that use those columns."""
    versions = [batch.numbers | batch.levels | values for values in changes]
    totals = np.zeros((len(changes), batch.size))
    for term, index in _terms_with(model, changes[0]).items():
        if index:
            totals += [term.evaluate(columns) @ model.layout_coef[index] for columns in versions]
        elif term.numeric:
            codes, keys, _labels = joined_levels(batch, term.categories)
            effects = level_effects(model, term.groups, keys).T[codes]
            totals += [np.vecdot(term.evaluate(columns), effects) for columns in versions]
    return totals


def _level_slopes(
    model: "Model", category: CategoryVariables, batch: Batch
) -> tuple[Floats, Floats]:
    """Each row's slopes on a category's variables, and the variance that those miss."""
    values = [np.empty((batch.size, 0))]
    effects: list[Floats] = []
    for term in model.design.terms:
        # Otherwise the missing value counts as a new level, whose variance `TermRows` adds.
        if term.categories == (category.name,) and (
            category.blended or model.column_map.indices([(term.groups[0], MISSING)])[0] != UNSEEN
        ):
            with np.errstate(all="ignore"):
                columns = batch.numbers | batch.levels
                values.append(term.evaluate(columns) if term.numeric else np.ones(batch.size))
            effects.extend(level_effects(model, term.groups, category.keys))
    table, rows = np.reshape(effects, (-1, len(category.keys))), np.column_stack(values)
    slopes = table @ category.regression.T
    missed = table - slopes @ category.centred.T - (table @ category.shares)[:, None]
    return rows @ slopes, np.vecdot(rows @ (missed * category.shares @ missed.T), rows)
