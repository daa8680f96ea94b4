"""Options and output that the commands share. Nothing heavy is imported here."""

import csv
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import click

from fitline.errors import FitlineError
from fitline.formatting import printable
from fitline.messages import LANGUAGES, _
from fitline.output import check_input, will_write

if TYPE_CHECKING:
    from fitline.model.model import Model

F = TypeVar("F", bound=Callable[..., Any])


def stacked(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several option decorators as one."""

    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def names(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> tuple[str, ...] | None:
    """A callback for an option such as A,B. A name that holds a comma goes in double quotes."""
    if text is None:
        return None
    text = text if '"' in text else text.replace("，", ",")
    cells = next(csv.reader([printable(text)], skipinitialspace=True), [])
    return tuple(filter(None, map(str.strip, cells)))


def assignments(words: Iterable[str]) -> dict[str, str]:
    """NAME=VALUE words by name."""
    values: dict[str, str] = {}
    for word in words:
        name, sign, value = word.replace("＝", "=").partition("=")
        if not sign or name in values:
            raise FitlineError(
                _(
                    "Cannot read {word!r}. Give each name once, as NAME=VALUE with no spaces."
                ).format(word=word)
            )
        values[name] = value
    return values


def _codes(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, tuple[float, ...]] | None:
    """Codes by column, from text such as age=-999,-888,income=9999."""
    codes: dict[str, tuple[float, ...]] = {}
    for text in texts:
        name = None
        for word in names(context, option, text) or ():
            code = word
            if name is None or "=" in word.replace("＝", "="):
                ((name, code),) = assignments([word]).items()
            codes[name] = (*codes.get(name, ()), click.FLOAT(code))
    return codes or None


def _unless_absent(context: click.Context, option: click.Parameter, value: bool | None) -> None:
    """Pass a switch on only if it was given, so that the default or a model's own setting holds."""
    if value is not None:
        context.params[str(option.name)] = value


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
seed_option = click.option(
    "--seed", type=int, metavar="N", help=_("The seed of random draws; 0 by default.")
)
l1_ratio_option = click.option(
    "--l1-ratio", type=float, metavar="R", help=_("The lasso's share of an elastic net.")
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help=_("Run on this Dask scheduler; 'local' starts one.")
)
reading_options = stacked(
    click.option("--encoding", metavar="NAME", help=_("The file's text encoding, such as gbk.")),
    click.option("--separator", metavar="CHAR", help=_("What stands between cells.")),
    click.option("--decimal", type=click.Choice([".", ","]), help=_("The decimal mark.")),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy", "ymd"]),
        help=_("Day, month or year first."),
    ),
    click.option("--sheet", metavar="NAME", help=_("The workbook's sheet to read.")),
    click.option(
        "--header/--no-header", default=None, help=_("Whether the first row holds names.")
    ),
    click.option(
        "--header-row", type=int, metavar="N", help=_("The line that holds the names, from 1.")
    ),
    click.option(
        "--types",
        metavar="COL=TYPE,…",
        callback=lambda *given: assignments(names(*given) or ()) or None,
        help=_("What columns hold: number, category, date or text."),
    ),
    click.option(
        "--missing-codes",
        metavar="COL=-999,…",
        multiple=True,
        callback=_codes,
        help=_("The numbers that mean missing."),
    ),
    click.option(
        "--guess/--no-guess",
        default=None,
        expose_value=False,
        callback=_unless_absent,
        help=_("Without guesses, every row is data and every column a feature, as it stands."),
    ),
    click.option(
        "--where",
        metavar="TEST",
        help=_("Use only the rows that meet a condition, as in 'area > 100'."),
    ),
)
overrule_options = stacked(
    click.option(
        "--keep-rows", metavar="3,7-9", help=_("Data rows to count in full, whatever their price.")
    ),
    click.option("--drop-rows", metavar="3,7-9", help=_("Data rows to screen out as well.")),
)
screening_options = stacked(
    click.option(
        "--screen/--no-screen",
        default=None,
        help=_("Whether to leave out nominal, bulk and implausible sales."),
    ),
    overrule_options,
)
design_options = stacked(
    click.option("--target", metavar="COL", help=_("The column to predict.")),
    click.option(
        "--features",
        metavar="A,B",
        callback=names,
        help=_("The columns to predict from; by default, all that suit."),
    ),
    click.option(
        "--formula", metavar="F", help=_("Target and terms, as in 'log(price) ~ area + C(zip)'.")
    ),
    click.option("--weights", metavar="COL", help=_("The column of row weights.")),
    click.option(
        "--intercept/--no-intercept", default=True, help=_("Whether to fit an intercept.")
    ),
    click.option(
        "--missing",
        type=click.Choice(["keep", "drop"]),
        help=_("Keep and fill rows with a missing feature, or drop them (as a formula does)."),
    ),
)


def source(paths: tuple[str, ...]) -> str | list[str]:
    """The DATA arguments: one path or glob, or the several that a shell made of a glob."""
    return paths[0] if len(paths) == 1 else list(paths)


def load_for_reading(path: str, reading: dict[str, Any]) -> "Model":
    """A model reads data as it read its own, but for the reading options that are given."""
    from fitline.model.storage import load

    model = load(path)
    given = {name: value for name, value in reading.items() if value is not None}
    return replace(model, settings=replace(model.settings, **given))


def protect(output: str | None, *others: str) -> None:
    """Refuse to write a result over a table that the command reads, or over one of `others`."""
    will_write(output)
    for path in others:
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
