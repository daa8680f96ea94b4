"""From what the user names (a path, a pattern, several paths) to things that yield rows."""

import atexit
import glob
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
import polars as pl

from fitline.errors import FitlineError, cause, suggestion
from fitline.io.sources.delimited import DelimitedFile, open_delimited
from fitline.io.sources.frames import HeldFrame, held_frame
from fitline.io.sources.parquet import ParquetRows, open_parquet, parquet_files
from fitline.io.sources.statistical import open_statistical
from fitline.messages import _
from fitline.output import check_input
from fitline.settings import Settings
from fitline.spelling import Option

PART_ROWS = 3_000_000  # of a Parquet file, that one task of a cluster reads
PARQUET = b"PAR1"  # how such a file starts
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how .xlsx and .xls files start


# Each has the columns' `names`, and its `chunks(fields, floats)` yields rows with at least the
# columns `fields`, of which it may parse `floats` on the way. Where they apply, it also has a
# `separator`, an `encoding`, a `header_row` that counts from 1, and the columns that were a pandas
# frame's `index`.
Source = DelimitedFile | HeldFrame | ParquetRows


@dataclass(frozen=True)
class File:
    """A file as it was when first seen. It is opened only when its turn comes."""

    path: Path
    size: int
    modified: int
    rows: tuple[int, int] | None = None  # a part of a Parquet file

    @classmethod
    def at(cls, path: Path) -> "File":
        check_input(path)
        with reading(path):
            if not path.is_file():
                path = _spooled(path)
            status = path.stat()
        return cls(path, status.st_size, status.st_mtime_ns)

    def check_unchanged(self) -> None:
        if replace(File.at(self.path), rows=self.rows) != self:
            raise FitlineError(
                _(
                    "{path} changed while it was being read. Run this again once nothing is "
                    "writing to it."
                ),
                path=self.path,
            )

    def sheet_names(self) -> list[str]:
        """Return what `sheet` may name, which is nothing unless this is a workbook."""
        from fitline.io.sources.workbook import sheet_names

        return sheet_names(self.path) if self._magic() in WORKBOOKS else []

    def open(self, settings: Settings) -> Source:
        with reading(self.path):
            magic = self._magic()
            is_workbook = magic in WORKBOOKS
            if settings.sheet is not None and not is_workbook:
                raise FitlineError(
                    _("{path} is not a workbook, so it has no sheets. Leave out {sheet}."),
                    path=self.path,
                    sheet=Option("sheet"),
                )
            if magic == PARQUET:
                return open_parquet(self.path, self.rows)
            if is_workbook and self.path.suffix.lower() == ".npz":
                return held_frame(_arrays(self.path))
            if is_workbook:
                from fitline.io.sources.workbook import open_workbook

                return open_workbook(self.path, settings)
            if magic in (b"$FL2", b"$FL3", b"<sta") or self.path.suffix.lower() == ".dta":
                return open_statistical(self.path, settings, spss=magic.startswith(b"$"))
            return open_delimited(self.path, settings)

    def parts(self) -> list["File"]:
        """Return the file in runs of rows that can be read apart, which only Parquet has."""
        if self._magic() != PARQUET:
            return [self]
        with reading(self.path):
            whole = open_parquet(self.path, self.rows)
        starts = range(whole.start, max(whole.stop, 1), PART_ROWS)
        return [replace(self, rows=(at, min(at + PART_ROWS, whole.stop))) for at in starts]

    def _magic(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(4)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what the system or the Parquet reader raises into a message about this file."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        reason = cause(error).partition("\n")[0]
        raise FitlineError(
            _("Cannot read {path}: {reason}. Check that it is whole and yours to read."),
            path=path,
            reason=reason,
        ) from error


def _spooled(pipe: Path) -> Path:
    """Copy what comes through a pipe to a file, because a fit reads its rows more than once."""
    with tempfile.NamedTemporaryFile(delete=False) as empty:
        copy = Path(empty.name)
    atexit.register(copy.unlink, missing_ok=True)
    done: Future[None] = Future()

    def spool() -> None:
        try:
            with pipe.open("rb", buffering=0) as stream, copy.open("wb") as file:
                shutil.copyfileobj(stream, file)
            done.set_result(None)
        except OSError as error:
            done.set_exception(error)

    # Polars has the system resume a read that Ctrl-C interrupts, so this thread must not read.
    Thread(target=spool, daemon=True).start()
    while wait([done], timeout=0.1).not_done:
        pass
    done.result()
    return copy


def _arrays(path: Path) -> dict[str, Any]:
    """Return the arrays x and y of a .npz file as the columns x1, x2, … and y."""
    try:
        with np.load(path, allow_pickle=False) as saved:
            arrays = {name.lower(): saved[name] for name in saved if name.lower() in ("x", "y")}
        x = arrays.pop("x")
        columns = x.reshape(len(x), -1).T
    except (KeyError, ValueError, TypeError, MemoryError, zipfile.BadZipFile) as error:
        raise FitlineError(
            _("{path} must hold arrays of numbers named x and y: np.savez(path, x=X, y=y)."),
            path=path,
        ) from error
    return {f"x{n}": values for n, values in enumerate(columns, 1)} | arrays


def named_paths(data: Any) -> Sequence[str | os.PathLike[str]]:
    """Return the paths or patterns that `data` is, or none if it is something else."""
    items = data if isinstance(data, list | tuple) else [data]
    return items if all(isinstance(item, str | os.PathLike) for item in items) else []


def find_files(pattern: str | os.PathLike[str]) -> list[File]:
    name = os.path.expanduser(pattern)  # noqa: PTH111 (os.path never raises, whatever the name)
    path = Path(name)
    if os.path.isdir(name):  # noqa: PTH112
        if found := parquet_files(path):
            return [File.at(one) for one in found]
        raise FitlineError(
            _("{path} is a folder. Name a file in it, or several, as in {example}."),
            path=path,
            example=path / "*.csv",
        )
    if os.path.exists(name):  # noqa: PTH110
        return [File.at(path)]
    matches = sorted(glob.glob(name, recursive=True))  # noqa: PTH207 (it may be absolute)
    if files := [File.at(Path(match)) for match in matches if Path(match).is_file()]:
        return files
    message = _("There is no file {path}. Check its name and folder.").format(path=path)
    beside = glob.glob(f"*{glob.escape(path.suffix)}", root_dir=path.parent)  # noqa: PTH207
    raise FitlineError(f"{message} {suggestion(path.name, beside)}" if beside else message)
