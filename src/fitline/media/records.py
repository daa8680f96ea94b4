"""What a media model found about its channels, and how its table was read."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from fitline.arrays import Floats
from fitline.errors import listing
from fitline.formatting import amount, figure
from fitline.io.batch import date_text
from fitline.media.market import market_of
from fitline.media.tuning import Tuning
from fitline.messages import _, ngettext
from fitline.model.details import Details, require
from fitline.model.results.table import json_data
from fitline.model.uncertainty import Estimate
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.model.model import Model

Shape = Literal["straight", "diminishing", "s_shaped"]
# The checks that a channel may fail, after which its return is not to be acted on.
Caution = Literal["timing", "follows_demand", "negative_base", "unsettled"]
MAX_NAMED = 12  # in one sentence
VAGUE = 3  # an interval this many times as wide as the return itself says little about it


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A return that the user gave, beside the data's own. Each has its 95% interval after it."""

    spend: float | None  # a lift test's change in spend; None for a range, which is for all spend
    given: tuple[float, float, float]
    data_alone: tuple[float, float, float]
    conflicts: bool  # if so, the model goes by what was given

    def describe(self, name: str) -> str:
        text = _("{name}: your range is {given}, and the data alone says {data}.")
        if self.spend is not None:
            text = _(
                "{name}: your lift test found a return of {given}, and the data alone says {data}."
            )
        given, data = (
            f"{figure(ends[0], 3)} ({Estimate(*ends).span(3)})"
            for ends in (self.given, self.data_alone)
        )
        return text.format(name=name, given=given, data=data)


@dataclass(frozen=True, kw_only=True)
class ChannelFit:
    """What the model found about one channel. Ranges are 95% intervals."""

    name: str
    roi: float  # the target gained for each unit of all the spend
    roi_range: tuple[float, float]
    decay: float | None  # the share of the effect that comes in later periods
    decay_range: tuple[float, float] | None
    shape: Shape
    current: tuple[float, ...]  # spend in a period, by region
    seen: tuple[float, float]  # the least and the most in a period, over all regions together
    informed: bool = False  # by a plausible range or a lift test
    cautions: tuple[Caution, ...] = ()  # the checks that it failed
    comparisons: tuple[Comparison, ...] = ()  # for each of the user's tests, and their range
    # The first and last period after it is booked in which spend starts to work, if not at once.
    window: tuple[int, int] | None = None
    drift: float | None = None  # its latest strength over its first, if that has changed

    def describe(self) -> list[str]:
        lines = [comparison.describe(self.name) for comparison in self.comparisons]
        if self.window and self.window[0] < 0:
            text = _(
                "Spend on {name} is booked after it ran, so each amount is spread over the periods "
                "from {first} to {last} before its date. That tends to understate its return: "
                "give the dates on which it ran, if you have them."
            )
            lines.append(
                text.format(name=self.name, first=-self.window[0], last=max(-self.window[1], 0))
            )
        elif self.window and self.window[1]:
            text = _("Spend on {name} starts to work from {first} to {last} periods later.")
            lines.append(text.format(name=self.name, first=self.window[0], last=self.window[1]))
        if self.drift:
            text = _(
                "The same spend on {name} now does {drift:.0%} of what it first did. Plans use "
                "its latest strength."
            )
            lines.append(text.format(name=self.name, drift=self.drift))
        return lines

    def caution_texts(self) -> list[str]:
        """For each failed check, why the return is in doubt and what would settle it."""
        texts = {
            "timing": _(
                "Later spend on {name} predicts earlier sales, so it may be booked after it ran, "
                "or set by sales. Date it by when it ran, or pause it in some regions and give "
                "the result with {lift}."
            ),
            "follows_demand": _(
                "Spend on {name} may follow demand, and so get the credit for sales that would "
                "have come anyway. Pause it in some regions, and give the result with {lift}."
            ),
            "negative_base": _(
                "The return on {name} holds only if sales would be negative without advertising. "
                "Cut its spend deeply in some regions, and give the result with {lift}."
            ),
            "unsettled": _(
                "Separate runs of the sampler disagree about {name}, so the data allows more "
                "than one answer. Change its spend alone in some regions, and give the result "
                "with {lift}."
            ),
        }
        return [texts[code].format(name=self.name, lift=Option("lift")) for code in self.cautions]

    def shape_text(self) -> str:
        return {
            "straight": _("straight"),
            "diminishing": _("diminishing"),
            "s_shaped": _("S-shaped"),
        }[self.shape]


