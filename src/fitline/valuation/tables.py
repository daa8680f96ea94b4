"""The base of those results that print as a short table, and are saved as a whole one."""

import os
from abc import abstractmethod
from typing import Any

import polars as pl

from fitline.io.notation import Notation
from fitline.io.writing import write_table
from fitline.model.results.table import ResultTable


class SavedTable(ResultTable):
    notation: Notation | None = None  # how the user's file writes its numbers and dates

    @abstractmethod
    def frame(self) -> pl.DataFrame:
        """The whole result."""

    def columns(self) -> dict[str, Any]:
        return self.frame().to_dict(as_series=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `frame()` as a .csv, .xlsx or .parquet file."""
        write_table(path, [self.frame()], self.notation)
