"""What planning returns, as data, as tables and as sentences."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

from fitline.arrays import Floats
from fitline.formatting import amount, figure, printable, text_table
from fitline.media.channels import Channel
from fitline.media.surface import Band
from fitline.messages import _
from fitline.model.effects import signed
from fitline.model.outline import with_unit

Limit = Literal["lowest_seen", "highest_seen", "minimum", "maximum", "fixed"]


@dataclass(frozen=True)
class Estimate:
    value: float
    lower: float | None  # None where the model cannot give an interval
    upper: float | None

    @classmethod
    def each(cls, band: Band) -> list["Estimate"]:
        rows = zip(*(part.tolist() for part in band), strict=True)
        return [
            cls(value, *((lower, upper) if math.isfinite(upper - lower) else (None, None)))
            for value, lower, upper in rows
        ]

    def span(self, digits: int | None = None) -> str:
        if self.lower is None or self.upper is None:
            return "–"
        low, high = (figure(e, digits) if digits else amount(e) for e in (self.lower, self.upper))
        return _("{low} to {high}").format(low=low, high=high)


@dataclass(frozen=True, kw_only=True, repr=False)
class _Result:
    target: str
    unit: str | None
    level: float
    held: dict[str, Any]  # the other columns' values; None for no date
    notes: tuple[str, ...]  # how to read the figures
    warnings: tuple[str, ...]

    def table(self) -> list[list[str]]:
        raise NotImplementedError

    def headline(self) -> list[str]:
        return []

    def to_dict(self) -> dict[str, Any]:
        """What `fitline plan --json` prints."""
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    def text(self) -> str:
        parts = ["\n".join(map(printable, lines)) for lines in (self.headline(), self.notes)]
        return "\n\n".join(filter(None, [text_table(self.table()), *parts]))

    def warning_lines(self) -> list[str]:
        return [printable(_("Warning: {text}").format(text=text)) for text in self.warnings]

    def __repr__(self) -> str:
        return "\n".join([self.text(), *self.warning_lines()])

    def _interval_heading(self) -> str:
        return _("{level:g}% interval").format(level=100 * self.level)


@dataclass(frozen=True)
class Share:
    """One channel's part of the best split."""

    spend: float
    historical: float  # its part of the same budget, split as in the data
    marginal_return: Estimate  # what one more unit of spend adds to the target
    low: float
    high: float
    limit: Limit | None  # the one that binds

    def limit_text(self) -> str:
        return {
            None: "",
            "lowest_seen": _("lowest seen"),
            "highest_seen": _("highest seen"),
            "minimum": _("your minimum"),
            "maximum": _("your maximum"),
            "fixed": _("fixed"),
        }[self.limit]


@dataclass(frozen=True, kw_only=True, repr=False)
class Allocation(_Result):
    budget: float
    channels: dict[str, Share]
    prediction: Estimate
    historical_prediction: Estimate
    gain: Estimate

    @property
    def spend(self) -> dict[str, float]:
        return {name: share.spend for name, share in self.channels.items()}

    def table(self) -> list[list[str]]:
        heading = [_("Channel"), _("Best split"), _("Historical"), _("Marginal return")]
        return [[*heading, self._interval_heading(), _("At a limit")]] + [
            [
                name,
                self._money(share.spend),
                self._money(share.historical),
                figure(share.marginal_return.value, 3),
                share.marginal_return.span(3),
                share.limit_text(),
            ]
            for name, share in self.channels.items()
        ]

    def _money(self, spend: float) -> str:
        """With the same decimals for every channel: enough for five digits of the budget."""
        return f"{spend:,.{max(4 - math.floor(math.log10(self.budget or 1e4)), 0)}f}"

    def headline(self) -> list[str]:
        gain, before = (
            with_unit(signed(self.gain.value), self.unit),
            self.historical_prediction.value,
        )
        if before > 0:
            gain += f", {self.gain.value / before:+.1%}"
        lines = [
            _("Expected {target} for a budget of {budget}: {value}").format(
                target=self.target,
                budget=self._money(self.budget),
                value=with_unit(amount(self.prediction.value), self.unit),
            ),
            _("Gain over the historical split: {gain}").format(gain=gain),
        ]
        return [
            line
            if found.lower is None
            else _("{line} ({level:g}% interval: {span})").format(
                line=line, level=100 * self.level, span=found.span()
            )
            for line, found in zip(lines, (self.prediction, self.gain), strict=True)
        ]


@dataclass(frozen=True)
class Outcome:
    """One plan, and what it is expected to bring."""

    name: str
    spend: dict[str, float]
    total: float
    prediction: Estimate
    difference: Estimate  # from the first plan
    outside: list[str]  # the channels whose spend lies outside the range seen


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(_Result):
    plans: tuple[Outcome, ...]

    def table(self) -> list[list[str]]:
        heading = [
            _("Plan"),
            _("Total spend"),
            with_unit(self.target, self.unit and f"({self.unit})"),
        ]
        interval = self._interval_heading()
        against = _("Against {name}").format(name=self.plans[0].name)
        rows = [[*heading, interval, against, interval]]
        for index, plan in enumerate(self.plans):
            rows.append([plan.name, amount(plan.total), amount(plan.prediction.value)])
            rows[-1].append(plan.prediction.span())
            rows[-1] += (
                [signed(plan.difference.value), plan.difference.span()] if index else ["", ""]
            )
        return rows


@dataclass(frozen=True, eq=False)
class Curve:
    """What one channel adds to the target, against its least spend, with the others held."""

    channel: Channel
    spend: Floats
    added: Band
    current: float  # the channel's spend in the split that the others are held at
    added_at_current: float
