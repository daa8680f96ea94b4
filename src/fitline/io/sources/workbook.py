"""Excel workbooks. Sheets that share a header are one table."""

from pathlib import Path

import numpy as np
import polars as pl

from fitline.errors import FitlineError
from fitline.io.names import check_width, find_name, name_key
from fitline.io.notes import Note, merge_notes
from fitline.io.sources.frames import HeldFrame
from fitline.io.sources.header import TOP_ROWS, check_header_row, find_layout
from fitline.io.sources.page import Chunk, Trimmer
from fitline.io.sources.sheet import Sheet
from fitline.messages import _
from fitline.settings import Settings


def open_workbook(path: Path, settings: Settings, zipped: bool) -> HeldFrame:
    if zipped:
        from fitline.io.sources.xlsx import xlsx_sheets as read_sheets
    else:
        from fitline.io.sources.xls import xls_sheets as read_sheets

    sheets = list(read_sheets(path, settings.sheet))
    tables = {sheet.name: table for sheet in sheets if (table := _table(path, sheet, settings))}
    check_header_row(path, settings, found=bool(tables))
    if not tables:
        raise FitlineError(_("{path} is empty. Save the table in it first.").format(path=path))
    groups: dict[frozenset[str], list[str]] = {}
    for name, table in tables.items():
        groups.setdefault(frozenset(map(name_key, table.names)), []).append(name)
    asked = {name_key(name) for name in (settings.target or "", *(settings.features or ()))}

    def rank(keys: frozenset[str]) -> tuple[int, int]:
        rows = sum(tables[name].frame.height for name in groups[keys])
        return len(asked & keys), rows * len(keys)

    chosen = groups[max(groups, key=rank)]
    notes = [Note("sheets", len(chosen), names=tuple(chosen))] * (len(chosen) > 1)
    if others := tuple(name for name in tables if name not in chosen):
        notes.append(Note("other_sheets", len(others), names=others))
    if hidden := tuple(sheet.name for sheet in sheets if sheet.hidden):
        notes.append(Note("hidden_sheets", len(hidden), names=hidden))
    return _joined([tables[name] for name in chosen], notes)


def _joined(tables: list[HeldFrame], notes: list[Note]) -> HeldFrame:
    names, own = tables[0].names, []
    frames: list[pl.DataFrame] = []
    for table in tables:
        own += [note.shifted(sum(frame.height for frame in frames)) for note in table.notes]
        frames.append(
            pl.DataFrame([table.frame[find_name(n, table.names) or n].alias(n) for n in names])
        )
    masks = [np.zeros(t.frame.height, bool) if t.broken is None else t.broken for t in tables]
    broken = np.concatenate(masks)
    return HeldFrame(
        pl.concat(frames),
        merge_notes(own + notes),
        tables[0].header_row,
        broken if broken.any() else None,
    )


def _table(path: Path, sheet: Sheet, settings: Settings) -> HeldFrame | None:
    check_width(str(path), len(sheet.columns))
    columns = {n: cells for n, cells in sheet.shown().items() if cells.null_count() < len(cells)}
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
    if stored := [
        n for n in sheet.look.percents if find_name(names.get(n, ""), settings.stored_percents)
    ]:
        columns = sheet.shown(stored)
    page = pl.DataFrame({name: columns[n] for n, name in names.items()}).slice(above + layout.skip)
    notes = (
        *layout.notes,
        *[Note("hidden_rows", sheet.look.hidden_rows)] * bool(sheet.look.hidden_rows),
    )
    frame, _done, notes, broken = Trimmer(layout, None, settings).trim(
        Chunk(page, notes=notes), True, {}
    )
    # A title that is wider than the table leaves columns with no name and no cells.
    headings = layout.header or [""] * frame.width
    used = [
        c for c, heading in zip(frame, headings, strict=True) if heading or c.null_count() < len(c)
    ]
    line = None if layout.header_index is None else above + layout.header_index + 1
    return HeldFrame(pl.DataFrame(used), notes, line, broken)
