"""Standard errors for rows that are alike within clusters, in one way or in two.

Two ways follow Cameron, Gelbach and Miller: the covariance by each, less that by their pairs.
"""

from collections.abc import Sequence
from functools import partial, reduce
from operator import add

import numpy as np

from fitline.arrays import Floats, Integers, Sparse
from fitline.data.dataset import Blocks
from fitline.data.devices import to_host
from fitline.design.block import Block
from fitline.design.design import Design
from fitline.errors import FitlineError, listing
from fitline.inference.cluster_sums import ClusterSums, CodedSums, distinct, owners_of
from fitline.inference.covariance import RobustCovariance
from fitline.inference.estimator import Estimator
from fitline.inference.scores import FULL_LEVERAGE, LinearFit, Products, Scores
from fitline.messages import _
from fitline.solvers.dense_rows import host_weights
from fitline.spelling import Option
from fitline.stats.levels import adding
from fitline.stats.sufficient import SufficientStats

FEW_CLUSTERS = 25  # effective ones; with fewer, 95% intervals often cover under 92%
FEW_FOR_A_TERM = 10  # as with 7 treated clusters of 50, where false effects are twice too common
FOLLOWED_TERMS = 30  # only the first terms get an effective number, as each costs a column of sums
TOO_FEW_FOR_JACKKNIFE = 3  # effective clusters, under which even its errors are rough
TOO_FEW_FOR_A_TERM = 5  # the same for the effective number of one term
MAX_JACKKNIFE_CELLS = 50_000_000  # of all the clusters' cross-products, which is 400 MB
DAMPING = 1e-6  # what is left of a direction that only the deleted cluster has is rounding error


