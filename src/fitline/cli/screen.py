"""`fitline screen`."""

from typing import Any

import click

from fitline.cli import common
from fitline.cli.flags import flags
from fitline.messages import _
from fitline.valuation.options import SaleOptions


@click.command(
    short_help=_("List the rows that are not market sales."),
    help=_(
        "List nominal deeds, bulk sales and implausible prices, each with its reason. With an "
        "automatic model, also the rows that it gave less weight."
    ),
)
@common.data_argument
@click.option("--target", metavar="COL", help=_("The column of sale prices."))
@common.model_option
@click.option(
    "--assessed", metavar="COL", help=_("Assessed values, by which no price is to be judged.")
)
@click.option("-o", "--output", metavar="FILE", help=_("Write all of these rows to this file."))
@flags(SaleOptions, "keep_rows", "drop_rows")
@common.table_options
def command(
    data: tuple[str, ...], model_path: str | None, output: str | None, as_json: bool, **options: Any
) -> None:
    from fitline.model.storage import load
    from fitline.valuation.sales import screen

    common.protect(output, *data, model_path)
    found = screen(data, model=load(model_path) if model_path else None, **options)
    if output:
        found.save(output)
    common.show(found, as_json)
    common.tell_saved(_("Saved the rows to {path}."), output)
