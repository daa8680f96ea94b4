"""Rows for a method that makes many passes, in the form that those passes work on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Generic, TypeVar

from fitline.data.dataset import Dataset
from fitline.data.threads import add, in_threads
from fitline.design.block import Block

P = TypeVar("P")
HELD_CELLS = 100_000_000  # 800 MB; more rows than fit in that are read again for each pass


@dataclass(frozen=True, eq=False)
class HeldRows(Generic[P]):
    """The pieces that `prepare` makes of each block: held in memory, or made anew in each pass."""

    rows: Dataset
    prepare: Callable[[Block], Iterable[P]]
    held: list[P] | None = None

    def reduce(self, work: Callable[[P], Any]) -> Any:
        """The sum of `work` over all pieces, as `Dataset.reduce` adds."""
        if self.held is None:
            return self.rows.reduce(partial(_over_pieces, self.prepare, work))
        return reduce(add, in_threads(partial(work, piece) for piece in self.held))


def can_hold(cells: int) -> bool:
    return cells <= HELD_CELLS


def _over_pieces(
    prepare: Callable[[Block], Iterable[P]], work: Callable[[P], Any], block: Block
) -> Any:
    return reduce(add, map(work, prepare(block)))
