"""The length of a degree, for distances between latitudes and longitudes."""

from typing import Any

import numpy as np

KM_PER_DEGREE = 111.2  # of latitude, anywhere on Earth


def east_stretch(north: Any) -> Any:
    """Return a degree of longitude in degrees of latitude, or 1 for a grid in metres."""
    return np.where(np.abs(north) < 85, np.cos(np.radians(north)), 1.0)
