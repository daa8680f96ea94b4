"""The covariance of a model's estimates, and the variance of any linear function of them.

A contrast is a row of weights for the intercept and then each term. The work is done in the
coordinates of `InverseGram`: the mean of each group of rows, and the whitened coefficients. There
no digits cancel, and a category of very many levels needs no square matrix.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from fitline.arrays import Floats
from fitline.solvers.inverse_gram import InverseGram

ROUNDING_NOISE = 1e-11  # a robust variance below this share of the classical one says nothing


class Rows(Protocol):
    """Rows of data as terms, which can multiply a matrix without being written out."""

    def times(self, matrix: Floats, origin: Floats | None = None) -> Floats: ...


class Whitened(NamedTuple):
    """Contrasts in the coordinates of an `InverseGram`."""

    groups: Floats  # (contrasts, groups)
    t: Floats  # (contrasts, r)


@dataclass(frozen=True, eq=False)
class RobustCovariance:
    """Any covariance other than σ²(XᵀWX)⁻¹, of the groups' means and the whitened coefficients."""

    own: Floats  # (groups,) variances
    with_baseline: Floats  # (groups,) covariances with the first group
    mixed: Floats  # (groups, r)
    plain: Floats  # (r, r)
    clusters: int | None = None  # with two ways of clustering, the smaller count
    lags: int | None = None
    between: Floats | None = None  # (groups, groups), if they are correlated and not too many
    effective_clusters: float | None = None  # as many equal clusters would be as uneven
    unknown: tuple[int, ...] = ()  # estimates that rest on one cluster; 0 is the intercept
    # The terms that few clusters tell, each with its own effective number of them.
    concentrated: tuple[tuple[int, float], ...] = ()
    is_sandwich: bool = True  # of least squares' residuals, so on the classical covariance's scale

    @classmethod
    def of_matrix(
        cls, matrix: Floats, groups: int = 1, like: "RobustCovariance | None" = None
    ) -> "RobustCovariance":
        """A method's own covariance, of so many groups' means and then the whitened coefficients.

        `like` is the covariance that it was made from, whose clusters and lags it shares.
        """
        among = matrix[:groups, :groups]
        parts: dict[str, Any] = {
            "own": among.diagonal(),
            "with_baseline": among[0],
            "mixed": matrix[:groups, groups:],
            "plain": matrix[groups:, groups:],
            "between": among if groups > 1 else None,
            "is_sandwich": False,
        }
        return replace(like, **parts) if like else cls(**parts)

    def whole(self) -> Floats:
        """The parts as one matrix, with the groups first."""
        among = np.diag(self.own) if self.between is None else self.between
        return np.block([[among, self.mixed], [self.mixed.T, self.plain]])

    def variance(self, t: Floats, own: Floats, mixed: Floats, classical: Floats) -> Floats:
        """The variance of each whitened contrast; NaN where it is only rounding error.

        `own` is the variance of the part that is in groups' means, and `mixed` is that part's
        covariance with the whitened coefficients.
        """
        variance = own + np.vecdot(2 * mixed + t @ self.plain, t)
        least = ROUNDING_NOISE * classical if self.is_sandwich else 0
        return np.where(variance >= least, variance, np.nan)

    def among_groups(self, shares: Floats) -> Floats:
        """The covariance of weighted sums of the groups' means; NaN where it was not kept."""
        if self.between is not None:
            return shares @ self.between @ shares.T
        crossed = np.outer(shares[:, 0], shares[:, 1:] @ self.with_baseline[1:])
        among: Floats = (shares * self.own) @ shares.T + crossed + crossed.T
        if self.clusters or self.lags:
            levels = (shares[:, 1:] != 0).astype(float)
            counts = levels.sum(axis=1)
            among[np.outer(counts, counts) > levels @ levels.T] = np.nan  # two different levels
        return among


