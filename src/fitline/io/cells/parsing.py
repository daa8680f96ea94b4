"""A frame, as its source spelled it, to a typed batch."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.io.batch import Batch, Column
from fitline.io.cells.dates import read_dates
from fitline.io.cells.distinct import LevelReader, Parsed, distinct, tidy
from fitline.io.cells.numbers import read_numbers
from fitline.io.cells.pieces import piece_cells
from fitline.io.names import name_key


class Reader(NamedTuple):
    """A column, and the name under which one source supplies it."""

    field: str
    column: Column

    @property
    def is_piece(self) -> bool:
        return bool(self.column.piece) and name_key(self.field) != name_key(self.column.name)

    @property
    def is_plain(self) -> bool:
        """Whether a CSV parser may be asked for floats directly."""
        column = self.column
        formatted = column.unit or column.grouped or column.decimal != "." or self.is_piece
        return column.kind == "number" and not formatted


def parse_frame(
    frame: pl.DataFrame, readers: Mapping[str, Reader], met: dict[str, LevelReader] | None = None
) -> Batch:
    """Read each column of the frame as its reader says.

    `met` carries each column's levels from one batch of a pass to the next.
    """
    batch, met = Batch(0, frame.height), {} if met is None else met
    compounds: dict[str, tuple[pl.Series, np.ndarray]] = {}
    for name, reader in readers.items():
        cells, column, codes = frame.get_column(reader.field), reader.column, None
        if column.piece and reader.is_piece:
            if reader.field not in compounds:
                spellings, codes = distinct(cells.cast(pl.String))
                # Code -1, a null, picks the empty cell at the end.
                compounds[reader.field] = tidy(spellings).extend_constant("", 1), codes
            wholes, codes = compounds[reader.field]
            cells = piece_cells(wholes, column.piece)
        if column.kind in ("category", "text"):
            met[name] = met.get(name) or LevelReader(column)
            levels = met[name].read(cells)
            batch.levels[name] = (
                levels if codes is None else levels._replace(codes=levels.codes[codes])
            )
            continue
        values, unreadable = _read(cells, column)
        if codes is not None:
            values, unreadable = values[codes], None if unreadable is None else unreadable[codes]
        batch.numbers[name] = column.without_codes(values)
        if unreadable is not None and unreadable.any():
            batch.unreadable[name] = unreadable
    return batch


def _read(cells: pl.Series, column: Column) -> Parsed:
    if column.kind == "date":
        return read_dates(cells, column)
    if cells.dtype == pl.Float64:
        return Parsed(cells.to_numpy())
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return Parsed(cells.cast(pl.Float64).to_numpy())
    return read_numbers(cells.cast(pl.String), column)
