"""What saving leaves out of a model, so that its file holds no copy of a single row.

The sums of a level with one row are that row, and the covariance of its coefficient with the slopes
gives the row too. Both are left out, as are the names of pooled levels. Nothing is altered.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import JOIN, MISSING, POOLED
from fitline.inference.covariance import Withheld
from fitline.inference.statistics import Inference
from fitline.stats.imputing import lone_levels
from fitline.stats.sufficient import SufficientStats

if TYPE_CHECKING:
    from fitline.model.model import Model


def redacted(model: "Model") -> "Model":
    """The model as it is saved. One that was fitted for an exact update is saved whole."""
    was_saved = model.noise.withheld or (model.approximate and not model.updated)
    if model.settings.exact_update or was_saved:
        return model
    counts = model.column_stats.unpooled().counts
    lone = lone_levels(model.design, {name: counts[name] for name in model.design.categories})
    if model.absorbed:
        model = _without_singleton_means(model)
    elif model.lists_terms and (terms := _terms_of(model, lone)):
        model = _without_covariances(model, terms)
    if model.column_stats.rare or any(lone.values()):
        model = _without_names_and_sums(model, lone)
    return model


def _terms_of(model: "Model", lone: dict[str, set[str]]) -> list[int]:
    """The terms of the lone levels. A baseline has none."""
    return [
        index
        for group in model.column_map.groups.values()
        for key, index in group.indices.items()
        if index >= 0
        and any(k in lone[n] for n, k in zip(group.categories, key.split(JOIN), strict=False))
    ]


def _without_singleton_means(model: "Model") -> "Model":
    """The model without the means of the terms in absorbed levels that have only singletons."""
    absorbed, covariance = model.absorbed, model.covariance
    if not (absorbed and covariance and absorbed.singletons):
        return model
    sets, errors = [], []
    for part in absorbed.sets:
        means, error = part.term_means.copy(), np.zeros(len(part.effects))
        error[part.lone] = covariance.error_bound(np.insert(means[part.lone], 0, 0, axis=1))
        means[part.lone] = 0
        sets.append(replace(part, term_means=means))
        errors.append(error)
    noise = replace(model.noise, withheld=Withheld(levels=tuple(errors)))
    return replace(model, noise=noise, details=replace(absorbed, sets=tuple(sets)))


def _without_covariances(model: "Model", terms: list[int]) -> "Model":
    """The model with only the variances of these terms, and not how they vary with the others."""
    noise, ols, errors = model.noise, model.unpenalised, np.zeros(len(model.coef))
    if (covariance := model.covariance) and (gram := noise.inverse_gram):
        classical = replace(covariance, robust=None).variances()
        errors[terms] = np.nan_to_num(np.fmax(covariance.variances(), classical))[1:][terms] ** 0.5
        shown = ols and Inference.of(model.layout_coef, model.goodness, noise, ols.effects)
        factor, turn = _without_rows(gram.factor, terms)
        if robust := noise.robust_covariance:
            robust = replace(robust, mixed=robust.mixed @ turn, plain=turn.T @ robust.plain @ turn)
        gram = replace(gram, factor=factor, centre=gram.centre @ turn)
        printed = (shown and shown.covariance) or covariance
        withheld = Withheld(printed.variances(), errors, f=shown.f if shown else None)
        noise = replace(noise, inverse_gram=gram, robust_covariance=robust, withheld=withheld)
        ols = ols and replace(ols, effects=ols.effects @ turn)
    elif (far := noise.extrapolation) and far.factor.ndim == 2 and len(far.factor) == len(errors):
        errors[terms] = np.linalg.norm(far.factor[terms], axis=1)
        factor, turn = _without_rows(far.factor, terms)
        far = replace(far, factor=factor, centre=far.centre @ turn)
        noise = replace(noise, extrapolation=far, withheld=Withheld(terms=errors))
    return replace(model, noise=noise, unpenalised=ols)


def _without_rows(factor: Floats, terms: list[int]) -> tuple[Floats, Floats]:
    """A covariance's factor without these rows, and the rotation that its columns were given.

    Unrotated, the other rows would still show the removed ones.
    """
    factor = factor.copy()
    factor[terms] = 0
    turn = np.linalg.qr(factor.T, mode="complete").Q
    return factor @ turn, turn


def _without_names_and_sums(model: "Model", lone: dict[str, set[str]]) -> "Model":
    """The model without the names of pooled levels, and with sums that lack the lone rows."""
    rare = {name: keys.keys() - {MISSING, POOLED} for name, keys in model.column_stats.rare.items()}
    pools = {(f"C({name})", key): (f"C({name})", POOLED) for name in rare for key in rare[name]}
    keys = {(f"C({name})", key) for name in lone for key in lone[name]}
    products = (term for term in model.design.terms if len(term.factors) > 1)
    in_product = any(lone.get(name) for term in products for name in term.categories)

    def kept(stats: SufficientStats | None) -> SufficientStats | None:
        return stats.renamed(pools).without_rows(keys) if stats and not in_product else None

    design, columns, ols = model.imputing_design if keys else model.design, [], model.unpenalised
    for column in design.columns:  # a categorical lists its levels, the pooled ones among them
        hidden = rare.get(column.name, set())
        levels, verbatim = (
            tuple(text for text in texts if column.key(text) not in hidden)
            for texts in (column.levels, column.verbatim)
        )
        columns.append(replace(column, levels=levels, verbatim=verbatim))
    if ols and (old := ols.preconditioned):
        stats = kept(old.stats)
        ols = replace(ols, preconditioned=replace(old, stats=stats) if stats else None)
    return replace(
        model,
        design=replace(design, columns=tuple(columns)),
        column_stats=model.column_stats.anonymous(),
        noise=replace(model.noise, withheld=model.noise.withheld or Withheld()),
        stats=kept(model.stats),
        unpenalised=ols,
    )
