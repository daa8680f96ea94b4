"""A model with the file and the options that gave it, and the library calls that make one."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields
from secrets import token_hex
from typing import Any, Literal, TypeVar

from fitline import api
from fitline.data.dataset import Progress
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.model.model import Model
from fitline.plots.sample import Sample, sample_for
from fitline.settings import ReadOptions
from fitline.valuation.appraisal import Valuer
from fitline.valuation.roles import values_property
from fitline.web.upload import Upload

K = TypeVar("K")
T = TypeVar("T")
Kind = Literal["plain", "auto", "channels", "saved"]
MAX_KEPT = 4  # results of one kind for one model


@dataclass(frozen=True, eq=False)
class Fit:
    """It never changes, so a page that names its `id` always gets the same figures."""

    model: Model
    kind: Kind
    upload: Upload | None = None  # a saved model may come without its rows
    chosen: dict[str, Any] | None = None  # the keywords of `fit` that came from the Data step
    added: dict[str, Any] = field(default_factory=dict)  # and those that make this kind of model
    id: str = field(default_factory=lambda: token_hex(4), init=False)
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @property
    def title(self) -> str:
        return {
            "plain": _("Plain model"),
            "auto": _("Automatic model"),
            "channels": _("Channel model"),
            "saved": _("Saved model"),
        }[self.kind]

    def file_name(self, ending: str) -> str:
        """For a download: it names the data and the model, as `houses-plain-report.html`."""
        return f"{self.upload.stem if self.upload else 'model'}-{self.kind}{ending}"

    @property
    def gain(self) -> float:
        """The share by which an automatic model's held-out error is below the plain one's."""
        return self.model.auto.clear_gain if self.model.auto else 0.0

    @property
    def file(self) -> Upload:
        if self.upload is None:
            raise FitlineError(_("This needs the model's data. Add the file on the Model page."))
        return self.upload

    def named(self) -> AbstractContextManager[None]:
        return self.upload.named() if self.upload else nullcontext()

    @property
    def reading(self) -> dict[str, Any]:
        """How the model's own file was read."""
        given = {f.name: getattr(self.model.settings, f.name) for f in fields(ReadOptions)}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def sample(self) -> Sample:
        return self.kept(_sample)

    @property
    def valuer(self) -> Valuer:
        return self.kept(_valuer)

    def kept(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """What `make(self, *arguments)` gives, worked out once."""
        results: dict[Hashable, T] = self._kept.get(make, {})
        if arguments not in results:
            with self.named():
                results = newest(results | {arguments: make(self, *arguments)}, MAX_KEPT)
            self._kept[make] = results
        return results[arguments]


def newest(items: dict[K, T], count: int) -> dict[K, T]:
    return dict(list(items.items())[-count:])


def _sample(fit: Fit) -> Sample:
    return sample_for(fit.model, fit.file.path)


def _valuer(fit: Fit) -> Valuer:
    """Only a property has comparable sales."""
    if fit.upload and values_property(fit.model):
        return Valuer(fit.model, fit.upload.path, **fit.reading)
    return Valuer(fit.model)


def fits_of(
    upload: Upload,
    chosen: dict[str, Any],
    kinds: dict[Kind, dict[str, Any]],
    begin: Callable[[Kind], Progress],
) -> Iterator[Fit]:
    """One model of each kind in turn. `begin` announces it, and gives what hears its progress."""
    for kind, added in kinds.items():
        with upload.named():
            model = api.fit(upload.path, progress=begin(kind), **chosen, **added)
        yield Fit(model, kind, upload, chosen, added)
