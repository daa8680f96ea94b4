"""Huber regression: squared error for small residuals, and absolute error for large ones.

It solves Σ ψ(r / s) x = 0, where ψ clips at ±1.345 and the scale s is the median absolute residual
over 0.6745, as statsmodels' `RLM` and R's `rlm` do. A weight says how precise a row is. The steps
are Newton's, held back towards those of iteratively reweighted least squares until they are safe.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.data.threads import blas_threads_for
from fitline.formatting import figure
from fitline.messages import _
from fitline.methods.whitened import (
    SAMPLE_ROWS,
    LossOptimum,
    OtherLoss,
    WhitenedRows,
)
from fitline.model.details import Details
from fitline.solvers.whitened_piece import Arrow, WhitenedPiece

THRESHOLD = 1.345  # 95% as efficient as least squares when the noise is normal
NORMAL_MEDIAN = 0.6744897501960817  # of |z|
MAX_STEPS = 300  # Newton's method takes about ten
TOLERANCE = 1e-10  # of the last step, in the fitted values, as a share of the typical residual
ROUNDING = 1e-14  # of the residuals, as a share of their size at the start
COLLAPSED = 100  # a scale within this many times the rounding error is zero
SAMPLE_ROWS_EACH = 50  # for each term, in the sample that gives the first steps
MIN_DAMPING = 1e-3  # keeps the Hessian invertible where all the rows of a level are clipped
RUNAWAY = 10  # a Newton step this many times as long as the last step is not taken
BAND = 0.05  # around the last median, within which the next is first looked for


@dataclass(frozen=True)
class HuberDetails(Details):
    tag = "huber"

    scale: float
    clipped: int  # rows beyond the threshold
    converged: bool

    def describe(self) -> list[str]:
        text = _("Huber regression: {count:,} rows lie over {limit} from the fit, and count less.")
        return [text.format(count=self.clipped, limit=figure(THRESHOLD * self.scale, 4))]

    def warnings(self) -> list[str]:
        if not self.scale:
            text = _(
                "Over half of the rows lie exactly on the fit, as when most targets are 0, so the "
                "others count for nothing and there are no standard errors. For the average "
                "effect, use least squares."
            )
            return [text]
        text = _("The solver stopped before it reached the optimum, so the fit is approximate.")
        return [] if self.converged else [text]


@dataclass(frozen=True, kw_only=True)
class Huber(OtherLoss):
    """A fit that a few wild values of the target cannot pull far."""

    def solve(self, rows: WhitenedRows) -> LossOptimum:
        with blas_threads_for(rows.count, rows.rank):
            return self._solved(rows)

    def _solved(self, rows: WhitenedRows) -> LossOptimum:
        wanted = SAMPLE_ROWS_EACH * rows.rank
        sample = rows.sample(wanted) if wanted > SAMPLE_ROWS else rows.usual_sample
        size = float(np.median(np.abs(sample.y) * np.sqrt(sample.weights)))
        state = _Iterate(np.zeros(rows.rank), size, np.inf)
        exact = ROUNDING * size
        state, sums, converged = _iterate(lambda work: work(sample), len(sample.y), state, exact)
        if len(sample.y) < rows.count:
            state, sums, converged = _iterate(
                rows.reduce, rows.count, state._replace(band=BAND), exact
            )
        # Huber's covariance, with his correction for small samples.
        inside = 1 - sums.clipped / rows.count
        correction = 1 + rows.rank / rows.count * (1 - inside) / inside
        variance = (correction / inside) ** 2 * sums.squares / (rows.count - rows.rank)
        scale = state.median / NORMAL_MEDIAN if state.median > COLLAPSED * exact else 0.0
        covariance = variance * np.eye(rows.rank) if scale else None
        slope, hessian = partial(_slope, THRESHOLD * scale), partial(_hessian, state)
        details = HuberDetails(scale, sums.clipped, converged)
        return LossOptimum(state.step, covariance, details, slope, hessian)


class _Iterate(NamedTuple):
    step: Floats
    median: float  # of the absolute residuals
    band: float  # residuals within this share of it are collected, to find the next


class _HuberSums(NamedTuple):
    gradient: Floats  # Σ ψ t, with ψ in the residuals' unit
    signs: Floats  # Σ sign(r) t over the clipped rows: how the gradient moves with the threshold
    hessian: Arrow | None
    squares: float  # Σ ψ²
    clipped: int
    below: int  # residuals under the band
    near: list[Floats]  # and those in it


def _iterate(
    total: Callable[[Callable[[WhitenedPiece], Any]], Any],
    count: int,
    state: _Iterate,
    exact: float,
) -> tuple[_Iterate, _HuberSums, bool]:
    """Step to the optimum; the last result says whether it was reached.

    `total` adds work up over the `count` rows, and residuals below `exact` are rounding.
    """
    damping, last, settling = 1.0 if state.band == np.inf else MIN_DAMPING, np.inf, False
    for _step in range(MAX_STEPS):
        sums = _HuberSums(*total(partial(_sums, state, None if settling else damping)))
        if sums.hessian is not None:
            inverse = sums.hessian.inverse()
        near, middle = np.concatenate(sums.near), np.array([count - 1, count]) // 2 - sums.below
        if middle[0] < 0 or middle[1] >= len(near):
            state = state._replace(band=8 * state.band)
            continue
        median = max(float(np.partition(near, middle)[middle].mean()), exact)
        change = median - state.median
        move = inverse.times(sums.gradient + THRESHOLD * change / NORMAL_MEDIAN * sums.signs)
        size = float(np.linalg.norm(move)) + abs(change)
        if size <= (TOLERANCE * median + exact) * count**0.5:
            return state._replace(step=state.step + move, median=median), sums, True
        if size > RUNAWAY * last:  # a plain weighted fit, which stays among the rows, comes instead
            state, damping, last, settling = state._replace(median=median), 1.0, np.inf, False
            continue
        # While steps shrink fast, few rows change sides, and the last Hessian still serves.
        settling = size < min(0.1 * median * count**0.5, last / 10) and damping < 0.1
        damping, last = max(damping / 10, MIN_DAMPING) if size < last else 1.0, size
        band = min(state.band, BAND) if count > SAMPLE_ROWS else np.inf
        state = _Iterate(state.step + move, median, band)
    return state, sums, False


def _slope(limit: float, residuals: Floats, weights: Floats) -> Floats:
    limits = limit / np.sqrt(weights)
    return residuals.clip(-limits, limits)


def _hessian(state: _Iterate, piece: WhitenedPiece) -> Any:
    return _HuberSums(*_sums(state, MIN_DAMPING, piece)).hessian


def _sums(state: _Iterate, damping: float | None, piece: WhitenedPiece) -> tuple[Any, ...]:
    """The fields of `_HuberSums` for some rows.

    A clipped row adds `damping` of its IRLS weight to the Hessian, which None leaves out.
    """
    root = np.sqrt(piece.weights)
    residuals = piece.residuals(state.step) * root
    sizes, limit = np.abs(residuals), THRESHOLD * state.median / NORMAL_MEDIAN
    outside, psi = sizes > limit, residuals.clip(-limit, limit)
    gradient, signs = piece.sums(psi * root), piece.sums(np.copysign(root * outside, residuals))
    hessian = None
    if damping is not None:
        shares = np.where(outside, damping * limit / np.maximum(sizes, limit or 1), 1.0)
        hessian = piece.gram(piece.weights * shares)
    reach = state.median * state.band if state.median > 0 and state.band < 1 else np.inf
    beyond = sizes - state.median
    near = sizes.compress(np.abs(beyond) <= reach)
    clipped, below = int(np.count_nonzero(outside)), int(np.count_nonzero(beyond < -reach))
    return gradient, signs, hessian, float(psi @ psi), clipped, below, [near]
