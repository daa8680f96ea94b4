"""The same passes on Dask. Each worker reads its own parts, and only their results travel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NoReturn

import dask
import numpy as np
from dask import delayed

from fitline.data.arrays import array_rows, with_outside_columns
from fitline.data.connecting import is_dask
from fitline.data.dataset import ArrayDataset, Dataset, Survey, T, TableDataset, Work
from fitline.data.threads import add, without_threads
from fitline.design.design import Design
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Column
from fitline.io.notes import Note, merge_notes
from fitline.io.table import SAMPLE_ROWS, Table, open_table
from fitline.messages import _, current_language, language
from fitline.settings import Settings

FAN_IN = 8


@dataclass(frozen=True)
class Parts:
    """Lazy parts of a source, in order."""

    lazy: list[Any]
    counts: list[int]
    scheduler: Any = None  # a client; None for Dask's default

    @property
    def starts(self) -> list[int]:
        return np.cumsum([0, *self.counts[:-1]]).tolist()  # type: ignore[no-any-return]

    def total(self, tasks: Iterable[Callable[[Any], Any]]) -> Any:
        """One task a part, with the results added up as a tree."""
        pairs = zip(tasks, self.lazy, strict=True)
        layer = [delayed(_on_worker)(task, part, current_language()) for task, part in pairs]
        while len(layer) > 1:
            layer = [delayed(_sum)(*layer[at : at + FAN_IN]) for at in range(0, len(layer), FAN_IN)]
        return layer[0].compute(scheduler=self.scheduler)


class DaskTable(Table):
    """A table whose columns are settled here, from its first rows, and whose rows stay away."""

    def __init__(self, head: Table, parts: Parts) -> None:
        vars(self).update(vars(head))
        self.remote = parts

    @classmethod
    def of_files(cls, table: Table, client: Any) -> "DaskTable":
        lazy = [delayed(part, traverse=False) for part in table.parts()]
        counts = Parts(lazy, [], client).total([_counted] * len(lazy))
        return cls(table, Parts(lazy, counts, client))

    @classmethod
    def of_frame(
        cls, frame: Any, settings: Settings, client: Any, columns: Sequence[Column] | None = None
    ) -> "DaskTable":
        import pandas as pd

        pieces = frame.to_delayed()
        counts = Parts(pieces, [], client).total([_length] * len(pieces))
        indices = Parts(pieces, counts)
        heads = [
            piece.head(SAMPLE_ROWS - start)
            for piece, start, count in zip(pieces, indices.starts, counts, strict=True)
            if count and start < SAMPLE_ROWS
        ]
        first = dask.compute(*heads, scheduler=client) or [pd.DataFrame(columns=frame.columns)]
        head = open_table(pd.concat(first), settings, columns)
        pattern = head.like(first[0].head(1))  # carries how to read, and next to no rows
        lazy = [delayed(pattern.like)(piece) for piece in pieces]
        return cls(head, Parts(lazy, counts, client))

    @property
    def complete(self) -> bool:
        return self.sample.size == self.count_rows()

    def count_rows(self) -> int:
        return sum(self.remote.counts)

    def two_values(self, names: Iterable[str]) -> dict[str, set[object]]:
        names = list(names)
        found = self.remote.total([partial(_two_values, names)] * len(self.remote.lazy))
        return {name: set().union(*(part[name] for part in found)) for name in names}

    def batches(self, *_args: Any, **_options: Any) -> NoReturn:
        raise not_distributed(_("This step"))


@dataclass(frozen=True, kw_only=True, eq=False)
class DaskDataset(Dataset):
    """Parts that are tables, or else tuples of arrays: x, y and weights."""

    parts: Parts
    table: Table | None = None
    head: ArrayDataset | None = None  # for arrays, their first rows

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
        return self.with_gaps() if self.head and self.has_gaps() else self

    def with_gaps(self) -> Dataset:
        if not self.head:
            return self
        head = replace(self.head, design=self.design).with_gaps()
        return replace(self, design=head.design, head=head)

    def run(self, work: Work[T], surveying: bool) -> tuple[T | None, Survey | None]:
        task = partial(
            _run, self.design, self.device, bool(self.head and self.head.gaps), work, surveying
        )
        indices = zip(self.parts.starts, self.parts.counts, strict=True)
        result, survey, notes = self.parts.total(
            partial(task, start, self._kept(start, count)) for start, count in indices
        )
        if self.table:
            self.table._notes = merge_notes(notes)
        return result, survey


def cluster_arrays(x: Any, y: Any, weights: Any, settings: Settings, client: Any) -> DaskDataset:
    """Dask arrays, cut into the same runs of whole rows."""
    import dask.array as da

    x = _lazy_array(x)
    arrays = [x, *(_lazy_array(a, len(x)) for a in (y, weights) if a is not None)]
    arrays = [array.rechunk((x.chunks[0], *array.shape[1:])) for array in arrays]
    first = dask.compute(*(array[:2000] for array in arrays), scheduler=client)
    head = _local(first, settings)
    if weights is not None and not da.isfinite(arrays[2]).all().compute(scheduler=client):
        head = head.with_gaps()
    lazy = [
        delayed(tuple(run)) for run in zip(*(a.to_delayed().ravel() for a in arrays), strict=True)
    ]
    return DaskDataset(design=head.design, parts=Parts(lazy, list(x.chunks[0]), client), head=head)


def with_lazy_columns(frame: Any, outside: dict[str, Any]) -> Any:
    """Each partition gets its own run of the values, however those were cut or indexed."""
    import dask.dataframe as dd

    parts = Parts(frame.to_delayed(), frame.map_partitions(len).compute().tolist())
    arrays = {name: _lazy_array(values, sum(parts.counts)) for name, values in outside.items()}
    pieces = [
        delayed(with_outside_columns)(piece, {n: a[at : at + count] for n, a in arrays.items()})
        for piece, at, count in zip(parts.lazy, parts.starts, parts.counts, strict=True)
    ]
    empty = {name: np.empty(0, array.dtype) for name, array in arrays.items()}
    return dd.from_delayed(pieces, with_outside_columns(frame._meta, empty), verify_meta=False)


def _lazy_array(values: Any, count: int | None = None) -> Any:
    import dask.array as da

    if is_dask(values) and hasattr(values, "map_partitions"):
        array = values.map_partitions(_plain)
    else:
        array = da.asarray(values)
    if np.isnan(array.shape).any():
        array.compute_chunk_sizes()
    if count is not None and array.shape[:1] != (count,):
        raise FitlineError(_("X, y and the weights must have the same number of rows."))
    return array


def not_distributed(what: str) -> FitlineError:
    return FitlineError(
        _(
            "{what} needs the rows on one machine, so it cannot run on Dask. "
            "Pass the files without a cluster, or a sample that fits in memory."
        ).format(what=what)
    )


def _local(arrays: Sequence[Any], settings: Settings) -> ArrayDataset:
    x, y, *weights = arrays
    return array_rows(x, y, weights[0] if weights else None, None, settings)


def _on_worker(task: Callable[[Any], Any], part: Any, code: str) -> Any:
    with language(code), without_threads():  # the cluster already fills the cores
        return task(part)


def _sum(*results: Any) -> Any:
    return reduce(add, results)


def _plain(piece: Any) -> Any:
    return piece.to_numpy()


def _length(frame: Any) -> list[int]:
    return [len(frame)]


def _counted(table: Table) -> list[int]:
    return [table.count_rows()]


def _two_values(names: list[str], table: Table) -> list[dict[str, set[object]]]:
    return [table.two_values(names)] if table.count_rows() else []


def _run(
    design: Design,
    device: str | None,
    gaps: bool,
    work: Work[T],
    surveying: bool,
    start: int,
    keep: Any,
    part: Any,
) -> tuple[T | None, Survey | None, list[Any]]:
    index = {"design": design, "device": device, "start": start, "keep": keep}
    if isinstance(part, Table):
        # Counting repeats would send eight bytes for every row.
        result = TableDataset(table=part, counts_repeats=False, **index).run(work, surveying)
        return *result, [note.shifted(start) for note in part.notes]
    if not len(part[0]):
        return None, None, []
    rows = _local(part, Settings())
    return *replace(rows, gaps=gaps or rows.gaps, **index).run(work, surveying), []
