"""From the arguments of `fit` to a job: which columns play which part, and which rows."""

import os
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fitline.data.arrays import array_rows, as_frame, float_matrix
from fitline.data.backend import placed_arrays, placed_table, table_rows, with_columns
from fitline.data.dataset import Dataset, Progress
from fitline.data.devices import device_array
from fitline.data.splits import training_rows
from fitline.data.tensors import is_table
from fitline.design.design import Design, plain_terms
from fitline.design.encoding import with_fills
from fitline.design.formula import Formula, parse_formula
from fitline.errors import FitlineError, listing
from fitline.io.batch import Column
from fitline.io.schema.selection import LeftOutColumn, choose_features
from fitline.messages import _
from fitline.methods.options import settings_from
from fitline.methods.problem import Problem
from fitline.methods.tuned import tuned
from fitline.settings import Settings

if TYPE_CHECKING:
    from fitline.io.table import Table


def open_problem(
    data: Any,
    target: Any,
    options: dict[str, Any],
    progress: Progress | None = None,
    client: Any = None,
) -> Problem:
    """`target`, `weights` and `cluster_by` each name a column or hold an array."""
    if type(target) is int and is_table(data):  # pandas numbers the columns that have no names
        target = str(target)
    options = options | {"target": target}
    device, outside = options.pop("device", None), {}
    for option, name in (("target", "y"), ("weights", "weights"), ("cluster_by", "clusters")):
        if not isinstance(options.get(option), str | None):
            outside[name], options[option] = options[option], name
    y, weights, clusters = (outside.get(name) for name in ("y", "weights", "clusters"))
    framed = is_table(data) and y is not None
    data = as_frame(data) if framed else data
    settings = settings_from(_frame_as_x(data, options, outside) if framed else options)
    named = sum(map(bool, (settings.target, settings.weights, settings.cluster_by)))
    arrays_alone = (
        y is not None
        and named == len(outside)
        and not (settings.formula or options.get("features"))
    )
    left_out: tuple[LeftOutColumn, ...] = ()
    if framed and arrays_alone and not client and (found := _plain_floats(data, settings)):
        x, columns = found
        rows: Dataset = array_rows(x, y, weights, clusters, settings)
        design = replace(rows.design, target=Column(str(settings.target), "number"))
        rows = replace(rows, design=replace(design, columns=columns, terms=plain_terms(columns)))
    elif is_table(data):
        table = placed_table(with_columns(data, outside) if outside else data, settings, client)
        design, left_out = table_design(table, settings)
        rows = table_rows(design, table, progress)
    elif arrays_alone:
        rows = placed_arrays(data, y, weights, clusters, settings, client)
    else:
        raise FitlineError(
            _("An array has no column names. Call fit(X, y) with arrays alone, or pass a table.")
        )
    if device and str(device) != "cpu":
        device_array(str(device))  # fails now, not after reading
        rows = replace(rows, device=str(device))
    return tuned(Problem(settings, training_rows(rows, settings), left_out))


def _frame_as_x(frame: Any, options: dict[str, Any], outside: dict[str, Any]) -> dict[str, Any]:
    """With y beside it, all of a frame's columns are features. Gives y a name that is free."""
    if isinstance(frame, str | list | tuple | os.PathLike):
        raise FitlineError(_("With a file or a list of rows, give the target as a column's name."))
    names = [str(name) for name in getattr(frame, "column_names", getattr(frame, "columns", frame))]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FitlineError(
            _("X has more than one column named {names}. Give each its own name.").format(
                names=listing(repeated)
            )
        )
    choices = (getattr(outside["y"], "name", None), "y", "target", "(target)")
    target = next(name for name in choices if name and isinstance(name, str) and name not in names)
    outside[target] = outside.pop("y")
    return options | {"target": target, "features": options.get("features") or names}


def _plain_floats(frame: Any, settings: Settings) -> tuple[Any, tuple[Column, ...]] | None:
    """A large X of plain floats as an array and its columns. That is several times as fast."""
    if settings.auto or (x := float_matrix(frame)) is None:
        return None
    columns = tuple(placed_table(frame.head(2000), Settings()).columns.values())
    plain = [(str(name), "number") for name in frame.columns]
    return (
        (x, columns) if [(c.name, c.kind) for c in columns if not c.zero_is_gap] == plain else None
    )


def table_design(table: "Table", settings: Settings) -> tuple[Design, tuple[LeftOutColumn, ...]]:
    """The design that the settings ask for, and the columns that sifting left out."""
    weights = _numbers(table, settings.weights) if settings.weights else None
    clusters = table.column(settings.cluster_by) if settings.cluster_by else None
    reserved = [column.name for column in (weights, clusters) if column]
    left_out: list[LeftOutColumn] = []

    def others(target: Column) -> list[Column]:
        names, sifted = choose_features(table, _numbers(table, target.name).name, reserved)
        left_out[:] = sifted
        return [table.column(name) for name in names]

    if settings.formula:
        dates = [column.name for column in table.columns.values() if column.kind == "date"]
        formula = parse_formula(settings.formula, table.column, others, dates)
    elif settings.target:
        target = _numbers(table, settings.target)
        named = [c for name in settings.features or () for c in _named(table, name)]
        if target in named:
            raise FitlineError(
                _("{name!r} is the target, so it cannot be a feature too.").format(name=target.name)
            )
        formula = Formula(target, "", plain_terms(dict.fromkeys(named) or others(target)), True)
    else:
        raise FitlineError(
            _(
                "Name the column to predict as the target, or give a formula. There are: {names}."
            ).format(names=listing(table.columns, 20))
        )
    intercept = formula.intercept and settings.intercept
    if not formula.terms and not (settings.formula and intercept):
        raise FitlineError(
            _(
                "{file} has no column left to predict from. {reasons} Name the features to use."
            ).format(
                file=table.name, reasons=" ".join(column.describe() for column in left_out[:5])
            )
        )
    used = dict.fromkeys(name for term in formula.terms for name in term.columns)
    design = Design(
        _numbers(table, formula.target.name),
        tuple(table.column(name) for name in used),
        formula.terms,
        formula.transform,
        intercept,
        weights,
        clusters,
        drop_missing=settings.missing == "drop",
        explicit=bool(settings.formula),
    )
    return with_fills(design, table.sample), tuple(c for c in left_out if c.name not in used)


def _named(table: "Table", name: str) -> list[Column]:
    """A column, or all that were made from the facts in its cells."""
    pieces = [column for column in table.columns.values() if column.origin == name != column.name]
    return pieces or [table.column(name)]


def _numbers(table: "Table", name: str) -> Column:
    column = table.column(name)
    if column.kind not in ("number", "date"):
        numeric = (other.name for other in table.columns.values() if other.kind == "number")
        raise FitlineError(
            _(
                "Column {name!r} of {file} holds text, such as {examples}, where numbers are "
                "needed. These hold numbers: {others}."
            ).format(
                name=column.name,
                file=table.name,
                examples=listing(
                    (repr(text[:30]) for text in table.sample.levels[column.name].labels[:4]), 3
                ),
                others=listing(numeric),
            )
        )
    return column
