"""Columns that give the target away, told from those that honestly predict it well.

A leak is arithmetic: it matches the target to within rounding. Names settle what the numbers
cannot, such as which of two factors is the unit price. Where an exact relation could be honest,
the column is kept as a giveaway, of which the model warns.
"""

from collections.abc import Container, Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.io.batch import Batch, Column
from fitline.io.hashing import row_hashes, smallest
from fitline.io.names import name_words
from fitline.io.schema.meanings import (
    AVERAGE,
    CHARGE,
    RECAST,
    is_area,
    is_named_after,
    is_price,
    is_ratio,
    is_unit_price,
    is_worked_out,
    stem,
)
from fitline.io.schema.relations import (
    FEWEST_ROWS,
    MAX_WHOLE_MISFIT,
    exact_functions,
    exact_sum,
    last_digit,
)

MAX_ROWS, MAX_COLUMNS = 600, 400
HASHED_COLUMNS = 8
FEW_VALUES = 12
# Widths of the range that holds half of the rows' log ratios: outright, and as a share of the
# factors' own. A product within NEAR is a leak only if rounding explains the rest.
STEADY, NEAR, NEAR_SHARE, EXACT, EXACT_SHARE = 0.15, 0.06, 0.25, 0.02, 0.06


class Leak(NamedTuple):
    """A column that is worked out from the target, or, if a `giveaway`, that may be."""

    name: str
    reason: Literal["copy", "product", "unit_price", "derived", "giveaway"]
    related: tuple[str, ...]


def find_leaks(
    sample: Batch, target: Column, columns: list[Column], named: list[Column]
) -> list[Leak]:
    """The leaks among `columns`. One among the `named` columns is at most a giveaway."""
    features = {column.name: column for column in (*named, *columns)}
    names = [name for name, column in features.items() if column.kind == "number"]
    rows = _some_rows(sample, target.name, names)
    y = sample.numbers[target.name][rows]
    if len(rows) < FEWEST_ROWS or y.min() == y.max():
        return []
    numbers = {name: sample.numbers[name][rows] for name in names}
    chosen = {column.name: column for column in columns}
    with np.errstate(all="ignore"):
        leaks = list(_bands(sample, rows, target, chosen))
        leaks += _copies(y, _rest(numbers, leaks, chosen), target, features)
        leaks += _functions(y, _rest(numbers, leaks), target, features, chosen)
        leaks += _products(y, _rest(numbers, leaks, chosen), target, chosen)
        leaks += _unit_prices(_rest(numbers, leaks, chosen), target, chosen)
        leaks += _sums(y, _rest(numbers, leaks), target, features, chosen)
    return leaks


def _some_rows(sample: Batch, target: str, names: list[str]) -> Integers:
    """Rows that have the target, picked and ordered by what they hold and not by their place."""
    rows = np.flatnonzero(np.isfinite(sample.numbers[target]))
    hashes = row_hashes(sample, [target, *sorted(names)[:HASHED_COLUMNS]])[rows]
    if len(rows) <= MAX_ROWS:
        return rows[np.argsort(hashes)]
    small = np.flatnonzero(hashes <= smallest(hashes, MAX_ROWS)[-1])
    return rows.take(small[np.unique(hashes[small], return_index=True)[1]])


def _rest(
    numbers: Mapping[str, Floats], leaks: list[Leak], among: Container[str] | None = None
) -> dict[str, Floats]:
    found = {leak.name for leak in leaks}
    return {n: x for n, x in numbers.items() if n not in found and (among is None or n in among)}


def _bands(
    sample: Batch, rows: Integers, target: Column, columns: Mapping[str, Column]
) -> Iterator[Leak]:
    for name in columns:
        if is_named_after(name, target):
            values = sample.levels[name].codes if name in sample.levels else sample.numbers[name]
            if _are_bands(sample.numbers[target.name][rows], values[rows]):
                yield Leak(name, "copy", (target.name,))


def _copies(
    y: Floats, numbers: Mapping[str, Floats], target: Column, features: Mapping[str, Column]
) -> Iterator[Leak]:
    """The target times a constant; under a name like its own, also its rank or another currency."""
    namesakes = {name: None for name in numbers if is_named_after(name, target)}
    for name in _proportional(y, numbers) | namesakes:
        if _is_copy(y, numbers[name], target, features[name], alone=len(features) == 1):
            yield Leak(name, "copy", (target.name,))


