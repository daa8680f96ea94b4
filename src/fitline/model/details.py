"""What a method found beside the coefficients, and how its models differ from plain ones."""

from typing import Any, ClassVar

from fitline.arrays import Floats
from fitline.io.batch import Batch, Column


class Details:
    """The base of each method's record. A subclass is a dataclass, and is saved with the model.

    Callers ask it, through `Model.traits`, and never ask which method ran. Its defaults are those
    of plain least squares.
    """

    tag: ClassVar[str]  # its name in the model file, and its key in `Model.to_dict()`
    implied_method: ClassVar[str | None] = None  # the method's name, if `method=` does not give it
    # False where the terms are too many and too fine to read: effects are shown by column.
    lists_terms: ClassVar[bool] = True
    lists_zeros: ClassVar[bool] = True  # whether a term whose coefficient is zero is shown
    predicts_medians: ClassVar[bool] = False  # even for a target that is not transformed
    describes_repeats: ClassVar[bool] = False  # of rows, so that the account need not
    assumes_columns: ClassVar[bool] = False  # whether a table of new rows may lack any feature
    has_posterior: ClassVar[bool] = False  # whose draws give confidence intervals
    codes: tuple[str, ...] = ()  # columns of numbers that name something, and have no unit

    @property
    def optional_columns(self) -> tuple[Column, ...]:
        """The columns beside the features that `premium` reads, if a table has them."""
        return ()

    def premium(self, batch: Batch) -> Floats | float:
        """What each new row adds to its terms, on the fitted scale."""
        return 0.0

    def table(self) -> list[list[str]]:
        """A table to show in place of the terms' or the columns', if there is one."""
        return []

    def describe(self) -> list[str]:
        """Sentences for the summary, under the equation."""
        return []

    def warnings(self) -> list[str]:
        """What a reader should act on."""
        return []

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        return dict(vars(self))
