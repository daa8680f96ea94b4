"""Options and output of the commands that print a table of results."""

from typing import TYPE_CHECKING

import click

from fitline.cli import common
from fitline.cli.flags import stacked
from fitline.messages import _

if TYPE_CHECKING:
    from fitline.model.results.table import ResultTable

output_options = stacked(
    click.option(
        "--format",
        "style",
        type=click.Choice(["text", "markdown", "html", "latex"]),
        default="text",
        help=_("How to write the table."),
    ),
    common.json_option,
    common.language_option,
)


def show(table: "ResultTable", style: str, as_json: bool) -> None:
    if as_json:
        common.print_json(table.to_dict())
    else:
        click.echo(getattr(table, f"to_{style}")())
