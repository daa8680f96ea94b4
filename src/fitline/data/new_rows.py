"""Rows that have no target, as `predict` takes them: a table, a matrix or one labelled row."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from fitline.arrays import Tensor
from fitline.data.dataset import matrix_batch
from fitline.data.slots import check_order
from fitline.data.tensors import as_array, is_table
from fitline.design.design import Design
from fitline.design.periods import Batches, clocks
from fitline.errors import FitlineError, listing
from fitline.io.batch import Batch, Column
from fitline.io.names import locate
from fitline.messages import _
from fitline.settings import Settings

BATCH_CELLS = 2**20


def as_batches(design: Design, data: Any, optional: Sequence[Column] = ()) -> Batches:
    """A function that reads the rows, as often as it is called, with any `optional` columns."""
    columns = design.columns
    if _is_row_of_frame(design, data):
        data = data.to_frame().T.infer_objects()
    if _is_row(data):
        from fitline.io.cells.typed import read_values

        data = {str(name): value for name, value in data.items()}
        timed = clocks(design)  # a carry-over's date may be left out
        undated = {c.name: None for c in columns if c.name in timed and not locate(c, data)}
        row = read_values(
            [*columns, *(c for c in optional if locate(c, data))], {**data, **undated}
        )
        return lambda: [row]
    if is_table(data):
        from fitline.io.table import open_table

        check_order(data.items() if type(data) is dict else ())
        table = open_table(data, Settings(), columns, optional)
        return partial(table.batches, list(table.columns))
    return partial(matrix_batches, design, feature_matrix(design, data))


def has_names(design: Design, data: Any) -> bool:
    """Whether the features are found in `data` by name, and not by position."""
    return _is_row_of_frame(design, data) or _is_row(data) or is_table(data)


def feature_matrix(design: Design, data: Any) -> Tensor:
    """A flat array is one row, or the one column."""
    x, columns = as_array(data, "X"), design.columns
    if x.ndim < 2:
        x = x.reshape((-1, len(columns)) if len(columns) == 1 or 0 in x.shape else (1, -1))
    if x.ndim != 2 or x.shape[1] != len(columns):
        raise FitlineError(
            _("X has shape {shape}, but the model needs {count} columns: {names}.").format(
                shape=tuple(x.shape), count=len(columns), names=listing(c.name for c in columns)
            )
        )
    return x


def matrix_batches(design: Design, x: Tensor) -> Iterator[Batch]:
    columns = design.columns
    if words := [column.name for column in columns if column.kind not in ("number", "date")]:
        raise FitlineError(
            _("An array cannot hold the categories {names}. Pass a table or a dict.").format(
                names=listing(words)
            )
        )
    size = max(BATCH_CELLS // len(columns), 256)
    for start in range(0, x.shape[0], size):
        yield matrix_batch(design, x, slice(start, start + size))


def _is_row(data: Any) -> bool:
    named = isinstance(data, Mapping) and not hasattr(data, "tocsr")
    return named and all(map(_is_scalar, data.values()))


def _is_row_of_frame(design: Design, data: Any) -> bool:
    """Whether `data` is a pandas Series labelled with the model's columns."""
    if not hasattr(data, "iloc") or data.ndim != 1:
        return False
    names = [column.name for column in design.columns]
    if data.index.dtype.kind == "O" or data.index.nlevels > 1:
        return not set(names).isdisjoint(map(str, data.index))
    # With one feature, numbers label the rows of a column.
    return len(names) > 1 and all(name.lstrip("-").isdigit() for name in names)


def _is_scalar(value: object) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")
