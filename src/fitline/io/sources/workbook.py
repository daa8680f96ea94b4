"""Excel workbooks. Sheets that share a header are one table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from fitline.errors import FitlineError, suggestion
from fitline.io.names import check_width, find_name, name_key
from fitline.io.notes import Note
from fitline.io.sources.frames import HeldFrame, in_columns
from fitline.io.sources.header import TOP_ROWS, asked_names, check_header_row, find_layout
from fitline.io.sources.page import Chunk, Trimmer
from fitline.io.sources.sheet import Look, Worksheet, spelled
from fitline.io.sources.xlsx import open_xlsx
from fitline.messages import _
from fitline.settings import Settings


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Look]]]:
    """Open the workbook in fastexcel, which reads the values, and give the sheets' looks too."""
    try:
        with path.open("rb") as file:
            is_zipped = file.read(2) == b"PK"
        if is_zipped:
            data, looks = open_xlsx(path)
        else:
            from fitline.io.sources.xls import open_xls

            data, looks = open_xls(path)
        yield fastexcel.read_excel(data), looks
    except FitlineError:
        raise
    except Exception as error:  # the readers let whatever a damaged file causes escape
        text = _(
            "{path} is not a workbook that can be opened: it is damaged, protected by a password, "
            "or another kind of archive. Unpack it, or save it again as .xlsx or CSV."
        )
        raise FitlineError(text, path=path) from error


def sheet_names(path: Path) -> list[str]:
    with _opened(path) as (book, _looks):
        return list(book.sheet_names)


def open_workbook(path: Path, settings: Settings) -> HeldFrame:
    """Read the sheets that have the columns which are asked for, or else the most cells."""
    with _opened(path) as (book, looks):
        sheets = [
            _sheet(book, name, looks.get(name, Look()), asked=settings.sheet is not None)
            for name in wanted(path, book.sheet_names, settings.sheet)
        ]
    tables = {sheet.name: table for sheet in sheets if (table := _table(path, sheet, settings))}
    check_header_row(path, settings, found=bool(tables))
    if not tables:
        raise FitlineError(_("{path} is empty. Save the table in it first."), path=path)
    groups: dict[frozenset[str], list[str]] = {}
    for name, table in tables.items():
        groups.setdefault(frozenset(map(name_key, table.names)), []).append(name)

    def rank(keys: frozenset[str]) -> tuple[int, int]:
        rows = sum(tables[name].rows.frame.height for name in groups[keys])
        return len(asked_names(settings) & keys), rows * len(keys)

    chosen = groups[max(groups, key=rank)]
    notes = [
        Note.naming("sheets", chosen if len(chosen) > 1 else []),
        Note.naming("other_sheets", [name for name in tables if name not in chosen]),
        Note.naming("hidden_sheets", [sheet.name for sheet in sheets if sheet.hidden]),
    ]
    return _joined([tables[name] for name in chosen], notes)


def _joined(tables: list[HeldFrame], notes: list[Note]) -> HeldFrame:
    """Return the tables end to end, with their columns ordered and spelled as in the first."""
    chunks = [t.rows._replace(frame=in_columns(t.rows.frame, tables[0].names)) for t in tables]
    rows = Chunk.joined(chunks)
    return HeldFrame(rows._replace(notes=(*rows.notes, *notes)), tables[0].header_row)


def _table(path: Path, sheet: Worksheet, settings: Settings) -> HeldFrame | None:
    check_width(str(path), len(sheet.columns))
    columns = {n: cells for n, cells in sheet.shown().items() if cells.count()}
    if not columns or (settings.header_row or 1) < 1:
        return None
    above = min(cells.is_not_null().arg_max() or 0 for cells in columns.values())
    above = above if settings.header_row is None else settings.header_row - 1
    page = pl.DataFrame({str(n): cells for n, cells in columns.items()}).slice(above)
    rows = [[cell or "" for cell in row] for row in page.head(TOP_ROWS).rows()]
    if not any(cell.strip() for row in rows[: 1 if settings.header_row else None] for cell in row):
        return None
    layout = find_layout(rows, settings)
    names = dict(zip(columns, layout.names, strict=True))
    if stored := [n for n, name in names.items() if find_name(name, settings.stored_percents)]:
        columns = sheet.shown(stored)
    page = pl.DataFrame({name: columns[n] for n, name in names.items()}).slice(above + layout.skip)
    notes = (*layout.notes, Note("hidden_rows", sheet.look.hidden_rows))
    chunk = Trimmer(layout, None, settings).trim(Chunk(page, notes=notes), True, {})
    # A title that is wider than the table leaves columns with no name and no cells.
    headed = zip(chunk.frame, layout.header or [""] * page.width, strict=True)
    used = pl.DataFrame([cells for cells, heading in headed if heading or cells.count()])
    line = None if layout.header_index is None else above + layout.header_index + 1
    return HeldFrame(chunk._replace(frame=used), line)


def _sheet(book: Any, name: str, look: Look, asked: bool) -> Worksheet:
    """Return every cell as text.

    The sheet is read as numbers too, since the reader's own text has only nine decimals.
    """

    def read(kind: str) -> Any:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)

    loaded = read("string")
    if loaded.visible != "visible" and not asked:
        return Worksheet(name, {}, look, hidden=True)
    floats, flags, columns = read("float").to_polars(), None, {}
    for index, (cells, info) in enumerate(
        zip(loaded.to_polars(), loaded.selected_columns, strict=True)
    ):
        stored = cells.str.contains(r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?$").fill_null(False)
        if cells.str.contains(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$").any():
            # Was 1.234 typed as text, perhaps for 1234? Only a stored number has a truth value.
            flags = read("boolean").to_polars() if flags is None else flags
            stored &= flags.to_series(index).is_not_null()
        columns[info.absolute_index] = spelled(floats.to_series(index)).zip_with(stored, cells)
    return Worksheet(name, columns, look)


def wanted(path: Path, names: list[str], sheet: str | None) -> list[str]:
    """Return the sheet that the user names or numbers, or else all."""
    if sheet is None:
        return names
    if name := find_name(sheet, names):
        return [name]
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return [names[int(sheet) - 1]]
    message = _("{path} has no sheet {name!r}.").format(path=path, name=sheet)
    raise FitlineError(f"{message} {suggestion(sheet, names)}")
