"""`fitline vcov`."""

import click

from fitline.cli import common, tables
from fitline.messages import _
from fitline.options import split_names


@click.command(help=_("Print the covariance matrix of a model's estimates."))
@common.model_argument
@click.option("--terms", metavar="A,B", type=split_names, help=_("Show only these terms."))
@tables.output_options
def command(model_path: str, terms: tuple[str, ...] | None, style: str, as_json: bool) -> None:
    from fitline.model.storage import load

    tables.show(load(model_path).vcov(terms), style, as_json)
