"""What a model remembers of gradient descent."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fitline.arrays import Floats
from fitline.messages import _
from fitline.model.details import Details
from fitline.model.effects import has_effects
from fitline.model.penalty import columns
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.model.model import Model

SMALL_RATE = 0.25  # of the largest stable one


@dataclass(frozen=True, eq=False, kw_only=True)
class DescentDetails(Details):
    """A run of descent on half the mean squared error of the scaled rows.

    A column is scaled as `(value - offset) / spread`. Weights and losses are in those units.
    Weights have the bias first; it stays at zero in a model with no intercept. At any weights,
    with `e = weights - optimum`, the loss is `optimal_loss + e @ hessian @ e / 2`.
    """

    tag = "descent"

    scale: Literal["standard", "minmax", "none"]
    offset: Floats  # (p + 1,) the terms, then the target
    spread: Floats  # (p + 1,)
    intercept: bool
    learning_rate: float
    momentum: float
    batch_size: int | None
    stable_rate: float  # full-batch descent diverges above this rate
    steps: tuple[int, ...]  # (k,) from 0 to the last; thinned on long runs
    losses: Floats  # (k,)
    weights: Floats  # (k, p + 1)
    optimum: Floats  # (p + 1,) the least-squares weights
    optimal_loss: float
    hessian: Floats | None  # (p + 1, p + 1); None for a model with many terms
    distance: float  # RMS difference from the least-squares fitted values, in the target's unit
    converged: bool
    decorrelated: bool = False  # the steps were taken as if on uncorrelated columns

    def in_data_units(self, weights: Floats) -> tuple[Floats, Floats]:
        """The intercepts and coefficients that scaled weights of shape (..., p + 1) stand for."""
        coef = weights[..., 1:] * self.spread[-1] / self.spread[:-1]
        return self.offset[-1] + self.spread[-1] * weights[..., 0] - coef @ self.offset[:-1], coef

    def to_dict(self) -> dict[str, Any]:
        return {
            "scale": self.scale,
            "learning_rate": self.learning_rate,
            "momentum": self.momentum,
            "batch_size": self.batch_size,
            "decorrelated": self.decorrelated,
            "iterations": self.steps[-1],
            "stable_rate": self.stable_rate,
            "initial_loss": float(self.losses[0]),
            "final_loss": float(self.losses[-1]),
            "optimal_loss": self.optimal_loss,
            "scaled_weights": self.weights[-1].tolist(),
            "distance": self.distance,
            "converged": self.converged,
        }

    def pictures(self, model: "Model") -> list[str]:
        mapped = self.hessian is not None and len(model.terms) + self.intercept > 1
        filmed = mapped and bool(model.design.measured) and has_effects(model)
        return ["loss", "weights", *["contour"] * mapped, *["descent"] * filmed]

    def describe(self) -> list[str]:
        facts = self.to_dict() | {"columns": columns(self.scale)}
        lines = [
            _("Gradient descent on {columns}. Steps: {iterations:,}. Rate: {learning_rate:.4g}.")
        ]
        if self.momentum:
            lines.append(_("Momentum: {momentum:.6g}."))
        if self.decorrelated:
            lines.append(_("Some columns nearly repeat others, so the steps were decorrelated."))
        if self.batch_size:
            lines.append(_("Rows in each mini-batch: {batch_size:,}."))
        lines.append(
            _(
                "The loss went from {initial_loss:.6g} to {final_loss:.6g}; "
                "the lowest possible is {optimal_loss:.6g}."
            )
        )
        if self.converged:
            lines.append(_("It converged to the least-squares answer."))
        return [line.format(**facts) for line in lines]

    def explain(self) -> str:
        """For a learner: why plain descent diverged, is slow, or arrived.

        Along an axis of curvature c, each step multiplies the error by 1 - rate * c.
        """
        if self.converged or self.hessian is None or self.momentum or self.batch_size:
            return _("Each step came closer, until the path reached that point.") * self.converged
        curvatures = np.linalg.eigvalsh(self.hessian)
        flattest, steepest = curvatures[curvatures > 0][[0, -1]]
        rate, overshoot = self.learning_rate, self.learning_rate * steepest - 1
        if rate >= self.stable_rate:
            text = _(
                "Each step jumps across the valley and lands {overshoot:.3g} times as far up the "
                "other side, so the loss grows without end."
            )
        elif overshoot > 1 - rate * flattest:
            text = _(
                "The rate is close to its limit of {limit:.3g}. Each step jumps across the valley "
                "and lands nearly as far up the other side. A smaller rate would be quicker."
            )
        elif rate < SMALL_RATE * self.stable_rate:
            text = _(
                "The steps are needlessly short: any rate below {limit:.3g} is stable. Raise the "
                "rate, or take more steps."
            )
        elif self.scale == "standard":
            text = _("The path is still on its way. Take more steps.")
        else:
            text = _(
                "The valley curves {ratio:,.0f} times as sharply across as along. A rate that is "
                "safe across it only creeps along it. Take more steps, or use {standard}."
            )
        facts = {"limit": self.stable_rate, "ratio": steepest / flattest}
        return text.format(overshoot=overshoot, standard=Option("scale", "standard"), **facts)

    def warnings(self) -> list[str]:
        if self.converged:
            return []
        fault = _(
            "Gradient descent has not converged: its fitted values are typically {distance:.3g} "
            "away from those of least squares."
        )
        if self.decorrelated:
            cure = _("Use {ols}, which can tell such columns apart.")
        elif self.batch_size:
            cure = _("Mini-batches keep moving around the optimum; larger ones come closer.")
        else:
            cure = _("Take more steps, add momentum, or use {ols}.")
        return [f"{fault} {cure}".format(distance=self.distance, ols=Option("method", "ols"))]
