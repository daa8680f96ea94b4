"""The estimator of a media model, on arrays.

    target = a level for each region + baseline columns × coefficients + Σ return × curve + noise

Each round learns how far to shrink the baseline and how the noise hangs together, takes both out,
and samples every channel's return and shape from a set of candidate shapes. The next round draws
its candidates from around the shapes that did well (adaptive importance sampling).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fitline.arrays import Floats, Integers
from fitline.media.curves import DIMENSIONS, STEEPNESS, Response
from fitline.media.noise import Noise
from fitline.solvers import evidence, gibbs
from fitline.solvers.evidence import FREE, PriorGroup

CHAINS, WARM_UP, KEPT = 32, 6, 16  # 512 draws
SEARCH_SWEEPS = 3
MIN_ROUNDS, MAX_ROUNDS = 2, 8  # before the one whose draws are kept
CANDIDATES = (48, 128)  # for each channel: fewer as the rows multiply
CANDIDATE_CELLS = 1_500_000
ENOUGH = 0.1  # the share of its candidates among which a channel's posterior must be spread
ELITE = 8  # the fewest shapes from which the next candidates are learnt
FROM_PRIOR = 0.2  # the share of candidates that keep looking everywhere
MAX_REGIONAL = 500  # channels × regions; with more, all regions share each return
MEDIA_SHARE = 0.25  # a guess at the share of the target that all the channels bring
MAX_PAIRED, PAIR_Z = 5, 3.5  # channels; and the z from which two are taken to help each other


class Baseline(NamedTuple):
    columns: Floats  # (terms, regions, periods), centred and of a size near 1
    groups: Sequence[PriorGroup]


class Pair(NamedTuple):
    """The product of two channels' curves, whose shapes stay as they were when it was found."""

    channels: tuple[int, int]
    params: Floats  # (2, DIMENSIONS)
    column: Floats  # scaled so that its coefficient is a return
    unit: float


class Estimate(NamedTuple):
    """Entry 0 of each array is the estimate, and the others are joint draws."""

    params: Floats  # (1 + draws, channels, DIMENSIONS)
    effects: Floats  # (1 + draws, channels + pairs): the coefficients of the curves
    returns: Floats  # (1 + draws, channels), each counting the pairs that it is in
    baseline: Floats  # (1 + draws, regions + terms)
    regional: Floats  # (1 + draws, channels or none, regions): additions to `effects`
    pairs: list[Pair]
    noise: Noise
    edf: float


@dataclass(frozen=True, eq=False)
class _Base:
    """The baseline and the noise, as learnt so far."""

    y: Floats
    columns: Floats  # the regions' levels first
    groups: Sequence[PriorGroup]
    variances: Floats
    noise: Noise
    shares: Floats | None = None  # (channels, regions), of each effect; see `varying`

    def varying(self, curves: Floats, sizes: Floats) -> "_Base":
        """With a last column for each channel and region, by which that region's return differs.

        The differences cancel over the regions, so that a channel's coefficient stays its return.
        """
        regions, count = len(self.y), len(curves) * len(self.y)
        shares = np.sum(curves * sizes, axis=2)
        shares /= shares.sum(axis=1, keepdims=True)
        own = (np.eye(regions) - shares[..., None])[..., None] * curves[:, None]
        fixed = len(self.columns) - count * (self.shares is not None)
        base = replace(self, columns=np.concatenate([self.columns[:fixed], *own]), shares=shares)
        if self.shares is not None:
            return base
        members = fixed + np.arange(count).reshape(-1, regions)
        groups = [*self.groups, *(PriorGroup(at, "alike") for at in members)]
        start = 0.1 / np.mean(curves**2, axis=(1, 2)).repeat(regions)
        return replace(base, groups=groups, variances=np.append(self.variances, start))

    def learnt(self, curves: Floats, passes: int, random: np.random.Generator) -> "_Base":
        """Given each channel's curve, whose coefficient is left free."""
        sizes = np.sqrt(np.mean(curves**2, axis=(1, 2), keepdims=True))
        columns = np.concatenate([self.columns, curves / np.where(sizes, sizes, 1), self.y[None]])
        variances, noise = np.append(self.variances, [FREE] * len(curves)), self.noise
        rows = noise.rows
        for _pass in range(passes):
            white = noise.whiten(columns)
            cross = white @ white.T
            variances = evidence.learn_variances(cross, rows, self.groups, variances, 4)
            draws = evidence.posterior(cross, rows, variances).draws(16, random)
            noise = noise.learnt(self.y - np.tensordot(draws, columns[:-1], 1))
        return replace(self, variances=variances[: len(self.columns)], noise=noise)


