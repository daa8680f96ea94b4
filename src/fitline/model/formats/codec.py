"""Dataclasses to plain JSON data and back, under the keys of the current format.

A field may be declared as a base class that is no dataclass, such as `Details`. Its value is then
stored with the `tag` of its own class.
"""

from base64 import b64decode, b64encode
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, TypeVar, get_origin

import msgspec
import numpy as np
from msgspec import inspect

import fitline.model.absorbed  # noqa: F401 (the one record that no listed method brings)
from fitline.model.formats.format3 import KEYS
from fitline.registry import METHODS, method_class, provided

T = TypeVar("T")
READABLE_VALUES = 10_000  # larger arrays are packed, which is several times as fast
SCALARS = {str, int, float, bool, type(None)}


def to_data(value: Any) -> Any:
    """`value` as data that `msgspec.json.encode` takes."""
    kind: Any = type(value)
    if hasattr(kind, "__dataclass_fields__"):
        items = ((key, getattr(value, field)) for field, key in _keys(kind).items())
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
    hashable: Any = kind
    return msgspec.convert(_by_field(data, _type_info(hashable)), kind, dec_hook=_decoded)


@cache
def _keys(kind: Any) -> dict[str, str]:
    """Each field's key in the file."""
    return {field.name: field.name for field in fields(kind)} | KEYS.get(kind.__name__, {})


@cache
def _type_info(kind: Any) -> inspect.Type:
    return inspect.type_info(kind)


@cache
def _fields(cls: Any) -> list[tuple[str, str, inspect.Type | None]]:
    """Each field's name and key, and its type if that holds a field with another key."""
    keys, info = _keys(cls), _type_info(cls)
    assert isinstance(info, inspect.DataclassType)
    return [(f.name, keys[f.name], f.type if _renames(f.type) else None) for f in info.fields]


def _renames(kind: inspect.Type, within: tuple[Any, ...] = ()) -> bool:
    if isinstance(kind, inspect.DataclassType):
        inner = () if kind.cls in within else kind.fields
        found = (_renames(field.type, (*within, kind.cls)) for field in inner)
        return kind.cls.__name__ in KEYS or any(found)
    if isinstance(kind, inspect.UnionType):
        return any(_renames(option, within) for option in kind.types)
    if isinstance(kind, inspect.DictType):
        return _renames(kind.value_type, within)
    return isinstance(kind, inspect.CollectionType) and _renames(kind.item_type, within)


def _is_nested(items: Any) -> bool:
    """Collections hold one type, so the first item speaks for a million level names."""
    first = next(iter(items), None)
    return is_dataclass(first) or isinstance(first, np.ndarray | dict)


def _by_field(data: Any, kind: inspect.Type) -> Any:
    """`data` with field names in place of the file's keys. What does not fit is left to fail."""
    if isinstance(kind, inspect.UnionType):
        for option in kind.types:
            data = _by_field(data, option)
    elif isinstance(kind, inspect.DataclassType) and isinstance(data, dict):
        return {
            name: _by_field(data[key], inner) if inner and data[key] else data[key]
            for name, key, inner in _fields(kind.cls)
            if key in data
        }
    elif isinstance(kind, inspect.DictType) and isinstance(data, dict):
        if _is_nested(data.values()):
            return {key: _by_field(item, kind.value_type) for key, item in data.items()}
    elif isinstance(kind, inspect.CollectionType) and isinstance(data, list) and _is_nested(data):
        return [_by_field(item, kind.item_type) for item in data]
    return data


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
