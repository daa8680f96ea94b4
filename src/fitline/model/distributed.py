"""Predictions for files on a Dask cluster, which its workers write."""

import shutil
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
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
    """A new folder with a Parquet file for each part. It appears only once all are written."""
    need_one_machine(model)
    target = Path(folder).absolute()
    if target.exists() or not target.parent.is_dir():
        raise FitlineError(
            _(
                "On a cluster, -o names a new folder inside one that exists, and {path} is not "
                "that."
            ).format(path=folder)
        )
    draft = Path(mkdtemp(dir=target.parent, prefix=".fitline-"))
    try:
        parts = table_parts(table, client)
        (draft / "parts").mkdir()
        paths = (draft / "parts" / f"part-{index:06}.parquet" for index in range(len(parts.lazy)))
        parts.total(partial(_write_part, model, request, path) for path in paths)
        (draft / "parts").rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write_part(model: Model, request: Request, path: Path, part: Table) -> None:
    if part.count_rows():
        write_table(path, (priced_frame(*pair) for pair in predicted_batches(model, part, request)))
