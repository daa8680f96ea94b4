"""Whether the parts of a loaded model fit together. Their types are already checked."""

import math
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.design.functions import MAX_DEGREE
from fitline.design.season import MAX_WAVES
from fitline.design.splines import MAX_DF, SPLINES
from fitline.io.batch import Batch, Levels
from fitline.model.details import require
from fitline.model.prediction import Request, predict_batch

if TYPE_CHECKING:
    from fitline.model.model import Model

MAX_DENSE = 1_000_000
# For the functions whose first parameter says how many columns they make.
MAX_FIRST_PARAMETER = {"poly": MAX_DEGREE, "season": MAX_WAVES} | dict.fromkeys(SPLINES, MAX_DF)


def check(model: "Model") -> None:
    """Raise ValueError, TypeError or LookupError if not."""
    for part in (_check_design, _check_sums, _check_details, _try_a_row):
        part(model)


def is_finite(model: "Model") -> bool:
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
    return all(np.isfinite(figure).all() for figure in figures if figure is not None)


def _check_design(model: "Model") -> None:
    design, column_map, size = model.design, model.column_map, len(model.column_map.terms)
    for factor in design.factors:
        require(bool(factor.definition), "function")
        most = MAX_FIRST_PARAMETER.get(factor.function)
        require(most is None or factor.params[0] <= most, "size")
        require(factor.function not in SPLINES or factor.learnt[0] <= MAX_DEGREE, "degree")
    for term in design.terms:
        require(math.prod(len(factor.names()) for factor in term.numeric) <= MAX_DENSE, "terms")
    require(model.coef.shape == (size,) and bool(np.isfinite(model.coef).all()), "coef")
    require(column_map.dense in (0, len(design.dense_names)), "terms")
    require(len(design.fills) in (0, len(design.dense_names)), "fills")
    if imputer := design.imputer:
        joint, variables = imputer.joint, len(imputer.joint.mean)
        require(
            variables == 1 + max([len(imputer.numbers), *(s.stop for s in imputer.spans)]), "gaps"
        )
        require(joint.covariance.shape in ((variables,), (variables, variables)), "gaps")
        require(joint.shrinkage.shape == (variables,) and 0 < imputer.mean_weight <= 1, "gaps")
        for category in imputer.categories:
            tables = (category.shares, category.means, category.centres, category.deviations)
            require(all(t is None or len(t) == len(category.keys) for t in tables), "gaps")
    require(model.goodness.count > 0 and model.goodness.weight > 0, "goodness")
    for group in column_map.groups.values():
        require(
            all(p == -1 or group.start <= p < group.stop <= size for p in group.indices.values()),
            "levels",
        )
    require(model.target in model.column_stats.extents, "census")


def _check_sums(model: "Model") -> None:
    """The statistics, and the covariances that come from them."""
    column_map, size = model.column_map, len(model.column_map.terms)
    if inverse_gram := model.noise.inverse_gram:
        require(inverse_gram.factor.shape == (size, len(inverse_gram.centre)), "geometry")
        require(inverse_gram.origin.shape == (column_map.dense,), "geometry")
        require(len(inverse_gram.own) == column_map.n_eliminated + 1, "geometry")
    if robust := model.noise.robust_covariance:
        groups, rank = column_map.n_eliminated + 1, len(robust.plain)
        require(inverse_gram is not None and inverse_gram.centre.shape == (rank,), "sandwich")
        require(robust.own.shape == robust.with_baseline.shape == (groups,), "sandwich")
        require(
            (*robust.mixed.shape, *robust.plain.shape) == (groups, rank, rank, rank), "sandwich"
        )
        require(robust.between is None or robust.between.shape == (groups, groups), "sandwich")
        require(all(0 <= index <= size for index in robust.unknown), "sandwich")
        require(all(0 <= index < size for index, _number in robust.concentrated), "sandwich")
    if relations := model.noise.relations:
        require(relations.factor.shape == (size, len(relations.terms)), "relations")
        require(all(0 <= index < size for index in relations.terms), "relations")
    if withheld := model.noise.withheld:
        require(withheld.variances is None or withheld.variances.shape == (size + 1,), "withheld")
        require(withheld.terms is None or withheld.terms.shape == (size,), "withheld")
    if stats := model.stats:
        width = column_map.dense + 1
        vectors = (stats.origin, stats.offset, stats.low, stats.high)
        require(stats.cross.shape == (width, width), "summary")
        require(all(vector.shape == (width,) for vector in vectors), "summary")
    if model.ols:
        require(inverse_gram is not None and model.goodness.rank is not None, "exact")
        require(model.ols.vif.shape == (size,), "exact")
        require(
            all(0 <= p < size for a in model.ols.aliases for p in (a.term, *a.partners)),
            "aliases",
        )


def _check_details(model: "Model") -> None:
    require(bool(model.design.absorbed) == bool(model.traits.levels), "effects")
    for part in model.parts:
        part.check(model)


def _try_a_row(model: "Model") -> None:
    numeric = [c.name for c in model.design.columns if c.kind in ("number", "date")]
    others = [c.name for c in model.design.columns if c.kind not in ("number", "date")]
    gap = Levels(np.full(1, -1, np.int32), [], [])
    batch = Batch(0, 1, dict.fromkeys(numeric, np.ones(1)), dict.fromkeys(others, gap))
    predict_batch(model, batch, Request())
