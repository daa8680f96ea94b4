"""One set of terms fitted to the sample, and judged on each row with that row held out."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.auto.encoding import Encoding
from fitline.auto.shrinkage import Equations, RidgePosterior, Variances, times
from fitline.data.threads import add, in_threads
from fitline.stats.sufficient import SufficientStats

TAILS = 3.0  # degrees of freedom of the Student's t that errors are taken to follow
# Where tuning starts, by family and in units of the noise variance.
FIRST_VARIANCES = {
    "lines": 0.5,
    "trend": 0.5,
    "location": 1.0,
    "neighbours": 1.0,
    "interactions": 0.01,
    "slopes": 0.02,
    "map_slopes": 0.03,
    "local_trends": 0.01,
    "season": 0.01,
}
OTHER_FIRST_VARIANCE = 0.1
FEW_VALUES = 5  # a target with no more is a scale or a choice, and has no outliers
PART_ROWS = 4500  # summarised by one thread
EXACT_ROWS = 3000  # past so many, most leverages are only estimated
HIGH_LEVERAGE = 0.25  # above it, an estimate's error would show in the held-out residual


@dataclass(frozen=True, eq=False)
class Trial:
    encoding: Encoding
    robust_weights: Floats  # lower for outliers; zero for a row that is kept from the fit
    stats: SufficientStats
    posterior: RidgePosterior

    @classmethod
    def fit(
        cls, encoding: Encoding, robust_weights: Floats, start: Variances, steps: int
    ) -> "Trial":
        """Fit from the variances in `start`, where it has them, and tune them for some steps."""
        block = replace(
            encoding.block, weights=encoding.weights_of(encoding.block) * robust_weights
        )
        block = block if robust_weights.all() else block.take(robust_weights > 0)
        stats = reduce(
            add, in_threads(partial(SufficientStats.of, part) for part in block.pieces(PART_ROWS))
        )
        return cls(encoding, robust_weights, stats, _solved(encoding, stats, start).tuned(steps))

    def refitted(self, encoding: Encoding, stats: SufficientStats, steps: int) -> "Trial":
        """Fit again with other terms or levels, or with statistics of more rows."""
        posterior = _solved(encoding, stats, self.posterior.variances).tuned(steps)
        return Trial(encoding, self.robust_weights, stats, posterior)

    @property
    def seen(self) -> Mask:
        return self.robust_weights > 0

    @cached_property
    def robust(self) -> bool:
        """A target of a few values, such as yes and no, has no outliers to resist."""
        return len(np.unique(self.encoding.block.y)) > FEW_VALUES

    @cached_property
    def weights(self) -> Floats:
        return self.encoding.weights_of(self.encoding.block)

    @cached_property
    def residuals(self) -> Floats:
        block = self.encoding.block
        residuals: Floats = block.y - self.posterior.predict(block, self.encoding.column_map)
        return residuals

    @cached_property
    def held_out(self) -> tuple[Floats, Floats]:
        """Each row's residual, and its fitted value's variance, had the row been left out."""
        block, column_map = self.encoding.block, self.encoding.column_map
        weights = self.weights * self.robust_weights
        if len(block) <= EXACT_ROWS:
            variance = self.posterior.uncertainty(block, column_map)
        else:  # only a row with much influence on its own fit needs its exact leverage
            variance = self.posterior.rough_uncertainty(block, column_map)
            if (high := variance * weights > HIGH_LEVERAGE).any():
                variance[high] = self.posterior.uncertainty(block.take(high), column_map)
        free = np.maximum(1 - variance * weights, 1e-12)
        return self.residuals / free, variance / free

    @cached_property
    def standardised(self) -> Floats:
        """Held-out residuals, on the scale of a row of average weight among plenty of others."""
        residuals, variance = self.held_out
        return residuals / np.sqrt(1 / self.weights + variance)

    @cached_property
    def scale(self) -> float:
        """The size of a usual standardised residual, even where most of them are zero."""
        half, most = np.quantile(np.abs(self.standardised[self.seen]), [0.5, 0.9])
        return float(max(1.48 * half, 0.3 * most, 1e-7 * self.encoding.block.y.std(), 1e-100))

    def weights_for(self, standardised: Floats, trusted: Mask) -> Floats:
        """The weights that a Student's t likelihood gives, averaging 1 on the fitted rows."""
        if not self.robust:
            return np.ones(len(standardised))
        usual = np.mean(1 / (TAILS + (self.standardised[self.seen] / self.scale) ** 2))
        weights = 1 / (TAILS + (standardised / self.scale) ** 2) / usual
        return np.where(trusted, weights.clip(1), weights)

    def next_weights(self, trusted: Mask) -> Floats:
        """Less weight for the rows that this fit missed by far, unless they are `trusted`."""
        return self.weights_for(self.standardised, trusted) * self.seen

    def reweighted(self, trusted: Mask) -> "Trial":
        return Trial.fit(self.encoding, self.next_weights(trusted), self.posterior.variances, 1)

    @cached_property
    def loss(self) -> float:
        """Minus the log density of the held-out targets, comparable between transforms."""
        y, variance = self.encoding.block.y, self.held_out[1]
        misfit = (TAILS + 1) * np.log1p((self.standardised / self.scale) ** 2 / TAILS)
        loss = (misfit + np.log1p(variance * self.weights)) / 2 + np.log(self.scale)
        if self.encoding.design.transform == "log":
            loss += y
        elif self.encoding.design.transform == "sqrt":  # whose slope at zero is infinite
            loss += np.log(2 * np.where(y > 0, y, np.quantile(y[y > 0], 0.05)))
        return float(loss[self.seen].sum())

    def strength(self) -> dict[str, float]:
        """Return the standard deviation of each column's own effect."""
        encoding, coef = self.encoding, self.posterior.coef
        own = defaultdict[str, Floats](lambda: np.zeros(len(coef)))
        for candidate in encoding.candidates:
            if len(candidate.term.columns) == 1:
                index = encoding.indices[candidate]
                own[candidate.term.columns[0]][index] = coef[index]
        effects = times(encoding.block, encoding.column_map, np.column_stack([*own.values()]))
        return dict(zip(own, effects.std(axis=0).tolist(), strict=True))


def _solved(encoding: Encoding, stats: SufficientStats, start: Variances) -> RidgePosterior:
    first = {c: FIRST_VARIANCES.get(c.family, OTHER_FIRST_VARIANCE) for c in encoding.indices}
    equations = Equations.of(stats, encoding.column_map)
    return RidgePosterior.solve(equations, encoding.indices, {**first, **start})
