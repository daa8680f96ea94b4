"""New rows as a model's terms, including levels and missing values that it never saw."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.data.devices import to_host
from fitline.design.block import JOIN, POOLED, Block, Coded
from fitline.design.column_map import UNSEEN, Group

if TYPE_CHECKING:
    from fitline.model.model import Model


def level_effects(model: "Model", groups: list[str], keys: Iterable[str]) -> Floats:
    """The coefficients of these levels, as (groups, keys); zero for a level that has no term."""
    indices = model.column_map.indices(list(product(groups, keys)))
    padded = np.append(model.layout_coef, [0, 0])  # the places of UNSEEN and BASELINE
    return np.asarray(padded[indices].reshape(len(groups), -1))


class TermRows:
    """A block's rows as the model's terms. An unseen level is the average of those seen."""

    def __init__(self, model: "Model", block: Block) -> None:
        self.model, self.block = model, block
        self.absorbed = model.traits.absorbed_rows(block.absorbed) if block.absorbed else None
        self.indices: dict[str, Integers] = {}  # by group: each key's term, BASELINE or UNSEEN
        # By group: the unseen keys that share their known parts, and the terms' shares in those.
        self.blends: dict[str, list[tuple[list[int], Floats]]] = {}
        for group in block.groups:
            if not (known := model.column_map.groups.get(group.name)):
                continue
            indices = model.column_map.indices([(group.name, key) for key in group.keys])
            if POOLED in known.indices and model.column_stats.pooled_rows(known.columns[0]) == 1:
                indices[indices == known.indices[POOLED]] = UNSEEN  # one row speaks for no others
            self.indices[group.name] = indices
            if (indices == UNSEEN).any():
                self.blends[group.name] = self._blends(known, group.keys, indices)

    def fitted(self) -> Floats:
        """The model's value for each row, on the fitted scale."""
        values = self.block.with_offset(self.times(self.model.layout_coef) + self.model.intercept)
        return values + self.absorbed.effects() if self.absorbed else values

    def times(self, matrix: Floats, origin: Floats | None = None) -> Floats:
        """The terms, less `origin` for the dense ones, times a vector or matrix over all terms.

        Where effects are absorbed, what they expect of each row's terms is part of its origin.
        """
        x = to_host(self.block.x)
        if origin is not None and origin.size:  # a model fitted on a SciPy matrix has none
            x = x - origin
        result: Floats = x @ matrix[: x.shape[1]]
        for group in self.block.groups:
            if group.name in self.indices:
                result += group.times(self._by_key(group.name, matrix))
            elif group.name == "":  # a SciPy matrix, for a model that was fitted on dense rows
                result += group.times(matrix)
        if self.absorbed and origin is not None:
            result -= self.absorbed.term_means() @ matrix
        return result

    def dense(self) -> Floats:
        """The terms as a (rows, terms) array. It is meant for a few rows, with few levels."""
        matrix = np.zeros((len(self.block), len(self.model.coef)))
        matrix[:, : self.block.x.shape[1]] = self.block.x
        for group in self.block.groups:
            if known := self.model.column_map.groups.get(group.name):
                terms = np.arange(known.start, known.stop)
                table = 1.0 * (self.indices[group.name][:, None] == terms)
                for keys, shares in self.blends.get(group.name, ()):
                    table[keys] = shares
                matrix[:, terms] = group.times(table)
        return matrix

    def level_variance(self) -> Floats:
        """The variance that absorbed effects, rare or unseen levels and unfilled values add."""
        model, variance = self.model, np.zeros(len(self.block))
        if self.absorbed and model.covariance:
            variance += model.covariance.scale * self.absorbed.leverage()
            variance += self.absorbed.unseen_variance()
        for group in self.block.groups if model.column_stats.rare else ():
            if isinstance(group, Coded) and group.name in self.indices:
                variance += self._within_pool(group)
        if not self.blends and len(self.indices) == len(self.block.groups):
            return variance
        coded = {group.name: group for group in self.block.groups if isinstance(group, Coded)}
        together: dict[tuple[str, ...], list[Coded]] = defaultdict(list)
        for term in model.design.terms:
            if term.categories:
                together[term.categories] += [coded[n] for n in term.groups if n in self.blends]
        for groups in filter(None, together.values()):
            variance += self._between_levels(groups)
        for name, group in coded.items():
            if name not in self.indices:
                variance[group.codes >= 0] += self._behind_indicator(name)
        return variance

    def _by_key(self, name: str, matrix: Floats) -> Floats:
        """The row of `matrix` for each key of a group: zero for a baseline, a blend if unseen."""
        indices, group = self.indices[name], self.model.column_map.groups[name]
        table = np.zeros((len(indices), *matrix.shape[1:]))
        table[indices >= 0] = matrix[indices[indices >= 0]]
        for keys, shares in self.blends.get(name, ()):
            table[keys] = shares @ matrix[group.start : group.stop]
        return table

    def _blends(
        self, group: Group, keys: list[str], indices: Integers
    ) -> list[tuple[list[int], Floats]]:
        """Each unseen key counts as the average of the seen ones that share its known parts."""
        counts = [self.model.column_stats.counts[name] for name in group.categories]
        patterns: dict[tuple[str | None, ...], list[int]] = defaultdict(list)
        for index in np.flatnonzero(indices == UNSEEN).tolist():
            parts = zip(keys[index].split(JOIN), counts, strict=False)
            patterns[tuple(part if part in seen else None for part, seen in parts)].append(index)
        terms, shares = np.fromiter(group.indices.values(), np.int64), self._shares(group)
        blends, fitted = [], np.array([key.split(JOIN) for key in group.indices]).T
        for pattern, unseen in patterns.items():
            known = zip(pattern, fitted, strict=False)
            agrees = np.all([levels == part for part, levels in known if part is not None], axis=0)
            alike = shares * agrees if agrees.any() else shares
            size, own = group.stop - group.start, terms >= 0
            blends.append(
                (unseen, np.bincount(terms[own] - group.start, alike[own], size) / alike.sum())
            )
        return blends

    def _shares(self, group: Group) -> Floats:
        """Each seen key's share of the rows; several categories count as independent."""
        shares = np.ones(len(group.indices))
        for index, name in enumerate(group.categories):
            stats = self.model.column_stats
            counts = stats.counts[name] | {POOLED: stats.pooled_rows(name)}
            shares *= [counts.get(key.split(JOIN)[index], 1) for key in group.indices]
        return np.asarray(shares / shares.sum())

    def _between_levels(self, groups: list[Coded]) -> Floats:
        """For one category's groups: how much its levels differ at each unseen row's values."""
        names, noise = [group.name for group in groups], self.model.noise
        covariance: Floats
        if noise.unseen:  # shrunken effects differ less than the levels do
            leverages = [noise.unseen.get(name, 0) for name in names]
            covariance = np.diag(leverages) * (noise.sigma or 0) ** 2
        else:
            known = self.model.column_map.groups[names[0]]
            effects = level_effects(self.model, names, known.indices)
            covariance = np.atleast_2d(np.cov(effects, aweights=self._shares(known), ddof=0))
        codes = groups[0].codes
        unseen: Mask = (self.indices[names[0]] == UNSEEN)[codes] & (codes >= 0)
        values: Floats = np.column_stack(
            [unseen if g.values is None else unseen * g.values for g in groups]
        )
        return np.asarray(np.einsum("ij,jk,ik->i", values, covariance, values).clip(0))

    def _within_pool(self, group: Coded) -> Floats | float:
        """A rare or new level differs from the pool as the common levels do from each other."""
        known = self.model.column_map.groups[group.name]
        if POOLED not in known.indices:
            return 0.0
        effects = np.append(self.model.layout_coef, 0)[list(known.indices.values())]
        levels = self.model.column_map.pooled.get(known.columns[0], 1)
        rare = np.append(self.indices[group.name] == known.indices[POOLED], False)
        return np.asarray(rare[group.codes] * effects.var() * (1 + 1 / levels))

    def _behind_indicator(self, name: str) -> float:
        """How much the terms behind an indicator vary over the fitted rows."""
        model = self.model
        if not model.stats or not model.column_map.dense:
            return model.noise.unseen.get(name, 1.0) * (model.noise.sigma or 0.0) ** 2
        coef = np.zeros(model.column_map.dense)
        for term, index in model.design.dense_terms:
            if term.missing_group == name:
                coef[index] = model.layout_coef[index]
        return float(coef @ model.stats.cross[:-1, :-1] @ coef) / model.stats.weight
