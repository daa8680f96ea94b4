"""Choosing the features when the user names none, and saying why the rest are left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.errors import listing
from fitline.io.account import application_reasons
from fitline.io.batch import Batch, Column
from fitline.io.cells.units import measure
from fitline.io.schema.leaks import find_leaks
from fitline.messages import _
from fitline.vocabulary import AREA, TARGETS, is_unit_price, says

if TYPE_CHECKING:
    from fitline.io.table import Table

NEARLY_EMPTY = 0.95  # the share of gaps in a column that holds only a few stray words
TWIN_SLACK = 0.01  # by which one area may differ from itself in another unit, once rounded


@dataclass(frozen=True)
class LeftOutColumn:
    """A column that is no feature, with the code of the reason and the columns it speaks of."""

    name: str
    reason: str
    related: tuple[str, ...] = ()

    @property
    def is_leak(self) -> bool:
        """Whether the column was worked out from the target."""
        return self.reason in ("copy", "product", "unit_price", "derived")

    def why(self) -> str:
        """Return the reason alone, as a phrase. An application words its own in `reasons.py`."""
        phrases = {
            "row_number": _("it numbers the rows"),
            "identifier": _("it is an identifier"),
            "index": _("it is the frame's index"),
            "link": _("it holds links"),
            "text": _("it is free text, or different in nearly every row"),
            "empty": _("it is empty"),
            "sparse": _("it is nearly empty"),
            "constant": _("it is the same in every row"),
            "split": _("it was split into {names}"),
            "duplicate": _("it repeats {first!r}"),
            "copy": _("it is {first!r} again in another form, which gives the answer away"),
            "product": _("with {last!r} it yields {first!r}, which gives the answer away"),
            "unit_price": _("it is a unit price, worked out from {first!r}"),
            "excluded": _("it was your choice"),
            "derived": _("it is worked out from {names}"),
        }
        phrases |= application_reasons()
        names = self.related or ("",)
        return phrases[self.reason].format(names=listing(names), first=names[0], last=names[-1])

    def describe(self) -> str:
        if self.reason == "split":
            return _("Split column {name!r} into {names}.").format(
                name=self.name, names=listing(self.related)
            )
        return _("Left out column {name!r}: {reason}.").format(name=self.name, reason=self.why())


def select_columns(
    table: "Table", target: str | None, candidates: Sequence[str], named: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """Return the `reason`, and what goes with it, for each candidate that is no plain feature.

    The `named` features stay, though they may be giveaways.
    """
    columns, sample = [table.columns[name] for name in candidates], table.sample
    constants = _single_values(table, sample, candidates)
    pieces: dict[str, list[str]] = {}
    for column in table.columns.values():
        if column.piece:
            pieces.setdefault(column.origin, []).append(column.name)
    out: dict[str, dict[str, Any]] = {}
    for column in columns:
        name = column.name
        if name in pieces and column.kind != "number":
            out[name] = {"reason": "split", "related": tuple(pieces[name])}
        elif constants.get(name) is not None:
            out[name] = {"reason": "constant", "column": column, "value": constants[name]}
        elif name in constants or column.tag:
            out[name] = {"reason": "empty" if name in constants else column.tag}
        elif column.kind == "text":
            sparse = NEARLY_EMPTY < np.mean(sample.levels[name].codes < 0) < 1
            out[name] = {"reason": "sparse" if sparse else "text"}
    if not named and len(out) == len(columns):  # 1, 2, 3… is then a lesson's x
        out = {name: left for name, left in out.items() if left["reason"] != "row_number"}
    out |= _duplicates(table, sample, [column for column in columns if column.name not in out])
    if target and (goal := table.columns[target]).kind == "number":
        kept = [column for column in columns if column.name not in out]
        leaks = find_leaks(sample, goal, kept, [*map(table.column, named)])
        out |= {name: leak._asdict() for name, leak in leaks.items()}
    return out


def likely_target(table: "Table") -> str | None:
    """Return the total price or the sales, if one column clearly is that."""
    return table.decide(_likely_target)


def _likely_target(table: "Table") -> str | None:
    sample = table.sample
    names = [
        name
        for name, column in table.columns.items()
        if column.kind == "number"
        and not (column.piece or column.tag or is_unit_price(column))
        and np.isnan(sample.numbers[name]).sum() <= sample.size / 2
    ]
    for outcome in TARGETS:
        if found := [name for name in names if says(name, outcome)]:
            return found[0] if len(found) == 1 else None
    return None


def _single_values(table: "Table", sample: Batch, names: Sequence[str]) -> dict[str, Any]:
    """Return the value of each constant column, or None if it is empty. A sample proves neither."""
    seen = {name: sample.two_values(name) for name in names}
    if (alike := [name for name in seen if len(seen[name]) < 2]) and not table.complete:
        seen = table.two_values(alike)
    values = {name: next(iter(found)) for name, found in seen.items() if len(found) == 1}
    for name in values.keys() & sample.levels.keys():
        _codes, keys, labels = sample.levels[name]
        values[name] = dict(zip(keys, labels, strict=True)).get(str(values[name]), values[name])
    return values


def _duplicates(table: "Table", sample: Batch, columns: list[Column]) -> dict[str, Any]:
    """Return the measurements that a listing states twice. The fit aliases plain numbers."""
    numbers = [column for column in columns if column.kind == "number"]

    def rank(column: Column) -> tuple[bool, bool, int, bool]:
        gaps = int(np.isnan(sample.numbers[column.name]).sum())
        from_title = table.columns[column.origin].kind == "text"
        return column.piece is not None, from_title, gaps, not says(column.name, AREA)

    def repeats(column: Column, other: Column) -> bool:
        values, others = sample.numbers[column.name], sample.numbers[other.name]
        own, theirs = measure(column.unit or ""), measure(other.unit or "")
        rate = theirs.size / own.size if own.of == theirs.of == "m²" else 1
        same = np.isclose(rate * others, values, TWIN_SLACK * (rate != 1), 0)[~np.isnan(values)]
        return bool(same.size and same.mean() > 0.99)

    kept: list[Column] = []
    out = {}
    for column in sorted(numbers, key=rank):
        if column.unit and (twin := next((c.name for c in kept if repeats(column, c)), None)):
            out[column.name] = {"reason": "duplicate", "related": (twin,)}
        else:
            kept.append(column)
    return out
