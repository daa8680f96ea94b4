"""Predicted sales as a function of spend that is kept up, and intervals for their differences."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Factor
from fitline.design.periods import nested, rewritten
from fitline.errors import FitlineError
from fitline.inference.residuals import ResidualDistribution
from fitline.io.batch import Batch
from fitline.model.contrasts import model_matrix
from fitline.model.effects import Row, batch_of, scores
from fitline.model.model import Model
from fitline.model.prediction import Request
from fitline.solvers.least_squares import least_squares

MAX_REFITTED_TERMS = 2_000


class Band(NamedTuple):
    """One entry a row. The ends are NaN where the model cannot give an interval."""

    value: Floats
    lower: Floats
    upper: Floats

    def over(self, divisor: Floats) -> "Band":
        return Band(*(part / divisor for part in self))


class _AverageSeason(Factor):
    def evaluate(self, numbers: Mapping[str, Floats]) -> Floats:
        return np.zeros_like(super().evaluate(numbers))


@dataclass(frozen=True, eq=False)
class Surface:
    model: Model  # with no history, so that a date tells only the season and trend
    channels: tuple[str, ...]
    base: Row  # every column's value; those of the channels are replaced

    @classmethod
    def of(
        cls, model: Model, channels: tuple[str, ...], base: Row, dated: Collection[str]
    ) -> "Surface":
        """A season is the average one, unless its column is among those that were `dated`."""

        def steady(factor: Factor) -> Factor:
            if factor.function == "season" and factor.columns[0] not in dated:
                return _AverageSeason(factor.function, factor.columns, factor.params)
            return replace(factor, history=None)

        return cls(replace(model, design=rewritten(model.design, steady)), channels, base)

    @property
    def averaged(self) -> list[str]:
        """The columns whose season is the average one."""
        factors = nested(self.model.design.terms)
        return sorted({f.columns[0] for f in factors if isinstance(f, _AverageSeason)})

    def rows(self, spend: Floats) -> Batch:
        """A row for each row of `spend`, which has a column for each channel."""
        rows = self._base_row.take(np.zeros(len(spend), np.int64))
        rows.numbers |= dict(zip(self.channels, spend.T, strict=True))
        return rows

    def scores(self, spend: Floats) -> Floats:
        """In the same order as sales; −∞ where the model's terms cannot take the spend."""
        return np.nan_to_num(scores(self.model, self.rows(spend)), nan=-np.inf)

    def band(self, level: float, rows: Batch, less: Batch | None = None) -> Band:
        """Expected sales of `rows`, or by how much they exceed those of as many other rows."""
        Request(level)  # refuses a level that is none
        sides, restore = [rows, less] if less else [rows], self.model.design.restore
        value = _difference([restore(scores(self.model, side)) for side in sides])
        tuning, ends = self.model.tuning, np.full((2, rows.size), np.nan)
        if tuning and tuning.hyperparameters:
            drawn = _difference([restore(tuning.fitted(self.model, side)) for side in sides])
            ends = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")
        elif self.witness:
            ends = _ends(self.witness, level, sides)
        # A penalty or a sign may have moved the estimate out of least squares' interval.
        return Band(value, np.minimum(ends[0], value), np.maximum(ends[1], value))

    @cached_property
    def witness(self) -> Model | None:
        """The model whose errors are known: this one, or least squares on the same terms."""
        model = self.model
        if model.exact or model.auto:
            return model if model.spread.inverse_gram and model.spread.sigma is not None else None
        stats, terms = model.stats, len(model.coef)
        if not stats or terms > MAX_REFITTED_TERMS or terms + 1 >= stats.count:
            return None
        try:
            fit = least_squares(stats, model.column_map, model.design.intercept)
        except FitlineError:  # too ill-conditioned to solve without the rows
            return None
        df = stats.count - fit.rank
        spread = ResidualDistribution(
            (fit.rss / df * stats.count / stats.weight) ** 0.5, df, None, fit.inverse_gram
        )
        return replace(model, intercept=fit.intercept, coef=fit.coef, spread=spread)

    @cached_property
    def _base_row(self) -> Batch:
        return batch_of(self.model, [self.base])


def _difference(sides: list[Floats]) -> Floats:
    return sides[0] - sides[1] if len(sides) > 1 else sides[0]


def _ends(model: Model, level: float, sides: list[Batch]) -> Floats:
    """Exact for a plain target; for a difference under a log or root, by the delta method."""
    covariance, restore = model.covariance, model.design.restore
    assert covariance
    centres = [scores(model, side) for side in sides]
    rows, signs = [model_matrix(model, side) for side in sides], np.array([[-1], [1]])
    if len(sides) == 1:
        return restore(centres[0] + signs * covariance.margin(rows[0], level))
    gradient = _difference(
        [_slope(model, centre)[:, None] * row for centre, row in zip(centres, rows, strict=True)]
    )
    centre = _difference([restore(centre) for centre in centres])
    ends: Floats = centre + signs * covariance.margin(gradient, level)
    return ends


def _slope(model: Model, centre: Floats) -> Floats:
    """Of the target against the fitted scale."""
    if model.design.transform == "log":
        return model.design.restore(centre)
    return 2 * np.maximum(centre, 0) if model.design.transform else np.ones_like(centre)
