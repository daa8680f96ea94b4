"""`fitline returns`."""

from typing import Any

import click

from fitline.cli import common
from fitline.cli.flags import stacked
from fitline.cli.plan import channels_option
from fitline.messages import _

span_options = stacked(
    click.option("--start", metavar="DATE", help=_("The first date to count.")),
    click.option("--end", metavar="DATE", help=_("The last date to count.")),
)


@click.command(help=_("Show what each channel brought, and its return on spend."))
@common.model_argument
@common.data_argument
@span_options
@click.option("--region", metavar="NAME", help=_("Count only this region."))
@click.option("--spend", metavar="FILE", help=_("A table of spend: date, channel and amount."))
@channels_option
@common.level_option
@common.table_options
def command(model_path: str, data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    from fitline.media.returns import returns
    from fitline.model.storage import load

    result = returns(load(model_path), data, **options)
    if as_json:
        common.print_json(result.to_dict())
    else:
        click.echo(result.text())
        common.tell(result.warning_lines())
