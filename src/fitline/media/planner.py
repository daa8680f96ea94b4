"""A model's channels, ready for many questions about spend."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.formatting import amount
from fitline.io.cells.typed import read_values
from fitline.io.names import locate
from fitline.media import advice
from fitline.media.channels import (
    channel_names,
    channels_of,
    no_regions,
    read_share,
    read_spend,
    region_index,
)
from fitline.media.gains import Gain
from fitline.media.limits import BAND, Bounds, Limits, binding_limit
from fitline.media.market import market_of
from fitline.media.optimiser import Optimiser
from fitline.media.proposals import read_plans
from fitline.media.records import about
from fitline.media.results import (
    Allocation,
    ChannelShare,
    PlanComparison,
    PlanOutcome,
    ResponseCurve,
    SpendMove,
)
from fitline.media.seasonal_spend import in_season
from fitline.media.surface import Surface, planned_dates
from fitline.messages import _
from fitline.methods.options import reading_from
from fitline.model.effects import Row, plain, row_of
from fitline.model.model import Model
from fitline.model.uncertainty import Band, Estimate
from fitline.spelling import Option

CURVE_POINTS = 61
MAX_PERIODS = 1_000
NUDGE = 1e-5  # of a channel's range, each way: the step over which a marginal return is taken
ROUNDING = 1e-8  # of the budget: a smaller move is none


class _Split(NamedTuple):
    """The best split of a budget, with what it is judged by."""

    budget: float
    bounds: Bounds  # within which it is the best
    totals: Floats  # (3, channels): the plan, the current split and current spend
    cells: Floats  # the same by region
    stack: Floats  # of those three
    gain: Gain
    profit: Gain | None  # against current spend, if a margin was given
    kept: list[str]  # the channels whose spread over the regions stays as it is
    step: float = 1.0  # the share of the band that was used


class Planner:
    """Answers many questions about one model's spend. The arguments are those of `fitline.plan`."""

    def __init__(
        self,
        model: Model,
        *,
        channels: Sequence[str] | None = None,
        limits: Mapping[str, Any] | None = None,
        band: float | str | None = None,
        periods: int | None = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
    ) -> None:
        if periods is not None and not (
            isinstance(periods, Integral) and 0 < periods <= MAX_PERIODS
        ):
            text = _("{option} needs a whole number from 1 to {most:,}.")
            raise FitlineError(text, option=Option("periods"), most=MAX_PERIODS)
        self.level, self.periods = level, int(periods or 1)
        self.names = tuple(channel_names(model, channels))
        self._at = _given(model, self.names, at or {})
        region = region_index(model, self._at.get(market_of(model.design).region or ""))
        dates = planned_dates(model, self._at, periods)
        self.model, self._seasonal = in_season(model, dates)
        self._channels_with = partial(
            channels_of, self.model, self.names, periods=self.periods, region=region
        )
        self.channels = self._channels_with(limits)
        self.surface = Surface.of(self.model, self.names, self._at, self.periods, dates)
        width = BAND if band is None else read_share(band, "band")
        self._limits = Limits(self.channels, width, is_typed=band is not None)
        self._usual = self._limits.each("usual")

    @property
    def usual_budget(self) -> float:
        return float(self._usual.sum())

    def best(self, budget: float | str, *, by_region: bool = False) -> Allocation:
        """The split of this budget that predicts the most."""
        budget = read_spend(self.model, self.names[0], budget, _("The budget"), self.usual_budget)
        split = self._split(self._optimiser(by_region), self._limits.bounds(budget), budget)
        return self._allocation(split, by_region)

    def for_goal(self, goal: float | str, *, by_region: bool = False) -> Allocation:
        """The best split of the least budget that is expected to reach this much of the target."""
        now = float(self.surface.expected(self.surface.cells(self._usual[None]))[0])
        is_share = self.model.design.target.unit == "%"  # then 12% is an amount
        goal = read_spend(
            self.model, self.model.target, goal, _("The goal"), None if is_share else now
        )
        optimiser = self._optimiser(by_region)
        split = partial(self._split, optimiser, self._limits.bounds())
        budget = optimiser.budget_for_goal(goal, lambda budget: split(budget).stack[0, 0])
        return self._allocation(split(budget), by_region, goal=goal)

    def for_margin(self, margin: float | str, *, by_region: bool = False) -> Allocation:
        """The best split of the budget at which one more unit no longer pays for itself."""
        if not 0 < (margin := read_share(margin, "margin")) < math.inf:
            raise FitlineError(_("{option} needs a number above 0."), option=Option("margin"))
        split = self._split(
            self._optimiser(by_region), self._limits.bounds(), self.usual_budget, margin
        )
        return self._allocation(split, by_region, margin=margin)

    def compare(self, plans: Any, **reading: Any) -> PlanComparison:
        """Plans in a file, a table or a list of dicts, each against the first."""
        read = read_plans(self.surface, plans, reading_from(reading))
        dates = self.surface.dates  # without them, a plan's own date tells its season
        surface = Surface.of(self.model, self.names, self._at, self.periods, dates, read.columns)
        stack = self._finite(surface.total(surface.model.uncertainty.stack(read.rows)))
        predictions, differences = self._each(stack), self._each(stack - stack[:, :1])
        outcomes = tuple(map(self._outcome, read.names, read.spend, predictions, differences))
        warnings = [*read.warnings, *advice.comparison_warnings(outcomes)]
        return PlanComparison(plans=outcomes, **self._context(surface, warnings, read.columns))

    def outcome(self, spend: Mapping[str, Any]) -> PlanOutcome:
        """One plan against current spend, which a channel that is not named keeps."""
        point = self._point(spend)
        stack = self._finite(
            self.surface.stack(self.surface.cells(np.vstack([point, self._usual])))
        )
        return self._outcome("", point, *self._each(stack @ [[1, 1], [0, -1]]))

    def marginal_returns(self, spend: Mapping[str, Any] | None = None) -> dict[str, Estimate]:
        """What one more unit on each channel adds, at this spend or the current."""
        cells = self.surface.cells(self._point(spend or {})[None])[0]
        return dict(zip(self.names, self._marginal(cells), strict=True))

    def curves(self, spend: Mapping[str, Any] | None = None) -> list[ResponseCurve]:
        """Each channel's response, with the others at this spend or the current."""
        surface, point, curves = self.surface, self._point(spend or {}), []
        for index, channel in enumerate(self.channels):
            ends = [*(end[index] for end in self._limits.reach), point[index]]
            along = np.linspace(min(ends + [0] * bool(self.model.media)), max(ends), CURVE_POINTS)
            grid = np.tile(point, (CURVE_POINTS + 1, 1))
            grid[:-1, index] = along
            usable = np.isfinite(surface.scores(surface.cells(grid)))
            grid = grid[np.append(usable[:-1], True)]
            stack = surface.stack(surface.cells(grid), [channel.name])
            added = surface.model.uncertainty.band(stack - stack[:, :1], self.level)
            band, now = Band(*(part[:-1] for part in added)), float(added.value[-1])
            curves.append(ResponseCurve(channel, grid[:-1, index], band, float(point[index]), now))
        return curves

    def _optimiser(self, by_region: bool) -> Optimiser:
        """It searches the regions one by one only if the data shows that they differ."""
        if by_region and len(self.surface.held) < 2:
            raise no_regions("by_region")
        optimiser = Optimiser(self.surface, self._limits)
        differ = by_region and optimiser.over_regions(self._usual, self.level)[1] != [*self.names]
        return replace(optimiser, by_region=differ)

    def _split(
        self, optimiser: Optimiser, bounds: Bounds, budget: float, margin: float = 0
    ) -> _Split:
        """The best split. If its gain is not sure, the best within a part of the default band.

        With a `margin`, the budget is free to move from the one given, and the gain is the profit.
        """
        whole = self._best_within(optimiser, bounds, budget, margin)
        step = (whole.profit or whole.gain).step
        if step == 1 or self._limits.is_typed or not self.model.media:
            return whole
        near = self._limits.narrowed(bounds, optimiser.proportional(budget, *bounds[:2]), step)
        if np.allclose(whole.totals[0], whole.totals[0].clip(near.low, near.high)):
            return whole
        return self._best_within(optimiser, near, budget, margin)._replace(step=step)

    def _best_within(
        self, optimiser: Optimiser, bounds: Bounds, budget: float, margin: float
    ) -> _Split:
        if margin:
            budget = optimiser.budget_for_margin(margin, bounds)
        spend, before = optimiser.split(budget, bounds), optimiser.current_split(budget, bounds)
        totals = np.vstack([spend, before, self._usual])
        cells = self.surface.cells(totals)
        kept = list(self.names)
        if optimiser.by_region:
            cells[0], kept = optimiser.over_regions(spend, self.level)
        stack = self._finite(self.surface.stack(cells))
        moved = (np.abs(cells[0] - cells[1]) > ROUNDING * budget).any(axis=1)
        if not moved.any():
            stack[:, 0] = stack[:, 1]
        choices = int(np.sum(bounds.low < bounds.high)) * (1 + optimiser.by_region)
        gain, profit = Gain.of(self.model, stack[:, 0] - stack[:, 1], choices - 1, self.level), None
        if any(channel.cautions for channel in compress(self.channels, moved)):
            gain = gain._replace(sure=False)
        if margin:
            profit = Gain.of(
                self.model,
                margin * (stack[:, 0] - stack[:, 2]),
                choices,
                self.level,
                budget - self.usual_budget,
            )
        return _Split(budget, bounds, totals, cells, stack, gain, profit, kept)

    def _allocation(self, best: _Split, by_region: bool, **asked: Any) -> Allocation:
        surface, bounds, cells = self.surface, self._limits.bounds(best.budget), best.cells
        prediction, historical, current = self._each(best.stack)
        parts = (*best.totals, bounds.low, bounds.high)
        limits = map(binding_limit, self.channels, best.totals[0], *best.bounds[:2])
        columns = zip(*(p.tolist() for p in parts), self._marginal(cells[0]), limits, strict=True)
        split = {
            name: ChannelShare(*found) for name, found in zip(self.names, columns, strict=True)
        }
        found = Allocation(
            budget=best.budget,
            channels=split,
            prediction=prediction,
            historical_prediction=historical,
            current_prediction=current,
            gain=best.gain.estimate,
            chance_of_gain=best.gain.chance,
            sure=best.gain.sure,
            profit=best.profit.estimate if best.profit else None,
            step=best.step,
            band=self._limits.band if self._limits.band < math.inf else None,
            regions=self._by_region(cells) if by_region else None,
            **asked,
            **self._context(surface, [], self.names),
        )
        notes = advice.split_notes(
            self.model, found, self.channels, bounds, best.kept if by_region else []
        )
        text = _("Spend on {names} is seasonal, so current spend is that at this time of year.")
        notes += about(self._seasonal, text)
        warnings = [*advice.split_warnings(surface, found, self.channels), *found.warnings]
        return replace(found, remarks=(*found.remarks, *notes), warnings=tuple(warnings))

    def _by_region(self, cells: Floats) -> dict[str, dict[str, SpendMove]]:
        region = str(market_of(self.model.design).region)
        return {
            str(plain(self.model, region, row[region])): {
                name: SpendMove(*cells[:, channel, index].tolist())
                for channel, name in enumerate(self.names)
            }
            for index, row in enumerate(self.surface.held)
        }

    def _marginal(self, cells: Floats) -> list[Estimate]:
        """What one more unit adds on each channel. No step leaves the range that is known."""
        slopes = []
        for index, spend in enumerate(cells.sum(axis=1)):
            least, most = (ends[index] for ends in self._limits.reach)
            step = NUDGE * (most - least or most)
            ends = np.array([spend + step, spend - step])
            ends = ends.clip(min(least, spend), max(most, least + step, spend))
            moved = np.array([cells, cells])
            moved[:, index] += np.outer(ends - spend, self.surface.shares[index])
            slopes.append(self.surface.stack(moved, [self.names[index]]) @ [1, -1] / np.ptp(ends))
        return self._each(np.column_stack(slopes))

    def _each(self, stack: Floats) -> list[Estimate]:
        return self.surface.model.uncertainty.estimates(stack, self.level)

    def _point(self, spend: Mapping[str, Any]) -> Floats:
        fixed = self._channels_with(spend)
        return np.array([channel.low if channel.low_set else channel.usual for channel in fixed])

    def _outcome(
        self, name: str, spend: Floats, prediction: Estimate, change: Estimate
    ) -> PlanOutcome:
        by_name = dict(zip(self.names, spend.tolist(), strict=True))
        beyond = [c.name for c in self.channels if not c.has_seen(by_name[c.name])]
        return PlanOutcome(name, by_name, float(spend.sum()), prediction, change, beyond)

    def _finite(self, stack: Floats) -> Floats:
        if not np.isfinite(stack[0]).all():
            text = _(
                "The model has no prediction for some of this spend, as a log has none for 0. "
                "Keep every channel at {least} or more."
            )
            raise FitlineError(text, least=amount(self._limits.each("seen_low").max()))
        return stack

    def _context(
        self, surface: Surface, warnings: list[str], varied: Sequence[str]
    ) -> dict[str, Any]:
        model, first = self.model, surface.held[0]
        # What differs between regions is not listed: each region keeps its own.
        same = (name for name in first if len({str(row[name]) for row in surface.held}) == 1)
        held = {name: first[name] for name in same if name not in varied}
        return {
            "target": model.target,
            "unit": model.design.target.unit,
            "level": self.level,
            "periods": self.periods,
            "held": {name: plain(model, name, value) for name, value in held.items()},
            "remarks": tuple(advice.notes(surface, held, self._at)),
            "warnings": (*warnings, *advice.model_warnings(surface, held)),
        }


def _given(model: Model, channels: tuple[str, ...], at: Mapping[str, Any]) -> Row:
    if not at:
        return {}
    given = [column.name for column in model.design.columns if locate(column, at)]
    if clash := [name for name in given if name in channels]:
        raise FitlineError(
            _("{name} is a channel. To fix its spend, use {limit}."),
            name=clash[0],
            limit=Option("limits"),
        )
    absent = {name: None for name in model.features if name not in given}
    read = row_of(model, read_values(model.design.columns, {**at, **absent}), 0)
    return {name: read[name] for name in given}
