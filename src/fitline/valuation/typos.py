"""Numbers that lie so far outside the sales that they describe no home, such as a year of 19500."""

from typing import TYPE_CHECKING

from fitline.io.batch import Batch
from fitline.model.details import Marks
from fitline.model.effects import coordinates

if TYPE_CHECKING:
    from fitline.model.model import Model

FAR_RANGES = 5  # times the sales' whole range: no mansion lies so far beyond it


def mistyped(model: "Model", batch: Batch) -> Marks:
    """Return the rows with such a number, for each column that has any.

    A map or a code is bounded wherever the home lies, and a date is the caller's choice.
    """
    found, exempt = {}, (*coordinates(model), *model.traits.codes)
    for name in model.design.measured & model.column_stats.extents.keys():
        if model.features[name].column.kind == "number" and name not in exempt:
            extent, values = model.column_stats.extents[name], batch.numbers[name]
            reach = FAR_RANGES * (extent.high - extent.low or float("inf"))
            found[name] = (values < extent.low - reach) | (values > extent.high + reach)
    return {name: rows for name, rows in found.items() if rows.any()}
