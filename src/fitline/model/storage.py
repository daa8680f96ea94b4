"""Reading a model file of any released format. Nothing from the file is run."""

import os
from pathlib import Path
from typing import Any

import msgspec

from fitline.errors import FitlineError, cause
from fitline.messages import _
from fitline.model.formats import format1, format2, format3
from fitline.model.formats.codec import from_data
from fitline.model.model import Model
from fitline.model.saving import MAX_BYTES, refuse_size
from fitline.model.validate import check, rehearse


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` or `fitline fit -o` wrote."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(min(os.fstat(file.fileno()).st_size or MAX_BYTES, MAX_BYTES) + 1)
    except OSError as error:
        raise FitlineError(
            _(
                "Cannot open the model {path}: {reason}. Make one with 'fitline fit … -o {path}'."
            ).format(path=path, reason=cause(error))
        ) from error
    return from_bytes(content, str(path))


def from_bytes(content: bytes, name: str) -> Model:
    """The model in a file's `content`; `name` is for messages."""
    refuse_size(content, name)
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        document = msgspec.json.decode(content)
        if (version := document["fitline_format"]) <= format3.FORMAT:
            return _model_in(document, version)
    except Exception as error:  # damage can make any step fail, in any way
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
        ).format(name=name, version=version, known=format3.FORMAT)
    )


def _model_in(document: dict[str, Any], version: int) -> Model:
    if version == format3.FORMAT:
        return check(from_data(format3.fields_of(document), Model))
    fields = document["model"]
    for earlier in (format1, format2)[version - 1 :]:
        fields = earlier.upgraded(fields)
    return rehearse(check(from_data(fields, Model)))  # these formats have no checksum
