"""Writing tables that Excel opens properly: Chinese intact, and no text run as a formula."""

import codecs
import io
import os
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from fitline.errors import FitlineError
from fitline.io.cells.distinct import is_gap
from fitline.io.notation import Notation, Values
from fitline.messages import _
from fitline.output import replacing

# Excel's own limits.
SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
CELL_LENGTH = 32_767
FORMULA_START = r"^(?:\s*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"^\s*(?:[-+]+|[-+][0-9., \u{a0}\u{202f}]+(?:[eE][-+]?[0-9]+)?[%€]?)\s*$"
SCIENTIFIC_FROM = 1e11  # a spreadsheet shows larger numbers as 1.23E+11
SHEET_DIGITS = 15  # that a spreadsheet keeps of a number


def write_table(
    path: str | os.PathLike[str], frames: Iterable[pl.DataFrame], notation: Notation | None = None
) -> None:
    """Write frames with the same columns, one at a time, in the format that the name ends in.

    `notation` is that of the file which their text came from. A text file is written in it, and
    a workbook or a Parquet file holds the numbers and dates that the text stands for.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ""):
        raise FitlineError(
            _("Cannot write {path}: end its name in .csv, .tsv, .xlsx or .parquet."), path=path
        )
    with replacing(path) as file:
        if suffix == ".xlsx":
            _write_xlsx(file, frames, notation or Notation())
        elif suffix == ".parquet":
            _write_parquet(file, (_typed(f, notation) for f in frames) if notation else frames)
        else:
            write_csv(file, frames, notation, tabs=suffix == ".tsv", for_excel=True)


def write_csv(
    stream: BinaryIO,
    frames: Iterable[pl.DataFrame],
    notation: Notation | None = None,
    *,
    tabs: bool = False,
    for_excel: bool = False,
) -> None:
    """UTF-8 text. `for_excel` adds the byte-order mark, without which Excel garbles Chinese."""
    notation = notation or Notation()
    separator, commas = "\t" if tabs else notation.separator, notation.decimal == ","
    stream.write(codecs.BOM_UTF8 if for_excel else b"")
    for index, frame in enumerate(frames):
        if index == 0:
            names = _disarmed(pl.Series(frame.columns))
            header = pl.DataFrame([names.to_list()], orient="row")
            stream.write(header.write_csv(include_header=False, separator=separator).encode())
        texts = (s for s in frame if s.dtype in (pl.String, pl.Categorical, pl.Enum))
        safe = frame.with_columns(_disarmed(cells.cast(pl.String)) for cells in texts)
        # Written by Python, so that a full disk or a closed pipe raises its usual error.
        text = safe.write_csv(include_header=False, separator=separator, decimal_comma=commas)
        stream.write(text.encode())


def _disarmed(cells: pl.Series) -> pl.Series:
    """The cells, with an apostrophe before each that a spreadsheet would run as a formula."""
    risky = cells.str.contains(FORMULA_START)
    if not risky.any():
        return cells
    risky &= ~cells.str.contains(SIGNED_NUMBER)
    return ("'" + cells).zip_with(risky.fill_null(False), cells).alias(cells.name)


def _typed(frame: pl.DataFrame, notation: Notation) -> pl.DataFrame:
    """The frame with numbers and dates in the columns of text that hold nothing else."""
    for cells in frame.select(pl.selectors.string()):
        if cells.is_null().all():  # so that it takes the type of the other frames
            frame = frame.with_columns(pl.lit(None).alias(cells.name))
            continue
        found, filled = notation.values(cells), ~is_gap(cells.str.strip_chars()).fill_null(True)
        if found and not found.percent and not found.cells.filter(filled).has_nulls():
            frame = frame.with_columns(_whole_if_all_are(found.cells).alias(cells.name))
    return frame


def _whole_if_all_are(values: pl.Series) -> pl.Series:
    if not values.dtype.is_float():
        return values
    are_whole = ((values % 1 == 0) & (values.abs() < 10**SHEET_DIGITS)).all()
    return values.cast(pl.Int64) if are_whole else values


def _write_parquet(file: BinaryIO, frames: Iterable[pl.DataFrame]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scans = []
        for index, frame in enumerate(frames):
            frame.write_ipc(part := Path(folder, f"{index}.arrow"))
            scans.append(pl.scan_ipc(part))
        whole = pl.concat(scans or [pl.LazyFrame()], how="vertical_relaxed")
        try:
            whole.cast({pl.Null: pl.String}).sink_parquet(file)
        except pl.exceptions.ComputeError as error:  # in which Polars wraps a full disk
            raise OSError(str(error).rpartition("IO error: ")[2]) from error


def _write_xlsx(file: BinaryIO, frames: Iterable[pl.DataFrame], notation: Notation) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    # Packed in memory: a zip file that fails on a full disk fails again when it is collected.
    packed = io.BytesIO()
    try:
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            Workbook(packed, options | {"tmpdir": folder}) as book,
        ):
            _fill_sheet(book, frames, notation)
    except FileCreateError as error:
        raise error.args[0] from None  # the system's own error
    file.write(packed.getbuffer())


def _fill_sheet(book: Any, frames: Iterable[pl.DataFrame], notation: Notation) -> None:
    sheet, written = book.add_worksheet(), 1
    # Left to itself, the writer takes some text for a formula or a link.
    sheet.add_write_handler(str, lambda page, *cell: page.write_string(*cell))
    sheet.freeze_panes(1, 0)
    style = cache(lambda code: code and book.add_format({"num_format": code}))
    for frame in frames:
        if written + frame.height > SHEET_ROWS or frame.width > SHEET_COLUMNS:
            raise FitlineError(
                _(
                    "A sheet holds at most {rows:,} rows and {columns:,} columns. "
                    "Write a .csv or .parquet file instead."
                ),
                rows=SHEET_ROWS,
                columns=SHEET_COLUMNS,
            )
        if written == 1:
            sheet.set_column(0, frame.width - 1, 18)
            sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        columns, codes = zip(*(_sheet_cells(cells, notation) for cells in frame), strict=True)
        styles = list(map(style, codes))
        for row in zip(*columns, strict=True):
            for index, cell in enumerate(row):
                if cell is not None:
                    sheet.write(written, index, cell, styles[index])
            written += 1


def _sheet_cells(cells: pl.Series, notation: Notation) -> tuple[list[object], str | None]:
    """A column's values, and the number format that shows them."""
    if cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() >= 10**SHEET_DIGITS).any():
        return cells.cast(pl.String).to_list(), None
    if cells.dtype != pl.String:
        cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
        return cells.to_list(), _number_format(Values(cells))
    texts = cells.str.head(CELL_LENGTH).to_list()
    if (found := notation.values(cells)) is None:
        return texts, None
    pairs = zip(found.cells.to_list(), texts, strict=True)
    return [text if value is None else value for value, text in pairs], _number_format(found)


def _number_format(values: Values) -> str | None:
    cells = values.cells
    if cells.dtype.is_temporal():
        return "yyyy-mm-dd" if cells.dtype == pl.Date else "yyyy-mm-dd hh:mm:ss"
    if values.percent:
        return "0.00%"
    long = (
        cells.dtype.is_numeric()
        and (cells.abs() >= SCIENTIFIC_FROM).any()
        and (cells % 1 == 0).all()
    )
    return "0" if long else None
