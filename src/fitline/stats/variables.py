"""A model's columns as the variables of an imputer, and those variables' moments."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.design.block import MISSING, POOLED, Key
from fitline.design.column_map import rare_levels
from fitline.design.column_stats import ColumnStats
from fitline.design.coordinates import named_coordinates
from fitline.design.design import Design
from fitline.design.imputation import Category, Imputer, Number, Scale
from fitline.design.normal import Normal
from fitline.design.sketch import SHARES
from fitline.io.batch import Batch
from fitline.stats.sufficient import SufficientStats

Counts = dict[str, dict[str, int]]  # rows by column and level key
MAX_VARIABLES = 1_000  # with more numbers than this, a gap gets its column's mean
MAX_DUMMIES = 100  # a category with more levels is described by their means
USUAL_SHARE = 0.9  # of the rows, from which a category's gaps are a level
PLACE_SHARE = 0.6  # of the coordinates' squared spread, from which a category names places
DECILES = (0.1, 0.9)
SCALES: tuple[Scale, ...] = ("", "log", "sqrt")


def numbers_of(design: Design) -> dict[Number, int | None]:
    """Each numeric column, and the dense term that is the column, its log or its root, if any."""
    found: dict[str, tuple[Scale, int]] = {}
    for term, index in design.dense_terms:
        for scale in SCALES if len(term.columns) == 1 else ():
            name = term.columns[0]
            if term.names[0] == (f"{scale}({name})" if scale else name):
                found.setdefault(name, (scale, index.start))
    used = design.measured - design.clocks
    names = (column.name for column in design.columns if column.name in used)
    return {
        Number(n, found[n][0] if n in found else ""): found.get(n, ("", None))[1] for n in names
    }


def category_names(design: Design) -> list[str]:
    """The categories that have a term of their own."""
    alone = (term for term in design.terms if term.categories and len(term.factors) == 1)
    return [term.categories[0] for term in alone]


def location_among(numbers: list[Number], given: tuple[str, ...] = ()) -> tuple[str, ...]:
    """The north and east columns: those given, or else those that are named so."""
    plain = [number.name for number in numbers if not number.scale]
    return given if given and set(given) <= set(plain) else named_coordinates(plain)


def on_own_scales(imputer: Imputer) -> Imputer:
    """The imputer for rows whose numbers are already logs or roots."""
    return replace(imputer, numbers=tuple(replace(n, scale="") for n in imputer.numbers))


def lone_levels(design: Design, counts: Counts) -> dict[str, set[str]]:
    """By column, the levels that have one row and share no pool: their sums are that row."""
    lone = {}
    for name, levels in counts.items():
        rare, single = rare_levels(design, levels), {key for key in levels if levels[key] == 1}
        lone[name] = single | {POOLED} if len(rare) == 1 and rare <= single else single - rare
    return lone


def public_rows(design: Design, stats: SufficientStats, counts: Counts) -> SufficientStats | None:
    """Without anyone who is alone in a level, of whom a saved imputer must not tell."""
    lone = lone_levels(design, counts)
    return stats.without_rows({(f"C({name})", key) for name in lone for key in lone[name]})


@dataclass(frozen=True, eq=False)
class GapRows:
    """Rows that may have gaps, each of which stands for `counts` equal ones."""

    batch: Batch  # the numbers are on the variables' scales
    y: Floats
    weights: Floats
    counts: Floats

    def take(self, rows: Mask | Integers) -> "GapRows":
        return GapRows(self.batch.take(rows), self.y[rows], self.weights[rows], self.counts[rows])

    def __add__(self, other: "GapRows") -> "GapRows":
        pairs = (self.y, other.y), (self.weights, other.weights), (self.counts, other.counts)
        return GapRows(Batch.joined([self.batch, other.batch]), *map(np.concatenate, pairs))

    def public(self, design: Design, counts: Counts) -> "GapRows | None":
        """As `public_rows`."""
        kept = np.ones(len(self.y), bool)
        for name, lone in lone_levels(design, counts).items():
            codes, keys, _labels = self.batch.levels[name]
            kept &= np.array([key not in lone for key in (*keys, MISSING)])[codes]
        return self if kept.all() else self.take(kept) if kept.any() else None

    def variables(self, imputer: Imputer) -> Floats:
        """With the target last."""
        return np.column_stack([on_own_scales(imputer).variables(self.batch), self.y])


@dataclass(frozen=True, eq=False)
class JointMoments:
    """The weighted mean and centred cross-products of the variables and the target."""

    weight: float
    mean: Floats
    cross: Floats
    known: Floats  # how many rows had each variable

    def __add__(self, other: "JointMoments") -> "JointMoments":
        weight, step = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        cross = self.cross + other.cross + np.outer(step, step * (self.weight * share))
        return JointMoments(weight, self.mean + share * step, cross, self.known + other.known)

    @classmethod
    def of_rows(cls, values: Floats, rows: GapRows, joint: Normal | None = None) -> "JointMoments":
        """Their expectation under `joint`, or else with the variables taken as independent."""
        known, weight = rows.counts @ np.isfinite(values), float(rows.weights.sum())
        if not joint:
            apart = independent(values, rows.weights)
            joint = replace(apart, covariance=np.diag(apart.covariance))
        filled, spread = joint.expected(values, rows.weights)
        mean = filled[0] + rows.weights @ (filled - filled[0]) / weight
        filled -= mean
        filled *= np.sqrt(rows.weights)[:, None]
        return cls(weight, mean, filled.T @ filled + spread, known)

    @classmethod
    def of_stats(cls, imputer: Imputer, stats: SufficientStats) -> "JointMoments":
        """Of complete rows, whose dense columns are the imputer's numbers."""
        mean, cross, count = stats.mean, stats.cross, len(imputer.numbers)
        if imputer.categories and stats.levels:
            levels, scores = stats.levels.moved(stats.offset), _scores_by_key(imputer, stats.keys)
            centre = levels.total @ scores / stats.weight
            for category, span in zip(imputer.categories, imputer.spans, strict=True):
                own = np.array([name == f"C({category.name})" for name, _key in stats.keys])
                columns = slice(span.start - count, span.stop - count)
                scores[own, columns] -= centre[columns]  # each row has one of its levels
            mixed, among = scores.T @ levels.dense, scores.T @ (levels.pairs @ scores)
            order = np.r_[:count, count + 1 : count + 1 + len(centre), count]
            mean = np.append(mean, centre)[order]
            cross = np.block([[cross, mixed.T], [mixed, among]])[np.ix_(order, order)]
        return cls(stats.weight, mean, cross, np.full(len(mean), float(stats.count)))

    @classmethod
    def of_normal(cls, imputer: Imputer) -> "JointMoments":
        """Of the rows that an imputer was learnt from."""
        joint, weight = imputer.joint, imputer.weight
        return cls(
            weight,
            joint.mean,
            joint.covariance * weight,
            len(joint.mean) / joint.shrinkage ** (1 / 3),
        )

    def normal(self) -> Normal:
        """The penalty is negligible until there are nearly as many variables as rows."""
        shrinkage = (len(self.mean) / self.known.clip(1)) ** 3
        return Normal(self.mean.copy(), self.cross / self.weight, shrinkage)


