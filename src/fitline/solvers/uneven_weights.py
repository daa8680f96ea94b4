"""Levels under weights of very different sizes.

Sums by level are centred last, which cancels the light rows' digits when a few rows hold nearly
all the weight. Dense columns are centred first, so the levels are then written out as such.
"""

import math

from fitline.arrays import Floats
from fitline.design.column_map import BASELINE, ColumnMap
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.stats.sufficient import SufficientStats

UNEVEN_FROM = 1e5  # sums by level keep about 11 digits here…
REFUSE_FROM = 1e10  # …and about 6 here
MAX_WRITTEN_OUT = 1_000  # levels; more would make a pass too slow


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
