"""The role of each column of a market that is not the target, a channel, the time or the region.

A control is held fixed while spend moves. So a column that spend itself moves, such as clicks,
orders or profit, would take the channel's credit, and is no control.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.special import fdtrc

from fitline.arrays import Floats
from fitline.io.batch import Column
from fitline.io.names import name_words
from fitline.io.schema.relations import Relation, exact_relation
from fitline.io.schema.roles import GUESSED, NAMED
from fitline.media.estimator.baseline import smooth_columns
from fitline.media.inputs.cells import MarketCells
from fitline.media.vocabulary import EXPOSURE, OUTCOME, OUTSIDE, SPEND, says

if TYPE_CHECKING:
    from fitline.media.inputs.table import MarketTable

EXACT_ROWS = 2_000  # in which an exact relation is sought
SURE = 1e-3  # the chance below which the channels are taken to move a column
FEW_VALUES = 5  # a column with no more is a flag or a grade, which spend does not move
CLEAR_T = 2.5  # standard errors, from which a column has an effect of its own
# Correlations with spend or the target, after trend and season are taken out of both.
NAMESAKE = 0.25  # enough for a column whose name points to a channel
FOLLOWS = 0.6  # below it, a column of any other name is an ordinary control
CLOSELY = 0.9  # from it, one more sign is enough
ALL_BUT_EQUAL = 0.98  # from it, no more is needed
COUNTER = 0.9999  # with the date itself. Months differ in length, so their count is not quite 1


def with_roles(market: "MarketTable", exposures: dict[str, str]) -> "MarketTable":
    """The market whose other columns are each a control, an exposure or left out.

    `exposures` are those that the user declared, with their channels. A control that the user
    named stands, with a warning if it looks like an exposure.
    """
    schema, close, extensive = market.schema, {}, []
    for name, channel in exposures.items():
        schema = schema.with_roles({name: "exposure"}, NAMED, (channel,))
    known = np.isfinite(market.cells.batch.numbers[market.target]) & ~market.uncovered
    cells, sizes = market.cells.take(known), market.cells.sizes(market.target, known)
    numbers = [column.name for column in market.controls if column.kind == "number"]
    check = ControlCheck(cells, market.target, market.channels, numbers, sizes[cells.regions])
    for column in market.controls:
        name, named = column.name, schema[column.name].reason == NAMED
        reason, related = check.verdict(column, named) or ("", ())
        if reason == "close" or (reason == "exposure" and named):
            close[name] = related[0]
        elif reason == "exposure":
            schema = schema.with_roles({name: "exposure"}, GUESSED, related)
            exposures[name] = related[0]
        elif reason in ("mixed", "regional") or (reason and not named):
            schema = schema.with_roles({name: "left_out"}, reason, related)
        if name in numbers and schema[name].role == "feature" and check.is_extensive(name):
            extensive.append(name)
    regional = market.channels if cells.shape[0] > 1 else []
    national = tuple(name for name in regional if cells.is_constant(name, within=cells.periods))
    reading = replace(market.reading, exposures=exposures, close=close, national=national)
    return replace(market, schema=schema, reading=reading, extensive=tuple(extensive))


class ControlVerdict(NamedTuple):
    """Why a column is no ordinary control."""

    reason: str  # as the schema names it; "close" for one that stays, with a warning
    related: tuple[str, ...] = ()  # the columns that make it so


@dataclass(frozen=True, eq=False)
class ControlCheck:
    """Judges the columns of a market's fitted rows by their names and how they move with spend."""

    cells: MarketCells
    target: str
    channels: Sequence[str]
    numbers: Sequence[str]  # the numeric columns that might be controls
    sizes: Floats  # by row

    def verdict(self, column: Column, named: bool) -> ControlVerdict | None:
        """Why this column is no ordinary control, if it is not."""
        cells, name = self.cells, column.name
        if column.tag and not named:  # a plain model of one column would keep its row numbers
            return ControlVerdict(column.tag)
        if name in cells.mixed:
            return ControlVerdict("mixed")
        if cells.region and cells.is_constant(name, within=cells.regions):
            return ControlVerdict("regional", (cells.region,))
        if cells.clock and (column.kind == "date" or self._counts_time(name)):
            return ControlVerdict("duplicate", (cells.clock.name,))
        if name in self._parts_of_target:
            return ControlVerdict("outcome", (self.target,))
        return self._number_verdict(name) if name in self.numbers else None

    def _counts_time(self, name: str) -> bool:
        """Whether a column rises evenly with the date, and so only repeats the trend."""
        if name not in self.numbers:
            return False
        values, dates = self.cells.batch.numbers[name], self.cells.dates[self.cells.periods]
        return abs(_correlation(values - values.mean(), dates - dates.mean())) > COUNTER

    def _number_verdict(self, name: str) -> ControlVerdict | None:
        """Whether spend makes or moves this column. docs/media.md has the rules as a table."""
        values = self.cells.batch.numbers[name]
        known = values[np.isfinite(values)]
        outside = says(name, OUTSIDE)
        if sources := self._sources(values, outside):
            one = len(sources) == 1 and sources[0] != self.target  # bought at a fixed price
            return ControlVerdict("exposure" if one else "derived", sources)
        if len(np.unique(known)) <= FEW_VALUES or self._df < FEW_VALUES:
            return None
        own = self._unusual(values)
        links = {channel: _correlation(own, spend) for channel, spend in self._spend.items()}
        nearest = max(links, key=links.__getitem__)
        if outside:
            return (
                ControlVerdict("exposure", (nearest,)) if links[nearest] > ALL_BUT_EQUAL else None
            )
        if (twin := _namesake(name, self.channels)) and links[twin] > NAMESAKE:
            # Of spend and its exposure, one explains the effect. Spend and demand each have one.
            spend = self._spend[twin]
            apart = self._adds(spend, own, twin) and self._adds(own, spend, twin)
            return ControlVerdict(
                "close" if apart and not says(name, EXPOSURE) else "exposure", (twin,)
            )
        slopes: Floats = np.linalg.lstsq(self._drivers, own)[0].astype(float)
        explained = _correlation(own, self._drivers @ slopes)
        moved = self._chance(explained) < SURE and links[nearest] > 0
        if says(name, EXPOSURE) and moved and links[nearest] > NAMESAKE:
            return ControlVerdict("exposure", (nearest,))
        with_target = abs(_correlation(own, self._target))
        if says(name, OUTCOME) and (moved or with_target > CLOSELY):
            return ControlVerdict("outcome", (self.target,))
        if says(name, SPEND) or not moved:
            return None
        if with_target > ALL_BUT_EQUAL:
            return ControlVerdict("outcome", (self.target,))
        if explained < FOLLOWS:
            return None
        # An exposure is spend times noise, and so varies more than spend does. Where spend is a
        # demand times noise, it is the other way round.
        varies_more = self._elasticity(values, slopes) > explained
        signs = varies_more + (not self._adds(self._spend[nearest], own, nearest))
        needed = 2 if explained < CLOSELY else 1 if explained < ALL_BUT_EQUAL else 0
        exposure = signs >= needed and known.min() >= 0
        return ControlVerdict("exposure" if exposure else "close", (nearest,))

    @cached_property
    def _parts_of_target(self) -> tuple[str, ...]:
        """The columns that add up to the target, as online and store sales do."""
        numbers, target = self.cells.batch.numbers, self.cells.batch.numbers[self.target]
        found = _relation(target, {name: numbers[name] for name in self.numbers})
        return tuple(found.weights) if found and found.is_plain and len(found.weights) > 1 else ()

    def is_extensive(self, name: str) -> bool:
        """Whether a column grows with a region's size, as a count does and a price does not."""
        means = self.cells.region_means(self.cells.batch.numbers[name])
        if len(means) < 2 or not (means > 0).all():
            return False
        sizes, means = np.log(self.cells.region_means(self.sizes)), np.log(means)
        return bool(np.std(means - sizes) < np.std(means))

    @cached_property
    def _basis(self) -> Floats:
        """The trend and the season within each region, as orthonormal columns."""
        cells = self.cells
        smooth = smooth_columns(cells, cells.dates[np.unique(cells.periods)])[cells.periods].T
        centred = [x - cells.region_means(x)[cells.regions] for x in smooth]
        return np.asarray(orth(np.transpose(centred), 1e-8))

    @cached_property
    def _df(self) -> int:
        return len(self.sizes) - len(self._basis.T) - self.cells.shape[0] - len(self._drivers.T)

    @cached_property
    def _amounts(self) -> Mapping[str, Floats]:
        return {name: np.nan_to_num(self.cells.batch.numbers[name]) for name in self.channels}

    @cached_property
    def _spend(self) -> Mapping[str, Floats]:
        return {name: self._unusual(values) for name, values in self._amounts.items()}

    @cached_property
    def _target(self) -> Floats:
        return self._unusual(self.cells.batch.numbers[self.target])

    @cached_property
    def _drivers(self) -> Floats:
        """Each channel's spend, then that of the row before."""
        now = np.column_stack(list(self._spend.values()))
        return np.hstack([now, np.roll(now, 1, axis=0)]) if self.cells.clock else now

    def _unusual(self, values: Floats) -> Floats:
        """What is left once the region's size and level, the trend and the season are taken out."""
        values = values / self.sizes
        left = np.nan_to_num(
            values - self.cells.region_means(values)[self.cells.regions], posinf=0, neginf=0
        )
        return np.asarray(left - self._basis @ (left @ self._basis))

    def _sources(self, values: Floats, outside: bool) -> tuple[str, ...]:
        """What a total, a profit or a ratio such as ROI was worked out from."""
        spend = dict(self._amounts)
        if found := _relation(values, spend):
            return tuple(found.weights)
        if outside:  # a price that, with the spend, explains the target exactly is still a price
            return ()
        parts = {self.target: self.cells.batch.numbers[self.target]} | spend
        divisors = [
            ((), 1),
            (tuple(spend), sum(spend.values())),
            *(((n,), x) for n, x in parts.items()),
        ]
        with np.errstate(all="ignore"):
            for names, divisor in divisors:
                if found := _relation(values, {name: x / divisor for name, x in parts.items()}):
                    return tuple(name for name in parts if name in (*found.weights, *names))
        return ()

    def _chance(self, correlation: float) -> float:
        """That unrelated spend would explain this much of a column: the F test."""
        count, share = self._drivers.shape[1], min(correlation**2, 1 - 1e-12)
        return float(fdtrc(count, self._df, share / count / (1 - share) * self._df))

    def _elasticity(self, values: Floats, slopes: Floats) -> float:
        """The share of a column that would go, were there no spend."""
        means = np.resize([np.mean(x / self.sizes) for x in self._amounts.values()], len(slopes))
        return float(slopes @ means / (np.nanmean(values / self.sizes) or np.inf))

    def _adds(self, tried: Floats, given: Floats, channel: str) -> bool:
        """Whether `tried` clearly moves the target, beside `given` and all but this channel."""
        others = np.column_stack([given, *(x for n, x in self._spend.items() if n != channel)])
        both = np.column_stack([tried, self._target])
        tried, target = (both - others @ np.linalg.lstsq(others, both)[0]).T
        return bool(abs(_correlation(tried, target)) * self._df**0.5 >= CLEAR_T)


def _correlation(first: Floats, second: Floats) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))


def _namesake(name: str, channels: Sequence[str]) -> str | None:
    """The channel whose own part of its name this column has too, as `tv_grps` has `tv_spend`'s."""
    words = [set(_stems(channel)) for channel in channels]
    shared = set.intersection(*words) if len(words) > 1 else set()
    mine, text = set(_stems(name)), name_words(name)
    matches = [
        (len(own), channel)
        for channel, every in zip(channels, words, strict=True)
        if (own := every - shared)
        and all(w in mine or (not w.isascii() and w in text) for w in own)
    ]
    return max(matches)[1] if matches and not SPEND.search(text) else None


def _stems(name: str) -> list[str]:
    return SPEND.sub(" ", name_words(name)).split()


def _relation(whole: Floats, parts: Mapping[str, Floats]) -> Relation | None:
    # A flag for the one week of a campaign follows from its spend, and is not worked out from it.
    if len(np.unique(whole)) <= FEW_VALUES:
        return None
    return exact_relation(whole[:EXACT_ROWS], {name: x[:EXACT_ROWS] for name, x in parts.items()})
