"""Ridge regression with a penalty for each term, set by marginal likelihood.

It minimises Σ w (y − a − x·β)² + Σₜ βₜᵀ Sₜ βₜ / vₜ, where Sₜ is the shape of a term's prior
precision and vₜ its prior variance in units of the noise variance. The levels of the largest
category never share a row, so they are eliminated first: thousands of them cost little.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas, cho_solve, lapack

from fitline.arrays import Floats
from fitline.auto.terms import Candidate
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap
from fitline.solvers.moments import Moments
from fitline.solvers.normal import eliminated_sums
from fitline.stats.sufficient import SufficientStats

SMALLEST_VARIANCE = 1e-8  # as good as leaving a term out, with a finite penalty
LARGEST_VARIANCE = 1e7  # as good as no penalty, with equations that can still be solved
POOLING = 3.0  # how many degrees of freedom of its own a term needs to outvote its family
CHUNK_ROWS = 2048  # bounds the memory of dense products
SKETCH_COLUMNS = 64  # random probes, which give a variance to within about a fifth
EXACT_LEVELS = 500  # up to so many, exact sums cost no more than a sketch

Indices = Mapping[Candidate, slice]
Variances = Mapping[Candidate, float]


@dataclass(frozen=True, eq=False)
class Equations:
    """The normal equations, on the centred front columns, a constant and eliminated levels."""

    count: int
    mean: Floats  # of every term and, last, the target
    front: Floats  # (f + 1, f + 1), with the constant last
    side: Floats  # (levels, f + 1)
    levels: Floats  # the diagonal of the levels' own block
    front_target: Floats
    level_target: Floats
    total: float  # the target's sum of squares

    @classmethod
    def of(cls, stats: SufficientStats, column_map: ColumnMap) -> "Equations":
        moments = Moments.of(stats, column_map)
        front = moments.cross.copy()
        target, total = np.append(front[-1, :-1], 0), float(front[-1, -1])
        front[-1] = front[:, -1] = 0
        front[-1, -1] = stats.weight
        levels, sums = eliminated_sums(stats, column_map)
        side = np.column_stack([sums[:, :-1], levels])
        mean = np.insert(moments.mean, -1, levels / stats.weight)
        return cls(stats.count, mean, front, side, levels, target, sums[:, -1], total)


@dataclass(frozen=True, eq=False)
class RidgePosterior:
    """The solution for given variances. Its covariances are in units of the noise variance."""

    equations: Equations
    indices: Indices
    variances: Variances
    coef: Floats
    intercept: float
    noise: float
    lower: Floats  # Cholesky factor of the front equations, once the levels are eliminated
    own: Floats  # each level's variance, given the front coefficients

    @classmethod
    def solve(
        cls, equations: Equations, indices: Indices, variances: Variances
    ) -> "RidgePosterior":
        e, size = equations, len(equations.front) - 1
        matrix, diagonal = e.front.copy(), np.zeros(len(e.mean) - 1)
        for candidate, index in indices.items():
            penalty = candidate.prior_precision / variances[candidate]
            if np.ndim(penalty) == 2:
                matrix[index, index] += penalty
            else:
                diagonal[index] = penalty
        own = 1 / (e.levels + diagonal[size:])
        for start in range(0, len(own), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            scaled = e.side[rows] * np.sqrt(own[rows, None])
            matrix -= scaled.T @ scaled
        # A touch more keeps rounding from breaking the factor when terms are collinear.
        matrix.flat[:: size + 2] += np.append(diagonal[:size], 0) + 1e-11 * e.front.diagonal()
        lower: Floats = np.asarray(np.linalg.cholesky(matrix), float)
        target = e.front_target - (own * e.level_target) @ e.side
        front = cho_solve((lower.T, False), target, check_finite=False)
        levels = own * (e.level_target - e.side @ front)
        left = e.total - front @ e.front_target - levels @ e.level_target
        noise = float(max(left, 1e-14 * e.total, 1e-300)) / (e.count - 1)
        intercept = float(e.mean[-1] + front[-1] - e.mean[:size] @ front[:-1])
        coef = np.concatenate([front[:-1], levels])
        return cls(e, indices, variances, coef, intercept, noise, lower, own)

    def tuned(self, steps: int) -> "RidgePosterior":
        """Take some of MacKay's fixed-point steps towards the likeliest variances."""
        posterior = self
        for _step in range(steps):
            posterior = RidgePosterior.solve(
                self.equations, self.indices, posterior._next_variances()
            )
        return posterior

    def moved(self, step: Floats) -> "RidgePosterior":
        """Move the coefficients by a step in whitened coordinates. Eliminated levels follow."""
        e, shift = self.equations, self.root @ step
        coef = self.coef + np.concatenate([shift[:-1], -self.own * (e.side @ shift)])
        intercept = self.intercept + float(shift[-1] - e.mean[: len(shift) - 1] @ shift[:-1])
        return replace(self, coef=coef, intercept=intercept)

    def predict(self, block: Block, column_map: ColumnMap) -> Floats:
        return self.intercept + times(block, column_map, self.coef)

    def uncertainty(self, block: Block, column_map: ColumnMap) -> Floats:
        """The variance of each row's fitted value."""
        size, dense, parts = len(self.lower) - 1, column_map.dense, []
        for piece in block.pieces(CHUNK_ROWS):
            x, own = np.ones((len(piece), size + 1), order="F"), 0.0
            x[:, :dense] = piece.x
            if piece.groups:
                sparse = column_map.sparse(piece)
                x[:, dense:size] = sparse[:, : size - dense].toarray()
                levels = sparse[:, size - dense :]
                x -= (levels * self.own) @ self.equations.side
                own = levels @ self.own
            x[:, :size] -= self.equations.mean[:size]
            x = blas.dtrmm(1.0, self.root, x, side=1, overwrite_b=True)
            parts.append(own + np.einsum("ij,ij->i", x, x))
        return np.concatenate(parts)

    def rough_uncertainty(self, block: Block, column_map: ColumnMap) -> Floats:
        """Estimate `uncertainty` to within about a fifth, at a cost linear in the terms."""
        whitened = times(block, column_map, self._sketch) - self.equations.mean[:-1] @ self._sketch
        variance: Floats = np.vecdot(whitened, whitened) + 1 / self.equations.front[-1, -1]
        return variance

    def factor(self, most: int) -> Floats:
        """F such that F Fᵀ is the coefficients' covariance; a sketch of `most` columns if wider."""
        size = len(self.lower)
        draws = probes(size + len(self.own), most)
        front = self.root @ draws[:size]
        own = self.own[:, None]
        levels = np.sqrt(own) * draws[size:] - own * (self.equations.side @ front)
        return np.vstack([front[:-1], levels])

    def evidence(self, group: Sequence[Candidate]) -> float:
        """The log Bayes factor for these terms, against the same model without them."""
        rows = np.r_[tuple(self.indices[candidate] for candidate in group)]
        if rows.max() >= len(self.lower) - 1:  # eliminated levels, which come as a group alone
            root = self.own[:, None] * (self.equations.side @ self.root)
            covariance = root @ root.T + np.diag(self.own)
        else:
            covariance = self.root[rows] @ self.root[rows].T
        prior = sum(
            _log_determinant(c.prior_precision / self.variances[c], _size(self.indices[c]))
            for c in group
        )
        coef = self.coef[rows]
        fit = coef @ np.linalg.solve(covariance, coef) / self.noise
        return float(fit + prior + np.linalg.slogdet(covariance)[1]) / 2

    @cached_property
    def edf(self) -> dict[Candidate, float]:
        """The effective degrees of freedom that each term uses."""
        root, side = self.root, self.equations.side
        # Only the levels' sum is wanted, which a sketch gives closely once they are many.
        coupled = side @ (
            root @ probes(len(root), SKETCH_COLUMNS) if len(side) > EXACT_LEVELS else root
        )
        levels = self.own + self.own**2 * np.vecdot(coupled, coupled)
        variance = np.concatenate([np.einsum("ij,ij->i", root, root)[:-1], levels])
        edf = {}
        for candidate, index in self.indices.items():
            if np.ndim(prior_precision := candidate.prior_precision) == 2:
                part = np.ascontiguousarray(root[index, index.start :])
                shrunk = np.sum(prior_precision * (part @ part.T))
            else:
                shrunk = np.sum(prior_precision * variance[index])
            edf[candidate] = max(_size(index) - float(shrunk) / self.variances[candidate], 1e-9)
        return edf

    @cached_property
    def _sketch(self) -> Floats:
        return self.factor(SKETCH_COLUMNS)

    @cached_property
    def root(self) -> Floats:
        """The upper triangle R for which R Rᵀ is the front coefficients' covariance."""
        root: Floats = lapack.dtrtri(self.lower.T)[0]
        return root

    def _next_variances(self) -> Variances:
        free, squares = self.edf, {}
        for candidate, index in self.indices.items():
            coef, prior_precision = self.coef[index], candidate.prior_precision
            penalised = (
                prior_precision @ coef if np.ndim(prior_precision) == 2 else prior_precision * coef
            )
            squares[candidate] = float(coef @ penalised) / self.noise
        variances = {}
        for family in dict.fromkeys(candidate.family for candidate in self.indices):
            members = [candidate for candidate in self.indices if candidate.family == family]
            usual = sum(squares[c] for c in members) / sum(free[c] for c in members)
            for c in members:
                vote = POOLING * min(free[c], 1)
                likeliest = (squares[c] + vote * usual) / (free[c] + vote)
                least = max(c.least_variance / self.noise, SMALLEST_VARIANCE)
                variances[c] = min(max(likeliest, least), LARGEST_VARIANCE)
        return variances


def probes(count: int, most: int) -> Floats:
    """At most `most` columns P for which P Pᵀ is the identity, or is that on average."""
    if count <= most:
        return np.eye(count)
    probes: Floats = np.random.default_rng(0).choice([-1, 1], (count, most)) / np.sqrt(most)
    return probes


def times(block: Block, column_map: ColumnMap, by_term: Floats) -> Floats:
    """Multiply the rows' terms by a vector or a matrix."""
    product: Floats = block.x @ by_term[: column_map.dense]
    if block.groups:
        product += column_map.sparse(block) @ by_term[column_map.dense :]
    return product


def _log_determinant(matrix: Floats | float, size: int) -> float:
    """Return the log determinant of a matrix that may be given as its diagonal."""
    if np.ndim(matrix) == 2:
        return float(np.linalg.slogdet(matrix)[1])
    return float(np.log(np.broadcast_to(matrix, size)).sum())


def _size(index: slice) -> int:
    return int(index.stop - index.start)
