"""A bounded memory of the fitted rows: their quantiles, and marks that tell them from new ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fitline.arrays import Floats, Mask
from fitline.design.design import Design
from fitline.io.batch import Batch
from fitline.io.hashing import row_hashes, smallest

Marks = NDArray[np.uint32]
MAX_COLUMNS = 500  # a wider design gets no sketch, which would outweigh its model
MAX_MARKS = 2**15  # 128 kB of a model's file
SHARES = np.linspace(0, 1, 41)  # every 2.5%, so the ends of a 95% range are among them
SORTED_ROWS = 4096  # of a batch, evenly spaced; enough for quantiles within about 1%
_POSITIONS = np.arange(len(SHARES))


@dataclass(frozen=True)
class Sketch:
    """What a model remembers of its rows. The sketches of two sets of rows add up."""

    rows: int
    quantiles: dict[str, tuple[float, ...]]  # at SHARES; approximate past SORTED_ROWS
    marks: bytes  # the smallest MAX_MARKS of the rows' marks, in order

    @classmethod
    def of(cls, design: Design, batch: Batch) -> "Sketch | None":
        if len(design.columns) > MAX_COLUMNS:
            return None
        quantiles = {}
        for name in (column.name for column in design.columns if column.name in batch.numbers):
            values = batch.numbers[name][:: batch.size // SORTED_ROWS | 1]
            if len(known := np.sort(values[np.isfinite(values)])):
                quantiles[name] = tuple(_quantiles(known).tolist())
        return cls(batch.size, quantiles, _smallest(row_marks(design, batch)))

    def __add__(self, other: "Sketch") -> "Sketch":
        quantiles = self.quantiles | other.quantiles
        for name in self.quantiles.keys() & other.quantiles.keys():
            values = np.array(self.quantiles[name] + other.quantiles[name])
            order = np.argsort(values)
            weights = np.repeat([self.rows, other.rows], len(SHARES))[order]
            reached = (np.cumsum(weights) - weights / 2) / weights.sum()
            wanted = (np.arange(len(SHARES)) + 0.5) / len(SHARES)
            quantiles[name] = tuple(np.interp(wanted, reached, values[order]).tolist())
        marks = _smallest(np.frombuffer(self.marks + other.marks, "<u4"))
        return Sketch(self.rows + other.rows, quantiles, marks)

    def recalls(self, marks: Marks) -> tuple[Mask, Mask]:
        """Which of these rows were fitted, and which surely were not.

        Of many rows only the smallest marks are kept, so a row with a larger mark is in neither.
        Marks are random, so those that can be told are a random sample.
        """
        own = np.frombuffer(self.marks, "<u4", len(self.marks) // 4)
        fitted = np.isin(marks, own)
        return fitted, ~fitted if len(own) < MAX_MARKS else ~fitted & (marks < own[-1])


def row_marks(design: Design, batch: Batch) -> Marks:
    """A hash of each row's target and features, the same in any file, process or version."""
    used = sorted({name for term in design.own_terms for name in term.columns})
    hashes = row_hashes(batch, [design.target.name, *used], rounded=True)
    return (hashes >> np.uint64(32)).astype(np.uint32)


def _quantiles(known: Floats) -> Floats:
    """The quantiles of sorted values. One that a single row has is blurred, to keep it private."""
    values = known[np.rint(SHARES * (len(known) - 1)).astype(int)]
    alone = np.searchsorted(known, values, "right") - np.searchsorted(known, values) == 1
    room = values.take(_POSITIONS + 2, mode="clip") - values.take(_POSITIONS - 2, mode="clip")
    with np.errstate(all="ignore"):
        scale = 10 ** -np.floor(np.log10(room / 8))
        blurred = (np.rint(values * scale) / scale).clip(known[0], known[-1])
    return np.sort(np.where(alone & np.isfinite(blurred), blurred, values))


def _smallest(marks: Marks) -> bytes:
    return smallest(marks, MAX_MARKS).astype("<u4").tobytes()
