"""Predictions on Dask: lazy for its collections, and written by the workers for files."""

import shutil
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
from dask import delayed

from fitline.data.cluster import table_parts
from fitline.errors import FitlineError
from fitline.io.table import Table
from fitline.io.writing import write_table
from fitline.messages import _
from fitline.model.export import predicted_batches, priced_frame
from fitline.model.inputs import need_one_machine, predict_any
from fitline.model.model import Model
from fitline.model.prediction import Predictions, Request


def predict_lazily(model: Model, data: Any, request: Request) -> Any:
    """A series or array like `data`; with intervals, a frame with their ends and flags."""
    import dask.dataframe as dd

    meta = _frame(Predictions.joined([]), None, request)
    if hasattr(data, "columns"):
        frame = data.map_partitions(partial(_predict_part, model, request), meta=meta)
        return frame if request.level else frame["prediction"]
    data = (data if data.ndim > 1 else data[:, None]).rechunk({1: -1})
    if not request.level:
        return data.map_blocks(model.predict, kind=request.kind, drop_axis=1, meta=np.empty(0))
    work = delayed(partial(_predict_part, model, request))
    return dd.from_delayed([work(part) for part in data.to_delayed().ravel()], meta=meta)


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


def _predict_part(model: Model, request: Request, part: Any) -> Any:
    result = predict_any(model, part, request) if len(part) else Predictions.joined([])
    return _frame(result, getattr(part, "index", None), request)


def _frame(result: Predictions, index: Any, request: Request) -> Any:
    import pandas as pd

    columns = {"prediction": result.prediction}
    if request.level:
        flags = pd.array(["; ".join(row) for row in result.flags], "string")
        columns |= {"lower": result.lower, "upper": result.upper, "flags": flags}
    return pd.DataFrame(columns, index=index)


def _write_part(model: Model, request: Request, path: Path, part: Table) -> None:
    if part.count_rows():
        write_table(path, (priced_frame(*pair) for pair in predicted_batches(model, part, request)))
