"""Whether the parts of a loaded model fit together. Their types are already checked."""

import math

import numpy as np

from fitline.arrays import Floats
from fitline.design.functions import FUNCTIONS, MAX_DEGREE
from fitline.design.response import MAX_WAVES
from fitline.design.splines import MAX_DF, SPLINES
from fitline.io.batch import Batch, Levels
from fitline.model.absorbed import AbsorbedEffects
from fitline.model.model import Model
from fitline.model.prediction import Request, predict_batch

MAX_DENSE = 1_000_000
# For the functions whose first parameter says how many columns they make.
MAX_FIRST_PARAMETER = {"poly": MAX_DEGREE, "season": MAX_WAVES} | dict.fromkeys(SPLINES, MAX_DF)


def check(model: Model) -> None:
    """Raise ValueError, TypeError or LookupError if not."""
    for part in (_check_design, _check_sums, _check_details, _try_a_row):
        part(model)


def is_finite(model: Model) -> bool:
    """Whether the figures behind predictions, intervals and the fit's statistics are finite."""
    noise, goodness = model.noise, model.goodness
    figures: list[Floats | float | None] = [
        model.intercept,
        model.coef,
        goodness.rss,
        goodness.tss,
        goodness.within_tss,
    ]
    figures += [noise.sigma, noise.smear, noise.quantiles]
    figures += [part.factor for part in (noise.inverse_gram, noise.extrapolation) if part]
    figures += [part.effects for part in model.absorbed.sets] if model.absorbed else []
    return all(np.isfinite(figure).all() for figure in figures if figure is not None)


def _regions(model: Model) -> list[int]:
    return [len(market.sizes) or 1] if (market := model.design.market) else []


def _check_design(model: Model) -> None:
    design, column_map, size = model.design, model.column_map, len(model.column_map.terms)
    regions = _regions(model)
    for factor in design.factors:
        _need(factor.function in FUNCTIONS or factor.function == "C", "function")
        most = MAX_FIRST_PARAMETER.get(factor.function)
        _need(most is None or factor.params[0] <= most, "size")
        _need(factor.function not in SPLINES or factor.learnt[0] <= MAX_DEGREE, "degree")
        if history := factor.history:
            _need(
                history.spend.shape == (*regions, len(history.dates)) and history.period > 0,
                "history",
            )
    for term in design.terms:
        _need(math.prod(len(factor.names()) for factor in term.numeric) <= MAX_DENSE, "terms")
    _need(model.coef.shape == (size,) and bool(np.isfinite(model.coef).all()), "coef")
    _need(column_map.dense in (0, len(design.dense_names)), "terms")
    _need(len(design.fills) in (0, len(design.dense_names)), "fills")
    if imputer := design.imputer:
        joint, variables = imputer.joint, len(imputer.joint.mean)
        _need(
            variables == 1 + max([len(imputer.numbers), *(s.stop for s in imputer.spans)]), "gaps"
        )
        _need(joint.covariance.shape in ((variables,), (variables, variables)), "gaps")
        _need(joint.shrinkage.shape == (variables,) and 0 < imputer.mean_weight <= 1, "gaps")
        for category in imputer.categories:
            tables = (category.shares, category.means, category.centres, category.deviations)
            _need(all(t is None or len(t) == len(category.keys) for t in tables), "gaps")
    _need(model.goodness.count > 0 and model.goodness.weight > 0, "goodness")
    for group in column_map.groups.values():
        _need(
            all(p == -1 or group.start <= p < group.stop <= size for p in group.indices.values()),
            "levels",
        )
    _need(model.target in model.column_stats.extents, "census")


