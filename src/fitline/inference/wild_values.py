"""Values so far from the rest of their column that they are likely to be mistakes.

Several of them hold up each other's fit, so that Cook's distance is small for each. What tells
them from a long tail is the empty stretch between them and every other value.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.data.dataset import Work
from fitline.data.devices import to_host
from fitline.design.block import Block
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design

GAP = 20  # a wild value is this many times as far from the median as any ordinary one
MAX_SHARE = 0.15  # of the values off the median; more are a group of their own
FARTHEST = 2_000  # only so many values of each block are kept, so that memory stays bounded


def may_have_wild_values(column_stats: ColumnStats) -> bool:
    """Whether the first pass saw cause to read a large table again.

    That is a value so far out that it alone outweighs the ordinary spread of all the other rows.
    """
    quantiles = column_stats.sketch.quantiles if column_stats.sketch else {}
    for name, ends in quantiles.items():
        spread = (ends[-2] - ends[1]) / 2  # half of the middle 95%
        extent = column_stats.extents[name]
        if 0 < spread * extent.count**0.5 < extent.high - extent.low:
            return True
    return False


def wild_values(reduce: Callable[[Work[Any]], Any], design: Design) -> dict[str, tuple[int, ...]]:
    """The data rows of wild values, for the target and each column that is fitted as it stands."""
    plain = {column.name for column in design.columns}
    places = {name: at for at, name in enumerate(design.dense_names) if name in plain}
    parts, found = reduce(partial(_farthest_of_each, list(places.values()))), {}
    for name, distances, rows in zip([*places, design.target.name], *np.dstack(parts), strict=True):
        ordered = np.sort(distances[distances > 0])[::-1]
        far = ordered[: int(MAX_SHARE * len(ordered)) + 1]
        if (wild := far[:-1][far[:-1] > GAP * far[1:]]).size:
            found[name] = tuple(sorted(map(int, rows[distances >= wild[-1]])))
    return found


def _farthest_of_each(places: list[int], block: Block) -> list[Floats]:
    """For these columns and the target, the largest distances from the median, over their rows."""
    values = np.vstack([to_host(block.x).T[places], to_host(block.y)])
    distances = np.abs(values - np.median(values, axis=1, keepdims=True))
    kept = distances.argpartition(max(len(block) - FARTHEST, 0))[:, -FARTHEST:]
    return [np.array([np.take_along_axis(distances, kept, 1), block.indices[kept] + 1])]
