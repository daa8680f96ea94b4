"""What `plan` returns, and the base that it shares with `returns`: data, tables and sentences."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from fitline.arrays import Floats
from fitline.formatting import amount, figure, printable
from fitline.media.channels import Channel
from fitline.media.limits import Limit
from fitline.messages import _
from fitline.model.effects import signed
from fitline.model.outline import with_unit
from fitline.model.results.table import ResultTable, as_text
from fitline.model.uncertainty import Band, Estimate


@dataclass(frozen=True, kw_only=True, repr=False)
class SpendTable(ResultTable):
    """A table about spend, with what a reader needs beside it."""

    target: str
    unit: str | None
    level: float  # of the intervals
    periods: int  # that the amounts are for
    remarks: tuple[str, ...]  # how to read the figures
    warnings: tuple[str, ...]

    def headline(self) -> list[str]:
        """The sentences that give the answer."""
        return []

    @abstractmethod
    def _rows(self) -> Iterable[tuple[str, Any]]:
        """Each row's name, and the dataclass that holds its figures."""

    def columns(self) -> dict[str, list[Any]]:
        import polars as pl

        rows = [{"name": name} | asdict(row) for name, row in self._rows()]
        return pl.json_normalize(rows, separator="_").to_dict(as_series=False)

    def notes(self) -> list[str]:
        return [*self.headline(), *self.remarks, *self.warning_lines()]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self, dict_factory=_record)

    def tables(self) -> list[list[list[str]]]:
        """The cells of each table that the text shows."""
        return [self.cells()]

    def text(self) -> str:
        """All but the warnings, which the command line prints apart."""
        return as_text([*self.tables(), self.headline(), self.remarks])

    def warning_lines(self) -> list[str]:
        return [printable(_("Warning: {text}").format(text=text)) for text in self.warnings]

    def to_text(self) -> str:
        return "\n".join([self.text(), *self.warning_lines()])

    def _with_span(self, line: str, found: Estimate) -> str:
        if found.lower is None:
            return line
        text = _("{line} ({level:g}% interval: {span})")
        return text.format(line=line, level=100 * self.level, span=found.span())

    def interval_heading(self) -> str:
        return _("{level:g}% interval").format(level=100 * self.level)


