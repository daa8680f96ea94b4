"""Reading rows that have no target, as `predict` takes them: a table, a matrix or one row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Tensor
from fitline.data.dataset import matrix_batch, slices
from fitline.data.tensors import as_array
from fitline.design.design import Design
from fitline.errors import FitlineError, listing
from fitline.io.batch import Batch, Column, Levels
from fitline.io.derived import stored, with_derived
from fitline.io.names import AbsentColumns, locate, name_key
from fitline.io.notes import Note
from fitline.messages import _
from fitline.settings import Settings

if TYPE_CHECKING:
    from fitline.io.table import Table

BATCH_CELLS = 2**20  # of a matrix at a time, so that no copy of it is large
TYPO_LIKENESS = 0.7  # of a name that a table has to one that it lacks, from 0 to 1
Assumable = Callable[[str], bool]  # whether a table may lack the column of this name


def open_new_rows(
    design: Design, data: Any, reading: Settings, optional: Sequence[Column], assumable: Assumable
) -> "Table":
    """A table in which every row keeps its place, with the model's columns that it has."""
    from fitline.io.inputs import open_table

    lagged = stored(column for column in design.columns if column.lag)
    lagged += design.lag_columns if lagged else []
    reading, columns = replace(reading, every_row=True), stored([*design.columns, *lagged])
    try:
        return open_table(data, reading, columns, optional)
    except AbsentColumns as absent:
        present = [column for column in columns if column.origin not in absent.names]
        others = set(map(name_key, absent.known)) - {name_key(c.origin) for c in present}
        for column in (column for column in columns if column not in present):
            misspelt = get_close_matches(name_key(column.origin), others, 1, TYPO_LIKENESS)
            if misspelt or not present or column in lagged or not assumable(column.name):
                raise
    return open_table(data, reading, present, optional)


def new_batches(design: Design, table: "Table", **options: Any) -> Iterator[Batch]:
    """One pass over such a table, with gaps in the columns that it lacks."""
    absent = _absent(design, table)
    batches = table.batches(list(table.columns), **options)
    for batch in with_derived(table, design.columns, design.timeline, batches):
        for column in absent:
            if column.kind in ("number", "date"):
                batch.numbers[column.name] = np.full(batch.size, np.nan)
            else:
                batch.levels[column.name] = Levels(np.full(batch.size, -1, np.int32), [], [])
        yield batch


def absent_notes(design: Design, table: "Table") -> list[Note]:
    """A note that names the features which the table lacks, if it lacks any."""
    names = tuple(dict.fromkeys(column.origin for column in _absent(design, table)))
    return [Note("absent_columns", len(names), names=names)] if names else []


def _absent(design: Design, table: "Table") -> list[Column]:
    return [column for column in stored(design.columns) if column.name not in table.columns]


def is_row(design: Design, data: Any) -> bool:
    """Whether `data` is one row of named values: a dict, or a row of a pandas frame."""
    if isinstance(data, Mapping) and not hasattr(data, "tocsr"):
        return all(isinstance(cell, str) or not hasattr(cell, "__len__") for cell in data.values())
    if not hasattr(data, "iloc") or data.ndim != 1:
        return False
    names = [column.name for column in design.columns]
    if data.index.dtype.kind == "O" or data.index.nlevels > 1:
        return not set(names).isdisjoint(map(str, data.index))
    # With one feature, numbers label the rows of a column.
    return len(names) > 1 and all(name.lstrip("-").isdigit() for name in names)


def typed_row(design: Design, values: Mapping[Any, Any], optional: Sequence[Column]) -> Batch:
    """One row of values by name. Only a column that tells the time may be left out."""
    from fitline.io.cells.typed import read_values

    row = {str(name): value for name, value in values.items()}
    row |= {c.name: None for c in design.columns if c.name in design.clocks and not locate(c, row)}
    return read_values([*design.columns, *(c for c in optional if locate(c, row))], row)


def feature_matrix(design: Design, data: Any) -> Tensor:
    """`data` with a column for each feature. A flat array is one row, or the only feature."""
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
    """One pass over a matrix whose columns are the features."""
    columns = design.columns
    if words := [column.name for column in columns if column.kind not in ("number", "date")]:
        raise FitlineError(
            _("An array cannot hold the categories {names}. Pass a table or a dict.").format(
                names=listing(words)
            )
        )
    for rows in slices(x.shape[0], max(BATCH_CELLS // len(columns), 256)):
        yield matrix_batch(design, x, rows)
