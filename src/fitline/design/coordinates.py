"""Latitude and longitude: telling them by their names, and the length of a degree."""

import re
from typing import Any

import numpy as np

from fitline import vocabulary
from fitline.vocabulary import named_coordinates

__all__ = ["named_coordinates"]
NORTH, EAST = re.compile(vocabulary.NORTH), re.compile(vocabulary.EAST)
KM_PER_DEGREE = 111.2


def east_stretch(north: Any) -> Any:
    """A degree of longitude in degrees of latitude; 1 for a grid in metres."""
    return np.where(np.abs(north) < 85, np.cos(np.radians(north)), 1.0)
