"""The schema: each column's type, its role in a model, and the reason for that role."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError, listing
from fitline.io.batch import Batch, Column, Kind
from fitline.io.names import find_name
from fitline.io.notes import Guess
from fitline.io.schema.codes import is_open_to_guess, plain
from fitline.io.schema.leaks import GIVEAWAY, find_leaks
from fitline.io.schema.selection import LeftOutColumn, select_columns
from fitline.messages import _
from fitline.settings import Settings
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.io.table import Table

# "target", "feature", "weight", "cluster", "time", "identifier", "left_out", or an application's.
Role = str
# Besides the reasons for leaving a column out. A column that is `unused` was not among those named.
NAMED, SUITABLE, GUESSED, UNUSED = "named", "suitable", "guessed", "unused"
ROLE_BY_REASON = {SUITABLE: "feature", GIVEAWAY: "feature", "identifier": "identifier"}


@dataclass(frozen=True)
class Field:
    """One column of a schema."""

    name: str
    kind: Kind | None  # None for a column that a format 1 model left out
    role: Role
    reason: str
    related: tuple[str, ...] = ()  # the other columns that the reason speaks of
    unit: str | None = None
    missing_codes: tuple[float, ...] = ()
    # Of a column that never varied: how it was read and its value, so that an update can add it.
    column: Column | None = None
    value: float | str | None = None
    suspects: tuple[float, ...] = ()  # numbers that look like codes, and were taken as they stand

    @property
    def left_out(self) -> LeftOutColumn | None:
        """Why fitline chose to leave this column out, if it did."""
        if self.role not in ("left_out", "identifier") or self.reason in (NAMED, GUESSED, UNUSED):
            return None
        return LeftOutColumn(self.name, self.reason, self.related)

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "unit": self.unit,
            "role": self.role,
            "reason": self.reason,
            "related": list(self.related),
            "missing_codes": list(self.missing_codes),
        }


@dataclass(frozen=True)
class Schema:
    """What each column of a table means to a model. `schema["price"]` is that column's `Field`."""

    fields: tuple[Field, ...] = ()

    @cached_property
    def _by_name(self) -> dict[str, Field]:
        return {field.name: field for field in self.fields}

    def __getitem__(self, name: str) -> Field:
        return self._by_name[find_name(name, self._by_name) or name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def named(self, role: Role) -> list[str]:
        """Return the names of the columns that have this role."""
        return [field.name for field in self.fields if field.role == role]

    @property
    def left_out(self) -> tuple[LeftOutColumn, ...]:
        return tuple(left for field in self.fields if (left := field.left_out))

    def with_roles(
        self, roles: Mapping[str, Role], reason: str = GUESSED, related: tuple[str, ...] = ()
    ) -> "Schema":
        """Return this schema with other roles for some columns."""
        return Schema(
            tuple(
                replace(field, role=roles[field.name], reason=reason, related=related)
                if field.name in roles
                else field
                for field in self.fields
            )
        )

    def completed(self, used: Mapping[Role, Iterable[Column | None]]) -> "Schema":
        """Add the columns that this schema lacks, such as those that came as arrays."""
        fields = dict(self._by_name)
        for role, columns in used.items():
            for column in filter(None, columns):
                own = Field(
                    column.name, column.kind, role, NAMED, (), column.unit, column.missing_codes
                )
                fields.setdefault(column.name, own)
        return Schema(tuple(fields.values()))

    def with_suspects(self, suspects: Mapping[str, tuple[float, ...]]) -> "Schema":
        """Return this schema, marked with the numbers that look like codes in some columns."""
        return Schema(tuple(replace(f, suspects=suspects.get(f.name, ())) for f in self.fields))

    def guesses(self, settings: Settings) -> list[Guess]:
        """Say, for each column in use, what was made of numbers that look like missing codes."""
        found = []
        for field in self.fields:
            name, codes = field.name, field.missing_codes or field.suspects
            if not codes or field.role in ("left_out", "identifier"):
                continue
            if not field.missing_codes:
                text = _(
                    "In {name!r}, {codes} looks like a code for missing, but counts as a number."
                )
                kind, undo = "suspects", Option("missing_codes", {name: list(map(plain, codes))})
            elif is_open_to_guess(name, settings):
                text = _(
                    "In {name!r}, {codes} is taken as a code for missing, and counts as a gap."
                )
                kind, undo = "codes", Option("types", {name: "number"})
            else:
                continue
            what = text.format(name=name, codes=listing(map(plain, codes)))
            found.append(Guess(kind, name, undo, what))
        return found

    def giveaways(self) -> list[tuple[str, ...]]:
        """Return each set of features from which the target can be worked out exactly."""
        return list(dict.fromkeys(f.related[1:] for f in self.fields if f.reason == GIVEAWAY))

    def to_dict(self) -> dict[str, Any]:
        return {field.name: field.to_dict() for field in self.fields}


def giveaway_warning(target: str, names: Iterable[str]) -> str:
    text = _(
        "The answer is given away by {names}: {target} follows exactly from there. Leave out "
        "whatever is worked out from {target}, or is known only afterwards."
    )
    return text.format(names=listing(names), target=target)


def make_schema(
    table: "Table",
    target: str | None,
    features: Iterable[str] | None = None,
    roles: Mapping[str, Role] | None = None,
    *,
    others: bool = False,
) -> Schema:
    """Return the schema of a table, for a model of `target`.

    The `features` and `roles` that are named always stand. With no `features`, or with `others`,
    each remaining column is a feature unless there is a reason to leave it out.
    """
    named: dict[str, Role] = {table.column(name).name: "feature" for name in features or ()}
    named |= {table.column(name).name: role for name, role in (roles or {}).items()}
    if target is not None:
        named[table.column(target).name] = "target"
    for name in table.settings.missing_codes or ():
        if table.column(name).kind == "date":
            text = _("{name!r} holds dates, and {option} is for numbers. Take it out of there.")
            raise FitlineError(text, name=name, option=Option("missing_codes"))
    return table.decide(partial(_schema, named, others or features is None))


def with_switches(
    table: "Table", schema: Schema, exclude: Iterable[str], include: Iterable[str]
) -> Schema:
    """Return the schema with some features left out and others added.

    No other column changes role.
    """
    off, on = ({table.column(name).name for name in names} for names in (exclude, include))
    for name in sorted(off & on):
        text = _("{name!r} is in both {exclude} and {include}. Take it out of one.")
        raise FitlineError(text, name=name, exclude=Option("exclude"), include=Option("include"))
    off &= set(schema.named("feature"))
    schema = schema.with_roles(dict.fromkeys(off, "left_out"), "excluded")
    for left in (left for left in schema.left_out if left.name in on):
        related: tuple[str, ...] = ()
        if left.is_leak:
            related = tuple(dict.fromkeys([*schema.named("target"), left.name, *left.related]))
        schema = schema.with_roles({left.name: "feature"}, GIVEAWAY if related else NAMED, related)
    return schema


def _schema(named: dict[str, Role], others: bool, table: "Table") -> Schema:
    named = {name: role for name, role in named.items() if name in table.columns}
    target = next((name for name, role in named.items() if role == "target"), None)
    if others and not table.settings.guess:  # a frame's index is not one of its columns
        every = (name for name, column in table.columns.items() if column.tag != "index")
        named = {name: named.get(name, "feature") for name in every} | named
    features = [name for name, role in named.items() if role == "feature"]
    candidates = [name for name in table.columns if name not in named] if others else []
    verdicts = select_columns(table, target, candidates, features)
    fields = []
    for name, column in table.columns.items():
        reason = NAMED if name in named else SUITABLE if others else UNUSED
        verdict = verdicts.get(name, {"reason": reason})
        role = named.get(name, ROLE_BY_REASON.get(verdict["reason"], "left_out"))
        fields.append(
            Field(
                name,
                column.kind,
                role,
                unit=column.unit,
                missing_codes=column.missing_codes,
                **verdict,
            )
        )
    return Schema(tuple(fields)).with_suspects(table.suspects)


def with_giveaways(
    schema: Schema, rows: Batch, target: Column, features: Iterable[Column]
) -> Schema:
    """Mark the features that give away a target which came from outside the table."""
    for name, leak in find_leaks(rows, target, [], list(features)).items():
        schema = schema.with_roles({name: "feature"}, GIVEAWAY, leak.related)
    return schema
