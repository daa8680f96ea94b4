"""Arrays of any framework, so that each kernel is written once, on the array API."""

from typing import Any

import numpy as np

from fitline.arrays import Floats, Tensor


def namespace(array: Tensor) -> Any:
    """The array API functions that work on `array`."""
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def to_host(array: Tensor) -> Floats:
    if not isinstance(array, np.ndarray | np.generic):
        from array_api_compat import to_device

        array = to_device(array, "cpu")
    return np.asarray(array, np.float64)


def beside(values: Floats, array: Tensor) -> Tensor:
    """Host values as an array of the same kind as `array`, on its device."""
    if isinstance(array, np.ndarray):
        return values
    return namespace(array).asarray(values, device=array.device, copy=True)


def widened(array: Tensor, device: str | None = None) -> Tensor:
    """`array` in float64, where TF32 never applies; moved to `device` first if one is named."""
    if device:
        import torch

        array = torch.asarray(array, device=device, copy=True)
    xp = namespace(array)
    return xp.astype(array, xp.float64, copy=False)
