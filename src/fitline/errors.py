"""The one exception, and the one warning, that users see."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

from fitline.messages import _
from fitline.spelling import Option


class FitlineError(ValueError):
    """A problem that the user can fix. The message names the place, the cause and the cure.

    `values` fill the fields of `text` when it is shown, so that each front end spells any
    `Option` among them in its own way.
    """

    def __init__(self, text: str, /, **values: object) -> None:
        super().__init__(text)
        self.values = values

    def __str__(self) -> str:
        text: str = self.args[0]
        return text.format(**self.values) if self.values else text

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    @property
    def options(self) -> tuple[Option, ...]:
        """The options that the message names: those to set, change or drop."""
        return tuple(value for value in self.values.values() if isinstance(value, Option))


class FitlineWarning(UserWarning):
    """A guess of fitline's changed the data. The message names the option that undoes it."""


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
