"""A model's features as the fields of a form."""

import math
import re
from typing import NamedTuple

from fitline.formatting import figure
from fitline.io.batch import Column
from fitline.messages import _
from fitline.model.feature import Feature

NUMBERED = re.compile(r"column\d+")  # as in a file with no header


class Slider(NamedTuple):
    low: str
    high: str
    step: str


def label(feature: Feature) -> str:
    """A column's name. One that fitline made up, such as `houseInfo_3`, has an example."""
    made_up = feature.column.piece or NUMBERED.fullmatch(feature.name)
    if not made_up or feature.column.unit:
        return feature.name
    example = feature.levels[0] if feature.levels else feature.text(feature.high)
    return _("{name} (such as {example})").format(name=feature.name, example=example)


def slider(column: Column, low: float | None, high: float | None, typical: float) -> Slider | None:
    """A few hundred round steps within the range seen; whole ones for a count."""
    if low is None or high is None or column.kind != "number" or not low < high:
        return None
    step = 10.0 ** math.floor(math.log10((high - low) / 80))
    if not (low % 1 or high % 1 or typical % 1):
        step = max(step, 1)
    if step < 1 and _points_group(column):  # a slider writes decimal points
        return None
    ends = math.ceil(low / step - 1e-9) * step, math.floor(high / step + 1e-9) * step
    return Slider(*(f"{number:.12g}" for number in (*ends, step)))


def spelled(column: Column, value: float | str | None, digits: int = 7) -> str:
    """A value for a text box, in a form that the column reads back."""
    if value is None or isinstance(value, str):
        return value or ""
    text = figure(value, digits).replace(",", "")
    return text.replace(".", ",") if _points_group(column) else text


def _points_group(column: Column) -> bool:
    return column.grouped and column.decimal == ","
