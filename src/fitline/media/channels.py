"""A plan's channels: their current spend, the range seen, and the user's limits."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError, listing, suggestion
from fitline.io.cells.typed import read_values
from fitline.io.names import find_name
from fitline.media.market import market_of
from fitline.media.periods import history_of
from fitline.media.spend_columns import spend_columns
from fitline.messages import _
from fitline.model.model import Model
from fitline.spelling import Option

MAX_CHANNELS = 50
RELATIVE = re.compile(r"([+-]?)(\d+(?:[.,]\d+)?) ?[%％]")


@dataclass(frozen=True)
class Channel:
    """One channel's current spend, range and limits, for all a plan's regions and periods."""

    name: str
    unit: str | None
    usual: float  # current spend
    seen_low: float
    seen_high: float
    low: float  # the outer limits: the range seen, where the user set none
    high: float
    low_set: bool = False
    high_set: bool = False
    cautions: tuple[str, ...] = ()  # the checks that its return failed

    @property
    def is_held(self) -> bool:
        """Whether a plan leaves it as it is: its return is in doubt, and it has no limits."""
        return bool(self.cautions) and not (self.low_set or self.high_set)

    def has_seen(self, spend: float) -> bool:
        slack = 1e-9 * self.seen_high
        return self.seen_low - slack <= spend <= self.seen_high + slack


def channel_names(model: Model, names: Sequence[str] | str | None) -> list[str]:
    """The named channels as the model spells them, or else the columns that look like spend."""
    if model.design.absorbed:
        text = _("Plans and returns need the effects after '|' as terms. Fit again with C({name}).")
        raise FitlineError(text, name=model.design.absorbed_columns[0])
    spendable = [name for name in model.features if _is_spendable(model, name)]
    if names is None:
        chosen = [name for name in spend_columns(model) if name in spendable]
    else:
        named = (channel_named(name, spendable) for name in expanded(names, spendable))
        chosen = list(dict.fromkeys(named))
    if not 0 < len(chosen) <= MAX_CHANNELS:
        raise FitlineError(
            _(
                "Which columns are spend? Name them with {channels}: from 1 to {most}, or a "
                "pattern such as spend_*. The model has: {names}."
            ),
            most=MAX_CHANNELS,
            names=listing(spendable or model.features, MAX_CHANNELS),
            channels=Option("channels"),
        )
    if len(units := {model.features[name].column.unit for name in chosen} - {None}) > 1:
        raise FitlineError(
            _(
                "{names} are in different units ({units}), so they cannot share a budget. "
                "Name channels of one unit with {channels}."
            ),
            names=listing(chosen),
            units=listing(sorted(map(str, units))),
            channels=Option("channels"),
        )
    return chosen


def channels_of(
    model: Model,
    names: Sequence[str] | str | None,
    limits: Mapping[str, Any] | None,
    periods: int = 1,
    region: int | None = None,
) -> tuple[Channel, ...]:
    """The channels of `channel_names`, with the user's limits.

    A limit is (least, most), either of which may be None, or one amount to fix the spend.
    An amount may be relative to current spend, as "80%" and "-20%" are.
    """
    channels = {}
    cautions = {c.name: c.cautions for c in model.media.channels} if model.media else {}
    for name in channel_names(model, names):
        usual, low, high = (periods * amount for amount in _seen(model, name, region))
        unit, failed = model.features[name].column.unit, cautions.get(name, ())
        channels[name] = Channel(name, unit, usual, low, high, low, high, cautions=failed)
    for given_name, limit in (limits or {}).items():
        name = channel_named(given_name, channels)
        channels[name] = _limited(model, channels[name], limit)
    return tuple(channels.values())


def past_spend(model: Model, name: str) -> Floats:
    """A media model's spend on a channel as (regions, dates), at each region's own size."""
    sizes = list(market_of(model.design).sizes.values()) or [1.0]
    spend: Floats = history_of(model.design, name).spend * np.array(sizes)[:, None]
    return spend


def are_separable(model: Model, channels: Collection[str]) -> bool:
    """Whether each channel's effect is the same whatever the others spend."""
    return all(len({*term.columns} & {*channels}) < 2 for term in model.design.terms)


def no_regions(option: str) -> FitlineError:
    return FitlineError(_("There are no regions here. Drop {option}."), option=Option(option))


