"""Flags of the command line, made from the options that a dataclass declares."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import click

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.options import Options, ValueKind, declarations_of, defaults_of

F = TypeVar("F", bound=Callable[..., Any])


class Flag(click.Option):
    """An option that help lists under a heading of its own."""

    def __init__(self, *arguments: Any, heading: str, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.heading = heading


class Grouped(click.Command):
    """A command whose help shows the options that most people need, then the rest in groups."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                heading = parameter.heading if isinstance(parameter, Flag) else ""
                groups.setdefault(heading, []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading or _("Options")):
                formatter.write_dl(records)


def stacked(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several option decorators as one."""

    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def flags(group: type[Options], *only: str) -> Callable[[F], F]:
    """A flag for each of the group's options, or `only` for some.

    The command gets those that were given, so that a default or a model's own setting holds.
    """
    declared = declarations_of(group)
    return stacked(*(flag for name in only or declared for flag in _flags(group, name)))


def _flags(group: type[Options], name: str) -> Iterator[Callable[[Any], Any]]:
    declaration, word = declarations_of(group)[name], name.replace("_", "-")
    kind, heading = declaration.kind, "" if declaration.common else group.title()
    flag = partial(click.option, cls=Flag, heading=heading, expose_value=False, default=None)
    shown: dict[str, Any] = {"help": declaration.help(), "callback": partial(_given, kind)}
    if kind.metavar is None:
        negation = "" if defaults_of(group)[name] is False else f"/--no-{word}"
        yield flag(f"--{word}{negation}", is_flag=True, **shown)
        return
    if kind.alone:
        shown |= {"is_flag": False, "flag_value": kind.alone}
    yield flag(f"--{word}", metavar=kind.metavar, multiple=kind.repeats, **shown)
    if kind.refusable:
        yield flag(
            f"--no-{word}", is_flag=True, callback=partial(_refused, name), help=_("Use none.")
        )


def _given(kind: ValueKind, context: click.Context, flag: click.Option, text: Any) -> None:
    if text is None or text == ():
        return
    try:
        context.params[str(flag.name)] = text if kind.metavar is None else kind.parse(text)
    except FitlineError:
        raise
    except ValueError:
        typed = ", ".join(text) if kind.repeats else text
        message = _("{value!r} is not a valid number.").format(value=typed)
        raise click.BadParameter(message) from None


def _refused(name: str, context: click.Context, _flag: click.Option, given: bool | None) -> None:
    if given:
        context.params[name] = False