def independent(values: Floats, weights: Floats) -> Normal:
    """Each column's mean and variance over its known values."""
    known = (weights @ np.isfinite(values)).clip(np.finfo(float).tiny)
    mean = weights @ np.nan_to_num(values) / known
    return Normal(mean, weights @ np.nan_to_num(values - mean) ** 2 / known, np.ones(len(mean)))


def laid_out(
    design: Design,
    numbers: list[Number],
    stats: SufficientStats | None,
    rows: GapRows | None,
    columns: ColumnStats,
    location: tuple[str, ...],
    *,
    blend: bool = True,
) -> Imputer:
    """An imputer with its variables settled, and as yet no distribution of them."""
    names, counts = [number.name for number in numbers], columns.counts
    quantiles = [columns.sketch.quantiles.get(n, ()) if columns.sketch else () for n in location]
    by_group: dict[str, dict[str, int]] = defaultdict(dict)
    for index, (group, key) in enumerate(stats.keys if stats else ()):
        by_group[group][key] = index
    categories, size = [], len(numbers) + 1
    for name in category_names(design):
        levels, gaps = counts[name], counts[name].get(MISSING, 0)
        keys, weights, means = _level_means(design, name, levels, stats, by_group, rows, names)
        if len(keys) < 2:
            continue
        shares, few = weights / weights.sum(), len(keys) <= MAX_DUMMIES
        centres = means[:, [names.index(axis) for axis in location]]
        blended = few and MISSING not in keys and (blend or not gaps)
        category = Category(name, keys, shares, None if few else means, blended)
        if location and _names_places(category, centres, quantiles):
            category = replace(category, centres=centres)
        if size + category.scores.shape[1] <= MAX_VARIABLES:
            categories.append(category)
            size += category.scores.shape[1]
    blank = Normal(np.zeros(size), np.zeros(size), np.ones(size))
    return Imputer(tuple(numbers), tuple(categories), blank, 0, 0.0, {}, location)


