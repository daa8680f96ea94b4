"""Columns that were left out for never varying, and that vary once rows are added.

All that the old rows knew of such a column is its one value, so their statistics can be
completed exactly.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fitline.data.connecting import is_dask
from fitline.data.tensors import is_table
from fitline.design.block import Key
from fitline.design.column_stats import Extent
from fitline.design.design import plain_terms
from fitline.io.batch import Column
from fitline.io.names import locate
from fitline.io.schema.roles import SUITABLE
from fitline.model.model import Model
from fitline.settings import Settings
from fitline.solvers.preconditioning import PreconditionedStats, Preconditioner
from fitline.stats.levels import Entries, LevelSums
from fitline.stats.sufficient import SufficientStats


def with_varied_constants(model: Model, data: Any, reading: Settings) -> tuple[Model, Any]:
    """The model with those of its constant columns that vary in `data`, and `data`, opened."""
    fields = model.table_schema.fields
    constants = {f.column: f.value for f in fields if f.column and f.reason == "constant"}
    if not (constants and model.stats and is_table(data)) or model.application:
        return model, data
    if is_dask(data):
        from fitline.data.cluster import dask_table

        present = [column for column in constants if locate(column, list(map(str, data.columns)))]
        table = dask_table(data, (None, None, None), reading, None, present)
    else:
        from fitline.io.inputs import open_table

        data = table = open_table(data, reading, model.design.columns, list(constants))
    seen = table.two_values(column.name for column in constants if column.name in table.columns)
    for column, value in constants.items():
        old = column.key(value) if isinstance(value, str) else value
        if value is not None and seen.get(column.name, set()) - {old, None}:
            model = _with_column(model, column, value)
    return model, data


def _with_column(model: Model, column: Column, value: float | str) -> Model:
    """The model as if it had been fitted with this column. Only its statistics are of use."""
    assert model.stats
    design, name, count = model.design, column.name, model.stats.count
    (term,) = plain_terms([column])
    order = list(model.table_schema)
    before = [other.name for other in design.columns if order.index(other.name) < order.index(name)]
    at = len(design.columns) if design.explicit else len(before)
    terms = (
        (*design.terms, term) if design.explicit else (*design.terms[:at], term, *design.terms[at:])
    )
    columns = (*design.columns[:at], column, *design.columns[at:])
    design = replace(design, columns=columns, terms=terms, fills=())
    known = replace(model.column_stats, sketch=None)  # its marks of rows would lack this column
    preconditioned = model.unpenalised.preconditioned if model.unpenalised else None
    if isinstance(value, str):
        key = column.key(value)
        stats = _with_level(model.stats, (term.groups[0], key))
        if preconditioned:
            sums = _with_level(preconditioned.stats, (term.groups[0], key))
            preconditioned = replace(preconditioned, stats=sums)
        counts, labels = known.counts | {name: {key: count}}, known.labels | {name: {key: value}}
        known = replace(known, counts=counts, labels=labels)
    else:
        index = design.dense_names.index(name)
        stats = _with_number(model.stats, index, value)
        if preconditioned:
            preconditioned = _with_preconditioned_number(preconditioned, index, value)
        known = replace(known, extents=known.extents | {name: Extent(count, value, value, value)})
    return replace(
        model,
        design=design,
        stats=stats,
        column_stats=known,
        unpenalised=model.unpenalised and replace(model.unpenalised, preconditioned=preconditioned),
        table_schema=model.table_schema.with_roles({name: "feature"}, SUITABLE),
    )


def _with_number(stats: SufficientStats, index: int, value: float) -> SufficientStats:
    levels = stats.levels
    return replace(
        stats,
        origin=np.insert(stats.origin, index, value),
        offset=np.insert(stats.offset, index, 0),
        cross=np.insert(np.insert(stats.cross, index, 0, axis=0), index, 0, axis=1),
        low=np.insert(stats.low, index, value),
        high=np.insert(stats.high, index, value),
        levels=levels and replace(levels, dense=np.insert(levels.dense, index, 0, axis=1)),
    )


def _with_preconditioned_number(
    old: PreconditionedStats, index: int, value: float
) -> PreconditionedStats:
    basis = old.preconditioner
    vectors = np.insert(np.insert(basis.vectors, index, 0, axis=0), index, 0, axis=1)
    vectors[index, index] = 1
    centre, size = np.insert(basis.centre, index, value), np.insert(basis.size, index, 1)
    return PreconditionedStats(
        Preconditioner(centre, size, vectors), _with_number(old.stats, index, 0)
    )


def _with_level(stats: SufficientStats, key: Key) -> SufficientStats:
    """The statistics with a level that every row has."""
    from scipy.sparse import block_array, csr_array

    weight, one = np.array([stats.weight]), np.ones(1)
    pairs, dense = csr_array(weight[None]), weight * stats.offset[None]
    if not (old := stats.levels):
        return replace(stats, levels=LevelSums([key], weight, dense, Entries.of(pairs), one, one))
    levels = LevelSums(
        [*old.keys, key],
        np.append(old.total, weight),
        np.vstack([old.dense, dense]),
        Entries.of(block_array([[old.pairs, old.total[:, None]], [old.total[None], pairs]])),
        np.append(old.low, one),
        np.append(old.high, one),
    )
    return replace(stats, levels=levels)
