"""Predictions for a Dask collection, which stay lazy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from dask import delayed

from fitline.model.prediction import Predictions, Request

Predict = Callable[[Any], Predictions]  # of one part


def predict_lazily(predict: Predict, data: Any, request: Request) -> Any:
    """A series or array like `data`; with intervals, a frame with their ends and flags."""
    import dask.dataframe as dd

    meta = _predict_part(predict, request, np.empty(0))
    if hasattr(data, "columns"):
        frame = data.map_partitions(partial(_predict_part, predict, request), meta=meta)
        return frame if request.level else frame["prediction"]
    data = (data if data.ndim > 1 else data[:, None]).rechunk({1: -1})
    if not request.level:
        return data.map_blocks(partial(_values, predict), drop_axis=1, meta=np.empty(0))
    work = delayed(partial(_predict_part, predict, request))
    return dd.from_delayed([work(part) for part in data.to_delayed().ravel()], meta=meta)


def _predict_part(predict: Predict, request: Request, part: Any) -> Any:
    import pandas as pd

    result = predict(part) if len(part) else Predictions.joined([])
    columns = {"prediction": result.prediction}
    if request.level:
        flags = pd.array(["; ".join(row) for row in result.flags], "string")
        columns |= {"lower": result.lower, "upper": result.upper, "flags": flags}
    return pd.DataFrame(columns, index=getattr(part, "index", None))


def _values(predict: Predict, part: Any) -> Any:
    return predict(part).prediction
