"""The guesses that were made in reading a table, which are known before any fit."""

from collections.abc import Iterator, Sequence

from fitline.errors import listing
from fitline.io.account import Account, describe_unreadable
from fitline.io.batch import DATE_DIGITS, Column, Kind
from fitline.io.names import find_name
from fitline.io.notes import Guess, Note
from fitline.io.schema.declared import is_named
from fitline.io.schema.roles import Schema
from fitline.messages import _
from fitline.settings import Settings
from fitline.spelling import Option


def reading_guesses(
    notes: Sequence[Note],
    schema: Schema,
    account: Account,
    columns: Sequence[Column],
    settings: Settings,
) -> list[Guess]:
    """Those about the rows, then those about the cells of `columns`, which are the features."""
    features = {column.name for column in columns}
    found = [guess for note in notes for guess in note.guesses()]
    found += schema.guesses(settings)
    for tally in account.unreadable:
        name = tally.column
        # A target has no other reading, and a declared type is no guess to undo.
        could_be_labels = name in features and not find_name(name, settings.types or ())
        undo = Option("types", {name: "category"}) if could_be_labels else None
        found.append(Guess("unreadable", name, undo, describe_unreadable(tally)))
    pieces: dict[str, list[str]] = {}
    for column in columns:
        found += _cell_guesses(column)
        if column.piece and column.piece.what != "remark" and not is_named(column.name, settings):
            pieces.setdefault(column.origin, []).append(column.name)
    for name, parts in pieces.items():
        text = _("Split column {name!r} into {names}.").format(name=name, names=listing(parts))
        found.append(Guess("split", name, Option("types", {name: "category"}), text))
    return found


def _cell_guesses(column: Column) -> Iterator[Guess]:
    """Yield the guesses by which some of a column's cells are not read as they stand."""
    name = column.name

    def guess(kind: str, text: str, other_type: Kind | None) -> Guess:
        undo = other_type and Option("types", {name: other_type})
        return Guess(kind, name, undo, text.format(name=name, cell=column.doubt))

    if column.zero_is_gap:
        text = _("In {name!r}, 0 is taken for an unknown place, and counts as a gap.")
        yield guess("codes", text, "number")
    if column.doubt and column.kind == "category":
        text = _("In {name!r}, {cell!r} is taken to mean missing, and counts as a gap.")
        yield guess("labels", text, None)
    elif column.doubt == DATE_DIGITS:
        text = _("The numbers in {name!r} are read as dates, as 20240131 is.")
        yield guess("dates", text, "number")
    elif column.doubt:
        text = _("{name!r} has few values, such as {cell!r}. They count as points on a scale.")
        yield guess("labels", text, "category")