def _check_sums(model: Model) -> None:
    """The statistics, and the covariances that come from them."""
    column_map, size = model.column_map, len(model.column_map.terms)
    if inverse_gram := model.noise.inverse_gram:
        _need(inverse_gram.factor.shape == (size, len(inverse_gram.centre)), "geometry")
        _need(inverse_gram.origin.shape == (column_map.dense,), "geometry")
        _need(len(inverse_gram.own) == column_map.n_absorbed + 1, "geometry")
    if robust := model.noise.robust_covariance:
        groups, rank = column_map.n_absorbed + 1, len(robust.plain)
        _need(inverse_gram is not None and inverse_gram.centre.shape == (rank,), "sandwich")
        _need(robust.own.shape == robust.with_baseline.shape == (groups,), "sandwich")
        _need((*robust.mixed.shape, *robust.plain.shape) == (groups, rank, rank, rank), "sandwich")
        _need(robust.between is None or robust.between.shape == (groups, groups), "sandwich")
        _need(all(0 <= index <= size for index in robust.unknown), "sandwich")
        _need(all(0 <= index < size for index, _number in robust.concentrated), "sandwich")
    if relations := model.noise.relations:
        _need(relations.factor.shape == (size, len(relations.terms)), "relations")
        _need(all(0 <= index < size for index in relations.terms), "relations")
    if withheld := model.noise.withheld:
        _need(withheld.variances is None or withheld.variances.shape == (size + 1,), "withheld")
        _need(withheld.terms is None or withheld.terms.shape == (size,), "withheld")
    if stats := model.stats:
        width = column_map.dense + 1
        vectors = (stats.origin, stats.offset, stats.low, stats.high)
        _need(stats.cross.shape == (width, width), "summary")
        _need(all(vector.shape == (width,) for vector in vectors), "summary")
    if model.ols:
        _need(inverse_gram is not None and model.goodness.rank is not None, "exact")
        _need(model.ols.vif.shape == (size,), "exact")
        _need(
            all(0 <= p < size for a in model.ols.aliases for p in (a.term, *a.partners)),
            "aliases",
        )


def _check_details(model: Model) -> None:
    design, size, regions = model.design, len(model.coef), _regions(model)
    if (tuning := model.tuning) and (tuning.hyperparameters or tuning.draws is not None):
        count = len(tuning.draws) if tuning.draws is not None else 0
        _need(count > 1 and np.shape(tuning.draws) == (count, len(tuning.hyperparameters)), "draws")  # type: ignore[arg-type]
        _need(np.shape(tuning.coef) == (count, size + 1), "draws")  # type: ignore[arg-type]
        _need(len(tuning.chosen) == len(tuning.hyperparameters), "draws")
    if media := model.media:
        names = [channel.name for channel in media.channels]
        _need(design.market is not None and names == list(design.market.channels), "channels")
        by_region = [*media.usual.values(), *(channel.current for channel in media.channels)]
        _need({media.regions, *map(len, by_region)} == {*regions}, "regions")
    _need(bool(design.absorbed) == bool(model.absorbed), "effects")
    if model.absorbed:
        _check_absorbed(model, model.absorbed)


def _check_absorbed(model: Model, absorbed: AbsorbedEffects) -> None:
    leverage, sizes = absorbed.leverage, [len(part.index) for part in absorbed.sets]
    columns = [part.index.columns for part in absorbed.sets]
    _need(
        sorted(columns) == sorted(absorbed.formula_order) == sorted(model.design.absorbed), "sets"
    )
    for part, size in zip(absorbed.sets, sizes, strict=True):
        _need(part.effects.shape == part.counts.shape == (size,) and part.counts.min() > 0, "sets")
        _need(part.term_means.shape == (size, len(model.coef)), "sets")
    _need(absorbed.centre.shape == model.coef.shape and len(leverage.own) == sizes[0], "sets")
    if (withheld := model.noise.withheld) and withheld.levels:
        _need([errors.shape for errors in withheld.levels] == [(n,) for n in sizes], "withheld")
    later = zip(sizes[1:], leverage.partners, leverage.groups, leverage.variances, strict=True)
    for size, partners, groups, variances in later:
        _need(len(groups) == len(variances) == size > partners.max(), "leverage")
        _need(len(partners) == sizes[0] and partners.min() >= -1, "leverage")
    if exact := leverage.exact:
        exact.matrix.check_format()  # SciPy would read past an array's end
        _need(exact.matrix.shape == (sizes[0], sum(sizes[1:])), "leverage")


def _try_a_row(model: Model) -> None:
    numeric = [c.name for c in model.design.columns if c.kind in ("number", "date")]
    others = [c.name for c in model.design.columns if c.kind not in ("number", "date")]
    gap = Levels(np.full(1, -1, np.int32), [], [])
    batch = Batch(0, 1, dict.fromkeys(numeric, np.ones(1)), dict.fromkeys(others, gap))
    predict_batch(model, batch, Request())


def _need(holds: bool, part: str) -> None:
    """`part` is a word of the file's own, for whoever looks into it."""
    if not holds:
        raise ValueError(f"{part}?")
