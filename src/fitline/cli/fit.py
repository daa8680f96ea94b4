"""`fitline fit`."""

from typing import TYPE_CHECKING, Any, get_args

import click

from fitline.cli import common
from fitline.cli.media import media_options
from fitline.messages import _
from fitline.output import check_model_path
from fitline.registry import METHODS
from fitline.settings import Errors

if TYPE_CHECKING:
    from fitline.model.model import Model


def _numbers(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> list[float] | None:
    return None if text is None else [click.FLOAT(part) for part in text.split(",")]


def _factors(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> dict[str, float] | None:
    if text is None:
        return None
    return {
        name.strip(): click.FLOAT(value)
        for name, value in common.assignments(text.split(",")).items()
    }


def _folds(_context: click.Context, _option: click.Parameter, text: str | None) -> int | str | None:
    return text if text in (None, "loo") else click.INT(text)


def _signed(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    return True if text == "*" else common.names(context, option, text)


@click.command(help=_("Fit a model to a table, and print its summary."))
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", metavar="MODEL", help=_("Save the model to this file."))
@common.design_options
@click.option(
    "--exclude", metavar="A,B", callback=common.names, help=_("Leave these out, though they suit.")
)
@click.option(
    "--include", metavar="A,B", callback=common.names, help=_("Use these beside those that suit.")
)
@media_options
@click.option(
    "--auto", is_flag=True, help=_("Build curves, interactions and more, chosen by validation.")
)
@click.option(
    "--method", type=click.Choice(list(METHODS)), help=_("Least squares (ols) by default.")
)
@click.option(
    "--quantile",
    type=float,
    metavar="Q",
    help=_("The share of rows below a quantile fit; 0.5 by default."),
)
@click.option(
    "--criterion",
    type=click.Choice(["bic", "aic", "cv"]),
    help=_("What picks among the subsets of terms; bic by default."),
)
@click.option(
    "--errors",
    type=click.Choice(get_args(Errors), case_sensitive=False),
    help=_("The kind of standard error."),
)
@click.option(
    "--cluster-by",
    metavar="COL[,COL]",
    callback=common.names,
    help=_("Cluster the standard errors by this column, or by two."),
)
@click.option("--lags", type=int, metavar="N", help=_("The lags of Newey–West errors."))
@click.option(
    "--alpha",
    type=float,
    metavar="A",
    help=_("The penalty; by default, cross-validation picks it."),
)
@common.l1_ratio_option
@click.option(
    "--scale",
    type=click.Choice(["standard", "minmax", "none"]),
    help=_("How penalties and descent scale the columns."),
)
@click.option(
    "--penalty-factor",
    metavar="A=F,B=F",
    callback=_factors,
    help=_("Multiply these features' penalties."),
)
@click.option(
    "--positive",
    metavar="[A,B]",
    is_flag=False,
    flag_value="*",
    callback=_signed,
    help=_("Keep these effects, or all, from being negative."),
)
@click.option(
    "--negative",
    metavar="A,B",
    callback=common.names,
    help=_("Keep these effects from being positive."),
)
@click.option(
    "--free",
    metavar="[A,B]",
    is_flag=False,
    flag_value="*",
    callback=_signed,
    help=_("Let automatic fitting take these effects, or all, either way."),
)
@click.option(
    "--folds",
    metavar="K|loo",
    callback=_folds,
    help=_("Folds for cross-validation, or leave-one-out."),
)
@click.option(
    "--one-se",
    is_flag=True,
    help=_("Take the largest penalty within one standard error of the best."),
)
@click.option(
    "--learning-rate", type=float, metavar="R", help=_("The step size of gradient descent.")
)
@click.option("--iterations", type=int, metavar="N", help=_("How many steps to take."))
@click.option(
    "--init", metavar="B,W1,...", callback=_numbers, help=_("Start values, the bias first.")
)
@click.option(
    "--momentum",
    type=float,
    metavar="M",
    help=_("The share of each step that carries into the next."),
)
@click.option(
    "--batch-size", type=int, metavar="N", help=_("Rows for each step of mini-batch descent.")
)
@click.option(
    "--test-size", type=float, metavar="F", help=_("The share of rows to hold out for testing.")
)
@click.option("--test-latest", is_flag=True, help=_("Hold out the latest rows by date."))
@common.screening_options
@click.option(
    "--parcel", metavar="COLUMN", help=_("The column that ties a sale to an earlier one.")
)
@click.option(
    "--no-parcel", is_flag=True, help=_("Use no earlier sales, and save nothing of them.")
)
@common.seed_option
@click.option(
    "--exact-update",
    is_flag=True,
    help=_("Save every level's name and sums. They show anyone who is alone in a level."),
)
@common.cluster_option
@click.option("--device", metavar="NAME", help=_("Summarise on this GPU, such as cuda."))
@common.reading_options
@common.json_option
@common.language_option
def command(data: tuple[str, ...], output: str | None, as_json: bool, **options: Any) -> None:
    from fitline.api import fit

    if options.pop("no_parcel"):
        options["parcel"] = False
    common.protect(output, *data, *filter(None, [options["spend"]]))
    if output:
        check_model_path(output)
    with common.progress_bar() as progress:
        model = fit(common.source(data), progress=progress, **options)
    present(model, output, as_json)


def present(model: "Model", output: str | None, as_json: bool) -> None:
    """Save first, so that a failure to save prints no result."""
    from fitline.model.display import as_text, warning_parts

    if output:
        model.save(output)
    if as_json:
        common.print_json(model.to_dict())
        return
    guessed, remarks = warning_parts(model)
    common.tell(guessed)
    click.echo(as_text(model, warnings=False))
    common.tell(remarks)
    if output:
        common.tell([_("Saved the model to {path}.").format(path=output)])