class _Solved:
    """Cross-products once the baseline has been integrated out."""

    def __init__(self, base: _Base) -> None:
        self.base, white = base, base.noise.whiten(base.columns)
        self.root = evidence.inverse_root(white @ white.T, base.variances)
        self.basis, self.y = self.root @ white, base.noise.whiten(base.y)
        self.df = base.noise.rows - int(np.sum(base.variances >= FREE))

    def cross(self, columns: Floats) -> tuple[Floats, Floats]:
        """Of these columns with the target last, and the baseline's part of each."""
        white = np.vstack([self.base.noise.whiten(columns), self.y])
        part = white @ self.basis.T
        return white @ white.T - part @ part.T, part

    def coefficients(self, columns: Floats) -> Floats:
        """The baseline's, once these columns are taken from the target."""
        left = self.y - self.base.noise.whiten(columns)
        coefficients: Floats = left @ self.basis.T @ self.root
        return coefficients

    @property
    def edf(self) -> float:
        return float(np.sum(self.basis**2))


class _Proposal(NamedTuple):
    """A normal distribution of shapes."""

    mean: Floats
    root: Floats

    def draw(self, count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Points from a mixture of this and the prior, and the log weight that undoes that."""
        # A Latin hypercube, which gives each plain case its due share of the points.
        strata = random.permuted(np.tile(np.arange(count), (DIMENSIONS, 1)), axis=1).T
        points = ndtri((strata + random.uniform(0.01, 0.99, strata.shape)) / count)
        wide = int(FROM_PRIOR * count)
        points[wide:] = self.mean + points[wide:] @ self.root.T
        standard = np.linalg.solve(self.root, (points - self.mean).T).T
        odds = (np.vecdot(points, points) - np.vecdot(standard, standard)) / 2
        odds -= np.log(self.root.diagonal()).sum()
        return points, -np.logaddexp(np.log(wide / count), np.log(1 - wide / count) + odds)

    @classmethod
    def around(cls, points: Floats, shares: Floats, ranks: Floats) -> "_Proposal":
        if 1 / (shares @ shares) < ELITE:
            shares = (shares + np.isin(np.arange(len(ranks)), ranks.argsort()[-ELITE:]) / ELITE) / 2
        spread = np.cov(points.T, aweights=shares, ddof=0)
        spread = 1.2 * spread + 0.15 * np.diag(spread.diagonal()) + 1e-12 * np.eye(DIMENSIONS)
        return cls(shares @ points, np.linalg.cholesky(spread).astype(float))


class _Round(NamedTuple):
    params: Floats  # (channels, candidates, DIMENSIONS)
    units: Floats  # (terms, candidates)
    columns: Floats  # (terms, candidates, regions, periods), whose coefficients are returns
    parts: Floats  # (terms, candidates, baseline)
    draws: gibbs.Draws
    proposals: list[_Proposal]

    def typical(self) -> tuple[Integers, Floats]:
        """For each term, the candidate and the return that come closest to its median effect."""
        picks, returns = [], []
        for term, columns in enumerate(self.columns):
            flat, drawn = columns.reshape(len(columns), -1), slice(None, None, 4)
            flat = flat[:, :: max(flat.shape[1] // 500, 1) | 1]
            effects = self.draws.effects[drawn, [term]] * flat[self.draws.picks[drawn, term]]
            overlap, own = flat @ np.median(effects, axis=0), np.vecdot(flat, flat) + 1e-300
            closeness = overlap**2 / own
            if term < len(self.params):  # an S-curve only where it is likelier than not
                steep = self.params[term, :, STEEPNESS] > 1
                closeness -= closeness.max() * (steep & (self.draws.shares[term] @ steep < 0.5))
            picks.append(pick := np.argmax(closeness))
            returns.append(overlap[pick] / own[pick])
        return np.array(picks), np.array(returns)

    @property
    def settled(self) -> bool:
        shares = self.draws.shares
        return bool(np.all(1 / np.vecdot(shares, shares) >= ENOUGH * shares.shape[1]))


def estimate(
    y: Floats,
    baseline: Baseline,
    responses: Sequence[Response],
    noise: Noise,
    random: np.random.Generator,
    kept: int = KEPT,
) -> Estimate:
    """`y` is (regions, periods), for a region of average size. Each chain keeps `kept` draws."""
    regions = len(y)
    levels = np.broadcast_to(np.eye(regions)[:, :, None], (regions, *y.shape))
    variances = np.append([FREE] * regions, np.ones(len(baseline.columns)))
    groups = [PriorGroup(at + regions, kind) for at, kind in baseline.groups]
    for at, kind in groups:
        variances[at] = FREE if kind == "free" else 1
    # Centred, so that an exact fit keeps its digits.
    centres = np.sum(y * noise.given, axis=1) / np.maximum(noise.given.sum(axis=1), 1e-300)
    columns = np.concatenate([levels, baseline.columns])
    base = _Base(y - centres[:, None], columns, groups, variances, noise)
    found = _with_channels(base, responses, y, random, kept) if responses else _alone(base, random)
    found.baseline[:, :regions] += centres
    return found


def _alone(base: _Base, random: np.random.Generator) -> Estimate:
    solved, none = _Solved(base.learnt(base.columns[:0], 4, random)), np.empty((1, 0))
    coefficients = solved.coefficients(np.zeros((1, *base.y.shape)))
    params = np.empty((1, 0, DIMENSIONS))
    return Estimate(
        params, none, none, coefficients, np.empty((1, 0, 0)), [], solved.base.noise, solved.edf
    )


def _with_channels(
    base: _Base, responses: Sequence[Response], y: Floats, random: np.random.Generator, kept: int
) -> Estimate:
    level = np.sum(np.abs(y) * responses[0].sizes) / np.mean(
        base.noise.given[responses[0].present] > 0
    )
    scale = MEDIA_SHARE * level / sum(response.total for response in responses)
    proposals = [_Proposal(np.zeros(DIMENSIONS), np.eye(DIMENSIONS))] * len(responses)
    curves = np.concatenate([r.shapes(np.array([[0, 0, -1.0, 0]]))[1] for r in responses])
    unit = 1 / np.mean([response.spend for response in responses])  # brings a curve near 1
    pairs: list[Pair] = []
    rounds = 0
    while rounds < MAX_ROUNDS:
        base, rounds = base.learnt(curves, 2 if rounds else 3, random), rounds + 1
        solved = _Solved(base)
        last = _round(solved, responses, pairs, proposals, scale, SEARCH_SWEEPS, random)
        proposals, (picks, _returns) = last.proposals, last.typical()
        curves = last.columns[np.arange(len(picks)), picks]
        if 1 < len(y) <= MAX_REGIONAL // len(responses):
            base = base.varying(curves[: len(responses)] * unit, responses[0].sizes)
        if rounds >= MIN_ROUNDS and last.settled:
            if not (pair := _helping(solved, responses, last, picks, pairs)):
                break
            pairs, curves, rounds = [*pairs, pair], np.concatenate([curves, [pair.column]]), 0
    solved = _Solved(base.learnt(curves, 1, random))
    last = _round(solved, responses, pairs, proposals, scale, kept, random)
    return _estimate(solved, last, responses, pairs, unit, random)


def _round(
    solved: _Solved,
    responses: Sequence[Response],
    pairs: Sequence[Pair],
    proposals: Sequence[_Proposal],
    scale: float,
    kept: int,
    random: np.random.Generator,
) -> _Round:
    shape, terms = solved.base.y.shape, len(responses) + len(pairs)
    count = int(
        np.clip(CANDIDATE_CELLS // (terms * max(solved.base.y.size, 100 * terms)), *CANDIDATES)
    )
    points, params = np.empty((2, len(responses), count, DIMENSIONS))
    units, log_prior, precision, shift = np.zeros((4, terms, count))
    columns = np.empty((terms, count, *shape))
    for at, (response, proposal) in enumerate(zip(responses, proposals, strict=True)):
        points[at], log_prior[at] = proposal.draw(count, random)
        params[at], curves = response.shapes(points[at])
        units[at] = response.units(curves)
        np.multiply(curves, units[at, :, None, None], out=columns[at])
        precision[at], shift[at] = response.evidence(params[at], units[at])
    for at, pair in enumerate(pairs, len(responses)):
        columns[at], units[at] = pair.column, pair.unit
    cross, parts = solved.cross(columns.reshape(-1, *shape))
    candidates = gibbs.Candidates(
        gram=np.ascontiguousarray(cross[:-1, :-1]).reshape(terms, count, terms, count),
        with_target=cross[:-1, -1].reshape(terms, count),
        squares=cross[-1, -1],
        df=solved.df,
        log_prior=log_prior,
        precision=precision,
        shift=shift,
        scale=scale,
        pooled=np.array([not r.plausible for r in responses] + [True] * len(pairs)),
    )
    draws = gibbs.sample(candidates, CHAINS, WARM_UP, kept, random)
    proposals = list(map(_Proposal.around, points, draws.shares, draws.ranks))
    return _Round(params, units, columns, parts[:-1].reshape(terms, count, -1), draws, proposals)


def _helping(
    solved: _Solved, responses: Sequence[Response], last: _Round, picks: Integers, pairs: list[Pair]
) -> Pair | None:
    """The product of two channels that most clearly adds to the target, if any does."""
    count, known = len(responses), [pair.channels for pair in pairs]
    tried = [pair for pair in combinations(range(count), 2) if pair not in known]
    if not tried or count > MAX_PAIRED or solved.df < 10 * count**2:
        return None
    curves = last.columns[np.arange(len(picks)), picks]
    cross = solved.cross(np.concatenate([curves, [curves[a] * curves[b] for a, b in tried]]))[0]
    old = len(curves)
    left = (
        cross[old:, old:]
        - cross[old:, :old] @ np.linalg.lstsq(cross[:old, :old], cross[:old, old:])[0]
    )
    own = np.maximum(left.diagonal()[:-1], 1e-9 * cross.diagonal()[old:-1]) + 1e-300
    z = left[-1, :-1] / np.sqrt(own * max(left[-1, -1], 1e-6 * cross[-1, -1]) / solved.df)
    if z.max() < PAIR_Z:
        return None
    both = list(best := tried[z.argmax()])
    product = curves[both].prod(axis=0)
    unit = float(responses[both[0]].units(product[None])[0])
    whole = unit * last.units[both, picks[both]].prod()
    return Pair(best, last.params[both, picks[both]], unit * product, whole)


def _estimate(
    solved: _Solved,
    last: _Round,
    responses: Sequence[Response],
    pairs: list[Pair],
    unit: float,
    random: np.random.Generator,
) -> Estimate:
    pick, typical = last.typical()
    order = random.permutation(len(last.draws.picks))
    picks = np.vstack([pick, last.draws.picks[order]])
    returns = np.vstack([typical, last.draws.effects[order]])
    terms, channels = np.arange(len(pick)), np.arange(len(last.params))
    effects = solved.basis @ solved.y - np.einsum("mt,mtb->mb", returns, last.parts[terms, picks])
    shocks = random.standard_normal(effects[1:].shape)
    effects[1:] += np.sqrt(last.draws.noise[order, None]) * shocks
    brought, totals = returns[:, channels], np.array([response.total for response in responses])
    for at, (both, *_rest) in enumerate(pairs, len(channels)):
        brought[:, both] += returns[:, [at]] * totals[both[0]] / totals[list(both)]
    baseline, regional = effects @ solved.root, np.empty((len(effects), 0, 0))
    if (shares := solved.base.shares) is not None:
        baseline, own = np.split(baseline, [-shares.size], axis=1)
        own = unit * own.reshape(-1, *shares.shape)
        regional = (own - np.vecdot(own, shares)[..., None]) * last.units[
            channels, picks[:, channels], None
        ]
    return Estimate(
        params=last.params[channels, picks[:, channels]],
        effects=returns * last.units[terms, picks],
        returns=brought,
        baseline=baseline,
        regional=regional,
        pairs=pairs,
        noise=solved.base.noise,
        edf=solved.edf + 2 * len(channels) + len(pairs),
    )
