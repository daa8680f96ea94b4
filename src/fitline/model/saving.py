"""Writing the model file: one versioned JSON document of plain data."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.model.formats.codec import to_data
from fitline.model.redaction import redacted
from fitline.output import check_model_path, replacing

if TYPE_CHECKING:
    from fitline.model.model import Model

FORMAT = 2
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
    document = Document(FORMAT, to_data(redacted(model)))
    content = msgspec.json.encode(document, enc_hook=np.generic.item) + b"\n"
    refuse_size(content, model.target)
    return content


def refuse_size(content: bytes, name: str) -> None:
    if len(content) > MAX_BYTES:
        raise FitlineError(
            _("The model {name} is past the limit of 1 GiB for a file. Use fewer terms.").format(
                name=name
            )
        )
