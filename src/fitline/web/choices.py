"""An uploaded table as the library reads it, and what the user chose to fit from it."""

from dataclasses import dataclass, replace
from typing import Any

from fitline.data.profile import Profile, inspect
from fitline.errors import FitlineError
from fitline.io.schema.roles import giveaway_warning
from fitline.messages import _
from fitline.web.upload import Upload

# With any of these changed, the file may have other columns.
LAYOUT = ("encoding", "separator", "sheet", "header", "header_row")


@dataclass(frozen=True, eq=False)
class Choices:
    reading: dict[str, Any]  # keywords of `inspect` and `fit`, such as the encoding
    profile: Profile
    target: str
    switched: frozenset[tuple[str, bool]] = frozenset()  # columns set against the default

    @classmethod
    def read(cls, upload: Upload, reading: dict[str, Any], target: str | None = None) -> "Choices":
        """With no target and no likely one, the last column of numbers is offered."""
        with upload.named():
            found = inspect(upload.path, target, **reading)
        if not (numbers := _numbers(found)):
            raise FitlineError(
                _(
                    "{name} has no column of numbers to predict. Check that it is the right "
                    "file, or set how it is read."
                ).format(name=upload.name)
            )
        if found.target not in numbers:
            return cls.read(upload, reading, numbers[-1])
        return cls(reading, replace(found, name=upload.name, guessed=False), str(found.target))

    def reread(self, upload: Upload, reading: dict[str, Any], target: str | None) -> "Choices":
        """Choices that name columns are dropped if another sheet or header takes those away."""
        if (reading, target) == (self.reading, self.target):
            return self
        try:
            return self.read(upload, reading, target)
        except FitlineError:
            if all(reading.get(name) == self.reading.get(name) for name in LAYOUT):
                raise
        return self.read(upload, {n: v for n, v in reading.items() if n not in ("types", "where")})

    @property
    def targets(self) -> list[str]:
        return _numbers(self.profile)

    @property
    def usual(self) -> list[str]:
        """The features that the library chooses."""
        return self.profile.schema.named("feature")

    def can_switch(self, name: str) -> bool:
        """A column that was split is switched piece by piece."""
        field = self.profile.schema[name]
        return field.role != "target" and field.reason != "split"

    @property
    def features(self) -> list[str]:
        usual, switched = set(self.usual), dict(self.switched)
        names = filter(self.can_switch, self.profile.columns)
        return [name for name in names if switched.get(name, name in usual)]

    @property
    def cautions(self) -> list[str]:
        """On the columns that are switched on, and that give the answer away."""
        used, found = set(self.features), self.profile.schema.giveaways()
        return [giveaway_warning(self.target, names) for names in found if used.issuperset(names)]

    @property
    def notes(self) -> list[str]:
        """On how the file was read. What the switches can change is said beside them."""
        schema = self.profile.schema
        beside = {giveaway_warning(self.target, names) for names in schema.giveaways()}
        beside |= {column.describe() for column in schema.left_out if column.reason != "split"}
        return [line for line in self.profile.describe() if line not in beside]

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of `fit` that these choices stand for."""
        usual, features = dict.fromkeys(self.usual), dict.fromkeys(self.features)
        changes = {
            "exclude": tuple(name for name in usual if name not in features),
            "include": tuple(name for name in features if name not in usual),
        }
        return {"target": self.target} | {n: v for n, v in changes.items() if v} | self.reading


def _numbers(profile: Profile) -> list[str]:
    return [name for name, found in profile.columns.items() if found.column.kind == "number"]
