"""A table's rows with their predictions beside them, batch by batch."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from fitline.data.dataset import Progress
from fitline.data.threads import in_threads
from fitline.io.batch import Batch
from fitline.io.table import Table
from fitline.model.inputs import following
from fitline.model.model import Model
from fitline.model.prediction import Predictions, Request, predict_batch


def predicted_batches(
    model: Model,
    table: Table,
    request: Request,
    *,
    raw: bool = True,
    progress: Progress | None = None,
) -> Iterator[tuple[Batch, Predictions]]:
    """`table` must have been opened with the model's columns."""
    model = following(model, partial(table.batches, list(model.features)))

    def predicted(batch: Batch) -> tuple[Batch, Predictions]:
        return batch, predict_batch(model, batch, request)

    batches = table.batches(list(model.features), raw=raw, progress=progress)
    return in_threads(partial(predicted, batch) for batch in batches)


def priced_frame(batch: Batch, result: Predictions) -> pl.DataFrame:
    """The input columns as they were, then prediction, lower, upper and flags."""
    assert batch.raw is not None
    marks = [pl.when(pl.Series(rows)).then(pl.lit(flag)) for flag, rows in result.marks.items()]
    flags = pl.concat_str(marks, separator="; ", ignore_nulls=True) if marks else pl.lit("")
    added = {
        name: pl.lit(pl.Series(getattr(result, name), nan_to_null=True))
        for name in ("prediction", "lower", "upper")
    } | {"flags": flags.replace("", None)}
    prefix = ""
    while any(prefix + name in batch.raw.columns for name in added):  # never replace an input
        prefix += "fitline_"
    return batch.raw.with_columns(value.alias(prefix + name) for name, value in added.items())
