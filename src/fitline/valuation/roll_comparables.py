"""Comparable sales for many parcels at once.

Measuring every parcel against every sale would take too long. A k-d tree proposes a shortlist,
which is then ranked and bracketed as that of a single home is.
"""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from fitline.arrays import Floats, Integers
from fitline.io.batch import Batch, date_text
from fitline.io.names import find_name
from fitline.model.effects import Attribute, scores
from fitline.valuation.appraisal import Valuer
from fitline.valuation.attribution import as_scores
from fitline.valuation.bracketing import SHORTLIST, bracketing, sides_of
from fitline.valuation.likeness import Position, kilometres
from fitline.valuation.sales import Pool, Until, label_keys

MAX_AXES = 16  # those that vary most; a tree of more is no quicker than no tree
SPARE = 59  # sales on the first shortlist, beside as many as are wanted
SLACK = 1.0  # the tree may pass over a sale that is nearer by this share; its measure is rough too
CHUNK_PAIRS = 2**18


class RollSearch:
    def __init__(self, valuer: Valuer, until: Until, count: int) -> None:
        assert valuer.sales
        self.valuer, self.model, self.count = valuer, valuer.model, count
        pools = valuer.sales.pools()
        pool = Pool.joined([pool.take(np.flatnonzero(pool.sold_by(until))) for pool in pools])
        fitted = scores(self.model, pool.batch) if pool.batch.size else np.empty(0)
        usable = np.flatnonzero(pool.usable & np.isfinite(fitted))
        self.pool = pool.take(usable)
        prices = self.pool.batch.numbers[self.model.target]
        self.residuals = as_scores(self.model.design, prices) - fitted[usable]
        self.cells = self._cells()
        placed = valuer.likeness.points(self.pool.positions, len(usable))
        points = pl.DataFrame(np.where(np.isfinite(placed), placed, np.nan), nan_to_null=True)
        self.middle = np.nan_to_num(points.median().to_numpy()[0].astype(float))
        spreads = np.nan_to_num(points.std().to_numpy()[0].astype(float))
        self.axes = np.argsort(-spreads, kind="stable")[:MAX_AXES]
        self.tree = KDTree(self._points(placed), leafsize=32)

    def comparables(self, homes: Batch, values: Floats) -> list[pl.DataFrame]:
        """For each rank, a row for each home: its sale of that rank, or nulls."""
        model, picks = self.model, self._picks(homes, values)
        own = scores(model, homes)
        pair, ranks = self.valuer.coordinates, []
        for column in picks.T:
            found = column >= 0
            sales = self.cells[np.where(found, column, len(self.residuals))]
            adjusted, apart = np.full((2, homes.size), np.nan)
            adjusted[found] = model.design.restore(own[found] + self.residuals[column[found]])
            if pair:
                ours = {name: homes.numbers[name][found] for name in pair}
                theirs = {name: self.pool.batch.numbers[name][column[found]] for name in pair}
                apart[found] = kilometres(pair, ours, theirs)
            figures = {"adjusted_price": adjusted} | ({"kilometres": apart} if pair else {})
            ranks.append(sales.hstack(pl.DataFrame(figures, nan_to_null=True)))
        return ranks

    def _picks(self, homes: Batch, values: Floats) -> Integers:
        """Each home's sales, as indices into the pool. Few need the longer shortlist."""
        positions, size = self.valuer.likeness.positions(homes), self.valuer.lines.size
        points = self._points(self.valuer.likeness.points(positions, homes.size))
        figures = {self.model.target: values} | {n: homes.numbers[n] for n in [size] if n}
        parcels = self._parcels(homes)
        picks = np.full((homes.size, self.count), -1)
        waiting = np.flatnonzero(np.isfinite(values) & (self.tree.n > 0))
        for wanted in (self.count + SPARE, SHORTLIST):
            width, unbracketed = min(wanted, self.tree.n), [waiting[:0]]
            for start in range(0, len(waiting), CHUNK_PAIRS // wanted):
                rows = waiting[start : start + CHUNK_PAIRS // wanted]
                near = self.tree.query(points[rows], width, SLACK, p=1)[1].reshape(-1, width)
                near = np.sort(near, axis=1)  # so that the earlier of two equal sales comes first
                theirs = _gathered(self.pool.positions, near)
                ours = _gathered(positions, rows[:, None])
                apart = self.valuer.likeness.distances(theirs, ours, near.shape)
                near = np.take_along_axis(near, np.argsort(apart, axis=1, kind="stable"), 1)
                usable = np.ones(near.shape, bool)
                for own, sold in parcels:
                    usable &= own[rows, None] != sold[near]
                sides = sides_of(self.pool.batch, near, {n: v[rows] for n, v in figures.items()})
                chosen = bracketing(sides, usable, self.count)
                picks[rows] = np.where(chosen < 0, -1, np.take_along_axis(near, chosen, 1))
                found = np.asarray((sides & usable).any(axis=2))
                unbracketed.append(rows[(found[::2] != found[1::2]).any(axis=0)])
            waiting = np.concatenate(unbracketed)
        return picks

    def _points(self, points: Floats) -> Floats:
        return np.where(np.isfinite(points), points, self.middle)[:, self.axes]

    def _parcels(self, homes: Batch) -> list[tuple[Floats, Floats]]:
        """Identifiers of the homes and the sales, as numbers: no parcel is its own comparable."""
        assert self.valuer.sales and homes.raw is not None
        sold, pairs = self.pool.batch.raw, []
        for name in self.valuer.sales.identifiers:
            if sold is not None and (own := find_name(name, homes.raw.columns)):
                pairs.append((label_keys(homes.raw[own]), label_keys(sold[name])))
        return pairs

    def _cells(self) -> pl.DataFrame:
        """What is said of each sale, and a last row of nulls."""
        batch, date = self.pool.batch, self.valuer.date_column
        cells = pl.DataFrame({"row": self.pool.rows, "price": batch.numbers[self.model.target]})
        if batch.raw is not None:
            cells.insert_column(1, batch.raw.to_struct("labels"))
        if date:
            days, codes = np.unique(batch.numbers[date], return_inverse=True)
            texts = [date_text(day) if np.isfinite(day) else None for day in days]
            cells = cells.with_columns(date=pl.Series(texts, dtype=pl.String)[codes])
        return pl.concat([cells, cells.clear(1)])


def _gathered(positions: dict[Attribute, Position], at: Integers) -> dict[Attribute, Position]:
    return {name: tuple(axis[at] for axis in axes) for name, axes in positions.items()}
