"""The design that a fit's settings ask of a table: which columns play which role."""

from dataclasses import replace
from typing import TYPE_CHECKING

from fitline.data.time_finding import timeline_of
from fitline.design.design import Design, plain_terms
from fitline.design.formula import Formula, parse_formula
from fitline.errors import FitlineError, listing
from fitline.io.batch import Column
from fitline.io.derived import stored
from fitline.io.schema.roles import UNUSED, Role, Schema, make_schema, with_switches
from fitline.messages import _
from fitline.settings import Settings

if TYPE_CHECKING:
    from fitline.io.table import Table


def table_design(
    table: "Table", settings: Settings, y: Column | None = None
) -> tuple[Design, Schema]:
    """The design that the settings ask for, and the schema behind it.

    `y` is a target that came beside the table. All the table's columns are then features.
    """
    weights = _numbers(table, settings.weights) if settings.weights else None
    ways = (settings.cluster_by,) if isinstance(settings.cluster_by, str) else settings.cluster_by
    clusters = list(dict.fromkeys(map(table.column, ways or ())))
    reserved: dict[str, Role] = {weights.name: "weight"} if weights else {}
    reserved |= {column.name: "cluster" for column in clusters}
    chosen: list[Schema] = []  # if fitline chooses features

    def others(target: Column) -> list[Column]:
        goals: dict[str, Role] = {column.name: "target" for column in _target(table, target).inputs}
        usual = make_schema(table, None, roles=reserved | goals)
        chosen[:] = [with_switches(table, usual, settings.exclude, settings.include)]
        return [table.column(name) for name in chosen[0].named("feature")]

    if settings.formula in table.columns:  # a target whose name holds a tilde
        settings = replace(settings, target=settings.formula, formula=None)
    if settings.formula:
        dates = [column.name for column in table.columns.values() if column.kind == "date"]
        dates = [table.column(settings.time).name] if settings.time else dates
        formula = parse_formula(settings.formula, table.column, others, dates, settings.intercept)
    elif y:
        aside = {*reserved, *table.index}
        every = (n for n, column in table.columns.items() if not column.piece and n not in aside)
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
    intercept = (formula.intercept and settings.intercept) or bool(formula.absorbed)
    if not formula.terms and not (settings.formula and intercept):
        table.check()
        left_out = chosen[0].left_out if chosen else ()
        raise FitlineError(
            _(
                "{file} has no column left to predict from. {reasons} Name the features to use."
            ).format(
                file=table.name, reasons=" ".join(column.describe() for column in left_out[:5])
            )
        )
    lags = {column.name: column for column in formula.lags}
    terms = filter(None, (*formula.terms, formula.offset))
    parts = [*(term.columns for term in terms), *formula.absorbed]
    names = dict.fromkeys(name for columns in parts for name in columns)
    features = tuple(lags.get(name) or table.column(name) for name in names)
    used = [
        column.name
        for column in stored(features)
        if column not in formula.target.inputs or column in features
    ]
    design = Design(
        y or _target(table, formula.target),
        features,
        formula.terms,
        formula.transform,
        intercept,
        weights,
        clusters[0] if clusters else None,
        second_clusters=clusters[1] if len(clusters) > 1 else None,
        drop_missing=settings.missing == "drop" if settings.missing else bool(settings.formula),
        explicit=bool(settings.formula),
        pools=settings.guess and not settings.features,
        absorbed=formula.absorbed,
        offset=formula.offset,
    )
    if timeline := timeline_of(table, settings, design, formula.timeline):
        design = replace(design, timeline=timeline)
    if chosen and not settings.formula:
        schema = chosen[0]
    else:
        suitable = chosen[0].named("feature") if chosen else []
        goals = () if y else design.target.inputs
        reserved |= {column.name: "target" for column in goals if column.name not in used}
        named_too = [name for name in used if name not in suitable]
        schema = make_schema(table, None, named_too, reserved, others=bool(chosen))
        schema = schema.with_roles({n: "left_out" for n in suitable if n not in used}, UNUSED)
    return design, schema


def _named(table: "Table", name: str) -> list[Column]:
    """A column, or all that were made from the facts in its cells."""
    whole = table.column(name)
    others = () if whole.kind == "number" else table.columns.values()
    return [column for column in others if column.origin == name != column.name] or [whole]


def _target(table: "Table", column: Column) -> Column:
    """The target's column, which must hold numbers unless it is arithmetic on others."""
    return column if column.operands or column.lag else _numbers(table, column.name)


def _numbers(table: "Table", name: str) -> Column:
    column = table.column(name)
    if column.kind not in ("number", "date"):
        table.check()  # only its first rows may hold text
        if not table.sample.levels[column.name].labels:
            text = _("Column {name!r} of {file} has no values. Fill it in, or name another.")
            raise FitlineError(text, name=column.name, file=table.name)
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
