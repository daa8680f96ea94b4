"""Predictions for files on a Dask cluster, which its workers write."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fitline.data.cluster import table_parts
from fitline.errors import FitlineError
from fitline.io.table import Table
from fitline.io.writing import write_table
from fitline.messages import _
from fitline.model.export import predicted_batches, priced_frame
from fitline.model.inputs import need_one_machine
from fitline.model.model import Model
from fitline.model.prediction import Request


def write_parts(model: Model, table: Table, request: Request, folder: str, client: Any) -> None:
    """Write a Parquet file for each part, in a new folder that appears once all are written."""
    need_one_machine(model)
    target = Path(folder).absolute()
    if target.exists() or not target.parent.is_dir():
        raise FitlineError(
            _(
                "On a cluster, -o names a new folder inside one that exists, and {path} is not "
                "that."
            ).format(path=folder)
        )
    with TemporaryDirectory(
        dir=target.parent, prefix=".fitline-", ignore_cleanup_errors=True
    ) as aside:
        parts, draft = table_parts(table, client), Path(aside, "parts")
        draft.mkdir()
        paths = (draft / f"part-{index:06}.parquet" for index in range(len(parts.lazy)))
        parts.total(partial(_write_part, model, request, path) for path in paths)
        draft.rename(target)


def _write_part(model: Model, request: Request, path: Path, part: Table) -> None:
    if part.count_rows():
        write_table(path, (priced_frame(*pair) for pair in predicted_batches(model, part, request)))