class Clustered(Estimator):
    """Liang and Zeger's estimator, times G / (G − 1) × (n − 1) / (n − k) for the fewer clusters."""

    def estimate(
        self, rows: Blocks, fit: LinearFit, stats: SufficientStats, parameters: int
    ) -> RobustCovariance:
        binary = np.flatnonzero((stats.low[:-1] == 0) & (stats.high[:-1] == 1))
        followed = fit.inverse_gram.factor[: min(fit.column_map.n_solved, FOLLOWED_TERMS)]
        sums: ClusterSums = rows.reduce(partial(self._sums, fit, binary, followed))
        ways = len(sums.keys)
        parts, counts, effective = [], [], []
        for way, sign in [([0], 1), ([1], 1), ([0, 1], -1)][: 2 * ways - 1]:
            clusters, groups = sums.by_cluster.merged(way), sums.by_group.merged([*way, ways])
            shares, moments = np.hsplit(clusters.sums, [1 + len(followed)])
            if len(shares) < 2:
                raise FitlineError(
                    _(
                        "Clustered errors need at least two clusters. Choose another column for "
                        "them."
                    )
                )
            scores = self._scores(fit, moments, groups)
            parts.append(Products.of(scores, correlated=True) * sign)
            counts.append(len(shares))
            effective.append(_effective_number(shares))
        by_weight, *by_term = np.min(effective, axis=0).tolist()
        products = reduce(add, parts) * self._factor(min(counts), stats.count, parameters)
        return RobustCovariance(
            **vars(products),
            clusters=min(counts),
            effective_clusters=by_weight,
            concentrated=tuple((i, n) for i, n in enumerate(by_term) if n < FEW_FOR_A_TERM),
            unknown=sums.in_one_cluster(fit.column_map),
        )

    def describe(self, covariance: RobustCovariance, design: Design) -> str:
        names = [column.name for column in design.cluster_columns]
        if len(names) == 1:
            text = _("Standard errors are clustered by {column} ({count:,} clusters).")
        else:
            text = _(
                "Standard errors are clustered by {column} and by {second} "
                "({count:,} clusters in the smaller set)."
            )
        return text.format(column=names[0], second=names[-1], count=covariance.clusters)

    def warnings(self, covariance: RobustCovariance, terms: Sequence[str]) -> list[str]:
        effective, cure = covariance.effective_clusters or np.inf, Option("errors", "hc3")
        if round(min(effective, FEW_CLUSTERS)) < FEW_CLUSTERS:
            text = _(
                "The clusters are few or uneven: {count:,}, with an effective number of "
                "{effective:.1f}. The standard errors may be much too small. Add {cure} for the "
                "cluster jackknife."
            )
            return [text.format(count=covariance.clusters, effective=effective, cure=cure)]
        text = _(
            "Few clusters tell the effect of {terms} (an effective number of {effective:.1f}), so "
            "its standard error may be much too small. Add {cure} for the cluster jackknife."
        )
        few = _told_by_few(covariance, terms, FEW_FOR_A_TERM)
        return [text.format(**few, cure=cure)] if few else []

    def _sums(
        self, fit: LinearFit, binary: Integers, followed: Floats, block: Block
    ) -> ClusterSums:
        """A block's sums by cluster: Σ w, the followed terms' leverage, Σ w e t, and any more."""

        def of(piece: Block) -> ClusterSums:
            ways = [way for way in (piece.clusters, piece.second_clusters) if way]
            codes, rows = np.array([way.codes for way in ways]), fit.residuals(piece)
            t, residuals = to_host(rows.t), to_host(rows.values)
            weights = host_weights(piece)
            cells, indices = distinct(codes)
            count, weighted, leverage = cells.shape[1], weights * residuals, t @ followed.T
            by_cell = adding(indices, count)
            sums = [
                np.bincount(indices, weights)[:, None],
                adding(indices, count, weights) @ np.square(leverage, out=leverage),
                adding(indices, count, weighted) @ t,
            ]
            more, more_by_row = self._more_sums(t, weights, indices)
            by_row = np.column_stack([weighted, *more_by_row])
            if rows.groups is None:  # all are in group 0, so the clusters are the cells
                run = np.vstack([cells, 0 * cells[0]]), by_cell @ by_row
                by_group = CodedSums([run])
            else:
                by_group = CodedSums([(np.vstack([codes, rows.groups]), by_row)]).merged()
            return ClusterSums(
                [way.keys for way in ways],
                CodedSums([(cells, np.hstack([*sums, *more]))]),
                by_group,
                owners_of(piece, codes, fit.column_map, binary),
            )

        return reduce(add, map(of, fit.pieces(block)))

    def _more_sums(
        self, t: Floats, weights: Floats, clusters: Integers
    ) -> tuple[list[Floats], list[Floats]]:
        """More columns to sum by cluster, and more to sum by cluster and group beside w e."""
        return [], []

    def _scores(self, fit: LinearFit, sums: Floats, groups: CodedSums) -> Scores:
        """How far each cluster moves the estimates."""
        moves = groups.sums[:, 0] * fit.inverse_gram.own[groups.codes[-1]]
        return Scores(_by_cluster_and_group(fit, groups, moves), sums)

    def _factor(self, clusters: int, count: int, parameters: int) -> float:
        """The correction for a small sample."""
        return clusters / (clusters - 1) * (count - 1) / (count - parameters)


