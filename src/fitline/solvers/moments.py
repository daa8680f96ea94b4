"""What an iterative solver needs to know about the rows."""

from dataclasses import dataclass

from fitline.arrays import Floats


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted moments of p terms and, in the last place, the target."""

    count: int  # rows
    weight: float  # sum of their weights
    mean: Floats  # (p + 1,)
    cross: Floats  # (p + 1, p + 1): Σ w (row − mean)(row − mean)ᵀ
    low: Floats  # (p + 1,) smallest values
    high: Floats  # (p + 1,) largest values
