"""`fitline side-by-side`."""

from typing import Any

import click

from fitline.cli import tables
from fitline.messages import _
from fitline.options import split_names


@click.command("side-by-side", help=_("Print several models as the columns of one table."))
@click.argument("paths", metavar="MODEL...", nargs=-1, required=True)
@click.option("--names", metavar="A,B", type=split_names, help=_("The heading of each column."))
@click.option("--terms", metavar="A,B", type=split_names, help=_("Show only these terms."))
@click.option(
    "--digits", type=int, default=4, metavar="N", help=_("Significant digits; 4 by default.")
)
@click.option("--stars/--no-stars", default=True, help=_("Whether to mark small p-values."))
@tables.output_options
def command(paths: tuple[str, ...], style: str, as_json: bool, **options: Any) -> None:
    from fitline.model.results.side_by_side import side_by_side
    from fitline.model.storage import load

    tables.show(side_by_side(*map(load, paths), **options), style, as_json)
