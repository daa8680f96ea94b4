"""`fitline plan`."""

from typing import Any

import click

from fitline.cli import common
from fitline.messages import _


def _limit(text: str) -> Any:
    least, colon, most = text.replace("：", ":").partition(":")
    return (least.strip() or None, most.strip() or None) if colon else text


channels_option = click.option(
    "--channels",
    metavar="A,B",
    callback=common.names,
    help=_("The columns that are spend; by default, all that look it."),
)
periods_option = click.option(
    "--periods",
    type=int,
    metavar="N",
    help=_("Plan for the next N weeks, days or months, and not for one."),
)


@click.command(help=_("Split a budget over the channels, or compare a file of plans."))
@click.argument("model_path", metavar="MODEL")
@click.argument("plans", required=False)
@click.option("--budget", metavar="B", help=_("The amount to split."))
@click.option("--goal", metavar="G", help=_("Find the least budget that reaches this target."))
@click.option(
    "--margin",
    metavar="M",
    help=_("Find the most profitable budget, at this profit on a unit of the target."),
)
@periods_option
@click.option("--by-region", is_flag=True, help=_("Split each channel over the regions too."))
@channels_option
@click.option(
    "--band",
    metavar="SHARE",
    default="50%",
    help=_("How far a channel may move from current spend; 50% by default."),
)
@click.option(
    "--limit",
    metavar="A=LEAST:MOST",
    multiple=True,
    help=_("A channel's own limits, as amounts or as in 80%:120%. Either may be left out."),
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
    model = load(model_path)
    result = plan(model, limits=limits, at=common.assignments(at), **options)
    if as_json:
        common.print_json(result.to_dict())
    else:
        click.echo(result.text())
        if result.held and not model.media:
            click.echo(_("Change what is held fixed with --at or --channels."))
        common.tell(result.warning_lines())
