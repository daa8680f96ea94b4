"""From the arguments of `fit` to a problem: its settings, and its training rows."""

from dataclasses import replace
from typing import Any

from fitline.data.dataset import Progress
from fitline.data.devices import device_array
from fitline.data.inputs import as_dataset
from fitline.data.slots import wrong_clusters
from fitline.data.splits import training_rows
from fitline.data.tensors import is_table
from fitline.methods.learning import with_learnt_parameters
from fitline.methods.options import settings_from
from fitline.methods.problem import Problem

MAX_NAMES = 3  # a longer list of text holds the rows' own clusters
_SLOTS = {"target": "y", "weights": "weights", "cluster_by": "clusters"}  # by option


def open_problem(
    data: Any,
    target: Any,
    options: dict[str, Any],
    progress: Progress | None = None,
    client: Any = None,
) -> Problem:
    """`target`, `weights` and `cluster_by` each name a column or hold an array."""
    options = options | {"target": target}
    device, arrays = str(options.pop("device", None) or "cpu"), {}
    for option, slot in _SLOTS.items():
        given = options.get(option)
        if type(given) is int and is_table(data):  # pandas numbers the columns that have no names
            options[option] = str(given)
        elif option == "cluster_by" and (names := _cluster_columns(given)):
            options[option] = names if len(names) > 1 else names[0]
        elif not isinstance(given, str | None):
            arrays[slot], options[option] = given, slot
    settings = settings_from(options)
    if device != "cpu":
        device_array(device)  # fails now, not after reading
    rows = as_dataset(data, **arrays, spec=settings, client=client, progress=progress)
    if device != "cpu":
        rows = replace(rows, device=device)
    if "y" in arrays and rows.design.target.name != settings.target:
        settings = replace(settings, target=rows.design.target.name)
    rows = with_learnt_parameters(training_rows(rows, settings))
    return Problem(settings, rows)


def _cluster_columns(given: Any) -> tuple[str, ...] | None:
    """The names in `cluster_by`, if it is a list of them."""
    is_short = isinstance(given, list | tuple) and 0 < len(given) <= MAX_NAMES
    are_names = is_short and all(isinstance(name, str) for name in given)
    if are_names and len(given) <= 2:
        return tuple(given)
    if is_short or getattr(given, "shape", ())[1:] == (2,):
        raise wrong_clusters()
    return None
