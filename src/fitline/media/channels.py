"""Which of a model's columns are spend, and how far each may go."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fitline.design.hyperparameters import TUNABLE
from fitline.design.periods import carriers, clocks, nested
from fitline.errors import FitlineError, listing, suggestion
from fitline.io.cells.typed import read_values
from fitline.io.names import find_name, name_words
from fitline.messages import _
from fitline.model.feature import Feature
from fitline.model.model import Model
from fitline.spelling import Option

MAX_CHANNELS = 50
# Numbers that move sales, but that no budget buys.
NOT_SPEND = re.compile(
    r"\b(price|temp(erature)?|rain(fall)?|weather|holidays?|day|week|month|quarter|year|period|t"
    r"|trend|season|compet\w*|rate|index|pct|percent|share|stores|distribution|population|income"
    r"|cpi|gdp|unemployment|impressions|clicks|views|visits|grps?"
    r"|totals?|sum|ro[ia]s?|profits?|margins?|revenue|sales|orders?|conversions?|cp[acm]|ctr"
    r"|area|\w*rooms?|size|age|floors?|lat\w*|lon|long\w*)\b"
    r"|价|温|天气|节假|假日|周次|月份|季度|年份|竞|率|指数|门店|人口|曝光|点击|面积|房|楼|合计|总计|利润"
)
SPEND = re.compile(r"\b(spend\w*|costs?|budget|ads?|advert\w*)\b|费|预算|投放|投入|广告")
DERIVED = re.compile(r"\b(totals?|sum|all|overall|ro[ia]s?|profits?|per|cp[acm])\b|合计|总|利润")
RESULT = re.compile(r"\b(impressions?|clicks?|margins?|revenue|sales|orders?|ctr)\b|曝光|点击|销")
RELATIVE = re.compile(r"([+-]?)(\d+(?:[.,]\d+)?) ?[%％]")
RIVAL = re.compile(r"\bcompet|竞品|竞争|对手")


@dataclass(frozen=True)
class Channel:
    """Spend is for all the regions and periods of a plan: by default, one row of the data."""

    name: str
    unit: str | None
    usual: float  # current spend
    seen_low: float
    seen_high: float
    low: float  # the outer limits: the range seen, where the user set none
    high: float
    low_set: bool = False
    high_set: bool = False

    def has_seen(self, spend: float) -> bool:
        slack = 1e-9 * self.seen_high
        return self.seen_low - slack <= spend <= self.seen_high + slack


def channels_of(
    model: Model,
    names: Sequence[str] | str | None,
    limits: Mapping[str, Any] | None,
    periods: int = 1,
    region: int | None = None,
) -> tuple[Channel, ...]:
    """A limit is (least, most), either of which may be None, or one amount to fix the spend.

    An amount may be relative to current spend, as "80%" and "-20%" are.
    """
    if model.absorbed:
        text = _("Plans and returns need the effects after '|' as terms. Fit again with C({name}).")
        raise FitlineError(text, name=model.design.absorbed_columns[0])
    spendable = {name: f for name, f in model.features.items() if _is_spendable(model, f)}
    if names is None:
        chosen = _default_names(model, spendable)
    else:
        given = [names] if isinstance(names, str) else names
        chosen = list(dict.fromkeys(_channel_named(name, spendable) for name in given))
    if not 0 < len(chosen) <= MAX_CHANNELS:
        raise FitlineError(
            _(
                "A plan needs from 1 to {most} channels, and {count} of the model's columns "
                "count as spend. Name them with {channels}. The model has: {names}."
            ),
            most=MAX_CHANNELS,
            count=len(chosen),
            names=listing(model.features),
            channels=Option("channels"),
        )
    if len(units := {spendable[name].column.unit for name in chosen} - {None}) > 1:
        raise FitlineError(
            _(
                "{names} are in different units ({units}), so they cannot share a budget. "
                "Name channels of one unit with {channels}."
            ),
            names=listing(chosen),
            units=listing(sorted(map(str, units))),
            channels=Option("channels"),
        )
    channels = {}
    for name in chosen:
        usual, low, high = (periods * amount for amount in _seen(model, name, region))
        channels[name] = Channel(name, spendable[name].column.unit, usual, low, high, low, high)
    for given_name, limit in (limits or {}).items():
        name = _channel_named(given_name, channels)
        channels[name] = _limited(model, channels[name], limit)
    return tuple(channels.values())


def offered_channels(model: Model) -> list[str]:
    """The model's columns that could be spend: no flag, total, ratio, exposure or outcome."""
    totals, clock = _totals(model), model.tuning.clock if model.tuning else None
    own = model.design.market.channels if model.design.market else ()
    return [
        name
        for name, feature in model.features.items()
        if name in own
        or (
            _is_amount(feature)
            and name not in (*totals, clock, *clocks(model.design))
            and not (
                DERIVED.search(words := name_words(name))
                or (RESULT.search(words) and not SPEND.search(words))
            )
        )
    ]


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


