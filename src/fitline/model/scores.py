"""Errors of predictions in the target's own unit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.formatting import figure
from fitline.messages import _

MAX_PERCENT = 100  # a larger error only says that some actual values are near zero


@dataclass(frozen=True)
class ErrorSums:
    """Mergeable sums over pairs of actual and predicted values."""

    rows: int
    squared: float
    absolute: float
    relative: float | None  # None once an actual value is zero
    mean: float  # of the actual values
    scatter: float  # their sum of squares about it
    weight: float | None = None  # the sum of the rows' weights, if they have any

    @classmethod
    def of(cls, actual: Floats, predicted: Floats, weights: Floats | None = None) -> "ErrorSums":
        def total(values: Floats) -> float:
            return float(values.sum() if weights is None else weights @ values)

        weight = None if weights is None else float(weights.sum())
        errors, mean = np.abs(actual - predicted), total(actual) / (weight or len(actual))
        relative = total(errors / np.abs(actual)) if actual.all() else None
        scatter = total((actual - mean) ** 2) if np.ptp(actual) else 0.0
        return cls(len(actual), total(errors**2), total(errors), relative, mean, scatter, weight)

    def __add__(self, other: "ErrorSums") -> "ErrorSums":
        weight, shift = self._total + other._total, other.mean - self.mean
        share = other._total / weight
        return ErrorSums(
            self.rows + other.rows,
            self.squared + other.squared,
            self.absolute + other.absolute,
            None
            if self.relative is None or other.relative is None
            else self.relative + other.relative,
            self.mean + share * shift,
            self.scatter + other.scatter + self._total * share * shift**2,
            self.weight and weight,
        )

    @property
    def _total(self) -> float:
        return self.weight or self.rows

    @property
    def rmse(self) -> float:
        return float(np.sqrt(self.squared / self._total))

    @property
    def mae(self) -> float:
        return self.absolute / self._total

    @property
    def mape(self) -> float | None:
        """The mean absolute percentage error."""
        return None if self.relative is None else 100 * self.relative / self._total

    @property
    def r2(self) -> float | None:
        return 1 - self.squared / self.scatter if self.scatter else None

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("rows", "rmse", "mae", "mape", "r2")}

    def cells(self) -> list[str]:
        """The row under `scores_heading`."""
        percent = self.mape if (self.mape or 0) < MAX_PERCENT else None
        errors = figure(self.rmse), figure(self.mae), figure(percent, 3), figure(self.r2, 4)
        return [f"{self.rows:,}", *errors]


@dataclass(frozen=True)
class Validation:
    train: ErrorSums
    test: ErrorSums

    def to_dict(self) -> dict[str, Any]:
        return {"train": self.train.to_dict(), "test": self.test.to_dict()}

    def table(self) -> list[list[str]]:
        return [
            ["", *scores_heading()],
            [_("Training rows"), *self.train.cells()],
            [_("Test rows"), *self.test.cells()],
        ]


def scores_heading() -> list[str]:
    return [_("Rows"), _("RMSE"), _("MAE"), _("Mean error, %"), "R²"]
