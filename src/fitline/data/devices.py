"""Arrays of any framework, so that each kernel is written once, on the array API."""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from fitline.arrays import Floats, Tensor
from fitline.errors import FitlineError
from fitline.messages import _

_FRAMEWORKS = {
    "torch": "torch",
    "cupy": "cupy",
    "jax": "jax",
    "jaxlib": "jax",
    "tensorflow": "tensorflow",
}


def framework(array: object) -> str | None:
    """The framework that `array` belongs to, told without importing any."""
    kind: type = type(array)
    return _framework_of(kind)


@cache
def _framework_of(kind: type) -> str | None:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((_FRAMEWORKS[name] for name in packages if name in _FRAMEWORKS), None)


def namespace(array: Tensor) -> Any:
    """The array API functions that work on `array`."""
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def wide_precision(array: Tensor) -> AbstractContextManager[Any]:
    """A block in which float64 exists, whatever JAX's setting. It changes this thread alone."""
    if framework(array) != "jax":
        return nullcontext()
    context: AbstractContextManager[Any] = sys.modules["jax"].enable_x64(True)
    return context


def to_host(array: Tensor) -> Floats:
    if not isinstance(array, np.ndarray | np.generic):
        name = framework(array)
        array = (
            array.cpu().double() if name == "torch" else array.get() if name == "cupy" else array
        )
    return np.asarray(array, np.float64)


def beside(values: Floats, array: Tensor) -> Tensor:
    """Host values as an array of the same kind as `array`, on its device."""
    if isinstance(array, np.ndarray):
        return values
    return namespace(array).asarray(np.array(values), device=array.device)


def widened(array: Tensor, device: str | None = None) -> Tensor:
    """`array` in float64, where TF32 never applies; moved to `device` first if one is named."""
    if isinstance(array, np.ndarray):
        if not device:
            return array.astype(np.float64, copy=False)
        array = beside(array, device_array(device))
    xp = namespace(array)
    return xp.astype(array, xp.float64, copy=False)


def gpu_framework() -> Any:
    """PyTorch or CuPy, one that is already loaded first; None without either."""
    names = sorted(("torch", "cupy"), key=lambda name: name not in sys.modules)
    return next((import_module(name) for name in names if find_spec(name)), None)


@cache
def device_array(device: str) -> Tensor:
    """A small float64 array on the device named, such as "cuda" or "cuda:1"."""
    try:
        if not (module := gpu_framework()):
            raise RuntimeError(_("neither PyTorch nor CuPy is installed"))
        if module.__name__ == "torch":
            return module.zeros(1, dtype=module.float64, device=device)
        with module.cuda.Device(int(device.removeprefix("cuda").removeprefix(":") or 0)):
            return module.zeros(1)
    except (RuntimeError, AssertionError, TypeError, ValueError) as error:
        raise FitlineError(
            _(
                "Cannot use the device {device!r}: {reason}. Leave the device out to fit on the "
                "CPU."
            ).format(device=device, reason=str(error).partition("\n")[0].rstrip("."))
        ) from error
