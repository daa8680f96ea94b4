"""Latitude and longitude: telling them by their names, and the length of a degree."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from fitline.io.names import name_words

NORTH = re.compile(r"\b(lat|latt?itude|northing|y ?coord\w*|coord\w* y)\b|纬度|y ?坐标")
EAST = re.compile(r"\b(lon|lng|long|longt?itude|easting|x ?coord\w*|coord\w* x)\b|经度|x ?坐标")
KM_PER_DEGREE = 111.2


def east_stretch(north: Any) -> Any:
    """A degree of longitude in degrees of latitude; 1 for a grid in metres."""
    return np.where(np.abs(north) < 85, np.cos(np.radians(north)), 1.0)


def named_coordinates(names: Iterable[str]) -> tuple[str, ...]:
    """The north and the east column among these, or nothing."""
    words = {name: name_words(name) for name in names}
    north, east = ([name for name in words if hint.search(words[name])] for hint in (NORTH, EAST))
    return (north[0], east[0]) if north and east and north[0] != east[0] else ()