def _record(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """A dataclass's fields as JSON has them: tuples are lists, and remarks are `notes`."""
    return {
        "notes" if name == "remarks" else name: list(value) if isinstance(value, tuple) else value
        for name, value in fields
    }


@dataclass(frozen=True)
class SpendMove:
    """One channel's spend in a plan, in one region or in all."""

    spend: float
    historical: float  # its part of the current split: the same budget, shared as spend is now
    current: float

    def change_text(self) -> str:
        """Against current spend."""
        if not self.current:
            return "–"
        return f"{round(self.spend / self.current - 1, 2) + 0.0:+.0%}"


@dataclass(frozen=True)
class ChannelShare(SpendMove):
    """One channel's part of the best split."""

    low: float
    high: float
    marginal_return: Estimate  # what one more unit of spend adds to the target
    limit: Limit | None  # the one that binds

    def limit_text(self) -> str:
        return {
            None: "",
            "lowest_seen": _("lowest seen"),
            "highest_seen": _("highest seen"),
            "band_low": _("bottom of band"),
            "band_high": _("top of band"),
            "minimum": _("your minimum"),
            "maximum": _("your maximum"),
            "fixed": _("fixed"),
            "caution": _("held: in doubt"),
        }[self.limit]


@dataclass(frozen=True, kw_only=True, repr=False)
class Allocation(SpendTable):
    """The best split of a budget, beside the same budget split as current spend is."""

    held: dict[str, Any]  # the other columns' values; None for no date
    budget: float
    channels: dict[str, ChannelShare]
    prediction: Estimate
    historical_prediction: Estimate
    current_prediction: Estimate
    gain: Estimate  # over the current split; its interval allows for the choice of the best
    chance_of_gain: float | None  # None if the model has no intervals
    sure: bool  # whether that interval is above zero, and rests on nothing that failed a check
    profit: Estimate | None  # against current spend, at the margin
    step: float  # the share of the band that it uses: less than 1 if the whole is not sure
    band: float | None
    regions: dict[str, dict[str, SpendMove]] | None = None
    goal: float | None = None
    margin: float | None = None

    @property
    def current_budget(self) -> float:
        return sum(share.current for share in self.channels.values())

    @property
    def spend(self) -> dict[str, float]:
        return {name: share.spend for name, share in self.channels.items()}

    def cells(self) -> list[list[str]]:
        heading = [
            _("Channel"),
            _("Best split"),
            _("Current"),
            _("Change"),
            _("Marginal return"),
        ]
        return [[*heading, self.interval_heading(), _("At a limit")]] + [
            [
                name,
                self._money(share.spend),
                self._money(share.current),
                share.change_text(),
                figure(share.marginal_return.value, 3),
                share.marginal_return.span(3),
                share.limit_text(),
            ]
            for name, share in self.channels.items()
        ]

    def _rows(self) -> Iterable[tuple[str, Any]]:
        return self.channels.items()

    def region_table(self) -> list[list[str]]:
        """Each region's spend on each channel, and its change from current spend."""
        rows = [[_("Region"), *self.channels]] if self.regions else []
        for region, shares in (self.regions or {}).items():
            rows.append(
                [region, *(f"{self._money(s.spend)} ({s.change_text()})" for s in shares.values())]
            )
        return rows

    def tables(self) -> list[list[list[str]]]:
        return [self.region_table(), self.cells()]

    def _money(self, spend: float) -> str:
        """With the same decimals for every channel: enough for five digits of the budget."""
        return f"{spend:,.{max(4 - math.floor(math.log10(self.budget or 1e4)), 0)}f}"

    def headline(self) -> list[str]:
        gain = with_unit(signed(self.gain.value), self.unit)
        if (before := self.historical_prediction.value) > 0:
            gain += f", {self.gain.value / before:+.1%}"
        expected = _("Expected {target} for a budget of {budget}: {value}").format(
            target=self.target,
            budget=self._money(self.budget),
            value=with_unit(amount(self.prediction.value), self.unit),
        )
        gained = _("Gain over the current split: {gain}").format(gain=gain)
        lines = [self._with_span(expected, self.prediction), self._with_span(gained, self.gain)]
        if self.gain.value and self.chance_of_gain is not None:
            # No model is certain, whatever its draws say.
            percent = min(self.chance_of_gain, 0.99)
            lines.append(
                _("Chance of a gain, if the model is right: {chance:.0%}").format(chance=percent)
            )
        if self.sure:
            lines.append(_("This gain is sure, as far as the data can tell."))
        return self._budget_lines() + lines

    def _budget_lines(self) -> list[str]:
        budgets = {"budget": self._money(self.budget), "current": self._money(self.current_budget)}
        if self.goal is not None:
            text = _("Budget needed to reach {goal}: {budget} (now {current})")
            return [text.format(goal=amount(self.goal), **budgets)]
        if self.profit is None:
            return []
        text = _("Most profitable budget at a margin of {margin:g}: {budget} (now {current})")
        more = _("Expected profit, against current spend: {profit}").format(
            profit=signed(self.profit.value)
        )
        return [text.format(margin=self.margin, **budgets), self._with_span(more, self.profit)]


@dataclass(frozen=True)
class PlanOutcome:
    """One plan, and what it is expected to bring."""

    name: str
    spend: dict[str, float]
    total: float
    prediction: Estimate
    difference: Estimate  # from the first plan
    outside: list[str]  # the channels whose spend lies outside the range seen


@dataclass(frozen=True, kw_only=True, repr=False)
class PlanComparison(SpendTable):
    """Several plans, each against the first."""

    held: dict[str, Any]  # the other columns' values; None for no date
    plans: tuple[PlanOutcome, ...]

    def _rows(self) -> Iterable[tuple[str, Any]]:
        return ((plan.name, plan) for plan in self.plans)

    def cells(self) -> list[list[str]]:
        heading = [
            _("Plan"),
            _("Total spend"),
            with_unit(self.target, self.unit and f"({self.unit})"),
        ]
        interval = self.interval_heading()
        against = _("Against {name}").format(name=self.plans[0].name)
        rows = [[*heading, interval, against, interval]]
        for plan in self.plans:
            expected = [amount(plan.prediction.value), plan.prediction.span()]
            change = [signed(plan.difference.value), plan.difference.span()]
            rows.append([plan.name, amount(plan.total), *expected, *change])
        rows[1][-2:] = "", ""
        return rows


@dataclass(frozen=True, eq=False)
class ResponseCurve:
    """What one channel adds to the target, against its least spend, with the others held."""

    channel: Channel
    spend: Floats
    added: Band
    current: float  # the channel's spend in the split that the others are held at
    added_at_current: float
