"""Predictions for whatever a caller passes, each kind of input by its quickest route."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Tensor
from fitline.data.connecting import is_dask
from fitline.data.devices import beside, framework, namespace, to_host, wide_precision, widened
from fitline.data.frameworks import returned
from fitline.data.new_rows import (
    BATCH_CELLS,
    as_batches,
    feature_matrix,
    has_names,
    is_row,
    matrix_batches,
)
from fitline.data.slots import check_order
from fitline.data.tensors import as_vector
from fitline.data.threads import in_threads
from fitline.design.block import Block, Scattered
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Batches, Column
from fitline.messages import _
from fitline.model.new_rows import can_assume, predict_rows
from fitline.model.prediction import (
    Predictions,
    Request,
    predict_batch,
    predict_block,
    unweighted,
    wrong_weights,
)

if TYPE_CHECKING:
    from fitline.model.model import Model

RUN_CELLS = 2**17  # few enough to stay in the cache


def predict_values(model: "Model", data: Any, request: Request) -> Tensor:
    """The predictions alone, as the kind of array that `data` is."""
    if (
        type(data) is np.ndarray
        and (values := _directly(model, feature_matrix(model.design, data))) is not None
    ):
        return values
    if is_dask(data):
        return predict_any(model, data, request)
    return predict_any(model, data, request).prediction


def predict_weighted(model: "Model", data: Any, request: Request, weights: Any) -> Predictions:
    """With the new rows' weights as an array, or as one number."""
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
    if isinstance(data, Batch):
        return predict_batch(model, data, request)
    if is_dask(data):
        from fitline.model.lazy import predict_lazily

        need_one_machine(model)
        predict = partial(predict_any, model, request=request)
        return predict_lazily(predict, data, request)  # type: ignore[no-any-return]
    if has_names(model.design, data):
        batches = as_batches(
            model.design, data, optional_columns(model), partial(can_assume, model)
        )
        # One row with no values is asked for on purpose, but in a table it is an empty line.
        work = predict_batch if is_row(model.design, data) else predict_rows
        return _in_batches(model, batches, request, work)
    result = _predict_array(model, feature_matrix(model.design, data), request)
    if not framework(data):
        return result
    parts = (returned(part, data) for part in (result.prediction, result.lower, result.upper))
    return Predictions(next(parts), next(parts), next(parts), result.marks)


def optional_columns(model: "Model") -> tuple[Column, ...]:
    """The columns that a prediction uses if it is given them: an application's, and a weight."""
    weights = model.design.weights if model.noise.reads_weights else None
    columns = (*(model.application or model.traits).optional_columns, weights)
    return tuple(c for c in columns if c and c.name not in model.features)


def batches_of(model: "Model", data: Any) -> Iterable[Batch]:
    """New rows, given as `predict` takes them, in the model's own columns."""
    return as_batches(model.design, data, optional_columns(model))()


def _predict_array(model: "Model", x: Tensor, request: Request) -> Predictions:
    if hasattr(x, "tocsr") and not model.column_map.dense and np.isfinite(x.data).all():
        if request.level is None:
            count, group = x.shape[0], Scattered("", model.design.dense_names, x)
            block = Block(np.empty((count, 0)), np.zeros(count), None, range(count), (group,))
            return predict_block(model, block, request)
    elif request.level is None:
        with wide_precision(x):
            if (values := _directly(model, x)) is not None:
                return Predictions(values, values[:0], values[:0], {})
    elif isinstance(x, np.ndarray) and _is_plain(model) and len(x) and request.weights is None:
        size = max(RUN_CELLS // x.shape[1], 256)
        runs = (x[at : at + size] for at in range(0, len(x), size))
        tasks = (partial(_flagged, model, rows, request) for rows in runs)
        return Predictions.joined(list(in_threads(tasks)))
    return _in_batches(model, partial(matrix_batches, model.design, x), request)


def _is_plain(model: "Model") -> bool:
    """Whether the terms are an array's columns and nothing else."""
    return model.design.plain and not (model.application or model.column_map.groups)


def _flagged(model: "Model", x: Tensor, request: Request) -> Predictions:
    """Intervals and flags for whole rows, which is quicker than going column by column."""
    x, (low, high) = np.asarray(x, np.float64), model._ranges
    if not np.isfinite(x).all():
        batches = matrix_batches(model.design, x)
        return Predictions.joined([predict_batch(model, batch, request) for batch in batches])
    result = predict_block(model, Block(x, np.zeros(len(x)), None, range(len(x))), request)
    outside, columns = (x < low) | (x > high), model.design.columns
    indices = np.unique(np.flatnonzero(outside) % len(columns)).tolist() if outside.any() else []
    marks = {f"outside_range:{columns[index].name}": outside[:, index] for index in indices}
    return replace(result, marks=marks | result.marks)


def following(model: "Model", batches: Batches) -> "Model":
    """The model whose functions of the past, if it has any, run on through these rows."""
    design = model.design.continued(batches)
    return model if design is model.design else replace(model, design=design)


def need_one_machine(model: "Model") -> None:
    if model.design.rememberers or any(column.lag for column in model.design.columns):
        raise FitlineError(
            _("This model needs all periods in one place. Predict from a local file or frame.")
        )


def _in_batches(
    model: "Model",
    batches: Batches,
    request: Request,
    predict: Callable[["Model", Batch, Request], Predictions] = predict_batch,
) -> Predictions:
    model = following(model, batches)
    tasks = (partial(predict, model, batch, request) for batch in batches())
    return Predictions.joined(list(in_threads(tasks)))


@np.errstate(over="ignore", invalid="ignore")
def _directly(model: "Model", x: Tensor) -> Tensor | None:
    """One product on the array's device, if the terms are the columns and none is missing."""
    if not model.design.plain or model.design.transform or model.noise.bias:
        return None
    coef = model.coef[: x.shape[1]]
    xp = np if hasattr(x, "tocsr") else namespace(x)
    coef = coef if xp is np else beside(coef, x)
    if x.dtype == xp.float64:
        values = x @ coef
    else:  # widening all rows at once would copy them
        size = max(BATCH_CELLS // len(coef) * (1 if xp is np else 1024) // 8, 1)
        values = xp.concat(
            [widened(x[at : at + size]) @ coef for at in range(0, len(x) or 1, size)]
        )
    values += model.intercept
    # The product is finite only if every value is, and is quicker to find.
    return values if math.isfinite(values @ values) else None
