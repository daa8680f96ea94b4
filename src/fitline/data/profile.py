"""`inspect`: how each column of a table was read, and what it holds."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.data.dataset import Progress
from fitline.data.sampling import Reservoir
from fitline.data.threads import add
from fitline.design.column_stats import Extent
from fitline.errors import listing
from fitline.formatting import figure, printable, text_table
from fitline.io.account import Account, Repeats
from fitline.io.batch import Batch, Column, Levels, date_text, plainest
from fitline.io.guessing import checks_guesses
from fitline.io.inputs import open_table
from fitline.io.notes import Guess, Note
from fitline.io.schema.guesses import reading_guesses
from fitline.io.schema.roles import Role, Schema, giveaway_warning, make_schema
from fitline.io.schema.selection import LeftOutColumn, likely_target
from fitline.io.table import Table
from fitline.messages import _
from fitline.settings import ReadOptions, Settings
from fitline.spelling import Option

MEDIAN_CELLS = 12_000_000  # held for all the medians together; past that, a random share
MAX_LEVELS = 20_000  # counted in each column; one with more is free text
SHOWN_ROWS = 3  # enough to show how the cells were read
SHOWN_BYTES = 21  # of levels or of a cell, so that a line fits a narrow terminal
Cell = float | str | None


@dataclass(frozen=True)
class ColumnProfile:
    """How one column was read, and what it holds."""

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
        examples = [_shortened(self.commonest[0])]
        for label in self.commonest[1:]:
            if len(", ".join([*examples, label]).encode()) <= SHOWN_BYTES:
                examples.append(label)
        return _("{count} distinct: {examples}").format(
            count=f"{self.levels:,}" + "+" * (not self.exact),
            examples=", ".join(examples + ["…"] * (self.levels > len(examples))),
        )


def _text(value: float | str | None) -> str:
    if not isinstance(value, float):
        return value or ""
    return f"{value:.6g}" if abs(value) < 1e4 else figure(value)  # a year takes no comma


@dataclass(frozen=True)
class Style:
    """How a table's first file is written, under the names of the options that overrule it.

    A field is None where nothing in the file depends on the choice.
    """

    encoding: str | None
    separator: str | None
    decimal: str | None
    date_order: str | None
    header_row: int | None

    @classmethod
    def of(cls, table: Table) -> "Style":
        """Where columns differ in their decimal marks or date orders, both are given."""
        source, columns = table.source, table.columns.values()
        marks = {c.decimal for c in columns if c.kind == "number" and c.decimal}
        orders = {c.date_order for c in columns if c.kind == "date" and c.date_order}
        decimal = " ".join(sorted(marks)) if source.separator or "," in marks else None
        date_order = " ".join(sorted(orders)) or None
        return cls(
            source.encoding, source.separator, decimal or None, date_order, source.header_row
        )

    def describe(self) -> list[str]:
        """One sentence, or none for a table that had nothing to settle."""
        separators = {"\t": _("tab"), " ": _("space")}
        separator = self.separator and separators.get(self.separator, repr(self.separator))
        facts = {
            _("encoding {value}"): self.encoding,
            _("separator {value}"): separator,
            _("decimal mark {value}"): self.decimal and repr(self.decimal),
            _("date order {value}"): self.date_order,
            _("header in row {value}"): self.header_row,
        }
        known = [text.format(value=value) for text, value in facts.items() if value]
        return [_("Read with {facts}.").format(facts=listing(known))] if known else []


@dataclass(frozen=True, repr=False)
class Profile:
    """What `inspect` returns. It prints as a table with a line for each column."""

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

    @property
    def guesses(self) -> list[Guess]:
        """Those of a fit's guesses that are made in reading the table."""
        features = [found.column for found in self.columns.values() if found.role == "feature"]
        return reading_guesses(self.notes, self.schema, self.account, features, self.settings)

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
            *(note.describe() for note in self.notes),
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