class ClusterJackknife(Clustered):
    """(G − 1) / G times the summed squares of how the estimates move as each cluster is left out.

    This is MacKinnon, Nielsen and Webb's CV3. The moves come from each cluster's cross-products,
    so one pass is enough.
    """

    def describe(self, covariance: RobustCovariance, design: Design) -> str:
        clustered = super().describe(covariance, design)
        return _("{clustered} They come from the cluster jackknife.").format(clustered=clustered)

    def warnings(self, covariance: RobustCovariance, terms: Sequence[str]) -> list[str]:
        if (effective := covariance.effective_clusters or np.inf) < TOO_FEW_FOR_JACKKNIFE:
            text = _(
                "The effective number of clusters is only {effective:.1f}, so even the jackknife's "
                "errors are rough. Cluster by a column with more groups, if those are independent."
            )
            return [text.format(effective=effective)]
        text = _(
            "So few clusters tell the effect of {terms} (an effective number of {effective:.1f}) "
            "that even the jackknife's error is rough. Do not rely on its p-value."
        )
        # The jackknife copes with a cluster that is merely large, and so large for every term.
        few = _told_by_few(covariance, terms, min(TOO_FEW_FOR_A_TERM, effective / 2))
        return [text.format(**few)] if few else []

    def _more_sums(
        self, t: Floats, weights: Floats, clusters: Integers
    ) -> tuple[list[Floats], list[Floats]]:
        sizes = np.bincount(clusters)
        _check_size(len(sizes), t.shape[1])
        rooted = (t * np.sqrt(weights)[:, None])[np.argsort(clusters, kind="stable")]
        grams = [(rows.T @ rows).ravel() for rows in np.split(rooted, np.cumsum(sizes)[:-1])]
        return [np.array(grams)], [weights, t * weights[:, None]]

    def _scores(self, fit: LinearFit, sums: Floats, groups: CodedSums) -> Scores:
        count, rank = len(sums), len(fit.inverse_gram.centre)
        _check_size(count, rank)
        clusters, own = distinct(groups.codes[:-1])[1], fit.inverse_gram.own[groups.codes[-1]]
        residual, share, t = groups.sums[:, 0], groups.sums[:, 1] * own, groups.sums[:, 2:]
        # One over the weight that a group keeps without the cluster; zero if it keeps none.
        kept = own / np.where(share < FULL_LEVERAGE, 1 - share, np.inf)
        # Without the cluster, the other rows' columns are centred on other means.
        left = np.eye(rank) - sums[:, rank:].reshape(count, rank, rank)
        for column in range(rank):
            left[:, column] -= adding(clusters, count, kept * t[:, column]) @ t
        gradient = sums[:, :rank] + adding(clusters, count, kept * residual) @ t
        damped = left @ left + DAMPING**2 * np.eye(rank)
        moves = np.linalg.solve(damped, left @ gradient[..., None])[..., 0]
        means = kept * (residual + np.vecdot(t, moves[clusters]))
        return Scores(_by_cluster_and_group(fit, groups, means), moves)

    def _factor(self, clusters: int, count: int, parameters: int) -> float:
        return (clusters - 1) / clusters


def _effective_number(shares: Floats) -> Floats:
    """For each column, how many equal clusters would be as uneven; NaN for an aliased term."""
    with np.errstate(invalid="ignore"):
        number: Floats = 1 / np.sum((shares / shares.sum(axis=0)) ** 2, axis=0)
    return number


def _told_by_few(
    covariance: RobustCovariance, terms: Sequence[str], limit: float
) -> dict[str, object]:
    """For a warning: the terms whose effective number of clusters is lower, and the lowest."""
    pairs = covariance.concentrated
    few = {terms[i]: n for i, n in pairs if n < limit and 1 + i not in covariance.unknown}
    return {"terms": listing(few, 4), "effective": min(few.values())} if few else {}


def _by_cluster_and_group(fit: LinearFit, cells: CodedSums, values: Floats) -> Sparse | Floats:
    """The cells' values, as a matrix with a row for each cluster and a column for each group."""
    from scipy.sparse import csr_array

    if not fit.column_map.n_eliminated:
        return values[:, None]
    clusters = distinct(cells.codes[:-1])[1]
    shape = clusters[-1] + 1, len(fit.inverse_gram.own)
    return csr_array((values, (clusters, cells.codes[-1])), shape=shape)


def _check_size(clusters: int, rank: int) -> None:
    if clusters * rank**2 > MAX_JACKKNIFE_CELLS:
        raise FitlineError(
            _(
                "With {terms:,} terms, the cluster jackknife takes at most {most:,} clusters. "
                "Drop {option} for plain clustered errors, or use fewer terms."
            ),
            terms=rank,
            most=MAX_JACKKNIFE_CELLS // rank**2,
            option=Option("errors", "hc3"),
        )
