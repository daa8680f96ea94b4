"""Choosing comparable sales that lie on both sides of a home, in size and in price."""

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.io.batch import Batch

SHORTLIST = 500  # a sale that is not among this many nearest is too unlike to bracket a home
CHOSEN, BRACKETS, OTHER, UNUSABLE = range(4)  # the order in which sales are taken


def sides_of(sales: Batch, indices: Integers, homes: dict[str, Floats]) -> Mask:
    """Whether each sale is at least, and at most, the home's figure in each of these columns.

    `indices` is (homes, sales), and the result (sides, homes, sales).
    """
    differences = [sales.numbers[name][indices] - ours[:, None] for name, ours in homes.items()]
    return np.array([side for more in differences for side in (more >= 0, more <= 0)])


def bracketing(sides: Mask, usable: Mask, count: int, chosen: int = 0) -> Integers:
    """For each home, the positions of its comparables in its shortlist, or -1 where it runs out.

    Shortlists have the nearest sale first, after the `chosen` ones, which are always taken. Next
    comes the nearest sale on each side, and then the nearest of the rest.
    """
    homes, width = usable.shape
    sides = sides & usable
    turn = np.where(usable, OTHER, UNUSABLE)
    for side in sides if width else ():
        found = np.flatnonzero(side.any(axis=1))
        turn[found, side[found].argmax(axis=1)] = BRACKETS
    turn[:, :chosen] = CHOSEN
    picks = np.argsort(turn.astype(np.int8), axis=1, kind="stable")[:, :count]
    picks = np.sort(np.where(np.take_along_axis(turn, picks, 1) < UNUSABLE, picks, width), axis=1)
    padded = np.full((homes, count), -1)
    padded[:, : picks.shape[1]] = np.where(picks < width, picks, -1)
    return padded