@checks_guesses
def inspect(
    data: Any, target: str | None = None, *, progress: Progress | None = None, **reading: Any
) -> Profile:
    """Read a whole table and report how it was read, and on each column.

    Roles and medians are those of a fit of `target`, by default the price or sales column.
    The other keywords are those of `fit` that concern reading: encoding, separator, decimal,
    date_order, sheet, header, header_row, types, missing_codes, guess and where.
    `progress` is told what share of a file has been read.
    """
    settings = Settings(target=target, **vars(ReadOptions.checked(**reading)))
    table = open_table(data, settings)
    goal = table.column(target).name if target else likely_target(table)
    schema, sample = make_schema(table, goal), table.sample
    most = MEDIAN_CELLS // max(len(sample.numbers), 1)
    levels = {name: _LevelCounts() for name in sample.levels}
    extents: dict[str, Extent | None] = dict.fromkeys(sample.numbers)
    gaps: Counter[str] = Counter()
    account, repeats, drawn = Account(), Repeats(), None
    first_rows: list[dict[str, Cell]] = []
    for read in table.batches(table.columns, fingerprints=True, progress=progress):
        account += Account.of(read, {} if read.excluded is None else {("where", ""): read.excluded})
        batch = read.included()
        assert batch.fingerprints is not None
        repeats += Repeats.of(batch.fingerprints)
        for row in range(min(SHOWN_ROWS - len(first_rows), batch.size)):
            first_rows.append({n: _cell(batch, column, row) for n, column in table.columns.items()})
        indices = batch.start + np.arange(batch.size)
        drawn = add(drawn, Reservoir.of(batch.select(extents), indices, most, 0))
        for name, values in batch.numbers.items():
            extents[name] = add(extents[name], Extent.of(values))
            gaps[name] += int(np.count_nonzero(np.isnan(values)))
        for name, found in batch.levels.items():
            levels[name].add(found)
            gaps[name] += int(np.count_nonzero(found.codes < 0))
    facts = {name: counts.facts() for name, counts in levels.items()}
    facts |= _number_facts(extents, drawn, goal) if drawn and drawn.total else {}
    unreadable = {tally.column: tally.count for tally in account.unreadable}
    columns = {
        name: ColumnProfile(
            column,
            "left_out" if schema[name].left_out else schema[name].role,
            schema[name].left_out,
            gaps[name],
            unreadable.get(name, 0),
            **facts.get(name, {}),
        )
        for name, column in table.columns.items()
    }
    guessed = bool(goal and not target)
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


def _number_facts(
    extents: dict[str, Extent | None], drawn: Reservoir[Batch], target: str | None
) -> dict[str, dict[str, Any]]:
    """The ends and the medians of each column that has numbers."""
    batches, facts = drawn.rows(), {}

    def joined(name: str) -> Floats:
        return np.concatenate([batch.numbers[name] for batch in batches])

    known = ~np.isnan(joined(target)) if target and target in extents else np.True_
    for name, extent in extents.items():
        if extent:
            whole = _median(joined(name))
            facts[name] = {
                "exact": drawn.total <= drawn.size,
                "low": extent.low,
                "high": extent.high,
                "median": whole if known.all() else _median(joined(name)[known]),
                "median_all_rows": whole,
            }
    return facts


def _median(values: Floats) -> float | None:
    """The median of the finite values. Sorting them in place is faster than `np.median`."""
    values.sort()
    start, stop = values.searchsorted([-np.finfo(float).max, np.inf])  # gaps sort last
    middle = values[(start + stop - 1) // 2 : (start + stop) // 2 + 1]
    return float(np.sum(middle / len(middle))) if stop > start else None


class _LevelCounts:
    """How often each level of a category occurs, for at most `MAX_LEVELS` of them."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.labels: dict[str, str] = {}
        self.exact = True

    def add(self, levels: Levels) -> None:
        counts = np.bincount(levels.codes + 1, minlength=len(levels.keys) + 1)[1:].tolist()
        for key, label, count in zip(levels.keys, levels.labels, counts, strict=True):
            if key in self.labels or len(self.labels) < MAX_LEVELS:
                self.labels[key] = plainest(self.labels.get(key, label), label)
                self.counts[key] += count
            else:
                self.exact = False

    def facts(self) -> dict[str, Any]:
        counts = +self.counts  # without the levels of rows that were filtered out
        commonest = tuple(self.labels[key] for key, _count in counts.most_common(5))
        return {"levels": len(counts), "commonest": commonest, "exact": self.exact}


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
    return _shortened(f"{cell:.10g}" if isinstance(cell, float) else cell or "")


def _shortened(text: str) -> str:
    start = text.encode()[:SHOWN_BYTES].decode(errors="ignore")
    return text if len(text) <= len(start) + 1 else f"{start}…"
