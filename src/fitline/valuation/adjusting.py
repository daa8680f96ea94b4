"""Adjusting sales to a home: time first, and then each line that is known of both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.model.effects import Row, assumed_for_each
from fitline.valuation.addresses import in_one_building
from fitline.valuation.attribution import Shapley, as_scores, in_money
from fitline.valuation.home import known_of, unknown_home
from fitline.valuation.likeness import HALF_WEIGHT_GROSS, distance, in_degrees
from fitline.valuation.lines import Line, Lines
from fitline.valuation.market_index import IndexReader
from fitline.valuation.rates import Rate
from fitline.valuation.results import Comparable, TimeIndex


class Sale(NamedTuple):
    row: int  # in the file's data, from 1
    price: float
    home: Row
    labels: dict[str, str]  # what names it in the file, such as an identifier
    address: dict[str, str]  # its cell of each part, if the model found an address


@dataclass(frozen=True, eq=False)
class Adjuster:
    lines: Lines
    market: IndexReader | None
    shapley: Shapley

    def comparables(
        self, home: Row, address: dict[str, str], sales: Sequence[Sale], rates: Sequence[Rate]
    ) -> list[Comparable]:
        """Adjust and weight each sale. `home` holds only what is known of the home."""
        if not sales:
            return []
        pair, found = self.lines.coordinates, []
        rates = [rate for rate in rates if rate.column in home]
        indices = self._indices(home, [sale.home for sale in sales])
        all_steps = self._steps(home, address, sales)
        for sale, index, steps in zip(sales, indices, all_steps, strict=True):
            amounts = self._in_money(home, sale, index, steps, rates)
            apart = float(distance(pair, home, sale.home)) if self.lines.is_mapped(home) else np.nan
            known = None if np.isnan(apart) else apart
            kilometres = known if known is not None and in_degrees(pair, home) else None
            found.append(Comparable(*sale, amounts, kilometres, known, index))
        unlike = np.hypot(1, [sale.gross / HALF_WEIGHT_GROSS for sale in found])
        weights = (unlike.min() / unlike) ** 2
        shares = (weights / weights.sum()).tolist()
        return [replace(sale, weight=share) for sale, share in zip(found, shares, strict=True)]

    def _steps(self, home: Row, address: dict[str, str], sales: Sequence[Sale]) -> Floats:
        """Return what each line adds to each sale, on the fitted scale and on the home's date.

        A line that is known of only one home stays as the sale has it. Of a line that is known in
        part, such as a district with no street, both homes get what that part alone suggests.
        """
        model, date = self.lines.model, self.lines.date
        today = {name: value for name, value in home.items() if name == date}
        theirs = [sale.home for sale in sales]
        filled = zip(theirs, assumed_for_each(model, theirs), strict=True)
        starts = [row | gaps | today for row, gaps in filled]
        ends = [dict(row) for row in starts]
        changes = []  # each a row to change, its line, and what is known of that line
        for sale, start, end in zip(sales, starts, ends, strict=True):
            held = [date, *(self.lines.location if in_one_building(address, sale.address) else ())]
            shared = set(home).intersection(known_of(sale.home)).difference(held)
            for line in self.lines.all:
                both = shared.intersection(line)
                if any(home[name] != sale.home[name] for name in both):
                    changes.append((start, line, {name: sale.home[name] for name in both}))
                    changes.append((end, line, {name: home[name] for name in both}))
        blank = unknown_home(model)
        likely = assumed_for_each(model, [blank | known for _row, _line, known in changes])
        for (row, line, known), rest in zip(changes, likely, strict=True):
            row |= {name: rest[name] for name in line if name in rest} | known
        return self.shapley.of_pairs(starts, ends)

    def _indices(self, home: Row, sales: Sequence[Row]) -> list[TimeIndex | None]:
        """Return the index of each sale's district at both dates, if both are known."""
        if not (market := self.market) or market.date not in home:
            return [None] * len(sales)
        districts = [market.district_of(sale) for sale in sales]
        dates = np.array([row[market.date] for row in (*sales, home)])
        levels = {district: market.levels(district, dates).tolist() for district in set(districts)}
        found: list[TimeIndex | None] = []
        for at, district in enumerate(districts):
            sold, now = levels[district][at], levels[district][-1]
            is_known = np.isfinite(dates[at]) and sold > 0 and now > 0
            found.append(TimeIndex(district, sold, now) if is_known else None)
        return found

    def _in_money(
        self, home: Row, sale: Sale, index: TimeIndex | None, steps: Floats, rates: Sequence[Rate]
    ) -> dict[Line, float]:
        """Return the amounts: time first, and then the others from the largest down."""
        design, date = self.lines.model.design, self.lines.date

        def own_amounts(price: float) -> dict[Line, float]:
            amounts: dict[Line, float] = {}
            for rate in rates:
                line = self.lines.of(rate.column)
                amounts[line] = amounts.get(line, 0.0) + rate.adjustment(home, sale.home, price)
            return amounts

        first: dict[Line, float] = {}
        if date and date in home:
            moved = sale.price * (index.now / index.sold - 1) if index else 0.0
            first[date,] = own_amounts(sale.price).get((date,), moved)
        price = max(sale.price + sum(first.values()), np.finfo(float).tiny)
        amounts = in_money(design, as_scores(design, np.array([price]))[0], steps).tolist()
        rest = dict(zip(self.lines.all, amounts, strict=True)) | own_amounts(price)
        shown = (line for line in rest if line not in first and not home.keys().isdisjoint(line))
        return first | by_size({line: rest[line] for line in shown})


def by_size(amounts: dict[Line, float]) -> dict[Line, float]:
    return dict(sorted(amounts.items(), key=lambda pair: (-abs(pair[1]), pair[0])))
