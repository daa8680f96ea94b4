"""`plan`: the best split of a budget, or plans compared."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.design.periods import TIMED, clocks, nested
from fitline.errors import FitlineError
from fitline.formatting import amount
from fitline.io.cells.typed import read_values
from fitline.io.names import locate
from fitline.media import advice
from fitline.media.channels import Channel, channels_of, read_spend
from fitline.media.proposals import read_plans
from fitline.media.results import Allocation, Comparison, Curve, Estimate, Limit, Outcome, Share
from fitline.media.split import best_split, scaled
from fitline.media.surface import Band, Surface
from fitline.messages import _
from fitline.model.effects import Row, plain, row_of, typical_row
from fitline.model.model import Model
from fitline.settings import Settings
from fitline.spelling import Option

CURVE_POINTS = 61
# Of a channel's range, each way. An automatic model's curve has corners to average over.
NUDGE, AUTO_NUDGE = 1e-5, 0.1


def plan(
    model: Model,
    budget: float | str | None = None,
    *,
    plans: Any = None,
    channels: Sequence[str] | None = None,
    limits: Mapping[str, Any] | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    **reading: Any,
) -> Allocation | Comparison:
    """The split of `budget` that predicts the most, or `plans` compared with the first of them.

    Spend is for one row of the data, such as a week, and is taken to be kept up. `plans` is a file,
    a table or a list of dicts. `limits` replace the range seen, as in {"tv": (0, 200), "radio":
    (None, 50), "print": 10}. `at` sets columns that are not channels, which are otherwise typical.
    """
    if (budget is None) == (plans is None):
        raise FitlineError(_("Give either a budget to split or a file of plans to compare."))
    if (limits and budget is None) or (
        any(v is not None for v in reading.values()) and plans is None
    ):
        raise FitlineError(_("Limits go with a budget, and reading options with a file of plans."))
    planner = Planner(model, channels=channels, limits=limits, at=at, level=level)
    return planner.compare(plans, **reading) if budget is None else planner.best(budget)


class Planner:
    """A model's channels, ready for many questions. The arguments are those of `plan`."""

    def __init__(
        self,
        model: Model,
        *,
        channels: Sequence[str] | None = None,
        limits: Mapping[str, Any] | None = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
    ) -> None:
        self.model, self.level = model, level
        self.channels = channels_of(model, channels, limits)
        self.names = tuple(channel.name for channel in self.channels)
        self._at = _given(model, self.names, at or {})
        self.surface = Surface.of(model, self.names, _typical(model) | self._at, self._at)
        self._low, self._high, self._usual, self._seen_low, self._seen_high = (
            np.array([getattr(channel, name) for channel in self.channels])
            for name in ("low", "high", "usual", "seen_low", "seen_high")
        )
        # What the limits allow, and what the data shows.
        self._reach = np.minimum(self._low, self._seen_low), np.maximum(self._high, self._seen_high)

    @property
    def usual_budget(self) -> float:
        return float(self._usual.sum())

    @property
    def budget_range(self) -> tuple[float, float]:
        return float(self._low.sum()), float(self._high.sum())

    def best(self, budget: float | str) -> Allocation:
        budget = self._affordable(read_spend(self.model, self.names[0], budget, _("The budget")))
        shares = np.maximum(self._usual, 1e-9 * (self._seen_high - self._seen_low))
        spend = best_split(self.surface.scores, budget, self._low, self._high, shares)
        before = scaled(shares[None], budget, *self._reach)[0]
        rows, old = self.surface.rows(np.vstack([spend, before])), self.surface.rows(before[None])
        prediction, historical = Estimate.each(self._finite(self.surface.band(self.level, rows)))
        (gain,) = Estimate.each(self.surface.band(self.level, self.surface.rows(spend[None]), old))
        parts = zip(
            self.channels, spend.tolist(), before.tolist(), self._marginal(spend), strict=True
        )
        split = {c.name: Share(s, b, m, c.low, c.high, _binding(c, s)) for c, s, b, m in parts}
        warnings = advice.split_warnings(self.surface, self.channels, split, gain)
        return Allocation(
            budget=budget,
            channels=split,
            prediction=prediction,
            historical_prediction=historical,
            gain=gain,
            **self._context(self.surface, warnings, self.names),
        )

    def compare(self, plans: Any, **reading: Any) -> Comparison:
        """Plans in a file, a table or a list of dicts, each against the first."""
        read = read_plans(self.surface, plans, Settings(**reading))
        rows, spend = read.rows, np.column_stack([read.rows.numbers[name] for name in self.names])
        surface = Surface.of(self.model, self.names, self.surface.base, [*self._at, *read.columns])
        predictions = Estimate.each(self._finite(surface.band(self.level, rows)))
        first = rows.take(np.zeros(rows.size, np.int64))
        differences = Estimate.each(surface.band(self.level, rows, first))
        outcomes = tuple(map(self._outcome, read.names, spend, predictions, differences))
        warnings = [*read.warnings, *advice.comparison_warnings(outcomes)]
        return Comparison(plans=outcomes, **self._context(surface, warnings, read.columns))

    def outcome(self, spend: Mapping[str, Any]) -> Outcome:
        """One plan against the usual spend, which a channel that is not named keeps."""
        point = self._point(spend)
        rows, usual = self.surface.rows(point[None]), self.surface.rows(self._usual[None])
        (prediction,) = Estimate.each(self._finite(self.surface.band(self.level, rows)))
        (difference,) = Estimate.each(self.surface.band(self.level, rows, usual))
        return self._outcome("", point, prediction, difference)

    def marginal_returns(self, spend: Mapping[str, Any] | None = None) -> dict[str, Estimate]:
        """What one more unit on each channel adds, at this spend or the usual."""
        return dict(zip(self.names, self._marginal(self._point(spend or {})), strict=True))

    def curves(self, spend: Mapping[str, Any] | None = None) -> list[Curve]:
        """Each channel's response, with the others at this spend or the usual."""
        point, curves = self._point(spend or {}), []
        for index, channel in enumerate(self.channels):
            ends = [*(end[index] for end in self._reach), point[index]]
            along = np.linspace(min(ends), max(ends), CURVE_POINTS)
            grid = np.tile(point, (CURVE_POINTS + 1, 1))
            grid[:-1, index] = along
            grid = grid[
                np.isfinite(self.surface.scores(grid)) | (np.arange(len(grid)) == CURVE_POINTS)
            ]
            least = self.surface.rows(np.tile(grid[0], (len(grid), 1)))
            added = self.surface.band(self.level, self.surface.rows(grid), least)
            band, now = Band(*(part[:-1] for part in added)), float(added.value[-1])
            curves.append(Curve(channel, grid[:-1, index], band, float(point[index]), now))
        return curves

    def _marginal(self, spend: Floats) -> list[Estimate]:
        step = (AUTO_NUDGE if self.model.auto else NUDGE) * (self._seen_high - self._seen_low)
        up = np.minimum(step, np.maximum(self._reach[1] - spend, 0))
        down = np.minimum(step, np.maximum(spend - self._reach[0], 0))
        more, less = (
            self.surface.rows(spend + np.diag(up)),
            self.surface.rows(spend - np.diag(down)),
        )
        band = self.surface.band(self.level, more, less).over(up + down)
        positive = self.model.settings.positive
        held = [positive is True or name in (positive or ()) for name in self.names]
        floor = np.where(held, np.minimum(band.value, 0), -np.inf)
        return Estimate.each(band._replace(lower=np.maximum(band.lower, floor)))

    def _point(self, spend: Mapping[str, Any]) -> Floats:
        fixed = channels_of(self.model, self.names, spend)
        return np.array([channel.low if channel.low_set else channel.usual for channel in fixed])

    def _outcome(self, name: str, spend: Floats, prediction: Estimate, change: Estimate) -> Outcome:
        outside = (spend < self._seen_low) | (spend > self._seen_high)
        by_name = dict(zip(self.names, spend.tolist(), strict=True))
        beyond = [self.names[index] for index in np.flatnonzero(outside)]
        return Outcome(name, by_name, float(spend.sum()), prediction, change, beyond)

    def _affordable(self, budget: float) -> float:
        least, most = self.budget_range
        if not least - 1e-9 * abs(least) <= budget <= most + 1e-9 * most:
            raise FitlineError(advice.unaffordable(budget, self.channels))
        return budget

    def _finite(self, band: Band) -> Band:
        if not np.isfinite(band.value).all():
            raise FitlineError(
                _(
                    "The model has no prediction for some of this spend, as a log has none for 0. "
                    "Keep every channel at {least} or more."
                ).format(least=amount(float(self._seen_low.max())))
            )
        return band

    def _context(
        self, surface: Surface, warnings: list[str], varied: Sequence[str]
    ) -> dict[str, Any]:
        model = self.model
        held = {name: value for name, value in surface.base.items() if name not in varied}
        return {
            "target": model.target,
            "unit": model.design.target.unit,
            "level": self.level,
            "held": {name: plain(model, name, value) for name, value in held.items()},
            "notes": tuple(advice.notes(surface, held)),
            "warnings": (*warnings, *advice.model_warnings(surface, held)),
        }


def _typical(model: Model) -> Row:
    """Each column's typical value. A trend stands at its latest date."""
    row, timed = typical_row(model), clocks(model.design)
    periods = {f.columns[-1] for f in nested(model.design.terms) if f.function in TIMED}
    for name, feature in model.features.items():
        if name in timed:
            row[name] = np.nan
        elif (feature.column.kind == "date" or name in periods) and not feature.levels:
            row[name] = np.nan if feature.high is None else feature.high
    return row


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


def _binding(channel: Channel, spend: float) -> Limit | None:
    if channel.low == channel.high:
        return "fixed"
    if spend <= channel.low:
        return "minimum" if channel.low_set else "lowest_seen"
    if spend >= channel.high:
        return "maximum" if channel.high_set else "highest_seen"
    return None
