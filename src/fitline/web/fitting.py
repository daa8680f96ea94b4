"""Fitting in the background."""

import logging
import threading
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any

from fitline.data.dataset import Progress
from fitline.errors import FitlineError
from fitline.messages import _, current_language
from fitline.web.fits import Fit, Kind

Kinds = dict[Kind, dict[str, Any]]  # the models to fit in turn, each with its own keywords
Recipe = Callable[[Kind, dict[str, Any], Progress], Fit]
TURNS = threading.Semaphore(2)  # more fits at once would only share the same cores and memory


class _StoppedError(Exception):
    pass


class Fitting(threading.Thread):
    """A daemon, so that it never delays an exit."""

    def __init__(self, make: Recipe, kinds: Kinds, done: Callable[[Fit], None], step: str):
        """`step` is the page that asked, and that shows the result."""
        super().__init__(target=partial(copy_context().run, self._fit), daemon=True)
        self._make, self._left, self._done, self.step = make, dict(kinds), done, step
        self._errors: dict[str, str] = {}  # by language
        self.stage: Kind | None = None  # while it waits for its turn
        self.made: list[str] = []  # the ids of its fits so far
        self.share, self.stopped = 0.0, False

    @property
    def error(self) -> str:
        """Why it failed. A message is worded where it arises, so another language tries again."""
        if any(self._errors.values()) and current_language() not in self._errors:
            self._fit()
        return self._errors.get(current_language(), "")

    def _fit(self) -> None:
        error = ""
        with TURNS:
            try:
                for kind, added in list(self._left.items()):
                    self.stage = kind
                    self._advance(0.0)
                    fit = self._make(kind, added, self._advance)
                    self._advance(1.0)
                    self._done(fit)
                    self.made.append(fit.id)
                    del self._left[kind]
            except _StoppedError:
                pass
            except FitlineError as refusal:
                error = str(refusal)
            except MemoryError:
                error = _("There is not enough memory for this. Use fewer features or levels.")
            except Exception:
                logging.getLogger(__name__).exception("A fit failed")
                error = unexpected()
        self._errors[current_language()] = error

    def _advance(self, share: float) -> None:
        if self.stopped:
            raise _StoppedError
        self.share = share


def unexpected() -> str:
    return _("Something went wrong in fitline. The terminal that runs it shows the details.")
