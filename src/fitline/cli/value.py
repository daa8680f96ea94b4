"""`fitline value`."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from fitline.cli import common
from fitline.cli.evaluate import overruling_options
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.options import assignments, split_names
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.valuation.roll import Roll

ONE_HOME_ONLY = ("label", "currency", "choose", "reject", "rates", "max_distance", "max_months")


@click.command(
    short_help=_("Value one home or a whole roll, with comparable sales."),
    help=_(
        "Value one home: the figure, what each attribute adds or takes, and comparable sales. "
        "Attributes that you leave out are assumed. With --roll, value every parcel in a "
        "file."
    ),
)
@common.model_argument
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
    type=split_names,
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
@overruling_options
@common.table_options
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
    from fitline.valuation.appraisal import value
    from fitline.valuation.roll import roll_parts

    common.protect(output, model_path, sales, roll)
    if roll is None:
        options["rates"] = assignments(options["rates"] or ())
        appraisal = value(load(model_path), assignments(words), sales, **options)
        if output:
            appraisal.save(output)
        common.show(appraisal, as_json)
    else:
        given = [Option(name) for name in ONE_HOME_ONLY if options.pop(name) is not None]
        for what in (*words, *given):
            text = _("{what} is for one home, and not for {roll}. Drop one of them.")
            raise FitlineError(text, what=what, roll=Option("roll"))
        _write_roll(roll_parts(load(model_path), roll, sales, **options), output, as_json)
    common.tell_saved(_("Saved the valuation to {path}."), output)


def _write_roll(parts: Iterator["Roll"], output: str | None, as_json: bool) -> None:
    from fitline.cli.rows import write_rows

    first, remarks = next(parts), list[str]()

    def noted() -> Iterator["Roll"]:
        for part in chain([first], parts):
            remarks[:] = part.remarks  # the last part's are on all the rows
            yield part

    flags = write_rows(noted(), first.notation, output, as_json)
    common.tell(remarks + flags)
