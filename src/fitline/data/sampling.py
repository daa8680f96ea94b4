"""Random samples of rows. They depend on the seed and the rows' indices, never on the batches."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.data.threads import add
from fitline.design.block import Block
from fitline.io.batch import Batch
from fitline.io.hashing import uniform


class Takeable(Protocol):
    """Rows of any kind, from which some can be taken by position."""

    def take(self, rows: Any, /) -> Self: ...


R = TypeVar("R", bound=Takeable)


class _Drawn(NamedTuple, Generic[R]):
    rows: R
    indices: Integers
    draws: Floats


@dataclass(frozen=True, eq=False)
class Reservoir(Generic[R]):
    """The `size` rows with the lowest random draws. Two add up to that of both sets of rows.

    So a pass can take a sample beside its other work, before it knows how many rows there are.
    """

    size: int
    total: int  # how many rows were offered
    cutoff: float  # no row whose draw is above it can be in the sample
    parts: list[_Drawn[R]]

    @classmethod
    def of(cls, rows: R, indices: Integers, size: int, seed: int, among: int = 1) -> "Reservoir[R]":
        """`among`, the count of all the rows if it is known, saves copying those with no chance."""
        cutoff = (size + 10 * size**0.5 + 50) / among  # ten standard deviations to spare
        whole = cls(size, len(indices), cutoff, [_Drawn(rows, indices, uniform(indices, seed))])
        return whole._trimmed()

    def __add__(self, other: "Reservoir[R]") -> "Reservoir[R]":
        cutoff = min(self.cutoff, other.cutoff)
        parts = self.parts + _below(cutoff, other.parts)
        both = Reservoir(self.size, self.total + other.total, cutoff, parts)
        return both._trimmed() if sum(len(part.draws) for part in parts) > 2 * self.size else both

    def rows(self) -> list[R]:
        """The sample in the source's order, in pieces."""
        return [part.rows for part in self._trimmed().parts]

    def indices(self) -> Integers:
        return np.concatenate([part.indices for part in self._trimmed().parts])

    def _trimmed(self) -> "Reservoir[R]":
        draws = np.concatenate([np.empty(0), *(part.draws for part in self.parts)])
        draws, cutoff = draws[draws <= self.cutoff], self.cutoff
        if len(draws) > self.size:
            cutoff = float(np.partition(draws, self.size - 1)[self.size - 1])
        return replace(self, cutoff=cutoff, parts=_below(cutoff, self.parts))


def _below(cutoff: float, parts: list[_Drawn[R]]) -> list[_Drawn[R]]:
    kept = []
    for part in parts:
        picks = np.flatnonzero(part.draws <= cutoff)
        if len(picks) == len(part.draws) > 0:
            kept.append(part)
        elif len(picks):
            kept.append(_Drawn(_taken(part.rows, picks), part.indices[picks], part.draws[picks]))
    return kept


def _taken(rows: Any, picks: Integers) -> Any:
    taken = rows.take(picks)
    if not isinstance(taken, Batch):
        return taken
    levels = {}  # without the keys that no row has, which would pile up in a column of identifiers
    for name, old in taken.levels.items():
        used, packed = np.unique(np.append(old.codes, [-1]), return_inverse=True)
        levels[name] = old._replace(
            codes=packed[:-1].astype(np.int32) - 1,
            keys=[old.keys[code] for code in used[1:].tolist()],
            labels=[old.labels[code] for code in used[1:].tolist()],
        )
    return replace(taken, levels=levels)


class RowSample(NamedTuple):
    """A random sample of rows as they were read, in the source's order."""

    batch: Batch
    indices: Integers  # in the source, from 0
    total: int  # how many rows they were drawn from

    @classmethod
    def of(cls, reservoir: Reservoir[Batch] | None) -> "RowSample | None":
        if not reservoir or not reservoir.total:
            return None
        return cls(Batch.joined(reservoir.rows()), reservoir.indices(), reservoir.total)


def sample_batches(
    batches: Iterable[tuple[Batch, Integers]], size: int, seed: int
) -> RowSample | None:
    """At most `size` of the rows, each batch given with its indices. None if there are none."""
    reservoirs = (Reservoir.of(batch, indices, size, seed) for batch, indices in batches)
    return RowSample.of(reduce(add, reservoirs, None))


def at_most(size: int, indices: Integers, seed: int) -> Integers:
    """The positions, in order, of those of these rows that a sample of `size` would hold."""
    return np.sort(np.argsort(uniform(indices, seed))[:size])


def drawn(share: float, seed: int, block: Block) -> list[Block]:
    """About this share of a block's rows, by the same draws; an empty list for none."""
    if share >= 1:
        return [block]
    picked = uniform(block.indices, seed) < share
    return [block.take(picked)] if picked.any() else []
