"""`fitline ratios`."""

from typing import Any

import click

from fitline.cli import common
from fitline.cli.flags import flags
from fitline.messages import _
from fitline.valuation.options import SaleOptions


@click.command(help=_("Make a ratio study of a column of assessed values, with no model."))
@click.argument("data", nargs=-1, required=True)
@click.option("--assessed", metavar="COL", required=True, help=_("The column of assessed values."))
@click.option("--target", metavar="COL", required=True, help=_("The column of sale prices."))
@click.option(
    "--by",
    metavar="COL",
    help=_("Group the ratio study by a column; the target gives price bands."),
)
@click.option(
    "--assessment-level",
    type=float,
    metavar="F",
    help=_("The share of market value at which the law sets assessments; 1 by default."),
)
@click.option(
    "--date",
    metavar="DAY",
    help=_("The assessment date, to which prices are then adjusted for time."),
)
@flags(SaleOptions, "screen", "keep_rows", "drop_rows")
@common.reading_options
@common.json_option
@common.language_option
def command(data: tuple[str, ...], assessed: str, as_json: bool, **options: Any) -> None:
    from fitline.valuation.study import ratio_study

    study = ratio_study(assessed, common.source(data), **options)
    if as_json:
        common.print_json(study.to_dict())
        return
    click.echo(study.as_text())
    common.tell(_("Warning: {text}").format(text=text) for text in study.warnings)