def _functions(
    y: Floats,
    numbers: Mapping[str, Floats],
    target: Column,
    features: Mapping[str, Column],
    chosen: Container[str],
) -> Iterator[Leak]:
    """Exact formulas of the target. Unless it is a log, only a name tells cause from effect."""
    alone = len(features) == 1
    for name, form in exact_functions(y, numbers).items():
        is_leak = form in ("same", "log") or is_worked_out(features[name], target)
        if is_leak and name in chosen and not alone:
            yield Leak(name, "copy", (target.name,))
        elif is_leak or not alone:  # a single exact line or curve is a lesson
            yield Leak(name, "giveaway", (target.name, name))


def _sums(
    y: Floats,
    numbers: Mapping[str, Floats],
    target: Column,
    features: Mapping[str, Column],
    chosen: Container[str],
) -> list[Leak]:
    """Columns that add up to the target, or a total of the target and other columns."""
    if not (found := exact_sum(y, numbers)):
        return []
    total, *more = [name for name, weight in found.weights.items() if weight > 0] or [""]
    is_total = found.is_plain and total and not more
    if is_total and total in chosen and is_worked_out(features[total], target):
        return [Leak(total, "derived", (target.name, *(n for n in found.weights if n != total)))]
    if len(found.weights) == len(features) and not is_total:
        return []  # y = 2a + 3b is a lesson
    return [Leak(name, "giveaway", (target.name, *found.weights)) for name in found.weights]


def _unit_prices(
    numbers: Mapping[str, Floats], target: Column, columns: Mapping[str, Column]
) -> Iterator[Leak]:
    if is_price(target) and not is_unit_price(target):
        sized = any(is_area(columns[name]) for name in numbers)
        for name, values in numbers.items():
            if is_unit_price(columns[name]) and _is_the_rows_own(name, values, sized):
                yield Leak(name, "unit_price", (target.name,))


def _is_the_rows_own(name: str, values: Floats, sized: bool) -> bool:
    """Whether a price per area is neither a charge nor the average of a neighbourhood.

    Listings call the home's own price an average too. With no area to check it by, it shows in
    that it hardly repeats.
    """
    words, known = name_words(name), values[np.isfinite(values)]
    if AVERAGE.search(words):
        return not sized and len(np.unique(known)) > 0.9 * len(known) >= 30
    return not CHARGE.search(words)


