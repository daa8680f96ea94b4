"""What a parcel's earlier sale adds to its value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.io.batch import Batch, Column
from fitline.valuation.keys import KEY_BITS, keys_of

GRADES = 2  # on each side of a sale at the model's value, which is grade 0 and is not kept


@dataclass(frozen=True)
class EarlierSales:
    """One more term of the model: whether each parcel last sold above or below its fitted value.

    It keeps no parcel's number, price or date: only a hash of the number, and a coarse grade.
    """

    columns: tuple[Column, ...]  # that name the parcel
    date: str  # the column that dates a sale
    since: float  # the last fitted date; before it, a fitted sale need not be an earlier one
    premiums: tuple[float, ...]  # on the fitted scale, for each grade from the lowest
    resales: int  # how many pairs of sales showed them
    hashes: bytes  # of the parcels, in order, as little-endian 32-bit numbers
    grades: bytes  # for each of those, its index in `premiums`

    def __post_init__(self) -> None:
        if len(self.hashes) != 4 * len(self.grades) or len(self.premiums) != 2 * GRADES + 1:
            raise ValueError("earlier sales?")

    def premium(self, batch: Batch) -> Floats:
        """On the fitted scale; zero for a row that names no parcel, or one with no earlier sale."""
        known = np.frombuffer(self.hashes, "<u4")
        if not len(known):
            return np.zeros(batch.size)
        hashes = parcel_hashes(batch, self.columns)
        at = np.searchsorted(known[:-1], hashes)
        applies = (known[at] == hashes) & (batch.numbers[self.date] >= self.since)
        grades = np.frombuffer(self.grades, np.uint8)[at]
        return np.where(applies, np.take(self.premiums, grades, mode="clip"), 0.0)


def parcel_hashes(batch: Batch, columns: Sequence[Column]) -> Floats:
    """Return the first 32 bits of each row's key, which are all that a model keeps."""
    return np.floor(np.ldexp(keys_of(batch, [column.name for column in columns]), 32 - KEY_BITS))
