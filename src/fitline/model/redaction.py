"""What a model loses when it is saved, so that its file does not give away single rows.

Predictions stay as they were. Sums by level are the danger: those of a level with one row are
that row, and so is a column of the inverse of the covariance matrix.
"""

from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import JOIN, MISSING, POOLED, Key
from fitline.design.column_map import BASELINE, UNSEEN
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design
from fitline.model.absorbed import AbsorbedEffects
from fitline.stats.imputing import with_means
from fitline.stats.sufficient import SufficientStats
from fitline.stats.variables import lone_levels

if TYPE_CHECKING:
    from fitline.model.model import Model

FEW_LONE_ROWS = 2  # with no more, the exact R² would solve for their targets


def redacted(model: "Model") -> "Model":
    """The model as it is saved, unless it was fitted for an exact update."""
    if model.settings.exact_update or not (model.column_stats.counts or model.absorbed):
        return model
    if model.absorbed and model.absorbed.singletons:
        model = _without_singletons(model, model.absorbed)
    counts = model.column_stats.unpooled().counts
    lone = lone_levels(model.design, {name: counts[name] for name in model.design.categories})
    keys = [(f"C({name})", key) for name in lone for key in sorted(lone[name])]
    keys = list(compress(keys, model.column_map.indices(keys) != UNSEEN))
    if not keys:
        return _without_pooled_names(model)
    if model.ols and model.stats and not _in_interaction(model, lone):
        model = _with_lone_rows_moved(model, model.stats, keys)
    else:
        model = _without_sums(model, lone)
    return _without_pooled_names(model)


def _without_singletons(model: "Model", absorbed: AbsorbedEffects) -> "Model":
    """An exact total over all rows, less those of the other levels, would be the lone rows'."""
    goodness, fills = model.goodness, absorbed.centre[: len(model.design.fills)]
    if absorbed.singletons <= FEW_LONE_ROWS and goodness.tss:
        step = 2.0 ** np.ceil(np.log2(goodness.tss / goodness.count))
        tss = max(float(np.round(goodness.tss / step) * step), goodness.within_tss or 0)
        goodness = replace(goodness, tss=tss)
    return replace(
        model,
        design=model.design if model.design.imputer else model.design.filled(fills),
        column_stats=_with_coarse_means(model.column_stats),
        goodness=goodness,
        details=absorbed.without_lone_rows(),
    )


def _without_pooled_names(model: "Model") -> "Model":
    columns, design, ols = model.column_stats, model.design, model.ols
    if not (rare := {name: keys.keys() - {MISSING, POOLED} for name, keys in columns.rare.items()}):
        return model
    pools = {(f"C({name})", key): (f"C({name})", POOLED) for name in rare for key in rare[name]}
    if ols and (old := ols.preconditioned):
        ols = replace(ols, preconditioned=replace(old, stats=old.stats.renamed(pools)))
    return replace(
        model,
        design=_without_names(design, rare),
        column_stats=columns.anonymous(),
        stats=model.stats and model.stats.renamed(pools),
        ols=ols,
        approximate=True,
    )


def _without_names(design: Design, rare: dict[str, set[str]]) -> Design:
    """A categorical column lists its levels, and the pooled ones among them."""
    columns = []
    for column in design.columns:
        hidden = rare.get(column.name, set())
        levels, verbatim = (
            tuple(text for text in texts if column.key(text) not in hidden)
            for texts in (column.levels, column.verbatim)
        )
        columns.append(replace(column, levels=levels, verbatim=verbatim))
    return replace(design, columns=tuple(columns))


def _in_interaction(model: "Model", lone: dict[str, set[str]]) -> bool:
    """Whether a row that is alone in a level has sums in some other group too."""
    products = (term for term in model.design.terms if len(term.factors) > 1)
    return any(lone.get(name) for term in products for name in term.categories)


