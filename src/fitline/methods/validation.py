"""A model's errors on the rows it was fitted on, and on rows that it never saw."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fitline.data.dataset import Dataset
from fitline.data.devices import to_host
from fitline.design.block import Block
from fitline.errors import FitlineError
from fitline.formatting import text_table
from fitline.io.account import Account
from fitline.io.batch import Column
from fitline.messages import _
from fitline.methods.options import reading_from
from fitline.methods.problem import account_of
from fitline.model.model import Model
from fitline.model.prediction import Request, predict_block
from fitline.model.reopening import rows_like
from fitline.model.scores import Scores, Validation, scores_table
from fitline.screening.rule import screen


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    account: Account

    def to_dict(self) -> dict[str, Any]:
        counts = {"rows_read": self.account.rows_read, "rows_used": self.account.rows_used}
        return self.scores.to_dict() | counts

    def __repr__(self) -> str:
        table = text_table([row[1:] for row in scores_table({"": self.scores})], left=0)
        return "\n".join([table, "", *self.account.describe()])


def evaluate(
    model: Model, data: Any, y: Any = None, *, weights: Any = None, **reading: Any
) -> Evaluation:
    """RMSE, MAE, percentage error and R² of `model` on a table, or on arrays `data` and `y`.

    Every row counts the same, unless `weights` names a column or holds an array.
    """
    role = None if weights is None else Column("weights", "number")
    design = replace(model.imputing_design, transform="", weights=role, drop_missing=False)
    rows = rows_like(design, data, y, weights, reading_from(reading, model.settings))
    scores, survey = rows.run(partial(_score, model, weighted=bool(role)), True)
    account = account_of(survey, rows)
    assert scores
    return Evaluation(scores, account)


def validated(model: Model, training: Dataset) -> Model:
    """The model with its errors on the training rows and on the held-out ones, from one pass."""
    keep = training.keep
    assert keep is not None

    def both(block: Block) -> tuple[Scores | None, ...]:
        fitted = keep[block.indices]
        return tuple(
            _score(model, block.take(rows)) if rows.any() else None for rows in (fitted, ~fitted)
        )

    if model.auto:  # a deed for $10 is no test of a valuation either
        training = training.without(
            screen(training.design, training.batches, model.settings).indices
        )
    rows = replace(training, design=replace(model.imputing_design, transform=""), keep=None)
    train, test = rows.checked().reduce(both)
    if not test:
        raise FitlineError(_("No held-out row can be used for testing. Make the test size larger."))
    return replace(model, validation=Validation(train, test))


def _score(model: Model, block: Block, *, weighted: bool = False) -> Scores:
    predicted = predict_block(model, block, Request()).prediction
    return Scores.of(to_host(block.y), predicted, to_host(block.weights) if weighted else None)
