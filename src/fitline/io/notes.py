"""What was skipped or repaired on the way from a file to a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from fitline.errors import listing
from fitline.messages import _, ngettext
from fitline.spelling import Option

EXAMPLES = 5  # row numbers that a sentence lists before it ends in an ellipsis
NoteKind = Literal[
    "title", "no_header", "second_header", "units_row", "empty_rows", "header_again", "totals",
    "footer", "not_data", "cut_off", "extra_fields", "short_rows", "sheets", "other_sheets",
    "hidden_sheets", "hidden_rows", "extra_columns", "absent_columns", "merged_levels",
    "other_table",
]  # fmt: skip
GUESSED_NOTES = ("totals", "footer", "other_table", "merged_levels")  # these changed the data
NO_GUESS = Option("guess", False)


@dataclass(frozen=True)
class Guess:
    """A judgement of fitline's that dropped rows, changed values or merged labels."""

    kind: str
    column: str | None  # None if it concerns whole rows
    undo: Option | None  # the option for the other reading, if there is one
    what: str  # a sentence

    def describe(self) -> str:
        if self.undo is None:
            return self.what
        return _("{what} If that is wrong, use {undo}.").format(what=self.what, undo=self.undo)


@dataclass(frozen=True)
class Note:
    """One kind of thing that reading skipped or repaired, with how often and where."""

    kind: NoteKind
    count: int = 1
    rows: tuple[int, ...] = ()  # the first few, counted from 1 among the data rows
    names: tuple[str, ...] = ()

    @classmethod
    def naming(cls, kind: NoteKind, names: Sequence[str]) -> "Note":
        """A note about these columns or sheets."""
        return cls(kind, len(names), names=tuple(names))

    def shifted(self, offset: int) -> "Note":
        return replace(self, rows=tuple(row + offset for row in self.rows))

    def guesses(self) -> list[Guess]:
        """This note as a guess for each column that it names, if it tells of one."""
        if self.kind not in GUESSED_NOTES:
            return []
        each = {name: replace(self, names=(name,)) for name in self.names}.items()
        return [
            Guess(self.kind, n, NO_GUESS, note.describe()) for n, note in each or [(None, self)]
        ]

    def describe(self) -> str:
        return _wording(self.kind, self.count).format(
            count=self.count,
            rows=row_list(self.rows, self.count),
            names=listing(self.names),
            sheet=Option("sheet"),
            header_row=Option("header_row"),
        )


def row_list(rows: tuple[int, ...], count: int) -> str:
    return ", ".join([*map(str, rows), *["…"] * (count > len(rows))])


def merge_notes(notes: Iterable[Note]) -> tuple[Note, ...]:
    """One note of each kind that occurred. Readers may note a count of 0, which is dropped here."""
    merged: dict[str, Note] = {}
    for note in (note for note in notes if note.count):
        old = merged.get(note.kind, Note(note.kind, 0))
        names = tuple(dict.fromkeys(old.names + note.names))
        rows = (old.rows + note.rows)[:EXAMPLES]
        merged[note.kind] = Note(note.kind, old.count + note.count, rows, names)
    return tuple(merged.values())


def _wording(kind: NoteKind, count: int) -> str:
    return {
        "title": ngettext(
            "Skipped {count:,} line above the header.",
            "Skipped {count:,} lines above the header.",
            count,
        ),
        "no_header": _(
            "The first row is data, so the columns are called column1, column2 and so on."
            " If it holds their names, use {header}."
        ).format(header=Option("header", True)),
        "second_header": _("Skipped the second row of names below the header."),
        "other_table": ngettext(
            "Skipped {count:,} line of another table below this one. {header_row} picks a table.",
            "Skipped {count:,} lines of other tables below this one. {header_row} picks a table.",
            count,
        ),
        "not_data": ngettext(
            "Row {rows} is empty, a total or a note, and gets no prediction.",
            "{count:,} rows are empty, totals or notes, and get no prediction (rows {rows}).",
            count,
        ),
        "hidden_sheets": _("Hidden sheets were not read: {names}. {sheet} picks one."),
        "hidden_rows": ngettext(
            "{count:,} hidden row was read with the others. Delete it to leave it out.",
            "{count:,} hidden rows were read with the others. Delete them to leave them out.",
            count,
        ),
        "absent_columns": _("The table lacks {names}, which count as gaps in every row."),
        "units_row": _("Skipped the row of units below the header."),
        "empty_rows": ngettext(
            "Skipped {count:,} empty row.", "Skipped {count:,} empty rows.", count
        ),
        "header_again": ngettext(
            "Skipped {count:,} row that repeats the header.",
            "Skipped {count:,} rows that repeat the header.",
            count,
        ),
        "totals": ngettext(
            "Skipped {count:,} row of totals.", "Skipped {count:,} rows of totals.", count
        ),
        "footer": ngettext(
            "Skipped {count:,} line of text below the table.",
            "Skipped {count:,} lines of text below the table.",
            count,
        ),
        "cut_off": _("The file is cut off in data row {rows}, so that row's cells count as gaps."),
        "extra_fields": ngettext(
            "Data row {rows} has more fields than the header, so its cells count as gaps. "
            "Put quotes around a cell that holds the separator.",
            "{count:,} rows have more fields than the header, so their cells count as gaps "
            "(data rows {rows}). Put quotes around cells that hold the separator.",
            count,
        ),
        "short_rows": ngettext(
            "Data row {rows} has fewer fields than the header; its last cells count as gaps.",
            "{count:,} rows have fewer fields than the header; their last cells count as gaps "
            "(data rows {rows}).",
            count,
        ),
        "sheets": _("Read {count:,} sheets with the same header together: {names}."),
        "other_sheets": _("Sheets with another header were not read: {names}. {sheet} picks one."),
        "extra_columns": _("Columns that some of the files lack were not read: {names}."),
        "merged_levels": _(
            "Levels that differ only in case, spaces or leading zeros count as one in: {names}."
        ),
    }[kind]
