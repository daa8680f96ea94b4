"""`fitline report`."""

from pathlib import Path
from typing import Any

import click

from fitline.cli import common
from fitline.cli.evaluate import ratio_options
from fitline.cli.plan import periods_option
from fitline.messages import _


@click.command(help=_("Write one page that explains a model, to read offline or print."))
@click.argument("data", nargs=-1, required=True)
@click.option("--model", "model_path", metavar="MODEL", required=True, help=_("A saved model."))
@click.option("-o", "--output", metavar="FILE", required=True, help=_("The .html file to write."))
@ratio_options
@click.option("--budget", metavar="B", help=_("The amount to split."))
@periods_option
@common.reading_options
@common.language_option
def command(
    data: tuple[str, ...],
    model_path: str,
    output: str,
    ratios: bool | None,
    by: str | None,
    latest: bool,
    budget: str | None,
    periods: int | None,
    **reading: Any,
) -> None:
    from fitline.errors import listing
    from fitline.report import report
    from fitline.report.page import check_name

    common.protect(output, *data, model_path)
    check_name(output)
    name = listing((Path(path).name for path in data), 3)
    model = common.load_for_reading(model_path, reading)
    report(
        model,
        common.source(data),
        name=name,
        ratios=ratios,
        by=by,
        latest=latest,
        budget=budget,
        periods=periods,
    ).save(output)