def _with_lone_rows_moved(model: "Model", stats: SufficientStats, keys: list[Key]) -> "Model":
    """The least-squares model of the same data with each lone row's numbers at the others' mean.

    Such a row only sets its level's coefficient. Moved along the fitted plane, it leaves every
    coefficient, residual and other standard error as it was.
    """
    gram, ols, column_map = model.noise.inverse_gram, model.ols, model.column_map
    assert gram and ols
    aliased = {alias.term for alias in ols.aliases}
    term_of = dict(zip(keys, column_map.indices(keys).tolist(), strict=True))
    if term_of.keys().isdisjoint(stats.keys):
        return model
    keys, weights, rows, sparse = stats.lone_rows(sorted(keys, key=lambda k: term_of[k] in aliased))
    dense, others = column_map.dense, stats.weight - weights.sum()
    steps = -rows[:, :-1] - (weights @ rows[:, :-1] / others if len(keys) < stats.count else 0)
    rises = steps @ model.coef[:dense]
    moved = stats.plus_levels(dict(zip(keys, np.column_stack([steps, rises]), strict=True)))
    moved = moved.recentred()  # the old origin is close to the old mean

    numbers = rows[:, :-1] + (stats.origin[:-1] - gram.origin) + stats.offset[:-1]
    whitened = numbers @ gram.factor[:dense]
    whitened += sparse @ column_map.selector(stats.keys) @ gram.factor[dense:] - gram.centre
    factor, centre = gram.factor.copy(), gram.centre.copy()
    for key, shift in zip(keys, steps @ gram.factor[:dense], strict=True):
        if term_of[key] == BASELINE:  # the intercept is its term, and the others start from it
            group = column_map.groups[key[0]]
            factor[group.start : group.stop] += shift
            centre += shift
        elif term_of[key] not in aliased:
            factor[term_of[key]] -= shift
    origin = moved.origin[:-1] * model.design.intercept
    centre -= (origin - gram.origin) @ gram.factor[:dense]
    gram = replace(gram, origin=origin, factor=factor, centre=centre)
    if relations := model.noise.relations:
        shifted = relations.centre - (origin - relations.origin) @ relations.factor[:dense]
        relations = replace(relations, origin=origin, centre=shifted)

    goodness = model.goodness
    if len(keys) <= FEW_LONE_ROWS:
        uncentred = 0 if goodness.intercept else moved.weight * moved.mean[-1] ** 2
        goodness = replace(goodness, tss=float(moved.cross[-1, -1] + uncentred))
    return replace(
        model,
        design=with_means(model.design, moved),
        column_stats=_with_coarse_means(model.column_stats),
        goodness=goodness,
        noise=replace(model.noise, inverse_gram=gram, relations=relations),
        stats=moved,
        ols=replace(
            ols,
            effects=ols.effects + (weights * rises) @ whitened,
            vif=np.array([float(f"{value:.3g}") for value in ols.vif]),
            preconditioned=None,
        ),
        approximate=True,
    )


def _with_coarse_means(columns: ColumnStats) -> ColumnStats:
    """Rounded by as much as one row can move them; else two means would give that row."""
    extents = {}
    for name, extent in columns.extents.items():
        step = 2.0 ** np.ceil(np.log2((extent.high - extent.low) / extent.count or 1))
        mean = np.round(extent.mean / step) * step if extent.high > extent.low else extent.mean
        extents[name] = replace(extent, mean=float(np.clip(mean, extent.low, extent.high)))
    return replace(columns, extents=extents)


def _without_sums(model: "Model", lone: dict[str, set[str]]) -> "Model":
    """For any other method: no statistics, and no covariance of a lone level with the numbers."""
    noise, column_map, ols = model.noise, model.column_map, model.ols
    terms = [
        index
        for group in column_map.groups.values()
        for key, index in group.indices.items()
        if index >= 0
        and any(k in lone[n] for n, k in zip(group.categories, key.split(JOIN), strict=False))
    ]

    def decoupled(factor: Floats) -> Floats:
        if factor.ndim == 1 or len(factor) == column_map.dense:
            return factor
        if not ols and factor.shape[1] < factor.any(axis=1).sum():
            return factor  # of lower rank, so it has no inverse to tell from
        numbers, factor = factor[: column_map.dense], factor.copy()
        numbers = numbers / np.linalg.norm(numbers, axis=1, keepdims=True).clip(1e-300)
        factor[terms] -= factor[terms] @ np.linalg.pinv(numbers) @ numbers
        return factor

    if gram := noise.inverse_gram:
        noise = replace(noise, inverse_gram=replace(gram, factor=decoupled(gram.factor)))
    if far := noise.extrapolation:
        noise = replace(noise, extrapolation=replace(far, factor=decoupled(far.factor)))
    return replace(
        model,
        design=model.imputing_design,
        noise=noise,
        stats=None,
        ols=ols and replace(ols, preconditioned=None),
        approximate=True,
    )
