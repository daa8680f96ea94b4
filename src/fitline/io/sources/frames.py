"""Tables held in memory, whatever library made them, as Polars frames of plain types."""

import json
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from fitline.errors import FitlineError
from fitline.io.names import find_name, unique_names, well_formed
from fitline.io.sources.page import Chunk
from fitline.io.sources.sheet import unambiguous
from fitline.io.streams import collected
from fitline.messages import _

DATE_INDEX = "date"  # the name of an index of dates that has none
KEPT_TYPES = (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Categorical, pl.Enum)
# What a list becomes if all its values are of these classes. The first that fits is taken.
PLAIN_TYPES: list[tuple[Any, Any]] = [
    (str, pl.String),
    (bool, pl.Boolean),
    (int | np.integer, pl.Int64),
    (int | float | np.number, pl.Float64),
    (timedelta, pl.Duration),
]


@dataclass(frozen=True, eq=False)
class HeldFrame:
    """A source whose rows are all in memory: a frame, a workbook or a statistics package's file."""

    rows: Chunk
    header_row: int | None = None
    index: tuple[str, ...] = ()  # the columns that were a pandas frame's index
    separator = encoding = None

    @property
    def names(self) -> list[str]:
        return self.rows.frame.columns

    def chunks(self, fields: Collection[str], floats: Collection[str] = ()) -> Iterator[Chunk]:
        yield self.rows


def held_frame(data: Any) -> HeldFrame:
    """Take in pandas, Polars, Arrow, a dict of columns or a list of dicts, copying no numbers."""
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(data, pandas.DataFrame)):
        return HeldFrame(Chunk(plain_frame(_named_columns(data))))
    frame = plain_frame([*data.items(), *_index_columns(data)])
    return HeldFrame(Chunk(frame), index=tuple(frame.columns[data.shape[1] :]))


def _index_columns(data: Any) -> Iterator[tuple[str, Any]]:
    """Yield the levels of a pandas index that have a name, or that hold dates."""
    taken = {str(name) for name in data.columns}
    for level, given in enumerate(data.index.names):
        values = data.index.get_level_values(level)
        is_dated = values.dtype.kind == "M" or values.dtype.name.startswith("period")
        name = DATE_INDEX if given is None and is_dated else given
        if name is not None and not find_name(str(name), taken):
            taken.add(str(name))
            yield str(name), values.to_series()


def _named_columns(data: Any) -> Iterable[tuple[Any, Any]]:
    """Return the name and the cells of each column of a table of any kind but pandas'."""
    if isinstance(data, Mapping):
        return data.items()
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return [(name, [row.get(name) for row in data]) for name in names]
    if isinstance(data, np.ndarray) and data.dtype.names:
        return [(name, data[name]) for name in data.dtype.names]
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if hasattr(data, "__arrow_c_stream__"):
        return pl.DataFrame(collected(data)).to_dict().items()
    raise FitlineError(
        _(
            "Expected a table, but got {kind}. Pass a file's path, a pandas, Polars or Arrow "
            "table, a dict of columns or a list of dicts."
        ),
        kind=type(data).__name__,
    )


def plain_frame(given: Iterable[tuple[Any, Any]]) -> pl.DataFrame:
    """Return named columns as a frame with tidy names, of numbers, dates, categories and text."""
    columns = [(name, _plain(_from_values(cells))) for name, cells in given]
    for name, cells in columns:
        first, rows = columns[0][0], len(columns[0][1])
        if len(cells) != rows:
            text = _(
                "Column {name!r} has {count:,} values, but {first!r} has {expected:,}. "
                "Give every column one value for each row."
            )
            raise FitlineError(text, name=name, count=len(cells), first=first, expected=rows)
    names = unique_names(str(name) for name, _cells in columns)
    return pl.DataFrame([cells for _name, cells in columns], schema=names)


