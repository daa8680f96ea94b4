"""The estimator of a media model, on arrays.

    target = a level for each region + baseline columns × coefficients + Σ return × curve + noise

Each round learns how far to shrink the baseline and how the noise hangs together, takes both out,
and samples every channel's return and shape from a set of candidate shapes. The next round draws
its candidates from around the shapes that did well (adaptive importance sampling).
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.media.estimator.background import Adjustment, Background
from fitline.media.estimator.candidates import (
    ChannelPair,
    SamplingRound,
    ShapeProposal,
    sampled_round,
)
from fitline.media.estimator.curves import DIMENSIONS, ChannelResponse
from fitline.media.estimator.noise import Noise

SEARCH_SWEEPS = 3  # that each chain keeps, in the rounds before the last
MIN_ROUNDS = 2  # before the last, since the first learns the baseline beside straight lines
MAX_ROUNDS = 8
FIRST_SHAPE = np.array([[0, 0, -1.0, 0]])  # a straight line, with a little carry-over
MEDIA_SHARE = 0.25  # a guess at the share of the target that all the channels bring
MAX_REGIONAL = 500  # channels × regions; with more, all regions share each return
MAX_PAIRED = 5  # channels; with more, there are too many products to try
PAIR_Z = 3.5  # standard errors, from which two channels are taken to help each other


class MediaEstimates(NamedTuple):
    """What the estimator found. Entry 0 of each array is the estimate; the rest are joint draws."""

    params: Floats  # (1 + draws, channels, DIMENSIONS)
    effects: Floats  # (1 + draws, channels + pairs): the coefficients of the curves
    returns: Floats  # (1 + draws, channels), each counting the pairs that it is in
    baseline: Floats  # (1 + draws, regions + terms)
    regional: Floats  # (1 + draws, channels or none, regions): additions to `effects`
    pairs: list[ChannelPair]
    noise: Noise
    edf: float


def estimate(
    background: Background,
    responses: Sequence[ChannelResponse],
    kept: int,
    random: np.random.Generator,
) -> MediaEstimates:
    """Estimates and draws, of which each chain keeps `kept`. With no `responses` there are none."""
    if not responses:
        return _without_channels(background, random)
    sizes, fitted = responses[0].sizes, background.noise.given > 0
    level = np.mean(np.abs((background.y + background.centres[:, None]) * sizes)[fitted])
    spend = sum(response.total for response in responses) / np.sum(responses[0].present)
    scale = float(MEDIA_SHARE * level / spend)
    proposals, pairs, rounds = (
        [ShapeProposal.prior(DIMENSIONS)] * len(responses),
        list[ChannelPair](),
        0,
    )
    curves = np.concatenate([response.shapes(FIRST_SHAPE)[1] for response in responses])
    while rounds < MAX_ROUNDS:
        background, rounds = background.learnt(curves, 2 if rounds else 3, random), rounds + 1
        adjustment = Adjustment(background)
        last = sampled_round(adjustment, responses, pairs, proposals, scale, SEARCH_SWEEPS, random)
        proposals, (picks, _returns) = last.proposals, last.typical()
        curves = last.columns[np.arange(len(picks)), picks]
        if 1 < len(sizes) <= MAX_REGIONAL // len(responses):
            background = background.with_regional(curves[: len(responses)] / spend, sizes)
        if rounds >= MIN_ROUNDS and last.draws.settled:
            if not (pair := _helping(adjustment, responses, last, picks, pairs)):
                break
            pairs, curves, rounds = [*pairs, pair], np.concatenate([curves, [pair.column]]), 0
    adjustment = Adjustment(background.learnt(curves, 1, random))
    last = sampled_round(adjustment, responses, pairs, proposals, scale, kept, random)
    return _solution(adjustment, last, responses, pairs, spend, random)


def _without_channels(background: Background, random: np.random.Generator) -> MediaEstimates:
    background = background.learnt(background.columns[:0], 4, random)
    adjustment = Adjustment(background)
    none, no_rows = np.empty((1, 0)), np.empty((1, 0, DIMENSIONS))
    baseline = adjustment.coefficients(0.0, 0.0)
    return MediaEstimates(
        no_rows, none, none, baseline, no_rows, [], background.noise, adjustment.edf
    )


def _helping(
    adjustment: Adjustment,
    responses: Sequence[ChannelResponse],
    last: SamplingRound,
    picks: Integers,
    pairs: list[ChannelPair],
) -> ChannelPair | None:
    """The product of two channels that most clearly adds to the target, if any does."""
    count, known = len(responses), [pair.channels for pair in pairs]
    tried = [pair for pair in combinations(range(count), 2) if pair not in known]
    if not tried or count > MAX_PAIRED or adjustment.df < 10 * count**2:
        return None
    curves = last.columns[np.arange(len(picks)), picks]
    products, old = np.array([curves[a] * curves[b] for a, b in tried]), len(curves)
    cross = adjustment.cross(np.concatenate([curves, products]))[0]
    slopes = np.linalg.lstsq(cross[:old, :old], cross[:old, old:])[0]
    left = cross[old:, old:] - cross[old:, :old] @ slopes  # once the curves are taken out too
    own = np.maximum(left.diagonal()[:-1], 1e-9 * cross.diagonal()[old:-1]) + 1e-300
    z = left[-1, :-1] / np.sqrt(own * max(left[-1, -1], 1e-6 * cross[-1, -1]) / adjustment.df)
    if z[best := int(z.argmax())] < PAIR_Z:
        return None
    both = list(tried[best])
    unit = float(responses[both[0]].units(products[[best]])[0])
    whole = unit * last.units[both, picks[both]].prod()
    return ChannelPair(tried[best], last.params[both, picks[both]], unit * products[best], whole)


def _solution(
    adjustment: Adjustment,
    last: SamplingRound,
    responses: Sequence[ChannelResponse],
    pairs: list[ChannelPair],
    spend: float,
    random: np.random.Generator,
) -> MediaEstimates:
    """`spend` is that by which the regional columns were divided."""
    (pick, typical), order = last.typical(), random.permutation(len(last.draws.picks))
    picks = np.vstack([pick, last.draws.picks[order]])
    returns = np.vstack([typical, last.draws.effects[order]])
    terms, channels = np.arange(len(pick)), np.arange(len(responses))
    units, background = last.units[terms, picks], adjustment.background
    taken = np.einsum("mt,mtb->mb", returns, last.taken[terms, picks])
    deviations = np.sqrt(np.append(0, last.draws.noise[order]))[:, None]
    baseline = adjustment.coefficients(taken, deviations * random.standard_normal(taken.shape))
    regional = np.empty((len(picks), 0, 0))
    if (shares := background.shares) is not None:
        baseline, own = np.split(baseline, [-shares.size], axis=1)
        own = own.reshape(-1, *shares.shape) / spend
        regional = (own - np.vecdot(own, shares)[..., None]) * units[:, channels, None]
    brought, totals = returns[:, channels], np.array([response.total for response in responses])
    for at, (both, *_rest) in enumerate(pairs, len(channels)):
        brought[:, both] += returns[:, [at]] * totals[both[0]] / totals[list(both)]
    return MediaEstimates(
        params=last.params[channels, picks[:, channels]],
        effects=returns * units,
        returns=brought,
        baseline=baseline,
        regional=regional,
        pairs=pairs,
        noise=background.noise,
        edf=adjustment.edf + 2 * len(channels) + len(pairs),
    )
