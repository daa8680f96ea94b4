"""The guesses that changed a model's data. They stand first among its warnings."""

from typing import TYPE_CHECKING

from fitline.io.notes import NO_GUESS, Guess
from fitline.io.schema.guesses import reading_guesses
from fitline.messages import _

if TYPE_CHECKING:
    from fitline.model.model import Model


def guesses_of(model: "Model") -> list[Guess]:
    """Each guess in the order that it was made: in reading the rows, the cells, then the levels."""
    found = reading_guesses(
        model.notes, model.table_schema, model.account, model.design.columns, model.settings
    )
    for name, count in model.column_map.pooled.items():
        if count > 1:  # one level alone only changes its name
            text = _("In {name!r}, {count:,} levels with under 5 rows are pooled as (other).")
            found.append(Guess("pooled", name, NO_GUESS, text.format(name=name, count=count)))
    return found + [guess for part in model.parts for guess in part.guesses()]
