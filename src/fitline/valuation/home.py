"""The home to be valued, from what a person said about it."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from fitline.design.block import MISSING, number_key
from fitline.errors import FitlineError
from fitline.io.batch import Batch
from fitline.io.cells.typed import read_values
from fitline.io.names import find_name, locate
from fitline.messages import _
from fitline.model.effects import Attribute, Row, Value, attributes, batch_of, row_of
from fitline.model.inputs import optional_columns
from fitline.model.model import Model
from fitline.valuation.records import roles_of, sale_date


def is_gap(value: Value) -> bool:
    return value == MISSING if isinstance(value, str) else math.isnan(value)


def known_of(row: Row) -> Row:
    """Return the row without its missing values."""
    return {name: value for name, value in row.items() if not is_gap(value)}


def unknown_home(model: Model) -> Row:
    """Return a row in which every value is missing."""
    return row_of(model, read_values(model.design.columns, {}, strict=False), 0)


def level_of(value: Value) -> str:
    """Return the key of the level that a value is, be it a word or a code."""
    if is_gap(value):
        return MISSING
    return value if isinstance(value, str) else number_key(value)


def read_date(model: Model, date: object) -> float | None:
    """Return the day of a valuation in years, if one is given."""
    if date is None:
        return None
    name = _date_column(model)
    day = float(read_values([model.features[name].column], {name: date}).numbers[name][0])
    if math.isnan(day):
        raise FitlineError(_("{date!r} is no date. Write it as 2025-06-30."), date=date)
    return day


def read_home(
    model: Model, values: Mapping[str, object], date: object, labels: Collection[str]
) -> tuple[Row, list[Attribute], dict[str, str]]:
    """Return what a person said of a home, what they left out, and what the model does not use.

    An attribute that is None or blank is left out. "NA" is a missing value, as in the data.
    `labels` are further columns that may be given, which name the home.
    """
    said = {
        name: value for name, value in values.items() if value is not None and str(value).strip()
    }
    if date is not None:
        if find_name(clock := _date_column(model), said):
            raise FitlineError(
                _("The date is given twice, once as {name}. Give it once."), name=clock
            )
        said[clock] = date
    for name, level in roles_of(model).arms_length.items():  # however the home last sold
        said[find_name(name, said) or name] = level
    columns = model.design.columns
    fields = {column.name: locate(column, said) for column in columns}
    spare = {
        *model.column_stats.extents,
        *model.column_stats.counts,
        *(c.name for c in model.left_out),
        *labels,
    }
    spare -= {model.target, *fields}
    others = {name: find_name(name, spare) for name in said if name not in fields.values()}
    unused = {found: str(said.pop(name)) for name, found in others.items() if found}
    blanks = {name: None for name, field in fields.items() if field is None}
    read = read_values(columns, blanks | said)
    absent = [names for names in attributes(model) if any(name in blanks for name in names)]
    for names in absent:
        if not all(name in blanks for name in names):
            raise FitlineError(
                _("A location needs both {north} and {east}. Give both, or neither."),
                north=names[0],
                east=names[1],
            )
    if model.design.imputes and (imputer := model.imputing_design.imputer):
        read = imputer.settled(read)  # as a postcode gives its street, which is then no assumption
    row = row_of(model, read, 0)
    absent = [names for names in absent if any(is_gap(row[name]) for name in names)]
    left_out = {name for names in absent for name in names}
    return {name: row[name] for name in row if name not in left_out}, absent, unused


def named_batch(model: Model, row: Row, cells: Mapping[str, str]) -> Batch:
    """Return the home as a batch, with the columns of its `cells` that name the property."""
    names = read_values(optional_columns(model), cells, strict=False)
    return with_columns(batch_of(model, [row]), names)


def with_columns(batch: Batch, other: Batch) -> Batch:
    """Return the batch with the columns of another, which replace any of the same name."""
    return replace(batch, numbers=batch.numbers | other.numbers, levels=batch.levels | other.levels)


def _date_column(model: Model) -> str:
    """Return the column that dates a sale, or refuse a model that has none."""
    name = sale_date(model)
    if name is None:
        raise FitlineError(
            _(
                "The model has no date among its columns, so it cannot value as of a date. "
                "Fit it with the sale date as a feature, or leave the date out."
            )
        )
    return name
