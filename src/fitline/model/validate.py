"""Whether a model is fit to be saved, and whether one that was loaded is fit to be used.

The codec has checked every type, and a file's checksum finds any field that was changed. Formats 1
and 2 have no checksum, so their models are tried out instead.
"""

import math
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import MISSING
from fitline.design.functions import MAX_DEGREE
from fitline.design.season import MAX_WAVES
from fitline.design.splines import MAX_DF, SPLINES
from fitline.errors import FitlineError
from fitline.io.batch import Batch
from fitline.model.details import require
from fitline.model.effects import Row, batch_of
from fitline.model.prediction import Request, predict_batch
from fitline.registry import METHODS

if TYPE_CHECKING:
    from fitline.model.model import Model

MAX_DENSE = 1_000_000  # columns of one term; a small file must not ask for all the memory
# For the functions whose first parameter says how many columns they make.
MAX_FIRST_PARAMETER = {"poly": MAX_DEGREE, "season": MAX_WAVES} | dict.fromkeys(SPLINES, MAX_DF)


def is_finite(model: "Model") -> bool:
    """Whether the figures behind predictions, intervals and the fit's statistics are finite."""
    noise, goodness = model.noise, model.goodness
    figures: list[Floats | float | None] = [
        model.intercept,
        model.layout_coef,
        goodness.rss,
        goodness.tss,
        goodness.within_tss,
    ]
    figures += [noise.sigma, noise.smear, noise.quantiles]
    figures += [part.factor for part in (noise.inverse_gram, noise.extrapolation) if part]
    return all(np.isfinite(figure).all() for figure in figures if figure is not None)


def check(model: "Model") -> "Model":
    """The model, if its terms are of a sane size and it can predict a row. Otherwise it raises."""
    for factor in model.design.factors:
        most = MAX_FIRST_PARAMETER.get(factor.function)
        require(most is None or factor.params[0] <= most, "size")
        require(factor.function not in SPLINES or factor.learnt[0] <= MAX_DEGREE, "degree")
    for term in model.design.terms:
        require(math.prod(len(factor.names()) for factor in term.numeric) <= MAX_DENSE, "terms")
    require(model.layout_coef.shape == (len(model.column_map.terms),) and is_finite(model), "coef")
    for part in model.parts:
        part.check(model)
    # A gap would have the model derive its imputer, which takes longer than reading the file.
    seen = {} if model.application else model.column_stats.counts
    first_levels = {name: next(iter(keys), MISSING) for name, keys in seen.items()}
    predict_batch(model, _row(model, 1.0, first_levels), Request())
    return model


def rehearse(model: "Model") -> "Model":
    """The model, once it has printed itself, given intervals and added its sums to themselves.

    Parts that do not fit together fail here, and not later in the user's hands.
    """
    str(model)
    model.to_dict()
    rows = [_row(model, 1.0, dict.fromkeys(model.features, "new"))]
    if model.design.imputer:  # or else it is derived from the sums, which are tried below
        rows.append(_row(model, np.nan, {}))
    for row in rows:
        with suppress(FitlineError):  # a sound model may refuse a row, too
            predict_batch(model, row, Request(0.95))
    require(model.settings.method in METHODS, "method")
    turned = model.unpenalised.preconditioned if model.unpenalised else None
    for stats in filter(None, [model.stats, turned.stats if turned else None]):
        vectors = stats.origin, stats.offset, stats.low, stats.high, (stats + stats).cross
        require(set(map(len, vectors)) == {model.column_map.dense + 1} and stats.count > 0, "stats")
        require(bool(model.column_stats + model.column_stats), "column_stats")
    return model


def _row(model: "Model", number: float, keys: dict[str, str]) -> Batch:
    """One row with this number in each numeric column, and in each other its key or a gap."""
    row: Row = {
        column.name: number if column.kind in ("number", "date") else keys.get(column.name, MISSING)
        for column in model.design.columns
    }
    return batch_of(model, [row])
