"""Data that holds the target too, read as a model read its own."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.data.dataset import Dataset
from fitline.data.inputs import as_dataset
from fitline.data.splits import training_rows
from fitline.design.design import Design
from fitline.design.sketch import row_marks
from fitline.errors import FitlineError
from fitline.io.batch import Column
from fitline.messages import _
from fitline.model.prediction import unweighted
from fitline.settings import Settings

if TYPE_CHECKING:
    from fitline.model.model import Model

MIN_OWN_SHARE = 0.5  # of the fitted rows; a file may since have been corrected or added to


def rows_like(
    design: Design,
    data: Any,
    y: Any = None,
    weights: Any = None,
    reading: Settings | None = None,
    clustered: bool = False,
) -> Dataset:
    """The rows of a table, or of arrays `data` and `y`, under an existing design.

    If `clustered`, the table must have the design's clusters, and a row without one is left out.
    """
    if not clustered:
        design = replace(design, clusters=None)
    if weights is not None and not design.weights:
        raise unweighted()
    if isinstance(weights, str):
        design, weights = replace(design, weights=Column(weights, "number")), None
    return as_dataset(data, y, weights=weights, spec=design, read=reading)


def fitted_rows(model: "Model", data: Any, y: Any = None, weights: Any = None) -> Dataset:
    """The rows that `model` was fitted on, given its data again."""
    clustered = bool(model.table_schema.named("cluster"))  # and not by an array
    extra = (column for part in model.parts for column in part.extra_columns)
    design = replace(model.imputing_design, columns=(*model.design.columns, *extra))
    rows = rows_like(design, data, y, weights, model.settings, clustered)
    return training_rows(rows, model.settings)


def no_usable_rows() -> FitlineError:
    return FitlineError(_("None of these rows can be used. Give the model's own data again."))


def check_own_rows(model: "Model", data: Any) -> None:
    """Refuse a table that lacks most of the rows that `model` was fitted on."""
    design, sketch = model.imputing_design, model.column_stats.sketch
    rows = rows_like(design, data, reading=model.settings)
    if sketch:
        own = np.frombuffer(sketch.marks, "<u4")
        found = [np.isin(own, row_marks(design, batch)) for batch in rows.batches()]
        if np.any(found, axis=0).mean() >= MIN_OWN_SHARE:
            return
    elif rows.count() == model.account.rows_read:
        return
    raise FitlineError(
        _(
            "These are not the {count:,} rows that the model was fitted on. Give the file that it "
            "came from, or fit a new model to this one."
        ),
        count=model.account.rows_read,
    )
