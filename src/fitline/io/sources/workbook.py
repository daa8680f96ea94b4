"""Excel workbooks. Sheets that share a header are one table."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from fitline.errors import FitlineError, suggestion
from fitline.io.names import check_width, find_name, name_key
from fitline.io.notes import Note, merge_notes
from fitline.io.sources.frames import HeldFrame
from fitline.io.sources.page import TOP_ROWS, Chunk, find_layout, trim
from fitline.messages import _
from fitline.settings import Settings

MAX_BYTES = 200 << 20  # unpacked
MAX_CELLS = 5_000_000  # in the rectangles that the sheets' cells span


def open_workbook(path: Path, settings: Settings, zipped: bool) -> HeldFrame:
    pages = dict((_xlsx_pages if zipped else _xls_pages)(path, settings.sheet))
    tables = {name: t for name, page in pages.items() if (t := _table(path, page, settings))}
    if not tables:
        raise FitlineError(_("{path} is empty. Save the table in it first.").format(path=path))
    groups: dict[frozenset[str], list[str]] = {}
    for name, table in tables.items():
        groups.setdefault(frozenset(map(name_key, table.frame.columns)), []).append(name)

    def claim(keys: frozenset[str]) -> tuple[bool, int]:
        cells = sum(tables[name].frame.height for name in groups[keys]) * len(keys)
        return name_key(settings.target or "") in keys, cells

    chosen = groups[max(groups, key=claim)]
    names = tables[chosen[0]].frame.columns
    frames = [tables[sheet].frame for sheet in chosen]
    frames = [f.select(f[find_name(n, f.columns) or n].alias(n) for n in names) for f in frames]
    notes = [note for sheet in chosen for note in tables[sheet].notes]
    if len(chosen) > 1:
        notes.append(Note("sheets", len(chosen), names=tuple(chosen)))
    if others := tuple(name for name in tables if name not in chosen):
        notes.append(Note("other_sheets", len(others), names=others))
    return HeldFrame(pl.concat(frames), merge_notes(notes))


def _table(path: Path, page: pl.DataFrame, settings: Settings) -> Chunk | None:
    check_width(str(path), page.width)
    page = pl.DataFrame([cells for cells in page if cells.null_count() < page.height])
    rows = [[cell or "" for cell in row] for row in page.head(TOP_ROWS).rows()]
    if not any(cell.strip() for row in rows for cell in row):
        return None
    layout = find_layout(rows, settings)
    page.columns = layout.names
    return trim(Chunk(page.slice(layout.skip), notes=layout.notes), layout.header, True, {})


def _spelled(numbers: pl.Series) -> pl.Series:
    """Stored numbers as text that keeps every digit and that no decimal mark can misread."""
    text = numbers.cast(pl.String).str.strip_suffix(".0")
    return text.str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")


def _wanted(path: Path, names: list[str], sheet: str | None) -> list[str]:
    if sheet is None:
        return names
    if name := find_name(sheet, names):
        return [name]
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return [names[int(sheet) - 1]]
    message = _("{path} has no sheet {name!r}.").format(path=path, name=sheet)
    raise FitlineError(f"{message} {suggestion(sheet, names)}")


def _xlsx_pages(path: Path, sheet: str | None) -> Iterator[tuple[str, pl.DataFrame]]:
    import fastexcel

    try:
        _check_size(path)
        book = fastexcel.read_excel(path.read_bytes())
        for name in _wanted(path, book.sheet_names, sheet):
            yield name, _xlsx_page(book, name)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise _damaged(path) from error


def _xlsx_page(book: Any, name: str) -> pl.DataFrame:
    """Every cell as text. The reader rounds numbers to nine decimals when it makes them text."""

    def read(kind: str) -> pl.DataFrame:
        page: pl.DataFrame = book.load_sheet(name, header_row=None, dtypes=kind).to_polars()
        return page

    texts, floats, flags = read("string"), read("float"), None
    columns = []
    for index, cells in enumerate(texts):
        stored = cells.str.contains(r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?$").fill_null(False)
        if cells.str.contains(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$").any():
            # Was 1.234 typed as text, perhaps for 1234? Only a stored number has a truth value.
            flags = read("boolean") if flags is None else flags
            stored &= flags.to_series(index).is_not_null()
        columns.append(_spelled(floats.to_series(index)).zip_with(stored, cells).alias(cells.name))
    return pl.DataFrame(columns)


def _check_size(path: Path) -> None:
    """Refuse a workbook that would fill the memory, before the reader lays out its grid."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_BYTES:
            raise _too_large(path)
        shared = [m for m in members if m.filename.lower().endswith("sharedstrings.xml")]
        lengths = [len(text) for m in shared for text in archive.read(m).split(b"</si>")]
        cells = text = 0
        for member in members:
            with archive.open(member) as stream:
                spanned, copied = _demands(stream, lengths)
            cells, text = cells + spanned, text + copied
            if cells > MAX_CELLS or text > 2 * MAX_BYTES:
                raise _too_large(path)


