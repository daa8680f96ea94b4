"""`fitline plan`."""

from typing import Any

import click

from fitline.cli import common
from fitline.messages import _


def _limit(text: str) -> Any:
    least, colon, most = text.replace("：", ":").partition(":")
    return (least.strip() or None, most.strip() or None) if colon else text


@click.command(help=_("Split a budget over the channels, or compare a file of plans."))
@click.argument("model_path", metavar="MODEL")
@click.argument("plans", required=False)
@click.option(
    "--budget", metavar="B", help=_("The amount for one row of the data, such as a week.")
)
@click.option(
    "--channels",
    metavar="A,B",
    callback=common.names,
    help=_("The columns that are spend; by default, all that look it."),
)
@click.option(
    "--limit",
    metavar="A=LEAST:MOST",
    multiple=True,
    help=_("Replace the range seen. Either end may be left out; one number fixes the spend."),
)
@click.option(
    "--at", metavar="NAME=VALUE", multiple=True, help=_("Set a column that is not a channel.")
)
@common.level_option
@common.reading_options
@common.json_option
@common.language_option
def command(
    model_path: str, limit: tuple[str, ...], at: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    from fitline.media.plan import plan
    from fitline.model.storage import load

    limits = {name: _limit(text) for name, text in common.assignments(limit).items()}
    result = plan(load(model_path), limits=limits, at=common.assignments(at), **options)
    if as_json:
        common.print_json(result.to_dict())
    else:
        click.echo(result.text())
        if result.held:
            click.echo(_("Change what is held fixed with --at or --channels."))
        common.tell(result.warning_lines())
