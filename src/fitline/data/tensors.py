"""Arrays on their way in from the caller, and results on their way back.

They may be lists, or those of NumPy, SciPy, TensorFlow, PyTorch, JAX or CuPy.
"""

import sys
from typing import Any

import numpy as np

from fitline.arrays import Tensor
from fitline.data.devices import beside, framework, gpu_framework
from fitline.errors import FitlineError
from fitline.io.streams import is_stream
from fitline.messages import _


def is_table(data: Any) -> bool:
    """Whether `data` has named columns, or names files that have."""
    if isinstance(data, list | tuple):
        return bool(data) and (isinstance(data[0], str | dict) or hasattr(data[0], "__fspath__"))
    return (
        isinstance(data, str)
        or any(hasattr(type(data), name) for name in ("__fspath__", "columns", "schema", "batches"))
        or type(data) is dict
        or is_stream(data)
    )


def index_of_frame(data: Any) -> Any:
    """The index of a pandas frame, or None for any other data."""
    pandas = sys.modules.get("pandas")
    return data.index if pandas and isinstance(data, pandas.DataFrame) else None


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


def unwrapped(tensor: Any) -> Tensor:
    """Host memory as a NumPy view; GPU memory where it is, as an array that has the array API."""
    name = framework(tensor)
    if name == "torch":
        tensor = tensor.detach()
        if tensor.device.type == "cuda":
            return tensor
        tensor = tensor.cpu()
        return (tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).numpy()
    if name == "tensorflow":
        tf = sys.modules["tensorflow"]
        tensor = tf.convert_to_tensor(tensor)
        if "GPU" in tensor.device and (other := gpu_framework()):
            return other.from_dlpack(tf.experimental.dlpack.to_dlpack(tensor))
    elif name == "cupy" or any(device.platform == "gpu" for device in tensor.devices()):
        return tensor
    return np.asarray(tensor)


def returned(values: Tensor, given: Any) -> Any:
    """`values` as the kind of array that the caller gave, on its device; float64 if it can."""
    name = framework(given)
    if name == "tensorflow":
        tf = sys.modules["tensorflow"]
        with tf.device(given.device):
            if isinstance(values, np.ndarray):
                return tf.constant(values)
            return tf.experimental.dlpack.from_dlpack(values.__dlpack__())
    if name == "jax":
        jax = sys.modules["jax"]
        values = values.astype(jax.dtypes.canonicalize_dtype(np.float64))
        return jax.device_put(values, min(given.devices(), key=lambda device: device.id))
    if name and isinstance(values, np.ndarray):
        narrow = name == "torch" and given.device.type == "mps"
        return beside(values.astype(np.float32) if narrow else values, given)
    return values
