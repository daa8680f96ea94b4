"""Rows of data as contrasts: weights for a model's intercept and terms."""

from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.io.batch import Batch
from fitline.model.prediction import encoded
from fitline.model.term_rows import TermRows

if TYPE_CHECKING:
    from fitline.model.model import Model

IDENTITY_CELLS = 2**22


def model_matrix(model: "Model", batch: Batch) -> Floats:
    """The rows as a dense (rows, 1 + terms) array, whose first column is the intercept's.

    Sums and differences of such rows are contrasts for `model.covariance`.
    """
    term_rows, terms = TermRows(model, encoded(model, batch)[0]), len(model.coef)
    matrix = np.zeros((batch.size, 1 + terms))
    matrix[:, 0] = 1
    used = _used_terms(term_rows)
    size = max(IDENTITY_CELLS // (terms or 1), 1)
    for start in range(0, len(used), size):
        chosen = used[start : start + size]
        matrix[:, 1 + chosen] = term_rows.times(1.0 * (np.arange(terms)[:, None] == chosen))
    return matrix


def _used_terms(term_rows: TermRows) -> np.ndarray:
    """All terms but the levels that no row has, which may be very many."""
    column_map = term_rows.model.column_map
    used = np.ones(len(column_map.terms), bool)
    for group in term_rows.block.groups:
        if group.name in term_rows.indices and group.name not in term_rows.blends:
            terms, indices = column_map.groups[group.name], term_rows.indices[group.name]
            used[terms.start : terms.stop] = False
            used[indices[(indices >= 0) & group.used()]] = True
    return np.flatnonzero(used)
