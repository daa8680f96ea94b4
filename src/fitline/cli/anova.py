"""`fitline anova`."""

import click

from fitline.cli import tables
from fitline.messages import _


@click.command(help=_("Test nested models against each other, or each term of one model."))
@click.argument("paths", metavar="MODEL...", nargs=-1, required=True)
@click.option(
    "--type",
    "kind",
    type=int,
    metavar="1|2",
    help=_("Test each term after those before it (1), or after all the others (2)."),
)
@tables.output_options
def command(paths: tuple[str, ...], kind: int | None, style: str, as_json: bool) -> None:
    from fitline.model.results.anova import anova
    from fitline.model.storage import load

    tables.show(anova(*map(load, paths), type=kind), style, as_json)
