"""One file or saved model with all that is made from it, and a page's view of that."""

from dataclasses import dataclass, field, replace
from functools import partial
from secrets import token_hex
from typing import Any
from urllib.parse import urlencode

from fitline.web.fits import Fit, fit_of
from fitline.web.fitting import Fitting, Kinds
from fitline.web.forms import under
from fitline.web.keeping import Keeper, newest
from fitline.web.upload import Upload

MAX_FITS, MAX_DOWNLOADS = 8, 3  # of one work; the oldest make room
SHORT_FIT = 1.0  # seconds; one that ends by then needs no progress page


@dataclass(eq=False)
class Work(Keeper):
    name: str
    upload: Upload | None = None  # None if it began with a saved model
    unread: bool = False  # whether no way to read the file has been found yet
    id: str = field(default_factory=lambda: token_hex(4))
    fits: dict[str, Fit] = field(default_factory=dict)
    current: Fit | None = None  # for an address that names no model
    arrived: Fit | None = None  # a better model that no page has shown yet
    fitting: Fitting | None = None
    fitted_with: dict[str, str] = field(default_factory=dict)  # what the last tab to fit had typed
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

    def stop(self) -> None:
        if self.fitting:
            self.fitting.stopped, self.fitting = True, None

    def drop(self) -> None:
        """Let go of every file now, since an idle thread may still refer to this work."""
        self.stop()
        self.upload = self.current = self.arrived = None
        self.fits, self.downloads = {}, {}


@dataclass(frozen=True)
class View:
    """What one page shows: a work, a model, and all that its tab has typed on any step.

    The server keeps none of it. Every address holds it, so each tab has its own.
    """

    work: Work
    shown: Fit | None
    typed: dict[str, str] = field(default_factory=dict)  # by "step.field"; only what is not blank

    @property
    def fit(self) -> Fit:
        if not self.shown:
            raise NoModelError(self)
        return self.shown

    def entered(self, step: str) -> dict[str, str]:
        return under(f"{step}.", self.typed)

    def url(self, path: str, fit: Fit | None = None, **query: Any) -> str:
        """The address of a step, a form or a download, for this model or for `fit`."""
        fit, work = fit or self.shown, self.work
        names = {"work": work.id} if work.name else {}
        names |= {"model": fit.id} if fit else {}
        return f"{path}?{urlencode(names | query | self.typed, doseq=True)}".removesuffix("?")

    def latest(self, path: str) -> str:
        """The address of a step for whichever model the running fit ends with."""
        return replace(self, shown=None).url(path)

    def picture(self, path: str, **query: Any) -> str:
        """An address without what is typed, so that no keystroke has it drawn again."""
        return replace(self, typed={}).url(path, **query)

    def start(self, step: str, upload: Upload, chosen: dict[str, Any], kinds: Kinds) -> str:
        """Fit in the background, in place of any running fit. Gives the address that awaits it."""
        work = self.work
        work.stop()
        work.fitted_with = self.typed
        work.fitting = fitting = Fitting(partial(fit_of, upload, chosen), kinds, work.add, step)
        fitting.start()
        fitting.join(SHORT_FIT)
        return self.latest(f"/{step}")

    def failure(self, step: str) -> str:
        """Why the fit that this step asked for gave no model, until anything is typed anew."""
        last, unchanged = self.work.fitting, self.typed == self.work.fitted_with
        return last.error if last and last.step == step and not last.made and unchanged else ""


class NoModelError(Exception):
    """A step was asked for before there is a model. Its argument is the view."""
