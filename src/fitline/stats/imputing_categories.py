"""The categories of an `Imputer`: the variables that stand for each, and what its levels settle.

All of it is learnt from sums by level, so it serves a sample of rows and a model's own sums alike.
"""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Sparse
from fitline.design.block import MISSING, POOLED, Key
from fitline.design.column_map import rare_levels
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design
from fitline.design.imputation import CategoryVariables, Imputer
from fitline.design.sketch import SHARES

MAX_DUMMIES = 200  # shared among the categories; one with more levels is described by their means
MAX_MEANS = 8  # of those means for one category; it may always have this many dummies
MAX_BLENDED = 100  # a mix of more levels than this would make the fit dense
MIN_LEVEL_ROWS = 5  # the means of a level with fewer are mostly those rows' own noise
USUAL_SHARE = 0.9  # of the rows, from which a category's gaps are a level, as "no pool" is
MAX_EXCEPTIONS = 0.1  # of the disagreement by chance that is left where one column settles another
MIN_REPEATS = 10  # rows that would disagree by chance, below which agreement shows nothing
SETTLED_SHARE = 0.75  # of a level's rows that must agree, which allows for a typo
EXACT = 1e-9  # of a number's variance: what rounding leaves within a level that has one value
MAX_WITHIN = 0.01  # and what may be left within all the levels, for the category to settle it
PLACE_SHARE = 0.6  # of the coordinates' squared spread, from which a category names places
DECILES = (0.1, 0.9)  # measure that spread: a few wrong addresses would swamp a variance


class ByLevel(NamedTuple):
    """What the rows of each level hold. The columns are the numbers, and last the target."""

    keys: list[Key]
    pairs: Sparse  # (keys, keys): the weight of the rows that have both levels
    means: Floats  # (keys, columns)
    rows: Floats  # (keys, columns): how many rows are behind each mean
    deviations: Floats  # (keys, columns), NaN if not known


