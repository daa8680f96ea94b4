"""Predictions for whatever a caller passes.

Any input can be read as batches (`batches_of`) and predicted (`predicted`). Only an array whose
columns are the model's terms takes a short cut: one product, or for intervals whole rows at a time.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Tensor
from fitline.data.connecting import is_dask
from fitline.data.devices import beside, framework, namespace, to_host, wide_precision, widened
from fitline.data.new_rows import (
    BATCH_CELLS,
    absent_notes,
    feature_matrix,
    is_row,
    matrix_batches,
    new_batches,
    open_new_rows,
    typed_row,
)
from fitline.data.slots import check_order
from fitline.data.tensors import as_vector, index_of_frame, is_table, returned
from fitline.data.threads import in_threads
from fitline.design.block import Block
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Batches, Column
from fitline.messages import _
from fitline.model.new_rows import can_assume, predict_rows
from fitline.model.prediction import (
    VALUES,
    Predictions,
    Request,
    predict_batch,
    predict_block,
    unweighted,
    wrong_weights,
)
from fitline.settings import Settings

if TYPE_CHECKING:
    from fitline.io.table import Table
    from fitline.model.model import Model

RUN_CELLS = 2**17  # few enough to stay in the cache
Predict = Callable[["Model", Batch, Request], Predictions]


def predict_values(model: "Model", data: Any, request: Request) -> Tensor:
    """The predictions alone, as the kind of array that `data` is."""
    if type(data) is np.ndarray:  # spares one row the microseconds of telling inputs apart
        values = _one_product(model, feature_matrix(model.design, data), request)
        if values is not None:
            return values
    result = predict_any(model, data, request)
    return result if is_dask(data) else result.prediction


def predict_weighted(model: "Model", data: Any, request: Request, weights: Any) -> Predictions:
    """As `predict_any`, with the new rows' weights given as an array or as one number."""
    if not model.design.weights:
        raise unweighted()
    if is_dask(data) and not isinstance(weights, Real):
        raise FitlineError(_("On Dask, give the new rows' weights as a column of their table."))
    if isinstance(weights, str):
        raise wrong_weights()
    check_order([("X", data), ("weights", weights)])
    given = np.array(weights, float) if isinstance(weights, Real) else as_vector(weights, "weights")
    given = to_host(given)
    if (given < 0).any():
        raise wrong_weights()
    result = predict_any(model, data, replace(request, weights=given))
    if given.ndim and len(given) != len(result):
        raise wrong_weights()
    return result


def predict_any(model: "Model", data: Any, request: Request) -> Predictions:
    """Predictions for a batch, a Dask collection, one row, a table or an array."""
    if isinstance(data, Batch):
        return predict_batch(model, data, request)
    if is_dask(data):
        from fitline.model.lazy import predict_lazily

        need_one_machine(model)
        predict = partial(predict_any, model, request=request)
        return predict_lazily(predict, data, request)  # type: ignore[no-any-return]
    # One row with no values is asked for on purpose, but in a table it is an empty line.
    if is_row(model.design, data):
        return _in_batches(model, data, request, predict_batch)
    if is_table(data):
        return replace(_in_batches(model, data, request, predict_rows), index=index_of_frame(data))
    result = _predict_array(model, feature_matrix(model.design, data), request)
    if not framework(data):
        return result
    return replace(result, **{name: returned(getattr(result, name), data) for name in VALUES})


def optional_columns(model: "Model") -> tuple[Column, ...]:
    """The columns that a prediction uses if it is given them: an application's, and a weight."""
    weights = model.design.weights if model.noise.reads_weights else None
    columns = (*(model.application or model.traits).optional_columns, weights)
    return tuple(c for c in columns if c and c.name not in model.features)


def open_to_predict(model: "Model", data: Any, reading: Settings = Settings()) -> "Table":  # noqa: B008
    """A table whose every row comes back. It may lack columns that the model can assume.

    A model that was fitted without guesses reads new rows without them too.
    """
    reading = replace(reading, guess=reading.guess and model.settings.guess)
    optional, assumable = optional_columns(model), partial(can_assume, model)
    return open_new_rows(model.design, data, reading, optional, assumable)


