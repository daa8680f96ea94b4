"""A model's errors on the rows it was fitted on, and on rows that it never saw."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fitline.applications import OVERRULES, applications
from fitline.arrays import Floats
from fitline.data.dataset import Dataset, TableDataset
from fitline.data.devices import to_host
from fitline.design.block import Block
from fitline.errors import FitlineError
from fitline.io.account import Account
from fitline.io.batch import Column
from fitline.messages import _
from fitline.methods.options import reading_from
from fitline.methods.problem import account_of
from fitline.model.model import Model
from fitline.model.reopening import rows_like
from fitline.model.results.table import Cells, ResultTable
from fitline.model.scores import ErrorSums, Validation, scores_heading
from fitline.model.term_rows import TermRows
from fitline.stats.overflow import MAX_SQUARES


@dataclass(frozen=True, repr=False)
class Evaluation(ResultTable):
    """What `evaluate` returns: the errors, and what became of each row."""

    names_rows = False

    scores: ErrorSums
    account: Account

    def to_dict(self) -> dict[str, Any]:
        counts = {"rows_read": self.account.rows_read, "rows_used": self.account.rows_used}
        return self.scores.to_dict() | counts

    def cells(self) -> Cells:
        return [scores_heading(), self.scores.cells()]

    def columns(self) -> dict[str, Any]:
        return {name: [value] for name, value in self.to_dict().items()}

    def notes(self) -> list[str]:
        return self.account.describe()


def evaluate(
    model: Model, data: Any, y: Any = None, *, weights: Any = None, **options: Any
) -> Evaluation:
    """RMSE, MAE, percentage error and R² of `model` on a table, or on arrays `data` and `y`.

    Every row counts the same, unless `weights` names a column or holds an array. Rows that an
    application would screen out of a fit do not count; `screen`, `keep_rows` and `drop_rows`
    overrule that. The other options say how to read the data.
    """
    role = None if weights is None else Column("weights", "number")
    design = replace(model.imputing_design, transform="", weights=role, drop_missing=False)
    overrules = {name: options.pop(name, None) for name in OVERRULES}
    rows = rows_like(design, data, y, weights, reading_from(options, model.settings))
    for kind in applications():
        rows = kind.screened(model, rows, overrules)
    scores, survey = rows.run(
        partial(_score, model, _premiums(model, rows), weighted=bool(role)), True
    )
    account = account_of(survey, rows)
    assert scores
    return Evaluation(scores, account)


def validated(model: Model, training: Dataset) -> Model:
    """The model with its errors on the training rows and on the held-out ones, if there are any."""
    if (keep := training.keep) is None:
        return model
    score = partial(_score, model, _premiums(model, training))

    def both(block: Block) -> tuple[ErrorSums | None, ...]:
        fitted = keep[block.indices]
        return tuple(score(block.take(rows)) if rows.any() else None for rows in (fitted, ~fitted))

    rows = replace(training, design=replace(model.imputing_design, transform=""), keep=None)
    train, test = rows.checked().reduce(both)
    if not test:
        raise FitlineError(_("No held-out row can be used for testing. Make the test size larger."))
    return replace(model, validation=Validation(train, test))


def _premiums(model: Model, rows: Dataset) -> Floats | None:
    """What the application adds to each row's prediction, from columns that are not features."""
    part = model.application
    if not (part and part.optional_columns and isinstance(rows, TableDataset)):
        return None
    from fitline.io.inputs import open_table

    table = open_table(rows.table, model.settings, model.design.columns, part.optional_columns)
    batches = table.batches(table.columns)
    return np.concatenate([np.zeros(b.size) + part.premium(b) for b in batches])


def _score(
    model: Model, premiums: Floats | None, block: Block, *, weighted: bool = False
) -> ErrorSums:
    fitted = TermRows(model, block).fitted()
    predicted = model.design.restore(
        fitted if premiums is None else fitted + premiums[block.indices]
    )
    actual = block.with_offset(to_host(block.y))
    if (wild := np.abs(actual - predicted) > MAX_SQUARES**0.5).any():
        text = _(
            "The error of the prediction for data row {row} is too large to measure. "
            "Correct or remove that row."
        )
        raise FitlineError(text, row=int(block.indices[wild.argmax()]) + 1)
    return ErrorSums.of(actual, predicted, to_host(block.weights) if weighted else None)
