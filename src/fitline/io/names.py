"""Column names: making them unique, finding them, and the little that they tell."""

import re
from collections.abc import Collection, Iterable
from unicodedata import normalize

from fitline.errors import FitlineError, suggestion
from fitline.io.batch import Column
from fitline.messages import _
from fitline.spelling import Option

MAX_COLUMNS = 20_000


def name_key(name: str) -> str:
    return re.sub(r"^# |[\s_]+|(?<=\w)-(?=[^\W\d])", "", normalize("NFKC", name).casefold())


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


def locate(column: Column, known: Collection[str]) -> str | None:
    """The name that supplies a column: its own, or that of the column that it is a piece of."""
    return find_name(column.name, known) or find_name(column.origin, known)


def no_such_column(
    table: str, name: str, known: Iterable[str], encoding: str | None = None
) -> FitlineError:
    """`encoding` is the file's, since a wrong guess at it garbles the names."""
    message = _("{table} has no column {name!r}.").format(table=table, name=name)
    return with_encoding(f"{message} {suggestion(name, known)}", encoding)


def with_encoding(message: str, encoding: str | None) -> FitlineError:
    """An error about a file's names, which says how the file was decoded unless as UTF-8."""
    if encoding is None or encoding.startswith("utf-8"):
        return FitlineError(message)
    hint = _("The file was read as {encoding}; if that is wrong, use {cure}.")
    return FitlineError(
        "{message} " + hint, message=message, encoding=encoding, cure=Option("encoding")
    )


def check_width(table: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise FitlineError(
            _(
                "{table} has {width:,} columns, and the limit is {limit:,}. "
                "Check that each record is on a line of its own, or remove columns."
            ).format(table=table, width=width, limit=MAX_COLUMNS)
        )
