"""Rows of data as contrasts: weights for a model's intercept and terms."""

from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.io.batch import Batch
from fitline.model.placement import Placement
from fitline.model.prediction import encoded

if TYPE_CHECKING:
    from fitline.model.model import Model

IDENTITY_CELLS = 2**22


def model_matrix(model: "Model", batch: Batch) -> Floats:
    """The rows as a dense (rows, 1 + terms) array, whose first column is the intercept's.

    Sums and differences of such rows are contrasts for `model.covariance`.
    """
    placement, terms = Placement(model, encoded(model, batch)[0]), len(model.coef)
    matrix = np.zeros((batch.size, 1 + terms))
    matrix[:, 0] = 1
    used = _used_terms(placement)
    size = max(IDENTITY_CELLS // (terms or 1), 1)
    for start in range(0, len(used), size):
        chosen = used[start : start + size]
        matrix[:, 1 + chosen] = placement.times(1.0 * (np.arange(terms)[:, None] == chosen))
    return matrix


def _used_terms(placement: Placement) -> np.ndarray:
    """All terms but the levels that no row has, which may be very many."""
    column_map = placement.model.column_map
    used = np.ones(len(column_map.terms), bool)
    for group in placement.block.groups:
        if group.name in placement.indices and group.name not in placement.blends:
            terms, indices = column_map.groups[group.name], placement.indices[group.name]
            used[terms.start : terms.stop] = False
            used[indices[(indices >= 0) & group.used()]] = True
    return np.flatnonzero(used)
