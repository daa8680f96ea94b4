"""Gradient descent on half the mean squared error of the scaled rows.

The full gradient is a product with a (p + 1) × (p + 1) matrix, so a step costs nothing per row.
Weights have the bias first. A step is `velocity = momentum·velocity − rate·gradient`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Integers, Sparse
from fitline.solvers.datafit import Gram, dense
from fitline.solvers.moments import Moments
from fitline.solvers.penalty import Scale
from fitline.stats.arithmetic import or_one, over

Gradient = Callable[[Floats], Floats]

CONVERGED = 1e-7  # distance from the least-squares fitted values, relative to the target's spread
SETTLED = 1e-15  # the same, where a run with no set length ends
EXPLODED = 1e6  # times the distance at the start
PLAIN_STEPS = 5000  # a run left to itself takes momentum if it would need more


class ScaledObjective:
    """The loss over the scaled weights: `lowest + |root · (weights − optimum)|² / 2`.

    `root` has `gram.cross` as its Gram matrix, but for the target's own square. `rank` is that of
    the terms, as least squares found it.
    """

    def __init__(self, moments: Moments, gram: Gram, scale: Scale, root: Floats, rank: int) -> None:
        self.intercept = intercept = gram.intercept
        size = np.sqrt(gram.variance)
        self.offset, self.spread = _scaling(moments, gram, scale)
        self._mean = mean = (gram.centre - self.offset) / self.spread
        cross = gram.cross / np.outer(self.spread, self.spread)
        whole = np.append(float(intercept), mean[:-1])
        self.hessian = np.outer(whole, whole)
        self.hessian[1:, 1:] += cross[:-1, :-1]
        self._with_target = whole * mean[-1] + np.append(0, cross[-1, :-1])
        self.target_size = float(size[-1] / self.spread[-1]) or 1.0
        self.term_sizes = (size / self.spread)[:-1]

        # The optimum comes from centred unit columns, however badly the run itself is scaled.
        unit = over(self.spread, size)[:-1]
        scaled = root / self.spread
        left, values, right = np.linalg.svd(scaled[:, :-1] * unit, full_matrices=False)
        directions = unit[:, None] * right[:rank].T / values[:rank]
        whitened = left[:, :rank].T @ scaled
        self._directions, self._whitened, explained = directions, whitened, whitened[:, -1]
        self.optimum = self.with_bias(directions @ explained)
        self.lowest = max(float(cross[-1, -1] - explained @ explained) / 2, 0.0)
        root = np.column_stack([np.zeros(len(explained)), whitened[:, :-1]])
        self._root = np.vstack([whole, root]) if intercept else root
        curvatures = np.linalg.svdvals(self._root) ** 2 if len(self._root) else np.ones(1)
        self.steepest = float(curvatures[0])
        self.flattest = max(float(curvatures[-1]), 1e-30 * self.steepest)

    def with_bias(self, slopes: Floats) -> Floats:
        """The weights whose bias is best for these slopes."""
        return np.append(self._mean[-1] - self._mean[:-1] @ slopes, slopes)

    def gradient(self, weights: Floats) -> Floats:
        return self.hessian @ weights - self._with_target  # type: ignore[no-any-return]

    def decorrelated(self, weights: Floats) -> Floats:
        """The gradient for centred columns turned to be uncorrelated: every curvature is one."""
        slopes = self._directions @ (self._whitened @ np.append(weights[1:], -1))
        return np.append(weights[0] * self.intercept, slopes)

    def distance(self, weights: Floats) -> Floats:
        """The RMS difference of the fitted values from those of least squares."""
        return np.linalg.norm((weights - self.optimum) @ self._root.T, axis=-1)  # type: ignore[no-any-return]

    def loss(self, weights: Floats) -> Floats:
        return self.lowest + self.distance(weights) ** 2 / 2

    def stable_rate(self, momentum: float) -> float:
        return 2 * (1 + momentum) / self.steepest

    def steps_to_settle(self, rate: float, momentum: float) -> float:
        """From the factor by which a step shrinks the slowest part of the error."""
        half = (1 + momentum - rate * np.array([self.steepest, self.flattest])) / 2
        slowest = np.abs(np.abs(half) + np.sqrt(half**2 - momentum + 0j)).max()
        return 50 + 50 / max(1 - float(slowest), 1e-18)

    def easy_rate(self) -> float:
        """A quarter of the limit: no step overshoots, and the way down can be seen."""
        return 0.5 / self.steepest

    def best_momentum(self, rate: float) -> float:
        """None if plain steps will do; else that which damps the flattest direction critically."""
        if self.steps_to_settle(rate, 0.0) <= PLAIN_STEPS:
            return 0.0
        return float((1 - np.sqrt(rate * self.flattest)) ** 2)


def _scaling(moments: Moments, gram: Gram, scale: Scale) -> tuple[Floats, Floats]:
    """With no intercept nothing is shifted, since a shift would bring one in."""
    offset, spread = 0 * gram.centre, 0 * gram.centre
    if scale == "standard":
        offset, spread = gram.centre, np.sqrt(gram.variance)
    elif scale == "minmax":
        offset = moments.low * gram.intercept
        spread = np.maximum(np.abs(moments.high - offset), np.abs(moments.low - offset))
    return offset, or_one(spread)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How a run takes its steps."""

    rate: float
    momentum: float
    steps: int
    until_settled: bool = False  # end sooner if there is nothing left to gain
    decorrelated: bool = False


