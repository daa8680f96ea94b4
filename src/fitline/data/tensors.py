"""What a caller passes as an array: lists, NumPy, SciPy, or another framework's tensors."""

import sys
from typing import Any

import numpy as np

from fitline.arrays import Tensor
from fitline.data.devices import framework
from fitline.data.frameworks import unwrapped
from fitline.errors import FitlineError
from fitline.messages import _


def is_table(data: Any) -> bool:
    """Whether `data` has named columns, or names files that have."""
    if isinstance(data, list | tuple):
        return bool(data) and (isinstance(data[0], str | dict) or hasattr(data[0], "__fspath__"))
    return (
        isinstance(data, str)
        or any(hasattr(type(data), name) for name in ("__fspath__", "columns", "schema", "batches"))
        or type(data) is dict
    )


def as_array(data: Any, role: str) -> Tensor:
    """`data` as a real array, without a copy where it already is one."""
    if type(data) is np.ndarray and data.dtype.kind in "fiub":
        return data
    if hasattr(data, "tocsr"):
        from scipy.sparse import csr_array

        return csr_array(data, dtype=np.float64)
    try:
        if framework(data) and not isinstance(data := unwrapped(data), np.ndarray):
            return data
        array = np.asarray(data)
        if type(data).__name__ == "MaskedArray":
            return data.astype(np.float64).filled(np.nan)
        if array.dtype.kind == "O" and (pandas := sys.modules.get("pandas")):
            array = np.where(pandas.isna(array), np.nan, array)  # float() refuses pandas.NA
        if array.dtype.kind in "cmM":
            raise TypeError(array.dtype)
        return array if array.dtype.kind in "fiub" else array.astype(np.float64)
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise FitlineError(
            _(
                "{role} is not a rectangular array of real numbers ({reason}). "
                "To use categories, dates or text, pass a table with named columns."
            ).format(role=role, reason=str(error)[:200])
        ) from error


def as_vector(data: Any, role: str) -> Tensor:
    """Values given as (n,) or (n, 1), as the former. `check_length` refuses any other shape."""
    array = as_array(data, role)
    if array.ndim == 2 and array.shape[1] == 1:
        return (array.toarray() if hasattr(array, "tocsr") else array)[:, 0]
    return array


def check_length(array: Tensor, role: str, count: int) -> None:
    if tuple(array.shape) != (count,):
        raise FitlineError(
            _(
                "{role} has shape {shape}, but needs one value for each of the {count:,} rows."
            ).format(role=role, shape=tuple(array.shape), count=count)
        )