def _from_pandas(cells: Any) -> pl.Series:
    kind = cells.dtype
    if kind.name == "category":
        labels = _texts([*kind.categories, None])
        levels = pl.Enum(labels.drop_nulls().unique(maintain_order=True))
        return labels.cast(levels).gather(cells.cat.codes.to_numpy().astype(np.int64))
    if kind.name.startswith("period"):
        return _from_pandas(cells.dt.start_time)
    if isinstance(kind, np.dtype) and kind.kind != "O":
        return _from_values(cells.to_numpy())
    if kind.kind in "iu":  # as floats, those past 2⁵³ would merge
        whole = pl.Series(cells.to_numpy(f"{kind.kind}8", na_value=0))
        return whole.set(pl.Series(cells.isna().to_numpy()), None)
    if kind.kind in "fb":
        numbers = pl.Series(cells.to_numpy(np.float64, na_value=np.nan), nan_to_null=True)
        return numbers.cast(pl.Boolean) if kind.kind == "b" else numbers
    if getattr(kind, "tz", None):
        with suppress(pl.exceptions.PolarsError):  # a zone that Polars cannot name goes as text
            utc = pl.Series(cells.dt.tz_convert(None).to_numpy())
            return utc.dt.convert_time_zone(str(kind.tz))
    if getattr(kind, "storage", None) == "pyarrow":  # then it is installed, and copies nothing
        return pl.Series(cells)
    return _from_values(cells.to_numpy(object, na_value=None))


def _from_values(cells: Any) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells
    if hasattr(cells, "iloc"):
        return _from_pandas(cells)
    if isinstance(cells, str) or not hasattr(cells, "__len__"):
        cells = [cells]
    if hasattr(cells, "filled"):  # a masked array
        cells = cells.tolist()
    if hasattr(cells, "__array__"):
        cells = np.asarray(cells)
        cells = cells[:, 0] if cells.shape[1:] == (1,) else np.atleast_1d(cells)
        if cells.dtype.kind in "mM":
            return pl.Series(cells.astype(f"{cells.dtype.kind}8[us]"))
        if cells.ndim == 1 and cells.dtype.kind in "iufb":
            return pl.Series(cells.astype(float) if cells.dtype.char in "eg" else cells)
        cells = cells.tolist()
    kinds = set(map(type, cells)) - {type(None)}
    for family, dtype in PLAIN_TYPES:
        if all(issubclass(kind, family) for kind in kinds):
            with suppress(TypeError, ValueError, OverflowError):  # then it goes as text
                return pl.Series(cells, dtype=dtype)
            break
    # Among text, a number keeps its value whatever decimal mark that text has.
    numbers = pl.Series([isinstance(cell, float | Decimal) for cell in cells], dtype=pl.Boolean)
    return unambiguous(texts := _texts(cells)).zip_with(numbers, texts)


def _texts(cells: Iterable[Any]) -> pl.Series:
    texts = [None if cell is None else well_formed(str(cell)) for cell in cells]
    return pl.Series(texts, dtype=pl.String)


def in_columns(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Return these columns of the frame, in this order and spelled in this way."""
    own = dict.fromkeys(frame.columns)
    return pl.DataFrame({name: frame.get_column(find_name(name, own) or name) for name in names})


def _plain(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric() or cells.dtype in KEPT_TYPES:
        return cells
    if isinstance(cells.dtype, pl.Extension) and cells.dtype.ext_name() == "pandas.period":
        return _period_starts(cells, json.loads(cells.dtype.ext_metadata() or "{}")["freq"])
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 86_400e6  # days
    return _texts(cells.to_list())


def _period_starts(cells: pl.Series, frequency: str) -> pl.Series:
    """Return the first moments of pandas' periods, which Arrow and Parquet hold as counts."""
    try:
        from pandas import PeriodIndex
    except ImportError as error:
        text = _("Column {name!r} holds pandas periods. To read them: pip install pandas")
        raise FitlineError(text, name=cells.name) from error
    counts = cells.ext.storage().fill_null(np.iinfo(np.int64).min)  # which is NaT
    periods = PeriodIndex.from_ordinals(counts.to_numpy(), freq=frequency)
    return _from_values(periods.start_time.to_numpy())
