"""Rows for the solvers that take every term as a dense column on the host."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.arrays import Floats
from fitline.data.dataset import Blocks
from fitline.data.derived_rows import DerivedRows
from fitline.data.devices import to_host
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap

WRITTEN_CELLS = 2**22  # at a time, which is 32 MB


def host_weights(block: Block) -> Floats:
    """The rows' weights; ones if they have none."""
    return np.ones(len(block)) if block.weights is None else to_host(block.weights)


def dense_map(width: int) -> ColumnMap:
    """The map of so many dense terms without names."""
    return ColumnMap([""] * width, width)


def with_dense_levels(rows: Blocks, column_map: ColumnMap) -> Blocks:
    """The same rows, with their levels as further dense columns."""
    if not column_map.groups:
        return rows
    return DerivedRows(rows, rows.design, partial(_written_out, column_map))


def _written_out(column_map: ColumnMap, block: Block) -> Iterator[Block]:
    for piece in block.pieces(WRITTEN_CELLS // len(column_map.terms)):
        levels = column_map.sparse(piece).toarray()
        yield replace(piece, x=np.hstack([to_host(piece.x), levels]), groups=())
