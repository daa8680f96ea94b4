"""Choosing the target's scale and the terms, from simple to rich."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.data.threads import in_threads
from fitline.design.design import Design, Term, Transform
from fitline.io.batch import Batch
from fitline.methods.auto.encoding import Encoding
from fitline.methods.auto.location import coordinates, surface
from fitline.methods.auto.sample import Sample, at_most
from fitline.methods.auto.terms import (
    Candidate,
    categories,
    interactions,
    level_count,
    numbers,
    room,
)
from fitline.methods.auto.trial import Trial
from fitline.model.choice import FEW_ROWS
from fitline.solvers.validation import fold_numbers

PILOT_ROWS = 2500  # the scale of the target and the strongest columns show on this many
MAX_CURVES = 50
PILOT_CENTRES, CENTRES = 60, 750
CLEAR = 1.0  # how much likelier, in logs, the data must be with terms than without
SCALE_MARGIN = 0.04  # likewise for each row, to leave the log, which keeps predictions positive
IDLE_FREEDOM = 0.05
FOLDS, MAX_FOLDS_RUN, CHECKED_ROWS = 5, 4, 450
PLENTY_OF_ROWS = 10_000


class Optimism(NamedTuple):
    """The factors by which held-out residuals are smaller than those of new rows."""

    residuals: float = 1.0
    standardised: float = 1.0


def search(base: Design, sample: Sample, seed: int) -> tuple[Trial, Optimism]:
    """The best fit to the sample, and how far its held-out residuals flatter it."""
    base = replace(base, explicit=True)  # shrinking takes the place of pooling rare levels
    trial = _best(base, sample, _scales(base, sample), np.ones(sample.batch.size, bool), seed)
    return trial, _optimism(trial, base, sample, seed)


def _best(base: Design, sample: Sample, scales: list[Transform], seen: Mask, seed: int) -> Trial:
    """The whole search, which reads no target but those of the `seen` rows."""
    batch, picked = sample.batch, at_most(PILOT_ROWS, sample.indices, seed)
    pilot, known = batch.take(picked), numbers(base.columns, batch)
    levels, pair = categories(base.columns, known), coordinates(known)
    # A straight line through coordinates would run wild at an address placed in another city.
    lined = [number for number in known.values() if number.name not in pair]
    bounded = [Candidate(Term((known[name].rank(),)), "lines") for name in pair]
    plain = {
        scale: [c for n in lined for c in n.lines(also_raw=not scale)] + bounded + levels
        for scale in scales
    }
    simple, scales = _on_best_scale(base, pilot, plain, [], seen[picked].astype(float))
    if batch.size < FEW_ROWS:
        return simple

    strength = simple.strength()
    bending = sorted(known.values(), key=lambda number: -strength[number.name])[:MAX_CURVES]
    bends = [c for number in bending for c in number.curve() + number.labels()]
    coarse = surface(pair, pilot.take(seen[picked]), PILOT_CENTRES)
    plain = {scale: plain[scale] for scale in scales}
    additive, _ = _on_best_scale(base, pilot, plain, bends + coarse, simple.next_trust())

    design, whole = additive.encoding.design, pilot.size == batch.size
    centres = int(np.clip(room(levels, batch) // 2, PILOT_CENTRES, CENTRES))
    many = max(batch.size / 3, CENTRES)
    if any(level_count(batch, c.term.categories[0]) > many for c in levels):
        centres //= 2  # so many names, as of estates, already tell one street from the next
    offered = [*plain[design.transform], *bends, *surface(pair, batch.take(seen), centres)]
    offered += interactions(known, additive.strength(), batch, pair)
    robust_weights = additive.next_trust() if whole else seen.astype(float)
    rich = Trial.fit(
        Encoding.of(design, batch, offered), robust_weights, additive.posterior.variances, 3
    )
    robust_weights, variances = rich.next_trust(), rich.posterior.variances
    encoding = rich.encoding.without(_idle(rich))
    del rich  # two fits of this size at once would double the memory
    rich = Trial.fit(encoding, robust_weights, variances, steps=1)
    if not whole:  # it has had just one look at its outliers
        return rich if batch.size > PLENTY_OF_ROWS else _refitted(rich)
    simple = _refitted(simple)
    return rich if rich.loss + 2 * CLEAR < simple.loss else simple


def _on_best_scale(
    base: Design,
    batch: Batch,
    plain: Mapping[Transform, Sequence[Candidate]],
    more: Sequence[Candidate],
    robust_weights: Floats,
) -> tuple[Trial, list[Transform]]:
    """The best of one fit for each transform in `plain`, and the transforms that came close."""

    def attempt(scale: Transform) -> tuple[Trial, float]:
        encoding = Encoding.of(replace(base, transform=scale), batch, [*plain[scale], *more])
        trial = Trial.fit(encoding, robust_weights, {}, steps=3)
        return trial, trial.loss

    fits = dict(zip(plain, in_threads(partial(attempt, scale) for scale in plain), strict=True))
    margin, usual = 2 * CLEAR + SCALE_MARGIN * batch.size, next(iter(plain))
    best, least = fits[min(fits, key=lambda scale: fits[scale][1] + margin * (scale != usual))]
    return best, [scale for scale in fits if scale == usual or fits[scale][1] <= least + margin]


def _scales(base: Design, sample: Sample) -> list[Transform]:
    """The transforms that the target allows, the most usual first."""
    target = sample.batch.numbers[base.target.name]
    if sample.lowest < 0 or len(np.unique(target)) < 3:
        return [""]
    return ["log", "", "sqrt"] if sample.lowest else ["", "sqrt"]


def _refitted(trial: Trial) -> Trial:
    """Fitted again, with less trust in the rows that the last fit missed by far."""
    return Trial.fit(trial.encoding, trial.next_trust(), trial.posterior.variances, steps=1)


def _idle(trial: Trial) -> set[Candidate]:
    """The candidates that do not earn their place. Every column keeps its line or its levels."""
    posterior = trial.posterior
    optional = [c for c in trial.encoding.candidates if c.family not in ("lines", "levels")]
    groups = [[c] for c in optional if c.family == "labels"]
    groups += [[c for c in optional if c.family == f] for f in ("curves", "interactions", "slopes")]
    idle = {c for group in groups if group and posterior.evidence(group) < CLEAR for c in group}
    return idle | {c for c in optional if posterior.edf[c] < IDLE_FREEDOM}


def _optimism(trial: Trial, base: Design, sample: Sample, seed: int) -> Optimism:
    """How much larger the errors are when the whole search is repeated without the rows.

    A row left out of the last fit has still had its say in the terms, their variances, the
    map's centres and the other rows' weights. On a few hundred rows, that would make intervals a
    tenth too narrow.
    """
    count, design = sample.batch.size, trial.encoding.design
    if count > PLENTY_OF_ROWS:
        return Optimism()
    folds = fold_numbers(np.arange(count), FOLDS, seed)
    tests = [folds == k for k in range(min(-(-CHECKED_ROWS * FOLDS // count), MAX_FOLDS_RUN))]

    def both(fit: Trial, test: Mask) -> Floats:
        return np.abs([fit.held_out[0][test], fit.standardised[test]])

    def blind(test: Mask) -> Floats:
        return both(_best(base, sample, [design.transform], ~test, seed), test)

    honest = list(in_threads(partial(blind, test) for test in tests))
    hopeful = [both(trial, test) for test in tests]
    band = np.linspace(0.5, 0.95, 19)
    larger, smaller = (np.quantile(np.hstack(e), band, axis=1).sum(0) for e in (honest, hopeful))
    return Optimism(*np.clip(larger / smaller, 1, 2).tolist()) if smaller.all() else Optimism()