def _proportional(y: Floats, numbers: Mapping[str, Floats]) -> dict[str, None]:
    """A quick first look: the columns whose ratio to the target hardly varies."""
    if not numbers:
        return {}
    ratios = np.array([values[:: len(y) // 40 + 1] for values in numbers.values()])
    widths = _half_range(np.log(np.abs(ratios / y[:: len(y) // 40 + 1])))
    steady = (widths < STEADY) | np.isinf(widths)  # or too few of these rows have it
    return {name: None for name, keep in zip(numbers, steady, strict=True) if keep}


def _are_bands(y: Floats, values: Floats | Integers) -> bool:
    """Whether a few values cut the target into ranges that do not overlap."""
    bands = len(np.unique(values))
    ordered = values[np.argsort(y, kind="stable")]
    changes = int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    return 1 < bands <= len(y) / 8 and changes < bands + len(y) // 100


def _is_copy(y: Floats, x: Floats, target: Column, column: Column, alone: bool) -> bool:
    both = np.isfinite(x) & (x != 0) & (y != 0)
    x, y = x[both], y[both]
    if len(np.unique(x)) < FEWEST_ROWS:
        return False
    ratio = float(np.median(y / x))
    error = np.abs(y - ratio * x)
    in_step = np.mean(np.diff(x[np.lexsort((x, y))]) >= 0)
    if is_named_after(column.name, target):
        if in_step > 0.99 and (len(x) >= 100 or RECAST.search(name_words(column.name))):
            return True  # its log or its rank
        alike = stem(column.name) in ("", stem(target.name))
        if alike and np.mean(error < 0.1 * np.abs(y)) > 0.9:
            return True  # another currency, at each day's rate
    money = is_price(target) and is_price(column)
    if not money and (alone or is_area(column) or (abs(ratio) != 1 and _is_round(ratio))):
        return False  # y = 2x is a lesson, and a fixed price per m² is a tariff
    if not is_price(target) and np.median(error) > MAX_WHOLE_MISFIT * y.std():
        return False
    limit = last_digit(y) + abs(ratio) * last_digit(x) + 1e-6 * np.abs(y)
    # Coarse steps would cover an honest predictor's errors too, but it would fall out of step.
    if in_step < 1 or len(x) < 100 or not is_price(target):
        limit = np.minimum(limit, 0.02 * y.std())
    return bool(np.mean(error <= limit) > 0.9)


def _is_round(ratio: float) -> bool:
    return 0.5 <= abs(ratio) < 10 and abs(2 * ratio - round(2 * ratio)) < 1e-9


def _half_range(logs: Floats) -> Floats:
    """The width of the narrowest range that holds half of each row's finite values, and five."""
    ordered = np.sort(np.where(np.isfinite(logs), logs, np.nan), axis=-1)
    counts = np.isfinite(ordered).sum(axis=-1, keepdims=True)
    last = ordered.shape[-1] - 1
    ends = np.arange(last // 2 + 1) + np.maximum(counts // 2, 4)
    widths = np.take_along_axis(ordered, ends.clip(max=last), -1) - ordered[..., : last // 2 + 1]
    fits = (ends < counts) & (counts >= FEWEST_ROWS)
    width: Floats = np.where(fits, widths, np.inf).min(axis=-1)
    return width


def _products(
    y: Floats, numbers: Mapping[str, Floats], target: Column, columns: Mapping[str, Column]
) -> list[Leak]:
    """Pairs whose product or quotient is the target, as a unit price and an area are."""
    names = [name for name, x in numbers.items() if not (x < 0).any()][:MAX_COLUMNS]
    if len(names) < 2 or len(np.unique(y[y > 0])) < FEWEST_ROWS:
        return []
    rows = slice(None, None, len(y) // (200 if len(names) < 50 else 40) + 1)
    logs, log_y = np.log([numbers[name][rows] for name in names]), np.log(y[rows])
    leaks: dict[str, Leak] = {}
    own = _half_range(logs)
    for first, name in enumerate(names):
        rest = log_y - logs[first]
        for sign in (1, -1):
            left = _half_range(rest - sign * logs)
            least = np.minimum(own, own[first])
            for second in np.flatnonzero(left < np.minimum(NEAR, NEAR_SHARE * least)):
                pair, off = (columns[name], columns[names[second]]), rest - sign * logs[second]
                exact = left[second] < min(EXACT, EXACT_SHARE * least[second])
                if second == first or not (exact or _is_rounding(off, numbers[name][rows])):
                    continue
                decades = np.median(off[np.isfinite(off)]) / np.log(10)
                priced = is_price(target) or any(is_price(c) or is_area(c) for c in pair)
                if not priced and not abs(decades - np.round(decades)) < 0.005:
                    continue
                if sign < 0 and is_ratio(pair[1]) and not (is_ratio(pair[0]) or is_ratio(target)):
                    pair = pair[::-1]  # clicks = cost / CPC, but it is CPC that was worked out
                if sign < 0 or _is_the_rate(*pair, logs[first], logs[second], log_y):
                    # With no price or area about, it may be a law: distance = speed × time.
                    found, other = (column.name for column in pair)
                    leak = Leak(found, "product", (target.name, other))
                    law = Leak(found, "giveaway", (target.name, *sorted((found, other))))
                    leaks.setdefault(found, leak if priced else law)
    return list(leaks.values())


def _is_rounding(off: Floats, x: Floats) -> bool:
    """Whether these logs differ by no more than the last decimal of x allows, as in 1.3万/m²."""
    off, x = off[np.isfinite(off)], x[np.isfinite(off)]
    step = last_digit(x)
    return step < 1 and bool(np.mean(np.abs(off - np.median(off)) < 0.6 * step / x) > 0.95)


def _is_the_rate(first: Column, second: Column, a: Floats, b: Floats, y: Floats) -> bool:
    """Whether the first of two factors is the one that was worked out from the target."""

    def signs(column: Column, logs: Floats) -> tuple[tuple[bool, ...], bool, float, str]:
        by_name = is_unit_price(column), is_price(column), not is_area(column)
        varied = len(np.unique(logs)) > FEW_VALUES  # a count of rooms is no quotient
        # Failing all else: size explains more of a total than the rate does.
        return by_name, varied, float(_half_range(y - logs)), column.name

    return signs(first, a) > signs(second, b)
