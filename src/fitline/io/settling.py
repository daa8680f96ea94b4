"""Inferring a table's column types from some of its rows: its first ones, or a sample of all."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from fitline.io.batch import Column
from fitline.io.names import find_name, no_such_column
from fitline.io.part import TablePart
from fitline.io.sampling import sample_rows, stacked
from fitline.io.schema.declared import with_declared_pieces
from fitline.io.schema.kinds import settle_columns
from fitline.io.schema.sampled import Sampled
from fitline.io.sources.frames import in_columns

MAX_OPEN_PARTS = 20  # of more, each is opened again when its turn comes: a workbook is held whole


def first_rows(parts: Sequence[TablePart]) -> tuple[pl.DataFrame, bool]:
    """The opening rows, with the columns that all parts have, and whether they are all the rows."""
    frames: list[pl.DataFrame] = []
    names = _shared_names(parts)
    for index, part in enumerate(parts):
        head, whole = part.head
        if head.frame.height:
            frames.append(in_columns(head.trusted, names))
        if not whole or sum(map(len, frames)) > sample_rows(len(names)):
            return stacked(frames), whole and index == len(parts) - 1
    return stacked(frames) if frames else pl.DataFrame(), True


def _shared_names(parts: Sequence[TablePart]) -> list[str]:
    """The names of the columns that every part has, as the first part spells them."""
    names = parts[0].source.names
    for part in parts[1:]:
        own = dict.fromkeys(part.source.names)
        if not (shared := [name for name in names if find_name(name, own)]):
            raise no_such_column(part.name, names[0], own, part.source.encoding)
        if len(parts) > MAX_OPEN_PARTS:
            part.forget()
        names = shared
    return names


def settle(
    parts: Sequence[TablePart], rows: pl.DataFrame, with_numbers: Collection[str] = ()
) -> dict[str, Column]:
    """The columns that these rows show. An empty one is text, unless it is `with_numbers`."""
    settings = parts[0].settings
    sampled = Sampled(rows, parts[0].source.separator, settings, with_numbers)
    columns = with_declared_pieces(settle_columns(sampled), settings, parts[0].name)
    for name in columns.keys() & parts[0].source.index:
        if columns[name].kind != "date" and name not in sampled.declared:
            columns[name] = replace(columns[name], tag="index")
    return columns