def _demands(sheet: IO[bytes], lengths: list[int]) -> tuple[int, int]:
    """The cells in the rectangle that a sheet spans, and the bytes of shared text that it uses."""
    columns, rows, copied = {b""}, 0, 0
    while block := sheet.read(1 << 22):
        # Only cells that hold something count: formats often run to the sheet's edge.
        found = re.findall(rb' r="([A-Z]{1,3})([0-9]{1,7})"[^>/]*>', block)
        columns.update(letters for letters, _row in found)
        rows = max(rows, max((int(row) for _letters, row in found), default=0))
        used = map(int, re.findall(rb't="s"[^>]*><v>([0-9]{1,9})<', block))
        copied += sum(lengths[index] for index in used if index < len(lengths))
    last = max(columns, key=lambda letters: (len(letters), letters))
    return rows * sum((code - 64) * 26**n for n, code in enumerate(last[::-1])), copied


def _xls_pages(path: Path, sheet: str | None) -> Iterator[tuple[str, pl.DataFrame]]:
    import xlrd

    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    try:
        book = xlrd.open_workbook(path, logfile=io.StringIO(), on_demand=True, ragged_rows=True)
        cells = 0
        for name in _wanted(path, book.sheet_names(), sheet):
            page = book.sheet_by_name(name)
            if (cells := cells + page.nrows * page.ncols) > MAX_CELLS:
                raise _too_large(path)
            rows = [row + [None] * (page.ncols - len(row)) for row in page.get_rows()]
            columns = zip(*rows, strict=True)
            yield name, pl.DataFrame({str(n): _xls_cells(c, book) for n, c in enumerate(columns)})
    except FitlineError:
        raise
    except Exception as error:  # xlrd lets whatever a damaged file causes escape
        raise _damaged(path) from error


def _xls_cells(cells: tuple[Any, ...], book: Any) -> pl.Series:
    import xlrd

    def text(cell: Any) -> str | None:
        if cell is None:
            return None
        if cell.ctype == xlrd.XL_CELL_DATE:
            return str(xlrd.xldate_as_datetime(cell.value, book.datemode))
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code[cell.value])
        return str(cell.value) or None

    stored = [cell.value if cell and cell.ctype == xlrd.XL_CELL_NUMBER else None for cell in cells]
    texts = pl.Series([text(cell) for cell in cells], dtype=pl.String)
    return _spelled(pl.Series(stored, dtype=pl.Float64)).fill_null(texts)


def _damaged(path: Path) -> FitlineError:
    return FitlineError(
        _(
            "{path} is not a workbook that can be opened: it is damaged, protected by a password, "
            "or another kind of archive. Unpack it, or save it again as .xlsx or CSV."
        ).format(path=path)
    )


def _too_large(path: Path) -> FitlineError:
    return FitlineError(
        _(
            "{path} is past the limits for a workbook, {size} MB unpacked and {cells:,} cells. "
            "Save the sheet as CSV, which may be of any size."
        ).format(path=path, size=MAX_BYTES >> 20, cells=MAX_CELLS)
    )
