"""Richer models than the plain one, each taken only where it clearly fits better.

A channel may work late, be booked after it ran, or drift in strength. All may multiply the base,
and two may help each other.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.media.estimator.background import Adjustment
from fitline.media.estimator.candidates import ChannelPair, SamplingRound, ShapeProposal
from fitline.media.estimator.curves import DIMENSIONS, ChannelResponse

# An extension's evidence is twice what it adds to the log likelihood: a squared z, roughly.
CLEAR = 9.0  # from which a channel gets one. Its size is sampled, so a false one does little harm
MULTIPLYING = 2.0  # from which effects multiply the base, which is as likely as that they add
MAX_PAIRED = 5  # channels; with more, there are too many products to try
PAIR_Z = 3.5  # standard errors, from which two channels are taken to help each other


def extended(
    adjustment: Adjustment,
    responses: Sequence[ChannelResponse],
    last: SamplingRound,
    curves: Floats,
    random: np.random.Generator,
) -> dict[int, tuple[ChannelResponse, ShapeProposal]]:
    """The channels that an extension fits clearly better, by index, with where to look for it.

    `curves` are each term's best so far. The other channels keep theirs while one is tried.
    """
    found, count = {}, last.units.shape[1]
    for at, response in enumerate(responses):
        rest = adjustment.beside(np.delete(curves, at, axis=0))
        to_beat = rest.evidence(curves[[at]])[0] + CLEAR
        for extension in response.possible_extensions():
            richer = replace(response, extension=extension)
            points = random.standard_normal((count, richer.dimensions))
            points[:, :DIMENSIONS] = last.proposals[at].draw(count, random)[0]
            evidence = rest.evidence(richer.shapes(points)[1])
            if evidence.max() > to_beat:
                to_beat, odds = evidence.max(), np.exp((evidence - evidence.max()) / 2)
                found[at] = richer, ShapeProposal.around(points, odds / odds.sum(), evidence)
    return found


def multiplies(adjustment: Adjustment, curves: Floats, growth: Floats) -> bool:
    """Whether the curves explain more of the target when they grow with the base."""
    added, multiplied = (adjustment.beside(tried).squares for tried in (curves, curves * growth))
    return bool(adjustment.df * np.log(added / multiplied) > MULTIPLYING)


def helping_pair(
    adjustment: Adjustment,
    responses: Sequence[ChannelResponse],
    last: SamplingRound,
    picks: Integers,
    pairs: Sequence[ChannelPair],
) -> ChannelPair | None:
    """The product of two channels that most clearly adds to the target, if any does."""
    count, known = len(responses), [pair.channels for pair in pairs]
    steady = [at for at, response in enumerate(responses) if response.is_steady]
    tried = [pair for pair in combinations(steady, 2) if pair not in known]
    if not tried or count > MAX_PAIRED or adjustment.df < 10 * count**2:
        return None
    curves = last.columns[np.arange(len(picks)), picks]
    products = np.array([curves[a] * curves[b] for a, b in tried])
    evidence = adjustment.beside(curves).evidence(products)
    if evidence[best := int(evidence.argmax())] < PAIR_Z**2:
        return None
    both = list(tried[best])
    unit = float(responses[both[0]].units(products[[best]])[0])
    whole = unit * last.units[both, picks[both]].prod()
    return ChannelPair(tried[best], last.params[both, picks[both]], unit * products[best], whole)
