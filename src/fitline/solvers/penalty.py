"""The elastic-net penalty and the sign constraints of one fit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fitline.arrays import Floats
from fitline.solvers.datafit import Datafit
from fitline.stats.arithmetic import or_one

Scale = Literal["standard", "minmax", "none"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Penalty:
    """With b = coef × each column's scale, and r the residuals, the objective is

        Σw·r² / (2Σw) + alpha · Σ factor · (l1_ratio·|b| + (1 − l1_ratio)·b²/2)

    or, with `summed` (ridge), Σw·r² + alpha · Σ factor · b². The intercept is free.
    """

    l1_ratio: float
    summed: bool = False
    scale: Scale = "none"
    factor: Floats | float = 1.0
    signs: Floats | float = 0.0  # +1 never negative, −1 never positive, 0 either

    @property
    def smooth(self) -> bool:
        """Whether the optimum solves a linear system."""
        return self.l1_ratio == 0 and not np.any(self.signs)

    def strengths(self, datafit: Datafit) -> tuple[Floats, Floats]:
        """Per unit of alpha, the multipliers of |coef| and coef²/2 that are added to the loss."""
        size = np.ones(datafit.width)
        if self.scale != "none":
            standard = self.scale == "standard"
            size = or_one(np.sqrt(datafit.variance[:-1].clip(0)) if standard else datafit.ranges())
        rest = (1 - self.l1_ratio) / (datafit.weight if self.summed else 1.0)
        return self.l1_ratio * self.factor * size, rest * self.factor * size**2
