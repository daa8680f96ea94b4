"""The sample's rows as the columns of some candidates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.auto.shrinkage import Places
from fitline.auto.terms import Candidate, affordable
from fitline.features.block import Block, Coded
from fitline.features.census import Census
from fitline.features.design import Design, Factor, Term
from fitline.features.encoding import encode
from fitline.features.layout import Layout, settle
from fitline.tables.batch import Batch


@dataclass(frozen=True, eq=False)
class Encoding:
    design: Design
    layout: Layout
    block: Block
    census: Census
    candidates: tuple[Candidate, ...]
    places: Places  # of the candidates, and of the indicators of gaps

    @classmethod
    def of(cls, base: Design, batch: Batch, offered: Sequence[Candidate]) -> "Encoding":
        """With each gap filled by its term's mean."""
        candidates = affordable(offered, batch)
        design = replace(base, terms=tuple(candidate.term for candidate in candidates))
        block = encode(replace(design, fills=(np.nan,) * len(design.dense_names)), batch)[0]
        fills = block.x.mean(axis=0)
        for place in np.flatnonzero(np.isnan(fills)):
            column, gaps = block.x[:, place], np.isnan(block.x[:, place])
            column[gaps] = fills[place] = 0 if gaps.all() else column[~gaps].mean()
        design = replace(design, fills=tuple(fills.tolist()))
        return cls._settled(design, block, Census.of(design, batch), candidates)

    def without(self, idle: Collection[Candidate]) -> "Encoding":
        """The same rows with fewer candidates."""
        kept = [candidate for candidate in self.candidates if candidate not in idle]
        dense = np.r_[(slice(0), *(self.places[c] for c in kept if not c.term.categories))]
        dense = dense.astype(np.int64)
        fills = tuple(self.design.fills[place] for place in dense.tolist())
        design = replace(self.design, terms=tuple(c.term for c in kept), fills=fills)
        names = {term.gap_group for term in design.terms}
        names |= {term.groups[0] for term in design.terms if term.categories}
        groups = tuple(group for group in self.block.groups if group.name in names)
        block = replace(self.block, x=self.block.x.T[dense].T, groups=groups)
        return self._settled(design, block, self.census, kept)

    def weights_of(self, block: Block) -> Floats:
        """The user's weights for some rows, on the scale where the sample's average 1."""
        own = self.block.weights
        return np.ones(len(block)) if own is None else block.weights / own.mean()

    @classmethod
    def _settled(
        cls, design: Design, block: Block, census: Census, candidates: Sequence[Candidate]
    ) -> "Encoding":
        coded = (group for group in block.groups if isinstance(group, Coded))
        keys = [(g.name, g.keys[code]) for g in coded for code in np.unique(g.codes) if code >= 0]
        layout = settle(design, keys, census, all_levels=True)
        spans = {name: slice(group.start, group.stop) for name, group in layout.groups.items()}
        dense = dict(design.dense_terms)
        places = {c: dense.get(c.term) or spans[c.term.groups[0]] for c in candidates}
        for name, group in layout.groups.items():
            if group.kind == "gap":
                places[_gap(group.columns)] = spans[name]
        if (last := candidates[-1]).term.categories and not last.term.numeric:
            layout = replace(layout, absorbed=len(layout.terms) - places[last].start)
        return cls(design, layout, block, census, tuple(candidates), places)


def _gap(columns: tuple[str, ...]) -> Candidate:
    """What stands for the indicator that the encoder adds, so that it has a variance too."""
    return Candidate(Term((Factor("C", columns),)), "gaps")
