"""A model's features as the fields of a form."""

import math
from typing import NamedTuple

from fitline.formatting import figure
from fitline.io.batch import Column
from fitline.model.feature import Feature


class Slider(NamedTuple):
    low: str
    high: str
    step: str


def slider(feature: Feature, typical: float) -> Slider | None:
    """A few hundred round steps within the range seen; whole ones for a count."""
    low, high = feature.low, feature.high
    if low is None or high is None or feature.column.kind != "number" or not low < high:
        return None
    step = 10.0 ** math.floor(math.log10((high - low) / 80))
    if not (low % 1 or high % 1 or typical % 1):
        step = max(step, 1)
    if step < 1 and _points_group(feature.column):  # a slider writes decimal points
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
