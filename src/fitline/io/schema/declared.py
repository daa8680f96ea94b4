"""What the user says of columns: their types, which are keys, and which are named for the fit.

All of it beats any guess. A named column's numbers are taken as they stand, whatever it is called.
"""

import re
from dataclasses import replace

from fitline.errors import FitlineError
from fitline.io.batch import Column
from fitline.io.names import by_column, find_column, name_key, no_such_column
from fitline.messages import _
from fitline.settings import Settings
from fitline.spelling import Option


def with_declared_pieces(
    columns: dict[str, Column], settings: Settings, table: str
) -> dict[str, Column]:
    """Return the columns, where the pieces of a compound one have their declared types too."""
    for name in settings.types or ():
        if not find_column(name, columns):
            raise no_such_column(table, name, columns)
    declared = by_column(settings.types, columns).items()
    return columns | {n: replace(columns[n], kind=kind) for n, kind in declared if columns[n].piece}


def check_saved_types(columns: dict[str, Column], settings: Settings) -> None:
    """Refuse a declared type that differs from the one that the model was fitted with."""
    for name, kind in by_column(settings.types, columns).items():
        if kind != columns[name].kind:
            raise FitlineError(
                _("The model was fitted with {name!r} as {own}. Fit it again with {cure}."),
                name=name,
                own=columns[name].kind,
                cure=Option("types", {name: kind}),
            )


def is_key(name: str, settings: Settings) -> bool:
    """Whether the column is asked for as groups: in C(), absorbed, as clusters or as a key."""
    formula = settings.formula or ""
    absorbed = "+".join(part for part in formula.split("|")[1:] if not {"~", "～"} & set(part))
    keys = [*re.findall(r"\bC\((\s*`[^`]*|[^,)]*)", formula), *re.split("[+:^]", absorbed)]
    for given in (settings.cluster_by, settings.entity, settings.keys):
        keys += given if isinstance(given, tuple | list) else [str(given or "")]
    return name_key(name) in {name_key(key.strip(" `'\"")) for key in keys}


def is_named(name: str, settings: Settings) -> bool:
    """Whether the column is among the features or in the formula. With `guess` off, all are."""
    if not settings.guess or name_key(name) in map(name_key, settings.features or ()):
        return True
    return _stands_in(name, settings.formula)


def is_chosen(name: str, settings: Settings) -> bool:
    """Whether the column would be in a fit by fitline's own choice, and not by the user's."""
    if settings.formula or settings.features or _stands_in(name, settings.where):
        return False
    named = filter(None, [settings.target, settings.weights, *settings.include])
    return name_key(name) not in map(name_key, named)


def _stands_in(name: str, expression: str | None) -> bool:
    word, text = name.casefold(), (expression or "").casefold()
    # Most columns fail the first test, and a pattern for each of thousands would be slow.
    return word in text and bool(re.search(rf"(?<![\w.]){re.escape(word)}(?![\w.(])", text))
