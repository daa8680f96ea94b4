"""The part that each column plays in an automatic fit: amount, code, coordinate, date, district."""

from collections.abc import Collection
from dataclasses import dataclass
from math import sqrt

import numpy as np

from fitline.design.block import levels_of
from fitline.design.design import Design, Transform
from fitline.design.homes import is_grade_name, is_parcel_name
from fitline.design.places import is_district_name
from fitline.io.batch import Batch, level_key
from fitline.io.names import find_name
from fitline.methods.auto.codes import is_code, is_compact
from fitline.methods.auto.location import coordinates
from fitline.methods.auto.terms import MAX_SLOPES, Number, level_count, numbers

# From worst to best. A column is ordered if its name says so, and half its levels are on a scale.
SCALES = (
    "unsound, very poor, poor, needs work, low, below average, fair, average, above average, good,"
    " very good, excellent, superior, luxury, mansion",
    "po, fa, ta, gd, ex",
    "c6, c5, c4, c3, c2, c1",
    "q6, q5, q4, q3, q2, q1",
    "f, e, d-, d, d+, c-, c, c+, b-, b, b+, a-, a, a+",
    "毛坯, 简装, 中装, 精装, 豪装",
    "很差, 差, 较差, 一般, 较好, 良, 良好, 好, 优, 优秀",
)
ROWS_PER_DISTRICT = 10
# A code with more values than this for each row is an identifier. Parcels are often sold twice.
IDENTIFYING, IDENTIFYING_PARCELS = 0.8, 0.3
MIN_BLOCKS = 200


@dataclass(frozen=True, eq=False)
class Roles:
    amounts: dict[str, Number]  # the numbers and dates that vary and measure something
    codes: dict[str, Number]  # the numbers that only name something
    identifiers: tuple[str, ...]  # those that name nearly every row apart, and get no term
    coordinates: tuple[str, ...]  # north and east, or nothing
    blocks: str | None  # without those, the code with most values, whose order may be a map
    date: str | None  # of the sale: the latest, if others date such things as the building
    district: str | None
    orders: dict[str, list[str]]  # the categories that are grades, with their keys from worst up
    price: float  # the median, if the target is the price of a property; otherwise 0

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
        parcel: str | None,
        prices: bool,
    ) -> "Roles":
        """The user gave the type of each `declared` column, and asked for each `named` one."""
        parcel = parcel and find_name(parcel, [column.name for column in design.columns])
        columns = [column for column in design.columns if column.name != parcel]
        known = numbers(columns, batch)
        pair = coordinates(known)
        guessed = [n for n in known.values() if not (n.name in pair or n.is_date)]
        guessed = [n for n in guessed if not find_name(n.name, declared)]
        codes = {n.name: n for n in guessed if is_code(n, design, batch, pair)}
        amounts = {name: number for name, number in known.items() if name not in codes}
        unique = [name for name in codes if name not in named and _is_identifier(name, batch)]
        if len(unique) == len(columns):  # nothing else is left to fit
            amounts, unique = amounts | {name: codes.pop(name) for name in unique}, []
        codes = {name: number for name, number in codes.items() if name not in unique}
        dates = [number for number in amounts.values() if number.is_date]
        grouping = [c.name for c in columns if c.name in codes or c.name in batch.levels]
        return cls(
            amounts,
            codes,
            (*([parcel] if parcel else []), *unique),
            pair,
            None if pair else _finest(codes, batch),
            max(dates, key=lambda number: number.known.mean()).name if dates else None,
            _district(grouping, batch, pair),
            _orders(design, batch),
            max(float(np.median(batch.numbers[design.target.name])), 0.0) if prices else 0.0,
        )


def _is_identifier(name: str, batch: Batch) -> bool:
    share = IDENTIFYING_PARCELS if is_parcel_name(name) else IDENTIFYING
    return level_count(batch, name) > share * batch.size


def _finest(codes: Collection[str], batch: Batch) -> str | None:
    sizes = {name: level_count(batch, name) for name in codes}
    return max((n for n in sizes if sizes[n] >= MIN_BLOCKS), key=sizes.__getitem__, default=None)


def _orders(design: Design, batch: Batch) -> dict[str, list[str]]:
    found = {}
    for name in (column.name for column in design.columns if column.name in batch.levels):
        keys = set(batch.levels[name].keys) if is_grade_name(name) else set()
        for scale in SCALES:
            order = [key for key in map(level_key, scale.split(",")) if key in keys]
            if len(order) >= max(2, len(keys) / 2):
                found[name] = order
    return found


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
