"""The one exception that users see."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

from fitline.messages import _


class FitlineError(ValueError):
    """A problem that the user can fix. The message names the place, the cause and the cure."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists some."""
    by_folded = {other.casefold(): other for other in known}
    if close := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5):
        return _("Did you mean {name!r}?").format(name=by_folded[close[0]])
    return _("Choose from: {names}.").format(names=listing(by_folded.values(), 12))


def cause(error: Exception) -> str:
    """The system's reason for a failure; its commonest ones in the reader's language."""
    known = {
        errno.ENOENT: _("No such file or directory"),
        errno.EACCES: _("Permission denied"),
        errno.EISDIR: _("Is a directory"),
        errno.ENOSPC: _("No space left on device"),
        errno.EADDRINUSE: _("Address already in use"),
    }
    return known.get(getattr(error, "errno", 0)) or getattr(error, "strerror", "") or str(error)


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for use inside a sentence."""
    names = [str(item) for item in items]
    return _(", ").join(names[:most] + ["…"] * (len(names) > most))
