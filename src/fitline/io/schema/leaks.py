"""Leaks are columns that give the target away. This tells them from good, honest predictors.

A leak is arithmetic: it matches the target to within rounding. Names settle what the numbers
cannot, such as which of two factors is the unit price. Where an exact relation could be honest,
the column is kept as a giveaway, of which the model warns.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.io.batch import Batch, Column
from fitline.io.hashing import row_hashes, smallest
from fitline.io.schema.relations import (
    FEWEST_ROWS,
    SLACK,
    exact_products,
    exact_relation,
    half_range,
    last_digit,
)
from fitline.vocabulary import (
    AVERAGE,
    CHARGE,
    RECAST,
    is_area,
    is_named_after,
    is_price,
    is_ratio,
    is_unit_price,
    is_worked_out,
    says,
    stem,
)

GIVEAWAY = "giveaway"
MAX_ROWS = 600  # that are searched
HASHED_COLUMNS = 8  # by which those rows are picked
MAX_SUMMANDS = 40  # columns; the search for a sum among more would slow a small fit
MANY_ROWS = 100  # among fewer, an honest trend may keep in step with the target
FEWEST_FOR_PIECES = 60  # rows, so that a third of them can show a line
FEW_VALUES = 12  # a column with no more, such as a count of rooms, is no quotient
OUT_OF_STEP = 0.1  # of its steps; a column that turns back more often is no formula of the target
# As shares of the spread, the errors that rounding may excuse.
SUM_SLACK = 0.001  # with many columns to choose from
WHOLE_SLACK = 0.005  # whole numbers are more often counts than rounded results
CURRENCY_SLACK = 0.1  # a price in another currency, to the nearest thousand or so
CURVES = [(np.log, np.positive), (np.positive, np.log), (np.log, np.log)]
CURVES += [(np.log1p, np.positive), (np.positive, np.log1p)]
LOGS_OF_BASES = np.log([np.e, 10, 2])


class Leak(NamedTuple):
    """Why a column is taken to be worked out from the target, or, if a giveaway, may be."""

    reason: str  # "copy", "product", "unit_price", "derived" or GIVEAWAY
    related: tuple[str, ...]


@np.errstate(all="ignore")
def find_leaks(
    sample: Batch, target: Column, columns: list[Column], named: list[Column]
) -> dict[str, Leak]:
    """Return the leaks among `columns`. One among the `named` columns is at most a giveaway."""
    features = {column.name: column for column in (*named, *columns)}
    names = [name for name, column in features.items() if column.kind == "number"]
    rows = _some_rows(sample, target.name, names)
    y = sample.numbers[target.name][rows]
    if len(rows) < FEWEST_ROWS or y.min() == y.max():
        return {}
    chosen = {column.name for column in columns}
    search = _LeakSearch(y, target, features, chosen)
    leaks = {
        name: Leak("copy", (target.name,))
        for name in chosen & sample.levels.keys()
        if is_named_after(name, target) and _are_bands(y, sample.levels[name].codes[rows])
    }
    for find in (search.formulas, search.products, search.unit_prices, search.sums):
        rest = {name: sample.numbers[name][rows] for name in names if name not in leaks}
        for name, leak in find(rest):
            leaks.setdefault(name, leak)
    return leaks


def _some_rows(sample: Batch, target: str, names: list[str]) -> Integers:
    """Pick and order rows that have the target, by what they hold and not by their place."""
    rows = np.flatnonzero(np.isfinite(sample.numbers[target]))
    hashes = row_hashes(sample, [target, *sorted(names)[:HASHED_COLUMNS]])[rows]
    if len(rows) <= MAX_ROWS:
        return rows[np.argsort(hashes)]
    small = np.flatnonzero(hashes <= smallest(hashes, MAX_ROWS)[-1])
    return rows.take(small[np.unique(hashes[small], return_index=True)[1]])


Numbers = Mapping[str, Floats]
Found = Iterator[tuple[str, Leak]]


@dataclass
class _LeakSearch:
    """Each method yields one kind of leak among the numbers that it is given."""

    y: Floats
    target: Column
    features: Mapping[str, Column]
    chosen: set[str]  # the features that fitline chose, and so may leave out

    def formulas(self, numbers: Numbers) -> Found:
        """Yield the columns that are a formula of the target alone, such as its log or a fee."""
        target, alone = self.target.name, len(self.features) == 1
        order = np.unique(self.y, return_index=True)[1]
        if few := len(order) < FEWEST_ROWS:  # any column would be in step with so few rows
            order = np.argsort(self.y)
        for name, cells in numbers.items():
            x = cells if few else np.where(cells == 0, np.nan, cells)  # 0 may stand for unknown
            steps = np.diff(x[order])
            rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
            turns = min(rises, falls) / (rises + falls) if rises + falls else 1
            is_copy = name in self.chosen and not few and self._is_namesake(name, cells, turns)
            form = self._form(name, x, turns, order) if turns <= OUT_OF_STEP else None
            if is_copy or form == "copy" or (form and is_worked_out(name, self.target)):
                goes = name in self.chosen and not alone
                yield name, Leak("copy", (target,)) if goes else Leak(GIVEAWAY, (target, name))
            elif form and not alone:  # a single exact line or curve is a lesson
                yield name, Leak(GIVEAWAY, (target, name))

    def _is_namesake(self, name: str, x: Floats, turns: float) -> bool:
        """Whether it has the target's name, and is its rank, its bands or another currency."""
        if not is_named_after(name, self.target):
            return False
        if _are_bands(self.y, x) or (turns < 0.01 and (len(x) >= MANY_ROWS or says(name, RECAST))):
            return True
        rates = (rates := self.y / x)[np.isfinite(rates)]
        steady = np.mean(np.abs(rates / np.median(rates) - 1) < 0.1) > 0.9 if rates.size else False
        return bool(steady) and stem(name) in ("", stem(self.target.name))

    def _form(self, name: str, x: Floats, turns: float, order: Integers) -> str | None:
        """Return "copy" for a formula that is never a cause, and "formula" for any other."""
        y, column, step = self.y, self.features[name], last_digit(x)
        slack = SLACK if step < 1 else WHOLE_SLACK
        priced = is_price(self.target)
        coarse = priced and step > 1 and not turns and len(order) >= MANY_ROWS
        line = exact_relation(y, {name: x}, CURRENCY_SLACK if coarse else slack)
        if line and not line.has_constant:
            # y = 2x is a lesson, and a fixed price per m² is a tariff.
            ratio = abs(round(line.weights[name], 6))
            is_lesson = len(self.features) == 1 or (ratio < 10 and not 2 * ratio % 1)
            is_honest = ratio != 1 and (is_lesson or is_area(column))
            return "formula" if is_honest and not (priced and is_price(column)) else "copy"
        if line and not coarse:
            return "formula"
        y, x = y[order], x[order]
        if len(np.unique(x[np.isfinite(x)])) < FEWEST_ROWS:
            return None
        for scales in CURVES:
            if curve := exact_relation(y, {name: x}, slack, scales):
                slope, logs = curve.weights[name], (x if scales[1] is np.positive else y)
                base = slope if logs is x else 1 / slope
                is_log = np.positive in scales and np.isclose(base, LOGS_OF_BASES, 0.01).any()
                return "copy" if is_log and last_digit(logs) < 1 else "formula"
        # A fee with a floor, a cap or tiers is a straight line over part of the range.
        thirds = np.array_split(np.arange(len(y)), 3) if len(y) >= FEWEST_FOR_PIECES else []
        lines = (exact_relation(x[rows], {name: y[rows]}, WHOLE_SLACK) for rows in thirds)
        return "formula" if any(lines) else None

    def products(self, numbers: Numbers) -> Found:
        """Yield the rate of each pair whose product or quotient is the target."""
        target = self.target

        def as_rate(column: Column) -> tuple[object, ...]:
            values = numbers[column.name]
            by_name = is_unit_price(column), is_price(column), not is_area(column)
            # Failing all else: size explains more of a total than the rate does.
            unexplained = float(half_range(np.log(self.y / values)))
            return by_name, len(np.unique(values)) > FEW_VALUES, unexplained, column.name

        factors = {name: x for name, x in numbers.items() if name in self.chosen}
        for *names, power, constant in exact_products(self.y, factors):
            pair = [self.features[name] for name in names]
            if power > 0:
                pair.sort(key=as_rate, reverse=True)
            elif is_ratio(pair[1]) and not (is_ratio(pair[0]) or is_ratio(target)):
                pair.reverse()  # clicks = cost / CPC, but it is CPC that was worked out
            rate, other = (column.name for column in pair)
            if is_price(target) or any(is_price(c) or is_area(c) for c in pair):
                yield rate, Leak("product", (target.name, other))
            elif abs((np.log10(constant) + 0.5) % 1 - 0.5) < 0.005:
                # With no price or area about, it may be a law: distance = speed × time.
                yield rate, Leak(GIVEAWAY, (target.name, *sorted(names)))

    def unit_prices(self, numbers: Numbers) -> Found:
        """Yield the prices per area that are neither a charge nor a neighbourhood's average.

        Listings call a row's own price an average too. With no area to check it by, it shows in
        that it hardly repeats.
        """
        if not is_price(self.target) or is_unit_price(self.target):
            return
        sized = any(is_area(self.features[name]) for name in numbers)
        for name in self.chosen & numbers.keys():
            if is_unit_price(self.features[name]) and not says(name, CHARGE):
                known = numbers[name][np.isfinite(numbers[name])]
                is_own = not sized and len(np.unique(known)) > 0.9 * len(known) >= 30
                if is_own or not says(name, AVERAGE):
                    yield name, Leak("unit_price", (self.target.name,))

    def sums(self, numbers: Numbers) -> Found:
        """Yield the columns that add up to the target, or a total of it and other columns."""
        found = 1 < len(numbers) <= MAX_SUMMANDS and exact_relation(self.y, numbers, SUM_SLACK)
        if not found or len(names := found.weights) < 2:
            return
        target, added = self.target.name, [name for name in names if names[name] > 0]
        total = added[0] if found.is_plain and len(added) == 1 else None
        if total in self.chosen and is_worked_out(total, self.target):
            yield total, Leak("derived", (target, *(name for name in names if name != total)))
        elif total or len(names) < len(self.features):  # y = 2a + 3b is a lesson
            yield from ((name, Leak(GIVEAWAY, (target, *names))) for name in names)


def _are_bands(y: Floats, values: Floats | Integers) -> bool:
    """Whether a few values cut the target into ranges that do not overlap."""
    bands = len(np.unique(values))
    changes = int(np.count_nonzero(np.diff(values[np.argsort(y, kind="stable")])))
    return 1 < bands <= len(y) / 8 and changes < bands + len(y) // 100