def with_categories(
    imputer: Imputer, design: Design, columns: ColumnStats, by_level: ByLevel, blend: bool
) -> tuple[Imputer, list[Integers]]:
    """Returns the imputer with the design's categories, and their levels' rows in `by_level`."""
    names = [t.categories[0] for t in design.terms if t.categories and len(t.factors) == 1]
    position = {key: index for index, key in enumerate(by_level.keys)}
    totals, categories, places = by_level.pairs.diagonal(), [], []
    variance = imputer.joint.covariance
    variance = (variance if variance.ndim == 1 else variance.diagonal()).clip(np.finfo(float).tiny)
    for name in names:
        counts = columns.counts[name]
        hidden = rare_levels(design, counts) | {POOLED, MISSING}
        if counts.get(MISSING, 0) >= USUAL_SHARE * sum(counts.values()):
            hidden.remove(MISSING)
        keys = sorted(key for key in counts.keys() - hidden if (f"C({name})", key) in position)
        if len(keys) < 2:
            continue
        own = np.array([position[f"C({name})", key] for key in keys])
        shares, means, rows = (
            totals[own] / totals[own].sum(),
            by_level.means[own],
            by_level.rows[own],
        )
        scores = None
        if (
            len(keys) > max(min(MAX_DUMMIES // len(names), MAX_BLENDED), MAX_MEANS)
            or rows[:, -1].min() < 2
        ):
            fewest = MIN_LEVEL_ROWS if len(keys) > MAX_MEANS else 2
            scores = np.where(rows >= fewest, means, np.nan)
            # The target's means are kept, and those of the numbers that differ most by level.
            between = shares @ np.nan_to_num(scores - imputer.joint.mean) ** 2 / variance
            scores = scores[:, np.argsort(np.append(between[:-1], np.inf))[-MAX_MEANS:]]
        blended = len(keys) <= MAX_BLENDED and MISSING not in keys
        category = CategoryVariables(
            name, keys, shares, scores, blended and (blend or MISSING not in counts)
        )
        cells = own[:, None], imputer.coordinates
        centres = np.where(by_level.rows[cells] > 1, by_level.means[cells], np.nan)
        if imputer.location and _names_places(centres, shares, imputer.location, columns):
            sizes = by_level.deviations[cells]
            large = (by_level.rows[cells] >= MIN_LEVEL_ROWS) & np.isfinite(sizes)
            if (sized := large.all(axis=1)).any():  # a small place counts as of the usual size
                sizes = np.where(large, sizes, np.median(sizes[sized], axis=0))
                category = replace(category, deviations=sizes)
            category = replace(category, centres=centres)
        categories.append(replace(category, fixes=_fixed(imputer, variance, by_level, own)))
        places.append(own)
    if len(categories) > 1:
        _find_settled(categories, places, by_level)
    return replace(imputer, categories=tuple(categories)), places


def _find_settled(
    categories: list[CategoryVariables], places: list[Integers], by_level: ByLevel
) -> None:
    """Fills each category's `settles`. It is compared with all the others at once.

    A level's first row agrees with itself, so only the later ones are evidence.
    """
    pairs, totals = by_level.pairs[:, np.concatenate(places)], by_level.pairs.diagonal()
    owners = np.repeat(np.arange(len(places)), list(map(len, places)))
    chances = np.array([1 - category.shares.max() for category in categories])  # of disagreeing
    for fine, down in zip(categories, places, strict=True):
        table = pairs[down].multiply((by_level.rows[down, -1] / totals[down])[:, None]).tocoo()
        # By level here and by category: the rows, and those in its commonest level among them.
        rows, most = np.zeros((2, len(down), len(places)))
        np.add.at(rows, cells := (table.row, owners[table.col]), table.data)
        np.maximum.at(most, cells, table.data)
        by_chance, agrees = (rows - 1).clip(0).sum(axis=0) * chances, most >= SETTLED_SHARE * rows
        found = (by_chance >= MIN_REPEATS) & (
            (rows - most).sum(axis=0) <= MAX_EXCEPTIONS * by_chance
        )
        for at, coarse in compress(enumerate(categories), found):
            if (
                coarse is not fine
                and 2 * len(down) >= len(coarse.keys)
                and MISSING not in coarse.keys
            ):
                best = table.tocsr()[:, owners == at].argmax(axis=1).ravel()
                fine.settles[coarse.name] = np.where(agrees[:, at] & (most[:, at] > 0), best, -1)


def _fixed(
    imputer: Imputer, variance: Floats, by_level: ByLevel, own: Integers
) -> dict[str, Floats]:
    """For each number that the levels at `own` settle, its value at each level, or NaN."""
    repeats, shares = (by_level.rows[own] - 1).clip(0), by_level.deviations[own] ** 2 / variance
    still = (shares < EXACT) & (repeats > 0)
    left = np.sum(repeats * np.nan_to_num(shares, nan=1), axis=0)
    is_settled = np.sum(repeats * still, axis=0) >= MIN_REPEATS
    is_settled &= (left <= MAX_WITHIN * repeats.sum(axis=0)) & (variance > np.finfo(float).tiny)
    values = np.where(still, by_level.means[own], np.nan).T
    found = zip(imputer.numbers, values, is_settled, strict=False)
    return {number.name: number.restored(fixed) for number, fixed, holds in found if holds}


def _names_places(
    centres: Floats, shares: Floats, location: tuple[str, ...], columns: ColumnStats
) -> bool:
    """Whether the levels' centres lie nearly as far apart as the rows do."""
    quantiles = [columns.sketch.quantiles.get(n, ()) if columns.sketch else () for n in location]
    if not (known := np.isfinite(centres).all(axis=1)).any() or not all(quantiles):
        return False
    levels = np.quantile(centres[known], DECILES, 0, weights=shares[known], method="inverted_cdf")
    rows = np.array([np.interp(DECILES, SHARES, axis) for axis in quantiles])
    return bool(np.sum(np.diff(levels, axis=0) ** 2) > PLACE_SHARE * np.sum(np.diff(rows) ** 2))
