"""What a method found beside the coefficients."""

from typing import Any, ClassVar


class Details:
    """The base of each method's record. A subclass is a dataclass, and is saved with the model."""

    tag: ClassVar[str]  # its name in the model file, and its key in `Model.to_dict()`
    # False where the terms are too many and too fine to read: effects are shown by column.
    lists_terms: ClassVar[bool] = True
    lists_zeros: ClassVar[bool] = True  # whether a term whose coefficient is zero is shown

    def describe(self) -> list[str]:
        """Sentences for the summary, under the equation."""
        return []

    def warnings(self) -> list[str]:
        """What a reader should act on."""
        return []

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        return dict(vars(self))
