"""The split of a budget, within limits, that maximises a function."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fitline.arrays import Floats, Integers

Objective = Callable[[Floats], Floats]  # from (m, channels) splits to m values

SCOUTS = 512  # random splits, from the best of which a climb starts
STARTS = 4  # of climbs, counting that from the usual split
MAX_ROUNDS = 400
# Shares of what can move between two channels: even steps cross valleys, and small ones finish.
LADDER = np.append(np.arange(12, 0, -1) / 12, 3.0 ** -np.arange(3, 15))
ROUNDING = 1e-14
STEPS = 200  # into which a pass of `separable_split` cuts the money to place
STEPS_A_PART = 12  # or so many for each part, if that is more
FINEST = 1e-6  # of the budget


def scaled(shares: Floats, budget: float, low: Floats, high: Floats) -> Floats:
    """For each row of positive `shares`: the budget in those proportions, as limits allow."""
    # The total is linear in the scale between those where a channel meets a limit.
    turns = np.sort(np.hstack([low / shares, high / shares]), axis=1)
    totals = np.clip(turns[:, :, None] * shares[:, None], low, high).sum(axis=2)
    scales = [np.interp(budget, total, turn) for total, turn in zip(totals, turns, strict=True)]
    splits: Floats = np.clip(np.array(scales)[:, None] * shares, low, high)
    return splits


def separable_split(
    objective: Objective, budget: float, low: Floats, high: Floats, usual: Floats
) -> Floats:
    """The best split for an objective that is a sum of one curve for each part, concave or not.

    Dynamic programming finds the best split on a grid, which then closes in on that split.
    """
    split = scaled(usual[None], budget, low, high)[0]
    least, most, count = low, high, max(STEPS, STEPS_A_PART * len(low))
    before = split
    while (step := (budget - least.sum()) / count) > FINEST * budget / count:
        sizes = np.minimum(np.ceil((most - least) / step), count).astype(np.int64) + 1
        parts = np.repeat(np.arange(len(split)), sizes)
        taken = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
        tried = np.tile(split, (len(parts), 1))
        tried[np.arange(len(parts)), parts] = np.minimum(least[parts] + taken * step, most[parts])
        curves = np.split(objective(tried), sizes.cumsum()[:-1])
        split = np.minimum(least + _best_steps(curves, count) * step, most)
        # Each part that stands at a limit may be a step out, and the others must make that up.
        inside = (low < split) & (split < high)
        reach = step * (2 + inside * np.count_nonzero(~inside) / max(inside.sum(), 1))
        least = np.maximum(split - reach, low)
        most = np.minimum(split + reach + budget - split.sum(), high)
        if budget - least.sum() > step * count / 2:
            break
    split = _spent(split, budget, low, high)
    new, old = objective(np.vstack([split, before]))
    return split if _better(new, old) else before


def _best_steps(curves: list[Floats], count: int) -> Integers:
    """How many of `count` steps each curve takes, for the greatest sum."""
    best, choices = np.append(0.0, np.full(count, -np.inf)), []
    for curve in curves:
        padded = np.append(np.full(len(curve) - 1, -np.inf), best)
        totals = sliding_window_view(padded, len(curve))[:, ::-1] + curve
        choices.append(totals.argmax(axis=1))
        best = totals.max(axis=1)
    steps, left = [], int(np.flatnonzero(best > -np.inf).max(initial=0))
    for choice in reversed(choices):
        steps.append(choice[left])
        left -= choice[left]
    return np.array(steps[::-1])


def _spent(split: Floats, budget: float, low: Floats, high: Floats) -> Floats:
    """With what is all but at a limit put there, and the remainder on the parts that are not."""
    near = 4 * FINEST * budget / len(split)
    split = np.select([split - low <= near, high - split <= near], [low, high], split)
    left = budget - split.sum()
    room = high - split if left > 0 else split - low
    inside = room * (low < split) * (split < high)
    room = inside if inside.sum() >= abs(left) else room
    spent: Floats = np.clip(split + left * room / (room.sum() or 1), low, high)
    return spent


def best_split(
    objective: Objective, budget: float, low: Floats, high: Floats, usual: Floats
) -> Floats:
    """The best split for any objective, by climbs from the usual split and from several others.

    The usual split wins ties.
    """
    scouts = np.random.default_rng(0).exponential(size=(SCOUTS, len(low))) ** 2 + 1e-9
    scouts = low + scaled(
        scouts * (high - low) + 1e-12 * budget, budget - low.sum(), 0 * low, high - low
    )
    scouts = scouts[np.argsort(-objective(scouts), kind="stable")[: STARTS - 1]]
    starts = [scaled(usual[None], budget, low, high)[0], *scouts]
    best, top = _climbed(objective, starts[0], low, high)
    for start in starts[1:]:
        split, value = _climbed(objective, start, low, high)
        if _better(value, top, 1e4):
            best, top = split, value
    near = 1e-12 * budget
    return np.select([best - low <= near, high - best <= near], [low, high], best)


def _climbed(
    objective: Objective, split: Floats, low: Floats, high: Floats
) -> tuple[Floats, float]:
    """Moves money between pairs of channels until no move, large or small, gains anything."""
    value = float(objective(split[None])[0])
    givers, takers = np.nonzero(~np.eye(len(split), dtype=bool))
    for _round in range(MAX_ROUNDS):
        room = np.minimum((split - low)[givers], (high - split)[takers])
        if not (free := np.flatnonzero(room > 0)).size:
            break
        directions = np.eye(len(split))[takers[free]] - np.eye(len(split))[givers[free]]
        moves = directions[:, None] * np.outer(room[free], LADDER)[:, :, None]
        found = objective(np.clip(split + moves.reshape(-1, len(split)), low, high))
        found = found.reshape(moves.shape[:2])
        pairs = _disjoint(np.argsort(-found.max(axis=1), kind="stable"), givers[free], takers[free])
        steps = moves[pairs, found[pairs].argmax(axis=1)]
        tried = np.clip(split + steps.cumsum(axis=0), low, high)
        reached = objective(tried)
        if not _better(float(reached.max()), value):
            break
        split, value = tried[reached.argmax()], float(reached.max())
    return split, value


def _disjoint(order: Integers, givers: Integers, takers: Integers) -> list[int]:
    """The first pairs that share no channel, whose moves can be made together."""
    used: set[int] = set()
    pairs = []
    for pair, ends in zip(order.tolist(), np.c_[givers, takers][order].tolist(), strict=True):
        if used.isdisjoint(ends):
            used.update(ends)
            pairs.append(pair)
    return pairs


def _better(value: float, than: float, margin: float = 1) -> bool:
    return value - than > margin * ROUNDING * abs(value)
