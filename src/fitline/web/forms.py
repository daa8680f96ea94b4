"""What a form sent, with each message kept beside its field."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import Depends, Request

from fitline.errors import FitlineError
from fitline.io.batch import Column
from fitline.io.cells.typed import read_values
from fitline.io.names import MAX_COLUMNS
from fitline.messages import _
from fitline.methods.options import reading_from
from fitline.spelling import Option, listed

READING = ("sheet", "encoding", "separator", "decimal", "date_order", "header", "header_row")
FIELDS_A_COLUMN = 4
OFF = "off"  # a switch that was switched off; one that was left alone has no entry
Entries = tuple[tuple[str, str], ...]  # fields and their texts, as a key for what is kept


class Problems(dict[str, FitlineError]):
    """Errors by the name of their field."""

    @contextmanager
    def at(self, name: str) -> Iterator[None]:
        try:
            yield
        except FitlineError as error:
            self[name] = error.with_traceback(None)  # which would keep the upload alive


async def _texts(request: Request) -> dict[str, str]:
    """The fields that a form sent, but only those of its switches that were switched.

    `was:NAME` tells how a switch was shown. A button `set:NAME` gives the field NAME its value.
    """
    form = await request.form(max_files=1, max_fields=FIELDS_A_COLUMN * MAX_COLUMNS)
    texts = {name: value.strip() for name, value in form.items() if isinstance(value, str)}
    for name, shown in under("was:", texts).items():
        if (now := texts.pop(name, OFF)) != shown:
            texts[name] = now
    texts |= under("set:", texts)
    return {name: text for name, text in texts.items() if not name.startswith(("was:", "set:"))}


Texts = Annotated[dict[str, str], Depends(_texts)]


def under(prefix: str, texts: dict[str, Any]) -> dict[str, Any]:
    """The fields named after columns, which have a prefix so that none can take another's name."""
    return {key.removeprefix(prefix): text for key, text in texts.items() if key.startswith(prefix)}


def filled(texts: dict[str, str]) -> dict[str, str]:
    return {name: text for name, text in texts.items() if text}


def is_on(texts: dict[str, str], name: str, usually: bool = False) -> bool:
    return texts[name] != OFF if name in texts else usually


def number(name: str, text: str) -> float:
    """The option `name`, read as a cell would be. A whole number is an int."""
    column = Column(name, "number")
    value = float(read_values([column], {name: text}, strict=False).numbers[name][0])
    if not math.isfinite(value):
        message = _("{option} needs a finite number, not {value!r}.")
        raise FitlineError(message, option=Option(name), value=text)
    return value if value % 1 else int(value)


def reading_of(texts: dict[str, str]) -> dict[str, Any]:
    """The keywords for reading a file that a form gives."""
    reading: dict[str, Any] = filled({name: texts.get(name, "") for name in (*READING, "where")})
    if "header" in reading:
        reading["header"] = reading["header"] == "True"
    if "header_row" in reading:
        reading["header_row"] = number("header_row", reading["header_row"])
    if types := filled(under("types:", texts)):
        reading["types"] = types
    if codes := under("missing_codes:", texts):
        reading["missing_codes"] = {
            name: tuple(number("missing_codes", code) for code in text.split(","))
            for name, text in codes.items()
        }
    if "guess" in texts:
        reading["guess"] = False
    reading_from(reading)
    return reading


def field_of(option: Option) -> tuple[str, str]:
    """The field and the text that stand for an option with its value."""
    if not isinstance(option.value, dict):
        return option.name, str(option.value)
    column, value = next(iter(option.value.items()))
    return f"{option.name}:{column}", listed(value)


def cures(error: FitlineError) -> list[Option]:
    """Each way of reading a file that the error proposes."""
    return [o for o in error.options if o.name in (*READING, "types") and o.value is not None]
