"""Levels under weights of very different sizes.

Sums by level are centred last, which cancels the light rows' digits when a few rows hold nearly
all the weight. Dense columns are centred first, so the levels are then written out as such.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.arrays import Floats
from fitline.data.dataset import Blocks
from fitline.data.derived_rows import DerivedRows
from fitline.data.devices import to_host
from fitline.design.block import Block
from fitline.design.column_map import BASELINE, ColumnMap
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.stats.sufficient import SufficientStats

UNEVEN_FROM = 1e5  # sums by level keep about 11 digits here…
REFUSE_FROM = 1e10  # …and about 6 here
MAX_WRITTEN_OUT = 1_000  # levels; more would make a pass too slow
WRITTEN_CELLS = 2**22  # at a time, which is 32 MB


def unevenness(stats: SufficientStats) -> float:
    """The mean weight over the geometric mean, which a few heavy rows hardly move."""
    return math.exp(min(math.log(stats.weight / stats.count) - stats.log_weight / stats.count, 700))


def needs_dense_levels(stats: SufficientStats, column_map: ColumnMap) -> bool:
    """Whether writing the levels out would save digits, and they are few enough for it."""
    sparse = len(column_map.terms) - column_map.dense
    if not (stats.levels and 0 < sparse <= MAX_WRITTEN_OUT) or column_map.n_eliminated:
        return False
    if not stats.log_weight:
        return False
    # A baseline of light rows is known only as what the other levels leave of the whole.
    is_level = (stats.levels.low == 0) & (stats.levels.high == 1)
    lightest = stats.levels.total[is_level].min(initial=stats.weight)
    return bool(max(unevenness(stats), stats.weight / stats.count / lightest) > UNEVEN_FROM)


def check_weights(stats: SufficientStats, column_map: ColumnMap, totals: Floats) -> None:
    """Refuse a category whose levels leave a weight that is lost in rounding.

    `totals` are the weights of the terms after the dense ones.
    """
    if unevenness(stats) < UNEVEN_FROM:
        return
    for group in column_map.groups.values():
        levels = totals[group.start - column_map.dense : group.stop - column_map.dense]
        if group.kind == "levels" and len(group.indices) > 1:
            taken = levels.sum() if BASELINE in group.indices.values() else levels.max()
            if (stats.weight - taken) * REFUSE_FROM < stats.weight:
                raise too_uneven()


def check_centring(stats: SufficientStats, raw: Floats, centred: Floats) -> None:
    """Refuse sparse columns whose sums of squares the heavy rows' mean has cancelled."""
    if unevenness(stats) >= UNEVEN_FROM and (centred * REFUSE_FROM < raw).any():
        raise too_uneven()


def too_uneven() -> FitlineError:
    return FitlineError(
        _(
            "A few rows have weights over ten billion times the others', so categories "
            "and sparse columns would lose their digits. Make the largest weights smaller: a "
            "million times the others already holds the fit to those rows."
        )
    )


def with_dense_levels(rows: Blocks, column_map: ColumnMap) -> Blocks:
    """The same rows, with their levels as further dense columns."""
    return DerivedRows(rows, rows.design, partial(_written_out, column_map))


def _written_out(column_map: ColumnMap, block: Block) -> Iterator[Block]:
    for piece in block.pieces(WRITTEN_CELLS // len(column_map.terms)):
        shape = len(piece), len(column_map.terms) - column_map.dense
        levels = column_map.sparse(piece).toarray() if piece.groups else np.zeros(shape)
        yield replace(piece, x=np.hstack([to_host(piece.x), levels]), groups=())
