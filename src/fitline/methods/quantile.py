"""Quantile regression: minimises Σ w ρ(r), where ρ(r) is τ r above the fit and (τ − 1) r below.

The linear program is solved by the Frisch–Newton interior-point method, and then moved to the
nearest vertex. With many rows, those surely above or below the fit are first added up, and the
answer is checked on all of them (Portnoy and Koenker, 1997). Standard errors are Powell's sandwich.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.methods.declared import QuantileOptions
from fitline.methods.whitened import LossOptimum, OtherLoss, WhitenedRows
from fitline.model.details import Details
from fitline.solvers.whitened_piece import Arrow, WhitenedPiece
from fitline.spelling import Option

FEW_ROWS = 5_000  # with no more, all rows go into one linear program
MAX_STEPS = 100  # the interior-point method takes about twenty
TOLERANCE = 1e-12  # the duality gap, as a share of the loss
TO_BOUNDARY = 0.9995  # how much of the way to the nearest constraint a step may go
ON_FIT = 1e-7  # a residual below this share of the bandwidth is zero but for rounding
TIED = 1e-9  # likewise, of the large residuals, before the bandwidth is known
WILD_SHARE = 0.01  # of the residuals, too large to set a scale by
KERNEL_SD = 0.7  # of the bandwidth
KERNEL_REACH = 6  # such deviations, beyond which a row adds nothing
# The fit passes through a row for each term, and picks rows of high leverage, so those overstate
# the density at zero. They keep this share, since one may be the only row of its level.
VERTEX_SHARE = 0.15
FEW_BEYOND = 5  # rows in the far tail, for each coefficient


@dataclass(frozen=True)
class QuantileDetails(Details):
    tag = "quantile"

    quantile: float
    loss: float  # Σ w ρ(r)
    rows_beyond: float  # in the smaller tail, for each coefficient
    flat: bool  # whether so many targets are equal that no term moves the quantile

    def describe(self) -> list[str]:
        text = _("Quantile regression: {share:.4g}% of rows are expected below the prediction.")
        return [text.format(share=100 * self.quantile)]

    def warnings(self) -> list[str]:
        if self.flat:
            text = _(
                "So many rows have the same target that no feature moves this quantile, and there "
                "are no standard errors. Try another quantile, or least squares."
            )
            return [text]
        text = _(
            "Few rows lie beyond this quantile, so its standard errors are rough. Use more rows, "
            "fewer features, or a quantile nearer 0.5."
        )
        return [text] if self.rows_beyond < FEW_BEYOND else []


@dataclass(frozen=True, kw_only=True)
class Quantile(QuantileOptions, OtherLoss):
    """The line below which this share of the rows lies; by default, the median."""

    def __post_init__(self) -> None:
        if not 0 < self.quantile < 1:
            text = _("{option} must lie between 0 and 1: 0.9 has 90% of the rows below it.")
            raise FitlineError(text, option=Option("quantile"))

    def solve(self, rows: WhitenedRows) -> LossOptimum:
        tau = float(self.quantile)
        step, sample = _optimum(rows, tau)
        width = _bandwidth(sample.residuals(step), rows.count, tau, rows.rounding)
        on_fit = max(rows.reduce(partial(_count_on_fit, step, width)), rows.rank)
        hessian = partial(_density, step, width, 1 - (1 - VERTEX_SHARE) * rows.rank / on_fit)
        loss, density, scores = rows.reduce(partial(_sandwich_sums, step, tau, hessian))
        beyond = min(tau, 1 - tau) * rows.count / rows.rank
        details = QuantileDetails(tau, float(loss), beyond, rows.is_flat(step))
        meat = tau * (1 - tau) * scores.whole()
        covariance = None if details.flat else density.inverse().around(meat)
        return LossOptimum(step, covariance, details, partial(_slope, tau, ON_FIT * width), hessian)


def _optimum(rows: WhitenedRows, tau: float) -> tuple[Floats, WhitenedPiece]:
    """The best step, and a sample of the rows."""
    size = max(int((rows.count * rows.rank) ** (2 / 3)), FEW_ROWS)
    while True:
        sample = rows.sample(size if 2 * size < rows.count else rows.count)
        step = _linear_program(sample, tau)
        if len(sample.y) == rows.count:
            return step, sample
        # Keep about as many rows as the sample has, from around the quantile.
        half = size / rows.count / 2
        shares = np.clip([tau - half, tau + half], 0, 1)
        ends = np.quantile(_standardised(sample, step), shares) + np.where(
            shares % 1, 0, [-np.inf, np.inf]
        )
        tried = [step]
        for _round in range(4):
            kept = rows.reduce(partial(_split, tried, ends))
            step = _linear_program(WhitenedPiece.joined(kept), tau)
            if not (wrong := rows.reduce(partial(_misplaced, tried, ends, step))):
                return step, sample
            if wrong > size / 4:
                break
            tried = [*tried, step]
        size *= 2


def _standardised(piece: WhitenedPiece, step: Floats) -> Floats:
    """Residuals over the doubt of the fit at each row."""
    squares = np.vecdot(piece.t, piece.t)
    if piece.levels is not None:
        squares += piece.levels.power(2).sum(axis=1)
    return np.asarray(piece.residuals(step) / np.maximum(np.sqrt(squares), 1e-150))


def _sides(tried: list[Floats], ends: Floats, piece: WhitenedPiece) -> tuple[Mask, Mask]:
    """The rows taken to be below and above: far from the first fit, and so for all later ones."""
    distance = _standardised(piece, tried[0])
    below, above = distance < min(ends[0], 0), distance > max(ends[1], 0)
    for step in tried[1:]:
        residuals = piece.residuals(step)
        below, above = below & (residuals < 0), above & (residuals > 0)
    return below, above


def _split(tried: list[Floats], ends: Floats, piece: WhitenedPiece) -> list[WhitenedPiece]:
    """The rows near the fit, and the totals of those below it and of those above."""
    below, above = _sides(tried, ends, piece)
    return [piece.take(~(below | above)), piece.totals(below), piece.totals(above)]


def _misplaced(tried: list[Floats], ends: Floats, step: Floats, piece: WhitenedPiece) -> int:
    (below, above), residuals = _sides(tried, ends, piece), piece.residuals(step)
    return int(np.count_nonzero((below & (residuals > 0)) | (above & (residuals < 0))))


def _linear_program(piece: WhitenedPiece, tau: float) -> Floats:
    """Mehrotra's steps on the dual: the most yᵀa with Tᵀa = (1 − τ) Tᵀ1 and 0 ≤ a ≤ 1."""
    piece = piece.weighted()
    y = piece.y
    a, slack = np.full(len(y), 1 - tau), np.full(len(y), tau)
    step = _least_squares(piece, y)
    residuals = piece.residuals(step)
    if not (typical := float(np.abs(residuals).mean())):
        return step
    over, under = np.maximum(residuals, 0) + typical, np.maximum(-residuals, 0) + typical
    for _step in range(MAX_STEPS):
        if (gap := a @ under + slack @ over) <= TOLERANCE * (_loss(over - under, tau) + typical):
            break
        newton_weights = 1 / (under / a + over / slack)
        inverse = piece.gram(newton_weights).inverse()
        low = high = np.zeros(1)
        for corrected in (False, True):
            aim = over - under + low / a - high / slack
            move = inverse.times(piece.sums(newton_weights * aim))
            d_a = newton_weights * (aim - piece.fitted(move))
            d_under, d_over = (low - under * d_a) / a - under, (high + over * d_a) / slack - over
            primal, dual = _reach((a, d_a), (slack, -d_a)), _reach((under, d_under), (over, d_over))
            if not corrected:
                left = (a + primal * d_a) @ (under + dual * d_under)
                left += (slack - primal * d_a) @ (over + dual * d_over)
                centre = (left / gap) ** 3 * gap / (2 * len(y))
                low, high = centre - d_a * d_under, centre + d_a * d_over
        a, slack = a + primal * d_a, slack - primal * d_a
        step, under, over = step + dual * move, under + dual * d_under, over + dual * d_over
    return _vertex(piece, step, tau)


