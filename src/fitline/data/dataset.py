"""Sources of encoded rows. Each can be read again, and maps work over its blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np

from fitline.arrays import Floats, Integers, Mask, Tensor
from fitline.data.devices import framework, namespace, to_host, wide_precision
from fitline.data.sampling import RowSample, sample_batches
from fitline.data.slots import Slots
from fitline.data.threads import THREADED_CELLS, add, in_threads, without_threads, workers
from fitline.design.block import Block, Scattered
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design
from fitline.design.encoding import LeftOut, cut, encode
from fitline.errors import FitlineError
from fitline.io.account import Account, Repeats
from fitline.io.batch import Batch
from fitline.io.derived import rows_in_time, stored, with_derived
from fitline.io.notes import Note
from fitline.io.schema.codes import find_codes, suspect_columns
from fitline.io.schema.roles import Schema
from fitline.io.timeline import Timeline
from fitline.messages import _

if TYPE_CHECKING:
    from fitline.io.table import Table

T = TypeVar("T")
Work = Callable[[Block], T]
Progress = Callable[[float], None]

BLOCK_CELLS = 2**22  # 32 MB of floats for each thread
DEVICE_BLOCK_CELLS = 2**30  # a GPU is fastest on few, large blocks
CODE_SAMPLE_ROWS = 10_000  # of a matrix, that show how far a code for missing lies from the rest


class Survey(NamedTuple):
    """What the first pass learns beside the summary."""

    account: Account
    column_stats: ColumnStats | None  # None for arrays without gaps, whose summary already tells
    repeats: Repeats | None

    def __add__(self, other: "Survey") -> "Survey":  # type: ignore[override]
        return Survey(*add(tuple(self), tuple(other)))


class Blocks(Protocol):
    """All that a solver or a covariance needs of a dataset. Rows derived from one can serve too."""

    @property
    def design(self) -> Design: ...

    def reduce(self, work: Work[Any]) -> Any: ...

    def times(self) -> tuple[Timeline, Batch] | None: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset(ABC):
    """The rows of a source under a design. Made by `as_dataset`."""

    design: Design
    slots: Slots = Slots()
    schema: Schema = Schema()  # of a table's columns, used or not
    keep: Mask | None = None  # by index in the source; the others are held out
    screened: Mask | None = None  # likewise, the rows that an application screened out
    start: int = 0  # the index of the first row, when this is one part of a larger source
    device: str | None = None

    is_local: ClassVar[bool] = True  # whether the rows can be collected on this machine
    is_streamed: ClassVar[bool] = False  # whether each pass here parses them, a batch at a time

    @property
    def is_sparse(self) -> bool:
        """Whether the features are a SciPy matrix."""
        return False

    @abstractmethod
    def count(self) -> int:
        """How many rows the source has, usable or not."""

    @abstractmethod
    def batches(self, fingerprints: bool = False) -> Iterator[Batch]:
        """All of the source's rows, with the columns that the design needs, not yet encoded."""

    def run(self, work: Work[T], surveying: bool) -> tuple[T | None, Survey | None]:
        """The sum of `work` over all blocks that have rows, and the survey if asked for."""
        pieces = (piece for batch in self.batches(surveying) for piece in cut(self.design, batch))
        return _total(partial(self._on_batch, piece, work, surveying) for piece in pieces)

    def reduce(self, work: Work[T]) -> Any:
        """The sum of `work` over all blocks, in order. None is nothing; tuples add by item."""
        return self.run(work, False)[0]

    def usable(self) -> Iterator[tuple[Batch, Integers]]:
        """The rows that a fit may use, not yet encoded, with their indices in the source."""
        bare = replace(self.design, terms=(), fills=())  # tells them apart, and encodes nothing
        for batch in self.batches():
            block, used, _left_out = encode(bare, batch, self._kept(batch.start, batch.size))
            if used.size:
                yield used, block.indices

    def sample(self, size: int, seed: int = 0) -> RowSample | None:
        """At most `size` of the usable rows, from one pass. None if there are none."""
        return sample_batches(self.usable(), size, seed)

    @property
    def notes(self) -> tuple[Note, ...]:
        """What reading skipped or repaired."""
        return ()

    def times(self) -> tuple[Timeline, Batch] | None:
        """The timeline and its columns in all rows, unless the rows are one series in order."""
        return None

    def local(self, what: str) -> "Dataset":
        """These rows, for work that must collect them. On a cluster, an error that names `what`."""
        return self

    def without(self, screened: Integers) -> "Dataset":
        """These rows, less those at these indices, which the account shows as screened out."""
        if not len(screened):
            return self
        mask = np.zeros(self.count(), bool)
        mask[screened] = True
        return replace(self.with_gaps(), screened=mask)

    def checked(self) -> "Dataset":
        """These rows, marked as having gaps if any value is not finite. It can take a pass."""
        return self

    def has_gaps(self) -> bool:
        return bool(self.reduce(_not_finite))

    def with_gaps(self) -> "Dataset":
        """These rows, encoded value by value. Only arrays start out trusted to be finite."""
        return self

    def suspects(self, low: Floats, high: Floats) -> dict[str, tuple[float, ...]]:
        """The numbers in each column of a matrix that look like codes for missing.

        `low` and `high` are the ends of the terms. A table's were found before the pass.
        """
        return {}

    def _kept(self, start: int, size: int) -> Mask | None:
        keep = None if self.keep is None else self.keep[start : start + size]
        if self.screened is None:
            return keep
        return ~self.screened[start : start + size] & (True if keep is None else keep)

    def _on_batch(self, batch: Batch, work: Work[T], surveying: bool) -> tuple[T | None, Any]:
        keep, rows = (
            self._kept(batch.start, batch.size),
            slice(batch.start, batch.start + batch.size),
        )
        batch = replace(batch, start=batch.start + self.start)
        block, used, left_out = encode(self.design, batch, keep)
        if self.screened is not None and (out := left_out.get(("held_out", ""))) is not None:
            left_out["screened", ""] = out & self.screened[rows]
            left_out["held_out", ""] = out & ~self.screened[rows]
        result = work(replace(block, device=self.device)) if len(block) else None
        if not surveying:
            return result, None
        repeats = None if batch.fingerprints is None else Repeats.of(batch.fingerprints)
        return result, Survey(
            Account.of(batch, left_out), ColumnStats.of(self.design, used), repeats
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class TableDataset(Dataset):
    """Files or a frame on this machine, parsed and encoded a batch at a time."""

    table: "Table"
    progress: Progress | None = None
    counts_repeats: bool = True

    is_streamed = True

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.table.notes

    def count(self) -> int:
        return self.table.count_rows()

    def times(self) -> tuple[Timeline, Batch] | None:
        if not (timeline := self.design.timeline) or not timeline.columns:
            return None
        rows = rows_in_time(self.table, timeline)
        return None if timeline.is_in_order(rows) else (timeline, rows)

    def batches(self, fingerprints: bool = False) -> Iterator[Batch]:
        if beside := self.slots.columns(self.design):
            self.slots.check_length(self.count())
        names = [column.name for column in stored(self.design.needed) if column.name not in beside]
        fingerprints = fingerprints and self.counts_repeats
        batches = self.table.batches(names, fingerprints=fingerprints, progress=self.progress)
        read = self.table.columns  # a method may have found more codes than reading did
        recoded = [c for c in self.design.columns if c.missing_codes and c != read.get(c.name, c)]
        for batch in with_derived(self.table, self.design.needed, self.design.timeline, batches):
            batch.numbers = batch.numbers | {
                c.name: c.without_codes(batch.numbers[c.name])
                for c in recoded
                if c.name in batch.numbers
            }
            yield self.slots.added(self.design, batch)


@dataclass(frozen=True, kw_only=True, eq=False)
class ArrayDataset(Dataset):
    """Arrays on any device, or a SciPy CSR matrix. Blocks are views of them."""

    x: Tensor
    weightless: Mask | None = None  # rows of weight zero
    gaps: bool = False  # whether any value may be other than finite; the rows are then encoded

    @property
    def is_sparse(self) -> bool:
        return hasattr(self.x, "tocsr")

    def count(self) -> int:
        return int(self.x.shape[0])

    def batches(self, fingerprints: bool = False) -> Iterator[Batch]:
        for rows in slices(self.count(), max(BLOCK_CELLS // 2 // self.x.shape[1], 1024)):
            yield self.slots.added(self.design, matrix_batch(self.design, self.x, rows))

    def checked(self) -> "ArrayDataset":
        if self.gaps or self.has_gaps():
            if self.is_sparse:
                raise FitlineError(
                    _(
                        "With a sparse X, every value and weight must be finite, and no weight "
                        "negative. Correct or remove the rows where one is not."
                    )
                )
            return self.with_gaps()
        return self

    def with_gaps(self) -> "ArrayDataset":
        return replace(self, gaps=True)

    def suspects(self, low: Floats, high: Floats) -> dict[str, tuple[float, ...]]:
        if self.is_sparse or not self.design.takes_matrix:
            return {}
        columns, step, found = self.design.columns, self.count() // CODE_SAMPLE_ROWS + 1, {}
        for index in suspect_columns(low[: len(columns)], high[: len(columns)]):
            sample = to_host(self.x[::step, index : index + 1])[:, 0]
            if codes := find_codes(sample, (low[index], high[index])):
                found[columns[index].name] = codes
        return found

    def run(self, work: Work[T], surveying: bool) -> tuple[T | None, Survey | None]:
        if self.gaps or not self.design.plain:
            return super().run(work, surveying)
        count, width = self.x.shape
        cells = self.x.nnz + count if self.is_sparse else count * (width + 1)
        if self.device or framework(self.x):
            with without_threads(), wide_precision(self.x):  # the device is the parallel part
                return self._in_blocks(-(-cells // DEVICE_BLOCK_CELLS), work, surveying)
        if cells < THREADED_CELLS or count < 2 * width:
            return self._on_slice(slice(0, count), work, surveying)
        # Merging costs p × p, so wide blocks must be tall too.
        rounds = -(-cells // (max(BLOCK_CELLS, 32 * width**2) * workers()))
        return self._in_blocks(rounds * workers(), work, surveying)

    def _in_blocks(self, blocks: int, work: Work[T], surveying: bool) -> tuple[T | None, Any]:
        runs = slices(self.count(), -(-self.count() // blocks))
        return _total(partial(self._on_slice, rows, work, surveying) for rows in runs)

    def _on_slice(self, rows: slice, work: Work[T], surveying: bool) -> tuple[T | None, Any]:
        block = self._block(rows)
        size = len(block)
        left_out: LeftOut = {}
        weightless: Mask | np.bool_ = np.False_
        if self.weightless is not None and self.design.weights:
            weightless = left_out["zero_weight", self.design.weights.name] = self.weightless[rows]
        if (keep := self._kept(rows.start, size)) is not None:
            left_out["held_out", ""] = ~keep & ~weightless
        account = Account.of(Batch(self.start + rows.start, size), left_out)
        if left_out:
            block = block.take(~np.any(list(left_out.values()), axis=0))
        return work(block) if len(block) else None, Survey(account, None, None)

    def _block(self, rows: slice) -> Block:
        x, groups, slots = self.x[rows], [], self.slots.take(rows)
        if self.is_sparse:
            x, groups = np.empty((x.shape[0], 0)), [Scattered("", self.design.dense_names, x)]
        where = range(self.start + rows.start, self.start + rows.stop)
        return Block(
            x,
            slots.y,
            slots.weights,
            where,
            tuple(groups),
            slots.clusters,
            self.device,
            second_clusters=slots.second_clusters,
        )


def slices(count: int, size: int) -> Iterator[slice]:
    """`count` rows in runs of `size`; the last may be shorter."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def matrix_batch(design: Design, x: Tensor, rows: slice) -> Batch:
    """A run of a matrix's rows, under the names of the design's features."""
    values = x[rows].toarray() if hasattr(x, "tocsr") else to_host(x[rows])
    if design.terms:  # a pass without them only draws a few of the rows
        values = np.asfortranarray(values)
    pairs = zip(design.columns, values.T, strict=False)
    return Batch(rows.start, len(values), {c.name: c.without_codes(cells) for c, cells in pairs})


def _not_finite(block: Block) -> int:
    xp = namespace(block.x)
    arrays = [block.x, block.y, *([block.sparse.data] if block.groups else [])]
    return sum(not xp.all(xp.isfinite(array)) for array in arrays)


def _total(tasks: Iterator[Callable[[], tuple[T | None, Any]]]) -> tuple[T | None, Survey | None]:
    total: tuple[T | None, Survey | None] = reduce(add, in_threads(tasks), (None, None))
    return total
