"""One row that a person typed: NAME=VALUE, an answer at a prompt, a form or a dict."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from numbers import Real

import numpy as np

from fitline.errors import FitlineError, listing, suggestion
from fitline.io.batch import NO_VALUE_WORDS, Batch, Column, Levels, date_years, level_key
from fitline.io.forking import check_not_forked
from fitline.io.names import find_name, holds_piece, locate, well_formed
from fitline.messages import _
from fitline.spelling import Unknown

ISO_DAY = re.compile(r"(?:19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}")
PLAIN_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def read_values(
    columns: Sequence[Column], values: Mapping[str, object], *, strict: bool = True
) -> Batch:
    """Return a batch of one row, read as the file's cells were.

    If `strict`, an unknown name, an absent column and a typo are errors; if not, the first is
    passed over, the second is a gap, and the third is unreadable.
    """
    fields = {column.name: locate(column, values) for column in columns}
    if strict:
        _check_names(columns, values, fields)
    batch = Batch(0, 1)
    for column in columns:
        field = fields[column.name]
        value = None if field is None else values[field]
        if holds_piece(field or "", column) or not _read_plain(value, column, batch):
            _read_cell(value, field or column.name, column, batch)
        if strict and column.name in batch.unreadable:
            raise _typo(field or column.name, value, column)
    if strict:
        _check_compounds(columns, values, fields, batch)
    return batch


def _check_compounds(
    columns: Sequence[Column],
    values: Mapping[str, object],
    fields: dict[str, str | None],
    batch: Batch,
) -> None:
    """Refuse a compound value that shows none of its numbers. It may lack some."""
    pieces: dict[str, list[Column]] = {}
    for column in columns:
        if column.piece and column.kind == "number":
            pieces.setdefault(fields[column.name] or "", []).append(column)
    for field, found in pieces.items():
        given = level_key(str(values[field])) not in NO_VALUE_WORDS
        if given and all(np.isnan(batch.numbers[column.name][0]) for column in found):
            raise FitlineError(
                _(
                    "{name!r} holds several facts, and {value!r} shows none of them. "
                    "Write it as the file does, or give {names} each as a number."
                ),
                name=field,
                value=values[field],
                names=listing(c.name for c in found),
            )


def _check_names(
    columns: Sequence[Column], values: Mapping[str, object], fields: dict[str, str | None]
) -> None:
    known = dict.fromkeys(n for column in columns for n in (column.origin, column.name))
    for name in values:
        if not find_name(name, known):
            message = _("The model has no column {name!r}.").format(name=name)
            raise FitlineError(f"{message} {suggestion(name, known)}")
    if absent := [column.origin for column in columns if fields[column.name] is None]:
        raise FitlineError(
            _("No value was given for {names}. Give each one, as {unknown} if it is not known."),
            names=listing(dict.fromkeys(absent)),
            unknown=Unknown(absent[0]),
        )


def _read_plain(value: object, column: Column, batch: Batch) -> bool:
    """Read what needs no parser, and say whether this was such a value."""
    if column.kind in ("category", "text"):
        text = "" if value is None else well_formed(str(value))
        batch.levels[column.name] = (
            Levels(np.zeros(1, np.int32), [key], [column.label(text)])
            if (key := column.key(text))
            else Levels(np.array([-1], np.int32), [], [])
        )
        return True
    if isinstance(value, Real) and column.kind == "number":
        number = float(value)
    elif (text := str(value).strip().casefold()) in NO_VALUE_WORDS:
        number = math.nan
    elif column.kind == "number" and PLAIN_NUMBER.fullmatch(text) and not _points_group(column):
        number = float(text)
    elif column.kind == "date" and (day := _iso_day(text)):
        number = date_years(day)
    else:
        return False
    batch.numbers[column.name] = column.without_codes(np.array([number]))
    return True


def _iso_day(text: str) -> date | None:
    """Read 2024-01-31, on which the general parser would spend milliseconds."""
    try:
        return date.fromisoformat(text) if ISO_DAY.fullmatch(text) else None
    except ValueError:
        return None


def _points_group(column: Column) -> bool:
    return column.grouped and column.decimal == ","


def _read_cell(value: object, field: str, column: Column, batch: Batch) -> None:
    import polars as pl

    from fitline.io.cells.parsing import Reader, parse_frame

    check_not_forked()
    text = None if value is None else str(value).encode(errors="replace").decode()
    frame = pl.DataFrame({field: [text]}, {field: pl.String})
    reader = Reader(field, replace(column, decimal=column.decimal or "."))
    read = parse_frame(frame, {column.name: reader})
    batch.numbers |= read.numbers
    batch.levels |= read.levels
    batch.unreadable |= read.unreadable


def _typo(name: str, value: object, column: Column) -> FitlineError:
    if column.kind == "date":
        message = _("{value!r} is not a date, which {name!r} needs. Write it as 2024-01-31.")
    elif column.unit:
        message = _(
            "{value!r} is not a number of {unit}, which {name!r} needs. Check it for a typo."
        )
    else:
        message = _("{value!r} is not a plain number, which {name!r} needs. Check it for a typo.")
    return FitlineError(message, value=str(value), name=name, unit=column.unit)
