"""What a method or an application found beside the coefficients, and how that changes a model."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

from fitline.arrays import Floats, Mask
from fitline.io.batch import Batch, Column

if TYPE_CHECKING:
    from fitline.inference.statistics import Inference
    from fitline.io.notes import Guess
    from fitline.model.absorbed import AbsorbedRows
    from fitline.model.model import Model
    from fitline.model.uncertainty import Uncertainty

Marks = dict[str, Mask]  # the rows that have each flag, which is "code" or "code:column"


class Details:
    """The base of such a record. A subclass is a dataclass, and is saved with the model.

    A model may have one from its method, one from its instruments and one from its application.
    The core asks them what they add, and never which they are. The defaults add nothing, as in
    plain least squares.
    """

    tag: ClassVar[str]  # its name in the model file, and its key in `Model.to_dict()`

    # Traits, which only a method's record sets.
    implied_method: ClassVar[str | None] = None  # the method's name, if `method=` does not give it
    # False where the terms are too many and too fine to read: effects are shown by column.
    lists_terms: ClassVar[bool] = True
    lists_zeros: ClassVar[bool] = True  # whether a term whose coefficient is zero is shown
    predicts_medians: ClassVar[bool] = False  # even for a target that is not transformed
    describes_repeats: ClassVar[bool] = False  # of rows, so that the account need not
    assumes_columns: ClassVar[bool] = False  # whether a table of new rows may lack any feature
    has_posterior: ClassVar[bool] = False  # whose draws give confidence intervals
    codes: tuple[str, ...] = ()  # columns of numbers that name something, and have no unit
    extra_columns: tuple[Column, ...] = ()  # beside the features, those that a fitted row needed
    explained: tuple[int, ...] = ()  # aliased terms that absorbed effects explain

    @classmethod
    def of(cls, model: "Model") -> Self | None:
        """The model's record of this class, for code that exists only to serve that class."""
        return next((part for part in model.parts if isinstance(part, cls)), None)

    @property
    def levels(self) -> dict[str, int]:
        """How many levels each set of absorbed effects has."""
        return {}

    def absorbed_rows(self, batch: Batch) -> "AbsorbedRows | None":
        """New rows among those effects."""
        return None

    # New rows. All figures are on the fitted scale.

    @property
    def optional_columns(self) -> tuple[Column, ...]:
        """The columns beside the features that `premium` reads, if a table has them."""
        return ()

    def prepared(self, model: "Model", batch: Batch) -> tuple[Batch, Marks]:
        """The rows as they should be predicted, and flags on those that were changed."""
        return batch, {}

    def premium(self, batch: Batch) -> Floats | float:
        """What each row adds to its terms."""
        return 0.0

    def fit_variance(self, model: "Model", batch: Batch) -> Floats | float:
        """The least variance of each row's fitted value, where the covariance may show less."""
        return 0.0

    def noise_factor(self, model: "Model", batch: Batch) -> Floats | float:
        """Each row's variance about the fit, over that of an average row."""
        return 1.0

    def flag_texts(self) -> dict[str, str]:
        """The sentence for the code of each flag that it brings. `{name}` is the flag's column."""
        return {}

    # Uncertainty

    def widened(self, inference: "Inference") -> "Inference":
        """The standard errors, allowing for what this record chose from the data."""
        return inference

    def uncertainty(self, model: "Model") -> "Uncertainty | None":
        """Its own account of how sure the model is, in place of the covariance."""
        return None

    def why_no_influence(self) -> str:
        """A refusal of leverage and tests of the residuals, where those would be wrong."""
        return ""

    # What is shown

    def opening(self) -> list[str]:
        """Sentences for the top of the summary: how the table was understood."""
        return []

    def describe(self) -> list[str]:
        """Sentences for the summary, under the equation."""
        return []

    def footnotes(self) -> list[str]:
        """Sentences on how the estimates were made, for under every table of them."""
        return []

    def table(self) -> list[list[str]]:
        """A table to show in place of the terms' or the columns', if there is one."""
        return []

    def guesses(self) -> list["Guess"]:
        """Its own judgements that dropped rows or changed values. Each is raised as a warning."""
        return []

    def warnings(self) -> list[str]:
        """What a reader should act on."""
        return []

    def pictures(self, model: "Model") -> list[str]:
        """The kinds of picture that the model has because of this record."""
        return []

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        return dict(vars(self))

    def added_keys(self) -> dict[str, dict[str, Any]]:
        """What `Model.to_dict()` holds of it."""
        return {self.tag: self.to_dict()}

    # Saving and updating

    def check(self, model: "Model") -> None:
        """Raise ValueError unless this record fits the rest of a loaded model."""

    def why_no_update(self) -> str:
        """A refusal of new rows, where the method alone would take them."""
        return ""


def require(holds: bool, part: str) -> None:
    """For checking a loaded model. `part` is a word of the file's, for whoever looks into it."""
    if not holds:
        raise ValueError(f"{part}?")
