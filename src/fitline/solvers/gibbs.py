"""Gibbs sampling for y = Σ effect[c] × (one of the candidate columns of term c) + noise.

Effects are not negative. Their prior is a half Student's t, whose scale is learnt from all the
terms; but there is a small chance that a term is unlike the others, and has a wide prior instead.
Each step needs only cross-products, so its cost does not depend on the number of rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from fitline.arrays import Floats, Integers, Mask

CHAINS = 32
WARM_UP = 6  # sweeps of each chain, before any is kept
ENOUGH = 0.12  # the share of its candidates among which a term's posterior must be spread
UNCOUNTED = 24  # of them; with few, asking for the whole share would only wait for a lucky round
PRIOR_DF = 4  # of the Student's t
UNLIKE = 0.01  # the prior chance that a term is unlike the others
FLAT = 100.0  # a width that no effect of one unit column on another comes near
MAX_R_HAT = 1.3  # of Gelman and Rubin, whose usual 1.1 is for far longer chains
JOINT_STEPS = 2  # in each sweep; one effect at a time is slow where terms are correlated


class Prior(NamedTuple):
    """What is believed of each term's candidates, and of its effect, before the data is seen."""

    log_weights: Floats  # (terms, candidates)
    # Outside evidence adds (shift × effect − precision × effect² / 2) to the log density.
    precision: Floats
    shift: Floats
    scale: float  # a guess at the size of an effect
    pooled: Mask  # the terms whose effects may have the common prior
    widths: Floats  # by term: the standard deviation of its wide prior

    @classmethod
    def flat(cls, log_weights: Floats) -> "Prior":
        """One that says nothing of the effects, where the target and the columns have length 1."""
        none, terms = np.zeros(log_weights.shape), len(log_weights)
        return cls(log_weights, none, none, 1.0, np.zeros(terms, bool), np.full(terms, FLAT))


class Draws(NamedTuple):
    picks: Integers  # (draws, terms)
    effects: Floats  # (draws, terms)
    noise: Floats  # (draws,) variances
    shares: Floats  # (terms, candidates): each one's posterior probability
    ranks: Floats  # its mean log probability, which orders those whose share rounds to zero

    @property
    def settled(self) -> bool:
        """Whether enough of each term's candidates fit well for the draws to be trusted."""
        spread = 1 / np.vecdot(self.shares, self.shares)
        return bool(np.all(spread >= ENOUGH * (self.shares.shape[1] - UNCOUNTED)))


def disagree(chains: Floats) -> Mask:
    """By term, whether all the draws vary much more than those of one chain do.

    `chains` is (sweeps, chains, terms).
    """
    within = chains.var(axis=0, ddof=1).mean(axis=0)
    return np.asarray(chains.var(axis=(0, 1)) > MAX_R_HAT**2 * within)


