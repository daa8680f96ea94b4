"""The kinds of robust standard error by name, and those for independent rows and time series."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from fitline.data.dataset import Blocks, slices
from fitline.data.devices import namespace, to_host
from fitline.design.block import Block
from fitline.design.design import Design
from fitline.errors import FitlineError
from fitline.inference.clusters import Clustered, ClusterJackknife
from fitline.inference.covariance import RobustCovariance
from fitline.inference.estimator import Estimator
from fitline.inference.scores import FULL_LEVERAGE, LinearFit, Products, Scores
from fitline.io.batch import Batch
from fitline.io.timeline import UNEVEN, Timeline
from fitline.messages import _, ngettext
from fitline.settings import Settings
from fitline.spelling import Option
from fitline.stats.kernel import chunks
from fitline.stats.levels import adding
from fitline.stats.sufficient import SufficientStats

MAX_LAGS = 10_000  # each lag keeps two rows of scores for every block
RUN_PERIODS = 2**16  # whose windows are held at a time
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
    """Bartlett weights on the products of periods up to `lags` apart, times n / (n − k).

    In a panel only a unit's own rows count as correlated. Rows that share a period are added up
    first, which is Driscoll and Kraay's estimator.
    """

    def estimate(
        self, rows: Blocks, fit: LinearFit, stats: SufficientStats, parameters: int
    ) -> RobustCovariance:
        count, shared = stats.count, None
        if times := rows.times():
            windows, shared = self._in_order_of_time(rows, fit, *times)
        else:
            windows = rows.reduce(partial(_windows, fit, self._lags(count)))
        products = windows.products + Products.of(windows.ends, correlated=True)
        factor = count / (count - parameters) / (windows.lags + 1)
        return RobustCovariance(**vars(products * factor), clusters=shared, lags=windows.lags)

    def describe(self, covariance: RobustCovariance, design: Design) -> str:
        if design.timeline and design.timeline.time:
            text = _("Standard errors are Newey–West, up to lag {count:,}.")
        else:
            text = ngettext(
                "Standard errors are Newey–West with {count:,} lag, taking the rows in their "
                "order.",
                "Standard errors are Newey–West with {count:,} lags, taking the rows in their "
                "order.",
                covariance.lags or 0,
            )
        return text.format(count=covariance.lags)

    def _lags(self, periods: int) -> int:
        lags, most = self.settings.lags, min(periods - 1, MAX_LAGS)
        if lags is None:
            lags = min(int(4 * (periods / 100) ** (2 / 9)), most)  # Newey and West's rule of 1994
        if not 0 <= lags <= most:
            text = _("{option} needs a whole number from 0 to {most:,}.")
            raise FitlineError(text, option=Option("lags"), most=most)
        return lags

    def _in_order_of_time(
        self, rows: Blocks, fit: LinearFit, timeline: Timeline, times: Batch
    ) -> tuple["_Windows", int | None]:
        """The windows, from all scores in memory; and the number of periods, if rows share any."""
        from scipy.sparse import issparse, vstack

        pieces = rows.reduce(lambda block: [(block.indices, *fit.scores(fit.residuals(block)))])
        indices, *scores = (
            vstack(parts) if issparse(parts[0]) else np.concatenate(parts)
            for parts in zip(*pieces, strict=True)
        )
        # As in a sorted table, the periods that have a row count as consecutive.
        timeline, times = replace(timeline, period=UNEVEN), times.take(indices)
        periods = int(timeline.places(times, 0)[1][-1]) + 1
        lags = self._lags(periods)
        order, places = timeline.places(times, lags)
        summing = adding(places[np.argsort(order)], places[-1] + 1).tocsr()
        stretches = (summing[run] for run in slices(places[-1] + 1, RUN_PERIODS))
        windows = (
            _Windows.over(Scores(*(run @ part for part in scores)), lags) for run in stretches
        )
        return reduce(add, windows), periods if periods < len(indices) else None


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

    @classmethod
    def over(cls, scores: Scores, lags: int) -> "_Windows":
        return cls.of(Scores(*(_window_sums(part, lags) for part in scores)), lags)

    def __add__(self, later: "_Windows") -> "_Windows":
        first, second = len(self.ends.t), len(later.ends.t)
        size = first + second - self.lags  # this run's last windows are the later one's first
        early, late = adding(np.arange(first), size), adding(np.arange(size - second, size), size)
        pairs = zip(self.ends, later.ends, strict=True)
        both = self.of(Scores(*(early @ mine + late @ theirs for mine, theirs in pairs)), self.lags)
        return replace(both, products=self.products + later.products + both.products)


def _windows(fit: LinearFit, lags: int, block: Block) -> _Windows:
    pieces = fit.pieces(block, lags if fit.column_map.n_eliminated else 0)
    return reduce(add, (_Windows.over(fit.scores(fit.residuals(piece)), lags) for piece in pieces))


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
