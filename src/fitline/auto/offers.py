"""The terms that each stage of the search is offered."""

from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np

from fitline.auto.location import neighbours, over_the_map, surface
from fitline.auto.roles import ColumnRoles
from fitline.auto.terms import (
    MAX_SLOPES,
    Candidate,
    by_level,
    categories,
    level_count,
    levels_term,
    products,
    room,
)
from fitline.auto.trend import local_steps, movements, trend
from fitline.design.design import Design, Term, Transform
from fitline.io.batch import Batch

MAX_CURVES = 50  # each costs about ten columns
MAX_INTERACTING = 14  # their pairs cost 91 columns
SLOPE_GROUPS = 3  # the strongest categories, whose levels get slopes of their own
SLOPES_PER_GROUP = 2  # for the strongest amounts
ROWS_PER_SLOPE = 8  # on average in each level; with fewer, its slope would follow noise
ROWS_PER_PAIR = 30  # on average in each pair of their levels, for it to have its own effect
MAX_PAIRS = 300  # of such levels, each of which costs a column
PILOT_CENTRES = 60  # a coarse map is enough to choose the scale and rank the columns
CENTRES = 750  # of the finest map; the time to fit grows with their cube
NEIGHBOUR_CENTRES = 400  # a map along one code needs fewer
MAP_SLOPES = 6  # the strongest amounts, whose slopes may vary over the map
ZONES = 24  # in which they do; each costs a column for every slope
ROWS_PER_ZONE = 50  # on average, to tell its slopes from noise
ROWS_PER_NAME = 3  # with fewer, levels name single spots rather than groups


def plain(
    base: Design, roles: ColumnRoles, scale: Transform, centres: int = PILOT_CENTRES
) -> list[Candidate]:
    """A line for each amount, levels for each other column, and a map along a code of blocks."""
    found = []
    for name, number in roles.amounts.items():
        if name in roles.coordinates:  # a line would run wild at an address placed in another city
            found.append(Candidate(Term((number.rank(),)), "lines"))
        elif name == roles.date:
            found.append(trend(number, roles.volatility(scale)))
        else:
            found += number.lines(also_raw=not scale)
    columns, nested = base.columns, roles.priors.nested
    if nested:
        found.append(Candidate(levels_term(*nested), "levels"))
        columns = tuple(column for column in columns if column.name != nested[1])
    if roles.blocks:
        blocks = roles.codes[roles.blocks]
        found.append(neighbours(blocks, centres))
        if ROWS_PER_NAME * blocks.distinct > len(blocks.known):
            # With a row or two in each block, their own levels add nothing to that map.
            columns = tuple(column for column in columns if column.name != blocks.name)
    return found + categories(columns, roles.amounts)


def rich(base: Design, roles: ColumnRoles, scale: Transform, batch: Batch) -> list[Candidate]:
    """The plain terms with the movements in time, and the finest map that there is room for."""
    found = plain(base, roles, scale, NEIGHBOUR_CENTRES) + index(roles, scale)
    levels = [candidate for candidate in found if candidate.family == "levels"]
    centres = int(np.clip(room(levels, batch) // 2, PILOT_CENTRES, CENTRES))
    many = max(batch.size / ROWS_PER_NAME, CENTRES)
    if any(level_count(batch, *c.term.categories) > many for c in levels):
        centres //= 2  # so many names already tell one spot from the next
    return found + surface(roles.coordinates, batch, centres)


def curves(
    roles: ColumnRoles, strength: Mapping[str, float], asked: Mapping[str, int]
) -> list[Candidate]:
    """Curves for the strongest amounts."""
    found = []
    for name in _strongest(roles.amounts.keys() - {roles.date}, strength)[:MAX_CURVES]:
        found += roles.amounts[name].curve()
        if not (asked.get(name) or roles.priors.is_quantity(name)):
            found += roles.amounts[name].labels()
    return found


def index(roles: ColumnRoles, scale: Transform) -> list[Candidate]:
    """The target's movements about its trend."""
    return movements(roles.amounts[roles.date], roles.volatility(scale)) if roles.date else []


def interactions(
    roles: ColumnRoles, strength: Mapping[str, float], batch: Batch
) -> list[Candidate]:
    """Products of the strongest amounts, and slopes and trends that differ by level and place."""
    strength = {name: value for name, value in strength.items() if value > 0}
    names = _strongest(roles.amounts.keys() & strength.keys(), strength)[:MAX_INTERACTING]
    ranks = {name: roles.amounts[name].rank() for name in names}
    sloped = [ranks[name] for name in names if name not in (*roles.coordinates, roles.date)]
    found = products(ranks, strength)

    most = min(batch.size / ROWS_PER_SLOPE, MAX_SLOPES)
    # A grade's levels must keep their order, which slopes of their own could undo.
    groups = _strongest(strength.keys() - roles.amounts.keys() - roles.orders.keys(), strength)
    groups = [name for name in groups if 1 < level_count(batch, name) <= most][:SLOPE_GROUPS]
    for name in groups:
        found += by_level(name, sloped[:SLOPES_PER_GROUP], "slopes")
    for pair in combinations(groups, 2):
        if level_count(batch, *pair) <= min(batch.size / ROWS_PER_PAIR, MAX_PAIRS):
            found.append(Candidate(levels_term(*pair), "pairs"))

    steps = local_steps(roles.amounts[roles.date]) if roles.date else []
    if roles.district:
        found += by_level(roles.district, steps, "local_trends")
    varying = dict.fromkeys(sloped[:MAP_SLOPES], "map_slopes")
    varying |= dict.fromkeys(steps, "local_trends")
    if (zones := min(batch.size // ROWS_PER_ZONE, ZONES)) > 2:
        found += over_the_map(roles.coordinates, batch, zones, varying)
    return found


def _strongest(names: Collection[str], strength: Mapping[str, float]) -> list[str]:
    return sorted(names, key=lambda name: (-strength[name], name))
