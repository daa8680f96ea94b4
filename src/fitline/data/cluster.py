"""The same passes on Dask. Each worker reads its own parts, and only their results travel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import dask
from dask import delayed

from fitline.arrays import Floats
from fitline.data.arrays import array_dataset, as_matrix
from fitline.data.connecting import is_dask
from fitline.data.dataset import ArrayDataset, Dataset, Survey, T, TableDataset, Work
from fitline.data.partitions import Parts, check_stable, frame_parts, lazy_array, runs_of
from fitline.data.slots import Slots
from fitline.design.design import Design
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Column
from fitline.io.inputs import open_table
from fitline.io.notes import Note, merge_notes
from fitline.io.sampling import RowSampler, sample_rows
from fitline.io.table import Table
from fitline.messages import _
from fitline.settings import Settings

HEAD_ROWS = 2000  # of an array, read by the client
SPARE_ROWS = 1000  # that each part adds to the sample beyond twice its share, against bad luck


@dataclass(frozen=True)
class RemoteRows:
    """A table's `remote` on Dask: a lazy table for each part, and the arrays beside each."""

    parts: Parts
    arrays: list[Any]

    @property
    def counts(self) -> list[int]:
        return self.parts.counts

    def reduce(self, work: Callable[[Table], T]) -> T:
        result: T = self.parts.total([work] * len(self.counts))
        return result