def read_spend(model: Model, name: str, value: Any, what: str) -> float:
    """An amount, written as a number or as that column's cells were; `what` is for the message."""
    column = model.design.target if name == model.target else model.features[name].column
    try:
        spend = float(read_values([column], {name: value}).numbers[name][0])
    except FitlineError:
        spend = math.nan
    if not 0 <= spend < math.inf:
        raise FitlineError(
            _("{what} is {value!r}, but must be an amount of 0 or more.").format(
                what=what, value=value
            )
        )
    return spend


def _seen(model: Model, name: str, region: int | None) -> tuple[float, float, float]:
    """A period's current, least and most spend, in one region or in all together."""
    if not model.media:
        extent = model.column_stats.extents[name]
        return extent.mean, extent.low, extent.high
    found = next(channel for channel in model.media.channels if channel.name == name)
    if region is None:
        return sum(found.current), *found.seen
    history = next(f.history for f in carriers(model.design) if f.columns[0] == name)
    assert history and model.design.market
    spend = history.spend[region] * list(model.design.market.sizes.values())[region]
    return found.current[region], float(spend.min()), float(spend.max())


def _is_spendable(model: Model, feature: Feature) -> bool:
    if model.design.market:  # its other columns have no carry-over or curve, and are controls
        return feature.name in model.design.market.channels
    numeric = feature.column.kind == "number" and not feature.levels
    return numeric and feature.low != feature.high and feature.name not in clocks(model.design)


def _is_amount(feature: Feature) -> bool:
    """Whether it is a number that varies, is never negative, and is no flag or percentage."""
    column, ends = feature.column, (feature.low, feature.high)
    numeric = column.kind == "number" and not feature.levels and column.unit != "%"
    return numeric and ends != (0, 1) and 0 <= (feature.low or 0) < (feature.high or 0)


def _default_names(model: Model, spendable: dict[str, Feature]) -> list[str]:
    """Those with carry-over or saturation, or if at most one has, all that could be spend."""
    if model.design.market:
        return list(model.design.market.channels)
    shaped = {f.columns[0] for f in nested(model.design.terms) if f.function in TUNABLE}
    names, totals = [], _totals(model)
    for name, feature in spendable.items():
        words = name_words(name)
        named_so = not (DERIVED if SPEND.search(words) else NOT_SPEND).search(words)
        wanted = name in shaped or (len(shaped) < 2 and _is_amount(feature) and named_so)
        if wanted and not RIVAL.search(words) and name not in totals:
            names.append(name)
    return names


def _totals(model: Model) -> set[str]:
    """Of each set of columns that are exactly related, the largest, which the others add up to."""
    terms, extents = model.column_map.terms, model.column_stats.extents
    sets = (
        [terms[i] for i in (a.term, *a.partners)] for a in (model.ols.aliases if model.ols else ())
    )
    return {
        max(names, key=lambda n: extents[n].mean)
        for names in sets
        if len(names) > 2 and {*names} <= extents.keys()
    }


def _channel_named(name: str, known: Mapping[str, object]) -> str:
    if found := find_name(str(name), known):
        return found
    message = _("{name!r} is not a channel that this model can plan.").format(name=name)
    raise FitlineError(f"{message} {suggestion(str(name), known)}")


def _limit(model: Model, channel: Channel, given: Any) -> float:
    what = _("A limit for {name}").format(name=channel.name)
    if not (relative := RELATIVE.fullmatch(str(given).strip())):
        return read_spend(model, channel.name, given, what)
    share = float(relative[2].replace(",", ".")) / 100
    return channel.usual * max({"": share, "+": 1 + share, "-": 1 - share}[relative[1]], 0)


def _limited(model: Model, channel: Channel, limit: Any) -> Channel:
    ends = limit if isinstance(limit, tuple | list) and len(limit) == 2 else (limit, limit)
    low, high = (None if end is None else _limit(model, channel, end) for end in ends)
    if low is not None and high is not None and low > high:
        raise FitlineError(
            _("The least for {name}, {low:g}, is above its most, {high:g}. Swap them.").format(
                name=channel.name, low=low, high=high
            )
        )
    least = min(channel.low, math.inf if high is None else high) if low is None else low
    most = max(channel.high, least) if high is None else high
    return replace(
        channel, low=least, high=most, low_set=low is not None, high_set=high is not None
    )
