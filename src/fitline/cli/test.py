"""`fitline test`."""

import click

from fitline.cli import common, tables
from fitline.messages import _


@click.command(help=_("Test hypotheses, such as 'a = b, c = 0'."))
@common.model_argument
@click.argument("hypotheses", nargs=-1, required=True)
@tables.output_options
def command(model_path: str, hypotheses: tuple[str, ...], style: str, as_json: bool) -> None:
    from fitline.model.storage import load

    tables.show(load(model_path).test(hypotheses), style, as_json)
