"""A model with the file and the options that gave it, and the library calls that make one."""

from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any, Literal

from fitline import api
from fitline.data.dataset import Progress
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.model.model import Model
from fitline.plots.sample import Sample, sample_for
from fitline.settings import ReadOptions
from fitline.valuation.appraisal import Valuer
from fitline.valuation.roles import values_property
from fitline.web.keeping import Keeper
from fitline.web.upload import Upload

OVERRULES = ("keep_rows", "drop_rows")
Kind = Literal["plain", "auto", "channels", "saved"]


@dataclass(frozen=True, eq=False)
class Fit(Keeper):
    """It never changes, so a page that names its `id` always gets the same figures."""

    model: Model
    kind: Kind
    upload: Upload | None = None  # a saved model may come without its rows
    chosen: dict[str, Any] | None = None  # the keywords of `fit` that came from the Data step
    added: dict[str, Any] = field(default_factory=dict)  # and those that make this kind of model
    id: str = field(default_factory=lambda: token_hex(4), init=False)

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
    def automatic(self) -> dict[str, Any]:
        """Its keywords for an automatic model, but for the rows that the Market step overruled."""
        own = self.added.items() if self.kind == "auto" else ()
        return {"auto": True} | {name: value for name, value in own if name not in OVERRULES}

    @property
    def file(self) -> Upload:
        if self.upload is None:
            raise FitlineError(_("This needs the model's data. Add the file on the Model page."))
        return self.upload

    @property
    def reading(self) -> dict[str, Any]:
        """How the model's own file was read."""
        given = vars(ReadOptions.of(self.model.settings))
        return {name: value for name, value in given.items() if value is not None}

    @property
    def sample(self) -> Sample:
        return self.kept(_sample)

    @property
    def valuer(self) -> Valuer:
        return self.kept(_valuer)


def _sample(fit: Fit) -> Sample:
    return sample_for(fit.model, fit.file.path)


def _valuer(fit: Fit) -> Valuer:
    """Only a property has comparable sales."""
    if fit.upload and values_property(fit.model):
        return Valuer(fit.model, fit.upload.path, **fit.reading)
    return Valuer(fit.model)


def fit_of(
    upload: Upload, chosen: dict[str, Any], kind: Kind, added: dict[str, Any], progress: Progress
) -> Fit:
    with upload.named():
        return Fit(
            api.fit(upload.path, progress=progress, **chosen, **added), kind, upload, chosen, added
        )
