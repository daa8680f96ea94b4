"""The best spend on a surface, for a budget, a goal or a margin."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.formatting import amount
from fitline.media.limits import Bounds, Limits, banded
from fitline.media.split import best_split, scaled, separable_split
from fitline.media.surface import Surface
from fitline.messages import _
from fitline.spelling import Option

BUDGETS_TRIED = (
    9  # before the search for the most profitable closes in, since curves may be S-shaped
)
TOLERANCE = 1e-6  # of the most that may be spent


@dataclass(frozen=True, eq=False)
class Optimiser:
    surface: Surface
    limits: Limits

    def historical(self, budget: float) -> Floats:
        """The budget in the proportions of current spend."""
        return np.asarray(scaled(self._shares[None], budget, *self.limits.reach)[0])

    def split(self, budget: float, bounds: Bounds) -> Floats:
        surface = self.surface
        search = separable_split if surface.is_separable else best_split
        return search(
            lambda spend: surface.scores(surface.cells(spend)), budget, *bounds[:2], self._shares
        )

    def over_regions(self, spend: Floats) -> Floats:
        """Each channel's spend, split where it does most, as (channels, regions)."""
        surface, cells = self.surface, self.surface.cells(spend[None])[0]
        for index, channel in enumerate(self.limits.channels):

            def objective(tried: Floats, index: int = index) -> Floats:
                splits = np.repeat(cells[None], len(tried), axis=0)
                splits[:, index] = tried
                return surface.scores(splits, [surface.channels[index]])

            shares, total = surface.shares[index], float(spend[index])
            anything = Bounds(0 * shares, total * (shares > 0), False)
            bounds = banded(total, channel.usual * shares, self.limits.band, anything)
            cells[index] = separable_split(objective, total, *bounds[:2], shares + 1e-12)
        return np.asarray(cells)

    def budget_for_goal(self, goal: float) -> float:
        """The least budget whose best split is expected to reach the goal."""
        from scipy.optimize import brentq

        budgets, expected = self._tried()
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
        """The budget whose best split leaves the most profit."""
        from scipy.optimize import minimize_scalar

        budgets, expected = self._tried()
        profits = margin * expected - budgets
        best = int(profits.argmax())
        found = minimize_scalar(
            lambda budget: budget - margin * self._expected(budget),
            bounds=budgets[[max(best - 1, 0), min(best + 1, len(budgets) - 1)]],
            options={"xatol": 100 * TOLERANCE * budgets[-1] + 1e-300},
        )
        return float(found.x if -found.fun > profits[best] else budgets[best])

    @property
    def _shares(self) -> Floats:
        return np.maximum(self.limits.each("usual"), 1e-9 * self.limits.reach[1] + 1e-300)

    def _tried(self) -> tuple[Floats, Floats]:
        bounds = self.limits.bounds()
        budgets = np.linspace(bounds.low.sum(), bounds.high.sum(), BUDGETS_TRIED)
        return budgets, np.array([self._expected(budget) for budget in budgets])

    def _expected(self, budget: float) -> float:
        cells = self.surface.cells(self.split(budget, self.limits.bounds())[None])
        rows = self.surface.uncertainty.stack(self.surface.rows(cells), draws=0)
        return float(self.surface.total(rows[0])[0])
