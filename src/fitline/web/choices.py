"""An uploaded table as the library reads it, and what the user chose to fit from it."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from fitline.data.profile import Profile, inspect
from fitline.errors import FitlineError
from fitline.io.notes import Guess
from fitline.io.schema.roles import giveaway_warning
from fitline.messages import _
from fitline.options import SWITCH, declarations_of
from fitline.valuation.options import SaleOptions
from fitline.web.forms import OFF, READING, Entries, Problems, is_on, reading_of, under
from fitline.web.upload import Upload
from fitline.web.work import View, Work

BY_COLUMN = ("types:", "missing_codes:")
ANSWERS = {"True": True, "False": False, "-": False}  # a dash gives a role to no column


@dataclass(frozen=True, eq=False)
class Choices:
    reading: dict[str, Any]  # keywords of `inspect` and `fit`, such as the encoding
    profile: Profile
    entered: dict[str, str]
    guesses: list[Guess]  # those that are made unless the user undoes them
    automatic: dict[str, Any]  # the further keywords of the automatic model

    @property
    def target(self) -> str:
        return str(self.profile.target)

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
        usual = set(self.usual)
        names = filter(self.can_switch, self.profile.columns)
        return [name for name in names if is_on(self.entered, f"use:{name}", name in usual)]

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
        beside |= {column.describe() for column in schema.left_out}
        beside |= {guess.describe() for guess in self.profile.guesses}
        beside |= {guess.what for guess in self.profile.guesses}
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


def choices_of(view: View, problems: Problems) -> Choices | None:
    """What is typed on the Data step. If that has a problem, as much of it as can be read.

    A choice that names a column of another sheet waits there, and counts again if that comes back.
    """
    work, entered, found = view.work, view.entered("data"), None
    given = {name: text for name, text in under("undo:", entered).items() if text != OFF} | entered
    guesses: dict[tuple[str, str | None], Guess] = {}  # an undone one stays among them
    automatic: dict[str, Any] = {"auto": True}

    def read(*fields: str) -> Choices:
        wanted = {name: given[name] for name in sorted({*READING, *fields} & given.keys())}
        if isinstance(profile := work.kept(_profile, tuple(wanted.items())), FitlineError):
            raise copy(profile)
        guesses.update({(guess.kind, guess.column): guess for guess in profile.guesses})
        return Choices(reading_of(wanted), profile, entered, list(guesses.values()), automatic)

    for name, (kind, *_help) in declarations_of(SaleOptions).items():
        with problems.at(name):
            if (text := given.get(name)) in ANSWERS and (kind.refusable or kind is SWITCH):
                automatic[name] = ANSWERS[text]
            elif text:
                automatic[name] = kind.parse([text] if kind.repeats else text)
    with problems.at("choices"):
        try:
            found = read()
        except FitlineError:  # some files can be read only with a column's kind
            found = read(*(name for name in given if name.startswith(BY_COLUMN)))
        columns = found.profile.columns
        fields = [prefix + name for name in columns for prefix in BY_COLUMN] + ["guess"]
        if given.get("target") not in columns:
            given["target"] = found.target
        if given.keys() & fields or given["target"] != found.target:
            fields.append("target")
            found = read(*fields)
        return read(*fields, "where")
    return found


def _profile(work: Work, entries: Entries) -> Profile | FitlineError:
    """A refusal is kept too, since every step asks whether its model is still what was chosen."""
    assert work.upload
    texts = dict(entries)
    try:
        with work.named():
            return _inspected(work.upload, texts.get("target"), reading_of(texts))
    except FitlineError as error:
        return FitlineError(error.args[0], **error.values)  # without the frames that hold the file


def _inspected(upload: Upload, target: str | None, reading: dict[str, Any]) -> Profile:
    """With no target and no likely one, the last column of numbers is offered."""
    if target and reading.get("types", {}).get(target, "number") != "number":
        text = _(
            "{name!r} is the column to predict, so it must be a number. Set its kind back, or "
            "choose another column."
        )
        raise FitlineError(text, name=target)
    found = inspect(upload.path, target, **reading)
    if not (numbers := _numbers(found)):
        text = _(
            "{name} has no column of numbers to predict. Check that it is the right "
            "file, or set how it is read."
        )
        raise FitlineError(text, name=upload.name)
    if found.target not in numbers:
        return _inspected(upload, numbers[-1], reading)
    return replace(found, name=upload.name, guessed=False)


def _numbers(profile: Profile) -> list[str]:
    return [name for name, found in profile.columns.items() if found.column.kind == "number"]
