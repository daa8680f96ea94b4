"""Bring the Chinese catalogue up to date with the source, and compile it."""

import ast
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import click
from babel.messages import Catalog, Message
from babel.messages.extract import extract_from_dir
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

PACKAGE = Path(__file__).resolve().parents[1] / "src" / "fitline"
PO = PACKAGE / "locale" / "zh" / "LC_MESSAGES" / "fitline.po"
MO = PO.with_suffix(".mo")

# How those of Click's messages begin that our commands can show.
CLICK_OPENINGS = (
    *("Usage:", "Options", "Commands", "Positional", "Show th", "%(prog)s", "default:", "Try "),
    *("Error: {", "Aborted", "Missing ", "No such ", "Did you mean", "Got unexpected", "Option "),
    *("Argument ", "Invalid value", "Choose from", "{value!r} is not {", "{value} is not in"),
    "{value!r} is not a valid {",
)
FROM_CLICK = "Click"

Id = str | tuple[str, ...] | list[str]


def python_calls(file: Any, *_unused: Any, options: Any) -> Iterator[Any]:
    """A reader for Babel, whose own misses a call inside an f-string."""
    for node in ast.walk(ast.parse(file.read())):
        match node:
            case ast.Call(func=ast.Name(id="_" | "ngettext" as name), args=arguments):
                texts = [a.value if isinstance(a, ast.Constant) else None for a in arguments]
                yield node.lineno, name, texts, []


def extract(folder: Path) -> Iterator[Id]:
    readers: list[Any] = [("**.py", python_calls), ("**.html", "jinja2")]
    # When silent, a template that cannot be parsed passes for one without messages.
    options = {"**.html": {"silent": "false", "extensions": "jinja2.ext.do"}}
    return (found[2] for found in extract_from_dir(folder, readers, options))


def forms(text: Id | None) -> tuple[str, ...]:
    return tuple(text) if isinstance(text, tuple | list) else (text or "",)


def singular(message: Id) -> str:
    return forms(message)[0]


def read() -> Catalog:
    with PO.open("rb") as file:
        return read_po(file, abort_invalid=True)


def update(catalogue: Catalog) -> None:
    """Add new messages and remove unused ones. Click's stay, as its releases word them apart."""
    ours = set(extract(PACKAGE))
    for message in messages(catalogue):
        if message.id not in ours and FROM_CLICK not in message.auto_comments:
            del catalogue[message.id]
    for text in ours:
        catalogue.add(text)
    for text in extract(Path(click.__file__).parent):
        if singular(text).startswith(CLICK_OPENINGS):
            catalogue.add(text, auto_comments=[FROM_CLICK])


def messages(catalogue: Catalog) -> list[Message]:
    return [message for message in catalogue if message.id]  # less the header


def unfinished(catalogue: Catalog) -> list[str]:
    return [singular(m.id) for m in messages(catalogue) if m.fuzzy or not all(forms(m.string))]


def compiled(catalogue: Catalog) -> bytes:
    write_mo(file := BytesIO(), catalogue)
    return file.getvalue()


def write(catalogue: Catalog) -> None:
    for message in messages(catalogue):
        message.flags &= {"fuzzy"}  # Babel takes "95% interval" for a format string
    with PO.open("wb") as file:
        write_po(file, catalogue, width=0, sort_output=True, ignore_obsolete=True)
    MO.write_bytes(compiled(catalogue))


def main() -> None:
    catalogue = read()
    update(catalogue)
    write(catalogue)
    if missing := unfinished(catalogue):
        sys.exit("\n".join([f"Translate these in {PO}, then run this again:", *missing]))


if __name__ == "__main__":
    main()
