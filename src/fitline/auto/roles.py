"""The part that each column plays in an automatic fit: amount, code, coordinate, date, district."""

from collections.abc import Collection
from dataclasses import dataclass
from math import sqrt

import numpy as np

from fitline.auto.codes import is_code, is_compact
from fitline.auto.dates import latest_date
from fitline.auto.location import coordinates
from fitline.auto.priors import Priors, Volatility
from fitline.auto.terms import MAX_SLOPES, NumericColumn, level_count, numbers
from fitline.design.block import levels_of
from fitline.design.design import Design, Transform
from fitline.io.batch import Batch
from fitline.io.names import find_name
from fitline.vocabulary import is_district_name

ROWS_PER_DISTRICT = 10  # on average, for each to have a trend of its own
IDENTIFYING = 0.8  # a code with more values than this for each row is an identifier
MIN_BLOCKS = 200  # with fewer values, a code's own levels do as well as a map along it


@dataclass(frozen=True, eq=False)
class ColumnRoles:
    amounts: dict[str, NumericColumn]  # the numbers and dates that vary and measure something
    codes: dict[str, NumericColumn]  # the numbers that only name something
    identifiers: tuple[str, ...]  # those that name nearly every row apart, and get no term
    coordinates: tuple[str, ...]  # north and east, or nothing
    blocks: str | None  # without those, the code with most values, whose order may be a map
    date: str | None  # of the rows themselves: the latest, if there are several
    district: str | None
    orders: dict[str, list[str]]  # the categories that are grades, with their keys from worst up
    level: float  # the target's median, if its volatility is known; otherwise 0
    priors: Priors

    def volatility(self, scale: Transform) -> Volatility:
        """Return the target's least movements on this scale; zeros if none are known."""
        unit = {"log": float(self.level > 0), "sqrt": sqrt(self.level) / 2}.get(scale, self.level)
        return Volatility(*(unit * share for share in self.priors.volatility or (0, 0, 0, 0)))

    @classmethod
    def of(
        cls,
        design: Design,
        batch: Batch,
        declared: Collection[str],
        named: Collection[str],
        priors: Priors,
    ) -> "ColumnRoles":
        """The user gave the type of each `declared` column, and asked for each `named` one."""
        columns = [column for column in design.columns if column.name not in priors.nested[1:]]
        known = numbers(columns, batch)
        pair = coordinates(known)
        guessed = [n for n in known.values() if not (n.name in pair or n.is_date)]
        guessed = [n for n in guessed if not find_name(n.name, declared)]
        codes = {n.name: n for n in guessed if is_code(n, design, batch, pair)}
        amounts = {name: number for name, number in known.items() if name not in codes}
        most = IDENTIFYING * batch.size
        grouping = (c.name for c in columns if c.name in codes or c.name in batch.levels)
        sizes = {name: level_count(batch, name) for name in grouping}
        unique = [name for name in codes if name not in named and sizes[name] > most]
        if len(unique) == len(columns):  # nothing else is left to fit
            amounts, unique = amounts | {name: codes.pop(name) for name in unique}, []
        codes = {name: number for name, number in codes.items() if name not in unique}
        blocks = (name for name in codes if not pair and sizes[name] >= MIN_BLOCKS)
        target = batch.numbers[design.target.name]
        latest = latest_date(columns, {name: number.known for name, number in amounts.items()})
        return cls(
            amounts,
            codes,
            tuple(unique),
            pair,
            max(blocks, key=sizes.__getitem__, default=None),
            priors.date if priors.date in amounts else latest,
            _district(sizes, batch, pair),
            priors.orders(batch),
            max(float(np.median(target)), 0.0) if priors.volatility else 0.0,
            priors,
        )


def _district(sizes: dict[str, int], batch: Batch, pair: tuple[str, ...]) -> str | None:
    """The finest division of the map that is coarse enough for a trend in each part.

    `sizes` has the number of levels of each category and code.
    """
    fitting = [
        name
        for name, size in sizes.items()
        if 1 < size <= min(batch.size / ROWS_PER_DISTRICT, MAX_SLOPES)
        and (is_district_name(name) or is_compact(levels_of(batch, name).codes, batch, pair))
    ]
    return max(fitting, key=sizes.__getitem__, default=None)
