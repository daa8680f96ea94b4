"""Adjusting sales to a home: time first, and then each line of the grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.model.effects import Row, batch_of, scores
from fitline.valuation.attribution import Attribution, as_score, in_money
from fitline.valuation.likeness import kilometres
from fitline.valuation.lines import Line, Lines
from fitline.valuation.market_index import Market
from fitline.valuation.rates import Rate
from fitline.valuation.results import Comparable, TimeIndex
from fitline.valuation.sales import Sale

HALF_WEIGHT_GROSS = 0.2  # the gross adjustment at which a sale counts half


@dataclass(frozen=True, eq=False)
class Adjuster:
    lines: Lines
    attribution: Attribution
    market: Market | None

    def comparables(
        self, home: Row, sales: Sequence[Sale], rates: Sequence[Rate], pair: Line
    ) -> list[Comparable]:
        """Each sale adjusted and weighted. `pair` names the home's coordinates, if it gave them."""
        if not sales:
            return []
        model, date = self.lines.model, self.lines.date
        today = {date: home[date]} if date else {}
        now, parts = self.attribution.between([sale.home | today for sale in sales], home)
        drifts = now - scores(model, batch_of(model, [sale.home for sale in sales]))
        found, moves = [], self._moves(home, sales)
        for sale, own, drift in zip(sales, parts, drifts.tolist(), strict=True):
            move, index = moves.get(sale.row, (drift, None))
            time = move if self.lines.location else drift
            if self.lines.location:  # how its own street fared, beside its district
                own[self.lines.all.index(self.lines.of(self.lines.location[0]))] += drift - time
            adjustments = self._in_money(home, sale, time, own, rates)
            apart = float(kilometres(pair, home, sale.home)) if pair else np.nan
            found.append(Comparable(*sale, adjustments, None if np.isnan(apart) else apart, index))
        weights = np.array([1 / (1 + (sale.gross / HALF_WEIGHT_GROSS) ** 2) for sale in found])
        shares = (weights / weights.sum()).tolist()
        return [replace(sale, weight=share) for sale, share in zip(found, shares, strict=True)]

    def _moves(self, home: Row, sales: Sequence[Sale]) -> dict[int, tuple[float, TimeIndex]]:
        """By row, the market's move since each dated sale, on the fitted scale and as an index."""
        market, moves = self.market, {}
        districts = [market.district_of(sale.home) for sale in sales] if market else []
        for district in set(districts):
            assert market
            own = [sale for sale, name in zip(sales, districts, strict=True) if name == district]
            dates = np.array([row[market.date] for row in (home, *(sale.home for sale in own))])
            found = market.scores(district, dates)
            now, *levels = market.levels(found).tolist()
            for sale, day, score, sold in zip(own, dates[1:], found[2:], levels, strict=True):
                if np.isfinite([day, score, found[1]]).all():
                    moves[sale.row] = float(found[1] - score), TimeIndex(district, sold, now)
        return moves

    def _in_money(
        self, home: Row, sale: Sale, time: float, parts: Floats, rates: Sequence[Rate]
    ) -> dict[Line, float]:
        """The time line, and then the others from the largest down."""
        design, date = self.lines.model.design, self.lines.date

        def own_amounts(price: float) -> dict[Line, float]:
            amounts: dict[Line, float] = {}
            for rate in rates:
                line = self.lines.of(rate.column)
                amounts[line] = amounts.get(line, 0.0) + rate.adjustment(home, sale.home, price)
            return amounts

        first: dict[Line, float] = {}
        if date:
            moved = in_money(design, as_score(design, sale.price), np.array([time]))
            first[date,] = own_amounts(sale.price).get((date,), float(moved[0]))
        price = max(sale.price + sum(first.values()), np.finfo(float).tiny)
        amounts = in_money(design, as_score(design, price), parts).tolist()
        rest = dict(zip(self.lines.all, amounts, strict=True)) | own_amounts(price)
        return first | by_size({line: n for line, n in rest.items() if line not in first})


def by_size(amounts: dict[Line, float]) -> dict[Line, float]:
    return dict(sorted(amounts.items(), key=lambda pair: (-abs(pair[1]), pair[0])))
