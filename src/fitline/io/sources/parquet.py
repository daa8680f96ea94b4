"""Parquet files, with the columns that their folders' names hold and the index that pandas left."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from fitline.io.names import unique_names
from fitline.io.sources.frames import DATE_INDEX, plain_frame
from fitline.io.sources.page import Chunk

PARQUET_CELLS = 1 << 22  # read at a time
PARTITION = re.compile(r"[^=]+=.*")  # a folder such as city=east
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


@dataclass(frozen=True)
class ParquetRows:
    path: Path
    stored: dict[str, str]  # by each column's name, the file's own spelling of it
    partition: dict[str, str | None]  # the columns that have one value in the whole file
    index: tuple[str, ...]
    start: int
    stop: int
    separator = encoding = header_row = None

    @property
    def names(self) -> list[str]:
        return [*self.stored, *self.partition]

    def chunks(self, fields: Collection[str], floats: Collection[str] = ()) -> Iterator[Chunk]:
        # With no column of its own, a frame would have no rows.
        wanted = {name: stored for name, stored in self.stored.items() if name in fields}
        wanted = wanted or dict(list(self.stored.items())[:1])
        scan = pl.scan_parquet(self.path, glob=False).select(pl.selectors.by_name(wanted.values()))
        added = [pl.lit(value, pl.String).alias(name) for name, value in self.partition.items()]
        step = max(PARQUET_CELLS // max(len(wanted), 4), 1000)
        for start in range(self.start, max(self.stop, 1), step):
            frame = scan.slice(start, min(step, self.stop - start)).collect()
            done = (start + frame.height - self.start) / max(self.stop - self.start, 1)
            yield Chunk(plain_frame(zip(wanted, frame, strict=True)).with_columns(added), done)


def open_parquet(path: Path, rows: tuple[int, int] | None) -> ParquetRows:
    """Open the file, or the run of `rows` in it. An unnamed index is read only if it has dates."""
    scan = pl.scan_parquet(path, glob=False)
    schema = scan.collect_schema()
    index = _stored_index(path)
    spelled = {name: name for name in schema if not UNNAMED_INDEX.fullmatch(name)}
    for name in index:
        if name not in spelled and schema.get(name) in (pl.Date, pl.Datetime):
            spelled.setdefault(DATE_INDEX, name)
    stored = dict(zip(unique_names(spelled), spelled.values(), strict=True))
    return ParquetRows(
        path,
        stored,
        {name: value for name, value in _partition(path).items() if name not in stored},
        tuple(name for name, own in stored.items() if own in index),
        *rows or (0, scan.select(pl.len()).collect().item()),
    )


def _stored_index(path: Path) -> list[str]:
    try:
        columns = json.loads(pl.read_parquet_metadata(path)["pandas"])["index_columns"]
        return [name for name in columns if isinstance(name, str)]  # a range is not stored
    except (KeyError, TypeError, ValueError):  # pandas did not write it
        return []


def _partition(path: Path) -> dict[str, str | None]:
    folders = takewhile(PARTITION.fullmatch, (folder.name for folder in path.absolute().parents))
    pairs = [folder.split("=", 1) for folder in folders][::-1]
    names = unique_names(unquote(name) for name, _value in pairs)
    values = (None if value == NO_VALUE else unquote(value) for _name, value in pairs)
    return dict(zip(names, values, strict=True))


def parquet_files(folder: Path) -> list[Path]:
    """List a table's files as Dask, Spark and pandas write one, in partition folders or not."""
    inner = sorted(p for p in folder.iterdir() if PARTITION.fullmatch(p.name) and p.is_dir())
    return [*sorted(folder.glob("*.parquet")), *(f for p in inner for f in parquet_files(p))]
