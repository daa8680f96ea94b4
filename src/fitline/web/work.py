"""One file or saved model with all that is made from it, and a page's view of that."""

from dataclasses import dataclass, field
from functools import partial
from secrets import token_hex
from typing import Any
from urllib.parse import urlencode

from fitline.errors import FitlineError
from fitline.web.choices import Choices
from fitline.web.fits import Fit, Kind, fits_of, newest
from fitline.web.fitting import Fitting
from fitline.web.upload import Upload

MAX_FITS, MAX_DOWNLOADS = 8, 3  # of one work; the oldest make room
SHORT_FIT = 1.0  # seconds; one that ends by then needs no progress page


@dataclass(eq=False)
class Work:
    name: str
    upload: Upload | None = None  # None if it began with a saved model
    data: Choices | None = None  # as last chosen
    unread: FitlineError | None = None  # why the file could not be read
    id: str = field(default_factory=lambda: token_hex(4))
    fits: dict[str, Fit] = field(default_factory=dict)
    current: Fit | None = None  # for an address that names no model
    arrived: Fit | None = None  # a better model that no page has shown yet
    fitting: Fitting | None = None
    entered: dict[str, dict[str, str]] = field(default_factory=dict)  # to fill forms in again
    downloads: dict[str, tuple[Fit, Upload]] = field(default_factory=dict)

    @property
    def busy(self) -> bool:
        return bool(self.fitting and self.fitting.is_alive())

    @property
    def has_files(self) -> bool:
        return bool(self.upload or self.downloads or (self.current and self.current.upload))

    def add(self, fit: Fit) -> None:
        """An automatic model takes the plain one's place only if it validates better."""
        self.fits = newest(self.fits | {fit.id: fit}, MAX_FITS)
        replaces_plain = self.current and self.current.kind == "plain" and len(fit.added) == 1
        if fit.kind != "auto" or fit.gain > 0 or not replaces_plain:
            self.current = self.arrived = fit

    def offer(self, fit: Fit, file: Upload) -> None:
        self.downloads = newest(self.downloads | {token_hex(4): (fit, file)}, MAX_DOWNLOADS)

    def beside(self, fit: Fit) -> dict[str, Fit]:
        """By kind, this fit and the latest others from the same file and choices."""
        same = (f for f in self.fits.values() if (f.upload, f.chosen) == (fit.upload, fit.chosen))
        return {other.kind: other for other in same} | {fit.kind: fit}

    def start(
        self, step: str, upload: Upload, chosen: dict[str, Any], kinds: dict[Kind, dict[str, Any]]
    ) -> None:
        """Fit in the background, in place of any fit that is running."""
        self.stop()
        self.fitting = fitting = Fitting(partial(fits_of, upload, chosen, kinds), self.add, step)
        fitting.start()
        fitting.join(SHORT_FIT)

    def failure(self, step: str) -> str:
        """Why the last fit that this step asked for gave no model at all."""
        last = self.fitting
        return last.error if last and last.step == step and not last.made else ""

    def stop(self) -> None:
        if self.fitting:
            self.fitting.stopped, self.fitting = True, None

    def drop(self) -> None:
        """Let go of every file now, since an idle thread may still refer to this work."""
        self.stop()
        self.upload = self.current = self.arrived = self.unread = None
        self.fits, self.downloads = {}, {}


@dataclass(frozen=True)
class View:
    """What one page shows. Its links and forms name it, so each tab keeps to its own."""

    work: Work
    shown: Fit | None

    @property
    def fit(self) -> Fit:
        if not self.shown:
            raise NoModelError(self)
        return self.shown

    def url(self, path: str, fit: Fit | None = None, **query: Any) -> str:
        """The address of a step, a form or a download, for this model or for `fit`."""
        fit, work = fit or self.shown, self.work
        names = {"work": work.id} if work.name else {}
        names |= {"model": fit.id} if fit else {}
        return f"{path}?{urlencode(names | query, doseq=True)}".removesuffix("?")

    def latest(self, path: str) -> str:
        """The address of a step for whichever model the running fit ends with."""
        return View(self.work, None).url(path)


class NoModelError(Exception):
    """A step was asked for before there is a model. Its argument is the view."""
