"""Prior variances for groups of coefficients, by maximum marginal likelihood (MacKay's updates).

The model is y = Xb + noise, with b[j] ~ N(0, variances[j] × the noise's variance).
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers

FREE = 1e7  # a variance that shrinks nothing, for columns whose size is about 1
LEAST = 1e-7
TAIL_DF = 1.0  # of the Student's t that a sparse group's coefficients follow
# The degrees of freedom that each group spends at least. With none, a group that the data says
# little about would be held at zero, and intervals would take that for a fact.
LEAST_DF = 0.7
SMALL_TRIANGLE = 100  # rows, up to which halving a matrix saves no time

Kind = Literal["free", "alike", "sparse"]  # not shrunk; of one size; mostly small, a few large


class PriorGroup(NamedTuple):
    indices: Integers
    kind: Kind


def inverse_root(gram: Floats, variances: Floats) -> Floats:
    """The R with RᵀR = (gram + diag(1 / variances))⁻¹."""
    ridge = np.maximum(1 / variances, 1e-12 * gram.diagonal())
    return _lower_inverse(np.linalg.cholesky(gram + np.diag(ridge)))


def _lower_inverse(lower: Floats) -> Floats:
    """The inverse of a lower triangular matrix, by halves.

    NumPy's inverse ignores the zeros. SciPy's runs on a second BLAS, whose idle threads spin
    against NumPy's.
    """
    if len(lower) <= SMALL_TRIANGLE:
        return np.asarray(np.linalg.inv(lower))
    half, inverse = len(lower) // 2, np.zeros_like(lower)
    top = inverse[:half, :half] = _lower_inverse(lower[:half, :half])
    bottom = inverse[half:, half:] = _lower_inverse(lower[half:, half:])
    inverse[half:, :half] = -bottom @ lower[half:, :half] @ top
    return inverse


def posterior(cross: Floats, rows: int, variances: Floats) -> tuple[Floats, Floats, float]:
    """The coefficients' mean, and the root and noise that make their covariance noise × rootᵀ root.

    `cross` holds the cross-products of the columns, with y last.
    """
    root = inverse_root(cross[:-1, :-1], variances)
    effects = root @ cross[:-1, -1]
    squares = max(cross[-1, -1] - effects @ effects, 1e-12 * cross[-1, -1])
    df = max(rows - np.count_nonzero(variances >= FREE), 1)
    return effects @ root, root, float(squares / df)


def learn_variances(
    cross: Floats, rows: int, groups: Sequence[PriorGroup], start: Floats, steps: int
) -> Floats:
    """The variances after this many updates. Those in no group stay as they start."""
    variances = start.copy()
    for _step in range(steps):
        mean, root, noise = posterior(cross, rows, variances)
        signal = mean**2 / noise
        edf = np.clip(1 - np.sum(root**2, axis=0) / variances, 1e-12, 1)
        for at, kind in groups:
            if kind == "free":
                continue
            own, scale = variances[at], 1 / np.mean(1 / variances[at])
            growth = (np.sum(signal[at] / own) + LEAST_DF) / edf[at].sum()
            scale *= np.clip(growth, 0.2, 5)
            if kind == "sparse":
                scale = (TAIL_DF * scale + signal[at]) / (TAIL_DF + edf[at])
            variances[at] = np.clip(scale, LEAST, FREE / 10)
    return variances
