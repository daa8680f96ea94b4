"""`fitline value`."""

from typing import Any

import click

from fitline.cli import common
from fitline.messages import _


@click.command(
    short_help=_("Value one home, with reasons and comparable sales."),
    help=_(
        "Value one home: the figure, what each attribute adds or takes, and comparable sales. "
        "Attributes that you leave out are assumed typical."
    ),
)
@click.argument("model_path", metavar="MODEL")
@click.argument("words", metavar="[NAME=VALUE ...]", nargs=-1)
@click.option("--sales", metavar="DATA", help=_("The file in which to find comparable sales."))
@click.option(
    "--date", metavar="DAY", help=_("Value as of this day; by default, the model's latest sale.")
)
@click.option(
    "--comparables", type=int, default=5, metavar="N", help=_("How many sales; 5 by default.")
)
@click.option("-o", "--output", metavar="FILE", help=_("Write a printable HTML page too."))
@common.level_option
@common.reading_options
@common.json_option
@common.language_option
def command(
    model_path: str,
    words: tuple[str, ...],
    sales: str | None,
    output: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    from fitline.model.storage import load
    from fitline.valuation.appraisal import value

    common.protect(output, model_path, sales or model_path)
    appraisal = value(load(model_path), common.assignments(words), sales, **options)
    if output:
        from fitline.report.valuation_page import valuation_page

        valuation_page(appraisal).save(output)
    if as_json:
        common.print_json(appraisal.to_dict())
    else:
        click.echo(appraisal)
    if output:
        common.tell([_("Saved the valuation to {path}.").format(path=output)])
