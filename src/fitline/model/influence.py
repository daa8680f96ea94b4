"""The fitted rows' residuals and influence, and tests of the residuals."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.data.dataset import Dataset, Work
from fitline.data.devices import to_host
from fitline.data.tensors import index_of_frame
from fitline.design.block import Block
from fitline.errors import FitlineError
from fitline.formatting import figure
from fitline.inference.residual_tests import ResidualTests
from fitline.inference.scores import (
    FULL_LEVERAGE,
    MIN_PIECE_ROWS,
    PIECE_CELLS,
    LinearFit,
    Residuals,
)
from fitline.messages import _
from fitline.model.reopening import fitted_rows, no_usable_rows
from fitline.model.results.table import Cells, ResultTable
from fitline.model.term_rows import TermRows
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.model.model import Model

SHOWN_ROWS = 10  # when it is printed; frames and JSON have them all


@dataclass(frozen=True, eq=False, repr=False)
class Influence(ResultTable):
    """An entry for each row used, on the fitted scale; NaN where one row sets a coefficient.

    It prints the rows with the largest Cook's distance. As a frame, it has them all.
    """

    rows: Integers  # data row numbers, from 1
    fitted: Floats
    residuals: Floats
    studentized: Floats  # internally: each over its own standard deviation
    leverage: Floats
    cooks_distance: Floats
    index: Any = None

    def cells(self) -> Cells:
        largest = np.argsort(-self.cooks_distance)[:SHOWN_ROWS]
        rows = np.column_stack(list(self.columns().values()))[largest].tolist()
        return [list(self.columns()), *([f"{row:.0f}", *map(figure, rest)] for row, *rest in rows)]

    def columns(self) -> dict[str, Any]:
        return {name: values for name, values in vars(self).items() if name != "index"}


def influence_of(model: "Model", data: Any, y: Any, weights: Any) -> Influence:
    rows = fitted_rows(model, data, y, weights).local(_("Influence"))
    size = PIECE_CELLS // (len(model.coef) + 1) + MIN_PIECE_ROWS  # so that memory is bounded
    parts = _total(rows, lambda block: [block_influence(model, b) for b in block.pieces(size)])
    columns = zip(*(part.columns().values() for part in parts), strict=True)
    found, index = Influence(*map(np.concatenate, columns)), index_of_frame(data)
    return found if index is None else replace(found, index=index[found.rows - 1])


def by_row(model: "Model", data: Any, y: Any, weights: Any, name: str) -> Any:
    """The "fitted" values or the "residuals" of all rows; a Series if `data` is a pandas frame."""
    rows = fitted_rows(model, data, y, weights).local(_("Residuals"))

    def of_block(block: Block) -> list[tuple[Integers, Floats]]:
        fitted, target = TermRows(model, block).fitted(), block.with_offset(to_host(block.y))
        return [(block.indices, fitted if name == "fitted" else target - fitted)]

    parts, values = _total(rows, of_block), np.full(rows.count(), np.nan)
    for indices, part in parts:
        values[indices] = part
    if (index := index_of_frame(data)) is None:
        return values
    import pandas as pd

    return pd.Series(values, index, name=name)


def diagnose(model: "Model", data: Any, y: Any = None, *, weights: Any = None) -> ResidualTests:
    """Durbin–Watson and Breusch–Pagan for a model, given its data again, of any size."""
    fit = _linear_fit(model)
    if model.design.absorbed:
        text = _("These tests do not hold where effects are absorbed. Use {cure} if in doubt.")
        raise FitlineError(text, cure=Option("cluster_by"))
    if not fit:
        raise FitlineError(
            _("Tests of the residuals need a fit with no penalty, and rows to spare.")
        )
    return ResidualTests.of(partial(_total, fitted_rows(model, data, y, weights)), fit)


def _linear_fit(model: "Model") -> LinearFit | None:
    """The solution that residuals are judged by; None with a penalty, or no row to spare."""
    for refusal in filter(None, (part.why_no_influence() for part in model.parts)):
        raise FitlineError(refusal)
    if not (model.noise.inverse_gram and model.goodness.df_resid):
        return None
    return LinearFit(model.column_map, model.noise.inverse_gram, model.intercept, model.layout_coef)


def _total(rows: Dataset, work: Work[Any]) -> Any:
    if (total := rows.reduce(work)) is None:
        raise no_usable_rows()
    return total


def block_influence(model: "Model", block: Block) -> Influence:
    fit, goodness = _linear_fit(model), model.goodness
    if not fit or not goodness.rank or not goodness.df_resid:
        raise FitlineError(
            _("Leverage and Cook's distance need a least-squares fit with more rows than terms.")
        )
    rows = _within(model, fit, block) if model.design.absorbed else fit.residuals(block)
    residuals, leverage = to_host(rows.values), to_host(fit.leverage(rows))
    if withheld := model.noise.withheld:  # a lone row's leverage is 1, whatever was saved of it
        if withheld.terms is not None and block.groups:
            leverage += model.column_map.sparse(block) @ np.sign(
                withheld.terms[model.column_map.dense :]
            )
        leverage = np.minimum(leverage, 1)
    weights = 1.0 if block.weights is None else to_host(block.weights)
    free = np.where(leverage < FULL_LEVERAGE, 1 - leverage, np.nan)
    studentized = residuals * np.sqrt(weights * goodness.df_resid / (goodness.rss or np.nan) / free)
    cooks = studentized**2 * leverage / free / goodness.rank
    return Influence(
        block.indices + 1,
        block.with_offset(to_host(block.y)) - residuals,
        residuals,
        studentized,
        leverage,
        cooks,
    )


def _within(model: "Model", fit: LinearFit, block: Block) -> Residuals:
    """The residuals of a model with absorbed effects, with the leverage that those add."""
    rows, inverse_gram = TermRows(model, block), fit.inverse_gram
    assert rows.absorbed
    t = rows.times(inverse_gram.factor, inverse_gram.origin)
    return Residuals(
        t, None, block.with_offset(block.y) - rows.fitted(), block.weights, rows.absorbed.leverage()
    )
