"""`fitline value`."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from fitline.cli import common
from fitline.cli.flags import flags
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.options import assignments
from fitline.spelling import Option
from fitline.valuation.options import SaleOptions

if TYPE_CHECKING:
    from fitline.model.model import Model

ONE_HOME_ONLY = ("label", "currency", "choose", "reject", "rates", "max_distance", "max_months")


@click.command(
    short_help=_("Value one home or a whole roll, with comparable sales."),
    help=_(
        "Value one home: the figure, what each attribute adds or takes, and comparable sales. "
        "Attributes that you leave out are assumed. With --roll, value every parcel in a "
        "file."
    ),
)
@click.argument("model_path", metavar="MODEL")
@click.argument("words", metavar="[NAME=VALUE ...]", nargs=-1)
@click.option("--roll", metavar="FILE", help=_("Value every parcel in this file."))
@click.option("--sales", metavar="DATA", help=_("The file in which to find comparable sales."))
@click.option(
    "--date", metavar="DAY", help=_("Value as of this day; by default, the model's latest sale.")
)
@click.option(
    "--comparables", type=int, default=5, metavar="N", help=_("How many sales; 5 by default.")
)
@click.option("--label", metavar="TEXT", help=_("What names the home, such as its address."))
@click.option(
    "--currency", metavar="TEXT", help=_("What the prices are in, if their cells did not say.")
)
@click.option(
    "--max-distance",
    type=float,
    metavar="KM",
    help=_("How far a comparable may lie; in the coordinates' unit if those are no degrees."),
)
@click.option(
    "--max-months", type=int, metavar="N", help=_("How long before the date it may have sold.")
)
@click.option("--choose", metavar="3,7-9", help=_("Data rows that must be among the comparables."))
@click.option("--reject", metavar="3,7-9", help=_("Data rows that must not be."))
@click.option(
    "--rates",
    metavar="A=1500,B=2%",
    callback=common.names,
    help=_("Your own rates for the grid: per unit, per year, or for a level as A:LEVEL."),
)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help=_(
        "Write a printable .html page too, or the grid as .xlsx; for a roll, a .csv, .xlsx or "
        ".parquet table."
    ),
)
@common.level_option
@flags(SaleOptions, "screen", "keep_rows", "drop_rows")
@common.reading_options
@common.json_option
@common.language_option
def command(
    model_path: str,
    words: tuple[str, ...],
    roll: str | None,
    sales: str | None,
    output: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    from fitline.model.storage import load

    common.protect(output, *filter(None, [model_path, sales, roll]))
    if roll is None:
        options["rates"] = assignments(options["rates"] or ())
        _one(load(model_path), assignments(words), sales, output, as_json, options)
        return
    given = [Option(name) for name in ONE_HOME_ONLY if options.pop(name) is not None]
    for what in (*words, *given):
        text = _("{what} is for one home, and not for {roll}. Drop one of them.")
        raise FitlineError(text, what=what, roll=Option("roll"))
    _many(load(model_path), roll, sales, output, as_json, options)


def _one(
    model: "Model",
    home: dict[str, str],
    sales: str | None,
    output: str | None,
    as_json: bool,
    options: dict[str, Any],
) -> None:
    from fitline.valuation.appraisal import value

    appraisal = value(model, home, sales, **options)
    if output:
        appraisal.save(output)
    common.show(appraisal, as_json)
    if output:
        common.tell([_("Saved the valuation to {path}.").format(path=output)])


def _many(
    model: "Model",
    roll: str,
    sales: str | None,
    output: str | None,
    as_json: bool,
    options: dict[str, Any],
) -> None:
    import msgspec

    from fitline.io.writing import write_csv, write_table
    from fitline.model.export import describe_flags
    from fitline.valuation.roll import roll_parts

    parts, stdout = roll_parts(model, roll, sales, **options), sys.stdout.buffer
    first = next(parts)
    flagged, notes = Counter[str](), list[str]()

    def frames() -> Iterator[Any]:
        opening = b"["
        for part in chain([first], parts):
            flagged.update({flag: int(rows.sum()) for flag, rows in part.predictions.marks.items()})
            notes[:] = part.remarks
            if as_json:
                stdout.write(opening + msgspec.json.encode(part.to_list())[1:-1])
                opening = b","
            if output or not as_json:
                yield part.frame()
        if as_json:
            stdout.write(b"]\n")

    if output:
        write_table(output, frames(), first.notation)
    else:
        write_csv(stdout, frames(), first.notation)
    stdout.flush()
    common.tell(notes if as_json else notes + describe_flags(flagged))
    if output:
        common.tell([_("Saved the valuation to {path}.").format(path=output)])