def sample(
    cross: Floats, df: int, given: Prior, kept: int, random: np.random.Generator, apart: int = 1
) -> Draws:
    """`kept` draws from each chain, so many sweeps `apart`.

    `cross` holds the cross-products of every term's candidates, term by term, with the target last.
    All other columns have been taken out of them, which left `df` degrees of freedom.
    """
    (terms, count), squares = given.log_weights.shape, cross[-1, -1] or 1.0
    grams = np.ascontiguousarray(cross[:-1, :-1]).reshape(terms, count, terms, count)
    with_targets = cross[:-1, -1].reshape(terms, count)
    each, every = np.arange(CHAINS), np.arange(terms)
    own = np.einsum("ikik->ik", grams)
    picks = random.integers(count, size=(CHAINS, terms))
    effects, scale = np.zeros((CHAINS, terms)), np.full(CHAINS, given.scale**2)
    noise = np.full(CHAINS, squares / df)
    shares, ranks, draws = np.zeros(own.shape), np.zeros(own.shape), []
    prior, alike = np.zeros((CHAINS, terms)), np.zeros((CHAINS, terms), bool)
    for sweep in range(-WARM_UP * apart, kept * apart):
        is_kept = sweep >= 0 and not sweep % apart
        common, scale = _common_precisions(effects, alike, scale, given.scale, random)
        for term in every:
            effects[:, term] = 0
            others = (effects[:, None] @ grams[every, picks, term])[:, 0]
            # Axis 1 is the prior: the wide one, then the common one.
            priors = np.column_stack([np.full(CHAINS, given.widths[term] ** -2), common[:, term]])
            priors = priors[:, : 1 + given.pooled[term], None]
            weights = np.log(priors) / 2 + np.log([[UNLIKE], [1 - UNLIKE]])[: priors.shape[1]]
            precision = own[term] / noise[:, None] + given.precision[term]
            shift = (with_targets[term] - others) / noise[:, None] + given.shift[term]
            sd = (precision[:, None] + priors) ** -0.5
            z = shift[:, None] * sd
            logs = given.log_weights[term] + weights + np.log(sd) + z**2 / 2 + log_ndtr(z)
            logs -= logs.max(axis=(1, 2), keepdims=True)  # the effect is integrated out of these
            odds = np.exp(logs)
            total = odds.reshape(CHAINS, -1).cumsum(axis=1)
            drawn = (total < total[:, -1:] * random.random((CHAINS, 1))).sum(axis=1)
            kind, pick = np.divmod(drawn, count)
            picks[:, term], alike[:, term], prior[:, term] = pick, kind, priors[each, kind, 0]
            z, sd = z[each, kind, pick], sd[each, kind, pick]
            effects[:, term] = sd * (z + _truncated_normal(-z, np.full(CHAINS, np.inf), random))
            if is_kept:
                shares[term] += (odds.sum(axis=1) / total[:, -1:]).mean(axis=0) / kept
                ranks[term] += logs.max(axis=1).mean(axis=0)
        gram = grams[every[:, None], picks[:, :, None], every, picks[:, None]]
        with_target = with_targets[every, picks]
        joint = gram / noise[:, None, None]
        joint[:, every, every] += given.precision[every, picks] + prior
        effects = _moved_jointly(
            effects, joint, with_target / noise[:, None] + given.shift[every, picks], random
        )
        explained = np.vecdot(effects, 2 * with_target - (gram @ effects[..., None])[..., 0])
        left = np.maximum(squares - explained, 1e-10 * squares)
        noise = left / random.chisquare(df, CHAINS)
        if is_kept:
            draws.append((picks.copy(), effects.copy(), noise))
    picks, effects, noise = (np.concatenate(part) for part in zip(*draws, strict=True))
    return Draws(picks, effects, noise, shares, ranks)


def _common_precisions(
    effects: Floats, alike: Mask, scale: Floats, guess: float, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Each effect's precision under the common prior, and that prior's new squared scale.

    The scale's own prior is a half Cauchy around the `guess`.
    """
    squares = effects**2 * alike
    local = random.gamma((PRIOR_DF + alike) / 2, 2 / (PRIOR_DF + squares / scale[:, None]))
    rate = random.exponential(1 / (1 / scale + 1 / guess**2)) + np.vecdot(local, squares) / 2
    scale = 1 / random.gamma((alike.sum(axis=1) + 1) / 2, 1 / rate)
    return local / scale[:, None], scale


def _moved_jointly(
    effects: Floats, precision: Floats, shift: Floats, random: np.random.Generator
) -> Floats:
    """Hit-and-run steps, along directions drawn from the effects' own covariance."""
    steadied = precision * (1 + 1e-9 * np.eye(effects.shape[1]))
    shocks = random.standard_normal((*effects.shape, JOINT_STEPS))
    for way in np.linalg.solve(np.linalg.cholesky(steadied).mT, shocks).transpose(2, 0, 1):
        bent = (steadied @ way[..., None])[..., 0]
        sd = np.vecdot(way, bent) ** -0.5
        mean = (np.vecdot(way, shift) - np.vecdot(bent, effects)) * sd**2
        zero_at = -effects / way
        low = np.where(way > 0, zero_at, -np.inf).max(axis=1)
        high = np.where(way < 0, zero_at, np.inf).min(axis=1)
        step = mean + sd * _truncated_normal((low - mean) / sd, (high - mean) / sd, random)
        effects = np.maximum(effects + step[:, None] * way, 0)
    return effects


def _truncated_normal(low: Floats, high: Floats, random: np.random.Generator) -> Floats:
    """By inversion in the lower tail, where far ends keep their digits."""
    flipped = low > -high
    start, end = log_ndtr(np.where(flipped, (-high, -low), (low, high)))
    drawn = ndtri_exp(end + np.log1p(random.random(len(low)) * np.expm1(start - end)))
    clipped: Floats = np.clip(np.where(flipped, -drawn, drawn), low, high)
    return clipped
