"""`fitline fit`."""

from typing import TYPE_CHECKING, Any

import click

from fitline.applications import applications
from fitline.cli import common
from fitline.cli.flags import Grouped, flags, stacked
from fitline.messages import _
from fitline.methods.declared import MethodOptions
from fitline.output import check_model_path
from fitline.settings import ErrorOptions, FitOptions, ReadOptions, TermOptions

if TYPE_CHECKING:
    from fitline.model.model import Model

GROUPS = (TermOptions, FitOptions, ReadOptions, ErrorOptions, *applications(), MethodOptions)


@click.command(cls=Grouped, help=_("Fit a model to a table, and print its summary."))
@common.data_argument
@stacked(*map(flags, GROUPS))
@click.option("-o", "--output", metavar="MODEL", help=_("Save the model to this file."))
@common.cluster_option
@click.option("--device", metavar="NAME", help=_("Summarise on this GPU, such as cuda."))
@common.json_option
@common.language_option
def command(data: tuple[str, ...], output: str | None, as_json: bool, **options: Any) -> None:
    from fitline.api import fit

    common.protect(output, *data, options.get("spend"))
    if output:
        check_model_path(output)
    with common.progress_bar() as progress:
        model = fit(data, progress=progress, **options)
    present(model, output, as_json)


def present(model: "Model", output: str | None, as_json: bool) -> None:
    """Save first, so that a failure to save prints no result."""
    from fitline.model.display import sections_of
    from fitline.model.results.table import as_text

    if output:
        model.save(output)
    if as_json:
        common.print_json(model.to_dict())
        return
    guessed, *sections, remarks = sections_of(model)
    common.tell(guessed)
    click.echo(as_text(sections))
    common.tell(remarks)
    common.tell_saved(_("Saved the model to {path}."), output)
