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
    metavar="1|2|3",
    help=_("Test a term after those before it (1), those without it (2), or all (3)."),
)
@tables.output_options
def command(paths: tuple[str, ...], kind: int | None, style: str, as_json: bool) -> None:
    from fitline.model.results.anova import anova
    from fitline.model.storage import load

    tables.show(anova(*map(load, paths), type=kind), style, as_json)
