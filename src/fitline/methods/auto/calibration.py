"""From held-out residuals to medians, means and intervals."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.inference.residuals import ResidualDistribution
from fitline.inference.statistics import FitStatistics
from fitline.methods.auto.search import Optimism
from fitline.methods.auto.trial import Trial
from fitline.solvers.inverse_gram import InverseGram

FACTOR_CELLS = 200_000  # keeps a model file to a few megabytes
FEWEST_FACTOR_COLUMNS = 32
WILDEST = 20  # usual errors; one mistyped price must not move every mean


@dataclass(frozen=True, eq=False)
class Calibration:
    trial: Trial
    shift: float  # added to the intercept, so that half of the held-out rows lie above the fit
    residuals: Floats  # held out, after the shift, and as large as those of new rows
    standardised: Floats

    @classmethod
    def of(cls, trial: Trial, optimism: Optimism) -> "Calibration":
        residuals, variance = trial.held_out
        middle = np.quantile(residuals, 0.5, weights=trial.weights, method="inverted_cdf")
        shift = float(middle) if trial.robust else 0.0
        errors = residuals - shift
        standardised = errors / np.sqrt(1 / trial.weights + variance)
        return cls(trial, shift, optimism.residuals * errors, optimism.standardised * standardised)

    def goodness(self, count: int) -> FitStatistics:
        """Measured on the sample with no row distrusted, and scaled to `count` rows."""
        weights, y = self.trial.weights, self.trial.encoding.block.y
        centred = y - np.average(y, weights=weights) if np.ptp(y) else 0 * y
        errors = self.trial.residuals - self.shift, centred
        rss, tss = (count * float(np.mean(weights * error**2)) for error in errors)
        return FitStatistics(
            count, float(count), count * float(np.log(weights).mean()), rss, tss, True
        )

    def spread(self) -> ResidualDistribution:
        trial = self.trial
        spread = ResidualDistribution.from_residuals(self.standardised, self._geometry())
        # The upper tail is what sets a mean apart, so only its very end counts as mistakes.
        limit = max(WILDEST * trial.scale, np.quantile(np.abs(self.residuals), 0.95))
        tame = self.residuals.clip(-limit, limit)
        if trial.encoding.design.transform == "log":
            spread = replace(spread, smear=float(np.average(np.exp(tame), weights=trial.weights)))
        levels = (c for c in trial.encoding.candidates if c.term.categories)
        unseen = {c.term.groups[0]: trial.posterior.variances[c] for c in levels}
        unseen |= {gap: size / (spread.sigma or 1) ** 2 for gap, size in self._gaps().items()}
        return replace(spread, unseen=unseen, bias=float(np.average(tame, weights=trial.weights)))

    def _geometry(self) -> InverseGram:
        posterior, dense = self.trial.posterior, self.trial.encoding.column_map.dense
        mean = posterior.equations.mean[:-1]
        factor = posterior.factor(max(FACTOR_CELLS // len(mean), FEWEST_FACTOR_COLUMNS))
        own = np.array([1 / self.trial.stats.weight])
        return InverseGram(mean[:dense], factor, mean[dense:] @ factor[dense:], own)

    def _gaps(self) -> dict[str, float]:
        """The variance of the effect that is lost when a value is missing, by its indicator."""
        encoding, stats = self.trial.encoding, self.trial.stats
        behind: dict[str, list[int]] = defaultdict(list)
        for term, index in encoding.design.dense_terms:
            if len(term.factors) == 1:  # products are of ranks, which fill their own gaps
                behind[term.missing_group] += range(index.start, index.stop)
        coef = self.trial.posterior.coef
        return {
            gap: max(float(coef[at] @ stats.cross[np.ix_(at, at)] @ coef[at]), 0) / stats.weight
            for gap, at in behind.items()
        }
