"""Column names: making them unique, finding them, and the little that they tell."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from fitline.errors import FitlineError, listing, suggestion
from fitline.io.batch import Column
from fitline.messages import _
from fitline.spelling import Option

MAX_COLUMNS = 20_000  # more is a file whose line breaks were lost


@lru_cache(MAX_COLUMNS)
def name_key(name: str) -> str:
    """One spelling for all names that differ only in case, width, spaces or underscores."""
    return re.sub(r"^# |[\s_]+|(?<=\w)-(?=[^\W\d])", "", normalize("NFKC", name).casefold())


@lru_cache(MAX_COLUMNS)
def name_words(name: str) -> str:
    """`salePrice_USD` as `sale price usd`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.\-]", " ", normalize("NFKC", name))
    return " ".join(spaced.casefold().split())


def well_formed(text: str) -> str:
    """With lone surrogates, which badly decoded bytes leave and UTF-8 cannot hold, spelled out."""
    return text.encode(errors="backslashreplace").decode()


def unique_names(cells: Iterable[str]) -> list[str]:
    """Tidy names. An empty one is called after its place, and a repeated one is numbered."""
    given = [" ".join(well_formed(cell).replace("\ufeff", "").split()) for cell in cells]
    # Polars would take `*` and `^…$` for patterns.
    given = [re.sub(r"^\*$|^\^+(?=.*\$$)", "", cell) for cell in given]
    names: dict[str, None] = {}
    reserved = set(given)
    for index, cell in enumerate(given, 1):
        name = stem = cell or f"column{index}"
        copy = 1
        while name in names or (name != cell and name in reserved):
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return list(names)


def find_name(name: str, known: Collection[str]) -> str | None:
    """The name itself, or the only one that differs from it in case and spaces alone."""
    if name in known:
        return name
    key = name_key(name)
    matches = [other for other in known if name_key(other) == key]
    return matches[0] if len(matches) == 1 else None


def find_column(name: str, known: Collection[str]) -> str | None:
    """Like `find_name`, but 3 also finds `column3`, as a table with no header calls it."""
    return find_name(name, known) or find_name(f"column{name}", known)


def by_column(given: Mapping[str, Any] | None, known: Collection[str]) -> dict[str, Any]:
    """What an option gives to each of the `known` columns, under the column's own spelling."""
    pairs = (given or {}).items()
    return {own: value for name, value in pairs if (own := find_column(name, known))}


def locate(column: Column, known: Collection[str]) -> str | None:
    """The name that supplies a column: its own, or that of the column that it is a piece of."""
    return find_name(column.name, known) or find_name(column.origin, known)


def holds_piece(name: str, column: Column) -> bool:
    """Whether the name that supplies a piece is its compound column's, and not its own."""
    return bool(column.piece) and name_key(name) != name_key(column.name)


class AbsentColumns(FitlineError):
    """A table lacks the columns `names`. It has those that are `known`."""

    names: Sequence[str] = ()
    known: Collection[str] = ()


def no_such_column(
    table: str, name: str, known: Collection[str], encoding: str | None = None, *others: str
) -> AbsentColumns:
    """The error for a name, and any `others`, that a table lacks.

    It gives the `encoding`, since a wrong one garbles names.
    """
    names = [name, *others]
    message = _("{table} has no column {name!r}.").format(table=table, name=name)
    message += f" {suggestion(name, known)}"
    if others:
        message = _(
            "{table} lacks the columns {names}. Add them, with empty cells where a value is not "
            "known."
        ).format(table=table, names=listing(map(repr, names), len(names)))
    error = AbsentColumns(message)
    if encoding and not encoding.startswith("utf-8"):
        hint = "{message} " + _("The file was read as {encoding}; if that is wrong, use {cure}.")
        error = AbsentColumns(hint, message=message, encoding=encoding, cure=Option("encoding"))
    error.names, error.known = names, known
    return error


def check_width(table: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise FitlineError(
            _(
                "{table} has {width:,} columns, and the limit is {limit:,}. "
                "Check that each record is on a line of its own, or remove columns."
            ),
            table=table,
            width=width,
            limit=MAX_COLUMNS,
        )


def free_prefix(added: Collection[str], taken: Iterable[str]) -> str:
    """What to put before the names of added columns so that none replaces one that is there."""
    prefix, known = "", {name.casefold() for name in taken}
    while any((prefix + name).casefold() in known for name in added):
        prefix += "fitline_"
    return prefix
