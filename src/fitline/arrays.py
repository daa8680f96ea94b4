"""Names for the kinds of array that pass between the layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Tensor: TypeAlias = Any  # an array of NumPy, PyTorch or CuPy, perhaps on a GPU
Sparse: TypeAlias = Any  # a SciPy sparse array
