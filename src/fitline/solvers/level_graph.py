"""How the levels of several sets of effects are tied together by the rows that they share.

A set is given as one code for each cell, and a cell is one or more rows that have the same levels.
"""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats, Integers, Mask

LINKS_AT_ONCE = 50_000  # most links join what these few have joined already


def one_partner(first: Integers, second: Integers, size: int) -> Integers:
    """For each of the `size` levels of the first set, a level of the second that it meets."""
    partners = np.zeros(size, second.dtype)
    partners[first] = second
    return partners


def is_nested(inner: Integers, outer: Integers) -> bool:
    """Whether each level of `inner` lies within one level of `outer`."""
    return bool((one_partner(inner, outer, inner.max() + 1).take(inner) == outer).all())


def connected_groups(starts: Integers, ends: Integers, size: int) -> Integers:
    """The connected component of each of `size` levels, given links between them."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    groups, count = np.arange(size), size
    while count > 1 and (apart := np.flatnonzero(starts != ends)).size:
        some = apart[:: len(apart) // max(LINKS_AT_ONCE, 2 * count) + 1]
        links = coo_array((np.ones(len(some)), (starts[some], ends[some])), shape=(count, count))
        count, merged = connected_components(links, directed=False)
        groups = merged[groups]
        if count > 1:
            starts, ends = merged[starts[apart]], merged[ends[apart]]
    return groups


def rank_bound(sets: Sequence[Integers]) -> int:
    """The rank of the sets' dummies, if there are one or two sets, and otherwise no less than it.

    Each set repeats an earlier one once for each connected group that the two form.
    """
    rank = 0
    for index, codes in enumerate(sets):
        used = np.bincount(codes) > 0
        repeats = [0]
        for earlier in sets[:index]:
            partners = one_partner(earlier, codes, earlier.max() + 1)
            groups = connected_groups(partners[earlier], codes, len(used))
            repeats.append(len(np.unique(groups[used])))
        rank += int(used.sum()) - max(repeats)
    return rank


def singletons(sets: Sequence[Integers], counts: Sequence[Floats]) -> Mask:
    """The cells whose one row is alone in a level, or is once other such rows are set aside.

    `counts` holds the number of rows in each level.
    """
    found = np.zeros(len(sets[0]), bool)
    left = [count.copy() for count in counts]
    # When a level is down to one cell, the sum of its cells' indices is that cell's index.
    indices = np.arange(len(found), dtype=float)
    totals = [np.bincount(codes, indices) for codes in sets]
    touched: list[Integers] = [np.flatnonzero(count == 1) for count in left]
    while True:
        lone = [t[at[n[at] == 1]] for t, n, at in zip(totals, left, touched, strict=True)]
        if not (cells := np.unique(np.concatenate(lone)).astype(np.intp)).size:
            return found
        found[cells], touched = True, [codes[cells] for codes in sets]
        for total, count, levels in zip(totals, left, touched, strict=True):
            np.subtract.at(total, levels, indices[cells])
            np.subtract.at(count, levels, 1.0)
