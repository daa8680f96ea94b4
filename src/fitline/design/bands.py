"""`cut`: the bands between a number's breaks, as a dummy each. As in R."""

import sys
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from fitline.arrays import Floats
from fitline.design.function import Function, Params, need
from fitline.messages import _

ENDLESS = sys.float_info.max  # stands for Inf, which a model file cannot hold


def _options(breaks: Params, right: float = True, include_lowest: float = False) -> Params:
    need(len(breaks) > 2 and all(low < high for low, high in pairwise(breaks)))
    return right, include_lowest, *breaks


def _dummies(first: int, columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """A column for each band from the `first`; NaN for a value that is in no band."""
    values, (right, include_lowest, *breaks) = columns[0], params
    bands = np.searchsorted(breaks, values, "left" if right else "right")
    if include_lowest:
        bands[values == breaks[0]], bands[values == breaks[-1]] = 1, len(breaks) - 1
    table = np.full((len(breaks) + 1, len(breaks) - 1), np.nan)
    table[1:-1] = np.eye(len(breaks) - 1)
    return table[bands, first:]


def _names(first: int, names: Sequence[str], params: Sequence[float]) -> list[str]:
    right, include_lowest, *breaks = params
    ends = (f"{end:.15g}".replace(f"{ENDLESS:.15g}", "Inf") for end in breaks)
    bands = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if include_lowest:
        bands[0], bands[-1] = f"[{bands[0][1:]}", f"{bands[-1][:-1]}]"
    return [f"cut({names[0]}){band}" for band in bands[first:]]


def _usage() -> str:
    return _("cut() takes a column and three or more rising breaks, as in cut(age, c(0, 30, Inf)).")


BANDS = {
    "cut": Function(partial(_dummies, 1), partial(_names, 1), _options, _usage),
    "cut_whole": Function(partial(_dummies, 0), partial(_names, 0)),  # with no baseline
}