def region_index(model: Model, name: Any) -> int | None:
    """The place of the region of this name among the model's; None if no name is given."""
    if name is None:
        return None
    market = market_of(model.design)
    if not market.region:
        raise no_regions("region")
    feature, name = model.features[market.region], str(name)
    if (key := feature.column.key(name)) not in market.sizes:
        text = _("The model has no region {name!r}.").format(name=name)
        raise FitlineError(f"{text} {suggestion(name, feature.levels)}")
    return list(market.sizes).index(key)


def read_share(value: Any, option: str) -> float:
    """A number of 0 or more, which may be written as a percentage."""
    text = str(value).strip()
    try:
        share = float(text.rstrip("%％")) / (100 if text.endswith(("%", "％")) else 1)
    except ValueError:
        share = math.nan
    if not share >= 0:
        text = _("{option} needs a share such as 0.3 or 30%, not {value!r}.")
        raise FitlineError(text, option=Option(option), value=value)
    return share


def read_spend(model: Model, name: str, value: Any, what: str, now: float | None = None) -> float:
    """An amount, written as a number or as that column's cells were; `what` is for the message.

    Given what the amount is `now`, it may be a share of that or a change, as "80%" and "-20%" are.
    """
    if now is not None and (relative := RELATIVE.fullmatch(str(value).strip())):
        share = float(relative[2].replace(",", ".")) / 100
        return now * max({"": share, "+": 1 + share, "-": 1 - share}[relative[1]], 0)
    column = model.design.target if name == model.target else model.features[name].column
    column = replace(column, scale=column.scale or 1)  # among plain numbers, 0.1万 is 1,000
    try:
        spend = float(read_values([column], {name: value}).numbers[name][0])
    except FitlineError:
        spend = math.nan
    if not 0 <= spend < math.inf:
        text = _("{what} is {value!r}, but must be an amount of 0 or more.")
        raise FitlineError(text, what=what, value=value)
    return spend


def _seen(model: Model, name: str, region: int | None) -> tuple[float, float, float]:
    """A period's current, least and most spend, in one region or in all together."""
    if not model.media:
        extent = model.column_stats.extents[name]
        return extent.mean, extent.low, extent.high
    found = next(channel for channel in model.media.channels if channel.name == name)
    if region is None:
        return sum(found.current), *found.seen
    spend = past_spend(model, name)[region]
    return found.current[region], float(spend.min()), float(spend.max())


def _is_spendable(model: Model, name: str) -> bool:
    if channels := market_of(model.design).channels:  # its other columns are controls
        return name in channels
    feature = model.features[name]
    numeric = feature.column.kind == "number" and not feature.levels
    return numeric and feature.low != feature.high and name not in model.design.clocks


def expanded(names: Iterable[str] | str, known: Collection[str]) -> list[str]:
    """The names, with each pattern such as `spend_*` replaced by the known ones that it matches."""
    found = []
    for name in map(str, [names] if isinstance(names, str) else names):
        pattern = name.casefold().replace("[", "[[]")
        matches = [other for other in known if fnmatchcase(other.casefold(), pattern)]
        found += matches if matches and name not in known else [name]
    return list(dict.fromkeys(found))


def channel_named(name: str, known: Collection[str]) -> str:
    if found := find_name(str(name), known):
        return found
    message = _("{name!r} is not one of the channels.").format(name=name)
    raise FitlineError(f"{message} {suggestion(str(name), known)}")


def _limited(model: Model, channel: Channel, limit: Any) -> Channel:
    ends = limit if isinstance(limit, tuple | list) and len(limit) == 2 else (limit, limit)
    what = _("A limit for {name}").format(name=channel.name)
    low, high = (
        None if end is None else read_spend(model, channel.name, end, what, channel.usual)
        for end in ends
    )
    if low is not None and high is not None and low > high:
        text = _("The least for {name}, {low:g}, is above its most, {high:g}. Swap them.")
        raise FitlineError(text, name=channel.name, low=low, high=high)
    least = min(channel.low, math.inf if high is None else high) if low is None else low
    most = max(channel.high, least) if high is None else high
    return replace(
        channel, low=least, high=most, low_set=low is not None, high_set=high is not None
    )
