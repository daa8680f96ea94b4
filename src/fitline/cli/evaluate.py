"""`fitline evaluate`."""

from typing import Any

import click

from fitline.cli import common
from fitline.messages import _


@click.command(help=_("Measure a model's errors on other rows."))
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@common.reading_options
@common.json_option
@common.language_option
def command(model_path: str, data: tuple[str, ...], as_json: bool, **reading: Any) -> None:
    from fitline.methods.validation import evaluate
    from fitline.model.storage import load

    result = evaluate(load(model_path), common.source(data), **reading)
    if as_json:
        common.print_json(result.to_dict())
    else:
        click.echo(result)
