"""A home with no sale date is priced as of the latest sale, by every route."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fitline.design.prices import is_sale_price
from fitline.io.batch import Batch
from fitline.model.flags import Marks

if TYPE_CHECKING:
    from fitline.model.model import Model


def sale_date(model: "Model") -> str | None:
    """The column that dates a sale: the latest, if others date such things as the building."""
    extents = model.column_stats.extents
    dates = [c.name for c in model.design.columns if c.kind == "date" and c.name in extents]
    return max(dates, key=lambda name: extents[name].mean, default=None)


def optional_date(model: "Model") -> str | None:
    """A property model's sale date, unless its fit learnt what a missing one stands for."""
    design, extents = model.design, model.column_stats.extents
    if not ((name := sale_date(model)) and design.imputes and is_sale_price(design)):
        return None
    was_missing = extents[name].count < extents[design.target.name].count
    return None if was_missing or name in design.clocks else name


def as_of_latest(model: "Model", batch: Batch) -> tuple[Batch, Marks]:
    """The rows with the latest sale's date where they have none, and a flag on those."""
    if not (name := optional_date(model)):
        return batch, {}
    undated, latest = np.isnan(batch.numbers[name]), model.column_stats.extents[name].high
    dates = np.where(undated, latest, batch.numbers[name])
    return replace(batch, numbers=batch.numbers | {name: dates}), {f"as_of_latest:{name}": undated}