def _least_squares(piece: WhitenedPiece, values: Floats) -> Floats:
    return piece.gram(np.ones(len(values))).inverse().times(piece.sums(values))


def _reach(*pairs: tuple[Floats, Floats]) -> float:
    """How far along each change its values stay positive; at most the whole way."""
    steepest = max(float(np.max(-change / values)) for values, change in pairs)
    return TO_BOUNDARY / max(steepest, TO_BOUNDARY)


def _vertex(piece: WhitenedPiece, step: Floats, tau: float) -> Floats:
    """The fit through the nearest rows, which is the exact optimum, unless it is worse."""
    residuals = piece.residuals(step)
    nearest = np.argpartition(np.abs(residuals), min(len(step), len(residuals) - 1))[: len(step)]
    vertex = step + _least_squares(piece.take(nearest), residuals[nearest])
    is_no_worse = _loss(piece.residuals(vertex), tau) <= _loss(residuals, tau) * (1 + 1e-14)
    return vertex if is_no_worse else step


def _loss(residuals: Floats, tau: float) -> float:
    return float(residuals @ (tau - (residuals < 0)))


def _bandwidth(residuals: Floats, count: int, tau: float, rounding: float) -> float:
    """Half the range of the residuals around the fit, over Hall and Sheather's share of rows."""
    normal = NormalDist()
    z = normal.inv_cdf(tau)
    share = (1.5 * (normal.inv_cdf(0.975) * normal.pdf(z)) ** 2 / (2 * z**2 + 1) / count) ** (1 / 3)
    low, high = np.quantile(residuals, np.clip([tau - share, tau + share], 0, 1))
    # Where many rows lie on the fit, as with a count, the nearest others must set the width.
    sizes = np.abs(residuals)
    apart = sizes[sizes > max(TIED * np.quantile(sizes, 1 - WILD_SHARE), rounding)]
    return max(float(high - low) / 2, float(apart.min()) if apart.size else 0.0)


def _slope(tau: float, rounding: float, residuals: Floats, _weights: Floats) -> Floats:
    return np.where(residuals <= rounding, tau - 1, tau)


def _count_on_fit(step: Floats, width: float, piece: WhitenedPiece) -> int:
    return int(np.count_nonzero(np.abs(piece.residuals(step)) <= ON_FIT * width))


def _density(step: Floats, width: float, share_on_fit: float, piece: WhitenedPiece) -> Arrow:
    """Σ w f t tᵀ, for the density f of each residual at zero, by a normal kernel."""
    sizes, sd = np.abs(piece.residuals(step)), KERNEL_SD * width or np.inf
    near = sizes <= KERNEL_REACH * sd
    sizes, piece = sizes[near], piece.take(near)
    density = np.exp(-((sizes / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
    density[sizes <= ON_FIT * width] *= share_on_fit
    return piece.gram(piece.weights * density)


def _sandwich_sums(
    step: Floats, tau: float, density: Callable[[WhitenedPiece], Arrow], piece: WhitenedPiece
) -> tuple[Any, ...]:
    """The loss, the sum of `_density`, and Σ w² t tᵀ."""
    loss = _loss(piece.residuals(step) * piece.weights, tau)
    return loss, density(piece), piece.gram(piece.weights**2)
