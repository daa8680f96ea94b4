"""Fitting a model again on some of its rows, to judge it on the others."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from fitline.arrays import Mask
from fitline.data.inputs import as_dataset
from fitline.methods.options import method_of
from fitline.methods.problem import Problem
from fitline.model.model import Model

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
    if settings.auto:
        columns = tuple(column.name for column in model.design.columns)
        settings = replace(settings, target=model.target, features=columns, screen=False)
        earlier = model.auto.earlier if model.auto else None
        parcel = earlier.column.name if earlier and earlier.column.name in table.columns else False
        settings = replace(settings, keep_rows=tuple(trusted), drop_rows=(), parcel=parcel)
        rows = as_dataset(table, spec=settings)
    else:
        rows = as_dataset(table, spec=replace(model.design, clusters=None))
    for keep in parts:
        yield method_of(settings).fit(Problem(settings, replace(rows, keep=keep)))
