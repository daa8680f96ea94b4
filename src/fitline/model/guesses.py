"""The guesses that changed a model's data. They stand first among its warnings."""

from typing import TYPE_CHECKING

from fitline.errors import listing
from fitline.io.account import describe_unreadable
from fitline.io.batch import DATE_DIGITS
from fitline.io.names import find_name
from fitline.io.notes import NO_GUESS, Guess
from fitline.io.schema.declared import is_named
from fitline.messages import _
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.model.model import Model


def guesses_of(model: "Model") -> list[Guess]:
    """Each guess in the order that it was made: in reading the rows, the cells, then the levels."""
    found = [guess for note in model.notes for guess in note.guesses()]
    found += model.table_schema.guesses(model.settings)
    for tally in model.account.unreadable:
        name = tally.column
        # A target has no other reading, and a declared type is no guess to undo.
        could_be_labels = name in model.features and not find_name(name, model.settings.types or ())
        undo = Option("types", {name: "category"}) if could_be_labels else None
        found.append(Guess("unreadable", name, undo, describe_unreadable(tally)))
    pieces: dict[str, list[str]] = {}
    for column in model.design.columns:
        name = column.name
        if column.zero_is_gap:
            text = _("In {name!r}, 0 is taken for an unknown place, and counts as a gap.")
            undo = Option("types", {name: "number"})
            found.append(Guess("codes", name, undo, text.format(name=name)))
        if column.doubt and column.kind == "category":
            text = _("In {name!r}, {cell!r} is taken to mean missing, and counts as a gap.")
            found.append(Guess("labels", name, None, text.format(name=name, cell=column.doubt)))
        elif column.doubt == DATE_DIGITS:
            text = _("The numbers in {name!r} are read as dates, as 20240131 is.")
            undo = Option("types", {name: "number"})
            found.append(Guess("dates", name, undo, text.format(name=name)))
        elif column.doubt:
            text = _("{name!r} has few values, such as {cell!r}. They count as points on a scale.")
            undo = Option("types", {name: "category"})
            found.append(Guess("labels", name, undo, text.format(name=name, cell=column.doubt)))
        if column.piece and column.piece.what != "remark" and not is_named(name, model.settings):
            pieces.setdefault(column.origin, []).append(name)
    for name, parts in pieces.items():
        text = _("Split column {name!r} into {names}.").format(name=name, names=listing(parts))
        found.append(Guess("split", name, Option("types", {name: "category"}), text))
    for name, count in model.column_map.pooled.items():
        if count > 1:  # one level alone only changes its name
            text = _("In {name!r}, {count:,} levels with under 5 rows are pooled as (other).")
            found.append(Guess("pooled", name, NO_GUESS, text.format(name=name, count=count)))
    return found + [guess for part in model.parts for guess in part.guesses()]
