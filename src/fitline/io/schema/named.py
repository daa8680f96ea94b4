"""Which columns the user named. Their numbers are taken as they stand, whatever they are called."""

import re

from fitline.io.names import name_key
from fitline.settings import Settings


def is_named(name: str, settings: Settings) -> bool:
    """Whether the column is among the features, or stands in the formula or the condition."""
    if name_key(name) in map(name_key, settings.features or ()):
        return True
    text = f"{settings.formula or ''} {settings.where or ''}".casefold()
    # Most columns fail the first test, and a pattern for each of thousands would be slow.
    word = name.casefold()
    return word in text and bool(re.search(rf"(?<![\w.]){re.escape(word)}(?![\w.(])", text))
