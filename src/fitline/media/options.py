"""The options that make a media model."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fitline.messages import _
from fitline.options import COLUMN, NAMES, Options, ValueKind, assignments, option


def _ranges(words: Iterable[str]) -> dict[str, list[str]]:
    return {
        name: text.replace("：", ":").split(":")
        for name, text in assignments(words, last=True).items()
    }


def _lifts(words: Iterable[str]) -> dict[str, list[list[str]]]:
    """A channel may have several tests."""
    tests = defaultdict(list)
    for word in words:
        for name, parts in _ranges([word]).items():
            tests[name].append(parts)
    return dict(tests)


@dataclass(frozen=True, kw_only=True)
class ChannelOptions(Options):
    """As they were given. `inputs.options` checks them against the table."""

    channels: Sequence[str] | str = option(
        NAMES,
        lambda: _("Columns of spend: give them diminishing returns and carry-over."),
        (),
        common=True,
    )
    spend: Any = option(ValueKind("FILE"), lambda: _("A table of spend: date, channel and amount."))
    region: str | None = option(COLUMN, lambda: _("With channels: the column of regions."))
    holidays: str | None = option(
        ValueKind("COUNTRY"), lambda: _("Allow for a country's holidays, as in US.")
    )
    exposure: Mapping[str, str] | None = option(
        ValueKind("COL=CHANNEL", parse=assignments, repeats=True),
        lambda: _("A column, such as clicks, that is how a channel works."),
    )
    roi: Mapping[str, Any] | None = option(
        ValueKind("A=LEAST:MOST", parse=_ranges, repeats=True),
        lambda: _("A plausible range for a channel's return."),
    )
    lift: Mapping[str, Any] | None = option(
        ValueKind("A=SPEND:GAIN:ERROR", parse=_lifts, repeats=True),
        lambda: _(
            "A lift test: the change in a period's spend and target, and its standard error."
        ),
    )

    @staticmethod
    def title() -> str:
        return _("Media models")
