"""Whether the parts of a loaded model fit together. Their types are already checked."""

import numpy as np

from fitline.features.formula import MOST_DEGREE
from fitline.features.functions import FUNCTIONS
from fitline.features.response import MOST_WAVES
from fitline.model.model import Model
from fitline.model.prediction import Request, predict_batch
from fitline.tables.batch import Batch, Levels

MOST_DENSE = 1_000_000


def check(model: Model) -> None:
    """Raise ValueError, TypeError or LookupError if not."""
    design, layout, size = model.design, model.layout, len(model.layout.terms)
    for term in design.terms:
        width = 1
        for outer in term.numeric:
            factor = outer
            while factor:
                _need(factor.function in FUNCTIONS, "function")
                _need(factor.function != "poly" or factor.params[0] <= MOST_DEGREE, "degree")
                _need(factor.function != "season" or factor.params[0] <= MOST_WAVES, "waves")
                if history := factor.history:
                    _need(
                        history.dates.shape == history.spend.shape and history.period > 0, "history"
                    )
                factor = factor.inner  # type: ignore[assignment]
            width *= len(outer.names())
        _need(width <= MOST_DENSE, "terms")
    _need(model.coef.shape == (size,) and bool(np.isfinite(model.coef).all()), "coef")
    _need(layout.dense in (0, len(design.dense_names)), "terms")
    _need(len(design.fills) in (0, len(design.dense_names)), "fills")
    _need(model.goodness.count > 0 and model.goodness.weight > 0, "goodness")
    for group in layout.groups.values():
        _need(
            all(p == -1 or group.start <= p < group.stop <= size for p in group.places.values()),
            "levels",
        )
    if geometry := model.spread.geometry:
        _need(geometry.factor.shape == (size, len(geometry.centre)), "geometry")
        _need(geometry.origin.shape == (layout.dense,), "geometry")
        _need(len(geometry.own) == layout.absorbed + 1, "geometry")
    if summary := model.summary:
        width = layout.dense + 1
        vectors = (summary.origin, summary.offset, summary.low, summary.high)
        _need(summary.cross.shape == (width, width), "summary")
        _need(all(vector.shape == (width,) for vector in vectors), "summary")
    if model.exact:
        _need(geometry is not None and model.goodness.rank is not None, "exact")
        _need(model.exact.inflation.shape == (size,), "exact")
        _need(
            all(0 <= p < size for a in model.exact.aliases for p in (a.term, *a.partners)),
            "aliases",
        )
    if (tuning := model.tuning) and (tuning.knobs or tuning.draws is not None):
        count = len(tuning.draws) if tuning.draws is not None else 0
        _need(count > 1 and np.shape(tuning.draws) == (count, len(tuning.knobs)), "draws")  # type: ignore[arg-type]
        _need(np.shape(tuning.coef) == (count, size + 1), "draws")  # type: ignore[arg-type]
        _need(len(tuning.chosen) == len(tuning.knobs), "draws")
    _need(model.target in model.census.extents, "census")
    _try_a_row(model)


def _try_a_row(model: Model) -> None:
    numeric = [c.name for c in model.design.columns if c.kind in ("number", "date")]
    others = [c.name for c in model.design.columns if c.kind not in ("number", "date")]
    gap = Levels(np.full(1, -1, np.int32), [], [])
    batch = Batch(0, 1, dict.fromkeys(numeric, np.ones(1)), dict.fromkeys(others, gap))
    predict_batch(model, batch, Request())


def _need(holds: bool, part: str) -> None:
    if not holds:
        raise ValueError(f"{part}?")
