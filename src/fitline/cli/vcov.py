"""`fitline vcov`."""

import click

from fitline.cli import common, tables
from fitline.messages import _


@click.command(help=_("Print the covariance matrix of a model's estimates."))
@click.argument("model_path", metavar="MODEL")
@click.option("--terms", metavar="A,B", callback=common.names, help=_("Show only these terms."))
@tables.output_options
def command(model_path: str, terms: tuple[str, ...] | None, style: str, as_json: bool) -> None:
    from fitline.model.storage import load

    tables.show(load(model_path).vcov(terms), style, as_json)
