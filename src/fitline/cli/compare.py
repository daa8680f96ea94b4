"""`fitline compare`."""

from typing import Any

import click

from fitline.cli import common
from fitline.cli.flags import flags
from fitline.messages import _
from fitline.methods.declared import MethodOptions
from fitline.settings import FitOptions, TermOptions


@click.command(help=_("Rank the methods of fitting by cross-validated error."))
@common.data_argument
@flags(TermOptions)
@flags(MethodOptions, "folds", "l1_ratio")
@flags(FitOptions, "seed")
@common.cluster_option
@common.table_options
def command(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    from fitline.comparing import compare

    with common.progress_bar() as progress:
        result = compare(data, progress=progress, **options)
    common.show(result, as_json)
