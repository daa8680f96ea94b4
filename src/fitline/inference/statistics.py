"""How well a model fits its rows, and how sure its coefficients are."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.inference.covariance import Covariance, t_quantile
from fitline.inference.residuals import ResidualDistribution

COLUMNS = ("std_error", "t_value", "p_value", "ci_lower", "ci_upper")
SINGULAR = 1e-12  # the smallest eigenvalue of a usable covariance, as a share of the largest


@dataclass(frozen=True)
class FitStatistics:
    """Weighted sums on the fitted scale, from which the usual statistics follow."""

    count: int
    weight: float
    log_weight: float  # Σ log w
    rss: float
    tss: float  # about the mean, or about zero without an intercept
    intercept: bool
    rank: int | None = None  # counts the intercept; None where a penalty leaves it undefined
    least_squares: bool = True  # under another loss, the normal likelihood says nothing
    absorbed_rank: int = 0  # the part of `rank` that absorbed effects take, the intercept with them
    within_tss: float | None = None  # what they leave of `tss`

    @property
    def df_resid(self) -> int | None:
        return None if self.rank is None else self.count - self.rank

    @property
    def r2(self) -> float | None:
        return 1 - self.rss / self.tss if self.tss else None

    @property
    def within_r2(self) -> float | None:
        """The share that the terms explain of what absorbed effects leave."""
        least = 0 if self.least_squares else -math.inf  # least squares is below 0 only by rounding
        return max(1 - self.rss / self.within_tss, least) if self.within_tss else None

    @property
    def adjusted_r2(self) -> float | None:
        if not self.tss or not self.df_resid:
            return None
        return 1 - self.rss / self.tss * (self.count - self.intercept) / self.df_resid

    @property
    def log_likelihood(self) -> float | None:
        if not self.rss or not self.df_resid or not self.least_squares:
            return None
        return (self.log_weight - self.count * (math.log(math.tau * self.rss / self.count) + 1)) / 2

    @property
    def aic(self) -> float | None:
        return self._criterion(2)

    @property
    def bic(self) -> float | None:
        return self._criterion(math.log(self.count))

    def _criterion(self, price: float) -> float | None:
        fit = self.log_likelihood
        return None if fit is None or self.rank is None else price * self.rank - 2 * fit


@dataclass(frozen=True, eq=False)
class Inference:
    """Classical or robust inference. Arrays hold the intercept first, and NaN where undefined."""

    estimates: Floats
    std_errors: Floats
    df: int  # of the t distribution: the residual's, or one less than the clusters
    f: float | None  # for the hypothesis that every term's coefficient is zero
    df_model: int
    covariance: Covariance | None = None  # None if the errors count more doubt than it holds

    @classmethod
    def of(
        cls,
        estimates: Floats,
        goodness: FitStatistics,
        noise: ResidualDistribution,
        effects: Floats,
    ) -> "Inference":
        """The inference for a fit. `effects` is its solution in whitened coordinates."""
        covariance, df = noise.covariance(goodness), goodness.df_resid
        assert covariance and goodness.rank is not None and df is not None
        robust, f = covariance.robust, None
        df_model = goodness.rank - (goodness.absorbed_rank or goodness.intercept)
        tss = goodness.tss if goodness.within_tss is None else goodness.within_tss
        if not robust:
            covariance = replace(covariance, scale=goodness.rss / df if df else np.nan, df=df)
            if df_model and covariance.scale > 0:
                explained = tss - goodness.rss if goodness.least_squares else effects @ effects
                f = max(float(explained), 0) / df_model / covariance.scale
        elif noise.withheld and noise.withheld.variances is not None:
            f = noise.withheld.f
        elif len(robust.own) == 1 and df_model and not robust.unknown:
            f = wald(effects, robust.plain)
        errors = np.sqrt(covariance.variances())
        return cls(estimates, errors, covariance.df, f, df_model, covariance)

    def reordered(self, terms: Integers) -> "Inference":
        """With the terms in this order, and without the covariance, which keeps its own."""
        at = np.append(0, 1 + terms)
        return Inference(self.estimates[at], self.std_errors[at], self.df, self.f, self.df_model)

    @property
    def t_values(self) -> Floats:
        return self.estimates / np.where(self.std_errors > 0, self.std_errors, np.nan)

    @property
    def p_values(self) -> Floats:
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(self.df, -np.abs(self.t_values)))

    @property
    def f_p_value(self) -> float | None:
        return f_p_value(self.f, self.df_model, self.df)

    def intervals(self, level: float = 0.95) -> Floats:
        """Lower and upper ends, as (1 + terms, 2)."""
        half = t_quantile((1 + level) / 2, self.df) * self.std_errors
        return np.column_stack([self.estimates - half, self.estimates + half])

    def columns(self, level: float = 0.95) -> dict[str, Floats]:
        """What follows the estimates in a table, under the names in `COLUMNS`."""
        values = self.std_errors, self.t_values, self.p_values, *self.intervals(level).T
        return dict(zip(COLUMNS, values, strict=True))


def wald(departures: Floats, covariance: Floats) -> float | None:
    """Wald's F for whitened contrasts; None if their covariance is unknown or singular."""
    if not np.isfinite(covariance).all():
        return None
    values, vectors = np.linalg.eigh(covariance)
    if values[0] <= SINGULAR * values[-1]:
        return None
    return float(np.mean((departures @ vectors) ** 2 / values))


def f_p_value(f: float | None, df: int, df_resid: int) -> float | None:
    from scipy.special import fdtrc

    return None if f is None else float(fdtrc(df, df_resid, f))
