"""The best spend on a surface, for a budget, a goal or a margin."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError, listing
from fitline.formatting import amount
from fitline.media.channels import are_separable
from fitline.media.limits import Bounds, Limits, banded
from fitline.media.split import Objective, best_split, scaled, separable_split
from fitline.media.surface import Surface
from fitline.messages import _
from fitline.spelling import Option

BUDGETS_TRIED = 9  # before the search for a goal closes in, since more spend may bring less
TOLERANCE = 1e-6  # of the most that may be spent


@dataclass(frozen=True, eq=False)
class Optimiser:
    """Searches a surface for the best spend, within the limits."""

    surface: Surface
    limits: Limits
    by_region: bool = False  # then each channel in each region is a part of the split

    def proportional(self, budget: float, low: Floats, high: Floats) -> Floats:
        """The budget in the proportions of current spend, as far as these ends allow."""
        return np.asarray(scaled(self._shares[None], budget, low, high)[0])

    def current_split(self, budget: float, bounds: Bounds) -> Floats:
        """What a plan is compared with. A channel that the plan holds is held here too."""
        ends = np.where(self.limits.each("is_held"), bounds[:2], self.limits.reach)
        return self.proportional(budget, *ends)

    def split(self, budget: float, bounds: Bounds) -> Floats:
        """Each channel's part of the best split."""
        ends = map(self._parts, (*bounds[:2], self._shares))
        found = self._search(lambda parts: self.surface.scores(self._cells(parts)), budget, *ends)
        spend = found.reshape(len(bounds.low), -1).sum(axis=1)
        # What rounding left beside a limit is put on it, so that the limit is named.
        return np.select(list(np.isclose(spend, bounds[:2], 1e-9, 0)), bounds[:2], spend)

    def over_regions(self, spend: Floats, level: float) -> tuple[Floats, list[str]]:
        """Each channel's spend, split where it does most, as (channels, regions).

        A channel keeps its current spread unless the gain's interval, at `level`, is above zero.
        Also gives the names of those that keep it.
        """
        surface = self.surface
        cells: Floats = surface.cells(spend[None])[0]
        kept = []
        for index, name in enumerate(surface.channels):
            moved = cells.copy()
            moved[index] = self._best_spread(cells, index)
            gain = surface.stack(np.array([moved, cells]), [name]) @ [[1], [-1]]
            if surface.model.uncertainty.band(gain, level).lower[0] > 0:
                cells = moved
            else:
                kept.append(name)
        return cells, kept

    def budget_for_goal(self, goal: float, outcome: Callable[[float], float]) -> float:
        """The least budget whose `outcome` reaches the goal."""
        from scipy.optimize import brentq

        bounds = self.limits.bounds()
        budgets = np.linspace(bounds.low.sum(), bounds.high.sum(), BUDGETS_TRIED)
        outcome = cache(outcome)  # each is a search of its own
        first = next((at for at, budget in enumerate(budgets) if outcome(budget) >= goal), None)
        if first is None:
            best = max(budgets, key=outcome)
            text = _(
                "The most that the limits allow is {most}, for a budget of {budget}, which is "
                "short of {goal}. Lower the goal, or allow more with {band} or {limits}."
            )
            if held := [channel.name for channel in self.limits.channels if channel.is_held]:
                text += " " + _(
                    "The return on {names} is in doubt, so only its limits can move it."
                )
            raise FitlineError(
                text,
                names=listing(held),
                most=amount(outcome(best)),
                budget=amount(best),
                goal=amount(goal),
                band=Option("band"),
                limits=Option("limits"),
            )
        if not first:
            return float(budgets[0])
        ends, tolerance = budgets[first - 1 : first + 1], TOLERANCE * budgets[-1]
        found = brentq(lambda budget: outcome(budget) - goal, *ends, xtol=tolerance)
        return float(min(found + tolerance, ends[1]))

    def budget_for_margin(self, margin: float, bounds: Bounds) -> float:
        """The budget whose best split leaves the most profit.

        Money that is not spent is one more part of the split, and returns exactly itself.
        """
        surface, (low, high, usual) = self.surface, map(self._parts, (*bounds[:2], self._shares))
        transformed = surface.model.design.transform
        search = best_split if transformed and not self.by_region else self._search

        def profit(parts: Floats) -> Floats:
            cells = self._cells(parts[:, :-1])
            gains = surface.expected(cells) if transformed else surface.scores(cells)
            return np.asarray(margin * gains + parts[:, -1])

        ends = np.append(low, 0), np.append(high, np.sum(high - low))
        usual = np.append(usual, usual.mean())
        return float(search(profit, float(high.sum()), *ends, usual)[:-1].sum())

    def _best_spread(self, cells: Floats, index: int) -> Floats:
        """The best split of one channel's spend over the regions, within the band."""

        def objective(tried: Floats) -> Floats:
            splits = np.repeat(cells[None], len(tried), axis=0)
            splits[:, index] = tried
            return self.surface.scores(splits, [self.surface.channels[index]])

        shares, total = self.surface.shares[index], float(cells[index].sum())
        anything = Bounds(0 * shares, total * (shares > 0), False)
        usual = self.limits.channels[index].usual * shares
        low, high, _moved = banded(total, usual, self.limits.bands[index], anything)
        return separable_split(objective, total, low, high, shares + 1e-12)

    @property
    def _shares(self) -> Floats:
        return np.maximum(self.limits.each("usual"), 1e-9 * self.limits.reach[1] + 1e-300)

    @property
    def _search(self) -> Callable[[Objective, float, Floats, Floats, Floats], Floats]:
        # A climb tries every pair of parts, which regions make too many.
        separable = self.by_region or are_separable(self.surface.model, self.surface.channels)
        return separable_split if separable else best_split

    def _parts(self, spend: Floats) -> Floats:
        """The channels' amounts as those of the split's parts, in their current spread."""
        return (spend[:, None] * (self.surface.shares + 1e-15)).ravel() if self.by_region else spend

    def _cells(self, parts: Floats) -> Floats:
        shape = -1, *self.surface.shares.shape
        return parts.reshape(shape) if self.by_region else self.surface.cells(parts)
