"""`fitline.slopes`: each column's average effect over the rows, through all the terms it is in.

An average effect is linear in the coefficients. So it is found as a contrast, whose variance is
the model's own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import MISSING, is_missing
from fitline.design.column_map import UNSEEN, level_name, level_order
from fitline.design.design import Term
from fitline.design.encoding import cut, joined_levels
from fitline.errors import FitlineError
from fitline.inference.statistics import Inference
from fitline.io.batch import Batch, Levels
from fitline.messages import _
from fitline.model import outline
from fitline.model.prediction import Request
from fitline.model.reopening import fitted_rows, no_usable_rows
from fitline.model.results.anova import given_models
from fitline.model.results.coefficients import TermTable, too_many
from fitline.model.results.table import Cells
from fitline.model.results.terms import reported

if TYPE_CHECKING:
    from fitline.model.model import Model

STEP = 1e-4  # of a value, for its derivative; curvature and rounding then each cost about 1e-9
NEAR_ZERO = 1e-6  # of a column's range; a smaller value takes the step of one this large
JUMP = 100  # a term that changes so many times more on one side of a value has a jump there


@dataclass(frozen=True, eq=False, repr=False)
class Slopes(TermTable):
    """A row for each number, and for each level of a category but its baseline."""

    terms: list[str]
    inference: Inference
    level: float
    remarks: list[str]

    def cells(self) -> Cells:
        rows = zip(*self.columns().values(), strict=True)
        return outline.inference_table([_("Column"), _("Average effect")], rows, self.level)

    def notes(self) -> list[str]:
        return self.remarks

    def columns(self) -> dict[str, Any]:
        estimates = {"term": self.terms, "estimate": self.inference.estimates}
        return estimates | self.inference.columns(self.level)


def slopes(
    model: "Model", data: Any, y: Any = None, *, weights: Any = None, level: float = 0.95
) -> Slopes:
    """Average marginal effects on the fitted scale, with errors of the model's own kind.

    For a number it is the mean derivative over the rows of `data`. For a level it is the mean
    change if every row went from the baseline to that level. `data` is read as the model's own was.
    """
    Request(level)  # refuses a level that is none
    design = given_models((model,))[0].design
    if design.rememberers or design.preparation:
        text = _("In this model a period depends on earlier ones, so it has no simple slopes.")
        raise FitlineError(text)
    skipped = {
        *design.absorbed_columns,
        *design.clocks,
        *(design.offset.columns if design.offset else ()),
    }
    effects = [
        effect
        for name in design.terms_with
        if name not in skipped
        for effect in _effects_of(model, name)
    ]
    if not effects or too_many(model, len(effects)):
        text = _("This model has no column to vary, or too many levels. Absorb those after '|'.")
        raise FitlineError(text)
    sums, counts = np.zeros((len(effects), 1 + len(model.coef))), np.zeros(len(effects))
    for batch, _indices in fitted_rows(model, data, y, weights).local(_("Average effect")).usable():
        for run in cut(design, batch):
            for row, effect in enumerate(effects):
                rows = effect.complete_rows(run)
                sums[row] += effect.total(rows)
                counts[row] += rows.size
    if not counts.any():
        raise no_usable_rows()
    remark = _(
        "Each is the mean change in {target} for one more unit of a number, or from a category's "
        "baseline to that level."
    ).format(target=design.target_term.names[0])
    inference = _inference(model, sums / np.maximum(counts, 1)[:, None])
    labels = [effect.label for effect in effects]
    return Slopes(labels, inference, level, [remark, *outline.kind_of_errors(model)])


@dataclass(frozen=True, eq=False)
class _Slope:
    """The effect of a number."""

    model: "Model"
    column: str
    label: str

    @property
    def terms(self) -> list[Term]:
        return list(self.model.design.terms_with[self.column])

    def complete_rows(self, batch: Batch) -> Batch:
        """The columns that the effect depends on, in the rows that have them all."""
        names = list({name for term in self.terms for name in term.columns})
        gaps = np.any([is_missing(batch, name) for name in names], axis=0)
        return batch.select(names).take(~gaps)

    @np.errstate(all="ignore")
    def total(self, batch: Batch) -> Floats:
        """The contrast for the sum of the rows' effects."""
        x, extent = batch.numbers[self.column], self.model.column_stats.extents[self.column]
        span = extent.high - extent.low
        step = STEP * np.abs(x).clip(NEAR_ZERO * span, span)
        points = np.array([x - step, x, x + step])
        by_term = {}
        for term in (term for term in self.terms if term.numeric):
            values = [
                term.evaluate(batch.numbers | batch.levels | {self.column: p}) for p in points
            ]
            left, right = np.diff(values, axis=0) / np.diff(points, axis=0)[..., None]
            # At a jump, as of I(x > 3) at 3, the derivative is that of the smooth side.
            slope = np.where(np.abs(left) > JUMP * np.abs(right), right, (left + right) / 2)
            by_term[term] = np.where(np.abs(right) > JUMP * np.abs(left), left, slope)
        return _summed(self.model, batch, by_term)


