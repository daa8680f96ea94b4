"""The kinds of robust standard error by name, and those for independent rows and time series."""

from dataclasses import dataclass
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
from fitline.inference.scores import FULL_LEVERAGE, LinearFit, Products, Scores
from fitline.messages import _, ngettext
from fitline.settings import Settings
from fitline.spelling import Option
from fitline.stats.kernel import chunks
from fitline.stats.sufficient import SufficientStats

MAX_LAGS = 10_000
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
        run = rows.reduce(partial(_lagged, fit, lags))
        return RobustCovariance(**vars(run.products * (count / (count - parameters))), lags=lags)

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
    """None for classical errors."""
    kind = (CLUSTER_ESTIMATORS if settings.cluster_by else ESTIMATORS).get(settings.errors)
    return kind(settings) if kind else None


@dataclass(frozen=True, eq=False)
class _Run:
    """The lagged products within consecutive rows, and the scores at both ends.

    Adding the run that follows counts the pairs of rows across the join.
    """

    lags: int
    products: Products
    head: Scores
    tail: Scores

    @classmethod
    def of(cls, scores: Scores, lags: int) -> "_Run":
        return cls(lags, _bartlett(scores, lags), _first(scores, lags), _last(scores, lags))

    def __add__(self, later: "_Run") -> "_Run":
        lags = self.lags
        apart = _bartlett(self.tail, lags) + _bartlett(later.head, lags)
        across = _bartlett(_stacked(self.tail, later.head), lags) + apart * -1
        return _Run(
            lags,
            self.products + later.products + across,
            _first(_stacked(self.head, later.head), lags),
            _last(_stacked(self.tail, later.tail), lags),
        )


def _lagged(fit: LinearFit, lags: int, block: Block) -> _Run:
    def run(piece: Block) -> _Run:
        groups, t = fit.scores(fit.residuals(piece))
        return _Run.of(Scores(groups if absorbed else to_host(groups), to_host(t)), lags)

    absorbed = fit.column_map.n_eliminated
    return reduce(add, map(run, fit.pieces(block, lags if absorbed else 0)))


def _bartlett(scores: Scores, lags: int) -> Products:
    """Rows d apart share lags + 1 − d windows of lags + 1 rows, which gives Bartlett's weights."""
    from scipy.sparse import diags_array

    def window_sums(values: Any) -> Any:
        size = values.shape[0]
        if hasattr(values, "tocsr"):
            ones = np.ones((lags + 1, size))
            band = diags_array(ones, offsets=-np.arange(lags + 1), shape=(size + lags, size))
            return band.tocsr() @ values if size else values
        totals = np.cumsum(np.pad(values, ((lags + 1, lags), (0, 0))), axis=0)
        return totals[lags + 1 :] - totals[: size + lags]

    return Products.of(Scores(*map(window_sums, scores)), correlated=True) * (1 / (lags + 1))


def _first(scores: Scores, count: int) -> Scores:
    return Scores(*(part[:count].copy() for part in scores))


def _last(scores: Scores, count: int) -> Scores:
    return Scores(*(part[max(len(scores.t) - count, 0) :].copy() for part in scores))


def _stacked(first: Scores, second: Scores) -> Scores:
    from scipy.sparse import vstack

    stack = vstack if hasattr(first.groups, "tocsr") else np.vstack
    return Scores(stack([first.groups, second.groups]), np.vstack([first.t, second.t]))
