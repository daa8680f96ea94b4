"""Rows of data as contrasts: weights for a model's intercept and terms."""

from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats
from fitline.io.batch import Batch
from fitline.model.prediction import encoded
from fitline.model.term_rows import TermRows

if TYPE_CHECKING:
    from fitline.model.model import Model


def model_matrix(model: "Model", batch: Batch) -> Floats:
    """The rows as a dense (rows, 1 + terms) array, whose first column is the intercept's.

    Sums and differences of such rows are contrasts for `model.covariance`.
    """
    return np.insert(TermRows(model, encoded(model, batch)[0]).dense(), 0, 1, axis=1)
