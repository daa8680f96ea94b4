"""Refusing columns whose squares do not fit in float64."""

from typing import NoReturn

import numpy as np

from fitline.arrays import Mask
from fitline.design.design import Design
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.stats.sufficient import SufficientStats

MAX_SQUARES = 1e305  # leaves a little room below the largest float64


def overflows(stats: SufficientStats) -> Mask:
    """Which of the dense terms and the target have squares too large to work with."""
    with np.errstate(all="ignore"):
        return ~(stats.cross.diagonal() + stats.weight * stats.mean**2 < MAX_SQUARES)


def check_squares(design: Design, lost: Mask) -> None:
    """Refuse the first of the dense terms and the target whose squares are `lost`."""
    if lost.any():
        names = [*design.dense_names[: len(lost) - 1], design.target.name]
        refuse_squares(names[int(lost.argmax())])


def refuse_squares(term: str) -> NoReturn:
    text = _("{term} is too large or too small to square in float64. Change its unit.")
    raise FitlineError(text, term=term)
