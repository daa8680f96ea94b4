"""Inferring a table's column types from some of its rows: its first ones, or a sample of all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from fitline.io.batch import Column
from fitline.io.cells.distinct import is_gap, tidy
from fitline.io.hashing import row_sums
from fitline.io.names import find_name, no_such_column
from fitline.io.part import Part, trusted, whole_columns
from fitline.io.sampling import RowSampler, sample_rows, stacked
from fitline.io.schema.declared import with_declared_pieces
from fitline.io.schema.kinds import settle_columns
from fitline.io.schema.sampled import Sampled

MAX_OPEN_PARTS = 20  # of more, each is opened again when its turn comes: a workbook is held whole


def first_rows(parts: Sequence[Part]) -> tuple[pl.DataFrame, bool]:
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


def _shared_names(parts: Sequence[Part]) -> list[str]:
    """As the first part spells them."""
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
    if frame.columns == names:
        return frame
    fields = {name: field for name in names if (field := find_name(name, frame.columns))}
    return pl.DataFrame({name: frame.get_column(field) for name, field in fields.items()})


def sample_as_spelled(parts: Sequence[Part], names: list[str], size: int) -> RowSampler:
    """A pass that only draws the sample. It parses nothing, so no wrong guess can stop it."""
    sampler = RowSampler(size)
    for frame in _frames(parts, names):
        hashes = (sampler.hashed(cells.name, cells).hashes for cells in frame)
        sampler.add(frame, sum(hashes, row_sums(frame.height)))
    return sampler.thinned()


def lost_spellings(
    sampler: RowSampler, guessed: dict[str, Column], settled: dict[str, Column]
) -> bool:
    """Whether it may matter that a pass turned text into floats, so that 1.250 became 1.25."""
    if any(settled.get(name, old).decimal != old.decimal for name, old in guessed.items()):
        return True
    texts = (
        cells for name in sampler.mixed if (cells := sampler.runs[0].frame[name]).dtype == pl.String
    )
    words = (cells.filter(cells.cast(pl.Float64, strict=False).is_null()) for cells in texts)
    return not all(is_gap(tidy(cells.drop_nulls().unique())).all() for cells in words)


def _frames(parts: Sequence[Part], names: list[str]) -> Iterator[pl.DataFrame]:
    for part in parts:
        chunks = part.chunks(part.source.names)
        yield from (_renamed(trusted(chunk), names) for chunk in chunks if chunk.frame.height)
        if part is not parts[0]:
            part.forget()


def settle(parts: Sequence[Part], rows: pl.DataFrame, thorough: bool) -> dict[str, Column]:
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
