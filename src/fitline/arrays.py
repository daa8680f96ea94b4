"""Names for the kinds of array that pass between the layers, and a quick way to take rows."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

ONE_DAY, ONE_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")  # a date takes no bare number

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Tensor: TypeAlias = Any  # an array of NumPy, PyTorch or CuPy, perhaps on a GPU
Sparse: TypeAlias = Any  # a SciPy sparse array


def take_rows(x: Tensor, rows: NDArray[Any] | slice) -> Tensor:
    """`x[rows]`, by index or slice. `take` is the quicker, and can keep x's layout."""
    if isinstance(rows, slice) or not isinstance(x, np.ndarray) or not x.flags.forc:
        return x[rows]
    return x.take(rows, axis=0) if x.flags.c_contiguous else x.T.take(rows, axis=1).T
