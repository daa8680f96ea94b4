"""Gibbs sampling for y = Σ effect[c] × (one of the candidate columns of term c) + noise.

Effects are not negative. Their prior is a half Student's t, whose scale is learnt from all the
terms; but there is a small chance that a term is unlike the others, and has a wide prior instead.
Each step needs only cross-products, so its cost does not depend on the number of rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from fitline.arrays import Floats, Integers, Mask

PRIOR_DF = 4
UNLIKE = 0.01  # the prior chance of that
JOINT_STEPS = 2  # in each sweep; one effect at a time is slow where terms are correlated


@dataclass(frozen=True, eq=False)
class Candidates:
    """The columns of all the terms side by side, as many for each, with other terms taken out."""

    gram: Floats  # (terms, candidates, terms, candidates)
    with_target: Floats  # (terms, candidates)
    squares: float  # of the target
    df: int
    log_prior: Floats  # (terms, candidates)
    # Outside evidence adds (shift × effect − precision × effect² / 2) to the log density.
    precision: Floats
    shift: Floats
    scale: float  # a guess at the size of an effect
    pooled: Mask  # the terms whose effects may have the common prior
    widths: Floats  # by term: the standard deviation of its wide prior


class Draws(NamedTuple):
    picks: Integers  # (draws, terms)
    effects: Floats  # (draws, terms)
    noise: Floats  # (draws,) variances
    shares: Floats  # (terms, candidates): each one's posterior probability
    ranks: Floats  # its mean log probability, which orders those whose share rounds to zero


def sample(
    given: Candidates, chains: int, warm_up: int, kept: int, random: np.random.Generator
) -> Draws:
    """`kept` sweeps of each chain, after `warm_up` more."""
    terms, count = given.with_target.shape
    each, every = np.arange(chains), np.arange(terms)
    own = np.einsum("ikik->ik", given.gram)
    picks = random.integers(count, size=(chains, terms))
    effects, scale = np.zeros((chains, terms)), np.full(chains, given.scale**2)
    noise = np.full(chains, given.squares / given.df)
    shares, ranks, draws = np.zeros(own.shape), np.zeros(own.shape), []
    prior, alike = np.zeros((chains, terms)), np.zeros((chains, terms), bool)
    for sweep in range(warm_up + kept):
        common, scale = _common_precisions(effects, alike, scale, given.scale, random)
        for term in every:
            effects[:, term] = 0
            others = (effects[:, None] @ given.gram[every, picks, term])[:, 0]
            # Axis 1 is the prior: the wide one, then the common one.
            priors = np.column_stack([np.full(chains, given.widths[term] ** -2), common[:, term]])
            priors = priors[:, : 1 + given.pooled[term], None]
            weights = np.log(priors) / 2 + np.log([[UNLIKE], [1 - UNLIKE]])[: priors.shape[1]]
            precision = own[term] / noise[:, None] + given.precision[term]
            shift = (given.with_target[term] - others) / noise[:, None] + given.shift[term]
            sd = (precision[:, None] + priors) ** -0.5
            z = shift[:, None] * sd
            logs = given.log_prior[term] + weights + np.log(sd) + z**2 / 2 + log_ndtr(z)
            logs -= logs.max(axis=(1, 2), keepdims=True)  # the effect is integrated out of these
            odds = np.exp(logs)
            total = odds.reshape(chains, -1).cumsum(axis=1)
            drawn = (total < total[:, -1:] * random.random((chains, 1))).sum(axis=1)
            kind, pick = np.divmod(drawn, count)
            picks[:, term], alike[:, term], prior[:, term] = pick, kind, priors[each, kind, 0]
            z, sd = z[each, kind, pick], sd[each, kind, pick]
            effects[:, term] = sd * (z + _truncated_normal(-z, np.full(chains, np.inf), random))
            if sweep >= warm_up:
                shares[term] += (odds.sum(axis=1) / total[:, -1:]).mean(axis=0) / kept
                ranks[term] += logs.max(axis=1).mean(axis=0)
        gram = given.gram[every[:, None], picks[:, :, None], every, picks[:, None]]
        with_target = given.with_target[every, picks]
        joint = gram / noise[:, None, None]
        joint[:, every, every] += given.precision[every, picks] + prior
        effects = _moved_jointly(
            effects, joint, with_target / noise[:, None] + given.shift[every, picks], random
        )
        explained = np.vecdot(effects, 2 * with_target - (gram @ effects[..., None])[..., 0])
        left = np.maximum(given.squares - explained, 1e-10 * given.squares)
        noise = left / random.chisquare(given.df, chains)
        if sweep >= warm_up:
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
