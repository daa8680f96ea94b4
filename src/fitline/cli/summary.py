"""`fitline summary`."""

import click

from fitline.cli import common, tables
from fitline.messages import _


@click.command(help=_("Print a saved model's summary, or its coefficient table for a document."))
@common.model_argument
@common.level_option
@tables.output_options
def command(model_path: str, level: float, style: str, as_json: bool) -> None:
    from fitline.model.storage import load

    tables.show(load(model_path).summary(level), style, as_json)
