"""Fitting a model again on some of its rows, to judge it on the others."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from fitline.arrays import Mask
from fitline.data.inputs import as_dataset
from fitline.methods.options import method_of
from fitline.methods.problem import Problem
from fitline.model.model import Model
from fitline.valuation.fitting import fit_sales
from fitline.valuation.options import SaleOptions
from fitline.valuation.records import HomeDetails
from fitline.valuation.screened import are_homes

if TYPE_CHECKING:
    from fitline.io.table import Table


def refits(
    model: Model, table: "Table", parts: Iterable[Mask], trusted: Iterable[int] = ()
) -> Iterator[Model]:
    """For each part of the table's rows, the model that the same settings give.

    An automatic model chooses its terms again. It screens no row, and the `trusted` data rows keep
    their full weight.
    """
    settings = model.settings.with_classical_errors()
    if not settings.auto:
        rows = as_dataset(table, spec=replace(model.design, clusters=None))
        method = method_of(settings)
        return (method.fit(Problem(settings, replace(rows, keep=keep))) for keep in parts)
    columns = tuple(column.name for column in model.design.columns)
    settings = replace(settings, target=model.target, features=columns)
    earlier = details.earlier if (details := HomeDetails.of(model)) else None
    parcel = earlier.column.name if earlier and earlier.column.name in table.columns else False
    options = SaleOptions(
        homes=are_homes(model), screen=False, keep_rows=(*trusted,), parcel=parcel
    )
    rows = as_dataset(table, spec=settings)
    problems = (Problem(settings, replace(rows, keep=keep)) for keep in parts)
    return (fit_sales(problem, options, tested=False) for problem in problems)
