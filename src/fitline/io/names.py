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


def by_column(given: Mapping[str, Any] | None, known: Collection[str]) -> dict[str, Any]:
    """What an option gives to each of the `known` columns, under the column's own spelling."""
    pairs = (given or {}).items()
    found = ((find_name(n, known) or find_name(f"column{n}", known), value) for n, value in pairs)
    return {name: value for name, value in found if name}


def locate(column: Column, known: Collection[str]) -> str | None:
    """The name that supplies a column: its own, or that of the column that it is a piece of."""
    return find_name(column.name, known) or find_name(column.origin, known)


def no_such_column(
    table: str, name: str, known: Iterable[str], encoding: str | None = None
) -> FitlineError:
    """The error for a name that a table lacks. It gives the `encoding`, which can garble names."""
    text, values = _lacking(table, [name], known, encoding)
    return FitlineError(text, **values)


class AbsentColumns(FitlineError):
    """A table lacks some `columns` that it is to be read with. It has the names `known`."""

    columns: Sequence[Column] = ()
    known: Collection[str] = ()


def absent_columns(
    table: str, columns: Sequence[Column], known: Collection[str], encoding: str | None
) -> AbsentColumns:
    names = list(dict.fromkeys(column.origin for column in columns))
    text, values = _lacking(table, names, known, encoding)
    error = AbsentColumns(text, **values)
    error.columns, error.known = columns, known
    return error


def _lacking(
    table: str, names: list[str], known: Iterable[str], encoding: str | None
) -> tuple[str, dict[str, object]]:
    if len(names) == 1:
        message = _("{table} has no column {name!r}.").format(table=table, name=names[0])
        message += f" {suggestion(names[0], known)}"
    else:
        message = _(
            "{table} lacks the columns {names}. Add them, with empty cells where a value is not "
            "known."
        ).format(table=table, names=listing(map(repr, names), len(names)))
    if encoding is None or encoding.startswith("utf-8"):
        return message, {}
    hint = _("The file was read as {encoding}; if that is wrong, use {cure}.")
    return "{message} " + hint, {
        "message": message,
        "encoding": encoding,
        "cure": Option("encoding"),
    }


def check_width(table: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise FitlineError(
            _(
                "{table} has {width:,} columns, and the limit is {limit:,}. "
                "Check that each record is on a line of its own, or remove columns."
            ).format(table=table, width=width, limit=MAX_COLUMNS)
        )


def free_prefix(added: Collection[str], taken: Iterable[str]) -> str:
    """What to put before the names of added columns so that none replaces one that is there."""
    prefix, known = "", {name.casefold() for name in taken}
    while any((prefix + name).casefold() in known for name in added):
        prefix += "fitline_"
    return prefix
