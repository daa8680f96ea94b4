"""Rows turned into the form that a method works on, for as many passes as it makes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Generic, TypeVar

from fitline.data.dataset import Blocks
from fitline.data.threads import add, in_threads
from fitline.design.design import Design
from fitline.io.batch import Batch
from fitline.io.timeline import Timeline

P = TypeVar("P")
HELD_CELLS = 100_000_000  # 800 MB; more rows than fit in that are read again for each pass


@dataclass(frozen=True, eq=False)
class DerivedRows(Generic[P]):
    """The pieces that `prepare` makes of each block: held in memory, or made anew in each pass."""

    source: "Blocks | DerivedRows[Any]"
    design: Design
    prepare: Callable[[Any], Iterable[P]]
    held: list[P] | None = None

    def reduce(self, work: Callable[[P], Any]) -> Any:
        """The sum of `work` over all pieces, as `Dataset.reduce` adds."""
        if self.held is None:
            return self.source.reduce(partial(_over_pieces, self.prepare, work))
        return reduce(add, in_threads(partial(work, piece) for piece in self.held))

    def times(self) -> tuple[Timeline, Batch] | None:
        return self.source.times()


def can_hold(cells: int) -> bool:
    return cells <= HELD_CELLS


def _over_pieces(
    prepare: Callable[[Any], Iterable[P]], work: Callable[[P], Any], block: Any
) -> Any:
    return reduce(add, map(work, prepare(block)), None)
