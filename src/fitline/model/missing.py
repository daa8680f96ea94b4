"""What a row's gaps add to the variance of its prediction."""

from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import MISSING
from fitline.design.column_map import UNSEEN
from fitline.design.encoding import joined_levels
from fitline.design.imputation import Category
from fitline.io.batch import Batch

if TYPE_CHECKING:
    from fitline.model.model import Model


def gap_variance(model: "Model", batch: Batch) -> Floats:
    """For each row, the variance of its fitted value over what its gaps might hold.

    The model is taken as linear within a standard deviation of each assumed value, plus a term
    for its curvature there.
    """
    variance, imputer = np.zeros(batch.size), model.imputing_design.imputer
    if not imputer or not (completion := imputer.complete(batch)):
        return variance
    filled = imputer.filled(batch, completion).take(completion.rows)
    slopes, curvature = np.zeros(completion.given.shape), np.zeros(filled.size)
    for index, number in enumerate(imputer.numbers):
        if (rows := completion.missing.get(number.name)) is not None:
            centre, step = completion.expected[rows, index], completion.deviation[rows, index]
            part, centre = filled.take(rows), centre.clip(number.low, number.high)
            points = [(centre + side * step).clip(number.low, number.high) for side in (-1, 0, 1)]
            low, middle, high = (
                _part(model, part, number.name, number.restored(p)) for p in points
            )
            width = points[2] - points[0]
            slope = slopes[rows, index] = (high - low) / np.where(width > 0, width, np.inf)
            bend = middle - low - slope * (points[1] - points[0])
            curvature[rows] += 2 * bend**2  # the variance of z² is 2
    for category, span in zip(imputer.categories, imputer.spans, strict=True):
        if (rows := completion.missing.get(category.name)) is not None:
            slopes[rows, span] = _level_slopes(model, category, filled.take(rows))
    linear = imputer.features.given(completion.given, np.nan_to_num(slopes))[2]
    variance[completion.rows] = linear + np.nan_to_num(curvature)
    return variance


def _part(model: "Model", batch: Batch, name: str, values: Floats) -> Floats:
    """The sum of the terms that use a column, with these values in it."""
    design, numbers = model.design, batch.numbers | batch.levels | {name: values}
    total = np.zeros(batch.size)
    with np.errstate(all="ignore"):
        for term, index in design.dense_terms:
            if name in term.columns:
                total += term.evaluate(numbers) @ model.coef[index]
        for term in design.terms:
            if term.categories and term.numeric and name in term.columns:
                codes, keys, _labels = joined_levels(batch, term.categories)
                for group, column in zip(term.groups, term.evaluate(numbers).T, strict=True):
                    total += column * _effects(model, group, keys)[codes]
    return total


def _level_slopes(model: "Model", category: Category, batch: Batch) -> Floats:
    """Each row's slopes on a category's variables."""
    column_map, columns = model.column_map, batch.numbers | batch.levels
    slopes = np.zeros((batch.size, category.scores.shape[1]))
    for term in model.design.terms:
        if term.categories != (category.name,):
            continue
        with np.errstate(all="ignore"):
            values = term.evaluate(columns) if term.numeric else np.ones((batch.size, 1))
        for group, column in zip(term.groups, values.T, strict=True):
            # Otherwise the gap counts as a new level, whose variance `Placement` adds.
            if category.blended or column_map.indices([(group, MISSING)])[0] != UNSEEN:
                slopes += np.outer(column, category.slopes(_effects(model, group, category.keys)))
    return slopes


def _effects(model: "Model", group: str, keys: list[str]) -> Floats:
    indices = model.column_map.indices([(group, key) for key in keys])
    effects = np.zeros(len(keys))
    effects[indices >= 0] = model.coef[indices[indices >= 0]]
    return effects
