"""`fitline update`."""

from typing import Any

import click

from fitline.cli import common
from fitline.cli.fit import present
from fitline.messages import _
from fitline.output import check_model_path


@click.command(help=_("Add rows to a model, without the old ones."))
@common.model_argument
@common.data_argument
@click.option(
    "-o", "--output", metavar="MODEL", required=True, help=_("Save the model to this file.")
)
@common.table_options
def command(
    model_path: str, data: tuple[str, ...], output: str, as_json: bool, **reading: Any
) -> None:
    from fitline.model.storage import load

    common.protect(output, *data)
    check_model_path(output)
    present(load(model_path).update(data, **reading), output, as_json)
