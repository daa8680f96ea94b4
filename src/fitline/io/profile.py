"""`inspect`: how each column of a table was read, and what it holds."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.formatting import figure, printable, text_table
from fitline.io.account import Account, Repeats
from fitline.io.batch import Column, Levels, date_text
from fitline.io.guessing import checks_guesses
from fitline.io.notes import Note, describe_notes
from fitline.io.schema.selection import LeftOutColumn, choose_features, likely_target
from fitline.io.table import Table, open_table
from fitline.messages import _
from fitline.settings import Settings
from fitline.spelling import Option

MEDIAN_CELLS = 12_000_000  # held for all the medians together; past that, a random share
MAX_LEVELS = 20_000  # counted per column
Role = Literal["target", "feature", "left_out"]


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
    target: str | None = None
    guessed: bool = False  # the target was not named, and is the likely one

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
        left_out = [c.left_out.describe() for c in self.columns.values() if c.left_out]
        cells = self.account.describe_cells()
        return [*self._describe_target(), *left_out, *describe_notes(self.notes), *cells]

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
        values = {"name": self.target, "count": self.rows - gaps, "target": Option("target")}
        return [line.format(**values) for line in lines]

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "columns": {name: found.to_dict() for name, found in self.columns.items()},
            "target": self.target,
            "target_guessed": self.guessed,
            "repeats": self.account.repeats,
            "notes": self.describe(),
        }

    def __repr__(self) -> str:
        rows = [self.headings(), *(found.cells() for found in self.columns.values())]
        lines = [printable(self.title()), "", text_table(rows, left=len(rows[0])), ""]
        return "\n".join([*lines, *map(printable, self.describe())]).rstrip()


class _Numbers:
    """A column's range, and as many of its values as its share of the memory allows."""

    def __init__(self, most: int) -> None:
        self.most, self.share = most, 1.0
        self.held: list[tuple[Floats, Mask]] = []  # values, and which of their rows have a target
        self.ends: list[float] = []
        self.missing = 0
        self.random = np.random.default_rng(0)

    def add(self, values: Floats, known: Mask) -> None:
        if not (finite := np.isfinite(values)).all():
            self.missing += int(np.isnan(values).sum())
            values, known = values[finite], known[finite]
        if values.size:
            self.ends += [float(values.min()), float(values.max())]
            self.held.append(self._some(values, known, self.share))
        while sum(len(run) for run, _known in self.held) > self.most:
            self.held, self.share = [self._some(*run, 0.5) for run in self.held], self.share / 2

    def _some(self, values: Floats, known: Mask, share: float) -> tuple[Floats, Mask]:
        if share == 1:
            return values, known
        chosen = np.flatnonzero(self.random.random(len(values), np.float32) < share)
        return values[chosen], known[chosen]

    def facts(self) -> dict[str, Any]:
        if not self.ends:
            return {"missing": self.missing}
        values, known = map(np.concatenate, zip(*self.held, strict=True))
        whole = _median(values)
        return {
            "missing": self.missing,
            "exact": self.share == 1,
            "low": min(self.ends),
            "high": max(self.ends),
            "median": whole if known.all() else _median(values[known]),
            "median_all_rows": whole,
        }


def _median(values: Floats) -> float | None:
    """NumPy's sort is vectorised, and faster than the selection that `np.median` uses."""
    middle = np.sort(values)[(len(values) - 1) // 2 : len(values) // 2 + 1]
    return float(np.sum(middle / len(middle))) if len(values) else None


class _Levels:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.labels: dict[str, str] = {}
        self.missing, self.exact = 0, True

    def add(self, levels: Levels) -> None:
        gaps, *counts = np.bincount(levels.codes + 1, minlength=len(levels.keys) + 1).tolist()
        self.missing += gaps
        for key, label, count in zip(levels.keys, levels.labels, counts, strict=True):
            if key in self.labels or len(self.labels) < MAX_LEVELS:
                self.labels.setdefault(key, label)
                self.counts[key] += count
            else:
                self.exact = False

    def facts(self) -> dict[str, Any]:
        commonest = tuple(self.labels[key] for key, _count in self.counts.most_common(5))
        found = {"levels": len(self.counts), "commonest": commonest, "exact": self.exact}
        return {"missing": self.missing, **found}


@checks_guesses
def inspect(data: Any, target: str | None = None, **reading: Any) -> Profile:
    """Read a whole table and report on each column.

    Roles and medians are those of a fit of `target`, by default the price or sales column.
    The other keywords are those of `fit` that concern reading: encoding, separator, decimal,
    date_order, sheet and header.
    """
    return profile(open_table(data, Settings(target=target, **reading)), target)


def profile(
    table: Table, target: str | None = None, progress: Callable[[float], None] | None = None
) -> Profile:
    goal = table.column(target).name if target else likely_target(table)
    left_out = {left.name: left for left in choose_features(table, goal)[1]}
    most = MEDIAN_CELLS // max(len(table.sample.numbers), 1)
    numbers = {name: _Numbers(most) for name in table.sample.numbers}
    levels = {name: _Levels() for name in table.sample.levels}
    account, repeats = Account(), Repeats()
    for batch in table.batches(table.columns, fingerprints=True, progress=progress):
        assert batch.fingerprints is not None
        account, repeats = account + Account.of(batch, {}), repeats + Repeats.of(batch.fingerprints)
        known = ~np.isnan(batch.numbers[goal]) if goal in numbers else np.ones(batch.size, bool)
        for name, values in batch.numbers.items():
            numbers[name].add(values, known)
        for name, found in batch.levels.items():
            levels[name].add(found)
    unreadable = {tally.column: tally.count for tally in account.unreadable}
    columns = {
        name: ColumnProfile(
            column,
            "target" if name == goal else "left_out" if name in left_out else "feature",
            left_out.get(name),
            unreadable=unreadable.get(name, 0),
            **(numbers.get(name) or levels[name]).facts(),
        )
        for name, column in table.columns.items()
    }
    account = account.with_repeats(repeats)
    return Profile(table.name, columns, account, table.notes, goal, bool(goal and not target))
