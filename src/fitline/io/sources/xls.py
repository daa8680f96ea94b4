"""How the sheets of an .xls file look. That is the format of Excel before 2007."""

import io
from pathlib import Path

import xlrd

from fitline.io.sources.sheet import MAX_BYTES, MAX_CELLS, Look, format_kind, too_large


def open_xls(path: Path) -> tuple[bytes, dict[str, Look]]:
    """Return the workbook for the reader of its values, and each sheet's look by its name."""
    if path.stat().st_size > MAX_BYTES:
        raise too_large(path)
    book = xlrd.open_workbook(path, logfile=io.StringIO(), ragged_rows=True, formatting_info=True)
    if sum(page.nrows * page.ncols for page in book.sheets()) > MAX_CELLS:
        raise too_large(path)
    codes = {key: one.format_str or "" for key, one in book.format_map.items()}
    kinds = [format_kind(codes.get(style.format_key, "")) for style in book.xf_list]
    looks = {}
    for page in book.sheets():
        merged = [(left, top, bottom) for top, bottom, left, _right in page.merged_cells]
        hidden = sum(row.hidden for row in page.rowinfo_map.values())
        looks[page.name] = look = Look(merged, hidden_rows=hidden)
        for row, cells in enumerate(page.get_rows() if any(kinds) else ()):
            for column, cell in enumerate(cells):
                if isinstance(cell.value, float) and (kind := kinds[cell.xf_index]):
                    look.add(kind, column, row, cell.value)
    return path.read_bytes(), looks
