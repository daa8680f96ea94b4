"""The design that a fit's settings ask of a table: which columns play which role."""

from dataclasses import replace
from typing import TYPE_CHECKING

from fitline.design.design import Design, plain_terms
from fitline.design.encoding import with_fills
from fitline.design.formula import Formula, parse_formula
from fitline.errors import FitlineError, listing
from fitline.io.batch import Column
from fitline.io.schema.selection import LeftOutColumn, choose_features
from fitline.messages import _
from fitline.settings import Settings

if TYPE_CHECKING:
    from fitline.io.table import Table


def table_design(
    table: "Table", settings: Settings, y: Column | None = None
) -> tuple[Design, tuple[LeftOutColumn, ...]]:
    """The design that the settings ask for, and the columns that were left out of it.

    `y` is a target that came beside the table. All the table's columns are then features.
    """
    weights = _numbers(table, settings.weights) if settings.weights else None
    clusters = table.column(settings.cluster_by) if settings.cluster_by else None
    reserved = [column.name for column in (weights, clusters) if column]
    left_out: list[LeftOutColumn] = []

    def others(target: Column) -> list[Column]:
        names, sifted = choose_features(table, _numbers(table, target.name).name, reserved)
        left_out[:] = sifted
        return [table.column(name) for name in names]

    if settings.formula in table.columns:  # a target whose name holds a tilde
        settings = replace(settings, target=settings.formula, formula=None)
    if settings.formula:
        dates = [column.name for column in table.columns.values() if column.kind == "date"]
        formula = parse_formula(settings.formula, table.column, others, dates, settings.intercept)
    elif y:
        every = (n for n, column in table.columns.items() if not column.piece and n not in reserved)
        named = [c for name in settings.features or every for c in _named(table, name)]
        formula = Formula(y, "", plain_terms(dict.fromkeys(named)), True)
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
        y or _numbers(table, formula.target.name),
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
