"""What a model says as some features vary and the others are held typical."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError, suggestion
from fitline.inference.residuals import t_quantile
from fitline.io.batch import Batch
from fitline.io.names import find_name
from fitline.messages import _
from fitline.model.effects import Effect, batch_of, effects, scores, typical_row
from fitline.model.model import Model
from fitline.model.placement import Placement
from fitline.model.prediction import encoded
from fitline.plots.sample import Sample


@dataclass(frozen=True, eq=False)
class Holding:
    model: Model
    sample: Sample

    @cached_property
    def typical(self) -> Batch:
        return batch_of(self.model, [typical_row(self.model)])

    def rows(self, varied: Batch) -> Batch:
        """Typical rows, but for the columns of `varied`."""
        held = self.typical.take(np.zeros(varied.size, np.intp))
        return Batch(0, varied.size, held.numbers | varied.numbers, held.levels | varied.levels)

    @cached_property
    def fitted(self) -> Floats:
        """On the fitted scale, as the residuals are."""
        return scores(self.model, self.sample.batch)

    @cached_property
    def residuals(self) -> Floats:
        return self.model.design.target_term.evaluate(self.sample.batch.numbers)[:, 0] - self.fitted

    def adjusted(self, names: Sequence[str]) -> Floats:
        """Each row's target, had its other features been typical."""
        if len(names) == len(self.model.features):
            return self.sample.target
        held = scores(self.model, self.rows(self.sample.batch.select(names)))
        return self.model.design.restore(held + self.residuals)


def chosen(
    model: Model, names: Sequence[str] | None, most: int, numeric: bool = False
) -> list[str]:
    """The named features, or else the strongest."""
    if names:
        return known_names(names, list(model.features))
    usable = [name for name in model.features if not numeric or name in model.design.measured]
    if len(usable) <= most:
        return usable
    # One coordinate alone says little about a place, so a location comes last.
    ranked = sorted(effects(model), key=lambda effect: len(effect.columns))
    return [name for effect in ranked for name in effect.columns if name in usable][:most]


def terms_times(model: Model, batch: Batch, matrix: Floats) -> Floats:
    """A few rows' terms times a matrix that has a row for each term."""
    return Placement(model, encoded(model, batch)[0]).times(matrix)


def effect_intervals(model: Model, found: Sequence[Effect]) -> Floats:
    """The 95% confidence interval of each change, as (effects, 2); NaN where there is none."""
    spread, goodness = model.spread, model.goodness
    if not found or not spread.inverse_gram or spread.sigma is None:
        return np.full((len(found), 2), np.nan)
    typical = typical_row(model)
    start = batch_of(model, [typical | effect.start for effect in found])
    end = batch_of(model, [typical | effect.end for effect in found])
    factor = spread.inverse_gram.factor
    gaps = terms_times(model, end, factor) - terms_times(model, start, factor)
    variances = spread.sigma**2 * goodness.weight / goodness.count * np.vecdot(gaps, gaps)
    if spread.robust_covariance:
        variances = np.vecdot(gaps @ spread.robust_covariance.plain, gaps)
    # The factor leaves out a category that was absorbed, and any term that is aliased.
    absorbed = (
        list(model.column_map.groups.values())[-1].columns if model.column_map.absorbed else ()
    )
    known = (variances > 0) & [effect.columns != absorbed for effect in found]
    df = model.inference.df if model.inference else goodness.count - 1
    margins = t_quantile(0.975, df) * np.sqrt(np.where(known, variances, np.nan))
    ends = model.design.restore(scores(model, end)[:, None] + np.outer(margins, [-1, 1]))
    return ends - model.design.restore(scores(model, start))[:, None]


def known_names(asked: Sequence[str], known: Sequence[str]) -> list[str]:
    """Names as the data spells them."""
    found = []
    for name in [asked] if isinstance(asked, str) else asked:
        if (match := find_name(name, dict.fromkeys(known))) is None:
            raise FitlineError(
                _("There is no feature {name!r} to draw. {hint}").format(
                    name=name, hint=suggestion(name, known)
                )
            )
        found.append(match)
    return list(dict.fromkeys(found))
