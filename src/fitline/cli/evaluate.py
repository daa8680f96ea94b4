"""`fitline evaluate`."""

from typing import Any

import click

from fitline.cli import common
from fitline.cli.flags import flags, stacked
from fitline.messages import _
from fitline.valuation.options import SaleOptions

ratio_options = stacked(
    click.option(
        "--ratios/--no-ratios",
        default=None,
        help=_("Whether to make a ratio study. The default is to, if the target is a price."),
    ),
    click.option(
        "--by",
        metavar="COL",
        help=_("Group the ratio study by a column; the target gives price bands."),
    ),
    click.option(
        "--latest", is_flag=True, help=_("Refit on the earlier sales, and study the latest fifth.")
    ),
)


@click.command(help=_("Measure a model's errors on other rows; for prices, with a ratio study."))
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@ratio_options
@flags(SaleOptions, "screen", "keep_rows", "drop_rows")
@common.reading_options
@common.json_option
@common.language_option
def command(model_path: str, data: tuple[str, ...], as_json: bool, **reading: Any) -> None:
    from fitline.methods.validation import evaluate
    from fitline.model.storage import load
    from fitline.valuation.study import study_if_suited

    model, source = load(model_path), common.source(data)
    shape = {name: reading.pop(name) for name in ("ratios", "by", "latest")}
    result = evaluate(model, source, **reading)
    study, why_not = study_if_suited(model, source, result.account.rows_read, **shape, **reading)
    if as_json:
        common.print_json(result.to_dict() | {"ratio_study": study and study.to_dict()})
        return
    click.echo(result)
    common.tell(why_not)
    if study:
        if study.counts.fitted:
            click.echo(_("The model was fitted on rows of this data, so these errors flatter it."))
        click.echo(f"\n{_('Ratio study')}\n{study.as_text()}")
        common.tell(_("Warning: {text}").format(text=text) for text in study.warnings)
