"""Inferring a table's column types from some of its rows: its first ones, or a sample of all."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from fitline.io.batch import Column
from fitline.io.names import find_name, no_such_column
from fitline.io.part import TablePart, trusted, whole_columns
from fitline.io.sampling import sample_rows, stacked
from fitline.io.schema.declared import with_declared_pieces
from fitline.io.schema.kinds import settle_columns
from fitline.io.schema.sampled import Sampled

MAX_OPEN_PARTS = 20  # of more, each is opened again when its turn comes: a workbook is held whole


def first_rows(parts: Sequence[TablePart]) -> tuple[pl.DataFrame, bool]:
    """The opening rows, with the columns that all parts have, and whether they are all the rows."""
    frames: list[pl.DataFrame] = []
    names = _shared_names(parts)
    for index, part in enumerate(parts):
        head, whole = part.head
        if head.frame.height:
            frames.append(_renamed(trusted(head), names))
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


def _renamed(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    own = dict.fromkeys(frame.columns)
    return pl.DataFrame({name: frame.get_column(find_name(name, own) or name) for name in names})


def settle(parts: Sequence[TablePart], rows: pl.DataFrame, thorough: bool) -> dict[str, Column]:
    """The columns that these rows show.

    If `thorough`, every decimal mark that the rows leave open is looked for in the whole table.
    """
    separator, settings = parts[0].source.separator, parts[0].settings
    sampled = Sampled(rows, separator, settings, partial(whole_columns, parts), thorough=thorough)
    columns = with_declared_pieces(settle_columns(sampled), settings, parts[0].name)
    for name in columns.keys() & parts[0].index:
        if columns[name].kind != "date" and name not in sampled.declared:
            columns[name] = replace(columns[name], tag="index")
    return columns
