"""The kinds of robust standard error by name, and those for independent rows and time series."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from fitline.data.dataset import Blocks
from fitline.data.devices import namespace, to_host
from fitline.design.block import Block
from fitline.design.design import Design
from fitline.errors import FitlineError
from fitline.inference.clusters import Clustered, ClusterJackknife
from fitline.inference.covariance import RobustCovariance
from fitline.inference.estimator import Estimator
from fitline.inference.scores import FULL_LEVERAGE, LinearFit, Products, Scores, adding
from fitline.messages import _, ngettext
from fitline.settings import Settings
from fitline.spelling import Option
from fitline.stats.kernel import chunks
from fitline.stats.sufficient import SufficientStats

MAX_LAGS = 10_000  # each lag keeps two rows of scores for every block
LEVERAGE_POWERS = {"hc2": 0.5, "hc3": 1.0}  # each residual is over this power of 1 − leverage


class Heteroskedastic(Estimator):
    """White's estimator, and MacKinnon and White's corrections of it: HC0 to HC3."""

    def estimate(
        self, rows: Blocks, fit: LinearFit, stats: SufficientStats, parameters: int
    ) -> RobustCovariance:
        products = rows.reduce(partial(self._products, fit))
        if self.settings.errors == "hc1":
            products *= stats.count / (stats.count - parameters)
        return RobustCovariance(**vars(products))

    def describe(self, covariance: RobustCovariance, design: Design) -> str:
        return _("Standard errors are robust ({kind}).").format(kind=self.settings.errors.upper())

    def _products(self, fit: LinearFit, block: Block) -> Products:
        pieces = fit.pieces(block) if block.groups else map(block.take, chunks(block, arrays=2))
        return reduce(add, (Products.of(self._scores(fit, piece)) for piece in pieces))

    def _scores(self, fit: LinearFit, block: Block) -> Scores:
        rows = fit.residuals(block)
        if power := LEVERAGE_POWERS.get(self.settings.errors):
            leverage = fit.leverage(rows)
            free = namespace(leverage).where(leverage < FULL_LEVERAGE, 1 - leverage, np.inf)
            rows = rows._replace(values=rows.values / free**power)
        return fit.scores(rows)


class NeweyWest(Estimator):
    """Bartlett weights on the products of rows up to `lags` apart, times n / (n − k)."""

    def estimate(
        self, rows: Blocks, fit: LinearFit, stats: SufficientStats, parameters: int
    ) -> RobustCovariance:
        count, lags = stats.count, self.settings.lags
        if lags is None:
            lags = int(4 * (count / 100) ** (2 / 9))  # Newey and West's rule of 1994
        most = min(count - 1, MAX_LAGS)
        if not 0 <= lags <= most:
            text = _("{option} needs a whole number from 0 to {most:,}.")
            raise FitlineError(text, option=Option("lags"), most=most)
        windows = rows.reduce(partial(_windows, fit, lags))
        products = windows.products + Products.of(windows.ends, correlated=True)
        factor = count / (count - parameters) / (lags + 1)
        return RobustCovariance(**vars(products * factor), lags=lags)

    def describe(self, covariance: RobustCovariance, design: Design) -> str:
        return ngettext(
            "Standard errors are Newey–West with {count:,} lag, taking the rows in their order.",
            "Standard errors are Newey–West with {count:,} lags, taking the rows in their order.",
            covariance.lags or 0,
        ).format(count=covariance.lags)


ESTIMATORS: dict[str, type[Estimator]] = {
    **dict.fromkeys(("hc0", "hc1", "hc2", "hc3"), Heteroskedastic),
    "hac": NeweyWest,
}
CLUSTER_ESTIMATORS: dict[str, type[Estimator]] = {"cluster": Clustered, "hc3": ClusterJackknife}


def estimator_for(settings: Settings) -> Estimator | None:
    """The estimator that the settings ask for; None for classical errors."""
    kind = (CLUSTER_ESTIMATORS if settings.cluster_by else ESTIMATORS).get(settings.errors)
    return kind(settings) if kind else None


@dataclass(frozen=True, eq=False)
class _Windows:
    """The scores of consecutive rows, summed in every window of `lags` + 1 rows.

    Rows d apart share lags + 1 − d windows, so the windows' products have Bartlett's weights.
    """

    lags: int
    products: Products  # of the windows that lie wholly within these rows
    ends: Scores  # the first and the last `lags` windows, to which neighbouring rows still add

    @classmethod
    def of(cls, windows: Scores, lags: int) -> "_Windows":
        size = len(windows.t)
        inner, ends = slice(lags, size - lags), np.r_[:lags, max(size - lags, lags) : size]
        return cls(lags, Products.of(windows.take(inner), correlated=True), windows.take(ends))

    def __add__(self, later: "_Windows") -> "_Windows":
        first, second = len(self.ends.t), len(later.ends.t)
        size = first + second - self.lags  # this run's last windows are the later one's first
        early, late = adding(np.arange(first), size), adding(np.arange(size - second, size), size)
        pairs = zip(self.ends, later.ends, strict=True)
        both = self.of(Scores(*(early @ mine + late @ theirs for mine, theirs in pairs)), self.lags)
        return replace(both, products=self.products + later.products + both.products)


def _windows(fit: LinearFit, lags: int, block: Block) -> _Windows:
    def of(piece: Block) -> _Windows:
        scores = fit.scores(fit.residuals(piece))
        return _Windows.of(Scores(*(_window_sums(part, lags) for part in scores)), lags)

    return reduce(add, map(of, fit.pieces(block, lags if fit.column_map.n_eliminated else 0)))


def _window_sums(values: Any, lags: int) -> Any:
    """The sum of the rows in each window, from one that holds the first row alone to the last's."""
    from scipy.sparse import diags_array, issparse

    size = values.shape[0]
    if issparse(values):
        ones = np.ones((lags + 1, size))
        band = diags_array(ones, offsets=-np.arange(lags + 1), shape=(size + lags, size))
        return band.tocsr() @ values
    totals = np.cumsum(np.pad(to_host(values), ((lags + 1, lags), (0, 0))), axis=0)
    return totals[lags + 1 :] - totals[: size + lags]
