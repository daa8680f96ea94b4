"""`fitline compare`."""

from typing import Any

import click

from fitline.cli import common
from fitline.messages import _


@click.command(help=_("Rank the methods of fitting by cross-validated error."))
@click.argument("data", nargs=-1, required=True)
@common.design_options
@click.option("--folds", type=int, metavar="K", help=_("How many folds; 5 by default."))
@common.l1_ratio_option
@common.seed_option
@common.cluster_option
@common.reading_options
@common.json_option
@common.language_option
def command(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    from fitline.comparing import compare

    with common.progress_bar() as progress:
        result = compare(common.source(data), progress=progress, **options)
    common.show(result, as_json)
