"""`fitline inspect`."""

from typing import Any

import click

from fitline.cli import common
from fitline.messages import _
from fitline.settings import Settings


@click.command(help=_("Show how each column of a table is read, and what it holds."))
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--target", metavar="COL", help=_("The column to predict; by default, the price or the sales.")
)
@common.reading_options
@common.json_option
@common.language_option
def command(data: tuple[str, ...], target: str | None, as_json: bool, **reading: Any) -> None:
    from fitline.data.profile import profile

    with common.progress_bar() as progress:
        found = profile(common.source(data), Settings.checked(target=target, **reading), progress)
    common.show(found, as_json)
