"""Choosing the features when the user names none, and saying why the rest are left out."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from fitline.errors import listing
from fitline.io.batch import Batch, Column
from fitline.io.cells.units import measure
from fitline.io.names import name_words
from fitline.io.schema.leaks import find_leaks
from fitline.io.schema.meanings import AREA, PRICE, is_unit_price
from fitline.messages import _

if TYPE_CHECKING:
    from fitline.io.table import Table

Reason = Literal[
    "row_number", "identifier", "index", "link", "text", "empty", "sparse", "constant", "split",
    "duplicate", "copy", "product", "unit_price", "derived", "excluded", "outcome", "regional",
    "mixed",
]  # fmt: skip

# Names of what people predict, the likeliest first.
OUTCOMES = (
    r"^(y|target)$",
    r"total ?price|price total|总价|(sales?|sold|selling|close) ?price|成交价",
    r"^(total )?(sales|revenue)\b(?! per\b)|销售额|销量",
    r"^(price|prix|preis|precio|价格|售价|房价)( ?\(.*)?$",
    r"^(conversions|purchases|orders)$",
    PRICE.pattern,
    r"house value",
)


@dataclass(frozen=True)
class LeftOutColumn:
    name: str
    reason: Reason
    related: tuple[str, ...] = ()

    @property
    def is_leak(self) -> bool:
        """Whether the column was worked out from the target."""
        return self.reason in ("copy", "product", "unit_price", "derived")

    def why(self) -> str:
        """The reason alone, as a phrase."""
        first, last = (self.related or ("",))[0], (self.related or ("",))[-1]
        return {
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
            "outcome": _("it is a result of the spend, as {first!r} is, and would take the credit"),
            "regional": _("it never changes within a {first!r}, whose own level stands for it"),
            "mixed": _("it differs among rows that were added up"),
        }[self.reason].format(names=listing(self.related), first=first, last=last)

    def describe(self) -> str:
        if self.reason == "split":
            return _("Split column {name!r} into {names}.").format(
                name=self.name, names=listing(self.related)
            )
        return _("Left out column {name!r}: {reason}.").format(name=self.name, reason=self.why())


class Selection(NamedTuple):
    left_out: dict[str, LeftOutColumn]
    giveaways: dict[str, tuple[str, ...]]  # the target, then the columns that it follows from
    constants: dict[str, float | str]  # the one value of each column that has no other


def choose_features(
    table: "Table", target: str | None, reserved: Collection[str] = ()
) -> tuple[list[str], list[LeftOutColumn]]:
    """The columns to fit with, and the others but for the target and the `reserved` ones."""
    goal = None if target is None else table.column(target).name
    taken = {goal, *(table.column(name).name for name in reserved)}
    names = [name for name in table.columns if name not in taken]
    out = table.decide(lambda table: select_columns(table, goal, names)).left_out
    return [name for name in names if name not in out], [out[n] for n in names if n in out]


def select_columns(
    table: "Table", target: str | None, candidates: Sequence[str], named: Sequence[str] = ()
) -> Selection:
    """Which candidates to leave out. The `named` features stay, though they may be giveaways."""
    columns, sample = [table.columns[name] for name in candidates], table.sample
    values = _single_values(table, sample, candidates)
    out = {
        name: LeftOutColumn(name, "empty" if value is None else "constant")
        for name, value in values.items()
    }
    pieces: dict[str, list[str]] = {}
    for column in table.columns.values():
        if column.piece:
            pieces.setdefault(column.origin, []).append(column.name)
    for column in columns:
        name = column.name
        if name in pieces and column.kind != "number":
            out[name] = LeftOutColumn(name, "split", tuple(pieces[name]))
        elif name not in out and column.tag:
            out[name] = LeftOutColumn(name, column.tag)
        elif name not in out and column.kind == "text":
            sparse = 0.95 < np.mean(sample.levels[name].codes < 0) < 1
            out[name] = LeftOutColumn(name, "sparse" if sparse else "text")
    if not named and all(name in out for name in candidates):  # 1, 2, 3… is then a lesson's x
        out = {name: left for name, left in out.items() if left.reason != "row_number"}
    out |= _duplicates(table, sample, [column for column in columns if column.name not in out])
    giveaways = {}
    if target and (goal := table.columns[target]).kind == "number":
        kept = [column for column in columns if column.name not in out]
        for name, reason, related in find_leaks(sample, goal, kept, [*map(table.column, named)]):
            if reason == "giveaway":
                giveaways[name] = related
            else:
                out[name] = LeftOutColumn(name, reason, related)
    return Selection(out, giveaways, {n: value for n, value in values.items() if value is not None})


def likely_target(table: "Table") -> str | None:
    """The total price or the sales, if one column clearly is that."""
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
    for outcome in OUTCOMES:
        if found := [name for name in names if re.search(outcome, name_words(name))]:
            return found[0] if len(found) == 1 else None
    return None


def _single_values(table: "Table", sample: Batch, names: Sequence[str]) -> dict[str, Any]:
    """The value of each constant column, or None if it is empty. A sample proves neither."""
    seen = {name: sample.two_values(name) for name in names}
    if (alike := [name for name in seen if len(seen[name]) < 2]) and not table.complete:
        seen = table.two_values(alike)
    values = {name: next(iter(found)) for name, found in seen.items() if len(found) == 1}
    for name in values.keys() & sample.levels.keys():
        _codes, keys, labels = sample.levels[name]
        values[name] = dict(zip(keys, labels, strict=True)).get(str(values[name]), values[name])
    return values


def _duplicates(table: "Table", sample: Batch, columns: list[Column]) -> dict[str, LeftOutColumn]:
    """Measurements that a listing states twice. Plain numbers are left for the fit to alias."""
    numbers = [column for column in columns if column.kind == "number"]
    if not any(column.unit for column in numbers):
        return {}

    def rank(column: Column) -> tuple[bool, bool, int, bool]:
        gaps = int(np.isnan(sample.numbers[column.name]).sum())
        from_title = table.columns[column.origin].kind == "text"
        return column.piece is not None, from_title, gaps, not AREA.search(name_words(column.name))

    def repeats(column: Column, other: Column) -> bool:
        values, others = sample.numbers[column.name], sample.numbers[other.name]
        own, theirs = measure(column.unit or ""), measure(other.unit or "")
        converted = own.of == theirs.of == "m²" and own.size != theirs.size  # and so rounded
        scaled = others * theirs.size / own.size if converted else others
        same = (np.abs(values - scaled) <= 0.01 * converted * values)[~np.isnan(values)]
        return bool(same.size and same.mean() > 0.99)

    kept: list[Column] = []
    out = {}
    for column in sorted(numbers, key=rank):
        if column.unit and (twin := next((c.name for c in kept if repeats(column, c)), None)):
            out[column.name] = LeftOutColumn(column.name, "duplicate", (twin,))
        else:
            kept.append(column)
    return out