def batches_of(model: "Model", data: Any) -> Batches:
    """A function that reads one row, a table or an array in the model's columns, at each call."""
    design = model.design
    if is_row(design, data):
        if isinstance(data, Mapping):
            row = typed_row(design, data, optional_columns(model))
            return lambda: [row]
        data = data.to_frame().T.infer_objects()
    if not is_table(data):
        return partial(matrix_batches, design, feature_matrix(design, data))
    check_order(data.items() if type(data) is dict else ())
    table = open_to_predict(model, data)
    for note in absent_notes(design, table):
        warnings.warn(note.describe(), stacklevel=2)
    return partial(new_batches, design, table)


def predicted(
    model: "Model", batches: Batches, request: Request, predict: Predict = predict_rows
) -> Iterator[tuple[Batch, Predictions]]:
    """Each batch with its predictions, in order. Functions of the past see all of them."""
    if (design := model.design.continued(batches)) is not model.design:
        model = replace(model, design=design)

    def work(batch: Batch) -> tuple[Batch, Predictions]:
        return batch, predict(model, batch, request)

    return in_threads(partial(work, batch) for batch in batches())


def need_one_machine(model: "Model") -> None:
    """Refuse to predict on a cluster if a row depends on earlier ones."""
    if model.design.rememberers or any(column.lag for column in model.design.columns):
        raise FitlineError(
            _("This model needs all periods in one place. Predict from a local file or frame.")
        )


def _in_batches(model: "Model", data: Any, request: Request, predict: Predict) -> Predictions:
    pairs = predicted(model, batches_of(model, data), request, predict)
    return Predictions.joined([result for _batch, result in pairs])


def _predict_array(model: "Model", x: Tensor, request: Request) -> Predictions:
    if request.level is None:
        with wide_precision(x):
            if (values := _one_product(model, x, request)) is not None:
                return Predictions(values, values[:0], values[:0], {})
    elif request.weights is None and _is_just_terms(model, x):
        size = max(RUN_CELLS // x.shape[1], 256)
        runs = (x[at : at + size] for at in range(0, len(x), size))
        tasks = (partial(_with_intervals, model, rows, request) for rows in runs)
        return Predictions.joined(list(in_threads(tasks)))
    return _in_batches(model, x, request, predict_batch)


def _is_just_terms(model: "Model", x: Tensor) -> bool:
    """Whether `x` is a NumPy array whose columns are the model's terms, and all of them."""
    plain = model.design.plain and not (model.application or model.column_map.groups)
    return plain and isinstance(x, np.ndarray)


def _with_intervals(model: "Model", x: Tensor, request: Request) -> Predictions:
    """Intervals and flags for whole rows. For one row, that is 4 times as quick as a batch."""
    x, (low, high) = np.asarray(x, np.float64), model._ranges
    if not np.isfinite(x).all():
        return _in_batches(model, x, request, predict_batch)
    result = predict_block(model, Block(x, np.zeros(len(x)), None, range(len(x))), request)
    outside, columns = (x < low) | (x > high), model.design.columns
    indices = np.unique(np.flatnonzero(outside) % len(columns)).tolist() if outside.any() else []
    marks = {f"outside_range:{columns[index].name}": outside[:, index] for index in indices}
    return replace(result, marks=marks | result.marks)


@np.errstate(over="ignore", invalid="ignore")
def _one_product(model: "Model", x: Tensor, request: Request) -> Tensor | None:
    """The predictions, on the array's device; None unless its columns are terms with no gap."""
    if not model.design.plain or model.design.transform:
        return None
    coef = model.layout_coef[: x.shape[1]]
    xp = np if hasattr(x, "tocsr") else namespace(x)
    coef = coef if xp is np else beside(coef, x)
    if x.dtype == xp.float64 or hasattr(x, "tocsr"):
        values = x @ coef
    else:  # widening all rows at once would copy them
        size = max(BATCH_CELLS // len(coef) * (1 if xp is np else 1024) // 8, 1)
        values = xp.concat(
            [widened(x[at : at + size]) @ coef for at in range(0, len(x) or 1, size)]
        )
    values += model.intercept + (model.noise.bias if request.kind == "mean" else 0)
    # The product is finite only if every value is, and is quicker to find.
    return values if math.isfinite(values @ values) else None
