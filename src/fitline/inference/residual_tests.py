"""Durbin–Watson's and Breusch–Pagan's tests of the residuals, from one pass over the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fitline.data.dataset import Work
from fitline.data.devices import to_host
from fitline.design.block import Block
from fitline.formatting import figure, probability
from fitline.inference.scores import LinearFit
from fitline.messages import _
from fitline.solvers.dense_rows import host_weights
from fitline.solvers.least_squares import least_squares
from fitline.spelling import Option
from fitline.stats.sufficient import SufficientStats

NOTABLE_CORRELATION = 0.2  # between neighbouring residuals; less shifts an error by under a fifth
SIGNIFICANT_Z = 2.5  # standard errors; chance gives so large a correlation in one table of 160


@dataclass(frozen=True)
class Neighbours:
    """Sums over consecutive residuals. Adding the run that follows counts the step between them."""

    count: int
    squares: float
    steps: float  # Σ (eᵢ − eᵢ₋₁)²
    first: float
    last: float

    @classmethod
    def of(cls, e: np.ndarray) -> "Neighbours":
        return cls(len(e), float(e @ e), float(np.sum(np.diff(e) ** 2)), float(e[0]), float(e[-1]))

    def __add__(self, later: "Neighbours") -> "Neighbours":
        steps = self.steps + later.steps + (later.first - self.last) ** 2
        squares = self.squares + later.squares
        return Neighbours(self.count + later.count, squares, steps, self.first, later.last)

    @property
    def durbin_watson(self) -> float | None:
        return self.steps / self.squares if self.squares else None

    @property
    def correlation(self) -> float | None:
        """The correlation of each residual with the one before, if large and more than chance."""
        value = 1 - self.steps / self.squares / 2 if self.squares else 0.0
        return value if value > max(NOTABLE_CORRELATION, SIGNIFICANT_Z / self.count**0.5) else None


@dataclass(frozen=True, repr=False)
class ResidualTests:
    """Durbin–Watson in the order of the rows, and Koenker's studentised Breusch–Pagan test."""

    durbin_watson: float | None  # near 2 if neighbouring residuals are unrelated
    breusch_pagan: float | None  # n R² of the squared residuals on the terms
    breusch_pagan_df: int

    @classmethod
    def of(cls, reduce: Callable[[Work[Any]], Any], fit: LinearFit) -> "ResidualTests":
        """Both tests. `reduce` adds up some work over the fitted rows, as a dataset's does."""
        neighbours, stats = reduce(partial(_sums, fit))
        squares = least_squares(stats, fit.column_map, intercept=True)
        total, df = float(stats.cross[-1, -1]), squares.rank - 1
        statistic = stats.count * (1 - squares.rss / total) if 0 < total < np.inf and df else None
        return cls(neighbours.durbin_watson, statistic, df)

    @property
    def breusch_pagan_p_value(self) -> float | None:
        from scipy.special import chdtrc

        statistic = self.breusch_pagan
        return None if statistic is None else float(chdtrc(self.breusch_pagan_df, statistic))

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"breusch_pagan_p_value": self.breusch_pagan_p_value}

    def __repr__(self) -> str:
        return _("Durbin–Watson {dw}, Breusch–Pagan χ²({df}) {bp} (p {p})").format(
            dw=figure(self.durbin_watson, 4),
            df=self.breusch_pagan_df,
            bp=figure(self.breusch_pagan, 4),
            p=probability(self.breusch_pagan_p_value),
        )


@dataclass(frozen=True)
class SerialCorrelation:
    """The finding that neighbouring rows' errors are alike, in the order of a time column."""

    column: str
    correlation: float
    is_panel: bool = False  # the times start again for each unit

    def warning(self) -> str:
        if self.is_panel:
            return _(
                "The rows run through {column} again and again, as in a panel, and each one's "
                "error resembles the one before (correlation {value:.2f}), so the standard errors "
                "are probably too small. Give {cure} the column that names the unit."
            ).format(column=self.column, value=self.correlation, cure=Option("cluster_by"))
        return _(
            "The rows are in order of {column}, and each one's error resembles the one before "
            "(correlation {value:.2f}), so the standard errors are probably too small. Add a "
            "trend or a season if one is missing, or use {cure}."
        ).format(column=self.column, value=self.correlation, cure=Option("errors", "hac"))


def standardised(fit: LinearFit, block: Block) -> np.ndarray:
    """The residuals as if each row's weight were 1."""
    return to_host(fit.residual_values(block)) * np.sqrt(host_weights(block))


def _sums(fit: LinearFit, block: Block) -> tuple[Neighbours, SufficientStats]:
    residuals = standardised(fit, block)
    squares = replace(block, x=to_host(block.x), y=residuals**2, weights=None)
    return Neighbours.of(residuals), SufficientStats.of(squares)
