"""Predictions for a batch of rows, with their intervals and flags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isfinite
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fitline.arrays import Floats, Mask, Tensor
from fitline.data.devices import to_host
from fitline.design.block import Block
from fitline.design.design import Design
from fitline.design.encoding import cut, encode_features, values_of
from fitline.errors import FitlineError
from fitline.formatting import amount
from fitline.io.batch import Batch
from fitline.messages import _
from fitline.model.details import Marks
from fitline.model.flags import column_marks, unsupported_marks
from fitline.model.intervals import confidence_reach, prediction_reach
from fitline.model.results.table import Cells, ResultTable
from fitline.model.term_rows import TermRows
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.model.model import Model

Kind = Literal["median", "mean"]
Interval = Literal["prediction", "confidence"]
SHOWN_ROWS = 10  # when predictions are printed; frames and JSON have them all
VALUES = ("prediction", "lower", "upper")


@dataclass(frozen=True)
class Request:
    """What to predict. With no `level`, neither intervals nor flags are worked out."""

    level: float | None = None
    interval: Interval = "prediction"
    kind: Kind = "median"
    weights: Floats | None = None  # a weight for each new row, or one number for them all

    def __post_init__(self) -> None:
        if self.level is not None and not (isinstance(self.level, Real) and 0 < self.level < 1):
            text = _("The level is {level}, but must lie between 0 and 1: 0.9 means 90%.")
            level = f"{self.level:g}" if isinstance(self.level, Real) else repr(self.level)
            raise FitlineError(text, level=level)
        if self.kind not in ("median", "mean") or self.interval not in ("prediction", "confidence"):
            raise FitlineError(
                _(
                    "The kind must be 'median' or 'mean', and the interval 'prediction' or "
                    "'confidence'."
                )
            )


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(ResultTable):
    """One entry for each row, in order; NaN where there is none. It prints the first few."""

    names_rows = False

    prediction: Tensor
    lower: Tensor
    upper: Tensor
    marks: Marks
    index: Any = None

    def __len__(self) -> int:
        return len(self.prediction)

    @property
    def flags(self) -> list[list[str]]:
        """For each row, its flags, such as "outside_range:rooms"."""
        flags: list[list[str]] = [[] for _ in range(len(self))]
        for flag, rows in self.marks.items():
            for row in np.flatnonzero(rows).tolist():
                flags[row].append(flag)
        return flags

    def blank(self, rows: Mask) -> None:
        """Take away these rows' predictions, and their intervals if there are any."""
        for part in (self.prediction, self.lower, self.upper):
            if len(part):
                part[rows] = np.nan

    def columns(self) -> dict[str, Any]:
        return {name: to_host(getattr(self, name)) for name in VALUES} | {"flags": self.flags}

    def to_list(self) -> list[dict[str, Any]]:
        """What `fitline predict --json` prints. It equals `records()`, in half the time."""
        parts = [to_host(getattr(self, name)).tolist() for name in VALUES]
        return [
            {
                "prediction": value if isfinite(value) else None,
                "lower": lower if isfinite(lower) else None,
                "upper": upper if isfinite(upper) else None,
                "flags": flags,
            }
            for value, lower, upper, flags in zip(*parts, self.flags, strict=True)
        ]

    def cells(self) -> Cells:
        cells = [[_("Prediction"), _("Lower"), _("Upper"), _("Flags")]]
        for row in range(min(len(self), SHOWN_ROWS)):
            flags = " ".join(flag for flag, marked in self.marks.items() if marked[row])
            cells.append([*(amount(float(getattr(self, name)[row])) for name in VALUES), flags])
        return cells

    def notes(self) -> list[str]:
        return ["…"] if len(self) > SHOWN_ROWS else []

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """The predictions of several batches, one after the other."""
        if len(parts) == 1:
            return parts[0]
        marks = {
            flag: np.concatenate(
                [part.marks.get(flag, np.zeros(len(part), bool)) for part in parts]
            )
            for flag in dict.fromkeys(flag for part in parts for flag in part.marks)
        }
        value, lower, upper = (
            np.concatenate([np.empty(0), *(getattr(part, name) for part in parts)])
            for name in VALUES
        )
        return cls(value, lower, upper, marks)


def encoded(model: "Model", batch: Batch) -> tuple[Block, Marks]:
    """Encode new rows as a block, and flag those for which a term has no finite value."""
    block, marks = _encoded(model.design, batch)
    if block.has_gaps and model.imputing_design is not model.design:
        return _encoded(model.imputing_design, batch)
    return block, marks