@dataclass(frozen=True, eq=False, kw_only=True)
class Backtest:
    """The model fitted again without the latest periods, beside one that has no channels."""

    dates: Floats  # of those periods; empty where rows have no dates and were drawn at random
    rows: int
    rmse: float
    rmse_without: float
    predicted: Floats  # by period, over all regions
    predicted_without: Floats

    @property
    def passed(self) -> bool:
        return self.rmse < self.rmse_without

    def describe(self) -> str:
        text = _(
            "Fitted without {count:,} random rows, it missed them by {error} (RMSE). "
            "A model with no channels missed by {without}."
        )
        if len(self.dates):
            text = _(
                "Fitted without the last {count:,} periods, it missed them by {error} (RMSE). "
                "A model with no channels missed by {without}."
            )
        errors = {"error": amount(self.rmse), "without": amount(self.rmse_without)}
        return text.format(count=len(self.dates) or self.rows, **errors)


@dataclass(frozen=True, kw_only=True)
class MarketReading:
    """What was done to the table to make one row for each period and region."""

    added: int = 0  # rows that were added to others of the same date and region
    repeated: bool = False  # whether those each held the period's whole target
    blank: dict[str, int] = field(default_factory=dict)  # empty cells of spend, by channel
    exposures: dict[str, str] = field(default_factory=dict)  # each one's channel
    close: dict[str, str] = field(default_factory=dict)  # controls that move with a channel
    joined: str | None = None  # the name of a table of spend in long form
    outside: int = 0  # its rows that matched no period
    ending: bool = False  # whether dates were taken to end their periods
    date_parts: tuple[str, str] | None = None  # the year, and the week or month, that made dates
    absent: int = 0  # periods with no row, whose spend was filled in for the carry-over
    national: tuple[str, ...] = ()  # channels with the same spend in every region

    def describe(self) -> list[str]:
        lines = []
        if self.date_parts:
            text = _("Dates were made from {year} and {part}. To predict, give a column of dates.")
            lines.append(text.format(year=self.date_parts[0], part=self.date_parts[1]))
        if self.absent:
            text = _(
                "Periods without a row: {count:,}. Carry-over takes their spend to have been like "
                "that around them. If it was not, add their rows and leave the target empty."
            )
            lines.append(text.format(count=self.absent))
        if self.added:
            text = _("Rows that share a date and a region were added up, leaving {count:,} fewer.")
            lines.append(text.format(count=self.added))
        if self.repeated:
            lines.append(_("The target was the same in all such rows, so it counts once."))
        if self.joined:
            text = _("Spend comes from {file}. Each date is the first day of its period.")
            if self.ending:
                text = _("Spend comes from {file}. Each date is the last day of its period.")
            lines.append(text.format(file=self.joined))
        if self.outside:
            text = _("Rows of spend that match no period, region or channel: {count:,}.")
            lines.append(text.format(count=self.outside))
        blank = [f"{name} ({count:,})" for name, count in self.blank.items()]
        lines += about(blank, _("An empty cell counts as no spend: {names}."))
        exposures = [f"{name} ({channel})" for name, channel in self.exposures.items()]
        lines += about(
            exposures, _("These follow a channel's spend, and so are not controls: {names}.")
        )
        return lines


