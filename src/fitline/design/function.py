"""The definition of a function that a term may apply to its columns."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from fitline.arrays import Floats, Mask
from fitline.design.distribution import Distribution

if TYPE_CHECKING:
    from fitline.design.design import Design, Factor
    from fitline.io.batch import Batch, Batches

Params = tuple[float, ...]


class Memory:
    """What a factor keeps beyond its parameters, such as a column's past values.

    A factor that has one is worked out by it. A subclass is a dataclass, and is saved under `tag`.
    """

    tag: ClassVar[str]

    def evaluate(
        self, arguments: Sequence[Floats], params: Sequence[Any], columns: Mapping[str, Any]
    ) -> Floats:
        """As `Function.evaluate`. `columns` holds all the rows' numbers and levels by name."""
        raise NotImplementedError

    def marks(self, factor: "Factor", batch: "Batch") -> dict[str, Mask]:
        """Flags for the new rows whose value rests on an assumption."""
        return {}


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
    # For a function of a column's past: returns the design whose memories hold these rows too.
    # The formula then gives it the column of dates as a last argument.
    remember: "Callable[[Design, Batches], Design] | None" = None
    # Whether its last column tells the time. It takes plain columns, and copes with no date.
    timed: bool = False
    # Whether it may not stand inside arithmetic.
    alone: bool = False


def need(holds: object) -> None:
    """For `Function.options` and `Function.learn`: refuse unless this holds."""
    if not holds:
        raise ValueError
