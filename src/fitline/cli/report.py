"""`fitline report`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from fitline.cli import common
from fitline.cli.evaluate import ratio_options
from fitline.cli.plan import plan_options
from fitline.cli.returns import span_options
from fitline.messages import _
from fitline.settings import ReadOptions


@click.command(help=_("Write one page that explains a model, to read offline or print."))
@common.data_argument
@click.option("--model", "model_path", metavar="MODEL", required=True, help=_("A saved model."))
@click.option("-o", "--output", metavar="FILE", required=True, help=_("The .html file to write."))
@ratio_options
@span_options
@plan_options
@common.reading_options
@common.language_option
def command(data: tuple[str, ...], model_path: str, output: str, **options: Any) -> None:
    from fitline.drawing.page import check_name
    from fitline.errors import listing
    from fitline.report import report

    common.protect(output, *data, model_path)
    check_name(output)
    name = listing((Path(path).name for path in data), 3)
    reading = {f.name: options.pop(f.name) for f in fields(ReadOptions) if f.name in options}
    model = common.load_for_reading(model_path, reading)
    report(model, data, name=name, **options).save(output)
