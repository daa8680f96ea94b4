"""Adjusting sales to a home: time first, and then each line of the grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.model.effects import Row
from fitline.valuation.attribution import as_score, in_money
from fitline.valuation.likeness import kilometres
from fitline.valuation.lines import AVERAGED, OWN_TREND, Line, Lines
from fitline.valuation.market_index import IndexReader
from fitline.valuation.rates import Rate
from fitline.valuation.results import Comparable, TimeIndex
from fitline.valuation.subject import Subject

HALF_WEIGHT_GROSS = 0.2  # the gross adjustment at which a sale counts half
SLIGHT_TREND = 0.001  # of a price: less does not show in a printed index, and counts as time


class Sale(NamedTuple):
    row: int  # in the file's data, from 1
    price: float
    home: Row
    labels: dict[str, str]  # what names it in the file, such as an address
    score: float  # the model's value of it on its own date, on the fitted scale


@dataclass(frozen=True, eq=False)
class Adjuster:
    lines: Lines
    market: IndexReader | None

    def comparables(
        self,
        subject: Subject,
        sales: Sequence[Sale],
        now: Floats,
        parts: Floats,
        rates: Sequence[Rate],
        pair: Line,
    ) -> list[Comparable]:
        """Each sale adjusted and weighted. `pair` names the home's coordinates, if it gave them.

        `now` and `parts` are what `Shapley.between` gives for the sales on the home's date.
        """
        if not sales:
            return []
        design, date, home = self.lines.model.design, self.lines.date, subject.home
        drifts = now - [sale.score for sale in sales]
        by_index = self._moves(home, sales)
        moves = np.array([by_index.get(s.row, [d])[0] for s, d in zip(sales, drifts, strict=True)])
        # The model may have a sale's own street, or kind of home, move otherwise than its index.
        own_trends, extras = drifts - moves, {}
        if np.allclose(design.restore(now - own_trends), design.restore(now), SLIGHT_TREND, 0):
            moves = drifts
        elif all(rate.column != date for rate in rates):
            extras[OWN_TREND] = own_trends
        if AVERAGED in subject.extras:
            extras[AVERAGED] = np.full(len(sales), subject.extras[AVERAGED])
        lines, found = [*self.lines.all, *extras], []
        parts = np.column_stack([parts, *extras.values()])
        for sale, own, move in zip(sales, parts, moves.tolist(), strict=True):
            index = by_index[sale.row][1] if sale.row in by_index else None
            steps = dict(zip(lines, own.tolist(), strict=True))
            adjustments = self._in_money(home, sale, move, steps, rates)
            apart = float(kilometres(pair, home, sale.home)) if pair else np.nan
            known = None if np.isnan(apart) else apart
            found.append(
                Comparable(sale.row, sale.price, sale.home, sale.labels, adjustments, known, index)
            )
        unlike = np.hypot(1, [sale.gross / HALF_WEIGHT_GROSS for sale in found])
        weights = (unlike.min() / unlike) ** 2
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
                if np.isfinite([day, score, found[1], sold]).all():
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
