"""Data that holds the target too, read as a model read its own."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fitline.data.backend import placed_arrays, placed_table, table_rows, with_columns
from fitline.data.dataset import Dataset
from fitline.data.splits import training_rows
from fitline.data.tensors import is_table
from fitline.design.design import Design
from fitline.design.periods import continued
from fitline.errors import FitlineError, listing
from fitline.messages import _
from fitline.settings import Settings

if TYPE_CHECKING:
    from fitline.model.model import Model


def rows_like(
    design: Design, data: Any, y: Any = None, weights: Any = None, reading: Settings | None = None
) -> Dataset:
    """The rows of a table, or of arrays `data` and `y`, under an existing design."""
    design = replace(design, clusters=None)
    if weights is not None and not design.weights:
        raise FitlineError(
            _("This model was fitted without weights. Leave them out, or fit again with weights.")
        )
    if is_table(data):
        given = ((design.target, y), (design.weights, weights))
        if outside := {
            column.name: values for column, values in given if column and values is not None
        }:
            data = with_columns(data, outside)
        read = table_rows(design, placed_table(data, reading or Settings(), columns=design.needed))
        return replace(
            read, design=continued(design, lambda: read.local(_("Carry-over")).batches())
        )
    rows = placed_arrays(data, y, weights, None, Settings())
    if not design.plain or design.transform or len(rows.design.columns) != len(design.columns):
        raise FitlineError(
            _("This model needs a table with the columns {names}.").format(
                names=listing(column.name for column in design.needed)
            )
        )
    if design.weights and weights is None:
        raise FitlineError(_("This model is weighted. Pass the rows' weights too."))
    return replace(rows, design=design).checked()


def fitted_rows(model: "Model", data: Any, y: Any = None, weights: Any = None) -> Dataset:
    """The rows that `model` was fitted on, given its data again."""
    return training_rows(rows_like(model.design, data, y, weights, model.settings), model.settings)
