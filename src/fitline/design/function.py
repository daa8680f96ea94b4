"""The definition of a function that a term may apply to its columns."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fitline.arrays import Floats
from fitline.design.distribution import Distribution

Params = tuple[float, ...]


class Function(NamedTuple):
    """Turns its argument columns and fixed parameters into one or several numeric columns."""

    # Returns (rows,) or (rows, k); NaN where an argument is missing, unless it handles that.
    evaluate: Callable[[Sequence[Floats], Sequence[float]], Floats]
    # Returns the k column names, given the arguments' names and the parameters in the formula.
    names: Callable[[Sequence[str], Sequence[float]], list[str]]
    # Takes what a formula gives after the column, by place or keyword, and returns the parameters.
    # It raises ValueError for wrong ones. Without it, a formula cannot call the function.
    options: Callable[..., Params] | None = None
    # Returns the sentence that says how to call it.
    usage: Callable[[], str] | None = None
    # Returns the parameters for `evaluate`, from the formula's and the training values.
    learn: Callable[[Distribution, Params], Params] | None = None


def need(holds: object) -> None:
    """For `Function.options` and `Function.learn`: refuse unless this holds."""
    if not holds:
        raise ValueError
