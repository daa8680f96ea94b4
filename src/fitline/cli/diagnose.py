"""`fitline diagnose`."""

from typing import Any

import click

from fitline.cli import common
from fitline.messages import _


@click.command(help=_("Test a model's residuals: Durbin–Watson and Breusch–Pagan."))
@common.model_argument
@common.data_argument
@common.table_options
def command(model_path: str, data: tuple[str, ...], as_json: bool, **reading: Any) -> None:
    from fitline.model.influence import diagnose

    tests = diagnose(common.load_for_reading(model_path, reading), data)
    common.show(tests, as_json)
