"""How far a plan may move each channel: the user's limits, the range seen, and a band."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.errors import FitlineError, listing
from fitline.formatting import amount
from fitline.media.channels import Channel
from fitline.media.split import scaled
from fitline.messages import _
from fitline.spelling import Option

BAND = 0.5  # by default a plan moves no channel by more than this share of its current spend
Limit = Literal[
    "lowest_seen", "highest_seen", "band_low", "band_high", "minimum", "maximum", "fixed", "caution"
]


class Bounds(NamedTuple):
    """The least and the most that each channel may get."""

    low: Floats
    high: Floats
    moved: bool  # whether the band had to follow the budget, being too narrow to hold it


def banded(
    budget: float | None, usual: Floats, band: Floats, outer: Bounds, is_set: Mask | None = None
) -> Bounds:
    """The band around usual spend, inside the `outer` limits. Those that were set stand as is."""
    low_set, high_set = np.zeros((2, len(usual)), bool) if is_set is None else is_set

    def around(centre: Floats, moved: bool) -> Bounds:
        reach = band * np.where(np.isinf(band), 1, centre)
        low, high = (np.clip(centre + side * reach, outer.low, outer.high) for side in (-1, 1))
        return Bounds(
            np.where(low_set, outer.low, low), np.where(high_set, outer.high, high), moved
        )

    bounds = around(usual, False)
    if budget is None or _holds(bounds, budget):
        return bounds
    shares = np.maximum(usual, 1e-9 * budget + 1e-300)
    return around(scaled(shares[None], budget, outer.low, outer.high)[0], True)


@dataclass(frozen=True)
class Limits:
    """A plan's channels with their outer limits, and the band around their current spend."""

    channels: tuple[Channel, ...]
    band: float
    is_typed: bool  # whether the band is the user's own

    def each(self, name: str) -> Floats:
        """One field of every channel."""
        return np.array([getattr(channel, name) for channel in self.channels])

    @cached_property
    def outer(self) -> Bounds:
        return Bounds(self.each("low"), self.each("high"), False)

    @cached_property
    def reach(self) -> tuple[Floats, Floats]:
        """What the limits allow, and what the data shows."""
        low, high = self.each("seen_low"), self.each("seen_high")
        return np.minimum(self.outer.low, low), np.maximum(self.outer.high, high)

    @cached_property
    def bands(self) -> Floats:
        """The band of each channel. One with a caution has none, and moves only by its limits."""
        return np.array([0.0 if channel.cautions else self.band for channel in self.channels])

    def bounds(self, budget: float | None = None) -> Bounds:
        if budget is not None and not _holds(self.outer, budget):
            raise self._unaffordable(budget)
        usual = self.each("usual")
        # A held channel gets none of a larger budget, unless the others cannot take it all.
        capped = self.outer._replace(high=np.where(self.each("is_held"), usual, self.outer.high))
        outer = capped if budget and _holds(capped, budget) else self.outer
        bounds = banded(budget, usual, self.bands, outer, self._is_set)
        # A typed band gives way only to a budget that lies outside it, and never to a limit.
        if bounds.moved and self.is_typed and abs(budget - usual.sum()) <= self.band * usual.sum():
            least, most, _moved = self.bounds()
            raise FitlineError(
                _(
                    "Your band and the channels' limits together allow a budget from {least} to "
                    "{most}. Change the budget, widen {band}, or loosen {limits}."
                ),
                least=amount(least.sum()),
                most=amount(most.sum()),
                band=Option("band"),
                limits=Option("limits"),
            )
        return bounds

    def narrowed(self, bounds: Bounds, centre: Floats, step: float) -> Bounds:
        """The bounds that lie `step` of the way from `centre`. Limits that were set stand as is."""
        ends = np.array(bounds[:2])
        low, high = np.where(self._is_set, ends, centre + step * (ends - centre))
        return Bounds(low, high, bounds.moved)

    @property
    def _is_set(self) -> Mask:
        return np.array([self.each("low_set"), self.each("high_set")], bool)

    def _unaffordable(self, budget: float) -> FitlineError:
        text = _(
            "A budget of {budget} is more than the limits can take: the most for each channel adds "
            "up to {total} ({ends}). Spend stays within the range seen. If the budget is for "
            "several weeks or months, say how many with {periods}. Or raise a limit with {limits}."
        )
        ends = self.outer.high
        if budget < self.outer.low.sum():
            text = _(
                "A budget of {budget} is less than the limits need: the least for each channel "
                "adds up to {total} ({ends}). Spend stays within the range seen unless you set "
                "limits. Raise the budget, or lower a limit with {limits}."
            )
            ends = self.outer.low
        return FitlineError(
            text,
            budget=amount(budget),
            total=amount(ends.sum()),
            ends=listing(f"{c.name} {amount(e)}" for c, e in zip(self.channels, ends, strict=True)),
            limits=Option("limits"),
            periods=Option("periods"),
        )


def _holds(bounds: Bounds, budget: float) -> bool:
    least, most = bounds.low.sum(), bounds.high.sum()
    return bool(least - 1e-9 * abs(least) <= budget <= most + 1e-9 * most)


def binding_limit(channel: Channel, spend: float, low: float, high: float) -> Limit | None:
    """The limit that holds a channel's spend back, if any does."""
    if channel.low == channel.high:
        return "fixed"
    if channel.cautions and low == spend == high:
        return "caution"
    if spend <= low and not low == high < channel.high:
        return "band_low" if low > channel.low else "minimum" if channel.low_set else "lowest_seen"
    if spend < high:
        return None
    return "band_high" if high < channel.high else "maximum" if channel.high_set else "highest_seen"
