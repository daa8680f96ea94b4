"""`fitline inspect`."""

from typing import Any

import click

from fitline.cli import common
from fitline.messages import _
from fitline.settings import Settings


@click.command(help=_("Show how each column of a table is read, and what it holds."))
@common.data_argument
@click.option(
    "--target", metavar="COL", help=_("The column to predict; by default, the price or the sales.")
)
@common.table_options
def command(data: tuple[str, ...], target: str | None, as_json: bool, **reading: Any) -> None:
    from fitline.data.profile import profile

    with common.progress_bar() as progress:
        found = profile(data, Settings.checked(target=target, **reading), progress)
    common.show(found, as_json)
