"""`fitline predict`."""

import os
import sys
from collections import Counter
from glob import glob
from itertools import starmap
from typing import TYPE_CHECKING, Any

import click

from fitline.cli import common
from fitline.errors import FitlineError, listing
from fitline.formatting import amount, printable
from fitline.messages import _
from fitline.options import assignments
from fitline.settings import Settings

if TYPE_CHECKING:
    from fitline.io.table import Table
    from fitline.model.model import Model
    from fitline.model.prediction import Request


@click.command(help=_("Predict a file, one row given as NAME=VALUE, or one typed at a prompt."))
@common.model_argument
@click.argument("words", metavar="[DATA | NAME=VALUE ...]", nargs=-1)
@click.option(
    "-o", "--output", metavar="FILE", help=_("Write the rows and their predictions to this file.")
)
@common.level_option
@click.option(
    "--interval",
    type=click.Choice(["prediction", "confidence"]),
    default="prediction",
    help=_("For one new row (the default), or for the fitted value."),
)
@click.option(
    "--kind",
    type=click.Choice(["median", "mean"]),
    default="median",
    help=_("For a log target: the median (the default) or the mean."),
)
@common.cluster_option
@common.table_options
def command(
    model_path: str, words: tuple[str, ...], output: str | None, as_json: bool, **options: Any
) -> None:
    from fitline.model.inputs import open_to_predict
    from fitline.model.prediction import Request
    from fitline.model.storage import load

    request = Request(*(options.pop(name) for name in ("level", "interval", "kind")))
    common.protect(output, model_path, *words)
    model = load(model_path)
    cluster = options.pop("cluster")
    if cluster and (not output or not words or as_json):
        raise FitlineError(
            _("On a cluster, name the files to predict and a folder with -o, without --json.")
        )
    reading = Settings.checked(**options)
    if cluster:
        _on_cluster(model, open_to_predict(model, words, reading), request, str(output), cluster)
    elif words and _is_path(words[0]):
        _many(model, open_to_predict(model, words, reading), request, output, as_json)
    else:
        values = assignments(words) if words else prompted(model)
        _one(model, values, request, as_json)
        if output:
            _many(model, open_to_predict(model, [values], reading), request, output, False)
    common.tell_saved(_("Saved the predictions to {path}."), output)


def prompted(model: "Model") -> dict[str, str]:
    """Ask for each feature, and again after a typo. An empty answer is a gap."""
    from fitline.io.cells.typed import read_values

    values: dict[str, str] = {}
    for name, feature in model.features.items():
        hint = listing(feature.levels, 5) if feature.levels else feature.span()
        while name not in values:
            click.echo(
                printable(f"{name} ({hint} {feature.column.unit or ''}".rstrip() + "): "),
                nl=False,
                err=True,
            )
            if not (line := sys.stdin.readline()):
                raise FitlineError(_("The input ended before {name} was given.").format(name=name))
            try:
                read_values([feature.column], {name: line.strip()})
                values[name] = line.strip()
            except FitlineError as error:
                common.tell([str(error)])
    return values


def _is_path(word: str) -> bool:
    """A path may hold an equals sign too, as in year=2024/*.parquet."""
    return not {"=", "＝"} & set(word) or any(map(os.path.isfile, glob(word) or [word]))  # noqa: PTH207


def _one(model: "Model", values: dict[str, str], request: "Request", as_json: bool) -> None:
    from fitline.model.flags import explain_flag
    from fitline.model.inputs import predict_any
    from fitline.model.outline import with_unit

    (row,) = rows = predict_any(model, values, request).to_list()
    if as_json:
        common.print_json(rows)
        return
    value = with_unit(amount(row["prediction"]), model.design.target.unit)
    if model.design.transform or model.traits.predicts_medians:
        value += " " + (_("(mean)") if request.kind == "mean" else _("(median)"))
    lines = [f"{model.target} = {value}"]
    if row["lower"] is not None:
        text = _("{level:g}% prediction interval: {lower} to {upper}")
        if request.interval == "confidence":
            text = _("{level:g}% confidence interval: {lower} to {upper}")
        ends = {end: amount(row[end]) for end in ("lower", "upper")}
        lines.append(text.format(level=100 * (request.level or 0), **ends))
    lines += [explain_flag(model, flag) for flag in row["flags"]]
    click.echo("\n".join(map(printable, lines)))


def _on_cluster(
    model: "Model", table: "Table", request: "Request", folder: str, cluster: str
) -> None:
    from fitline.data.connecting import connected
    from fitline.model.distributed import write_parts

    with connected(cluster) as client:
        write_parts(model, table, request, folder, client)


def _many(
    model: "Model", table: "Table", request: "Request", output: str | None, as_json: bool
) -> None:
    from fitline.cli.rows import PricedBatch, write_rows
    from fitline.model.export import describe_export, predicted_batches

    raw = bool(output) or not as_json  # whether the rows' own cells are written
    with common.progress_bar() as bar:
        progress = bar if output or as_json else None  # it would garble CSV on a terminal
        batches = predicted_batches(model, table, request, raw=raw, progress=progress)
        flags = write_rows(starmap(PricedBatch, batches), table.notation(), output, as_json)
    common.tell(describe_export(model, table, Counter()) + flags)
