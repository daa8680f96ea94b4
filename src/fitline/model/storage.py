"""The model file: one versioned JSON document of plain data. Loading runs nothing from it."""

import os
from base64 import b64decode, b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fitline.errors import FitlineError, cause
from fitline.messages import _
from fitline.model.model import Model
from fitline.model.soundness import check
from fitline.output import replacing

FORMAT = 1
MOST_BYTES = 2**30
READABLE_VALUES = 10_000  # larger arrays are packed, which is several times as fast


@dataclass(frozen=True)
class _Header:
    fitline_format: int


@dataclass(frozen=True)
class _Document(_Header):
    model: Model


def save(model: Model, path: str | os.PathLike[str]) -> None:
    content = to_bytes(model)
    with replacing(path) as file:
        file.write(content)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` or `fitline fit -o` wrote."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(min(os.fstat(file.fileno()).st_size or MOST_BYTES, MOST_BYTES) + 1)
    except OSError as error:
        raise FitlineError(
            _(
                "Cannot open the model {path}: {reason}. Make one with 'fitline fit … -o {path}'."
            ).format(path=path, reason=cause(error))
        ) from error
    return from_bytes(content, str(path))


def to_bytes(model: Model) -> bytes:
    content = msgspec.json.encode(_Document(FORMAT, model), enc_hook=_encoded) + b"\n"
    _refuse_size(content, model.target)
    return content


def from_bytes(content: bytes, name: str) -> Model:
    """The model in a file's `content`; `name` is for messages."""
    _refuse_size(content, name)
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        version = msgspec.json.decode(content, type=_Header).fitline_format
        if version <= FORMAT:
            model = msgspec.json.decode(content, type=_Document, dec_hook=_decoded).model
            check(model)
            return model
    except (ValueError, TypeError, LookupError, RecursionError, msgspec.MsgspecError) as error:
        raise FitlineError(
            _(
                "{name} is not a fitline model, or is damaged ({reason}). "
                "Restore it from a copy, or fit the model again."
            ).format(name=name, reason=str(error)[:200])
        ) from error
    raise FitlineError(
        _(
            "{name} is in model format {version}, which is newer than this fitline's {known}. "
            "Upgrade fitline to open it."
        ).format(name=name, version=version, known=FORMAT)
    )


def _refuse_size(content: bytes, name: str) -> None:
    if len(content) > MOST_BYTES:
        raise FitlineError(
            _("The model {name} is past the limit of 1 GiB for a file. Use fewer terms.").format(
                name=name
            )
        )


def _encoded(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value.ndim == 1 and value.size <= READABLE_VALUES and np.isfinite(value).all():
        return value.tolist()
    kind = "<f8" if value.dtype.kind == "f" else "<i8"
    return {
        "shape": value.shape,
        "type": kind,
        "base64": b64encode(value.astype(kind).tobytes()).decode(),
    }


def _decoded(_kind: Any, value: Any) -> np.ndarray:
    if isinstance(value, list):
        array = np.array(value)
    else:
        content = b64decode(value["base64"], validate=True)
        array = np.frombuffer(content, {"<f8": "<f8", "<i8": "<i8"}[value["type"]]).reshape(
            value["shape"]
        )
    if array.dtype.kind not in "fib":
        raise TypeError(array.dtype)
    return array.copy()
