"""A frame, as its source spelled it, to a typed batch."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from fitline.arrays import Integers
from fitline.io.batch import Batch, Column
from fitline.io.cells.dates import read_dates
from fitline.io.cells.distinct import LevelReader, Parsed, distinct, tidy
from fitline.io.cells.numbers import read_numbers
from fitline.io.cells.pieces import piece_cells
from fitline.io.names import holds_piece


class Reader(NamedTuple):
    """A column, and the name under which one source supplies it."""

    field: str
    column: Column

    @property
    def is_piece(self) -> bool:
        return holds_piece(self.field, self.column)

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
    compounds: dict[str, tuple[pl.Series, Integers]] = {}
    for name, reader in readers.items():
        cells, column = frame.get_column(reader.field), reader.column
        rows: Integers | slice = slice(None)  # where in `cells` each row's cell is
        if column.piece and reader.is_piece:
            if reader.field not in compounds:
                spellings, codes = distinct(cells.cast(pl.String))
                # Code -1, a null, picks the empty cell at the end.
                compounds[reader.field] = tidy(spellings).extend_constant("", 1), codes
            wholes, rows = compounds[reader.field]
            cells = piece_cells(wholes, column.piece)
        if column.kind in ("category", "text"):
            met[name] = met.get(name) or LevelReader(column)
            levels = met[name].read(cells)
            batch.levels[name] = levels._replace(codes=levels.codes[rows])
            continue
        values, unreadable = _read(cells, column)
        batch.numbers[name] = column.without_codes(values[rows])
        if unreadable is not None and unreadable[rows].any():
            batch.unreadable[name] = unreadable[rows]
    return batch


def _read(cells: pl.Series, column: Column) -> Parsed:
    if column.kind == "date":
        return read_dates(cells, column)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return Parsed(cells.cast(pl.Float64).to_numpy())
    return read_numbers(cells.cast(pl.String), column)
