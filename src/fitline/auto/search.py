"""Choosing the target's scale and the terms, from simple to rich."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.auto import offers
from fitline.auto.directions import directions, shapes
from fitline.auto.encoding import Encoding
from fitline.auto.location import surface
from fitline.auto.monotone import nearest
from fitline.auto.records import FEW_ROWS
from fitline.auto.roles import ColumnRoles
from fitline.auto.sample import TrialSample
from fitline.auto.terms import Candidate
from fitline.auto.trial import Trial
from fitline.data.sampling import at_most
from fitline.data.threads import in_threads
from fitline.design.design import Design, Transform
from fitline.io.batch import Batch
from fitline.solvers.validation import fold_numbers

PILOT_ROWS = 2500  # the scale of the target and the strongest columns show on this many
CLEAR = 1.0  # how much likelier, in logs, the data must be with terms than without
SCALE_MARGIN = 0.04  # likewise for each row, to leave the log, which keeps predictions positive
FAR_FROM_ZERO = 5  # standard deviations, at which no prediction falls below zero
IDLE_EDF = 0.05  # a term that uses fewer degrees of freedom is shrunk to nothing
ALWAYS_KEPT = ("lines", "levels", "trend", "neighbours")
JUDGED_ALONE = ("labels", "pairs", "index", "season")
JUDGED_TOGETHER = ("curves", "interactions", "slopes", "map_slopes", "local_trends")
FOLDS = 5  # for measuring optimism
MAX_FOLDS_RUN = 4  # each repeats the whole search
CHECKED_ROWS = 450  # folds are run until they hold about so many
CHECKED_QUANTILES = np.linspace(0.5, 0.95, 19)  # of the errors: those that set intervals
MAX_OPTIMISM = 2  # a larger factor is the noise of a few rows
PLENTY_OF_ROWS = 10_000  # with more, there is too little to measure


class Optimism(NamedTuple):
    """The factors by which held-out residuals are smaller than those of new rows."""

    residuals: float = 1.0
    standardised: float = 1.0


@dataclass(frozen=True, eq=False)
class Search:
    base: Design
    sample: TrialSample
    roles: ColumnRoles
    asked: Mapping[str, int]  # the directions that the user set; 0 lifts one
    trusted: Mask  # the rows that the user said to count in full
    seed: int

    def best(self, lowest: float) -> Trial:
        """The best fit to the sample, with no direction held. No target is below `lowest`."""
        target = self.sample.batch.numbers[self.base.target.name]
        if lowest < 0 or len(np.unique(target)) < 3:
            scales: list[Transform] = [""]
        elif not lowest:
            scales = ["", "sqrt"]
        else:  # the first is the usual one
            scales = ["", "log", "sqrt"] if self._far_from_zero else ["log", "", "sqrt"]
        return self._best(scales, np.ones(len(target), bool))

    @property
    def _far_from_zero(self) -> bool:
        """Whether the target needs no log, to keep it positive or to move by shares."""
        target = self.sample.batch.numbers[self.base.target.name]
        return not self.roles.level and bool(target.mean() > FAR_FROM_ZERO * target.std())

    def monotone(self, trial: Trial) -> tuple[Trial, dict[str, int]]:
        """The nearest fit whose effects keep to their directions, and those directions."""
        signs = directions(trial, self.roles, self.asked)
        if (step := nearest(trial.posterior, shapes(trial, self.roles, signs))) is not None:
            trial = replace(trial, posterior=trial.posterior.moved(step))
        return trial, signs

    def optimism(self, trial: Trial) -> Optimism:
        """How much larger the errors are when the whole search is repeated without the rows.

        A row left out of the last fit has still had its say in the terms, their variances, the
        map's centres and the other rows' weights. On a few hundred rows, that would make
        intervals a tenth too narrow.
        """
        count, scale = self.sample.batch.size, trial.encoding.design.transform
        if count > PLENTY_OF_ROWS:
            return Optimism()
        folds = fold_numbers(np.arange(count), FOLDS, self.seed)
        tests = [folds == k for k in range(min(-(-CHECKED_ROWS * FOLDS // count), MAX_FOLDS_RUN))]

        def both(fit: Trial, test: Mask) -> Floats:
            return np.abs([fit.held_out[0][test], fit.standardised[test]])

        def blind(test: Mask) -> Floats:
            return both(self.monotone(self._best([scale], ~test))[0], test)

        unseen = np.hstack(list(in_threads(partial(blind, test) for test in tests)))
        left_out = np.hstack([both(trial, test) for test in tests])
        larger, smaller = (np.quantile(e, CHECKED_QUANTILES, 1).sum(0) for e in (unseen, left_out))
        if not smaller.all():
            return Optimism()
        return Optimism(*np.clip(larger / smaller, 1, MAX_OPTIMISM).tolist())

    def _best(self, scales: list[Transform], seen: Mask) -> Trial:
        """The whole search, which reads no target but those of the `seen` rows."""
        base, batch, roles = self.base, self.sample.batch, self.roles
        picked = at_most(PILOT_ROWS, self.sample.indices, self.seed)
        pilot = batch.take(picked)
        margin = 2 * CLEAR + (0 if self._far_from_zero else SCALE_MARGIN * pilot.size)
        on_best_scale = partial(_on_best_scale, base, pilot, margin)
        plain = {scale: offers.plain(base, roles, scale) for scale in scales}
        simple, scales = on_best_scale(plain, [], seen[picked].astype(float))
        if batch.size < FEW_ROWS:
            return simple

        curves = offers.curves(roles, simple.strength(), self.asked)
        coarse = surface(roles.coordinates, pilot.take(seen[picked]), offers.PILOT_CENTRES)
        plain = {scale: plain[scale] + offers.index(roles, scale) for scale in scales}
        robust_weights = simple.next_weights(self.trusted[picked])
        additive, _ = on_best_scale(plain, curves + coarse, robust_weights)

        design, whole = additive.encoding.design, pilot.size == batch.size
        offered = [*offers.rich(base, roles, design.transform, batch.take(seen)), *curves]
        offered += offers.interactions(roles, additive.strength(), batch.take(seen))
        # The pilot's variances are a good start for the same terms, which are built anew here.
        learnt = {c.term: additive.posterior.variances[c] for c in additive.encoding.candidates}
        variances = {c: learnt[c.term] for c in offered if c.term in learnt}
        robust_weights = additive.next_weights(self.trusted) if whole else seen.astype(float)
        rich = Trial.fit(Encoding.of(design, batch, offered), robust_weights, variances, steps=3)
        robust_weights, variances = rich.next_weights(self.trusted), dict(rich.posterior.variances)
        # Of a larger source, all the rows decide what is idle.
        encoding = rich.encoding.without(idle(rich)) if self.sample.complete else rich.encoding
        del rich  # two fits of this size at once would double the memory
        rich = Trial.fit(encoding, robust_weights, variances, steps=1)
        if not whole:  # it has had just one look at its outliers
            return rich.reweighted(self.trusted)
        simple = simple.reweighted(self.trusted)
        return rich if rich.loss + 2 * CLEAR < simple.loss else simple


def _on_best_scale(
    base: Design,
    batch: Batch,
    margin: float,
    plain: Mapping[Transform, Sequence[Candidate]],
    more: Sequence[Candidate],
    robust_weights: Floats,
) -> tuple[Trial, list[Transform]]:
    """The best of one fit for each transform in `plain`, and the transforms that came close.

    The first wins unless another's loss is less by `margin`.
    """

    def attempt(scale: Transform) -> tuple[Trial, float]:
        encoding = Encoding.of(replace(base, transform=scale), batch, [*plain[scale], *more])
        trial = Trial.fit(encoding, robust_weights, {}, steps=3)
        return trial, trial.loss

    fits = dict(zip(plain, in_threads(partial(attempt, scale) for scale in plain), strict=True))
    usual = next(iter(plain))
    best, least = fits[min(fits, key=lambda scale: fits[scale][1] + margin * (scale != usual))]
    return best, [scale for scale in fits if scale == usual or fits[scale][1] <= least + margin]


def idle(trial: Trial) -> set[Candidate]:
    """The candidates that do not earn their place. Every column keeps its line or its levels."""
    posterior = trial.posterior
    optional = [c for c in trial.encoding.candidates if c.family not in ALWAYS_KEPT]
    optional = [c for c in optional if not c.least_variance]
    groups = [[c] for c in optional if c.family in JUDGED_ALONE]
    groups += [[c for c in optional if c.family == family] for family in JUDGED_TOGETHER]
    unwanted = {c for group in groups if group and posterior.evidence(group) < CLEAR for c in group}
    return unwanted | {c for c in optional if posterior.edf[c] < IDLE_EDF}
