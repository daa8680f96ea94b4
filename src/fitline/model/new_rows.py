"""Predicting a table's rows: which columns it may lack, and which rows get no prediction."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Mask
from fitline.design.block import is_missing
from fitline.io.batch import Batch
from fitline.model.feature import missing_rows
from fitline.model.prediction import Predictions, Request, predict_batch

if TYPE_CHECKING:
    from fitline.model.model import Model


def can_assume(model: "Model", name: str) -> bool:
    """Whether the model expects to do without this column, as it did in some of its own rows."""
    return (
        model.traits.assumes_columns or name in model.design.clocks or missing_rows(model, name) > 0
    )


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
        blank &= is_missing(batch, column.name)
    return blank
