"""Which column dates a sale."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fitline.model.model import Model


def sale_date(model: "Model") -> str | None:
    """The column that dates a sale: the latest, if others date such things as the building."""
    extents = model.column_stats.extents
    dates = [c.name for c in model.design.columns if c.kind == "date" and c.name in extents]
    return max(dates, key=lambda name: extents[name].mean, default=None)