@dataclass(frozen=True, kw_only=True, eq=False)
class DaskDataset(Dataset):
    """Each part is a table or a matrix, with its own run of y, the weights and the clusters."""

    parts: Parts
    table: Table | None = None
    head: ArrayDataset | None = None  # for arrays, their first rows

    is_local = False

    def count(self) -> int:
        return sum(self.parts.counts)

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.table.notes if self.table else ()

    def local(self, what: str) -> NoReturn:
        raise not_distributed(what)

    def batches(self, fingerprints: bool = False) -> Iterator[Batch]:
        raise not_distributed(_("This step"))

    def checked(self) -> Dataset:
        return self.with_gaps() if self.head and (self.head.gaps or self.has_gaps()) else self

    def with_gaps(self) -> Dataset:
        if not self.head:
            return self
        head = replace(self.head, design=self.design).with_gaps()
        return replace(self, design=head.design, head=head)

    def suspects(self, low: Floats, high: Floats) -> dict[str, tuple[float, ...]]:
        return self.head.suspects(low, high) if self.head else {}

    def run(self, work: Work[T], surveying: bool) -> tuple[T | None, Survey | None]:
        if self.keep is not None:
            check_stable(self.parts.lazy[0])
        gaps = bool(self.head and self.head.gaps)
        task = partial(_run, self.design, self.device, gaps, work, surveying)
        runs = zip(self.parts.starts, self.parts.counts, strict=True)
        table = self.table
        sample_size = table.sampler.size if table and table.sampler else 0
        if table:
            table.was_read = True
        result, survey, notes, sampler = self.parts.total(
            partial(task, start, self._kept(start, count), self._quota(sample_size, count))
            for start, count in runs
        )
        if table:
            table.notes, table.sampler = merge_notes(notes), sampler
            table.check()
        return result, survey

    def _quota(self, sample_size: int, count: int) -> int:
        """How many rows a part sends, so that its share of the whole sample is among them."""
        return min(sample_size, 2 * sample_size * count // max(self.count(), 1) + SPARE_ROWS)


def remote_dataset(table: Table, design: Design) -> DaskDataset:
    """The rows of a table that `dask_table` opened."""
    assert isinstance(table.remote, RemoteRows)
    if design.is_lagged:
        raise not_distributed("lag()")
    if table.settings.errors == "hac" and TableDataset(design=design, table=table).times():
        raise not_distributed(_("Putting rows in order of time"))
    parts = table.remote.parts.beside(table.remote.arrays)
    return DaskDataset(design=design, parts=parts, table=table)


def dask_table(
    data: Any, arrays: Sequence[Any], read: Settings, client: Any, columns: Sequence[Column] | None
) -> Table:
    """A Dask frame, or files that a cluster reads. The first rows settle the columns."""
    if not is_dask(data):
        head = open_table(data, read, columns)
        parts = table_parts(head, client)
        parts = replace(parts, counts=parts.each(Table.count_rows))
        head.remote = RemoteRows(parts, runs_of(arrays, parts.counts))
        return head
    import pandas as pd

    parts, runs = frame_parts(data, arrays, client)
    most = sample_rows(len(data.columns))
    heads = [  # one row more than a sample holds, which shows that there are others
        piece.head(most + 1 - start)
        for piece, start, count in zip(parts.lazy, parts.starts, parts.counts, strict=True)
        if count and start <= most
    ]
    first = dask.compute(*heads, scheduler=client) or [pd.DataFrame(columns=data.columns)]
    head = open_table(pd.concat(first), read, columns)
    pattern = head.like(first[0].head(1))  # carries how to read, and next to no rows
    parts = replace(parts, lazy=[delayed(pattern.like)(piece) for piece in parts.lazy])
    head.remote = RemoteRows(parts, runs)
    return head


def table_parts(table: Table, client: Any) -> Parts:
    """A table's files, or runs of them, as yet uncounted."""
    return Parts([delayed(part, traverse=False) for part in table.split()], [], client)


def dask_arrays(
    x: Any, arrays: Sequence[Any], design_for: Callable[[int], Design], client: Any
) -> DaskDataset:
    """A matrix and the arrays beside it, cut into the same runs of whole rows."""
    x = lazy_array(x)
    x = x.rechunk((x.chunks[0], *x.shape[1:]))
    counts = list(x.chunks[0])
    runs = runs_of(arrays, counts)
    top, *beside = dask.compute(
        *(a if a is None else lazy_array(a)[:HEAD_ROWS] for a in (x, *arrays)), scheduler=client
    )
    top = as_matrix(top)
    head = array_dataset(design_for(top.shape[1]), top, Slots.of(*beside))
    weighted_or_clustered = any(values is not None for values in arrays[1:])
    if weighted_or_clustered and any(Parts(runs, counts, client).each(_is_unsound)):
        head = head.with_gaps()  # all parts must then take the same route
    parts = Parts(list(x.to_delayed().ravel()), counts, client).beside(runs)
    return DaskDataset(design=head.design, parts=parts, head=head)


def not_distributed(what: str) -> FitlineError:
    return FitlineError(
        _(
            "{what} needs the rows on one machine, so it cannot run on Dask. "
            "Pass the files without a cluster, or a sample that fits in memory."
        ).format(what=what)
    )


def _is_unsound(arrays: Sequence[Any]) -> bool:
    return len(arrays[0]) > 0 and Slots.of(*arrays).screened()[0]


def _run(
    design: Design,
    device: str | None,
    gaps: bool,
    work: Work[T],
    surveying: bool,
    start: int,
    keep: Any,
    sample_size: int,
    part: tuple[Any, Sequence[Any]],
) -> tuple[T | None, Survey | None, list[Note], RowSampler | None]:
    source, slots = part[0], Slots.of(*part[1])
    shared = {"design": design, "device": device, "start": start, "keep": keep}
    if isinstance(source, Table):
        # Counting repeats would send eight bytes for every row.
        table = TableDataset(table=source, slots=slots, counts_repeats=False, **shared)
        source.sampler = RowSampler(sample_size) if sample_size else None
        results = table.run(work, surveying)
        return *results, [note.shifted(start) for note in source.notes], source.sampler
    if not len(source):
        return None, None, [], None
    rows = array_dataset(design, as_matrix(source), slots)
    return *replace(rows, gaps=gaps or rows.gaps, **shared).run(work, surveying), [], None