@dataclass(frozen=True, eq=False, kw_only=True)
class MediaDetails(Details):
    """The record of a media model. The draws behind its intervals are in the model's `Tuning`."""

    tag: ClassVar[str] = "media"
    implied_method: ClassVar[str] = "media"
    lists_terms: ClassVar[bool] = False
    has_posterior: ClassVar[bool] = True

    channels: tuple[ChannelFit, ...]
    reading: MarketReading
    region: str | None = None
    regions: int = 1
    baseline: tuple[str, ...] = ()  # of "trend", "season", "weekdays", "holidays", "shrunk"
    peaks: tuple[str, ...] = ()  # the days of the year on which clear ones start, as MM-DD
    outliers: tuple[str, ...] = ()  # the dates, or data rows, that were weighed down most
    pairs: tuple[tuple[str, str], ...] = ()  # channels that help each other
    multiplied: bool = False  # whether effects grow and shrink with the base's trend and season
    current_since: float | None = None  # the date from which current spend is averaged, if not all
    usual: dict[str, tuple[float, ...]] = field(default_factory=dict)  # controls, by region
    backtest: Backtest | None = None

    def check(self, model: "Model") -> None:
        market = market_of(model.design)
        require([channel.name for channel in self.channels] == list(market.channels), "channels")
        by_region = [*self.usual.values(), *(channel.current for channel in self.channels)]
        require({self.regions, *map(len, by_region)} == {len(market.sizes) or 1}, "regions")

    def pictures(self, model: "Model") -> list[str]:
        timed = ["contributions", "timeline"] if model.design.rememberers else []
        tested = ["backtest"] if self.backtest and len(self.backtest.dates) else []
        return ["returns", "waterfall", *timed, *tested]

    def table(self) -> list[list[str]]:
        rows = [[_("Channel"), _("Return"), _("95% interval"), _("Curve"), _("Carried over")]]
        for c in self.channels:
            span = Estimate(c.roi, *c.roi_range).span(3)
            later = "–" if c.decay is None else f"{c.decay:.0%}"
            rows.append([c.name, figure(c.roi, 3), span, c.shape_text(), later])
        return rows

    def describe(self) -> list[str]:
        lines = [_("A return is the target gained for each unit spent.")]
        if self.channels[0].decay is None:
            text = _(
                "No column tells the time, so there is no carry-over, trend or season. If one "
                "does, name it with {time}."
            )
            lines.append(text.format(time=Option("time")))
        if self.region:
            text = _(
                "The {count:,} levels of {column} are regions. They share the shapes of curves."
            )
            lines.append(text.format(count=self.regions, column=self.region))
        words = {
            "trend": _("a trend"),
            "season": _("a season"),
            "weekdays": _("days of the week"),
            "holidays": _("holidays"),
            "shrunk": _("many controls, which are shrunk"),
        }
        lines += about([words[part] for part in self.baseline], _("The base allows for: {names}."))
        lines += about(self.peaks, _("Peaks or dips return each year, from about: {names}."))
        text = _(
            "These lie far from the model, and count for less: {names}. If you know why, add a "
            "column for it, or a calendar with {holidays}."
        )
        lines += about(self.outliers, text, holidays=Option("holidays"))
        text = _("{first} and {second} each do more when the other runs.")
        lines += [text.format(first=first, second=second) for first, second in self.pairs]
        if self.multiplied:
            lines.append(_("Effects multiply the base, so they follow its trend and season."))
        lines += [line for channel in self.channels for line in channel.describe()]
        return (
            lines + self.reading.describe() + ([self.backtest.describe()] if self.backtest else [])
        )

    def warnings(self) -> list[str]:
        lines = []
        if self.backtest and not self.backtest.passed:
            lines.append(
                _(
                    "On rows that it had not seen, the model did no better than one with no "
                    "channels. Take its returns as guesses, and test them before moving money."
                )
            )
        lines += [text for channel in self.channels for text in channel.caution_texts()]
        overruled = [c.name for c in self.channels if any(one.conflicts for one in c.comparisons)]
        text = _(
            "What you gave for {names} conflicts with the data, and overrules it. Something that "
            "no column records may move both that spend and the target."
        )
        lines += about(overruled, text)
        best = max(channel.roi_range[0] for channel in self.channels)
        vague = [
            c.name
            for c in self.channels
            if not c.informed and c.roi_range[1] - c.roi_range[0] > VAGUE * max(c.roi, best / 2)
        ]
        text = ngettext(
            "The data says little about the return on {names}. Vary its spend more, or give "
            "what you know with {roi} or {lift}.",
            "The data says little about the returns on {names}. Vary their spend more, or give "
            "what you know with {roi} or {lift}.",
            len(vague),
        )
        lines += about(vague, text, roi=Option("roi"), lift=Option("lift"))
        text = _(
            "Spend on {names} is the same in every region, and counts once for each. If it is "
            "a national total, share it out among them, or its return will be too low."
        )
        lines += about(self.reading.national, text)
        text = _(
            "{name} moves with {channel}, and is held fixed as a control. If it is how that "
            "channel works, say so with {cure}."
        )
        return lines + [
            text.format(name=name, channel=channel, cure=Option("exposure", {name: channel}))
            for name, channel in self.reading.close.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        found = {"channels": {channel.name: _channel_record(channel) for channel in self.channels}}
        found |= _fields(self, "region", "regions", "multiplied", "baseline", "peaks", "outliers")
        found |= _fields(self, "pairs", "reading")
        test = self.backtest and _fields(self.backtest, "rows", "rmse", "rmse_without", "passed")
        return json_data(found | {"backtest": test})  # type: ignore[no-any-return]


def about(names: Collection[str], text: str, **fields: Any) -> list[str]:
    """The sentence with these as its `{names}`, or nothing if there are none."""
    return [text.format(names=listing(names, MAX_NAMED), **fields)] if names else []


def period_text(when: float, dated: bool) -> str:
    """A date, or the number of a period."""
    return date_text(when) if dated else f"{when:.15g}"


def periods_text(count: int, tuning: Tuning) -> str:
    """As in "13 weeks"."""
    days = round(tuning.period or 0) if tuning.dated else 0
    text = ngettext("{count:,} period", "{count:,} periods", count)
    if days == 1:
        text = ngettext("{count:,} day", "{count:,} days", count)
    elif days == 7:
        text = ngettext("{count:,} week", "{count:,} weeks", count)
    elif days in (30, 31):
        text = ngettext("{count:,} month", "{count:,} months", count)
    return text.format(count=count)


def _channel_record(channel: ChannelFit) -> dict[str, Any]:
    return {
        "roi": Estimate(channel.roi, *channel.roi_range),
        "decay": channel.decay_range and Estimate(channel.decay or 0.0, *channel.decay_range),
        **_fields(channel, "shape", "cautions", "comparisons", "window", "drift"),
    }


def _fields(record: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}
