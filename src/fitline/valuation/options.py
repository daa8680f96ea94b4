"""The options that say which rows are sales of homes, and which of those count."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.options import SWITCH, Options, ValueKind, option
from fitline.spelling import Option

Rows = Iterable[int] | int | str | None  # data rows, from 1, or text such as "3,7-9"
MAX_RANGE = 1_000_000  # of rows in one range, so that a typo cannot fill the memory
# No row starts with a zero, so that "1,069" is refused, and not taken for rows 1 and 69.
_RANGE = re.compile(r"(0|[1-9][0-9]{0,14})(?:-([0-9]{1,15}))?")


def row_numbers(option: str, value: Any) -> tuple[int, ...]:
    """Return distinct numbers, in order, from one, from several, or from text like `3,7-9`."""
    if value is None:
        return ()
    if isinstance(value, str):
        value = re.findall(r"[^\s,，]+", value)
    numbers: list[int] = []
    for item in value if isinstance(value, Iterable) else [value]:
        if isinstance(item, Integral) and not isinstance(item, bool) and abs(int(item)) < 10**15:
            numbers.append(int(item))
            continue
        match = _RANGE.fullmatch(str(item))
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if not 0 <= last - first <= MAX_RANGE:
            raise FitlineError(
                _("{option} takes data rows, such as 3,7-9 or 1069, and not {value!r}."),
                option=Option(option),
                value=item,
            )
        numbers += range(first, last + 1)
    return tuple(dict.fromkeys(numbers))


def refuse(text: str, **options: object) -> None:
    """Refuse the first of the options that was given. `text` may name {option} and {sales}."""
    for name in (name for name, given in options.items() if given is not None):
        raise FitlineError(text, option=Option(name), sales=Option("sales"))


_ROWS = ValueKind("3,7-9", row_numbers)


@dataclass(frozen=True, kw_only=True)
class SaleOptions(Options):
    """Rows are counted from 1."""

    homes: bool | None = option(
        SWITCH, lambda: _("Whether the rows are sales of homes; by default, fitline judges.")
    )
    screen: bool | None = option(
        SWITCH, lambda: _("Whether to leave out nominal, bulk and implausible sales.")
    )
    keep_rows: tuple[int, ...] = option(
        _ROWS, lambda: _("Data rows to count in full, whatever their price."), ()
    )
    drop_rows: tuple[int, ...] = option(_ROWS, lambda: _("Data rows to screen out as well."), ())
    parcel: str | bool | None = option(
        ValueKind("COL", refusable=True, is_key=True),
        lambda: _("The column that ties a sale to an earlier one."),
    )

    @staticmethod
    def title() -> str:
        return _("Sales of homes, with --auto")
