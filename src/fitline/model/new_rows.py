"""Predicting a table's rows: which columns it may lack, and which rows get no prediction."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Mask
from fitline.design.block import MISSING
from fitline.io.batch import Batch
from fitline.model.prediction import Predictions, Request, predict_batch

if TYPE_CHECKING:
    from fitline.model.model import Model


def can_assume(model: "Model", name: str) -> bool:
    """Whether the model expects to do without this column, as it did in some of its own rows."""
    stats = model.column_stats
    if model.traits.assumes_columns or name in model.design.clocks:
        return True
    if extent := stats.extents.get(name):
        return extent.count < stats.extents[model.design.target.name].count
    return MISSING in stats.counts.get(name, {})


def predict_rows(model: "Model", batch: Batch, request: Request) -> Predictions:
    """As `predict_batch`, but with no prediction for a row in which nothing could be used."""
    result, blank = predict_batch(model, batch, request), _blank(model, batch)
    if not blank.any():
        return result
    result.blank(blank)
    if request.level is None:
        return result
    excluded = np.zeros(batch.size, bool) if batch.excluded is None else batch.excluded
    marks = {"no_data": blank & ~excluded, "excluded": excluded}
    marks |= {f: r if f.startswith("unreadable") else r & ~blank for f, r in result.marks.items()}
    return replace(result, marks={flag: rows for flag, rows in marks.items() if rows.any()})


def _blank(model: "Model", batch: Batch) -> Mask:
    blank = np.full(batch.size, bool(model.design.columns))
    for column in model.design.columns:
        if not blank.any():
            break
        levels = batch.levels.get(column.name)
        blank &= levels.codes < 0 if levels else np.isnan(batch.numbers[column.name])
    return blank
