"""Options as messages name them. Each front end spells them as its own users would."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

FLAGS = {"limits": "limit"}  # where a flag is not named as its keyword is
MODEL_METHODS = ("test",)  # the commands that are no functions of the package


@dataclass(frozen=True)
class Option:
    """A keyword of the library, and perhaps a value for it. `str` spells it for the reader."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return _speller.get()(self)


class Command(Option):
    """Another job that would help, by the name of its command and its function."""


class Unknown(Option):
    """How to say that the value of the column `name` is not known."""


def as_keyword(option: Option) -> str:
    """For Python: `date_order='dmy'`, or `date_order=` without a value."""
    if isinstance(option, Command):
        return f"{'model' if option.name in MODEL_METHODS else 'fitline'}.{option.name}()"
    if isinstance(option, Unknown):
        return f"{option.name!r}: None"
    return f"{option.name}={'' if option.value is None else repr(option.value)}"


def as_flag(option: Option) -> str:
    """For the command line: `--date-order dmy`, `--auto` or `--no-intercept`."""
    if isinstance(option, Command):
        return f"'fitline {option.name}'"
    if isinstance(option, Unknown):
        return f"{option.name}=NA"
    name = FLAGS.get(option.name, option.name).replace("_", "-")
    if option.value is False:
        return f"--no-{name}"
    if isinstance(option.value, dict):
        pairs = ",".join(f"{key}={listed(value)}" for key, value in option.value.items())
        return f'--{name} "{pairs}"' if " " in pairs else f"--{name} {pairs}"
    return (
        f"--{name}" if option.value is None or option.value is True else f"--{name} {option.value}"
    )


def listed(value: object) -> str:
    """One value, or several with commas between them, as a flag takes them."""
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


_speller: ContextVar[Callable[[Option], str]] = ContextVar("speller", default=as_keyword)


@contextmanager
def spelling(speller: Callable[[Option], str]) -> Iterator[None]:
    """Messages that are shown inside this block spell their options with `speller`."""
    token = _speller.set(speller)
    try:
        yield
    finally:
        _speller.reset(token)
