"""Finds the days or weeks that stand out at the same time each year, and jumps in the base."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fitline.arrays import Floats, Integers
from fitline.media.calendar import ANY_DAY, WHOLE_WEEK, in_window

Window = tuple[int, int, int]  # the parameters of `yearly`
DAILY_WINDOWS = ((1, ANY_DAY), (3, ANY_DAY), (7, ANY_DAY), (14, ANY_DAY))
MAX_PICKS = 40  # peaks and jumps of the target; the channels share half as many
MIN_DF = 12  # that must be left to judge one more peak
MIN_SPAN = 300  # days between the first and the last row of a window that has come round again
MIN_JUMP_ROWS = 6  # on each side of a jump
MAX_JUMP_STARTS = 400  # that are tried
# A false peak of spend only widens an interval, so less evidence will do, where channels are few.
SPEND_DOUBT = 0.5  # of the evidence that a peak of the target needs
DOUBT_A_CHANNEL = 0.06  # more for each channel, since each is another chance


def find_peaks(
    days: Integers, period: int, y: Floats, spend: Floats, smooth: Floats, others: Floats
) -> tuple[list[Window], list[int]]:
    """The windows in which the target or some spend stands out, and the rows where the base jumps.

    A peak of spend is kept even if the target's looks small, since the channel would hide it by
    taking the credit (double selection). Arrays have a row for each of `days`. `smooth` holds the
    trend and season, and `others` the controls, which may explain a peak as well.
    """
    windows, marks = _candidates(days, period)
    # A single row that stands out is no yearly peak, so it competes as itself.
    rivals = sparse.vstack([marks, sparse.eye_array(len(days)), others.T], format="csr")
    margin = max(MIN_JUMP_ROWS, len(days) // 20)
    starts = np.arange(margin, len(days) - margin, len(days) // MAX_JUMP_STARTS + 1)
    jumps = sparse.csr_array(1.0 * (np.arange(len(days)) >= starts[:, None]))
    every = sparse.vstack([rivals, jumps], format="csr")
    carried = np.vstack([spend[:1], (spend[1:] + spend[:-1]) / 2])
    picks = _forward(y, np.column_stack([smooth, spend, carried]), every, MAX_PICKS, 1)
    doubt = min(SPEND_DOUBT + DOUBT_A_CHANNEL * spend.shape[1], 1)
    for column in spend.T:
        known = np.column_stack([smooth, every[picks].toarray().T])
        most = MAX_PICKS // 2 // spend.shape[1]
        picks += _forward(np.sqrt(np.abs(column)), known, rivals, most, doubt)
    jumped = [int(starts[pick - rivals.shape[0]]) for pick in picks if pick >= rivals.shape[0]]
    return [windows[pick] for pick in picks if pick < len(windows)], jumped


def _candidates(days: Integers, period: int) -> tuple[list[Window], Any]:
    """Every distinct window that holds rows in two years or more, and its rows."""
    kinds: Sequence[tuple[int, int]] = [(period, ANY_DAY)]
    if period == 1:
        kinds = [*DAILY_WINDOWS, *((7, on) for on in range(WHOLE_WEEK + 1))]
    found: dict[bytes, list[Window]] = {}
    for length, on in kinds:
        for first, rows in enumerate(in_window(days, np.arange(365)[:, None], length, on)):
            if (at := np.flatnonzero(rows)).size and days[at[-1]] - days[at[0]] > MIN_SPAN:
                same = found.setdefault(at.tobytes(), [])
                if not same or same[0][1:] == (length, on):
                    same.append((first, length, on))
    rows = [np.frombuffer(key, np.intp) for key in found]
    starts, columns = np.cumsum([0, *map(len, rows)]), np.concatenate([np.empty(0, int), *rows])
    marks = sparse.csr_array((np.ones(len(columns)), columns, starts), (len(rows), len(days)))
    # Of windows that hold the same rows, the middle one is likeliest to be right in later years.
    return [same[len(same) // 2] for same in found.values()], marks


def _forward(y: Floats, known: Floats, rivals: Any, most: int, doubt: float) -> list[int]:
    """Forward selection among the rows of `rivals`, while one does better than chance would."""
    lengths = np.linalg.norm(known, axis=0)
    vectors, values, _right = np.linalg.svd(known / np.where(lengths, lengths, 1), False)
    basis = vectors[:, values > 1e-8 * values[0]]
    whole = rivals.power(2).sum(axis=1)
    own, left = whole - np.sum((rivals @ basis) ** 2, axis=1), y - basis @ (y @ basis)
    chance, rounding = doubt * 2 * np.log(rivals.shape[0]), 1e-14 * (y @ y)
    picks: list[int] = []
    while len(picks) < most and (df := len(y) - basis.shape[1] - 1) >= MIN_DF:
        gains = (rivals @ left) ** 2 / np.maximum(own, 1e-6 * whole + 1e-300)
        best = int(gains.argmax())
        if gains[best] <= max(chance * (left @ left - gains[best]) / df, rounding):
            break
        column = rivals[[best]].toarray()[0]
        column -= basis @ (column @ basis)
        column /= np.linalg.norm(column)
        basis, own = np.column_stack([basis, column]), own - (rivals @ column) ** 2
        left = left - column * (column @ left)
        picks.append(best)
    return picks
