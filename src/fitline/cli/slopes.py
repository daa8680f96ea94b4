"""`fitline slopes`."""

from typing import Any

import click

from fitline.cli import common, tables
from fitline.messages import _


@click.command(help=_("Give each column's average effect, with its error."))
@common.model_argument
@common.data_argument
@common.level_option
@common.reading_options
@tables.output_options
def command(
    model_path: str, data: tuple[str, ...], level: float, style: str, as_json: bool, **reading: Any
) -> None:
    from fitline.model.results.slopes import slopes

    model = common.load_for_reading(model_path, reading)
    tables.show(slopes(model, data, level=level), style, as_json)
