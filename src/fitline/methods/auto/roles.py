"""The part that each column plays in an automatic fit: amount, code, coordinate, date, district."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from math import sqrt

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.design.block import levels_of
from fitline.design.design import Design, Transform
from fitline.design.places import DISTRICT, is_code_name
from fitline.io.batch import Batch, level_key
from fitline.io.names import find_name, name_words
from fitline.methods.auto.location import coordinates
from fitline.methods.auto.terms import MAX_SLOPES, Number, level_count, numbers

PARCEL = re.compile(r"\b(parcel|pin|apn|bbl)\b")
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
GRADE = re.compile(r"grade|\bqual|\bcond|\bq[cu]\b|\bcdu\b|\bstate\b|装修|等级|状况|品质")
MIN_CODE_LEVELS, MAX_CODE_LEVELS, ROWS_PER_CODE = 10, 300, 10
NEARLY_ALL, MANY = 0.8, 0.3  # values for each row
YEARS = 1500, 2100
MIN_BLOCKS = 200
COMPACT = 0.7  # the share of the coordinates' variance that lies between districts
# Roughness is 1 for levels in random order, and near 0 for a smooth curve.
ROUGH, ROUGH_ON_A_MAP = 0.6, 0.25
ORDERED = 0.5  # a rank correlation with the target that no numbering of districts has
TELLING = 0.1  # the share of the target's variance that must lie between the levels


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

    def whole_price(self, scale: Transform) -> float:
        """What a usual price's relative change of 1 is on this scale; 0 if it is no price."""
        return {"log": float(self.price > 0), "sqrt": sqrt(self.price) / 2}.get(scale, self.price)

    @classmethod
    def of(
        cls,
        design: Design,
        batch: Batch,
        declared: Collection[str],
        parcel: str | None,
        prices: bool,
    ) -> "Roles":
        """`declared` names the columns whose type the user gave."""
        parcel = parcel and find_name(parcel, [column.name for column in design.columns])
        columns = [column for column in design.columns if column.name != parcel]
        known = numbers(columns, batch)
        pair = coordinates(known)
        guessed = [n for n in known.values() if not (n.name in pair or n.is_date)]
        guessed = [n for n in guessed if not find_name(n.name, declared)]
        codes = {n.name: n for n in guessed if _is_code(n, design, batch, pair)}
        amounts = {name: number for name, number in known.items() if name not in codes}
        unique = [name for name in codes if _is_identifier(name, batch)]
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


def _is_code(number: Number, design: Design, batch: Batch, pair: tuple[str, ...]) -> bool:
    """Whole numbers that are named as a code, look like postcodes, or have no order in price."""
    values = number.known
    distinct = len(np.unique(values))
    if distinct < 3 or values[0] < 0 or (values % 1).any():
        return False
    if is_code_name(number.name, (column.name for column in design.columns)):
        return True
    if _like_postcodes(values) and 2 * distinct <= len(values):
        return True
    are_years = YEARS[0] < values[0] < values[-1] < YEARS[1]
    if are_years or not MIN_CODE_LEVELS <= distinct <= min(MAX_CODE_LEVELS, batch.size / 1.5):
        return False
    codes = levels_of(batch, number.name).codes
    ranks = np.unique(batch.numbers[design.target.name], return_inverse=True)[1].astype(float)
    roughness = _roughness(codes, ranks)
    if _is_compact(codes, batch, pair):
        # A few estates, each with its own sizes of flat, are compact too; but prices follow size.
        known = ~np.isnan(batch.numbers[number.name])
        ordered = (
            np.ptp(ranks[known]) and abs(np.corrcoef(codes[known], ranks[known])[0, 1]) > ORDERED
        )
        return not ordered and (roughness is None or roughness > ROUGH_ON_A_MAP)
    return (roughness or 0) > ROUGH and _share_between(codes, ranks) > TELLING


def _is_identifier(name: str, batch: Batch) -> bool:
    """Whether a code names rows. A parcel's number does so even where many are sold twice."""
    share = MANY if PARCEL.search(name_words(name)) else NEARLY_ALL
    return level_count(batch, name) > share * batch.size


def _like_postcodes(values: Floats) -> bool:
    """Long, of one length, and not round."""
    low, high = values[0], values[-1]
    return bool(
        YEARS[1] < low < high < 10 ** np.floor(np.log10(low) + 1) and (values % 10).mean() > 1
    )


def _finest(codes: Collection[str], batch: Batch) -> str | None:
    sizes = {name: level_count(batch, name) for name in codes}
    return max((n for n in sizes if sizes[n] >= MIN_BLOCKS), key=sizes.__getitem__, default=None)


def _orders(design: Design, batch: Batch) -> dict[str, list[str]]:
    found = {}
    for name in (column.name for column in design.columns if column.name in batch.levels):
        keys = set(batch.levels[name].keys) if GRADE.search(name_words(name)) else set()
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
        if 1 < size <= min(batch.size / ROWS_PER_CODE, MAX_SLOPES)
        and (
            DISTRICT.search(name_words(name))
            or _is_compact(levels_of(batch, name).codes, batch, pair)
        )
    ]
    return max(fitting, key=sizes.__getitem__, default=None)


def _is_compact(codes: Integers, batch: Batch, pair: tuple[str, ...]) -> bool:
    """Whether each level keeps to its own part of the map."""
    return bool(pair) and all(_share_between(codes, batch.numbers[n]) > COMPACT for n in pair)


def _level_means(codes: Integers, values: Floats) -> tuple[Floats, Floats, float]:
    """Each level's mean and number of rows, and the variance within levels."""
    known = np.isfinite(values)
    codes, values = np.unique(codes[known], return_inverse=True)[1], values[known]
    counts = np.bincount(codes).astype(float)
    means = np.bincount(codes, values) / counts
    within = np.sum((values - means[codes]) ** 2) / max(len(values) - len(counts), 1)
    return means, counts, float(within)


def _share_between(codes: Integers, values: Floats) -> float:
    """The adjusted R² of the levels."""
    total = float(np.nanvar(values, ddof=1))
    return 1 - _level_means(codes, values)[2] / total if total else 0.0


def _roughness(codes: Integers, values: Floats) -> float | None:
    """Half of von Neumann's ratio for the common levels' means, less their noise, if it shows."""
    means, counts, within = _level_means(codes, values)
    means, counts = means[counts >= ROWS_PER_CODE], counts[counts >= ROWS_PER_CODE]
    if len(means) < MIN_CODE_LEVELS:
        return None
    noise = within * np.mean(1 / counts)
    between = means.var(ddof=1) - noise
    return float((np.mean(np.diff(means) ** 2) / 2 - noise) / between) if between > noise else None
