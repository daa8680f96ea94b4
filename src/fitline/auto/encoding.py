"""The sample's rows as the columns of some candidates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.auto.shrinkage import Indices
from fitline.auto.terms import Candidate, affordable, levels_term
from fitline.design.block import Block, Key
from fitline.design.column_map import ColumnMap, Group, settle
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design
from fitline.design.encoding import encode
from fitline.io.batch import Batch

ELIMINATE_FROM = 20  # levels; a scale of grades has fewer, and must stay in the main equations


@dataclass(frozen=True, eq=False)
class Encoding:
    design: Design
    column_map: ColumnMap
    block: Block
    column_stats: ColumnStats
    candidates: tuple[Candidate, ...]
    indices: Indices  # of the candidates, and of the indicators of gaps
    more_levels: Sequence[Key]  # that have terms, though none of these rows has them

    @classmethod
    def of(cls, base: Design, batch: Batch, offered: Sequence[Candidate]) -> "Encoding":
        candidates = affordable(offered, batch)
        design = replace(base, terms=tuple(candidate.term for candidate in candidates))
        block = encode(design, batch)[0]
        return cls._settled(design, block, ColumnStats.of(design, batch), candidates)

    def without(self, idle: Collection[Candidate]) -> "Encoding":
        """The same rows with fewer candidates."""
        kept = [candidate for candidate in self.candidates if candidate not in idle]
        dense = self.dense_columns_without(idle)
        design = replace(self.design, terms=tuple(c.term for c in kept))
        names = {term.missing_group for term in design.terms}
        names |= {term.groups[0] for term in design.terms if term.categories}
        groups = tuple(group for group in self.block.groups if group.name in names)
        block = replace(self.block, x=self.block.x.T[dense].T, groups=groups)
        return self._settled(design, block, self.column_stats, kept, self.more_levels)

    def dense_columns_without(self, idle: Collection[Candidate]) -> Integers:
        kept = (c for c in self.candidates if c not in idle and not c.term.categories)
        columns: Integers = np.r_[(slice(0), *(self.indices[c] for c in kept))].astype(np.int64)
        return columns

    def with_levels(self, keys: Sequence[Key], whole: ColumnStats) -> "Encoding":
        """With terms for levels that these rows lack. `whole` counts those too."""
        return self._settled(self.design, self.block, whole, self.candidates, keys)

    def categories(self) -> dict[str, Group]:
        """Return the terms of each column that has an effect for each of its levels."""
        groups = (group for group in self.column_map.groups.values() if group.kind == "levels")
        return {group.columns[0]: group for group in groups if len(group.columns) == 1}

    def weights_of(self, block: Block) -> Floats:
        """Rows' weights, the user's and those for gaps, on a scale where the sample's average 1."""
        own = self.block.weights
        weights = np.ones(len(block)) if block.weights is None else block.weights
        return weights if own is None else weights / own.mean()

    @classmethod
    def _settled(
        cls,
        design: Design,
        block: Block,
        column_stats: ColumnStats,
        candidates: Sequence[Candidate],
        more_levels: Sequence[Key] = (),
    ) -> "Encoding":
        keys = [
            (group.name, key)
            for group in block.groups
            for key in compress(group.keys, group.used())
        ]
        column_map = settle(design, [*keys, *more_levels], column_stats, all_levels=True)
        spans = {name: slice(group.start, group.stop) for name, group in column_map.groups.items()}
        dense = dict(design.dense_terms)
        indices = {c: dense.get(c.term) or spans[c.term.groups[0]] for c in candidates}
        for name, group in column_map.groups.items():
            if group.kind == "gap":
                # The encoder adds this indicator, and it needs a variance like any term.
                indices[Candidate(levels_term(*group.columns), "gaps")] = spans[name]
        last = candidates[-1]
        many = indices[last].stop - indices[last].start >= ELIMINATE_FROM
        if many and last.term.categories and not last.term.numeric:
            column_map = replace(column_map, eliminated=last.term.groups[0])
        return cls(design, column_map, block, column_stats, tuple(candidates), indices, more_levels)
