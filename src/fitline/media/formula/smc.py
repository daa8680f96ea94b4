"""Searches the unit cube with a population, for a score that is cheap to take in bulk."""

from collections.abc import Callable

import numpy as np

from fitline.arrays import Floats

Score = Callable[[Floats], Floats]  # from (m, k) points to m values of −log density

PARTICLES = 256
MAX_STAGES = 40
MOVES = 3  # at each stage
LAST_MOVES = 6  # before each of the two generations that are kept
ELITE, ELITE_ROUNDS = 24, 40


def sample(score: Score, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Points drawn in proportion to exp(−score), and their scores, by sequential Monte Carlo.

    The score is switched on by degrees, so that no particle is stranded in a poor local optimum.
    """
    points = random.random((PARTICLES, size))
    scores, heat = score(points), 0.0
    for _stage in range(MAX_STAGES):
        step = _bearable(scores, 1 - heat)
        weights = np.exp(step * (scores.min() - scores)).cumsum()
        picks = weights.searchsorted((np.arange(PARTICLES) + 0.5) / PARTICLES * weights[-1])
        points, scores, heat = points[picks], scores[picks], heat + step
        if heat > 1 - 1e-9:
            break
        points, scores = _moved(score, points, scores, heat, MOVES, random)
    first = _moved(score, points, scores, heat, LAST_MOVES, random)
    second = _moved(score, *first, heat, LAST_MOVES, random)
    order = random.permutation(2 * PARTICLES)
    return np.vstack([first[0], second[0]])[order], np.append(first[1], second[1])[order]


def lowest(score: Score, points: Floats, scores: Floats, random: np.random.Generator) -> Floats:
    """The point of least score, by differential evolution from the best of a sample."""
    elite = np.argsort(scores)[:ELITE]
    points, scores = points[elite], scores[elite]
    for _round in range(ELITE_ROUNDS):
        towards = points[scores.argmin()] - points
        tried = np.clip(points + 0.5 * towards + 0.7 * _differences(points, random), 0, 1)
        found = score(tried)
        points, scores = np.where((found < scores)[:, None], tried, points), np.fmin(found, scores)
    best: Floats = points[scores.argmin()]
    return best


def _bearable(scores: Floats, most: float) -> float:
    """The largest step that leaves weights worth half of the particles."""
    steps = most * 0.8 ** np.arange(80)
    weights = np.exp(np.outer(steps, scores.min() - scores))
    worth = weights.sum(axis=1) ** 2 / np.vecdot(weights, weights)
    return float(steps[np.count_nonzero(worth[:-1] < len(scores) / 2)])


def _moved(
    score: Score,
    points: Floats,
    scores: Floats,
    heat: float,
    moves: int,
    random: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Metropolis steps in a few coordinates, sized by the population's own spread."""
    for _move in range(moves):
        moving = random.random(points.shape) < max(3 / points.shape[1], 0.25)
        length = random.uniform(0.3, 1.1, (len(points), 1))
        tried = points + moving * length * _differences(points, random)
        tried %= 1  # wrapping round, unlike clipping, is as likely in either direction
        found = score(tried)
        taken = heat * (found - scores) < random.exponential(size=len(points))
        points, scores = np.where(taken[:, None], tried, points), np.where(taken, found, scores)
    return points, scores


def _differences(points: Floats, random: np.random.Generator) -> Floats:
    return points[random.permutation(len(points))] - points[random.permutation(len(points))]
