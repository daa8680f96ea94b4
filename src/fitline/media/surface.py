"""The expected target as a function of spend that is kept up, over some periods and regions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Factor, rewritten, time_columns
from fitline.design.function import Memory
from fitline.io.batch import Batch
from fitline.media.calendar import later
from fitline.media.channels import region_index
from fitline.media.functions import CYCLES
from fitline.media.market import market_of
from fitline.media.periods import history_of
from fitline.media.tuning import tuning_of
from fitline.model.effects import Row, batch_of, typical_row
from fitline.model.model import Model


@dataclass(frozen=True)
class Constant(Memory):
    """Holds a season or the like at one value, such as its average over some dates."""

    values: tuple[float, ...]

    def evaluate(
        self, arguments: Sequence[Floats], params: Sequence[Any], columns: Mapping[str, Any]
    ) -> Floats:
        return np.tile(self.values, (len(arguments[0]), 1))


@dataclass(frozen=True, eq=False)
class Surface:
    """A model with all but the channels held fixed.

    Spend is (splits, channels), for all the periods and regions together."""

    model: Model  # with no history, so that a date tells only the season and trend
    channels: tuple[str, ...]
    held: list[Row]  # every column's value, in each region; the channels' are replaced
    shares: Floats  # (channels, regions): how each channel's spend is spread
    periods: int
    dates: Floats  # those of the periods; empty where the season is the average one

    @classmethod
    def of(
        cls,
        model: Model,
        channels: tuple[str, ...],
        at: Row,
        periods: int,
        dates: Floats,
        dated: Collection[str] = (),
    ) -> "Surface":
        """`dates` are those of the periods, if they have any: see `planned_dates`.

        Without them, or a date in `at`, the season is the average one, but for the columns that
        will be `dated`.
        """
        held, shares = _held(model, channels, at)
        year, clock = np.empty(0), tuning_of(model).clock
        if clock:
            history = history_of(model.design)
            year = history.dates[history.dates > history.dates[-1] - 1 + history.period / 2]
            held = [row | {clock: float(dates.mean())} for row in held] if dates.size else held

        def steady(factor: Factor) -> Factor:
            name = factor.columns[0] if factor.function in CYCLES else None
            if name and name == clock and dates.size:
                average = factor.evaluate({name: dates}).mean(axis=0)
            elif not name or name in at or name in dated:
                return replace(factor, memory=None)
            elif factor.function == "season":
                average = np.zeros(len(factor.names()))
            else:
                average = factor.evaluate({name: year}).mean(axis=0)
            return replace(factor, memory=Constant(tuple(average)))

        model = _no_region_negative(model, channels) if len(held) > 1 else model
        kept_up = replace(model, design=rewritten(model.design, steady))
        return cls(kept_up, channels, held, shares, periods, dates)

    @property
    def averaged(self) -> list[str]:
        """The columns whose season is the average one."""
        factors = () if self.dates.size else self.model.design.factors
        return sorted({f.columns[0] for f in factors if isinstance(f.memory, Constant)})

    def cells(self, spend: Floats) -> Floats:
        """As (splits, channels, regions)."""
        return spend[:, :, None] * self.shares

    def rows(self, cells: Floats) -> Batch:
        """One period's row for each split and region."""
        rows = self._held_rows.take(np.tile(np.arange(len(self.held)), len(cells)))
        amounts = cells.swapaxes(0, 1).reshape(len(self.channels), -1) / self.periods
        rows.numbers |= dict(zip(self.channels, amounts, strict=True))
        return rows

    def scores(self, cells: Floats, changed: Collection[str] | None = None) -> Floats:
        """In the same order as the target; −∞ where the model's terms cannot take the spend."""
        found = self.model.uncertainty.scores(self.rows(cells), changed or self.channels)
        return np.nan_to_num(self.total(found), nan=-np.inf)

    def expected(self, cells: Floats) -> Floats:
        """The target itself, and likewise −∞."""
        found = self.model.design.restore(self.model.uncertainty.scores(self.rows(cells), None))
        return np.nan_to_num(self.total(found), nan=-np.inf)

    def stack(self, cells: Floats, changed: Collection[str] | None = None) -> Floats:
        """See `Uncertainty.stack`."""
        return self.total(self.model.uncertainty.stack(self.rows(cells), changed))

    def total(self, by_row: Floats) -> Floats:
        """Values of `rows`, added up over each split's regions and periods."""
        totals: Floats = by_row.reshape(*by_row.shape[:-1], -1, len(self.held)).sum(axis=-1)
        return self.periods * totals

    @cached_property
    def _held_rows(self) -> Batch:
        return batch_of(self.model, self.held)


def planned_dates(model: Model, at: Row, periods: int | None) -> Floats:
    """The dates of the periods that follow the data, or that start on the date in `at`."""
    clock = tuning_of(model).clock
    if not (periods and clock):
        return np.empty(0)
    history = history_of(model.design)
    start, steps = float(at.get(clock, history.dates[-1])), np.arange(periods) + (clock not in at)
    if tuning_of(model).dated:
        return later(start, history.period, steps)
    return start + history.period * steps


def _no_region_negative(model: Model, channels: tuple[str, ...]) -> Model:
    """The model with each channel's regional returns drawn together until none is negative.

    A plan would otherwise count on a gain from spending less. The draws keep their spread.
    """
    sources, region = model.column_map.sources(model.design), market_of(model.design).region
    coef, tuning = model.layout_coef, tuning_of(model)
    shift = np.zeros(len(coef))
    for name in channels:
        shared, *others = (at for at, columns in enumerate(sources) if name in columns)
        own = [at for at in others if region in sources[at]]
        if (lowest := coef[own].min(initial=0)) < -coef[shared]:
            shift[own] = coef[own] * (1 + coef[shared] / lowest)
    assert tuning.coef is not None
    tuning = replace(tuning, coef=tuning.coef - np.append(0, shift))
    return replace(model, layout_coef=coef - shift, application=tuning)


def _held(model: Model, channels: tuple[str, ...], at: Row) -> tuple[list[Row], Floats]:
    """Each region's row, and its share of each channel's current spend."""
    row, market, media = _typical(model), market_of(model.design), model.media
    if not media:
        return [row | at], np.ones((len(channels), 1))
    one = region_index(model, at.get(market.region or ""))
    regions = list(range(media.regions)) if one is None else [one]
    usual = media.usual | {channel.name: channel.current for channel in media.channels}
    rows = [row | {name: values[index] for name, values in usual.items()} for index in regions]
    if market.region:
        keys = list(market.sizes)
        rows = [row | {market.region: keys[i]} for row, i in zip(rows, regions, strict=True)]
    # A channel that has stopped would start again in proportion to the regions' sizes.
    sizes = np.array([*market.sizes.values(), 1.0])[regions]
    spend = np.maximum([usual[name] for name in channels], 0)[:, regions]
    spend = np.where(spend.any(axis=1, keepdims=True), spend, sizes)
    return [row | at for row in rows], spend / spend.sum(axis=1, keepdims=True)


def _typical(model: Model) -> Row:
    """Each column's typical value. A trend stands at its latest date."""
    row, periods = typical_row(model), time_columns(model.design.terms)
    for name, feature in model.features.items():
        is_time = feature.column.kind == "date" or name in periods
        if is_time and name not in model.design.clocks and not feature.levels:
            row[name] = np.nan if feature.high is None else feature.high
    return row
