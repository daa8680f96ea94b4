"""Which columns the user named. Their numbers are taken as they stand, whatever they are called."""

import re

from fitline.io.names import name_key
from fitline.settings import Settings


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