@dataclass(frozen=True, eq=False)
class Withheld:
    """What a saved model keeps in place of the covariances that would give a lone row away.

    The standard error of a sum is at most the sum of its parts' errors. So an interval that adds
    these errors to that of the rest is never too narrow.
    """

    variances: Floats | None = None  # of the intercept and each term, as they were fitted
    terms: Floats | None = None  # the error of each term that is left out; zero for the others
    levels: tuple[Floats, ...] = ()  # the same for the levels of each set of absorbed effects
    f: float | None = None  # beside `variances`: the robust F, which needs every covariance


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance of the estimates: `robust` if it is given, or else `scale` × (XᵀWX)⁻¹."""

    inverse_gram: InverseGram
    scale: float  # the noise variance of a row of weight 1
    df: int  # of the t and F distributions: the residuals', or one less than the clusters
    robust: RobustCovariance | None = None
    withheld: Withheld | None = None

    def variance(self, contrasts: Floats) -> Floats:
        """The variance of each row of `contrasts`, which is (k, 1 + terms); NaN if it has none."""
        groups, t = self.whitened(contrasts)
        variance: Floats = self.scale * (groups**2 @ self.inverse_gram.own + np.vecdot(t, t))
        if robust := self.robust:
            own = groups[:, 0] ** 2 * robust.own[0]
            if len(robust.own) > 1:
                own = np.array([robust.among_groups(shares[None])[0, 0] for shares in groups])
            variance = robust.variance(t, own, groups @ robust.mixed, variance)
            variance[contrasts[:, robust.unknown].any(axis=1)] = np.nan
        error = self.withheld_error(contrasts)
        return (np.sqrt(variance) + error) ** 2 if error.any() else variance

    def withheld_error(self, contrasts: Floats) -> Floats:
        """The most that the terms whose covariances were not saved add to each contrast's error."""
        terms = contrasts[:, 1:]
        if not self.withheld or self.withheld.terms is None:
            return np.zeros(len(terms))
        return np.abs(terms) @ self.withheld.terms

    def error_bound(self, contrasts: Floats) -> Floats:
        """The larger of each contrast's own and classical standard error; zero if it has none."""
        classical = replace(self, robust=None).variance(contrasts)
        bound: Floats = np.sqrt(np.nan_to_num(np.fmax(self.variance(contrasts), classical)))
        return bound

    def margin(self, contrasts: Floats, level: float) -> Floats:
        """Half the width of each contrast's confidence interval."""
        return t_quantile((1 + level) / 2, self.df) * np.sqrt(self.variance(contrasts))

    def matrix(self, contrasts: Floats | None = None) -> Floats:
        """The covariance of the contrasts; by default, of the intercept and the coefficients."""
        if contrasts is None:
            contrasts = np.eye(1 + len(self.inverse_gram.factor))
        unknown = np.isnan(self.variance(contrasts)) | (self.withheld_error(contrasts) > 0)
        return np.where(unknown | unknown[:, None], np.nan, self.among(self.whitened(contrasts)))

    def variances(self) -> Floats:
        """The variances of the intercept and each term, in linear time; NaN for an aliased term."""
        if self.withheld and self.withheld.variances is not None:
            return self.withheld.variances.copy()
        inverse_gram, unscaled = self.inverse_gram, self.inverse_gram.variances()
        classical = np.where(unscaled > 0, self.scale * unscaled, np.nan)
        if not (robust := self.robust):
            return classical
        t = np.vstack([inverse_gram.at_zero, inverse_gram.factor])
        own, mixed = np.zeros(len(t)), np.zeros(t.shape)
        own[0], mixed[0] = robust.own[0], robust.mixed[0]
        if levels := len(robust.own) - 1:  # a level's term is its group less the baseline
            own[-levels:] = robust.own[1:] + robust.own[0] - 2 * robust.with_baseline[1:]
            mixed[-levels:] = robust.mixed[1:] - robust.mixed[0]
        variances = robust.variance(t, own, mixed, classical)
        variances[list(robust.unknown)] = np.nan
        return variances

    def of_rows(self, rows: Rows) -> Floats:
        """The variance of each row's fitted value, for any number of rows."""
        inverse_gram, robust = self.inverse_gram, self.robust
        t = rows.times(inverse_gram.factor, inverse_gram.origin)
        t -= inverse_gram.centre
        classical: Floats = self.scale * (
            self._of_group(rows, inverse_gram.own) + np.einsum("ij,ij->i", t, t)
        )
        if not robust:
            return classical
        own, mixed = (self._of_group(rows, part) for part in (robust.own, robust.mixed))
        variance = robust.variance(t, own, mixed, classical)
        if robust.unknown:  # the robust variance leaves out the doubt about those estimates
            return np.fmax(variance, classical)
        return np.where(np.isnan(variance), classical, variance)

    def whitened(self, contrasts: Floats) -> Whitened:
        """The contrasts in the coordinates that the covariance is kept in."""
        return Whitened(*self.inverse_gram.contrasts(contrasts[:, :1], contrasts[:, 1:]))

    def among(self, contrasts: Whitened) -> Floats:
        """The covariance matrix of whitened contrasts."""
        (groups, t), robust = contrasts, self.robust
        if not robust:
            return self.scale * ((groups * self.inverse_gram.own) @ groups.T + t @ t.T)
        mixed = groups @ robust.mixed @ t.T
        return robust.among_groups(groups) + mixed + mixed.T + t @ robust.plain @ t.T

    def _of_group(self, rows: Rows, by_group: Floats) -> Any:
        """Each row's entry of `by_group`: the baseline's first, then each eliminated level's."""
        if len(by_group) == 1:
            return by_group[0]
        by_term = np.zeros((len(self.inverse_gram.factor), *by_group.shape[1:]))
        by_term[self.inverse_gram.eliminated] = by_group[1:] - by_group[0]
        return by_group[0] + rows.times(by_term)


@lru_cache(maxsize=64)
def t_quantile(probability: float, df: int | None) -> float:
    """A quantile of Student's t distribution; NaN without degrees of freedom."""
    from scipy.special import stdtrit

    return float(stdtrit(df, probability)) if df else np.nan
