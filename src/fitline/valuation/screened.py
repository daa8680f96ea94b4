"""Opening a file of sales for a model, and screening it as the model's fit did."""

from collections.abc import Iterable
from dataclasses import replace

from fitline.design.design import Design, plain_terms
from fitline.errors import FitlineError, listing
from fitline.io.batch import Batches, Column
from fitline.io.inputs import open_table
from fitline.io.names import locate
from fitline.io.schema.selection import choose_features
from fitline.io.table import Table
from fitline.messages import _
from fitline.model.inputs import optional_columns
from fitline.model.model import Model
from fitline.valuation.options import SaleOptions
from fitline.valuation.prices import is_sale_price
from fitline.valuation.records import HomeDetails
from fitline.valuation.screening.results import Screening, ScreeningSummary
from fitline.valuation.screening.rule import screen

Rows = Iterable[int] | int | str | None  # data rows, from 1, or text such as "3,7-9"


def are_homes(model: Model) -> bool:
    """As an automatic fit judged. A plain fit judges nothing, so for one it is judged now."""
    return details.homes if (details := HomeDetails.of(model)) else is_sale_price(model.design)


def summary_of(model: Model) -> ScreeningSummary | None:
    return details.screening if (details := HomeDetails.of(model)) else None


def with_model_columns(model: Model, table: Table, *others: str) -> Table:
    """The table, read as the model read its own, with what screening needs and the `others`."""
    columns = [model.design.target, *model.design.columns]
    if absent := dict.fromkeys(c.origin for c in columns if not locate(c, table.columns)):
        raise FitlineError(
            _(
                "{file} lacks columns that the model needs: {absent}. It has {present}. "
                "Use sales with the columns that the model was fitted on, or rename them."
            ).format(file=table.name, absent=listing(absent), present=listing(table.columns))
        )
    every = {c.name: c for c in (*map(table.column, others), *_judged_by(model, table), *columns)}
    parcel = [column for column in optional_columns(model) if column.name not in every]
    return open_table(table, columns=list(every.values()), optional=parcel)


def screening_for(model: Model, table: Table, batches: Batches, options: SaleOptions) -> Screening:
    """`table` comes from `with_model_columns`, and `batches` reads all of its columns.

    What the user overruled in the fit holds again, if these are the model's own rows.
    """
    summary, fitted = summary_of(model), SaleOptions.of(model.settings)
    design = replace(model.design, columns=tuple(_judged_by(model, table)))
    if options.screen is None:
        applies = are_homes(model) if fitted.screen is None else fitted.screen
        options = replace(options, screen=applies)
    found = screen(design, batches, options)
    if summary and summary.checksum == found.checksum and (fitted.keep_rows or fitted.drop_rows):
        keep = {*fitted.keep_rows, *options.keep_rows}.difference(options.drop_rows)
        drop = {*fitted.drop_rows, *options.drop_rows}.difference(options.keep_rows)
        return screen(design, batches, replace(options, keep_rows=(*keep,), drop_rows=(*drop,)))
    return found


def number_column(table: Table, name: str) -> Column:
    if (column := table.column(name)).kind != "number":
        numbers = (other.name for other in table.columns.values() if other.kind == "number")
        text = _("Column {name!r} of {file} does not hold amounts. These do: {others}.")
        raise FitlineError(text, name=column.name, file=table.name, others=listing(numbers))
    return column


def own_design(table: Table, target: str, assessed: str | None = None) -> Design:
    """For screening with no model: every column that suits, but for the values under study."""
    prices = number_column(table, target)
    reserved = [table.column(assessed).name] if assessed else []
    if prices.name in reserved:
        raise FitlineError(_("The assessed values and the prices must be two different columns."))
    columns = tuple(map(table.column, choose_features(table, prices.name, reserved)[0]))
    return Design(prices, columns, plain_terms(columns))


def no_prices(target: str, table: Table) -> FitlineError:
    return FitlineError(
        _("{file} has no sale whose {target!r} is a number above zero. Check that column.").format(
            file=table.name, target=target
        )
    )


def _judged_by(model: Model, table: Table) -> list[Column]:
    """The columns by which the fit judged prices; else the model's, and a date for bulk sales."""
    summary = summary_of(model)
    if summary and summary.columns:
        return [column for column in summary.columns if locate(column, table.columns)]
    if any(column.kind == "date" for column in model.design.columns):
        return list(model.design.columns)
    return [*model.design.columns, *(c for c in table.columns.values() if c.kind == "date")]
