"""The terms that each stage of the search is offered."""

from collections.abc import Collection, Mapping

import numpy as np

from fitline.design.design import Design, Term, Transform
from fitline.io.batch import Batch
from fitline.methods.auto.directions import is_good
from fitline.methods.auto.location import neighbours, over_the_map, surface
from fitline.methods.auto.roles import Roles
from fitline.methods.auto.terms import (
    MAX_SLOPES,
    Candidate,
    by_level,
    categories,
    level_count,
    products,
    room,
)
from fitline.methods.auto.trend import local_steps, movements, trend

MAX_CURVES, MAX_INTERACTING = 50, 14
SLOPE_GROUPS, SLOPES_PER_GROUP, ROWS_PER_SLOPE = 3, 2, 8
PILOT_CENTRES, CENTRES = 60, 750
NEIGHBOUR_CENTRES = 400
MAP_SLOPES, ZONES, ROWS_PER_ZONE = 6, 24, 50
ROWS_PER_NAME = 3


def plain(base: Design, roles: Roles, scale: Transform) -> list[Candidate]:
    """A line for each amount, and levels for each other column."""
    found = []
    for name, number in roles.amounts.items():
        if name in roles.coordinates:  # a line would run wild at an address placed in another city
            found.append(Candidate(Term((number.rank(),)), "lines"))
        elif name == roles.date:
            found.append(trend(number, roles.prices and scale == "log"))
        else:
            found += number.lines(also_raw=not scale)
    return found + categories(base.columns, roles.amounts)


def rich(base: Design, roles: Roles, scale: Transform, batch: Batch) -> list[Candidate]:
    """The plain terms with a map of location or, without coordinates, one along the finest code."""
    found = plain(base, roles, scale) + index(roles, scale)
    sizes = {c: level_count(batch, c.term.categories[0]) for c in found if c.family == "levels"}
    many = [c for c, size in sizes.items() if size > batch.size / ROWS_PER_NAME]
    if roles.coordinates:
        centres = int(np.clip(room(sizes, batch) // 2, PILOT_CENTRES, CENTRES))
        if any(sizes[c] > CENTRES for c in many):
            centres //= 2  # so many names, as of estates, already tell one street from the next
        return found + surface(roles.coordinates, batch, centres)
    coded = [c for c in sizes if c.term.columns[0] in roles.codes]
    finest = max(coded, key=sizes.__getitem__, default=None)
    along = neighbours(roles.codes[finest.term.columns[0]], NEIGHBOUR_CENTRES) if finest else []
    # With a sale or two for each block, the blocks' own levels add nothing to that map.
    return [c for c in found if not (along and c is finest and c in many)] + along


def bends(roles: Roles, strength: Mapping[str, float], asked: Mapping[str, int]) -> list[Candidate]:
    """Curves for the strongest amounts."""
    found = []
    for name in _strongest(roles.amounts.keys() - {roles.date}, strength)[:MAX_CURVES]:
        found += roles.amounts[name].curve()
        if not (asked.get(name) or is_good(name, roles.prices)):  # levels have no direction
            found += roles.amounts[name].labels()
    return found


def index(roles: Roles, scale: Transform) -> list[Candidate]:
    """The market's movements about its trend."""
    log_prices = roles.prices and scale == "log"
    return movements(roles.amounts[roles.date], log_prices) if roles.date else []


def interactions(roles: Roles, strength: Mapping[str, float], batch: Batch) -> list[Candidate]:
    """Products of the strongest amounts, and slopes and trends that differ by level and place."""
    strength = {name: value for name, value in strength.items() if value > 0}
    names = _strongest(roles.amounts.keys() & strength.keys(), strength)[:MAX_INTERACTING]
    ranks = {name: roles.amounts[name].rank() for name in names}
    sloped = [ranks[name] for name in names if name not in (*roles.coordinates, roles.date)]
    found = products(ranks, strength)

    most = min(batch.size / ROWS_PER_SLOPE, MAX_SLOPES)
    # A grade's levels must keep their order, which slopes of their own could undo.
    groups = _strongest(strength.keys() - roles.amounts.keys() - roles.orders.keys(), strength)
    for name in [name for name in groups if 1 < level_count(batch, name) <= most][:SLOPE_GROUPS]:
        found += by_level(name, sloped[:SLOPES_PER_GROUP], "slopes")

    steps = local_steps(roles.amounts[roles.date]) if roles.date else []
    if roles.district:
        found += by_level(roles.district, steps, "local_trends")
    varying = dict.fromkeys(sloped[:MAP_SLOPES], "map_slopes") | dict.fromkeys(
        steps, "local_trends"
    )
    if (zones := min(batch.size // ROWS_PER_ZONE, ZONES)) > 2:
        found += over_the_map(roles.coordinates, batch, zones, varying)
    return found


def _strongest(names: Collection[str], strength: Mapping[str, float]) -> list[str]:
    return sorted(names, key=lambda name: (-strength[name], name))
