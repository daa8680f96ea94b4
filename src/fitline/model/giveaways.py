"""Warns of features from which the target follows exactly, so that a fit only reads it back.

A table's rows were searched before the fit, and its schema holds what was found. What that search
cannot see, such as arrays, levels and products, shows here in the fitted sums.
"""

from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from fitline.io.schema.relations import FEWEST_ROWS
from fitline.io.schema.roles import giveaway_warning
from fitline.model.results.terms import estimates

if TYPE_CHECKING:
    from fitline.model.model import Model

EXACT = 1e-12  # what is left of R² by rounding alone


def giveaway_warnings(model: "Model") -> list[str]:
    """Return one warning for each feature, or set of features, that gives the answer away."""
    found = model.table_schema.giveaways() or _copies_of_the_target(model) or _exact_part(model)
    return [giveaway_warning(model.target, names) for names in found]


def _copies_of_the_target(model: "Model") -> list[tuple[str, ...]]:
    """Find the terms that are the target, or a line through it, where there is no schema."""
    stats, names = model.stats, model.design.dense_names
    if not stats or stats.count < FEWEST_ROWS or len(stats.origin) != len(names) + 1:
        return []
    sizes = np.sqrt(stats.cross.diagonal())
    copies = np.abs(stats.cross[-1, :-1]) > (1 - EXACT) * sizes[-1] * sizes[:-1]
    if len(model.design.columns) == 1:  # one exact line is a lesson, unless it is y itself
        copies &= (stats.low[:-1] == stats.low[-1]) & (stats.high[:-1] == stats.high[-1])
    return [(names[index],) for index in np.flatnonzero(copies)]


def _exact_part(model: "Model") -> list[tuple[str, ...]]:
    """Return the columns that an exact fit needs, if it needs only some: y = 2a + 3b is a lesson.

    This finds what the search before the fit, which sees a sample of plain numbers, cannot.
    """
    fit = model.goodness
    is_exact = (fit.df_resid or 0) >= FEWEST_ROWS and fit.rss < EXACT * fit.tss
    if not (is_exact and model.unpenalised and (inverse_gram := model.noise.inverse_gram)):
        return []
    # Dropping a term would add its squared coefficient, over its unscaled variance, to the RSS.
    is_needed = estimates(model) ** 2 > EXACT * fit.tss * inverse_gram.variances()
    needed = set[str]().union(*compress(model.column_map.sources(model.design), is_needed[1:]))
    spare = model.features.keys() - needed - set(model.design.absorbed_columns)
    return [tuple(name for name in model.features if name in needed)] if needed and spare else []
