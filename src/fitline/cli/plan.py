"""`fitline plan`."""

from typing import Any

import click

from fitline.cli import common
from fitline.cli.flags import stacked
from fitline.messages import _
from fitline.options import assignments, split_names


def _limits(_context: click.Context, _option: click.Parameter, words: tuple[str, ...]) -> Any:
    return {name: _limit(text) for name, text in assignments(words).items()}


def _limit(text: str) -> Any:
    least, colon, most = text.replace("：", ":").partition(":")
    return (least.strip() or None, most.strip() or None) if colon else text


channels_option = click.option(
    "--channels",
    metavar="A,B",
    type=split_names,
    help=_("The columns that are spend, or a pattern such as 'spend_*'."),
)
plan_options = stacked(
    click.option("--budget", metavar="B", help=_("The amount to split, or a change such as +10%.")),
    click.option("--goal", metavar="G", help=_("Find the least budget that reaches this target.")),
    click.option(
        "--margin",
        metavar="M",
        help=_("Find the most profitable budget, at this profit on a unit of the target."),
    ),
    click.option(
        "--periods",
        type=int,
        metavar="N",
        help=_("Plan for the next N weeks, days or months, and not for one."),
    ),
    click.option("--by-region", is_flag=True, help=_("Split each channel over the regions too.")),
    click.option(
        "--band",
        metavar="SHARE",
        help=_("How far a channel may move from current spend; 50% by default."),
    ),
    click.option(
        "--limit",
        "limits",
        metavar="A=LEAST:MOST",
        multiple=True,
        callback=_limits,
        help=_("A channel's own limits, as amounts or as in 80%:120%. Either may be left out."),
    ),
    click.option(
        "--at",
        metavar="NAME=VALUE",
        multiple=True,
        callback=lambda _context, _option, words: assignments(words),
        help=_("Set a column that is not a channel."),
    ),
)


@click.command(help=_("Split a budget over the channels, or compare a file of plans."))
@common.model_argument
@click.argument("plans", required=False)
@plan_options
@channels_option
@common.level_option
@common.table_options
def command(model_path: str, as_json: bool, **options: Any) -> None:
    from fitline.media.plan import plan
    from fitline.model.storage import load

    model = load(model_path)
    result = plan(model, **options)
    if as_json:
        common.print_json(result.to_dict())
    else:
        click.echo(result.text())
        if result.held and not model.media:
            click.echo(_("Change what is held fixed with --at or --channels."))
        common.tell(result.warning_lines())
