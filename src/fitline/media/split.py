"""The split of a budget, within limits, that maximises a function of any shape."""

from collections.abc import Callable

import numpy as np

from fitline.arrays import Floats, Integers

Objective = Callable[[Floats], Floats]  # from (m, channels) splits to m values

SCOUTS, STARTS = 512, 4
MAX_ROUNDS = 400
# Shares of what can move between two channels: even steps cross valleys, and small ones finish.
LADDER = np.append(np.arange(12, 0, -1) / 12, 3.0 ** -np.arange(3, 15))
ROUNDING = 1e-14


def scaled(shares: Floats, budget: float, low: Floats, high: Floats) -> Floats:
    """For each row of positive `shares`: the budget in those proportions, as limits allow."""
    # The total is linear in the scale between those where a channel meets a limit.
    turns = np.sort(np.hstack([low / shares, high / shares]), axis=1)
    totals = np.clip(turns[:, :, None] * shares[:, None], low, high).sum(axis=2)
    scales = [np.interp(budget, total, turn) for total, turn in zip(totals, turns, strict=True)]
    splits: Floats = np.clip(np.array(scales)[:, None] * shares, low, high)
    return splits


def best_split(
    objective: Objective, budget: float, low: Floats, high: Floats, usual: Floats
) -> Floats:
    """Climbs from the usual split and from the best of many others. A tie goes to the usual."""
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