@dataclass(frozen=True, eq=False)
class _LevelChange(_Slope):
    """The effect of going from one level of a category to another. Both are keys."""

    start: str
    end: str

    def complete_rows(self, batch: Batch) -> Batch:
        if all(len(term.columns) == 1 for term in self.terms):  # the same change in every row
            return batch.select([self.column]).take(slice(1))
        return super().complete_rows(batch)

    def total(self, batch: Batch) -> Floats:
        return self._total_at(batch, self.end) - self._total_at(batch, self.start)

    def _total_at(self, batch: Batch, key: str) -> Floats:
        codes = np.zeros(batch.size, np.int32)
        if self.column in batch.numbers:
            batch = replace(
                batch, numbers=batch.numbers | {self.column: np.full(batch.size, float(key))}
            )
        else:
            batch = replace(batch, levels=batch.levels | {self.column: Levels(codes, [key], [key])})
        columns, ones = batch.numbers | batch.levels, np.ones((batch.size, 1))
        by_term = {term: term.evaluate(columns) if term.numeric else ones for term in self.terms}
        return _summed(self.model, batch, by_term)


def _effects_of(model: "Model", name: str) -> Iterator[_Slope]:
    """A number's slope, or a category's changes from its baseline."""
    stats = model.column_stats
    if name in model.design.measured:
        yield _Slope(model, name, name)
    else:
        keys = sorted(
            stats.counts[name].keys() - {MISSING}, key=partial(level_order(model.design), name)
        )
        baseline = model.column_map.baselines.get(name, keys[0])
        for key in (key for key in keys if key != baseline):
            yield _LevelChange(model, name, level_name(stats, name, key), baseline, key)


def _summed(model: "Model", batch: Batch, by_term: dict[Term, Floats]) -> Floats:
    """The contrast that adds up these values of terms' numeric parts, each at its row's levels.

    It is NaN if a row has levels that the model never saw together.
    """
    column_map, contrast = model.column_map, np.zeros(len(model.coef))
    for term, values in by_term.items():
        if not term.categories:
            contrast[model.design.terms_with[term.columns[0]][term]] += values.sum(axis=0)
            continue
        codes, keys, _labels = joined_levels(batch, term.categories)
        for group, column in zip(term.groups, values.T, strict=True):
            places = column_map.indices([(group, key) for key in keys])[codes]
            contrast += np.bincount(places[places >= 0], column[places >= 0], len(contrast))
            if (places == UNSEEN).any():
                contrast[:] = np.nan
    return np.append(0, contrast)


def _inference(model: "Model", contrasts: Floats) -> Inference:
    """The contrasts' estimates and errors; NaN for one that is empty or needs an aliased term."""
    estimates = np.where(contrasts != 0, contrasts * reported(model), 0).sum(axis=1)
    estimates[~contrasts.any(axis=1)] = np.nan
    errors, own = np.full(len(estimates), np.nan), model.layout_inference
    if own and own.covariance:
        errors = np.where(np.isnan(estimates), np.nan, own.covariance.variance(contrasts) ** 0.5)
    return Inference(estimates, errors, own.df if own else 0, None, 0)
