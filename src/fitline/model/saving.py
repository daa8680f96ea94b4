"""Writing the model file: one JSON document of plain data. `storage.py` reads it."""

import os
from typing import TYPE_CHECKING

import msgspec

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.model.formats import format3
from fitline.model.formats.codec import from_data, to_data
from fitline.model.redaction import redacted
from fitline.model.validate import check, is_finite
from fitline.output import check_model_path, replacing

if TYPE_CHECKING:
    from fitline.model.model import Model

MAX_BYTES = 2**30  # of a model file, which is held in memory whole


def save(model: "Model", path: str | os.PathLike[str]) -> None:
    check_model_path(path)
    content = to_bytes(model)
    with replacing(path) as file:
        file.write(content)


def to_bytes(model: "Model") -> bytes:
    """The content of the model's file. It is read back first, so that it is sure to load."""
    if not is_finite(model):
        text = _(
            "The model of {name} has figures that are not finite, so it was not saved. Look for "
            "values in the data that are far too large, and fit again."
        )
        raise FitlineError(text, name=model.target)
    content = format3.written(to_data(redacted(model)))
    refuse_size(content, model.target)
    try:
        check(from_data(format3.fields_of(msgspec.json.decode(content)), type(model)))
    except (ValueError, TypeError, LookupError) as error:
        text = _(
            "The model of {name} was not saved, since its file would not open again ({reason}). "
            "Fit it with fewer columns or another method."
        )
        raise FitlineError(text, name=model.target, reason=str(error)) from error
    return content


def refuse_size(content: bytes, name: str) -> None:
    if len(content) > MAX_BYTES:
        raise FitlineError(
            _("The model {name} is past the limit of 1 GiB for a file. Use fewer terms.").format(
                name=name
            )
        )
