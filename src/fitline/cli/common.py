"""Options and output that the commands share. Nothing heavy is imported here."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from fitline.cli.flags import flags, stacked
from fitline.formatting import printable
from fitline.messages import LANGUAGES, _
from fitline.output import check_input, will_write
from fitline.settings import ReadOptions

if TYPE_CHECKING:
    from fitline.model.model import Model


model_argument = click.argument("model_path", metavar="MODEL")
data_argument = click.argument("data", nargs=-1, required=True)  # paths or patterns
model_option = click.option("--model", "model_path", metavar="MODEL", help=_("A saved model."))
language_option = click.option(
    "--lang",
    type=click.Choice(LANGUAGES),
    expose_value=False,
    help=_("Language. The default is the locale's."),
)
json_option = click.option("--json", "as_json", is_flag=True, help=_("Print strict JSON."))
level_option = click.option(
    "--level",
    type=float,
    default=0.95,
    metavar="L",
    help=_("Coverage of intervals; 0.95 by default."),
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help=_("Run on this Dask scheduler; 'local' starts one.")
)
reading_options = flags(ReadOptions)
table_options = stacked(reading_options, json_option, language_option)  # to read one and report


def load_for_reading(path: str, reading: dict[str, Any]) -> "Model":
    """A model reads data as it read its own, but for the reading options that are given."""
    from fitline.model.storage import load

    model, checked = load(path), ReadOptions.checked(**reading)
    given = {name: getattr(checked, name) for name in reading}
    return replace(model, settings=replace(model.settings, **given))


def protect(output: str | None, *others: str | None) -> None:
    """Refuse to write a result over a table that the command reads, or over one of `others`."""
    will_write(output)
    for path in filter(None, others):
        check_input(path)


def print_json(data: Any) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(data)))  # as UTF-8, and NaN as null


def show(result: Any, as_json: bool) -> None:
    """Print a result's text, or its `to_dict()`."""
    if as_json:
        print_json(result.to_dict())
    else:
        click.echo(str(result))


def tell(lines: Iterable[str]) -> None:
    """Warnings and progress go to standard error, away from results."""
    for line in lines:
        click.echo(printable(line), err=True)


def tell_warnings(texts: Iterable[str]) -> None:
    tell(_("Warning: {text}").format(text=text) for text in texts)


def tell_saved(text: str, output: str | None) -> None:
    """Say where the result was saved, if it was. `text` has a field for the path."""
    if output:
        tell([text.format(path=output)])


@contextmanager
def progress_bar() -> Iterator[Callable[[float], None] | None]:
    """On a terminal, a bar that appears once a file proves to have several batches."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(_("Reading"), total=1)

    def advance(share: float) -> None:
        if share < 1:
            bar.start()
        bar.update(task, completed=share)

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
