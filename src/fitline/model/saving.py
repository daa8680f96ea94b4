"""Writing the model file: one versioned JSON document of plain data."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.model.formats.codec import from_data, to_data
from fitline.model.redaction import redacted
from fitline.model.validate import check, is_finite
from fitline.output import check_model_path, replacing

if TYPE_CHECKING:
    from fitline.model.model import Model

FORMAT = 3
MAX_BYTES = 2**30


@dataclass(frozen=True)
class Document:
    fitline_format: int
    model: Any = None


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
    document = Document(FORMAT, to_data(redacted(model)))
    content = msgspec.json.encode(document, enc_hook=np.generic.item) + b"\n"
    refuse_size(content, model.target)
    try:
        check(from_data(msgspec.json.decode(content, type=Document).model, type(model)))
    except (ValueError, TypeError, LookupError, msgspec.MsgspecError) as error:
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