def descend(
    objective: ScaledObjective, gradient: Gradient, start: Floats, schedule: Schedule
) -> tuple[Integers, Floats]:
    """The recorded steps, and the weights after each. A run that explodes is cut short."""
    weights, velocity = start.copy(), np.zeros(len(start))
    marks, history = recorded_steps(schedule.steps, len(start)), [start]
    exploded = EXPLODED * max(float(objective.distance(start)) / objective.target_size, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        for count in np.diff(marks):
            for _ in range(count):
                velocity = schedule.momentum * velocity - schedule.rate * gradient(weights)
                weights += velocity
            distance = objective.distance(weights) / objective.target_size
            if np.isfinite(distance):
                history.append(weights.copy())
            if not distance < exploded or (schedule.until_settled and distance <= SETTLED):
                break
    return marks[: len(history)], np.array(history)


def recorded_steps(steps: int, width: int) -> Integers:
    """Every step of a short run. Of a long one, the early steps and then ever fewer."""
    room = int(np.clip(100_000 // width, 50, 1000))
    if steps <= room:
        return np.arange(steps + 1)
    later = np.geomspace(room // 2, steps, room // 2).round().astype(np.int64)
    return np.union1d(np.arange(room // 2), later)


class MiniBatches:
    """The gradient on the next few rows. They are shuffled anew for each pass over them."""

    def __init__(
        self,
        objective: ScaledObjective,
        x: Floats | Sparse,
        y: Floats,
        weights: Floats,
        *,
        size: int,
        seed: int,
    ) -> None:
        """`weights` have a mean of one."""
        self._objective, self._x, self._weights = objective, x, weights
        self._y, self._size = (y - objective.offset[-1]) / objective.spread[-1], min(size, len(y))
        self._batches = self._shuffled(np.random.default_rng(seed))

    def __call__(self, weights: Floats) -> Floats:
        rows = next(self._batches)
        x = self._scaled(rows)
        errors = (weights[0] + x @ weights[1:] - self._y[rows]) * self._weights[rows] / len(rows)
        return np.append(errors.sum() * self._objective.intercept, errors @ x)

    def easy_rate(self) -> float:
        """As for all rows at once, but safe too for the batch with the most extreme row."""
        parts = np.array_split(np.arange(len(self._y)), 1 + len(self._y) // 1024)
        longest = max(
            ((1 + (self._scaled(p) ** 2).sum(axis=1)) * self._weights[p]).max() for p in parts
        )
        return float(0.5 / (self._objective.steepest + longest / self._size))

    def _scaled(self, rows: Integers) -> Floats:
        return (dense(self._x[rows]) - self._objective.offset[:-1]) / self._objective.spread[:-1]

    def _shuffled(self, random: np.random.Generator) -> Iterator[Integers]:
        while True:
            order = random.permutation(len(self._y))
            for start in range(0, len(order) - self._size + 1, self._size):
                yield order[start : start + self._size]
