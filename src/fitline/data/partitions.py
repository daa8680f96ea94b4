"""Dask collections as lazy parts, with the arrays beside them cut into the same runs of rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from dask import delayed
from dask.utils import key_split

from fitline.data.connecting import is_dask
from fitline.data.slots import NAMES, check_order
from fitline.data.threads import add, without_threads
from fitline.errors import FitlineError
from fitline.messages import _, current_language, language

FAN_IN = 8  # results that one task adds up, and so holds at once
# Tasks of Dask's shuffles on disk and between workers, which keep rows in the order of arrival.
_UNORDERED = ("zpartd", "shuffle-transfer", "hash-join-transfer")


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

    def each(self, task: Callable[[Any], Any]) -> list[Any]:
        """The task's result for each part."""
        return list(self.total([partial(_listed, task)] * len(self.lazy)))

    def beside(self, others: list[Any]) -> "Parts":
        """Each part in a pair with its own of the `others`."""
        return replace(self, lazy=[delayed(pair) for pair in zip(self.lazy, others, strict=True)])


def frame_parts(frame: Any, arrays: Sequence[Any], client: Any) -> tuple[Parts, list[Any]]:
    """A frame's partitions, and for each its run of y, the weights and the clusters.

    A merge or shuffle orders its rows anew each time that it is computed. So series that are
    partitioned as the frame is are computed with it, in one graph.
    """
    joined = [hasattr(a, "map_partitions") and a.npartitions == frame.npartitions for a in arrays]
    if any(joined):
        series = [values if ok else None for values, ok in zip(arrays, joined, strict=True)]
        options = {"meta": (None, object), "enforce_metadata": False, "clear_divisions": True}
        together = frame.map_partitions(_together, *series, **options).to_delayed()
        counts = Parts(together, [], client).each(_paired_length)
        if None not in counts:
            others = [None if ok else values for values, ok in zip(arrays, joined, strict=True)]
            runs = map(delayed(_filled), together, runs_of(others, counts))
            return Parts([part[0] for part in together], counts, client), list(runs)
    parts = Parts(frame.to_delayed(), [], client)
    counts = parts.each(len)
    return replace(parts, counts=counts), runs_of(arrays, counts)


def runs_of(arrays: Sequence[Any], counts: list[int]) -> list[Any]:
    """For each part its run of each array, by position, however those were cut or indexed."""
    runs = []
    for values in arrays:
        if values is None:
            runs.append([None] * len(counts))
            continue
        array = lazy_array(values)
        check_stable(array)
        if array.shape[:1] != (sum(counts),):
            raise FitlineError(_("X, y and the weights must have the same number of rows."))
        runs.append(array.rechunk((tuple(counts), *array.shape[1:])).to_delayed().ravel())
    return [delayed(run) for run in zip(*runs, strict=True)]


def check_stable(lazy: Any) -> None:
    """Refuse to go by position in a collection whose rows change order with each computation."""
    if any(key_split(key).startswith(_UNORDERED) for key in lazy.dask):
        raise FitlineError(
            _(
                "After a merge, shuffle or sort, Dask orders the rows anew each time, so they "
                "cannot be paired or held out by position. Call persist() on the frame first."
            )
        )


def lazy_array(values: Any) -> Any:
    import dask.array as da

    if is_dask(values) and hasattr(values, "map_partitions"):
        array = values.map_partitions(_plain)
    else:
        array = da.asarray(values)
    if np.isnan(array.shape).any():
        array.compute_chunk_sizes()
    return array


def _together(*pieces: Any) -> list[Any]:
    return list(pieces)


def _paired_length(pieces: list[Any]) -> int | None:
    """The number of rows, if all these partitions have the same."""
    frame = pieces[0]
    check_order(zip(("X", *NAMES), pieces, strict=True))
    return len(frame) if all(p is None or len(p) == len(frame) for p in pieces) else None


def _filled(pieces: list[Any], run: Sequence[Any]) -> list[Any]:
    return [other if own is None else own for own, other in zip(pieces[1:], run, strict=True)]


def _on_worker(task: Callable[[Any], Any], part: Any, code: str) -> Any:
    with language(code), without_threads():  # the cluster already fills the cores
        return task(part)


def _listed(task: Callable[[Any], Any], part: Any) -> list[Any]:
    return [task(part)]


def _sum(*results: Any) -> Any:
    return reduce(add, results)


def _plain(piece: Any) -> Any:
    return piece.to_numpy()
