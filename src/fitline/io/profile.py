"""`inspect`: how each column of a table was read, and what it holds."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from fitline.errors import FitlineError, suggestion
from fitline.formatting import figure, printable, text_table
from fitline.io.account import Account, Repeats
from fitline.io.batch import Batch, Column, date_text
from fitline.io.guessing import checks_guesses
from fitline.io.inputs import open_table
from fitline.io.notes import Note, describe_notes
from fitline.io.schema.roles import Role, Schema, giveaway_warning, make_schema
from fitline.io.schema.selection import LeftOutColumn, likely_target
from fitline.io.style import Style
from fitline.io.tallies import LevelTally, NumberTally
from fitline.messages import _
from fitline.settings import ReadOptions, Settings
from fitline.spelling import Option

MEDIAN_CELLS = 12_000_000  # held for all the medians together; past that, a random share
SHOWN_ROWS = 3
Cell = float | str | None


@dataclass(frozen=True)
class ColumnProfile:
    column: Column
    role: Role
    left_out: LeftOutColumn | None
    missing: int  # gaps and unreadable cells
    unreadable: int
    low: float | None = None  # dates are in years
    median: float | None = None  # of the rows that have the target
    median_all_rows: float | None = None
    high: float | None = None
    levels: int | None = None
    commonest: tuple[str, ...] = ()
    exact: bool = True  # else the median is of a random share, and the levels are a lower bound

    def shown(self, value: float | None) -> float | str | None:
        return date_text(value) if value is not None and self.column.kind == "date" else value

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.column.kind,
            "unit": self.column.unit,
            "missing": self.missing,
            "unreadable": self.unreadable,
            "min": self.shown(self.low),
            "median": self.shown(self.median),
            "median_all_rows": self.shown(self.median_all_rows),
            "max": self.shown(self.high),
            "levels": self.levels,
            "commonest": list(self.commonest),
            "exact": self.exact,
            "from": self.column.origin,
            "role": self.role,
            "reason": self.left_out and self.left_out.reason,
        }

    def cells(self) -> list[str]:
        """One row of the printed table, under `Profile.headings`."""
        kinds = {"number": _("number"), "category": _("category"), "date": _("date")}
        roles = {"target": _("target"), "feature": _("feature")}
        median = _text(self.shown(self.median))
        return [
            self.column.name,
            kinds.get(self.column.kind, _("text")),
            self.column.unit or "",
            f"{self.missing:,}",
            self._contents(),
            median if self.exact or not median else f"≈ {median}",
            roles.get(self.role, _("left out")),
        ]

    def _contents(self) -> str:
        if self.low is not None:
            low, high = _text(self.shown(self.low)), _text(self.shown(self.high))
            return _("{low} to {high}").format(low=low, high=high)
        if not self.levels:
            return ""
        # As many as fit on a narrow terminal.
        first = self.commonest[0]
        examples = [first if len(first.encode()) <= 21 else f"{first[:7]}…"]
        for label in self.commonest[1:]:
            if len(", ".join([*examples, label]).encode()) <= 21:
                examples.append(label)
        return _("{count} distinct: {examples}").format(
            count=f"{self.levels:,}" + "+" * (not self.exact),
            examples=", ".join(examples + ["…"] * (self.levels > len(examples))),
        )


def _text(value: float | str | None) -> str:
    if not isinstance(value, float):
        return value or ""
    return f"{value:.6g}" if abs(value) < 1e4 else figure(value)  # a year takes no comma


@dataclass(frozen=True, repr=False)
class Profile:
    name: str
    columns: dict[str, ColumnProfile]
    account: Account
    notes: tuple[Note, ...]
    target: str | None
    guessed: bool  # the target was not named, and is the likely one
    schema: Schema
    style: Style
    first_rows: list[dict[str, Cell]]  # as they were read
    settings: Settings

    @property
    def rows(self) -> int:
        return self.account.rows_read

    def title(self) -> str:
        width = sum(found.column.piece is None for found in self.columns.values())
        return _("{name}: {rows:,} rows, {columns:,} columns").format(
            name=self.name, rows=self.rows, columns=width
        )

    @staticmethod
    def headings() -> list[str]:
        return [_("Column"), _("Kind"), _("Unit"), _("Gaps"), _("Range"), _("Median"), _("Role")]

    def describe(self) -> list[str]:
        """Sentences on the target, and on the columns, rows and cells that were not used."""
        account = self.account
        return [
            *self._describe_target(),
            *(giveaway_warning(str(self.target), names) for names in self.schema.giveaways()),
            *(column.describe() for column in self.schema.left_out),
            *(guess.describe() for guess in self.schema.guesses(self.settings)),
            *describe_notes(self.notes),
            *(account.describe() if account.left_out else account.describe_cells()),
        ]

    def _describe_target(self) -> list[str]:
        if self.target is None:
            return [
                _("Add {target} to see which columns would give that one away.").format(
                    target=Option("target")
                )
            ]
        guess = _("Took {name!r} as the likely target; {target} picks another.")
        fewer = _("Medians are of the {count:,} rows that have {name!r}, which a fit would use.")
        gaps = self.columns[self.target].missing
        lines = [guess] * self.guessed + [fewer] * (gaps > 0)
        values = {
            "name": self.target,
            "count": self.account.rows_used - gaps,
            "target": Option("target"),
        }
        return [line.format(**values) for line in lines]

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "columns": {name: found.to_dict() for name, found in self.columns.items()},
            "target": self.target,
            "target_guessed": self.guessed,
            "repeats": self.account.repeats,
            "notes": self.describe(),
            "schema": self.schema.to_dict(),
            "reading": asdict(self.style),
            "first_rows": self.first_rows,
        }

    def __repr__(self) -> str:
        rows = [self.headings(), *(found.cells() for found in self.columns.values())]
        lines = [*map(printable, [self.title(), *self.style.describe()]), ""]
        lines += [text_table(rows, left=len(rows[0])), ""]
        if self.first_rows:
            shown = [[n, *(cell_text(row[n]) for row in self.first_rows)] for n in self.columns]
            heading = [_("First rows, as read"), *map(str, range(1, len(shown[0])))]
            lines += [text_table([heading, *shown], left=len(heading)), ""]
        return "\n".join([*lines, *map(printable, self.describe())]).rstrip()


def inspect(data: Any, target: str | None = None, **reading: Any) -> Profile:
    """Read a whole table and report how it was read, and on each column.

    Roles and medians are those of a fit of `target`, by default the price or sales column.
    The other keywords are those of `fit` that concern reading: encoding, separator, decimal,
    date_order, sheet, header, header_row, types, missing_codes, guess and where.
    """
    known = [option.name for option in fields(ReadOptions)]
    for name in reading.keys() - known:
        text = _("There is no option {name!r}. {hint}")
        raise FitlineError(text, name=name, hint=suggestion(name, known))
    given = {name: value for name, value in reading.items() if value is not None}
    return profile(data, Settings.checked(target=target, **given))


@checks_guesses
def profile(
    data: Any, settings: Settings, progress: Callable[[float], None] | None = None
) -> Profile:
    table = open_table(data, settings)
    goal = table.column(settings.target).name if settings.target else likely_target(table)
    schema, sample = make_schema(table, goal), table.sample
    most = MEDIAN_CELLS // max(len(sample.numbers), 1)
    numbers = {name: NumberTally(most) for name in sample.numbers}
    levels = {name: LevelTally() for name in sample.levels}
    account, repeats = Account(), Repeats()
    first_rows: list[dict[str, Cell]] = []
    for read in table.batches(table.columns, fingerprints=True, progress=progress):
        account += Account.of(read, {} if read.excluded is None else {("where", ""): read.excluded})
        batch = read.included()
        assert batch.fingerprints is not None
        repeats += Repeats.of(batch.fingerprints)
        for row in range(min(SHOWN_ROWS - len(first_rows), batch.size)):
            first_rows.append({n: _cell(batch, column, row) for n, column in table.columns.items()})
        known = ~np.isnan(batch.numbers[goal]) if goal in numbers else np.ones(batch.size, bool)
        for name, values in batch.numbers.items():
            numbers[name].add(values, known)
        for name, found in batch.levels.items():
            levels[name].add(found)
    unreadable = {tally.column: tally.count for tally in account.unreadable}
    columns = {
        name: ColumnProfile(
            column,
            "left_out" if schema[name].left_out else schema[name].role,
            schema[name].left_out,
            unreadable=unreadable.get(name, 0),
            **(numbers.get(name) or levels[name]).facts(),
        )
        for name, column in table.columns.items()
    }
    guessed = bool(goal and not settings.target)
    account, style = account.with_repeats(repeats), Style.of(table)
    return Profile(
        table.name,
        columns,
        account,
        table.notes,
        goal,
        guessed,
        schema,
        style,
        first_rows,
        settings,
    )


def _cell(batch: Batch, column: Column, row: int) -> Cell:
    if column.name in batch.levels:
        codes, _keys, labels = batch.levels[column.name]
        return labels[codes[row]] if codes[row] >= 0 else None
    value = float(batch.numbers[column.name][row])
    if not np.isfinite(value):
        return None if np.isnan(value) else str(value)
    return date_text(value) if column.kind == "date" else value


def cell_text(cell: Cell) -> str:
    """With no thousands marks, which would hide how a number was read."""
    text = f"{cell:.10g}" if isinstance(cell, float) else cell or ""
    return text if len(text.encode()) <= 24 else f"{text.encode()[:21].decode(errors='ignore')}…"
