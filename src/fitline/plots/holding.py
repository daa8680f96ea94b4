"""What a model says as some features vary and the others are held typical."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError, suggestion
from fitline.io.batch import Batch
from fitline.io.names import find_name
from fitline.messages import _
from fitline.model.contrasts import model_matrix
from fitline.model.effects import Effect, batch_of, effects, scores, typical_row
from fitline.model.model import Model
from fitline.plots.sample import Sample


@dataclass(frozen=True, eq=False)
class Holding:
    """A model and a sample of rows, for partial dependence and partial residuals."""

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


def effect_intervals(model: Model, found: Sequence[Effect]) -> Floats:
    """The 95% confidence interval of each change, as (effects, 2); NaN where there is none."""
    covariance = model.covariance
    if not found or not covariance:
        return np.full((len(found), 2), np.nan)
    typical = typical_row(model)
    start = batch_of(model, [typical | effect.start for effect in found])
    end = batch_of(model, [typical | effect.end for effect in found])
    margins = covariance.margin(model_matrix(model, end) - model_matrix(model, start), 0.95)
    margins[margins == 0] = np.nan  # an aliased term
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
