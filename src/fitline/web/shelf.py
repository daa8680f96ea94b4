"""Each browser's own works, found by a secret in its cookie and named in its addresses."""

import threading
from collections import OrderedDict
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from secrets import token_hex, token_urlsafe
from tempfile import TemporaryDirectory
from typing import Annotated, BinaryIO

from fastapi import Depends, HTTPException, Request

from fitline.messages import _
from fitline.model.model import Model
from fitline.spelling import spelling
from fitline.web.controls import absent_controls, as_control
from fitline.web.fits import Fit
from fitline.web.forms import Texts, filled
from fitline.web.guard import cookie, set_cookie
from fitline.web.upload import Upload
from fitline.web.work import View, Work

MAX_BROWSERS, MAX_WORKS = 16, 6


class Shelf:
    """The works of the browsers seen last. Browsers without a file make room first."""

    def __init__(self, served: Model | None) -> None:
        self._served = Fit(served, "saved") if served else None
        self._served_id = token_hex(4)  # another run may serve another model
        self._folder = TemporaryDirectory(prefix="fitline-")
        self._browsers: OrderedDict[str, OrderedDict[str, Work]] = OrderedDict()
        self._lock = threading.RLock()

    def store(self, name: str | None, content: BinaryIO) -> Upload:
        return Upload(Path(self._folder.name), name, content)

    def works(self, request: Request) -> list[Work]:
        """This browser's, the one seen last at the end."""
        with self._lock:
            return list(self._browsers.get(_key(request), {}).values())

    def view(self, request: Request, *, keep: bool = False) -> View:
        """What the address names, or else what this browser saw last.

        Work on the served model takes room on the shelf only if it is to be kept.
        """
        wanted, model = (request.query_params.get(name) for name in ("work", "model"))
        works = self.works(request)
        found = [w for w in works if w.id == wanted or not (wanted or w.unread)]
        if not found and wanted not in (None, self._served_id):
            raise _gone()
        work = found[-1] if found else self._first_work()
        if model and model not in work.fits:
            raise _gone()
        if found or (keep and work.name):
            self.add(request, work)
        typed = filled({name: text for name, text in request.query_params.items() if "." in name})
        return View(work, work.fits[model] if model else work.current, typed)

    def model(self, request: Request) -> Model | None:
        """For the API: the model that the caller saw last, or else the served one."""
        fit = self.view(request).shown or self._served
        return fit.model if fit else None

    def add(self, request: Request, work: Work) -> None:
        """Make this the browser's latest work. A file that could not be read makes room first."""
        with self._lock:
            if (key := _key(request)) not in self._browsers:
                self._make_room()
                key = request.state.browser = token_urlsafe(32)
                set_cookie(request, "work", key)
            works = self._browsers.setdefault(key, OrderedDict())
            if work.id not in works:
                for failed in [other.id for other in works.values() if other.unread]:
                    works.pop(failed).drop()
                if len(works) >= MAX_WORKS:
                    works.popitem(last=False)[1].drop()
            works[work.id] = work
            works.move_to_end(work.id)
            self._browsers.move_to_end(key)

    def clear(self) -> None:
        for works in self._browsers.values():
            for work in works.values():
                work.drop()
        self._folder.cleanup()

    def _first_work(self) -> Work:
        if not (fit := self._served):
            return Work("")
        return Work(fit.model.target, id=self._served_id, fits={fit.id: fit}, current=fit)

    def _make_room(self) -> None:
        def has_files(key: str) -> bool:
            return any(work.has_files for work in self._browsers[key].values())

        if len(self._browsers) >= MAX_BROWSERS:
            for work in self._browsers.pop(min(self._browsers, key=has_files)).values():
                work.drop()


def _key(request: Request) -> str:
    return getattr(request.state, "browser", None) or cookie(request, "work")


def _gone() -> HTTPException:
    text = _(
        "The data or model of this page is no longer here: fitline was restarted, or newer work "
        "took its place. Open your file or your saved model again."
    )
    return HTTPException(410, text)


def shelf_of(request: Request) -> Shelf:
    shelf: Shelf = request.app.state.shelf
    return shelf


async def _view(request: Request, texts: Texts) -> AsyncIterator[View]:
    """A form that was sent adds to what is typed. Messages name only controls that the view has."""
    view = shelf_of(request).view(request, keep=request.method == "POST")
    step = request.url.path.split("/")[1]
    sent = {f"{step}.{name}": text for name, text in texts.items()}
    with spelling(partial(as_control, absent=absent_controls(step, view.shown))):
        yield replace(view, typed=filled(view.typed | sent))


Viewed = Annotated[View, Depends(_view)]
