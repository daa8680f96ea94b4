"""Which of a market's other columns may serve as controls.

A control is held fixed while spend moves. So a column that spend itself moves, such as clicks,
orders or profit, would take the channel's credit.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from fitline.arrays import Floats
from fitline.io.names import name_words
from fitline.io.schema.relations import Relation, exact_relation
from fitline.media.inputs.cells import Cells
from fitline.media.spend_columns import EXPOSURE, SPEND

OUTCOME = re.compile(
    r"\b(orders?|units|volume|transactions?|conversions?|purchases?|visit\w*|sessions?|traffic"
    r"|users|leads?|sign ?ups?|installs?|customers?|profit\w*|margin|ro[ia]s?|cp[ao]|revenue"
    r"|sales|gmv|cogs)\b|订单|销量|销售|转化|访问|访客|流量|利润|毛利|线索|营收|收入"
)
OUTSIDE = re.compile(
    r"\b(price|promo\w*|discounts?|markdown|temp\w*|rain\w*|weather|holidays?|events?|compet\w*"
    r"|rival|demand|market|category|industry|index|trends?|quer\w+|gqv|searches|interest"
    r"|search volume|organic|season\w*|stores"
    r"|distribution|population|income|cpi|gdp|unemployment|sentiment|control|lag\w*|prev\w*|last)\b"
    r"|价|促销|折扣|温|天气|节|竞|对手|需求|行业|指数|自然|门店|人口|搜索量|热度"
)
EXACT_ROWS = 2_000
SURE = 1e-3  # the chance below which the channels are taken to move a column
FEW_VALUES = 5
# Correlations with spend, after trend and season are taken out of both.
NAMESAKE, FOLLOWS, CLOSELY, ALL_BUT_EQUAL = 0.25, 0.6, 0.9, 0.98
CLEAR_T = 2.5


class Verdict(NamedTuple):
    reason: str  # "exposure", "outcome" or "derived"; "close" for one that stays
    related: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ControlCheck:
    """Of the numeric columns of the fitted rows."""

    cells: Cells
    target: str
    channels: Sequence[str]
    sizes: Floats  # by row
    smooth: Floats  # (rows, terms): the trend and season

    def verdict(self, name: str) -> Verdict | None:
        """Why this column is no ordinary control, if it is not."""
        values, words = self.cells.batch.numbers[name], name_words(name)
        known = values[np.isfinite(values)]
        outside = bool(OUTSIDE.search(words))
        if sources := self._sources(values, outside):
            one = len(sources) == 1 and sources[0] != self.target  # bought at a fixed price
            return Verdict("exposure" if one else "derived", sources)
        if len(np.unique(known)) <= FEW_VALUES or self._df < FEW_VALUES:
            return None
        own = self._unusual(values)
        links = {channel: _correlation(own, spend) for channel, spend in self._spend.items()}
        nearest = max(links, key=links.__getitem__)
        if outside:
            return Verdict("exposure", (nearest,)) if links[nearest] > ALL_BUT_EQUAL else None
        if (twin := _namesake(name, self.channels)) and links[twin] > NAMESAKE:
            # Of spend and its exposure, one explains the effect. Spend and demand each have one.
            spend = self._spend[twin]
            apart = self._adds(spend, own, twin) and self._adds(own, spend, twin)
            return Verdict("close" if apart and not EXPOSURE.search(words) else "exposure", (twin,))
        slopes: Floats = np.linalg.lstsq(self._drivers, own)[0].astype(float)
        explained = _correlation(own, self._drivers @ slopes)
        moved = self._chance(explained) < SURE and links[nearest] > 0
        if EXPOSURE.search(words) and moved and links[nearest] > NAMESAKE:
            return Verdict("exposure", (nearest,))
        with_target = abs(_correlation(own, self._target))
        if OUTCOME.search(words) and (moved or with_target > CLOSELY):
            return Verdict("outcome", (self.target,))
        if SPEND.search(words) or not moved:
            return None
        if with_target > ALL_BUT_EQUAL:
            return Verdict("outcome", (self.target,))
        if explained < FOLLOWS:
            return None
        # An exposure is spend times noise, and so varies more than spend does. Where spend is a
        # demand times noise, it is the other way round.
        varies_more = self._elasticity(values, slopes) > explained
        signs = varies_more + (not self._adds(self._spend[nearest], own, nearest))
        needed = 2 if explained < CLOSELY else 1 if explained < ALL_BUT_EQUAL else 0
        exposure = signs >= needed and known.min() >= 0
        return Verdict("exposure" if exposure else "close", (nearest,))

    def parts_of_target(self, names: Sequence[str]) -> tuple[str, ...]:
        """Those that add up to the target, as online and store sales do, or sales less returns."""
        numbers, target = self.cells.batch.numbers, self.cells.batch.numbers[self.target]
        found = _relation(target, {name: numbers[name] for name in names})
        return tuple(found.weights) if found and found.is_plain and len(found.weights) > 1 else ()

    def is_extensive(self, name: str) -> bool:
        """Whether a column grows with a region's size, as a count does and a price does not."""
        means = self._region_means(self.cells.batch.numbers[name])
        if len(means) < 2 or not (means > 0).all():
            return False
        sizes, means = np.log(self._region_means(self.sizes)), np.log(means)
        return bool(np.std(means - sizes) < np.std(means))

    @cached_property
    def _basis(self) -> Floats:
        centred = (
            self.smooth
            - np.stack([self._region_means(x) for x in self.smooth.T], 1)[self.cells.regions]
        )
        vectors, values, _right = np.linalg.svd(centred, full_matrices=False)
        return vectors[:, values > 1e-8 * values.max(initial=0)]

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

    def _region_means(self, values: Floats) -> Floats:
        known, regions = np.isfinite(values), self.cells.regions
        counts = np.maximum(np.bincount(regions, known), 1)
        return np.asarray(np.bincount(regions, np.where(known, values, 0)) / counts)

    def _unusual(self, values: Floats) -> Floats:
        """What is left once the region's size and level, the trend and the season are taken out."""
        values = values / self.sizes
        left = np.nan_to_num(
            values - self._region_means(values)[self.cells.regions], posinf=0, neginf=0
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
