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
@click.argument("data", nargs=-1, required=True)
@click.option("--target", metavar="COL", help=_("The column of sale prices."))
@click.option("--model", "model_path", metavar="MODEL", help=_("A saved model."))
@click.option(
    "--assessed", metavar="COL", help=_("Assessed values, by which no price is to be judged.")
)
@click.option("-o", "--output", metavar="FILE", help=_("Write all of these rows to this file."))
@flags(SaleOptions, "keep_rows", "drop_rows")
@common.reading_options
@common.json_option
@common.language_option
def command(
    data: tuple[str, ...], model_path: str | None, output: str | None, as_json: bool, **options: Any
) -> None:
    from fitline.model.storage import load
    from fitline.valuation.sales import screen

    common.protect(output, *data, *filter(None, [model_path]))
    found = screen(common.source(data), model=load(model_path) if model_path else None, **options)
    if output:
        found.save(output)
    common.show(found, as_json)
    if output:
        common.tell([_("Saved the rows to {path}.").format(path=output)])
