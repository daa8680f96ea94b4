"""The shape of a function that a term may apply to its columns."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fitline.arrays import Floats


class Function(NamedTuple):
    """Turns its argument columns and fixed parameters into one or several numeric columns."""

    # Returns (rows,) or (rows, k); NaN where an argument is missing, unless it handles gaps.
    evaluate: Callable[[Sequence[Floats], Sequence[float]], Floats]
    # Returns the k column names, given the arguments' names.
    names: Callable[[Sequence[str], Sequence[float]], list[str]]
