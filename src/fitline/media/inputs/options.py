"""The options that only a media model takes, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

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

    def ranges(self, channels: Sequence[str]) -> dict[str, tuple[float, float]]:
        """By channel, the range in which the user believes that its return lies."""
        found: dict[str, Any] = {}
        for name, given in (self.roi or {}).items():
            rows = _rows(given, 2)
            if len(rows) != 1 or not 0 <= rows[0][0] < rows[0][1]:
                raise FitlineError(
                    _("{option} needs the least return on {name}, from 0, and then a higher one."),
                    option=Option("roi"),
                    name=name,
                )
            found[channel_named(name, channels)] = tuple(rows[0])
        return found

    def lifts(self, channels: Sequence[str]) -> dict[str, list[Lift]]:
        """By channel, its experiments. One may be given as it is, or several in a list."""
        found = {}
        for name, given in (self.lift or {}).items():
            tests = _rows(given, 3)
            if not tests or not all(spend and error > 0 for spend, _gain, error in tests):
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


def _rows(given: Any, width: int) -> list[list[float]]:
    """One row of `width` finite numbers, or several. Anything else gives none."""
    try:
        rows = np.array(given, float, ndmin=2)
    except (TypeError, ValueError):
        return []
    return rows.tolist() if rows.shape[1:] == (width,) and np.isfinite(rows).all() else []
