"""Tables that a page offers to download."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path, PurePath

from fastapi import Request, Response

from fitline.web.pages import download
from fitline.web.shelf import shelf_of
from fitline.web.upload import Upload

MEDIA_TYPES = {
    ".csv": "text/csv",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def ending_like(source: Upload) -> str:
    """A workbook for a workbook, and CSV for anything else."""
    return ".xlsx" if PurePath(source.name).suffix.lower() in (".xls", ".xlsx") else ".csv"


def table_file(request: Request, name: str, save: Callable[[Path], None]) -> Response:
    file = shelf_of(request).store(name, BytesIO())
    with file.named():
        save(file.path)
    return download(file.path.read_bytes(), name, MEDIA_TYPES[file.path.suffix])
