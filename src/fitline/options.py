"""How an option is declared: once, as a dataclass's field, with its kind and its help.

`fit` checks values by these declarations, and the command line builds its flags from them. Nothing
heavy is imported here or beside a declaration, so that `--help` stays quick.
"""

import csv
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from fitline.errors import FitlineError
from fitline.formatting import printable
from fitline.messages import _
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.settings import Settings


class ValueKind(NamedTuple):
    """What an option's values are like."""

    metavar: str | None  # how help shows a value; None for a switch
    # From the option's name and a value given in Python, to the value as it is held.
    clean: Callable[[str, Any], Any] = lambda _name, value: value
    # From what was typed on the command line to such a given value.
    parse: Any = str
    repeats: bool = False  # whether the flag may be given several times; `parse` then gets them all
    alone: str | None = None  # the text that the flag stands for, if it may come without one
    refusable: bool = False  # whether `--no-NAME` gives False
    is_key: bool = False  # whether it names columns of labels, which must never be read as numbers


class Declaration(NamedTuple):
    kind: ValueKind
    help: Callable[[], str]  # called when shown, so that it is in the reader's language
    common: bool  # whether most people need it, so that help lists it first


def option(
    kind: ValueKind, text: Callable[[], str], default: Any = None, *, common: bool = False
) -> Any:
    """A field that is a keyword of `fit` and a flag of the command line."""
    return field(default=default, metadata={"option": Declaration(kind, text, common)})


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base of each group of options. `None` leaves a choice to fitline."""

    @staticmethod
    def title() -> str:
        """The group's heading in help."""
        return ""

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """The group with these values, each checked as its declaration says."""
        declared = declarations_of(cls)
        for name in given.keys() - declared.keys():
            text = _("There is no use for {option} here. Drop it; this call takes: {names}.")
            raise FitlineError(text, option=Option(name), names=", ".join(declared))
        known = ((name, value) for name, value in given.items() if value is not None)
        return cls(**{name: declared[name].kind.clean(name, value) for name, value in known})

    @classmethod
    def of(cls, settings: "Settings") -> Self:
        """This group's options among those of a fit."""
        given = vars(settings) | settings.own_options
        return cls(**{name: given[name] for name in defaults_of(cls) if name in given})


def defaults_of(group: Any) -> dict[str, Any]:
    """Each field's default. Like `declarations_of`, it is worked out once for each class."""
    return _fields_of(group)[0]


def declarations_of(group: Any) -> dict[str, Declaration]:
    return _fields_of(group)[1]


@cache
def _fields_of(group: Any) -> tuple[dict[str, Any], dict[str, Declaration]]:
    declared = {entry.name: entry.metadata["option"] for entry in fields(group) if entry.metadata}
    return {entry.name: entry.default for entry in fields(group)}, declared


def number(name: str, value: Any, kind: Any = Real) -> Any:
    """An option's value as a finite float or, if `kind` is Integral, as an int."""
    convert = int if kind is Integral else float
    if not isinstance(value, kind) or not abs(convert(value)) < float("inf"):
        text = _("{option} needs a finite number, not {value!r}.")
        if kind is Integral:
            text = _("{option} needs a whole number, not {value!r}.")
        raise FitlineError(text, option=Option(name), value=value)
    return convert(value)


def choice(choices: Collection[str]) -> ValueKind:
    """One of these words, whatever its case."""

    def clean(name: str, value: Any) -> str:
        if (word := str(value).lower()) not in choices:
            text = _("{option} cannot be {value!r}. Choose from: {names}.")
            raise FitlineError(text, option=Option(name), value=word, names=", ".join(choices))
        return word

    return ValueKind(f"[{'|'.join(choices)}]", clean)


def text_like(metavar: str, example: str) -> ValueKind:
    """Text, and nothing else."""

    def clean(name: str, value: Any) -> str:
        if not isinstance(value, str):
            raise wrong_kind(name, example)
        return value

    return ValueKind(metavar, clean)


def by_column(
    metavar: str, clean_one: Callable[[str, Any], Any], example: Any, parse: Any
) -> ValueKind:
    """A dict from column names to values. On the command line, the flag may be repeated."""

    def clean(name: str, value: Any) -> dict[str, Any] | None:
        if not isinstance(value, Mapping) and not hasattr(value, "items"):
            raise wrong_kind(name, example)
        return {str(column): clean_one(name, own) for column, own in value.items()} or None

    return ValueKind(metavar, clean, parse, repeats=True)


def wrong_kind(name: str, example: Any) -> FitlineError:
    text = _("{option} is written as in {example}.")
    return FitlineError(text, option=Option(name), example=Option(name, example))


def clash(first: str, second: str) -> FitlineError:
    text = _("{first} and {second} cannot be used together. Drop one of them.")
    return FitlineError(text, first=Option(first), second=Option(second))


def split_names(text: str) -> tuple[str, ...]:
    """The names in A,B. One that holds a comma goes in double quotes."""
    text = text if '"' in text else text.replace("，", ",")
    cells = next(csv.reader([printable(text)], skipinitialspace=True), [])
    return tuple(filter(None, map(str.strip, cells)))


def assignments(words: Iterable[str], *, last: bool = False) -> dict[str, str]:
    """NAME=VALUE words by name. They are parted at the `last` "=" if only names can hold one."""
    values: dict[str, str] = {}
    for word in words:
        parted = str.rpartition if last else str.partition
        name, sign, value = parted(word.replace("＝", "="), "=")
        if not sign or name in values:
            raise FitlineError(
                _(
                    "Cannot read {word!r}. Give each name once, as NAME=VALUE with no spaces."
                ).format(word=word)
            )
        values[name] = value
    return values


def split_pairs(texts: Iterable[str]) -> dict[str, str]:
    """The values in A=1,B=2, by name."""
    return assignments((word for text in texts for word in split_names(text)), last=True)


def _each(value: Any) -> Iterable[Any]:
    """A list's items. A single value needs no list around it."""
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _names(_name: str, value: Any) -> Any:
    return value if isinstance(value, bool) else tuple(map(str, _each(value)))


def _switch(name: str, value: Any) -> bool:
    if isinstance(value, str):  # "no" would count as true
        raise wrong_kind(name, False)
    return bool(value)


SWITCH = ValueKind(None, _switch)
COLUMN = ValueKind("COL")
REAL = ValueKind("X", number, float)
WHOLE = ValueKind("N", lambda name, value: number(name, value, Integral), int)
NAMES = ValueKind("A,B", _names, split_names)
NAMES_OR_ALL = ValueKind("[A,B]", _names, lambda text: text == "*" or split_names(text), alone="*")
NUMBERS = ValueKind(
    "X,Y,…",
    lambda name, value: tuple(number(name, each) for each in _each(value)),
    lambda text: [float(part) for part in text.split(",")],
)
