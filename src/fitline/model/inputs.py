"""Whatever a caller passes to `predict`, as batches of the model's own columns."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats, Tensor
from fitline.errors import FitlineError, listing
from fitline.features.block import Block, Scattered
from fitline.messages import _
from fitline.model.prediction import Predictions, Request, predict_batch, predict_block
from fitline.settings import Settings
from fitline.summary.devices import to_host
from fitline.summary.tensors import as_array, is_table
from fitline.summary.threads import in_threads
from fitline.tables.batch import Batch

if TYPE_CHECKING:
    from fitline.model.model import Model

BATCH_CELLS = 2**20


def predict_any(model: "Model", data: Any, request: Request) -> Predictions:
    if isinstance(data, Batch):
        return predict_batch(model, data, request)
    if type(data) is not np.ndarray and (is_table(data) or isinstance(data, Mapping)):
        batches = _table_batches(model, data)
    else:
        x = _matrix(model, data)
        if hasattr(x, "tocsr") and model.design.plain and request.level is None:
            groups = (Scattered("", model.design.dense_names, x),)
            empty = np.broadcast_to(0.0, (x.shape[0], model.layout.dense))
            if not model.layout.dense and np.isfinite(x.data).all():
                block = Block(empty, np.zeros(x.shape[0]), None, range(x.shape[0]), groups)
                return predict_block(model, block, request)
        if request.level is None and (values := _directly(model, x)) is not None:
            return Predictions(values, values[:0], values[:0], {})
        batches = _array_batches(model, x)
    tasks = (partial(predict_batch, model, batch, request) for batch in batches)
    return Predictions.joined(list(in_threads(tasks)))


def _directly(model: "Model", x: Tensor) -> Floats | None:
    """One product, where the terms are the columns and nothing is missing."""
    if not model.design.plain or model.design.transform:
        return None
    coef = model.coef[: x.shape[1]]
    if x.dtype == np.float64:
        values: Floats = x @ coef
    else:  # widening all rows at once would copy them
        size = max(BATCH_CELLS // 8 // len(coef), 1)
        values = np.concatenate([x[i : i + size] @ coef for i in range(0, len(x) or 1, size)])
    values += model.intercept
    # BLAS may skip a zero coefficient, and its gap with it; but then the gap changes nothing.
    return values if np.isfinite(values).all() else None


def _matrix(model: "Model", data: Any) -> Tensor:
    x, columns = as_array(data, "X"), model.design.columns
    if x.ndim < 2:
        x = x.reshape((-1, 1) if len(columns) == 1 else (1, -1))
    if x.ndim != 2 or x.shape[1] != len(columns):
        raise FitlineError(
            _("X has shape {shape}, but the model needs {count} columns: {names}.").format(
                shape=tuple(x.shape), count=len(columns), names=listing(c.name for c in columns)
            )
        )
    return x


def _array_batches(model: "Model", x: Tensor) -> Iterator[Batch]:
    columns = model.design.columns
    if words := [column.name for column in columns if column.kind not in ("number", "date")]:
        raise FitlineError(
            _("An array cannot hold the categories {names}. Pass a table or a dict.").format(
                names=listing(words)
            )
        )
    size = max(BATCH_CELLS // len(columns), 256)
    for start in range(0, x.shape[0], size):
        part = x[start : start + size]
        values = np.asfortranarray(part.toarray() if hasattr(part, "tocsr") else to_host(part))
        numbers = {column.name: values[:, place] for place, column in enumerate(columns)}
        yield Batch(start, len(values), numbers, {})


def _table_batches(model: "Model", data: Any) -> Iterator[Batch]:
    columns = model.design.columns
    if isinstance(data, Mapping) and all(_is_scalar(value) for value in data.values()):
        from fitline.tables.typed import read_values

        return iter([read_values(columns, data)])
    from fitline.tables.table import open_table

    return open_table(data, Settings(), columns).batches([column.name for column in columns])


def _is_scalar(value: object) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")
