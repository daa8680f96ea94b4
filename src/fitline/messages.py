"""Translation of everything that a person reads, through a standard gettext catalogue."""

import gettext
import locale
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from os import environ
from pathlib import Path

LANGUAGES = ("en", "zh")
CATALOGUES = Path(__file__).with_name("locale")

# A context variable, so that two web requests can each have their own language.
_chosen: ContextVar[str | None] = ContextVar("language", default=None)


def current_language() -> str:
    """The language chosen with `language`, else the locale's."""
    if chosen := _chosen.get():
        return chosen
    names = (environ.get(name) for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    # Windows sets none of these. Without a second argument setlocale only asks, and there it
    # answers with a name such as "Chinese (Simplified)_China.936".
    name = next(filter(None, names), "") or locale.setlocale(locale.LC_CTYPE)
    return "zh" if name.startswith(("zh", "Chinese")) else "en"


@contextmanager
def language(code: str | None) -> Iterator[None]:
    """Write summaries, messages and pictures in "en" or "zh" inside this block."""
    token = _chosen.set(code or _chosen.get())
    try:
        yield
    finally:
        _chosen.reset(token)


@cache
def catalogue(code: str) -> gettext.NullTranslations:
    return gettext.translation("fitline", CATALOGUES, [code], fallback=True)


def _(text: str) -> str:
    return catalogue(current_language()).gettext(text)


def ngettext(one: str, many: str, count: int) -> str:
    return catalogue(current_language()).ngettext(one, many, count)
