"""What is known of a table before it is fitted, which an application can tell the search."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fitline.arrays import Integers, Mask
from fitline.io.batch import Batch


class Volatility(NamedTuple):
    """How much a target is known to move over time, at the least, as shares of its level.

    A short history cannot show this, and a spring would then be carried forward as a trend.
    """

    drift: float  # the standard deviation of its long-run change in a year
    momentum: float  # that of its change in a year during a spell
    season: float  # that of its season
    max_carry: float  # how far its last pace may carry it past the data; 0 for no limit


@dataclass(frozen=True, eq=False, kw_only=True)
class Priors:
    """The defaults know nothing, so that no column's name presumes anything of its effect."""

    volatility: Volatility | None = None  # for a level above zero that moves by shares of itself
    date: str | None = None  # the column that dates the rows, where the latest is not to be taken
    # Two columns, of which the second means something only within each level of the first.
    nested: tuple[str, ...] = ()
    # The source's rows that must keep their full weight, however far they lie from the fit.
    trusted: Integers = field(default_factory=lambda: np.empty(0, np.int64))

    def trusts(self, indices: Integers) -> Mask:
        return np.isin(indices, self.trusted)

    def rises(self, name: str) -> bool:
        """Whether more of this column is presumed to raise the target."""
        return False

    def is_quantity(self, name: str) -> bool:
        """Whether this number must have a curve, and never an effect for each of its values."""
        return False

    def orders(self, batch: Batch) -> dict[str, list[str]]:
        """The categories that are scales of grades, each with its level keys from worst to best."""
        return {}
