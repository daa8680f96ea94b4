"""The options that only a media model takes, checked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from fitline.errors import FitlineError
from fitline.media.channels import channel_named
from fitline.media.estimator.curves import Lift
from fitline.media.options import ChannelOptions
from fitline.messages import _
from fitline.spelling import Option


@dataclass(frozen=True, kw_only=True)
class MediaOptions(ChannelOptions):
    """The declared options, and the column of dates."""

    time: str | None = None

    def __post_init__(self) -> None:
        for name in ("exposure", "roi", "lift"):
            if not isinstance(getattr(self, name), Mapping | None):
                raise FitlineError(_("{option} needs a dict, by name."), option=Option(name))

    @property
    def names(self) -> list[str]:
        given = [self.channels] if isinstance(self.channels, str) else self.channels
        return list(dict.fromkeys(map(str, given)))

    def ranges(self, channels: Sequence[str]) -> dict[str, tuple[float, float]]:
        """By channel, the range in which the user believes that its return lies."""
        found = {}
        for name, given in (self.roi or {}).items():
            ends = _numbers(given)
            if len(ends) != 2 or not 0 <= ends[0] < ends[1]:
                raise FitlineError(
                    _("{option} needs the least return on {name}, from 0, and then a higher one."),
                    option=Option("roi"),
                    name=name,
                )
            found[channel_named(name, channels)] = ends[0], ends[1]
        return found

    def lifts(self, channels: Sequence[str]) -> dict[str, list[Lift]]:
        """By channel, its experiments. One may be given as it is, or several in a list."""
        found = {}
        for name, given in (self.lift or {}).items():
            tests = [_numbers(given)] if _numbers(given) else list(map(_numbers, _listed(given)))
            if not tests or not all(len(test) == 3 and test[0] and test[2] > 0 for test in tests):
                raise FitlineError(
                    _(
                        "{option} needs three numbers for {name}: the change in a period's spend, "
                        "the change in its target, and a standard error above 0."
                    ),
                    option=Option("lift"),
                    name=name,
                )
            found[channel_named(name, channels)] = [Lift(*test) for test in tests]
        return found


NAMES = tuple(option.name for option in fields(MediaOptions))


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, tuple | list) else []


def _numbers(given: Any) -> list[float]:
    """Empty unless all are finite numbers."""
    try:
        numbers = [float(value) for value in _listed(given)]
    except (TypeError, ValueError):
        return []
    return numbers if all(map(math.isfinite, numbers)) else []
