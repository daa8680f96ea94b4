"""`fitline index`."""

from pathlib import Path
from typing import Any

import click

from fitline.cli import common
from fitline.messages import _


@click.command(help=_("Print or draw the market index by which sales are adjusted for time."))
@common.model_argument
@common.data_argument
@click.option("--date", metavar="DAY", help=_("Carry the index on to this day."))
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help=_("Write a picture (.png, .svg, .pdf) or a table (.csv, .xlsx, .parquet) too."),
)
@common.table_options
def command(
    model_path: str, data: tuple[str, ...], output: str | None, as_json: bool, **options: Any
) -> None:
    from fitline import plots
    from fitline.drawing.files import FORMATS, save
    from fitline.model.storage import load
    from fitline.valuation.appraisal import market_index

    common.protect(output, model_path, *data)
    index = market_index(load(model_path), data, **options)
    if output and Path(output).suffix.lower().removeprefix(".") in FORMATS:
        save(plots.market_index(index), output)
    elif output:
        index.save(output)
    common.show(index, as_json)
    common.tell_saved(_("Saved the index to {path}."), output)
