"""What a form sent, with each message kept beside its field."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Depends, Request

from fitline.errors import FitlineError
from fitline.io.batch import Column
from fitline.io.cells.typed import read_values
from fitline.io.names import MAX_COLUMNS
from fitline.messages import _


class Problems(dict[str, str]):
    """Messages by the name of their field."""

    @contextmanager
    def at(self, name: str) -> Iterator[None]:
        try:
            yield
        except FitlineError as error:
            self[name] = str(error)


async def _texts(request: Request) -> dict[str, str]:
    form = await request.form(max_files=0, max_fields=2 * MAX_COLUMNS)
    return {name: str(value).strip() for name, value in form.items()}


Texts = Annotated[dict[str, str], Depends(_texts)]


def under(prefix: str, texts: dict[str, str]) -> dict[str, str]:
    """The fields named after columns, which have a prefix so that none can take another's name."""
    return {key.removeprefix(prefix): text for key, text in texts.items() if key.startswith(prefix)}


def number(label: str, text: str) -> float:
    """A number, read as a cell would be."""
    value = float(read_values([Column(label, "number")], {label: text}).numbers[label][0])
    if not math.isfinite(value):
        raise FitlineError(
            _("{option} needs a finite number, not {value!r}.").format(option=label, value=text)
        )
    return value
