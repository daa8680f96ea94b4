"""`fitline diagnose`."""

from typing import Any

import click

from fitline.cli import common
from fitline.messages import _


@click.command(help=_("Test a model's residuals: Durbin–Watson and Breusch–Pagan."))
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@common.reading_options
@common.json_option
@common.language_option
def command(model_path: str, data: tuple[str, ...], as_json: bool, **reading: Any) -> None:
    from fitline.model.influence import diagnose

    tests = diagnose(common.load_for_reading(model_path, reading), common.source(data))
    common.show(tests, as_json)
