"""Division by sizes that may be zero, as that of a constant column is."""

import numpy as np

from fitline.arrays import Floats


def or_one(sizes: Floats) -> Floats:
    """The sizes with 1 in place of 0, so that dividing by them leaves a constant as it is."""
    return np.where(sizes > 0, sizes, 1.0)


def over(values: Floats | float, sizes: Floats) -> Floats:
    """The values divided by the sizes, and 0 where a size is 0."""
    return values / np.where(sizes > 0, sizes, np.inf)
