"""Each browser's own work, found by a secret in its cookie."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_urlsafe
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import Depends, Request

from fitline.model.model import Model
from fitline.web.dataset import Dataset
from fitline.web.fits import Fit, Fitting, Recipe
from fitline.web.guard import cookie, set_cookie
from fitline.web.upload import Upload

MAX_BROWSERS = 16
SHORT_FIT = 1.0  # seconds; one that ends by then needs no progress page


@dataclass(eq=False)
class Work:
    folder: Path
    fit: Fit | None = None
    data: Dataset | None = None
    unread: Upload | None = None  # could not be read, and waits for other reading options
    fitting: Fitting | None = None
    reading: dict[str, Any] = field(default_factory=dict)  # as last entered
    entered: dict[str, dict[str, str]] = field(default_factory=dict)  # by step
    priced: Upload | None = None

    @property
    def busy(self) -> bool:
        return bool(self.fitting and self.fitting.is_alive())

    @property
    def has_files(self) -> bool:
        return bool(self.data or self.unread or self.priced or (self.fit and self.fit.upload))

    def start(self, make: Recipe, step: str) -> None:
        """Fit in the background, in place of any fit that is running."""
        self.stop()
        self.fitting = fitting = Fitting(make, self.show, step)
        fitting.start()
        fitting.join(SHORT_FIT)

    def show(self, fit: Fit) -> None:
        """What was entered stays while the columns do."""
        if not self.fit or _columns(self.fit) != _columns(fit):
            self.entered = {}
        self.fit, self.priced = fit, None

    def failure(self, step: str) -> str:
        return self.fitting.error if self.fitting and self.fitting.step == step else ""

    def drop(self) -> None:
        """Let go of every file now, since an idle thread may still refer to this work."""
        self.stop()
        self.fit = self.data = self.unread = self.priced = None

    def stop(self) -> None:
        if self.fitting:
            self.fitting.stopped, self.fitting = True, None


def _columns(fit: Fit) -> set[str]:
    return {fit.model.target, *next(iter(fit.models.values())).features}


class Shelf:
    """The work of the browsers seen last. Those without a file make room first."""

    def __init__(self, served: Model | None) -> None:
        self._served, self._folder = served, TemporaryDirectory(prefix="fitline-")
        self._path = Path(self._folder.name)
        self._works: OrderedDict[str, Work] = OrderedDict()
        self._lock = threading.Lock()

    def work_for(self, request: Request, *, keep: bool = False) -> Work:
        """This browser's work. A newcomer's takes room on the shelf only if it is to be kept."""
        with self._lock:
            if (key := cookie(request, "work")) in self._works:
                self._works.move_to_end(key)
                return self._works[key]
            work = Work(self._path, Fit({"saved": self._served}, "saved") if self._served else None)
            if keep:
                if len(self._works) >= MAX_BROWSERS:
                    self._works.pop(min(self._works, key=lambda k: self._works[k].has_files)).drop()
                self._works[key := token_urlsafe(32)] = work
                set_cookie(request, "work", key)
            return work

    def clear(self) -> None:
        for work in self._works.values():
            work.drop()
        self._folder.cleanup()


async def _own_work(request: Request) -> Work:
    shelf: Shelf = request.app.state.shelf
    return shelf.work_for(request, keep=request.method == "POST")


OwnWork = Annotated[Work, Depends(_own_work)]


class NoModelError(Exception):
    """A step was asked for before there is a model."""


async def _own_fit(work: OwnWork) -> Fit:
    if not work.fit:
        raise NoModelError
    return work.fit


OwnFit = Annotated[Fit, Depends(_own_fit)]
