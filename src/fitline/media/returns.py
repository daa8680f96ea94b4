"""`returns`: what each channel brought over a span of dates, and what would have sold anyway."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from fitline.errors import FitlineError
from fitline.formatting import amount, figure
from fitline.media import advice
from fitline.media.attribution import ChannelAttribution, attribute
from fitline.media.base_parts import base_parts
from fitline.media.channels import are_separable, channels_of
from fitline.media.records import about
from fitline.media.results import SpendTable
from fitline.messages import _
from fitline.model.effects import signed
from fitline.model.model import Model
from fitline.model.outline import with_unit
from fitline.model.uncertainty import Estimate

NUDGE = 0.01  # a marginal return is that on this share more spend, in the same periods
# Of a span's spend: where more than this carries across its ends, a return is misleading.
CARRIED_SHARE = 0.25


@dataclass(frozen=True)
class ChannelReturn:
    """What was spent on one channel, or on all, and what that brought."""

    spend: float
    contribution: Estimate  # how much less of the target there would have been without it
    roi: Estimate | None  # the target gained for each unit spent; None if nothing was
    marginal_return: Estimate | None  # what one more unit would have added
    cautions: list[str]  # the checks that the return failed


@dataclass(frozen=True, kw_only=True, repr=False)
class Returns(SpendTable):
    """What each channel brought over a span of dates, and what would have sold anyway."""

    start: str | None  # the first and the last date, as text
    end: str | None
    channels: dict[str, ChannelReturn]
    all_channels: ChannelReturn
    base: Estimate  # the target with no spend at all
    base_parts: dict[str, Estimate]  # "trend", "season", "holidays" and the controls; they add up
    expected: Estimate
    actual: float | None  # None if some row has no target
    year_before: "Returns | None"  # the same span then, if it is up to a year and the data has it

    @property
    def total(self) -> float:
        """The actual target if it is known, and otherwise the expected."""
        return self.expected.value if self.actual is None else self.actual

    def cells(self, *, compact: bool = False) -> list[list[str]]:
        """With `compact`, contributions go without their intervals."""
        interval = self.interval_heading()
        heading = [_("Channel"), _("Spend"), _("Contribution"), interval]
        rows = [[*heading, _("Return"), interval, _("Marginal return"), interval]]
        for name, found in self._rows():
            rows.append([name, amount(found.spend), amount(found.contribution.value)])
            rows[-1].append(found.contribution.span())
            for ratio in (found.roi, found.marginal_return):
                rows[-1] += [figure(ratio.value, 3), ratio.span(3)] if ratio else ["–", "–"]
        return [[*row[:3], *row[4:]] for row in rows] if compact else rows

    def sources(self) -> list[tuple[str, Estimate]]:
        """The parts of the base, then the channels, under the names that a reader sees."""
        words = {
            "trend": _("Level and trend"),
            "season": _("Season"),
            "holidays": _("Holidays"),
            "controls": _("Other controls"),
        }
        parts = [(words.get(name, name), part) for name, part in self.base_parts.items()]
        return parts + [(name, found.contribution) for name, found in self.channels.items()]

    def source_table(self) -> list[list[str]]:
        """Where the expected total came from, beside the year before if there is one."""
        rows = [[_("Source"), _("Contribution"), self.interval_heading()]]
        now = [*self.sources(), (_("Expected"), self.expected)]
        rows += [[name, amount(part.value), part.span()] for name, part in now]
        if before := self.year_before:
            rows[0] += [_("A year before"), _("Change")]
            then = [*before.sources(), ("", before.expected)]
            for row, (_name, new), (_same, old) in zip(rows[1:], now, then, strict=True):
                row += [amount(old.value), signed(new.value - old.value)]
        return rows

    def tables(self) -> list[list[list[str]]]:
        return [self.cells(), self.source_table()]

    def _rows(self) -> Iterable[tuple[str, Any]]:
        yield from self.channels.items()
        if len(self.channels) > 1:
            yield _("All channels"), self.all_channels

    def headline(self) -> list[str]:
        base = with_unit(amount(self.base.value), self.unit)
        text = _("Base, the {target} with no spend: {base}").format(target=self.target, base=base)
        lines = [self._with_span(text, self.base)]
        if self.total > 0:
            share = self.base.value / self.total
            lines.append(_("That is {share:.0%} of the total.").format(share=share))
        if self.actual is not None:
            text = _("Actual {target}: {actual}. The model expects {expected}.")
            totals = {"actual": amount(self.actual), "expected": amount(self.expected.value)}
            lines.append(text.format(target=self.target, **totals))
        if before := self.year_before:
            text = _("A year before, {first} to {last}: {total}, on a spend of {spend}.")
            totals = {"total": amount(before.total), "spend": amount(before.all_channels.spend)}
            lines.append(text.format(first=before.start, last=before.end, **totals))
        return lines


def returns(
    model: Model,
    data: Any,
    *,
    start: Any = None,
    end: Any = None,
    region: str | None = None,
    channels: Sequence[str] | None = None,
    spend: Any = None,
    level: float = 0.95,
    **reading: Any,
) -> Returns:
    """Each channel's spend, contribution, return and marginal return on the rows of `data`.

    `start` and `end` are the first and the last date to count, and `region` picks one region.
    A span of up to a year is set beside the same span a year before, if the data has that.
    `spend` is a table in long form, needed only for dates that the model was not fitted on.
    """
    found = attribute(model, data, channels=channels, spend=spend, **reading)
    return returns_of(found.within(start, end, region), level)


def returns_of(found: ChannelAttribution, level: float = 0.95) -> Returns:
    model, names = found.model, found.channels
    spend = np.array([*map(found.spend, names), sum(map(found.spend, names))])
    expected, parts = found.total(), base_parts(found.scaled(names, 0))
    base = sum(parts.values())
    without, now, nudged = (
        np.column_stack([found.scaled([name], factor).total([name]) for name in names])
        for factor in (0, 1, 1 + NUDGE)
    )
    added, more = np.c_[now - without, expected - base], (nudged - now) / NUDGE
    more = np.c_[more, more.sum(axis=1)]
    if not np.isfinite(added[0]).all():
        raise FitlineError(
            _(
                "The model has no prediction for some rows without their spend, as a log has none "
                "for 0. Fit one with saturate() or log1p() in its place."
            )
        )
    divisor = np.where(spend > 0, spend, 1)
    stacks = (
        added,
        added / divisor,
        more / divisor,
        np.column_stack([base, expected, *parts.values()]),
    )
    *columns, totals = (model.uncertainty.estimates(stack, level) for stack in stacks)
    cautions = [list(channel.cautions) for channel in channels_of(model, names, None)]
    cautions.append(sorted({*chain(*cautions)}))
    each = [
        ChannelReturn(spent, brought, roi if spent > 0 else None, last if spent > 0 else None, own)
        for spent, own, brought, roi, last in zip(spend.tolist(), cautions, *columns, strict=True)
    ]
    first, last = found.span
    return Returns(
        target=model.target,
        unit=model.design.target.unit,
        level=level,
        periods=found.periods,
        start=first,
        end=last,
        channels=dict(zip(names, each, strict=False)),
        all_channels=each[-1],
        base=totals[0],
        base_parts=dict(zip(parts, totals[2:], strict=True)),
        expected=totals[1],
        actual=found.actual,
        year_before=returns_of(found.year_before, level) if found.year_before else None,
        remarks=tuple(_notes(found)),
        warnings=(*_carried_warnings(found), *advice.fit_warnings(model)),
    )


def _notes(found: ChannelAttribution) -> list[str]:
    (first, last), model = found.span, found.model
    lines = [_("Rows: {count:,}.").format(count=found.rows.size)]
    if first and last:
        lines = [advice.span_note(model, found.periods, first, last)]
    lines.append(
        _(
            "A return is the {target} gained for each unit spent. A marginal return is what one "
            "more unit would have gained."
        ).format(target=model.target)
    )
    lines.append(_("Parts of the base count from an ordinary day, and from each control's median."))
    if not are_separable(model, found.channels) or model.design.transform:
        lines.append(_("Channels help each other, so their contributions overlap."))
    return lines + advice.interval_notes(model)


def _carried_warnings(found: ChannelAttribution) -> list[str]:
    names = [name for name in found.channels if abs(found.carried_share(name)) > CARRIED_SHARE]
    text = _(
        "Much of the effect of {names} carries over into these dates, or out of them, so the "
        "return shown is not that of their own spend. Take a longer span."
    )
    return about(names, text)
