"""From the arguments of `fit` to a problem: its settings, and its training rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from fitline.data.connecting import connected, is_dask
from fitline.data.dataset import Progress
from fitline.data.devices import device_array
from fitline.data.inputs import as_dataset
from fitline.data.slots import check_order, is_two_way, paired_clusters, wrong_clusters
from fitline.data.splits import require_one_date, training_rows
from fitline.data.tensors import is_table
from fitline.methods.learning import with_learnt_parameters
from fitline.methods.options import method_of, settings_from
from fitline.methods.problem import Problem
from fitline.model.model import Model

MAX_WAYS = 3  # a longer list holds the rows' own clusters
_SLOTS = {"target": "y", "weights": "weights", "cluster_by": "clusters"}  # by option


@dataclass(frozen=True, eq=False)
class Job:
    """The arguments of one call of `fit`, before anything is read."""

    data: Any
    target: Any
    options: dict[str, Any]  # the keywords that were given
    cluster: Any = None
    progress: Progress | None = None

    @contextmanager
    def opened(self) -> Iterator[Problem]:
        """The problem, whose rows can be read until the block ends."""
        with connected(self.cluster) as client:
            yield _problem(self.data, self.target, self.options, self.progress, client)


def solved(problem: Problem) -> Model:
    """The model that the problem's own method gives."""
    return method_of(problem.settings).fit(problem)


def _problem(
    data: Any, target: Any, options: dict[str, Any], progress: Progress | None, client: Any
) -> Problem:
    """`target`, `weights` and `cluster_by` each name a column or hold an array."""
    options = options | {"target": target, "cluster_by": _clusters(options.get("cluster_by"), data)}
    device, arrays = str(options.pop("device", None) or "cpu"), {}
    for option, slot in _SLOTS.items():
        given = options.get(option)
        are_two_names = option == "cluster_by" and type(given) is tuple and len(given) == 2
        if type(given) is int and is_table(data):  # pandas numbers the columns that have no names
            options[option] = str(given)
        elif not (isinstance(given, str | None) or are_two_names):
            arrays[slot], options[option] = given, slot
    settings = settings_from(options)
    if device != "cpu":
        device_array(device)  # fails now, not after reading
    rows = as_dataset(data, **arrays, spec=settings, client=client, progress=progress)
    if device != "cpu":
        rows = replace(rows, device=device)
    if "y" in arrays and rows.design.target.name != settings.target:
        settings = replace(settings, target=rows.design.target.name)
    require_one_date(rows.design, settings)
    rows = with_learnt_parameters(training_rows(rows, settings))
    return Problem(settings, rows)


def _clusters(given: Any, data: Any) -> Any:
    """`cluster_by` as a name, a tuple of two names, an array, or a (rows, 2) array."""
    if is_two_way(given) and not is_dask(given):
        is_frame = hasattr(given, "columns")
        given = [given[name] for name in given.columns] if is_frame else [given[:, 0], given[:, 1]]
    elif is_two_way(given):
        raise wrong_clusters()
    if not (isinstance(given, list | tuple) and 0 < len(given) <= MAX_WAYS):
        return given
    are_names = [isinstance(way, str) for way in given]
    if len(given) == 1:
        return given[0]
    if len(given) > 2 or any(are_names) != all(are_names) or any(map(is_dask, given)):
        raise wrong_clusters()
    if all(are_names):
        return tuple(given)
    check_order([("X", data), *(("cluster_by", way) for way in given)])
    return paired_clusters(*given)
