"""An uploaded table, and what the user chose to fit from it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from fitline.errors import FitlineError
from fitline.io.profile import Profile, inspect
from fitline.messages import _
from fitline.methods.options import settings_from
from fitline.web.upload import Upload

READING = ("encoding", "separator", "decimal", "date_order", "sheet", "header")


@dataclass(frozen=True, eq=False)
class Dataset:
    upload: Upload
    reading: dict[str, Any]  # keywords of `fit`, such as the encoding
    profile: Profile
    target: str
    switched: dict[str, bool] = field(default_factory=dict)  # features, against the default

    @classmethod
    def read(cls, upload: Upload, reading: dict[str, Any], target: str | None = None) -> "Dataset":
        settings_from(reading)
        with upload.named():
            found = inspect(upload.path, target, **reading)
        numbers = _numbers(found)
        if not numbers:
            raise FitlineError(
                _(
                    "{name} has no column of numbers to predict. Check that it is the right "
                    "file, or set how it is read."
                ).format(name=upload.name)
            )
        if not (taken := [name for name, c in found.columns.items() if c.role == "target"]):
            return cls.read(upload, reading, numbers[-1])
        return cls(upload, reading, replace(found, name=upload.name, guessed=False), taken[0])

    def choosing(self, target: str, features: Collection[str]) -> "Dataset":
        """The choices of a submitted form. Switches outlast a change of target."""
        switched = {
            name: name in features
            for name, found in self.profile.columns.items()
            if self.can_switch(name) and (name in features) != (found.role == "feature")
        }
        data = self if target == self.target else self.read(self.upload, self.reading, target)
        return replace(data, switched=switched)

    def can_switch(self, name: str) -> bool:
        """A column that was split is switched piece by piece."""
        found = self.profile.columns[name]
        return found.role != "target" and not (found.left_out and found.left_out.reason == "split")

    @property
    def targets(self) -> list[str]:
        return _numbers(self.profile)

    @property
    def features(self) -> list[str]:
        return [
            name
            for name, found in self.profile.columns.items()
            if self.can_switch(name) and self.switched.get(name, found.role == "feature")
        ]

    def options(self) -> dict[str, Any]:
        """Keywords of `fit`. Features go unnamed if they can, so that the model says why not."""
        features = self.features
        if not features:
            raise FitlineError(_("Switch on at least one column to predict from."))
        usual = [name for name, c in self.profile.columns.items() if c.role == "feature"]
        return {"target": self.target, "features": None if features == usual else features} | (
            self.reading
        )


def _numbers(profile: Profile) -> list[str]:
    return [name for name, found in profile.columns.items() if found.column.kind == "number"]
