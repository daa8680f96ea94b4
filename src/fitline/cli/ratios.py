"""`fitline ratios`."""

from typing import Any

import click

from fitline.cli import common
from fitline.cli.evaluate import by_option, overruling_options
from fitline.messages import _


@click.command(help=_("Make a ratio study of a column of assessed values, with no model."))
@common.data_argument
@click.option("--assessed", metavar="COL", required=True, help=_("The column of assessed values."))
@click.option("--target", metavar="COL", required=True, help=_("The column of sale prices."))
@by_option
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
@overruling_options
@common.table_options
def command(data: tuple[str, ...], assessed: str, as_json: bool, **options: Any) -> None:
    from fitline.valuation.study import ratio_study

    study = ratio_study(assessed, data, **options)
    if as_json:
        common.print_json(study.to_dict())
        return
    click.echo(study.as_text())
    common.tell_warnings(study.warnings)
