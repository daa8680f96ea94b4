"""Writing tables that Excel opens properly: Chinese intact, and no text run as a formula."""

import codecs
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.output import replacing

SHEET_ROWS, SHEET_COLUMNS, CELL_LENGTH = 1_048_576, 16_384, 32_767
FORMULA_START = r"^(?:\s*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"^\s*(?:[-+]+|[-+][0-9.,]+(?:[eE][-+]?[0-9]+)?%?)\s*$"


def write_table(path: str | os.PathLike[str], frames: Iterable[pl.DataFrame]) -> None:
    """Write frames with the same columns, one at a time, in the format that the name ends in."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ""):
        raise FitlineError(
            _("Cannot write {path}: end its name in .csv, .tsv, .xlsx or .parquet.").format(
                path=path
            )
        )
    with replacing(path) as file:
        if suffix == ".xlsx":
            _write_xlsx(file, frames)
        elif suffix == ".parquet":
            _write_parquet(file, frames)
        else:
            write_csv(file, frames, separator="\t" if suffix == ".tsv" else ",", for_excel=True)


def write_csv(
    stream: BinaryIO,
    frames: Iterable[pl.DataFrame],
    *,
    separator: str = ",",
    for_excel: bool = False,
) -> None:
    """UTF-8 text. `for_excel` adds the byte-order mark, without which Excel garbles Chinese."""
    stream.write(codecs.BOM_UTF8 if for_excel else b"")
    for index, frame in enumerate(frames):
        if index == 0:
            names = _disarmed(pl.Series(frame.columns))
            header = pl.DataFrame([names.to_list()], orient="row")
            stream.write(header.write_csv(include_header=False, separator=separator).encode())
        texts = (s for s in frame if s.dtype in (pl.String, pl.Categorical, pl.Enum))
        safe = frame.with_columns(_disarmed(cells.cast(pl.String)) for cells in texts)
        # Written by Python, so that a full disk or a closed pipe raises its usual error.
        stream.write(safe.write_csv(include_header=False, separator=separator).encode())


def _disarmed(cells: pl.Series) -> pl.Series:
    risky = cells.str.contains(FORMULA_START)
    if not risky.any():
        return cells
    risky &= ~cells.str.contains(SIGNED_NUMBER)
    return ("'" + cells).zip_with(risky.fill_null(False), cells).alias(cells.name)


def _write_parquet(file: BinaryIO, frames: Iterable[pl.DataFrame]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scans = []
        for index, frame in enumerate(frames):
            frame.write_ipc(part := Path(folder, f"{index}.arrow"))
            scans.append(pl.scan_ipc(part))
        pl.concat(scans or [pl.LazyFrame()], how="vertical_relaxed").sink_parquet(file)


def _write_xlsx(file: BinaryIO, frames: Iterable[pl.DataFrame]) -> None:
    from xlsxwriter import Workbook

    options = {
        "constant_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd",
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        Workbook(file, options | {"tmpdir": folder}) as book,
    ):
        sheet, written = book.add_worksheet(), 1
        # Left to itself, the writer takes {=…} for a formula whatever the options say.
        sheet.add_write_handler(str, lambda page, *cell: page.write_string(*cell))
        sheet.freeze_panes(1, 0)
        for frame in frames:
            if written + frame.height > SHEET_ROWS or frame.width > SHEET_COLUMNS:
                raise FitlineError(
                    _(
                        "A sheet holds at most {rows:,} rows and {columns:,} columns. "
                        "Write a .csv or .parquet file instead."
                    ).format(rows=SHEET_ROWS, columns=SHEET_COLUMNS)
                )
            if written == 1:
                sheet.set_column(0, frame.width - 1, 14)
                sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
            for row in zip(*map(_sheet_cells, frame), strict=True):
                sheet.write_row(written, 0, row)
                written += 1


def _sheet_cells(cells: pl.Series) -> list[object]:
    """Numbers read as text go back to numbers, but not codes such as 007 or long identifiers."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).to_list()
    if cells.dtype != pl.String:
        return cells.to_list()
    plain = cells.str.contains(r"^-?(?:0|[1-9][0-9]{0,10})(?:\.[0-9]+)?$")
    rows = zip(cells.str.head(CELL_LENGTH), plain, strict=True)
    return [float(cell) if is_number else cell for cell, is_number in rows]
