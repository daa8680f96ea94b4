"""The part that each column plays in an automatic fit: amount, code, coordinate, date, district."""

from collections.abc import Collection
from dataclasses import dataclass
from math import sqrt

import numpy as np

from fitline.auto.codes import is_code, is_compact
from fitline.auto.location import coordinates
from fitline.auto.priors import Priors
from fitline.auto.terms import MAX_SLOPES, Number, level_count, numbers
from fitline.design.block import levels_of
from fitline.design.design import Design, Transform
from fitline.design.places import is_district_name
from fitline.io.batch import Batch
from fitline.io.names import find_name

ROWS_PER_DISTRICT = 10
# A code with more values than this for each row is an identifier. Fewer do, if it may repeat.
IDENTIFYING, IDENTIFYING_REPEATED = 0.8, 0.3
MIN_BLOCKS = 200


@dataclass(frozen=True, eq=False)
class Roles:
    amounts: dict[str, Number]  # the numbers and dates that vary and measure something
    codes: dict[str, Number]  # the numbers that only name something
    identifiers: tuple[str, ...]  # those that name nearly every row apart, and get no term
    coordinates: tuple[str, ...]  # north and east, or nothing
    blocks: str | None  # without those, the code with most values, whose order may be a map
    date: str | None  # of the rows themselves: the latest, if there are several
    district: str | None
    orders: dict[str, list[str]]  # the categories that are grades, with their keys from worst up
    price: float  # the median, if the target is a price; otherwise 0
    priors: Priors

    def price_unit(self, scale: Transform) -> float:
        """What turns a relative change of the median price into this scale; 0 if it is no price."""
        return {"log": float(self.price > 0), "sqrt": sqrt(self.price) / 2}.get(scale, self.price)

    @classmethod
    def of(
        cls,
        design: Design,
        batch: Batch,
        declared: Collection[str],
        named: Collection[str],
        priors: Priors,
    ) -> "Roles":
        """The user gave the type of each `declared` column, and asked for each `named` one."""
        given = [column.name for column in design.columns if column.name in priors.identifiers]
        columns = [column for column in design.columns if column.name not in given]
        known = numbers(columns, batch)
        pair = coordinates(known)
        guessed = [n for n in known.values() if not (n.name in pair or n.is_date)]
        guessed = [n for n in guessed if not find_name(n.name, declared)]
        codes = {n.name: n for n in guessed if is_code(n, design, batch, pair)}
        amounts = {name: number for name, number in known.items() if name not in codes}
        unique = [
            name for name in codes if name not in named and _is_identifier(name, batch, priors)
        ]
        if len(unique) == len(columns):  # nothing else is left to fit
            amounts, unique = amounts | {name: codes.pop(name) for name in unique}, []
        codes = {name: number for name, number in codes.items() if name not in unique}
        dates = [number for number in amounts.values() if number.is_date]
        grouping = [c.name for c in columns if c.name in codes or c.name in batch.levels]
        return cls(
            amounts,
            codes,
            (*given, *unique),
            pair,
            None if pair else _finest(codes, batch),
            max(dates, key=lambda number: number.known.mean()).name if dates else None,
            _district(grouping, batch, pair),
            priors.orders(batch),
            max(float(np.median(batch.numbers[design.target.name])), 0.0)
            if priors.is_price
            else 0.0,
            priors,
        )


def _is_identifier(name: str, batch: Batch, priors: Priors) -> bool:
    share = IDENTIFYING_REPEATED if priors.repeats(name) else IDENTIFYING
    return level_count(batch, name) > share * batch.size


def _finest(codes: Collection[str], batch: Batch) -> str | None:
    sizes = {name: level_count(batch, name) for name in codes}
    return max((n for n in sizes if sizes[n] >= MIN_BLOCKS), key=sizes.__getitem__, default=None)


def _district(names: list[str], batch: Batch, pair: tuple[str, ...]) -> str | None:
    """The finest division of the map that is coarse enough for a trend in each part."""
    sizes = {name: level_count(batch, name) for name in names}
    fitting = [
        name
        for name, size in sizes.items()
        if 1 < size <= min(batch.size / ROWS_PER_DISTRICT, MAX_SLOPES)
        and (is_district_name(name) or is_compact(levels_of(batch, name).codes, batch, pair))
    ]
    return max(fitting, key=sizes.__getitem__, default=None)
