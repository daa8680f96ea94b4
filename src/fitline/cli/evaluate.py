"""`fitline evaluate`."""

from typing import Any

import click

from fitline.cli import common
from fitline.errors import FitlineError
from fitline.messages import _

MOST_ROWS_UNASKED = 200_000


@click.command(help=_("Measure a model's errors on other rows; for prices, with a ratio study."))
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--ratios/--no-ratios",
    default=None,
    help=_("Whether to make a ratio study. The default is to, if the target is a price."),
)
@click.option(
    "--by",
    metavar="COL",
    help=_("Group the ratio study by a column; the target gives price bands."),
)
@click.option(
    "--latest", is_flag=True, help=_("Refit on the earlier sales, and study the latest fifth.")
)
@common.reading_options
@common.json_option
@common.language_option
def command(
    model_path: str,
    data: tuple[str, ...],
    ratios: bool | None,
    by: str | None,
    latest: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    from fitline.methods.validation import evaluate
    from fitline.model.storage import load
    from fitline.valuation.ratios import ratio_study, values_property

    asked = bool(ratios or by or latest)
    if asked and ratios is False:
        raise FitlineError(_("--by and --latest shape the ratio study. Drop them, or --no-ratios."))
    model, source = load(model_path), common.source(data)
    result, study = evaluate(model, source, **reading), None
    suits = ratios is None and values_property(model)
    if suits and not asked and result.account.rows_read > MOST_ROWS_UNASKED:
        common.tell([_("A ratio study of this many rows takes longer. Add --ratios to make one.")])
    elif asked or suits:
        try:
            study = ratio_study(model, source, by, latest=latest, **reading)
        except FitlineError as error:
            if asked:
                raise
            common.tell([_("There is no ratio study. {reason}").format(reason=error)])
    if as_json:
        common.print_json(result.to_dict() | {"ratio_study": study and study.to_dict()})
        return
    click.echo(result)
    if study:
        if study.counts.fitted:
            click.echo(_("The model was fitted on rows of this data, so these errors flatter it."))
        click.echo(f"\n{_('Ratio study')}\n{study.as_text()}")
        common.tell(_("Warning: {text}").format(text=text) for text in study.warnings)
