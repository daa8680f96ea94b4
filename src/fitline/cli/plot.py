"""`fitline plot`."""

from typing import Any

import click

from fitline.cli import common
from fitline.cli.flags import flags
from fitline.drawing import files
from fitline.errors import FitlineError, listing
from fitline.messages import _
from fitline.options import split_names
from fitline.plots.kinds import KINDS, draw
from fitline.settings import FitOptions, TermOptions
from fitline.spelling import Option

FITTING = ("target", "formula", "test_size", "seed")


@click.command(
    help=_(
        "Draw a picture of data or of a model. KIND is one of: {kinds}. "
        "With --target in place of --model, a model is fitted first."
    ).format(kinds=", ".join(KINDS)),
    short_help=_("Draw a picture of data or of a model."),
)
@click.argument("kind", type=click.Choice(list(KINDS)), metavar="KIND")
@click.argument("data", nargs=-1)
@common.model_option
@click.option("-o", "--output", metavar="FILE", help=_("A .png, .svg, .pdf or .gif file to write."))
@click.option("--show", is_flag=True, help=_("Open a window; a surface turns with the mouse."))
@click.option("--features", metavar="A,B", type=split_names, help=_("The features to draw."))
@click.option("--new", metavar="FILE", help=_("For fit: rows whose predictions are marked."))
@click.option(
    "--level", type=float, metavar="L", help=_("For fit and response: coverage of the bands.")
)
@click.option(
    "--style", type=click.Choice(["surface", "wireframe"]), help=_("For surface: how to draw it.")
)
@click.option("--elev", type=float, metavar="DEG", help=_("For surface: the view's elevation."))
@click.option("--azim", type=float, metavar="DEG", help=_("For surface: the view's azimuth."))
@click.option("--frames", type=int, metavar="N", help=_("For descent: frames; 50 by default."))
@click.option("--budget", metavar="B", help=_("For response: mark this budget's best split."))
@flags(TermOptions, "target", "formula")
@flags(FitOptions, "test_size", "seed")
@common.reading_options
@common.language_option
def command(
    kind: str,
    data: tuple[str, ...],
    model_path: str | None,
    output: str | None,
    show: bool,
    **given: Any,
) -> None:
    drawing = {name for each in KINDS.values() for name in each.options}
    given = {name: value for name, value in given.items() if value is not None}
    options = {name: given.pop(name) for name in list(given) if name in drawing}
    _check(kind, options, output, show)
    common.protect(output, *data, model_path, options.get("new"))
    if not model_path:
        picture = _without_model(kind, data, given, options)
    elif fitting := [name for name in given if name in FITTING]:
        text = _("A model has its own settings, so {names} cannot be given with it.")
        raise FitlineError(text, names=listing(map(Option, fitting)))
    else:
        picture = draw(kind, common.load_for_reading(model_path, given), data or None, **options)
    if output:
        files.save(picture, output)
    if show:
        files.show(picture)


def _check(kind: str, options: dict[str, Any], output: str | None, show: bool) -> None:
    if unused := [name for name in options if name not in KINDS[kind].options]:
        raise FitlineError(
            _("The {kind!r} picture does not take {options}. These do: {kinds}.").format(
                kind=kind,
                options=Option(unused[0]),
                kinds=listing(name for name, other in KINDS.items() if unused[0] in other.options),
            )
        )
    if output:
        files.format_of(output)
    elif not show:
        raise FitlineError(_("Say where the picture goes: -o FILE, or --show for a window."))


def _without_model(kind: str, source: Any, fitting: dict[str, Any], options: dict[str, Any]) -> Any:
    import fitline
    from fitline import plots

    targeted = "target" in fitting or "formula" in fitting
    if not source or not (targeted or (kind == "correlation" and not fitting.keys() & FITTING)):
        raise FitlineError(
            _("The {kind!r} picture needs --model, or data and --target.").format(kind=kind)
        )
    if KINDS[kind].needs == "data":
        return getattr(plots, kind)(source, **fitting, **options)
    features = None if "formula" in fitting else options.get("features")
    model = fitline.fit(source, features=features, method=KINDS[kind].method, **fitting)
    common.tell(
        [*model.account.describe(), *(c.describe() for c in model.left_out), *model.warnings]
    )
    return draw(kind, model, source, **options)
