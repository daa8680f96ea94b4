"""Refusing columns whose squares do not fit in float64."""

from typing import NoReturn

import numpy as np

from fitline.design.design import Design
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.stats.sufficient import SufficientStats

MAX_SQUARES = 1e305  # leaves a little room below the largest float64
MIN_SQUARES = 1e-290  # a smaller sum of squares is losing digits to underflow


def check_squares(design: Design, stats: SufficientStats) -> None:
    """Refuse the first of the dense terms and the target whose squares overflow or underflow."""
    squares = stats.cross.diagonal()
    with np.errstate(all="ignore"):
        too_large = ~(squares + stats.weight * stats.mean**2 < MAX_SQUARES)
    lost = too_large | ((squares < MIN_SQUARES) & (stats.low < stats.high))
    if lost.any():
        names = [*design.dense_names[: len(lost) - 1], design.target.name]
        refuse_squares(names[int(lost.argmax())])


def refuse_squares(term: str) -> NoReturn:
    text = _("{term} is too large or too small to square in float64. Change its unit.")
    raise FitlineError(text, term=term)
