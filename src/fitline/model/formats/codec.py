"""Dataclasses to plain JSON data and back, each field under its own name.

A field may be declared as a base class that is no dataclass, such as `Details`. Its value is then
stored with the `tag` of its own class.
"""

from base64 import b64decode, b64encode
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_origin

import msgspec
import numpy as np

from fitline.model import absorbed, instruments  # noqa: F401 (records that no listed method brings)
from fitline.registry import METHODS, method_class, provided

T = TypeVar("T")
READABLE_VALUES = 10_000  # larger arrays are packed, which is several times as fast
SCALARS = {str, int, float, bool, type(None)}


def to_data(value: Any) -> Any:
    """`value` as data that `msgspec.json.encode` takes."""
    kind: Any = type(value)
    if hasattr(kind, "__dataclass_fields__"):
        items = ((field.name, getattr(value, field.name)) for field in fields(kind))
        data = {key: item if type(item) in SCALARS else to_data(item) for key, item in items}
        return {"tag": kind.tag, **data} if "tag" in vars(kind) and "tag" not in data else data
    if isinstance(value, np.ndarray):
        return _packed(value)
    if isinstance(value, dict) and _is_nested(value.values()):
        return {key: to_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and _is_nested(value):
        return [to_data(item) for item in value]
    return value


def from_data(data: Any, kind: type[T]) -> T:
    """The `kind` that `data` stands for. Every type is checked, and nothing is run."""
    return msgspec.convert(data, kind, dec_hook=_decoded)


def _is_nested(items: Any) -> bool:
    """Collections hold one type, so the first item speaks for a million level names."""
    first = next(iter(items), None)
    return is_dataclass(first) or isinstance(first, np.ndarray | dict)


def _packed(array: np.ndarray) -> Any:
    if array.ndim == 1 and array.size <= READABLE_VALUES and np.isfinite(array).all():
        return array.tolist()
    kind = "<f8" if array.dtype.kind == "f" else "<i8"
    content = b64encode(array.astype(kind).tobytes()).decode()
    return {"shape": array.shape, "type": kind, "base64": content}


def _decoded(kind: Any, data: Any) -> Any:
    """An array, or else the subclass of `kind` that the data's tag names."""
    if (get_origin(kind) or kind) is np.ndarray:
        return _unpacked(data)
    if data["tag"] not in _subclasses(kind):
        provided("records")  # a class is known once its module is imported
        for name in METHODS:
            method_class(name)
    return from_data(data, _subclasses(kind)[data["tag"]])


def _subclasses(base: type) -> dict[str, type]:
    direct: list[type] = base.__subclasses__()
    found = {vars(kind)["tag"]: kind for kind in direct if "tag" in vars(kind)}
    for kind in direct:
        found |= _subclasses(kind)
    return found


def _unpacked(data: Any) -> np.ndarray:
    if isinstance(data, list):
        array = np.array(data)
    else:
        content = b64decode(data["base64"], validate=True)
        kind = {"<f8": "<f8", "<i8": "<i8"}[data["type"]]
        array = np.frombuffer(content, kind).reshape(data["shape"])
    if array.dtype.kind not in "fib":
        raise TypeError(array.dtype)
    return array.copy()
