"""Adjusting sales to a home: time first, and then each line of the grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.model.effects import Row, batch_of, scores
from fitline.valuation.attribution import Attribution, as_score, in_money
from fitline.valuation.likeness import kilometres
from fitline.valuation.lines import AVERAGED, OWN_TREND, Line, Lines
from fitline.valuation.market_index import Market
from fitline.valuation.rates import Rate
from fitline.valuation.results import Comparable, TimeIndex
from fitline.valuation.sales import Sale
from fitline.valuation.subject import Subject

HALF_WEIGHT_GROSS = 0.2  # the gross adjustment at which a sale counts half
ROUNDING = 1e-9  # relative to a fitted value


@dataclass(frozen=True, eq=False)
class Adjuster:
    lines: Lines
    attribution: Attribution
    market: Market | None

    def comparables(
        self, subject: Subject, sales: Sequence[Sale], rates: Sequence[Rate], pair: Line
    ) -> list[Comparable]:
        """Each sale adjusted and weighted. `pair` names the home's coordinates, if it gave them."""
        if not sales:
            return []
        model, date, home = self.lines.model, self.lines.date, subject.home
        today = {date: home[date]} if date else {}
        now, parts = self.attribution.between([sale.home | today for sale in sales], home)
        drifts = now - scores(model, batch_of(model, [sale.home for sale in sales]))
        by_index = self._moves(home, sales)
        moves = [by_index.get(sale.row, (d, None)) for sale, d in zip(sales, drifts, strict=True)]
        # The model may have a sale's own street, or kind of home, move otherwise than its index.
        own_trends = drifts - [move for move, _index in moves]
        extras = {}
        if np.abs(own_trends).max() > ROUNDING * np.abs(now).max() and all(
            rate.column != date for rate in rates
        ):
            extras[OWN_TREND] = own_trends
        if AVERAGED in subject.extras:
            extras[AVERAGED] = np.full(len(sales), subject.extras[AVERAGED])
        lines, found = [*self.lines.all, *extras], []
        parts = np.column_stack([parts, *extras.values()])
        for sale, own, (move, index) in zip(sales, parts, moves, strict=True):
            steps = dict(zip(lines, own.tolist(), strict=True))
            adjustments = self._in_money(home, sale, move, steps, rates)
            apart = float(kilometres(pair, home, sale.home)) if pair else np.nan
            found.append(Comparable(*sale, adjustments, None if np.isnan(apart) else apart, index))
        weights = np.array([1 / (1 + (sale.gross / HALF_WEIGHT_GROSS) ** 2) for sale in found])
        shares = (weights / weights.sum()).tolist()
        return [replace(sale, weight=share) for sale, share in zip(found, shares, strict=True)]

    def _moves(self, home: Row, sales: Sequence[Sale]) -> dict[int, tuple[float, TimeIndex]]:
        """By row, the market's move since each dated sale, on the fitted scale and as an index."""
        if not (market := self.market):
            return {}
        districts, moves = [market.district_of(sale.home) for sale in sales], {}
        for district in set(districts):
            own = [sale for sale, name in zip(sales, districts, strict=True) if name == district]
            dates = np.array([row[market.date] for row in (home, *(sale.home for sale in own))])
            found = market.scores(district, dates)
            now, *levels = market.levels(found).tolist()
            for sale, day, score, sold in zip(own, dates[1:], found[2:], levels, strict=True):
                if np.isfinite([day, score, found[1]]).all():
                    moves[sale.row] = float(found[1] - score), TimeIndex(district, sold, now)
        return moves

    def _in_money(
        self, home: Row, sale: Sale, time: float, steps: dict[Line, float], rates: Sequence[Rate]
    ) -> dict[Line, float]:
        """Fitted-scale steps as amounts: time first, and then the others from the largest down."""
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
        amounts = in_money(design, as_score(design, price), np.array([*steps.values()])).tolist()
        rest = dict(zip(steps, amounts, strict=True)) | own_amounts(price)
        return first | by_size({line: n for line, n in rest.items() if line not in first})


def by_size(amounts: dict[Line, float]) -> dict[Line, float]:
    return dict(sorted(amounts.items(), key=lambda pair: (-abs(pair[1]), pair[0])))
