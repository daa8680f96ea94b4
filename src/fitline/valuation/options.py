"""The options that say which rows are sales of homes, which count, and what the columns mean."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.options import (
    COLUMN,
    NAMES,
    SWITCH,
    Options,
    ValueKind,
    option,
    split_pairs,
    wrong_kind,
)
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


def _levels(option: str, value: Any) -> Any:
    """Return a level for each column, as text; or False, for none."""
    if isinstance(value, Mapping):
        return {str(name): str(level) for name, level in value.items()}
    if value is not False:
        raise wrong_kind(option, {"sale_type": "normal"})
    return value


_ROWS = ValueKind("3,7-9", row_numbers)
_KEY = NAMES._replace(refusable=True, is_key=True)


@dataclass(frozen=True, kw_only=True)
class SaleOptions(Options):
    """Rows are counted from 1. A role that is False is given to no column."""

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
    sale_date: str | None = option(COLUMN, lambda: _("The column that dates each sale."))
    place: tuple[str, ...] | None = option(
        NAMES, lambda: _("The columns that say where a home is, beside any coordinates.")
    )
    size: str | None = option(COLUMN, lambda: _("The column of a home's size."))
    parcel: tuple[str, ...] | bool | None = option(
        _KEY, lambda: _("The columns that name a property, and so tie a sale to an earlier one.")
    )
    deed: tuple[str, ...] | bool | None = option(
        _KEY, lambda: _("The columns that name a deed, whose rows are one sale.")
    )
    arms_length: dict[str, str] | bool | None = option(
        ValueKind("COL=LEVEL", _levels, split_pairs, repeats=True, refusable=True),
        lambda: _("The terms of a sale at arm's length, on which every home is valued."),
    )
    assessed: str | bool | None = option(
        COLUMN._replace(refusable=True),
        lambda: _("The column of old assessed values, which is then no feature."),
    )

    @staticmethod
    def title() -> str:
        return _("Sales of homes, with --auto")
