"""The sheets of an .xls file, the format of Excel before 2007."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
import xlrd

from fitline.errors import FitlineError
from fitline.io.sources.sheet import (
    MAX_BYTES,
    MAX_CELLS,
    Look,
    Sheet,
    damaged,
    format_kind,
    spelled,
    too_large,
    wanted,
)


def xls_sheets(path: Path, name: str | None) -> Iterator[Sheet]:
    if path.stat().st_size > MAX_BYTES:
        raise too_large(path)
    try:
        book = xlrd.open_workbook(
            path, logfile=io.StringIO(), on_demand=True, ragged_rows=True, formatting_info=True
        )
        codes = {key: one.format_str or "" for key, one in book.format_map.items()}
        kinds = [format_kind(codes.get(style.format_key, "")) for style in book.xf_list]
        size = 0
        for chosen in wanted(path, book.sheet_names(), name):
            page = book.sheet_by_name(chosen)
            if page.visibility and name is None:
                yield Sheet(chosen, {}, Look(), hidden=True)
                continue
            if (size := size + page.nrows * page.ncols) > MAX_CELLS:
                raise too_large(path)
            yield _sheet(book, page, kinds)
    except FitlineError:
        raise
    except Exception as error:  # xlrd lets whatever a damaged file causes escape
        raise damaged(path) from error


def xls_names(path: Path) -> list[str]:
    try:
        with xlrd.open_workbook(path, logfile=io.StringIO(), on_demand=True) as book:
            return list(book.sheet_names())
    except Exception as error:  # as above
        raise damaged(path) from error


def _sheet(book: Any, page: Any, kinds: list[str | None]) -> Sheet:
    look = Look(hidden_rows=sum(row.hidden for row in page.rowinfo_map.values()))
    look.merged += [(left, top, bottom) for top, bottom, left, _right in page.merged_cells]
    texts: list[list[str | None]] = [[None] * page.nrows for _column in range(page.ncols)]
    numbers: list[list[float | None]] = [[None] * page.nrows for _column in range(page.ncols)]
    for row in range(page.nrows):
        for column, (kind, value) in enumerate(
            zip(page.row_types(row), page.row_values(row), strict=True)
        ):
            is_stored = kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE)
            if is_stored and any(kinds) and (special := kinds[page.cell_xf_index(row, column)]):
                look.add(special, column, row, value)
            if kind == xlrd.XL_CELL_NUMBER:
                numbers[column][row] = value
            elif kind == xlrd.XL_CELL_DATE:
                texts[column][row] = str(xlrd.xldate_as_datetime(value, book.datemode))
            elif kind == xlrd.XL_CELL_ERROR:
                texts[column][row] = xlrd.error_text_from_code[value]
            else:
                texts[column][row] = str(value) or None
    columns = {
        index: spelled(pl.Series(stored, dtype=pl.Float64)).fill_null(
            pl.Series(text, dtype=pl.String)
        )
        for index, (stored, text) in enumerate(zip(numbers, texts, strict=True))
    }
    return Sheet(page.name, columns, look)
