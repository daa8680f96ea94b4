"""The models on show, and the background work that makes them."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from fitline import api
from fitline.data.dataset import Progress
from fitline.errors import FitlineError
from fitline.messages import _, current_language, language
from fitline.model.model import Model
from fitline.plots.sample import Sample, sample_for
from fitline.web.dataset import READING
from fitline.web.upload import Upload

T = TypeVar("T")
TIE = 0.005  # of the error; a smaller gain is not worth a model that is harder to read
_turns = threading.Semaphore(2)  # more fits at once would only share the same cores and memory


@dataclass(frozen=True, eq=False)
class Fit:
    """Models of one target, by kind: "plain", "auto", "channels" or "saved"."""

    models: dict[str, Model]
    shown: str
    upload: Upload | None = None  # a saved model may come without its rows
    problem: str = ""  # why there is no automatic model
    better: str | None = None  # the kind that validates better, unless they tie
    _kept: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    @property
    def model(self) -> Model:
        return self.models[self.shown]

    @property
    def file(self) -> Upload:
        if self.upload is None:
            raise FitlineError(_("This needs the model's data. Add the file on the Model page."))
        return self.upload

    @property
    def reading(self) -> dict[str, Any]:
        """How the model's own file was read."""
        return {name: getattr(self.model.settings, name) for name in READING}

    @property
    def sample(self) -> Sample:
        return self.kept(sample_of)

    def kept(self, make: Callable[["Fit"], T]) -> T:
        """What `make` gives for the model on show, worked out once."""
        if make not in self._kept:
            with self.upload.named() if self.upload else nullcontext():
                self._kept[make] = make(self)
        made: T = self._kept[make]
        return made


def sample_of(fit: Fit) -> Sample:
    return sample_for(fit.model, fit.file.path)


Stage = Callable[[str], Progress]  # announces a stage, and gives what hears of its progress
Recipe = Callable[[Stage], Iterator[Fit]]


def plain_and_auto(file: Upload, options: dict[str, Any], stage: Stage) -> Iterator[Fit]:
    """The plain model, to use meanwhile; then both, with the one that validates better on show."""
    with file.named():
        plain = api.fit(file.path, progress=stage("plain"), **options)
    yield Fit({"plain": plain}, "plain", file)
    try:
        with file.named():
            auto = api.fit(file.path, progress=stage("auto"), auto=True, **options)
    except FitlineError as error:
        yield Fit({"plain": plain}, "plain", file, str(error))
        return
    gain = auto.auto.gain if auto.auto else 0.0
    better = None if abs(gain) < TIE else "auto" if gain > 0 else "plain"
    yield Fit({"plain": plain, "auto": auto}, better or "plain", file, better=better)


def with_channels(old: Fit, channels: list[str], stage: Stage) -> Iterator[Fit]:
    """The same models, and on show one with diminishing returns for each channel."""
    first = next(iter(old.models.values()))
    with old.file.named():
        options = {"channels": channels, "features": list(first.features), **old.reading}
        model = api.fit(old.file.path, first.target, progress=stage("channels"), **options)
    yield replace(old, models=old.models | {"channels": model}, shown="channels")


class _StoppedError(Exception):
    pass


class Fitting(threading.Thread):
    """A fit in the background. A daemon, so that it never delays an exit."""

    def __init__(self, make: Recipe, done: Callable[[Fit], None], step: str):
        """`step` is the page that asked."""
        super().__init__(daemon=True)
        self._task: tuple[Recipe, Callable[[Fit], None]] | None = make, done
        self.step, self.lang = step, current_language()
        self.stage, self.share, self.error, self.stopped = "waiting", 0.0, "", False

    def run(self) -> None:
        assert self._task
        (make, done), self._task = self._task, None  # or an ended fit would hold on to its file
        with _turns, language(self.lang):
            try:
                for result in make(self._begin):
                    self._advance(1.0)
                    done(result)
            except _StoppedError:
                pass
            except FitlineError as error:
                self.error = str(error)
            except MemoryError:
                self.error = _("There is not enough memory for this. Use fewer features or levels.")
            except Exception:
                logging.getLogger(__name__).exception("A fit failed")
                self.error = unexpected()

    def _begin(self, stage: str) -> Progress:
        self.stage = stage
        self._advance(0.0)
        return self._advance

    def _advance(self, share: float) -> None:
        if self.stopped:
            raise _StoppedError
        self.share = share


def unexpected() -> str:
    return _("Something went wrong in fitline. The terminal that runs it shows the details.")
