"""From held-out residuals to medians, means and intervals."""

from dataclasses import dataclass, replace
from math import hypot, sqrt

import numpy as np

from fitline.arrays import Floats
from fitline.auto.roles import ColumnRoles
from fitline.auto.search import Optimism
from fitline.auto.shrinkage import probes
from fitline.auto.trial import Trial
from fitline.design.column_map import ColumnMap
from fitline.design.column_stats import ColumnStats, Extent
from fitline.inference.residuals import ResidualDistribution
from fitline.inference.statistics import FitStatistics
from fitline.inference.widening import Horizon, Widths, part_due_to_date
from fitline.solvers.inverse_gram import InverseGram

FACTOR_CELLS = 200_000  # keeps a model file to a few megabytes
MIN_FACTOR_COLUMNS = 32  # with fewer, a sketch of the covariance is too rough
TREND_DOUBT = 0.3  # the share of the long-run trend by which the next years may well differ
LOCAL_DOUBT = 1.4  # one part of the rows strays further over time than the whole
WALK_DOUBT = 0.6  # its unconnected steps in a year, as a share of that
RARE = 3  # a level with fewer rows must not show their features
RARE_COLUMNS = 8  # of the factor, which hold such levels' own variances
WILDEST = 20  # usual errors; one mistyped target must not move every mean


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
        """Measure the fit on the sample, every row at full weight, and scale it to `count` rows."""
        weights, y = self.trial.weights, self.trial.encoding.block.y
        centred = y - np.average(y, weights=weights) if np.ptp(y) else 0 * y
        errors = self.trial.residuals - self.shift, centred
        rss, tss = (count * float(np.mean(weights * error**2)) for error in errors)
        return FitStatistics(
            count, float(count), count * float(np.log(weights).mean()), rss, tss, True
        )

    def spread(self, whole: ColumnStats, roles: ColumnRoles) -> ResidualDistribution:
        """Return what intervals are made from. `whole` describes all the rows."""
        trial, errors, date = self.trial, self.standardised, roles.date
        design, block = trial.encoding.design, trial.encoding.block
        fitted = block.y - trial.held_out[0] + self.shift
        fitted -= part_due_to_date(design, trial.posterior.coef, block, date)
        if widths := Widths.of(fitted, errors) if trial.robust else None:
            errors = errors / np.where(errors < 0, *widths.at(fitted))
        unit = None if block.weights is None or not design.weights else float(block.weights.mean())
        # The upper tail is what sets a mean apart, so only its very end counts as mistakes.
        limit = max(WILDEST * trial.scale, np.quantile(np.abs(self.residuals), 0.95))
        tame = self.residuals.clip(-limit, limit)
        smear = (
            float(np.average(np.exp(tame), weights=trial.weights))
            if design.transform == "log"
            else None
        )
        levels = (c for c in trial.encoding.candidates if c.term.categories)
        return replace(
            ResidualDistribution.from_residuals(errors, self._inverse_gram(whole)),
            widths=widths,
            horizon=self._horizon(date, whole.extents[date], roles) if date else None,
            unit_weight=unit,
            smear=smear,
            unseen={c.term.groups[0]: trial.posterior.variances[c] for c in levels},
            bias=float(np.average(tame, weights=trial.weights)),
        )

    def _horizon(self, date: str, extent: Extent, roles: ColumnRoles) -> Horizon:
        """Say how intervals widen past the last date: the target moves, and the trend errs."""
        posterior, drift = self.trial.posterior, 0.0
        pace = usual = roles.volatility(self.trial.encoding.design.transform).momentum
        for candidate, index in posterior.indices.items():
            if candidate.family == "index":
                seen = sqrt(posterior.variances[candidate] * posterior.noise)
                pace = sqrt(seen * (usual or seen))  # one boom does not make every year wild
            elif candidate.family == "trend":
                drift = TREND_DOUBT * float(posterior.coef[index][0])
        pace *= LOCAL_DOUBT
        return Horizon(date, extent.low, extent.high, WALK_DOUBT * pace, hypot(pace, drift))

    def _inverse_gram(self, whole: ColumnStats) -> InverseGram:
        posterior, dense = self.trial.posterior, self.trial.encoding.column_map.dense
        mean = posterior.equations.mean[:-1]
        factor = posterior.factor(max(FACTOR_CELLS // len(mean), MIN_FACTOR_COLUMNS))
        rows = mean * self.trial.stats.count
        factor = _blinded(factor, _rare_terms(self.trial.encoding.column_map, whole, rows))
        own = np.array([1 / self.trial.stats.weight])
        return InverseGram(mean[:dense], factor, mean[dense:] @ factor[dense:], own)


def _rare_terms(column_map: ColumnMap, whole: ColumnStats, rows: Floats) -> list[int]:
    """The terms of levels with few rows. Pairs of levels are not counted, so `rows` weighs them."""
    return [
        index
        for group in column_map.groups.values()
        if group.categories
        for key, index in group.indices.items()
        if whole.counts[group.categories[0]].get(key, round(rows[index])) < RARE
    ]


def _blinded(factor: Floats, rare: list[int]) -> Floats:
    """A factor of the same variances, in which the rare terms are unrelated to all the others.

    The covariances of a level that has one row are enough to work out that row's features.
    """
    if not rare:
        return factor
    errors, common = np.linalg.norm(factor[rare], axis=1), factor.copy()
    common[rare] = 0
    common = np.transpose(np.linalg.qr(common.T, mode="r"))  # keeps nothing but the covariance
    own = errors[:, None] * probes(len(rare), RARE_COLUMNS)
    blinded = np.pad(common, ((0, 0), (0, own.shape[1])))
    blinded[rare, common.shape[1] :] = own
    return blinded
