"""`fitline inspect`."""

from typing import Any

import click

from fitline.cli import common
from fitline.messages import _


@click.command(help=_("Show how each column of a table is read, and what it holds."))
@common.data_argument
@click.option(
    "--target", metavar="COL", help=_("The column to predict; by default, the price or the sales.")
)
@common.table_options
def command(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    from fitline.data.profile import inspect

    with common.progress_bar() as progress:
        found = inspect(data, progress=progress, **options)
    common.show(found, as_json)
