"""An uploaded table, and what the user chose to fit from it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.methods.options import settings_from
from fitline.tables.leaks import AVERAGE, PER_AREA, is_price
from fitline.tables.names import name_words
from fitline.tables.profile import ColumnProfile, Profile, inspect
from fitline.web.upload import Upload

READING = ("encoding", "separator", "decimal", "date_order", "sheet", "header")
OUTCOME = re.compile(r"^(y|target|sales|revenue)$|销量|销售额")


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
            target = target or _likely_target(inspect(upload.path, **reading), upload.name)
            found = inspect(upload.path, target, **reading)
        return cls(upload, reading, replace(found, name=upload.name), target)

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
        return [name for name, c in self.profile.columns.items() if c.column.kind == "number"]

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


def _likely_target(profile: Profile, name: str) -> str:
    """A first choice for the user to confirm: a total price, else sales, else the last number."""

    def likelihood(found: ColumnProfile) -> tuple[bool, ...]:
        words, column = name_words(found.column.name), found.column
        rate = bool(PER_AREA.search(f"{words} {column.unit or ''}") or AVERAGE.search(words))
        named = bool(OUTCOME.search(words))
        return found.role == "feature", named, is_price(column) and not rate, is_price(column)

    numbers = [found for found in profile.columns.values() if found.column.kind == "number"]
    if not numbers:
        raise FitlineError(
            _(
                "{name} has no column of numbers to predict. Check that it is the right file, "
                "or set how it is read."
            ).format(name=name)
        )
    return max(reversed(numbers), key=likelihood).column.name
