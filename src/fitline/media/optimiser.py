"""The best spend on a surface, for a budget, a goal or a margin."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.formatting import amount
from fitline.media.channels import are_separable
from fitline.media.limits import Bounds, Limits, banded
from fitline.media.split import best_split, scaled, separable_split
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

    def historical(self, budget: float) -> Floats:
        """The budget in the proportions of current spend."""
        return np.asarray(scaled(self._shares[None], budget, *self.limits.reach)[0])

    def split(self, budget: float, bounds: Bounds) -> Floats:
        surface = self.surface
        search = separable_split if are_separable(surface.model, surface.channels) else best_split
        return search(
            lambda spend: surface.scores(surface.cells(spend)), budget, *bounds[:2], self._shares
        )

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

    def budget_for_goal(self, goal: float) -> float:
        """The least budget whose best split is expected to reach the goal."""
        from scipy.optimize import brentq

        bounds = self.limits.bounds()
        budgets = np.linspace(bounds.low.sum(), bounds.high.sum(), BUDGETS_TRIED)
        expected = np.array([self._expected(budget) for budget in budgets])
        if not (enough := np.flatnonzero(expected >= goal)).size:
            raise FitlineError(
                _(
                    "The most that the limits allow is {most}, for a budget of {budget}, which is "
                    "short of {goal}. Lower the goal, or allow more with {band} or {limits}."
                ),
                most=amount(expected.max()),
                budget=amount(budgets[expected.argmax()]),
                goal=amount(goal),
                band=Option("band"),
                limits=Option("limits"),
            )
        if not enough[0]:
            return float(budgets[0])
        ends, tolerance = budgets[enough[0] - 1 : enough[0] + 1], TOLERANCE * budgets[-1]
        found = brentq(lambda budget: self._expected(budget) - goal, *ends, xtol=tolerance)
        return float(min(found + tolerance, ends[1]))

    def budget_for_margin(self, margin: float) -> float:
        """The budget whose best split leaves the most profit.

        Money that is not spent is one more part of the split, and returns exactly itself.
        """
        surface, (low, high, _moved) = self.surface, self.limits.bounds()
        transformed = surface.model.design.transform
        separable = are_separable(surface.model, surface.channels)
        search = separable_split if separable and not transformed else best_split

        def profit(parts: Floats) -> Floats:
            cells = surface.cells(parts[:, :-1])
            gains = surface.expected(cells) if transformed else surface.scores(cells)
            return np.asarray(margin * gains + parts[:, -1])

        ends = np.append(low, 0), np.append(high, np.sum(high - low))
        usual = np.append(self._shares, self._shares.mean())
        return float(search(profit, float(high.sum()), *ends, usual)[:-1].sum())

    def _best_spread(self, cells: Floats, index: int) -> Floats:
        """Of one channel's spend over the regions, within the band."""

        def objective(tried: Floats) -> Floats:
            splits = np.repeat(cells[None], len(tried), axis=0)
            splits[:, index] = tried
            return self.surface.scores(splits, [self.surface.channels[index]])

        shares, total = self.surface.shares[index], float(cells[index].sum())
        anything = Bounds(0 * shares, total * (shares > 0), False)
        usual = self.limits.channels[index].usual * shares
        low, high, _moved = banded(total, usual, self.limits.band, anything)
        return separable_split(objective, total, low, high, shares + 1e-12)

    @property
    def _shares(self) -> Floats:
        return np.maximum(self.limits.each("usual"), 1e-9 * self.limits.reach[1] + 1e-300)

    def _expected(self, budget: float) -> float:
        cells = self.surface.cells(self.split(budget, self.limits.bounds())[None])
        return float(self.surface.expected(cells)[0])
