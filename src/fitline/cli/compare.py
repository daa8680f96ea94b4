"""`fitline compare`."""

from typing import Any

import click

from fitline.cli import common
from fitline.cli.flags import flags
from fitline.messages import _
from fitline.methods.declared import MethodOptions
from fitline.settings import FitOptions, TermOptions


@click.command(help=_("Rank the methods of fitting by cross-validated error."))
@click.argument("data", nargs=-1, required=True)
@flags(TermOptions)
@flags(MethodOptions, "folds", "l1_ratio")
@flags(FitOptions, "seed")
@common.cluster_option
@common.reading_options
@common.json_option
@common.language_option
def command(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    from fitline.comparing import compare

    with common.progress_bar() as progress:
        result = compare(common.source(data), progress=progress, **options)
    common.show(result, as_json)