def _encoded(design: Design, batch: Batch) -> tuple[Block, Marks]:
    x, groups, invalid = encode_features(design, batch)
    block = Block(
        x,
        np.zeros(batch.size),
        None,
        range(batch.size),
        groups,
        source=batch if design.imputer else None,
        absorbed=batch.select(design.absorbed_columns) if design.absorbed else None,
    )
    if design.offset:
        block = replace(block, offset=(values := values_of(design.offset, batch)))
        invalid.append((design.offset, ~np.isfinite(values)))
    marks: Marks = {}
    for term, rows in invalid:
        flag = f"invalid:{', '.join(term.columns)}"
        marks[flag] = rows | marks.get(flag, np.False_)
    return block, marks


def predict_batch(model: "Model", batch: Batch, request: Request) -> Predictions:
    """Predict rows that are in the model's columns. Every table and typed row comes here."""
    return Predictions.joined(
        [_predict_run(model, run, request) for run in cut(model.design, batch)]
    )


def _predict_run(model: "Model", batch: Batch, request: Request) -> Predictions:
    batch, changed = model.application.prepared(model, batch) if model.application else (batch, {})
    block, invalid = encoded(model, batch)
    marks = {} if request.level is None else column_marks(model, batch) | changed | invalid
    result = predict_block(model, block, request, batch, marks)
    for rows in invalid.values():
        result.blank(rows)
    return result


def predict_block(
    model: "Model",
    block: Block,
    request: Request,
    batch: Batch | None = None,
    marks: Marks | None = None,
) -> Predictions:
    """Predict encoded rows. `batch` has them as they were read, and `marks` their flags so far."""
    rows, restore = TermRows(model, block), model.design.restore
    fitted = rows.fitted()
    if batch and model.application:
        fitted += model.application.premium(batch)
    value = _averaged(model, restore(fitted)) if request.kind == "mean" else restore(fitted)
    if request.level is None:
        return Predictions(value, np.empty(0), np.empty(0), {})
    marks = dict(marks or {})
    marks |= unsupported_marks(rows, marks)
    if request.interval == "confidence":
        down, up = confidence_reach(rows, batch, request.level)
    else:
        weights = _weights(model, batch, request)
        down, up = prediction_reach(rows, batch, request.level, fitted, weights)
        if weights is not None and model.design.weights:
            marks[f"no_weight:{model.design.weights.name}"] = np.isnan(weights)
    lower, upper = restore(fitted - down), restore(fitted + up)
    if request.kind == "mean" and request.interval == "confidence":
        lower, upper = _averaged(model, lower), _averaged(model, upper)
    marks["negative"] = (model.column_stats.extents[model.target].low > 0) & (value < 0)
    return Predictions(value, lower, upper, {f: mask for f, mask in marks.items() if mask.any()})


def _weights(model: "Model", batch: Batch | None, request: Request) -> Floats | None:
    """The new rows' weights, if they have any; NaN where one is of no use."""
    column, given = model.design.weights, request.weights
    if not batch or not column:
        return None
    if given is None:
        given = batch.numbers.get(column.name) if model.noise.reads_weights else None
    elif given.ndim:
        given = given[batch.start : batch.start + batch.size]
        if len(given) < batch.size:
            raise wrong_weights()
    else:
        given = np.full(batch.size, given)
    return None if given is None else np.where((given > 0) & (given < np.inf), given, np.nan)


def wrong_weights() -> FitlineError:
    text = _("{option} needs one weight for each new row, or one number, and none negative.")
    return FitlineError(text, option=Option("weights"))


def unweighted() -> FitlineError:
    text = _("This model was fitted without weights. Leave them out, or fit again with weights.")
    return FitlineError(text)


def _averaged(model: "Model", median: Floats) -> Floats:
    """The mean on the target's own scale, which a log or root puts above the median."""
    variance = (model.noise.sigma or 0.0) ** 2
    if model.design.transform == "log":
        return median * (model.noise.smear or np.exp(variance / 2))
    if model.design.transform == "log1p":
        return (median + 1) * (model.noise.smear or np.exp(variance / 2)) - 1
    if model.design.transform == "sqrt":
        return np.asarray(median + 2 * model.noise.bias * np.sqrt(median) + variance)
    return median + model.noise.bias
