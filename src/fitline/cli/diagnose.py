"""`fitline diagnose`."""

import click

from fitline.cli import common
from fitline.messages import _


@click.command(help=_("Test a model's residuals: Durbin–Watson and Breusch–Pagan."))
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@common.json_option
@common.language_option
def command(model_path: str, data: tuple[str, ...], as_json: bool) -> None:
    from fitline.model.influence import diagnose
    from fitline.model.storage import load

    tests = diagnose(load(model_path), common.source(data))
    if as_json:
        common.print_json(tests.to_dict())
    else:
        click.echo(tests)
