"""Fitting in the background."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextvars import copy_context
from functools import partial

from fitline.data.dataset import Progress
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.web.fits import Fit, Kind

Recipe = Callable[[Callable[[Kind], Progress]], Iterator[Fit]]
TURNS = threading.Semaphore(2)  # more fits at once would only share the same cores and memory


class _StoppedError(Exception):
    pass


class Fitting(threading.Thread):
    """A daemon, so that it never delays an exit. Its messages are worded as its request's are."""

    def __init__(self, make: Recipe, done: Callable[[Fit], None], step: str):
        """`step` is the page that asked, and that shows the result."""
        super().__init__(target=partial(copy_context().run, self._fit, make, done), daemon=True)
        self.step = step
        self.stage: Kind | None = None  # while it waits for its turn
        self.made: list[str] = []  # the ids of its fits so far
        self.share, self.error, self.stopped = 0.0, "", False

    def _fit(self, make: Recipe, done: Callable[[Fit], None]) -> None:
        with TURNS:
            try:
                for fit in make(self._begin):
                    self._advance(1.0)
                    done(fit)
                    self.made.append(fit.id)
            except _StoppedError:
                pass
            except FitlineError as error:
                self.error = str(error)
            except MemoryError:
                self.error = _("There is not enough memory for this. Use fewer features or levels.")
            except Exception:
                logging.getLogger(__name__).exception("A fit failed")
                self.error = unexpected()

    def _begin(self, stage: Kind) -> Progress:
        self.stage = stage
        self._advance(0.0)
        return self._advance

    def _advance(self, share: float) -> None:
        if self.stopped:
            raise _StoppedError
        self.share = share


def unexpected() -> str:
    return _("Something went wrong in fitline. The terminal that runs it shows the details.")