def _level_means(
    design: Design,
    name: str,
    counts: dict[str, int],
    stats: SufficientStats | None,
    by_group: dict[str, dict[str, int]],
    rows: GapRows | None,
    numbers: list[str],
) -> tuple[list[str], Floats, Floats]:
    """A category's levels, their weights, and their means of each number and of the target.

    Gaps are a level only if nearly all rows have one: then they mean "none", as in a grade of pool.
    """
    rare, usual = (
        rare_levels(design, counts),
        counts.get(MISSING, 0) >= USUAL_SHARE * sum(counts.values()),
    )
    keys = sorted({POOLED if k in rare else k for k in counts if usual or k != MISSING})
    position = {key: index for index, key in enumerate(keys)}
    position |= {key: position[POOLED] for key in rare if usual or key != MISSING}
    sums, known = np.zeros((2, len(keys) + 1, len(numbers) + 1))  # the last row takes the gaps
    if stats and stats.levels and (own := by_group[f"C({name})"]):
        at, indices = np.array([position.get(key, -1) for key in own]), list(own.values())
        total = stats.levels.total[indices, None]
        np.add.at(sums, at, stats.levels.dense[indices] + total * stats.origin)
        np.add.at(known, at, total)
    if rows:
        codes, own_keys, _labels = rows.batch.levels[name]
        at = np.array([position.get(key, len(keys)) for key in (*own_keys, MISSING)])[codes]
        for index, values in enumerate([*(rows.batch.numbers[n] for n in numbers), rows.y]):
            weights = rows.weights * np.isfinite(values)
            sums[:, index] += np.bincount(at, weights * np.nan_to_num(values), len(sums))
            known[:, index] += np.bincount(at, weights, len(sums))
    seen = np.flatnonzero(known[:-1, -1] > 0)
    means = sums[seen] / np.where(known[seen] > 0, known[seen], np.nan)
    return [keys[index] for index in seen.tolist()], known[seen, -1], means


def _names_places(category: Category, centres: Floats, quantiles: list[tuple[float, ...]]) -> bool:
    """Whether the levels' centres lie nearly as far apart as the rows do.

    It goes by deciles, since a few addresses that were looked up wrongly swamp a variance.
    """
    named = np.array([key not in (POOLED, MISSING) for key in category.keys])
    known = np.isfinite(centres).all(axis=1) & named
    if not known.any() or not all(quantiles):
        return False
    weights = category.shares[known]
    levels = np.quantile(centres[known], DECILES, axis=0, weights=weights, method="inverted_cdf")
    rows = np.array([np.interp(DECILES, SHARES, axis) for axis in quantiles])
    return bool(np.sum(np.diff(levels, axis=0) ** 2) > PLACE_SHARE * np.sum(np.diff(rows) ** 2))


def _scores_by_key(imputer: Imputer, keys: list[Key]) -> Floats:
    """The categories' variables for each sparse column. A level that they lack is in the pool."""
    count = len(imputer.numbers)
    table = np.zeros((len(keys), len(imputer.joint.mean) - 1 - count))
    for category, span in zip(imputer.categories, imputer.spans, strict=True):
        position, group = {k: index for index, k in enumerate(category.keys)}, f"C({category.name})"
        other = position.get(POOLED, int(category.shares.argmax()))
        own = [index for index, (name, _key) in enumerate(keys) if name == group]
        scores = category.scores[[position.get(keys[index][1], other) for index in own]]
        table[own, span.start - count : span.stop - count] = np.nan_to_num(scores)
    return table
