"""The estimator of a media model, on arrays.

    target = a level for each region + baseline columns × coefficients + Σ return × curve + noise

Each round learns how far to shrink the baseline and how the noise hangs together, takes both out,
and samples every channel's return and shape from a set of candidate shapes. The next round draws
its candidates from around the shapes that did well (adaptive importance sampling). Once they have
settled, richer models are tried.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.media.estimator.background import Adjustment, Background
from fitline.media.estimator.candidates import (
    ChannelPair,
    SamplingRound,
    ShapeProposal,
    sampled_round,
)
from fitline.media.estimator.curves import DIMENSIONS, PARAMETERS, ChannelResponse
from fitline.media.estimator.extensions import extended, helping_pair, multiplies
from fitline.media.estimator.noise import Noise
from fitline.solvers.gibbs import CHAINS

SEARCH_SWEEPS = 3  # that each chain keeps, in the rounds before the last
MIN_ROUNDS = 2  # before the last, since the first learns the baseline beside straight lines
SWEEPS_A_ROUND = 2  # kept in the last round, for each round that the search may take
FIRST_SHAPE = np.array([[0, 0, -1.0, 0]])  # a straight line, with a little carry-over
MEDIA_SHARE = 0.25  # a guess at the share of the target that all the channels bring
MAX_REGIONAL = 500  # channels × regions; with more, all regions share each return


class MediaEstimates(NamedTuple):
    """What the estimator found. Entry 0 of each array is the estimate; the rest are joint draws."""

    params: Floats  # (1 + draws, channels, PARAMETERS)
    effects: Floats  # (1 + draws, channels + pairs): the coefficients of the curves
    returns: Floats  # (1 + draws, channels), each counting the pairs that it is in
    baseline: Floats  # (1 + draws, regions + terms)
    regional: Floats  # (1 + draws, channels or none, regions): additions to `effects`
    pairs: list[ChannelPair]
    responses: Sequence[ChannelResponse]  # with the extensions that were chosen
    curves: Floats  # (channels + pairs, regions, periods): as estimated, for a return of 1
    chains: Floats  # (sweeps, chains, channels + pairs): the drawn returns, in order
    adjustment: Adjustment

    @property
    def noise(self) -> Noise:
        return self.adjustment.background.noise

    @property
    def edf(self) -> float:
        return self.adjustment.edf + 2 * len(self.responses) + len(self.pairs)


def estimate(
    background: Background,
    responses: Sequence[ChannelResponse],
    growth: Floats | None,
    held: Floats,
    kept: int,
    random: np.random.Generator,
) -> MediaEstimates:
    """Estimates and draws, of which each chain keeps `kept`. With no `responses` there are none.

    `growth` is the base over its mean, by period, which effects may turn out to multiply. What the
    `held` columns explain is credited to no channel.
    """
    if not responses:
        return _without_channels(background, random)
    sizes, fitted = responses[0].sizes, background.noise.given > 0
    level = np.mean(np.abs((background.y + background.centres[:, None]) * sizes)[fitted])
    spend = sum(response.total for response in responses) / np.sum(responses[0].present)
    scale = float(MEDIA_SHARE * level / spend)
    responses, proposals = list(responses), [ShapeProposal.prior(DIMENSIONS)] * len(responses)
    pairs, rounds = list[ChannelPair](), 0
    curves = np.concatenate([response.shapes(FIRST_SHAPE)[1] for response in responses])
    while True:
        background = background.learnt(np.concatenate([curves, held]), 2 if rounds else 3, random)
        adjustment, rounds = Adjustment(background).beside(held), rounds + 1
        last = sampled_round(adjustment, responses, pairs, proposals, scale, SEARCH_SWEEPS, random)
        proposals, (picks, _returns) = last.proposals, last.typical()
        curves = last.columns[np.arange(len(picks)), picks]
        if 1 < len(sizes) <= MAX_REGIONAL // len(responses):
            background = background.with_regional(curves[: len(responses)] / spend, sizes)
        if rounds < (MIN_ROUNDS if last.draws.settled else kept // SWEEPS_A_ROUND):
            continue
        rounds = 0
        if not pairs and growth is not None and multiplies(adjustment, curves, growth):
            responses = [replace(response, growth=growth) for response in responses]
            curves, growth = curves * growth, None
        elif not pairs and (richer := extended(adjustment, responses, last, curves, random)):
            for at, (response, proposal) in richer.items():
                responses[at], proposals[at] = response, proposal
                curves[at] = response.shapes(proposal.mean[None])[1][0]
        elif pair := helping_pair(adjustment, responses, last, picks, pairs):
            pairs, curves = [*pairs, pair], np.concatenate([curves, [pair.column]])
        else:
            break
    background = background.learnt(np.concatenate([curves, held]), 1, random)
    adjustment = Adjustment(background).beside(held)
    last = sampled_round(adjustment, responses, pairs, proposals, scale, kept, random)
    return _solution(adjustment, last, responses, pairs, spend, random)


def _without_channels(background: Background, random: np.random.Generator) -> MediaEstimates:
    adjustment = Adjustment(background.learnt(background.y[None][:0], 4, random))
    none, no_rows = np.empty((1, 0)), np.empty((1, 0, PARAMETERS))
    baseline = adjustment.coefficients(0.0, 0.0)
    return MediaEstimates(no_rows, none, none, baseline, no_rows, [], [], none, none, adjustment)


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
        responses=responses,
        curves=last.columns[terms, pick],
        chains=last.draws.effects.reshape(-1, CHAINS, len(terms)),
        adjustment=adjustment,
    )
