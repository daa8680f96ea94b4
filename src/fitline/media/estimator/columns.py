"""Between the baseline's terms and the estimator's columns, which are centred and scaled."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.design.column_map import UNSEEN, ColumnMap
from fitline.design.design import Design, Term
from fitline.media.estimator.baseline import LEVELS, BaselineTerm
from fitline.solvers.marginal_likelihood import Kind, PriorGroup

INTERCEPT = -1  # in place of a term's index


@dataclass(frozen=True, eq=False)
class Scaling:
    """How the baseline's terms became the estimator's columns, so that it can be undone."""

    levels: Integers  # the term that is each region's level; UNSEEN if it has no fitted row
    terms: Integers  # that became columns: all others that vary
    centres: Floats
    scales: Floats
    groups: list[PriorGroup]

    @classmethod
    def of(
        cls,
        x: Floats,
        parts: Sequence[BaselineTerm],
        design: Design,
        column_map: ColumnMap,
        regions: list[str],
    ) -> "Scaling":
        """`x` is (terms, rows)."""
        # A term that no part claims marks the rows where a control is missing.
        priors: list[tuple[str, Kind]] = [("missing", "sparse")] * len(x)
        centres, scales, levels = x.mean(axis=1), np.ones(len(x)), np.array([INTERCEPT])
        for part in parts:
            at = _indices(part.term, design, column_map)
            for index, name in zip(at, np.resize(part.groups, len(at)).tolist(), strict=True):
                priors[index] = name, part.kind
            if part.standardised:  # by two deviations, which puts a number on a par with a flag
                scales[at] = 2 * x[at].std(axis=1)
            if part.term.categories:  # so that what is zero outside one region stays so
                centres[at] = 0
            if LEVELS in part.groups:
                levels = column_map.indices([(part.term.groups[0], key) for key in regions])
        varies = np.ptp(x, axis=1) > 1e-12 * np.abs(x).max(axis=1, initial=0)
        terms, members = np.setdiff1d(np.flatnonzero(varies), levels), defaultdict(list)
        for position, index in enumerate(terms):
            members[priors[index]].append(position)
        groups = [PriorGroup(np.array(at), kind) for (_name, kind), at in members.items()]
        return cls(levels, terms, centres[terms], scales[terms], groups)

    def columns(self, x: Floats) -> Floats:
        return np.asarray((x[self.terms] - self.centres[:, None]) / self.scales[:, None])

    def coefficients(self, found: Floats, before: int, width: int) -> Floats:
        """In the data's units, as (draws, 1 + `width`), for a model with other terms `before`."""
        levels, slopes = np.split(found, [len(self.levels)], axis=1)
        slopes, seen = slopes / self.scales, self.levels != UNSEEN
        coef = np.zeros((len(found), 1 + width))
        at = np.where(self.levels == INTERCEPT, 0, 1 + before + self.levels)
        coef[:, at[seen]] = levels[:, seen] - (slopes @ self.centres)[:, None]
        coef[:, 1 + before + self.terms] = slopes
        return coef


def _indices(term: Term, design: Design, column_map: ColumnMap) -> Integers:
    groups = [column_map.groups[name] for name in term.groups] if term.categories else []
    spans = [range(group.start, group.stop) for group in groups]
    spans += [range(at.start, at.stop) for other, at in design.dense_terms if other is term]
    return np.concatenate(spans)
