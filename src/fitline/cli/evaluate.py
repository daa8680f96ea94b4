"""`fitline evaluate`."""

from typing import Any

import click

from fitline.applications import OVERRULES
from fitline.cli import common
from fitline.cli.flags import flags, stacked
from fitline.messages import _
from fitline.valuation.options import SaleOptions

by_option = click.option(
    "--by",
    metavar="COL",
    help=_("Group the ratio study by a column; the target gives price bands."),
)
overruling_options = flags(SaleOptions, *OVERRULES)
ratio_options = stacked(
    click.option(
        "--ratios/--no-ratios",
        default=None,
        help=_("Whether to make a ratio study. The default is to, if the target is a price."),
    ),
    by_option,
    click.option(
        "--latest", is_flag=True, help=_("Refit on the earlier sales, and study the latest fifth.")
    ),
)


@click.command(help=_("Measure a model's errors on other rows; for prices, with a ratio study."))
@common.model_argument
@common.data_argument
@ratio_options
@overruling_options
@common.table_options
def command(model_path: str, data: tuple[str, ...], as_json: bool, **reading: Any) -> None:
    from fitline.methods.validation import evaluate
    from fitline.model.storage import load
    from fitline.valuation.study import study_if_suited

    model = load(model_path)
    shape = {name: reading.pop(name) for name in ("ratios", "by", "latest")}
    result = evaluate(model, data, **reading)
    study, why_not = study_if_suited(model, data, result.account.rows_read, **shape, **reading)
    if as_json:
        common.print_json(result.to_dict() | {"ratio_study": study and study.to_dict()})
        return
    click.echo(result)
    common.tell(why_not)
    if study:
        if study.counts.fitted:
            click.echo(_("The model was fitted on rows of this data, so these errors flatter it."))
        click.echo(f"\n{_('Ratio study')}\n{study.as_text()}")
        common.tell_warnings(study.warnings)
