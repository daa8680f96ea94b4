"""What follows from a panel's levels and clusters alone: singletons, nesting and leverage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.design.absorbed import LevelIndex
from fitline.inference.effect_leverage import EffectLeverage, ExactLeverage
from fitline.solvers.absorbing import Absorber
from fitline.solvers.level_graph import is_nested, rank_bound, singletons
from fitline.stats.arithmetic import or_one
from fitline.stats.levels import adding


@dataclass(frozen=True, eq=False)
class Panel:
    """The cells of a fit with absorbed effects: rows with the same levels and clusters."""

    sets: Sequence[LevelIndex]  # the largest first
    codes: Integers  # (sets and other ways of clustering, cells)
    sums: Floats  # each cell's rows, and its weight
    ways: list[int]  # the rows of `codes` that hold clusters

    @cached_property
    def levels(self) -> list[Integers]:
        return list(self.codes[: len(self.sets)])

    @cached_property
    def counts(self) -> list[Floats]:
        return self._by_level(self.sums[0])

    @cached_property
    def absorber(self) -> Absorber:
        weights = self.sums[1]
        return Absorber(self.levels, weights, self._by_level(weights))

    @cached_property
    def singletons(self) -> Mask:
        return singletons(self.levels, self.counts)

    @cached_property
    def lone(self) -> list[Mask]:
        """For each set, the levels that have only singletons."""
        cells = np.flatnonzero(self.singletons)
        pairs = zip(self.levels, self.counts, strict=True)
        return [np.bincount(codes[cells], minlength=len(n)) == n for codes, n in pairs]

    @cached_property
    def nested(self) -> list[list[Integers]]:
        """For each way of clustering, the sets whose levels each lie in one cluster."""
        codes = list(self.codes.compress(~self.singletons, axis=1))
        sets = codes[: len(self.sets)]
        return [[levels for levels in sets if is_nested(levels, codes[way])] for way in self.ways]

    def cost(self, rank: int) -> int:
        """The degrees of freedom that robust errors lose to the effects, singletons aside.

        Effects that are nested in clusters cost one in all, for the constant.
        """
        nested = list({id(levels): levels for way in self.nested for levels in way}.values())
        rank -= int(self.singletons.sum())
        return max(rank - rank_bound(nested), 0) + 1 if nested else rank

    @cached_property
    def leverage(self) -> EffectLeverage:
        from scipy.sparse import diags_array

        absorber = self.absorber
        leverage = EffectLeverage(
            1 / absorber.totals[0],
            tuple(absorber.partners),
            tuple(absorber.groups),
            tuple(absorber.inverse_diagonal[span] for span in absorber.spans),
        )
        if not absorber.size or absorber.factor is None:
            return leverage
        shares = diags_array(leverage.own) @ absorber.all_links
        exact = ExactLeverage(absorber.factor, shares.data, shares.indices, shares.indptr)
        return replace(leverage, exact=exact)

    def centred(
        self, effects: list[Floats], weights: Sequence[Floats]
    ) -> tuple[Floats, list[Floats]]:
        """Effects with the same sums, each set's with mean zero, and the constant taken from them.

        What a connected group has in common goes to the smaller set. So a new person at a known
        firm counts as an average one of that firm's group.
        """
        absorber, (first, *later) = self.absorber, effects
        for index in reversed(range(len(later))):
            groups = absorber.groups[index]
            members = groups[absorber.partners[index]]
            summing = adding(members, groups.max() + 1, weights[0])
            shift = summing @ first / or_one(summing.sum(axis=1))[:, None]
            first, later[index] = first - shift[members], later[index] + shift[groups]
        means = [w @ e / or_one(w.sum()) for w, e in zip(weights, [first, *later], strict=True)]
        return np.sum(means, axis=0), [e - m for e, m in zip([first, *later], means, strict=True)]

    def _by_level(self, values: Floats) -> list[Floats]:
        return [np.asarray(np.bincount(codes, values), float) for codes in self.levels]
