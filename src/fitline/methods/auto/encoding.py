"""The sample's rows as the columns of some candidates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import Block, Coded
from fitline.design.column_map import ColumnMap, settle
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design, Factor, Term
from fitline.design.encoding import encode
from fitline.io.batch import Batch
from fitline.methods.auto.shrinkage import Places
from fitline.methods.auto.terms import Candidate, affordable


@dataclass(frozen=True, eq=False)
class Encoding:
    design: Design
    column_map: ColumnMap
    block: Block
    column_stats: ColumnStats
    candidates: tuple[Candidate, ...]
    indices: Places  # of the candidates, and of the indicators of gaps

    @classmethod
    def of(cls, base: Design, batch: Batch, offered: Sequence[Candidate]) -> "Encoding":
        """With each gap filled by its term's mean."""
        candidates = affordable(offered, batch)
        design = replace(base, terms=tuple(candidate.term for candidate in candidates))
        block = encode(replace(design, fills=(np.nan,) * len(design.dense_names)), batch)[0]
        fills = block.x.mean(axis=0)
        for index in np.flatnonzero(np.isnan(fills)):
            column, gaps = block.x[:, index], np.isnan(block.x[:, index])
            column[gaps] = fills[index] = 0 if gaps.all() else column[~gaps].mean()
        design = replace(design, fills=tuple(fills.tolist()))
        return cls._settled(design, block, ColumnStats.of(design, batch), candidates)

    def without(self, idle: Collection[Candidate]) -> "Encoding":
        """The same rows with fewer candidates."""
        kept = [candidate for candidate in self.candidates if candidate not in idle]
        dense = np.r_[(slice(0), *(self.indices[c] for c in kept if not c.term.categories))]
        dense = dense.astype(np.int64)
        fills = tuple(self.design.fills[index] for index in dense.tolist())
        design = replace(self.design, terms=tuple(c.term for c in kept), fills=fills)
        names = {term.missing_group for term in design.terms}
        names |= {term.groups[0] for term in design.terms if term.categories}
        groups = tuple(group for group in self.block.groups if group.name in names)
        block = replace(self.block, x=self.block.x.T[dense].T, groups=groups)
        return self._settled(design, block, self.column_stats, kept)

    def weights_of(self, block: Block) -> Floats:
        """The user's weights for some rows, on the scale where the sample's average 1."""
        own = self.block.weights
        return np.ones(len(block)) if own is None else block.weights / own.mean()

    @classmethod
    def _settled(
        cls,
        design: Design,
        block: Block,
        column_stats: ColumnStats,
        candidates: Sequence[Candidate],
    ) -> "Encoding":
        coded = (group for group in block.groups if isinstance(group, Coded))
        keys = [(g.name, g.keys[code]) for g in coded for code in np.unique(g.codes) if code >= 0]
        column_map = settle(design, keys, column_stats, all_levels=True)
        spans = {name: slice(group.start, group.stop) for name, group in column_map.groups.items()}
        dense = dict(design.dense_terms)
        indices = {c: dense.get(c.term) or spans[c.term.groups[0]] for c in candidates}
        for name, group in column_map.groups.items():
            if group.kind == "gap":
                indices[_gap(group.columns)] = spans[name]
        if (last := candidates[-1]).term.categories and not last.term.numeric:
            column_map = replace(column_map, absorbed=len(column_map.terms) - indices[last].start)
        return cls(design, column_map, block, column_stats, tuple(candidates), indices)


def _gap(columns: tuple[str, ...]) -> Candidate:
    """What stands for the indicator that the encoder adds, so that it has a variance too."""
    return Candidate(Term((Factor("C", columns),)), "gaps")
