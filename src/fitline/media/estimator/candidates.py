"""One round of the search: candidate shapes for each channel, and draws from among them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fitline.arrays import Floats, Integers
from fitline.media.estimator.background import Adjustment
from fitline.media.estimator.curves import PARAMETERS, STEEPNESS, ChannelResponse
from fitline.solvers import gibbs

KEPT = 16  # draws by each chain, in the round whose draws a model keeps
SLOW_MIXING = 4  # times the sweeps, for chains that disagree: channels that ran together mix slowly
CANDIDATES = (48, 128)  # for each channel: fewer as rows and channels multiply
CANDIDATE_VALUES = 1_500_000  # in all the candidates' columns together
NO_PRIOR = 1e9  # times a usual return: the width where the user's own range is the prior
ELITE = 8  # the fewest shapes from which the next candidates are learnt
FROM_PRIOR = 0.2  # the share of candidates that keep looking everywhere
MEDIAN_DRAWS = 128  # from which a channel's median effect is found
MEDIAN_CELLS = 500  # in about so many cells


class ChannelPair(NamedTuple):
    """The product of two channels' curves, whose shapes stay as they were when it was found."""

    channels: tuple[int, int]
    params: Floats  # (2, PARAMETERS)
    column: Floats  # scaled so that its coefficient is a return on the first one's spend
    unit: float  # the coefficient of the unscaled product that this stands for


class ShapeProposal(NamedTuple):
    """A normal distribution of shapes. Candidates are drawn from it."""

    mean: Floats
    root: Floats  # of its covariance

    @classmethod
    def prior(cls, dimensions: int) -> "ShapeProposal":
        return cls(np.zeros(dimensions), np.eye(dimensions))

    def draw(self, count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Points from a mixture of this and the prior, and the log weight that undoes that."""
        # A Latin hypercube, which gives each plain case its due share of the points.
        strata = random.permuted(np.tile(np.arange(count), (len(self.mean), 1)), axis=1).T
        points = ndtri((strata + random.uniform(0.01, 0.99, strata.shape)) / count)
        wide = int(FROM_PRIOR * count)
        points[wide:] = self.mean + points[wide:] @ self.root.T
        standard = np.linalg.solve(self.root, (points - self.mean).T).T
        odds = (np.vecdot(points, points) - np.vecdot(standard, standard)) / 2
        odds -= np.log(self.root.diagonal()).sum()
        return points, -np.logaddexp(np.log(wide / count), np.log(1 - wide / count) + odds)

    @classmethod
    def around(cls, points: Floats, shares: Floats, ranks: Floats) -> "ShapeProposal":
        if 1 / (shares @ shares) < ELITE:
            shares = (shares + np.isin(np.arange(len(ranks)), ranks.argsort()[-ELITE:]) / ELITE) / 2
        spread = np.atleast_2d(np.cov(points.T, aweights=shares, ddof=0))
        # Wider than the posterior, as importance sampling needs, and never flat in any direction.
        spread = 1.2 * spread + 0.15 * np.diag(spread.diagonal()) + 1e-12 * np.eye(len(spread))
        return cls(shares @ points, np.linalg.cholesky(spread).astype(float))


class SamplingRound(NamedTuple):
    """One round's candidates and the draws among them. Terms are the channels, then the pairs."""

    params: Floats  # (channels, candidates, PARAMETERS)
    units: Floats  # (terms, candidates): the coefficient with which each curve returns 1
    columns: Floats  # (terms, candidates, regions, periods): the curves times their units
    taken: Floats  # (terms, candidates, background): see `Adjustment.cross`
    draws: gibbs.Draws
    proposals: list[ShapeProposal]  # for the next round

    def typical(self) -> tuple[Integers, Floats]:
        """For each term, the candidate and the return that come closest to its median effect."""
        picks, returns, some = [], [], slice(-MEDIAN_DRAWS, None)
        for term, columns in enumerate(self.columns):
            flat = columns.reshape(len(columns), -1)
            cells = np.flatnonzero(flat.any(axis=0))
            flat = flat[:, cells[:: len(cells) // MEDIAN_CELLS | 1]]
            effects = self.draws.effects[some, [term]] * flat[self.draws.picks[some, term]]
            overlap, own = flat @ np.median(effects, axis=0), np.vecdot(flat, flat) + 1e-300
            closeness = overlap**2 / own
            if term < len(self.params):  # an S-curve only where it is likelier than not
                steep = self.params[term, :, STEEPNESS] > 1
                closeness -= closeness.max() * (steep & (self.draws.shares[term] @ steep < 0.5))
            picks.append(pick := np.argmax(closeness))
            returns.append(overlap[pick] / own[pick])
        return np.array(picks), np.array(returns)


def sampled_round(
    adjustment: Adjustment,
    responses: Sequence[ChannelResponse],
    pairs: Sequence[ChannelPair],
    proposals: Sequence[ShapeProposal],
    scale: float,
    kept: int,
    random: np.random.Generator,
) -> SamplingRound:
    """`scale` is a guess at the size of a return, and each chain keeps `kept` draws."""
    y, terms = adjustment.background.y, len(responses) + len(pairs)
    count = int(np.clip(CANDIDATE_VALUES // (terms * max(y.size, 100 * terms)), *CANDIDATES))
    points, weights = zip(*(proposal.draw(count, random) for proposal in proposals), strict=True)
    params = np.empty((len(responses), count, PARAMETERS))
    units, log_prior, precision, shift = np.zeros((4, terms, count))
    columns = np.empty((terms, count, *y.shape))
    log_prior[: len(responses)] = weights
    for at, response in enumerate(responses):
        params[at], curves = response.shapes(points[at])
        units[at] = response.units(curves)
        np.multiply(curves, units[at, :, None, None], out=columns[at])
        precision[at], shift[at] = response.evidence(params[at], units[at])
    for at, pair in enumerate(pairs, len(responses)):
        columns[at], units[at] = pair.column, pair.unit
    cross, taken = adjustment.cross(columns.reshape(-1, *y.shape))
    totals = np.array(
        [r.total for r in responses] + [responses[p.channels[0]].total for p in pairs]
    )
    pooled = np.array([not r.plausible for r in responses] + [True] * len(pairs))
    # A channel that is unlike the others, say in its unit, might alone bring as much as all.
    widths = np.where(pooled, scale * totals[: len(responses)].sum() / totals, NO_PRIOR * scale)
    prior = gibbs.Prior(log_prior, precision, shift, scale, pooled, widths)
    draws = gibbs.sample(cross, adjustment.df, prior, kept, random)
    if kept == KEPT and gibbs.disagree(draws.effects.reshape(kept, gibbs.CHAINS, terms)).any():
        draws = gibbs.sample(cross, adjustment.df, prior, kept, random, SLOW_MIXING)
    proposals = list(map(ShapeProposal.around, points, draws.shares, draws.ranks))
    return SamplingRound(
        params, units, columns, taken[:-1].reshape(terms, count, -1), draws, proposals
    )
