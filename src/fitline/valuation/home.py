"""The home to be valued, from what a person said about it."""

from collections.abc import Mapping
from typing import NamedTuple

from fitline.errors import FitlineError
from fitline.io.cells.typed import read_values
from fitline.io.names import find_name, locate
from fitline.messages import _
from fitline.model.effects import Attribute, Row, attributes, quantiles, row_of
from fitline.model.model import Model


class Home(NamedTuple):
    given: Row
    absent: list[Attribute]
    unused: list[str]  # names that were given, and are columns of the data but not of the model


def sale_date(model: Model) -> str | None:
    """The column that dates a sale: the latest, if others date such things as the building."""
    dates = [n for n, f in model.features.items() if f.column.kind == "date" and f.low is not None]
    return max(dates, key=lambda name: quantiles(model, name).mean(), default=None)


def read_home(model: Model, values: Mapping[str, object], date: object) -> Home:
    """An attribute that is None or blank is left out. "NA" is a gap, as in the data."""
    said = {
        name: value for name, value in values.items() if value is not None and str(value).strip()
    }
    if date is not None:
        said[_undated(model, said)] = date
    columns = model.design.columns
    fields = {column.name: locate(column, said) for column in columns}
    spare = {
        *model.column_stats.extents,
        *model.column_stats.counts,
        *(c.name for c in model.left_out),
    }
    spare -= {model.target, *fields}
    unused = [name for name in said if name not in fields.values() and find_name(name, spare)]
    blanks = {name: None for name, field in fields.items() if field is None}
    read = read_values(columns, blanks | {n: v for n, v in said.items() if n not in unused})
    absent = [names for names in attributes(model) if any(name in blanks for name in names)]
    for names in absent:
        if not all(name in blanks for name in names):
            raise FitlineError(
                _("A location needs both {north} and {east}. Give both, or neither.").format(
                    north=names[0], east=names[1]
                )
            )
    given = {name: value for name, value in row_of(model, read, 0).items() if name not in blanks}
    return Home(given, absent, unused)


def _undated(model: Model, said: Mapping[str, object]) -> str:
    """The model's date column, which must still be free for the valuation date."""
    name = sale_date(model)
    if name is None:
        raise FitlineError(
            _(
                "The model has no date among its columns, so it cannot value as of a date. "
                "Fit it with the sale date as a feature, or leave the date out."
            )
        )
    if find_name(name, said):
        raise FitlineError(
            _("The date is given twice, once as {name}. Give it once.").format(name=name)
        )
    return name
