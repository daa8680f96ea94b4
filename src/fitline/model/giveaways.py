"""Features from which the target follows exactly, so that the fit may only be reading it back."""

from typing import TYPE_CHECKING

import numpy as np

from fitline.io.schema.roles import giveaway_warning

if TYPE_CHECKING:
    from fitline.model.model import Model

EXACT = 1e-12  # what is left of R² by rounding alone
FEWEST_ROWS = 6


def giveaway_warnings(model: "Model") -> list[str]:
    """One warning for each feature, or set of features, that gives the answer away."""
    found = model.table_schema.giveaways() or _copies_of_the_target(model)
    return [giveaway_warning(model.target, names) for names in found]


def _copies_of_the_target(model: "Model") -> list[tuple[str, ...]]:
    """For arrays, which have no schema: the terms that are the target, or a line through it."""
    stats, names = model.stats, model.design.dense_names
    if not stats or stats.count < FEWEST_ROWS or len(stats.origin) != len(names) + 1:
        return []
    sizes = np.sqrt(stats.cross.diagonal())
    copies = np.abs(stats.cross[-1, :-1]) > (1 - EXACT) * sizes[-1] * sizes[:-1]
    if len(model.design.columns) == 1:  # one exact line is a lesson, unless it is y itself
        copies &= (stats.low[:-1] == stats.low[-1]) & (stats.high[:-1] == stats.high[-1])
    return [(names[index],) for index in np.flatnonzero(copies)]
