"""`fitline predict`."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from glob import glob
from typing import TYPE_CHECKING, Any

import click

from fitline.cli import common
from fitline.errors import FitlineError, listing
from fitline.formatting import amount, printable
from fitline.messages import _
from fitline.options import assignments

if TYPE_CHECKING:
    from fitline.model.model import Model
    from fitline.model.prediction import Request


@click.command(help=_("Predict a file, one row given as NAME=VALUE, or one typed at a prompt."))
@click.argument("model_path", metavar="MODEL")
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
@common.reading_options
@common.json_option
@common.language_option
def command(
    model_path: str, words: tuple[str, ...], output: str | None, as_json: bool, **options: Any
) -> None:
    from fitline.model.prediction import Request
    from fitline.model.storage import load

    request = Request(*(options.pop(name) for name in ("level", "interval", "kind")))
    common.protect(output, model_path, *words)
    model = load(model_path)
    if cluster := options.pop("cluster"):
        if not output or not words or as_json:
            raise FitlineError(
                _("On a cluster, name the files to predict and a folder with -o, without --json.")
            )
        _on_cluster(model, common.source(words), request, options, output, cluster)
        return
    if any(_is_path(word) for word in words[:1]):
        _many(model, common.source(words), request, options, output, as_json)
        return
    values = assignments(words) if words else prompted(model)
    _one(model, values, request, as_json)
    if output:
        _many(model, [values], request, options, output, False)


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
    model: "Model",
    data: Any,
    request: "Request",
    reading: dict[str, Any],
    folder: str,
    cluster: str,
) -> None:
    from fitline.data.connecting import connected
    from fitline.model.distributed import write_parts
    from fitline.model.export import open_to_predict
    from fitline.settings import Settings

    table = open_to_predict(model, data, Settings.checked(**reading))
    with connected(cluster) as client:
        write_parts(model, table, request, folder, client)
    common.tell([_("Saved the predictions to {path}.").format(path=folder)])


def _many(
    model: "Model",
    data: Any,
    request: "Request",
    reading: dict[str, Any],
    output: str | None,
    as_json: bool,
) -> None:
    import msgspec

    from fitline.io.writing import write_csv, write_table
    from fitline.model.export import (
        describe_export,
        open_to_predict,
        predicted_batches,
        priced_frame,
    )
    from fitline.settings import Settings

    table, flagged = open_to_predict(model, data, Settings.checked(**reading)), Counter[str]()
    stdout = sys.stdout.buffer

    def frames(progress: Any) -> Iterator[Any]:
        opening = b"["
        raw = bool(output) or not as_json
        for batch, result in predicted_batches(model, table, request, raw=raw, progress=progress):
            flagged.update({flag: int(rows.sum()) for flag, rows in result.marks.items()})
            if as_json and len(result):
                stdout.write(opening + msgspec.json.encode(result.to_list())[1:-1])
                opening = b","
            if raw:
                yield priced_frame(batch, result)
        if as_json:
            stdout.write(b"]\n" if opening == b"," else b"[]\n")

    with common.progress_bar() as progress:
        if output:
            write_table(output, frames(progress), table.notation())
        elif as_json:
            list(frames(progress))
        else:
            write_csv(stdout, frames(None), table.notation())
    stdout.flush()
    common.tell(describe_export(model, table, Counter() if as_json else flagged))
    if output:
        common.tell([_("Saved the predictions to {path}.").format(path=output)])
