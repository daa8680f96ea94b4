"""How the sheets of an .xlsx file look, and whether they fit in memory."""

import io
import re
import zipfile
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from fitline.io.sources.sheet import (
    MAX_BYTES,
    MAX_CELLS,
    Look,
    format_kind,
    too_large,
)

BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"} | dict.fromkeys(
    ["18", "19", "20", "21", "45", "46", "47"], "h:mm"
)
PLACE = rb"([A-Z]{1,3})([0-9]{1,7})"
# A row with its number; or a cell with its column, its style and the number that it holds, perhaps
# from a formula.
TAG = re.compile(
    rb'<(?:\w+:)?(?:(row)\b(?:[^>]* r="([0-9]{1,7})")?'
    rb'|c(?=[\s/>])(?=(?:[^>]* r="([A-Z]{1,3}))?)(?:(?=[^>]* s="([0-9]+)")(?![^>]* t="[^n])[^>/]*>'
    rb"(?:\s*<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</[^>]*>))?"
    rb"\s*<(?:\w+:)?v>(-?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]{1,2})?)<)?)"
)
ERROR = re.compile(rb"v>#(?:[A-Z]+!|GETTING_DATA)<")


def open_xlsx(path: Path) -> tuple[bytes, dict[str, Look]]:
    """Return the workbook for the reader of its values, and each sheet's look by its name."""
    with zipfile.ZipFile(path) as archive:
        _check_size(path, archive)
        members, formats = _sheet_members(archive), _special_formats(archive)
        looks = {name: _look(archive.read(member), formats) for name, member in members.items()}
        return _with_old_errors(archive), looks


def _with_old_errors(archive: zipfile.ZipFile) -> bytes:
    """Return the workbook with #N/A for each error: the reader stops at new ones like #SPILL!."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as copy:
        for member in set(archive.namelist()):
            copy.writestr(member, ERROR.sub(b"v>#N/A<", archive.read(member)))
    return packed.getvalue()


def _elements(archive: zipfile.ZipFile, member: str, path: str) -> list[ElementTree.Element]:
    if member not in archive.namelist():  # as in .ods and .xlsb files
        return []
    return ElementTree.fromstring(archive.read(member)).findall(path)


def _sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return where in the archive each sheet is."""
    links = _elements(archive, "xl/_rels/workbook.xml.rels", "{*}Relationship")
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    members = {}
    for sheet in _elements(archive, "xl/workbook.xml", "{*}sheets/{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        member = "xl/" + targets.get(link, "").lstrip("/").removeprefix("xl/")
        if member in archive.namelist():
            members[sheet.get("name", "")] = member
    return members


def _special_formats(archive: zipfile.ZipFile) -> dict[bytes, str]:
    """Find the cell styles that show a percentage or a duration, by their numbers."""
    own = _elements(archive, "xl/styles.xml", "{*}numFmts/{*}numFmt")
    codes = BUILT_IN_FORMATS | {one.get("numFmtId", ""): one.get("formatCode", "") for one in own}
    styles = _elements(archive, "xl/styles.xml", "{*}cellXfs/{*}xf")
    kinds = (format_kind(codes.get(style.get("numFmtId", ""), "")) for style in styles)
    return {b"%d" % number: kind for number, kind in enumerate(kinds) if kind}


def _look(xml: bytes, formats: dict[bytes, str]) -> Look:
    look = Look(hidden_rows=len(re.findall(rb'row [^>]*hidden="(?:1|true)"', xml)))
    for left, top, _right, bottom in re.findall(rb'mergeCell ref="%b:%b"' % (PLACE, PLACE), xml):
        look.merged.append((_column_index(left), int(top) - 1, int(bottom)))
    # A row or a cell that states no place of its own follows the one before it.
    row = column = -1
    for is_row, number, letters, style, value in (
        map(re.Match.groups, TAG.finditer(xml)) if formats else ()
    ):
        if is_row:
            row, column = int(number or row + 2) - 1, -1
        else:
            column = _column_index(letters) if letters else column + 1
            if value and style in formats:
                look.add(formats[style], column, row, float(value))
    return look


@cache
def _column_index(letters: bytes) -> int:
    return sum((code - 64) * 26**n for n, code in enumerate(letters[::-1])) - 1


def _check_size(path: Path, archive: zipfile.ZipFile) -> None:
    """Refuse a workbook that would fill the memory, before the reader lays out its grid."""
    members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_BYTES:
        raise too_large(path)
    shared = [m for m in members if m.filename.lower().endswith("sharedstrings.xml")]
    lengths = [len(text) for m in shared for text in archive.read(m).split(b"</si>")]
    cells = text = 0
    for member in members:
        with archive.open(member) as stream:
            spanned, copied = _demands(stream, lengths)
        cells, text = cells + spanned, text + copied
        if cells > MAX_CELLS or text > 2 * MAX_BYTES:
            raise too_large(path)


def _demands(sheet: IO[bytes], lengths: list[int]) -> tuple[int, int]:
    """Return how many cells a sheet's rectangle has, and the bytes of shared text in them."""
    columns, rows, copied = {b""}, 0, 0
    while block := sheet.read(1 << 22):
        # Only cells that hold something count: formats often run to the sheet's edge.
        found = re.findall(rb' r="%b"[^>/]*>' % PLACE, block)
        if found:
            columns.update(map(itemgetter(0), found))
            rows = max(rows, *map(int, set(map(itemgetter(1), found))))
        used = map(int, re.findall(rb't="s"[^>]*><v>([0-9]{1,9})<', block))
        copied += sum(lengths[index] for index in used if index < len(lengths))
    return rows * (max(map(_column_index, columns)) + 1), copied
