"""Least squares on the same rows under many values of a formula's open parameters at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap
from fitline.design.design import Design
from fitline.design.encoding import encode, encode_features
from fitline.io.batch import Batch
from fitline.media.hyperparameters import Hyperparameter, moving_terms, part_of, repeated, turned

MAX_AR1 = 0.95
CLEAR_Z = 1.5  # standard errors, from which a correlation of errors is allowed for
CELLS = 2**16  # for each of a run's arrays, so that they stay in the cache


class _Fits(NamedTuple):
    overlap: Floats  # (m, moving, rank): of the moving terms with the still ones' basis
    whitening: Floats  # (m, moving, moving)
    effects: Floats  # (m, moving)
    residuals: Floats  # (m, rows)
    leverage: Floats  # (m, rows)


class Trials:
    """Terms that no parameter moves are projected out once; the rest are solved in each trial."""

    def __init__(
        self,
        design: Design,
        column_map: ColumnMap,
        hyperparameters: Sequence[Hyperparameter],
        batch: Batch,
        ar1: float = 0,
    ) -> None:
        self.column_map, self.hyperparameters = column_map, hyperparameters
        self.batch, self.ar1 = batch, ar1
        self.design, self.moving = _moving_part(design, column_map, hyperparameters)
        block, _used, _left_out = encode(design, batch)
        self.root = np.ones(batch.size) if block.weights is None else np.sqrt(block.weights)
        terms = np.vstack([np.full(batch.size, float(design.intercept)), self._terms(block)])
        self.still = np.setdiff1d(np.arange(len(terms)), self.moving + 1)
        self.columns, self.y = self._evened(terms[self.still]), self._evened(block.y)
        lengths = np.linalg.norm(self.columns, axis=1, keepdims=True)
        lengths[lengths == 0] = 1
        left, values, right = np.linalg.svd(self.columns / lengths, full_matrices=False)
        kept = values > 1e-12 * values[0]
        self.basis, self.to_coef = right[kept], left[:, kept] / values[kept] / lengths
        self.rest = self.y - self.basis @ self.y @ self.basis
        self.df = batch.size - len(self.basis) - len(self.moving)
        self.copies: dict[int, Batch] = {}

    def errors(self, values: Floats) -> Floats:
        """For each row of `values`, the sum of squared leave-one-out errors."""
        errors = []
        for run in self._runs(values):
            fits = self._fits(run)
            # A row that alone sets a coefficient has no residual, and so cannot be validated.
            left_out = fits.residuals / np.maximum(1 - fits.leverage, 1e-4)
            errors.append(np.vecdot(left_out, left_out))
        rounding = 1e-20 * float(self.y @ self.y) + 1e-300  # an exact fit must have a log too
        floored: Floats = np.maximum(np.concatenate(errors), rounding)
        return floored

    def ar1_at(self, values: Floats) -> float:
        """The correlation of each residual with the one before, if it is clearly above zero."""
        left = self._fits(values[None]).residuals[0]
        found = float(left[1:] @ left[:-1] / (left @ left + 1e-16 * (self.y @ self.y) or 1))
        return min(found, MAX_AR1) if found > CLEAR_Z / len(left) ** 0.5 else 0.0

    def coefficients(self, values: Floats, known: Floats, random: np.random.Generator) -> Floats:
        """For each row of `values`, the intercept and coefficients with their sampling noise.

        Those that these rows say nothing about stay at `known`.
        """
        fits = _Fits(*map(np.concatenate, zip(*map(self._fits, self._runs(values)), strict=True)))
        squares = np.vecdot(fits.residuals, fits.residuals)
        sigma = np.sqrt(squares / random.chisquare(self.df, len(values)))[:, None]
        effects = fits.effects + sigma * random.standard_normal(fits.effects.shape)
        moving = np.einsum("mi,mij->mj", effects, fits.whitening)
        still = self.basis @ (self.y - known[self.still] @ self.columns)
        still = still - np.einsum("mi,mij->mj", moving, fits.overlap)
        still += sigma * random.standard_normal(still.shape)
        coef = np.tile(known, (len(values), 1))
        coef[:, self.moving + 1] = moving
        coef[:, self.still] += still @ self.to_coef.T
        return coef

    def _evened(self, values: Floats) -> Floats:
        """Rows whose errors are alike in size and independent (Prais and Winsten's transform)."""
        values = values * self.root
        if self.ar1:
            values[..., 1:] -= self.ar1 * values[..., :-1]
            values[..., 0] *= (1 - self.ar1**2) ** 0.5
        return values

    def _runs(self, values: Floats) -> list[Floats]:
        size = max(CELLS // (self.batch.size * len(self.moving)), 4)
        return np.array_split(values, -(-len(values) // size))

    def _fits(self, values: Floats) -> _Fits:
        count = len(values)
        if count not in self.copies:
            self.copies[count] = repeated(self.batch, count)
        rows = self.copies[count]
        x, groups, _invalid = encode_features(
            turned(self.design, self.hyperparameters, values), rows
        )
        block = Block(x, np.zeros(0), None, range(rows.size), groups)
        terms = self._terms(block, self.moving[x.shape[1] :] - self.column_map.dense)
        terms = self._evened(terms.reshape(-1, count, self.batch.size).swapaxes(0, 1))
        ridge = 1e-12 * np.vecdot(terms, terms) + 1e-300  # for terms that repeat others
        overlap = terms @ self.basis.T
        terms -= overlap @ self.basis
        cross = terms @ terms.mT + ridge[:, None] * np.eye(len(self.moving))
        whitening = np.linalg.inv(np.linalg.cholesky(cross))
        white = whitening @ terms
        effects = white @ self.rest
        residuals = self.rest - (effects[:, None] @ white)[:, 0]
        leverage = np.einsum("mij,mij->mj", white, white) + np.sum(self.basis**2, axis=0)
        return _Fits(overlap, whitening, effects, residuals, leverage)

    def _terms(self, block: Block, sparse: np.ndarray | None = None) -> Floats:
        """As (terms, rows): the dense ones, then all others or those picked."""
        if sparse is None:
            sparse = np.arange(len(self.column_map.terms) - self.column_map.dense)
        if not sparse.size:
            return np.asarray(block.x.T)
        others = np.zeros((len(sparse), len(block)))
        if block.groups:
            others = self.column_map.sparse(block)[:, sparse].toarray().T
        return np.vstack([block.x.T, others])


def _moving_part(
    design: Design, column_map: ColumnMap, hyperparameters: Sequence[Hyperparameter]
) -> tuple[Design, np.ndarray]:
    """The design of the terms that a parameter moves, and their indices among all terms."""
    terms = moving_terms(design, hyperparameters)
    part, dense = part_of(design, terms)
    groups = [column_map.groups[name] for term in terms if term.categories for name in term.groups]
    sparse = [index for group in groups for index in range(group.start, group.stop)]
    return part, np.array(dense + sparse, np.int64)
