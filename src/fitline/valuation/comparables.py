"""The search for the sales that are most like a home, and that lie on both sides of it.

One home is measured against every sale. For a roll that would take too long, so a k-d tree
proposes the sales to measure. Either way, `_bracketed` picks from the nearest.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fitline.arrays import Floats, Integers, Mask
from fitline.design.sketch import row_marks
from fitline.errors import FitlineError
from fitline.io.batch import Batch
from fitline.io.names import find_name
from fitline.messages import _
from fitline.model.effects import Attribute, scores
from fitline.valuation.keys import keys_of
from fitline.valuation.likeness import Likeness, Position
from fitline.valuation.records import names_of, roles_of, sale_date
from fitline.valuation.sales import Sales, label_keys
from fitline.valuation.screening import is_priced

SHORTLIST = 500  # a sale that is not among this many nearest is too unlike to bracket a home
SAMPLE_ROWS = 20_000  # enough to show which columns go together, and to draw districts' places
MAX_AXES = 16  # those that vary most; a tree of more is no quicker than no tree
SPARE = 59  # sales on a roll's first shortlist, beside those wanted; it brackets most homes
SLACK = 1.0  # the tree may pass over a sale that is nearer by this share; its measure is rough too
CHUNK_PAIRS = 2**18  # of a home and a sale, measured at once, which bounds the memory
PARCEL = ""  # among the keys, that of the columns which together name a property
CHOSEN, BRACKETS, OTHER, UNUSABLE = range(4)  # the order in which sales are taken


class Wanted(NamedTuple):
    """What a search knows of its homes. Each array has an entry for every home."""

    positions: dict[Attribute, Position]
    figures: dict[str, Floats]  # the value and the size, which comparables should bracket
    keys: dict[str, Floats]  # identifiers, since no home is its own comparable


class SaleSearch:
    """Sales are named by their index in the file, from 0."""

    def __init__(self, sales: Sales, likeness: Likeness) -> None:
        self.sales, self.likeness, self.model = sales, likeness, likeness.model
        market = np.flatnonzero(sales.screening.market)
        sales.require(len(market), sales.target)
        marks = row_marks(self.model.design, sales.batch)[market]
        distinct = market[np.unique(marks, return_index=True)[1]]  # by hash, so in a random order
        self.sample = sales.batch.take(distinct[:SAMPLE_ROWS])
        self._distinct = np.sort(distinct)
        self._positions = likeness.positions(sales.batch)
        self._keys = {name: label_keys(sales.labels[name]) for name in sales.identifiers}
        self._parcel = names_of(roles_of(self.model).parcel)
        self._keys[PARCEL] = keys_of(sales.batch, self._parcel)

    def wanted(self, homes: Batch, cells: pl.DataFrame, values: Floats, size: str | None) -> Wanted:
        """Describe homes that have these `values`, and whose raw `cells` may name them."""
        figures = {self.model.target: values} | {n: homes.numbers[n] for n in [size] if n}
        own = {name: find_name(name, cells.columns) for name in self.sales.identifiers}
        keys = {name: label_keys(cells[column]) for name, column in own.items() if column}
        keys[PARCEL] = keys_of(homes, self._parcel)
        return Wanted(self.likeness.positions(homes), figures, keys)

    def fitted(self, indices: Integers) -> Floats:
        """The model's value of these sales, on its scale; NaN if they cannot be compared."""
        found = scores(self.model, self.sales.batch.take(indices)) if len(indices) else 0
        return np.where(is_priced(self.sales.screening.prices[indices]), found, np.nan)

    def sold_by(self, day: float | None) -> Integers:
        """The distinct market sales, less those known to be later."""
        if day is None or not (clock := sale_date(self.model)):
            return self._distinct
        return self._distinct[~(self.sales.batch.numbers[clock][self._distinct] > day)]

    def for_home(
        self,
        home: Wanted,
        offered: Integers,
        count: int,
        chosen: Integers,
        assumed: Collection[Attribute],
    ) -> tuple[Integers, Integers]:
        """Return the comparables, with the `chosen` first, and the shortlist."""
        size = self.sales.batch.size
        apart = self.likeness.distances(self._positions, home.positions, size, assumed)[offered]
        if len(apart) > SHORTLIST:
            close = apart <= np.partition(apart, SHORTLIST)[SHORTLIST]
            offered, apart = offered[close], apart[close]
        near = np.append(chosen, offered[np.argsort(apart, kind="stable")[:SHORTLIST]])
        while len(near):  # until the model's terms can take the values of every sale picked
            picks = self._bracketed(home, np.zeros(1, int), near[None], count, len(chosen))[0][0]
            fitted = self.fitted(picks := picks[picks >= 0])
            if not len(invalid := picks[~np.isfinite(fitted)]):
                return picks, near
            if invalid[0] in chosen:
                text = _(
                    "Row {row} has no price, or the model cannot value it. Choose another sale."
                )
                raise FitlineError(text, row=int(invalid[0]) + 1)
            near = near[~np.isin(near, invalid)]
        return near, near

    def for_roll(self, homes: Wanted, tree: "SaleTree", count: int) -> Integers:
        """Return each home's comparables, or -1 where they run out."""
        values = homes.figures[self.model.target]
        points, picks = (
            self.likeness.points(homes.positions, len(values)),
            np.full((len(values), count), -1),
        )
        waiting = np.flatnonzero(np.isfinite(values) & (len(tree.offered) > 0))
        for width in (count + SPARE, SHORTLIST):  # few need the longer shortlist
            one_sided = np.zeros(len(values), bool)
            for start in range(0, len(waiting), CHUNK_PAIRS // width):
                rows = waiting[start : start + CHUNK_PAIRS // width]
                near = tree.near(points[rows], width)
                theirs = _gathered(self._positions, near)
                ours = _gathered(homes.positions, rows[:, None])
                apart = self.likeness.distances(theirs, ours, near.shape)
                near = np.take_along_axis(near, np.argsort(apart, axis=1, kind="stable"), 1)
                found, one_sided[rows] = self._bracketed(homes, rows, near, count)
                picks[rows, : found.shape[1]] = found
            waiting = np.flatnonzero(one_sided)
        return picks

    def tree(self, offered: Integers) -> "SaleTree":
        points = self.likeness.points(_gathered(self._positions, offered), len(offered))
        return SaleTree(offered, points)

    def _bracketed(
        self, homes: Wanted, rows: Integers, near: Integers, count: int, chosen: int = 0
    ) -> tuple[Integers, Mask]:
        """Pick from a shortlist for each of these `rows`, and mark those that are not bracketed.

        A shortlist starts with the `chosen` sales, which are always taken, and goes on from the
        nearest. The nearest on each side is taken next, and then the nearest of the rest.
        """
        usable = np.ones(near.shape, bool)
        for name, own in homes.keys.items():
            usable &= own[rows, None] != self._keys[name][near]
        usable[:, :chosen] = True
        turn, one_sided = np.where(usable, OTHER, UNUSABLE), np.zeros(len(rows), bool)
        for name, own in homes.figures.items():
            more = self.sales.batch.numbers[name][near] - own[rows, None]
            sides = np.array([more >= 0, more <= 0]) & usable
            found = sides.any(axis=2)
            turn[np.nonzero(found)[1], sides.argmax(axis=2)[found]] = BRACKETS
            one_sided |= found[0] != found[1]
        turn[:, :chosen] = CHOSEN
        taken = np.argsort(turn.astype(np.int8), axis=1, kind="stable")[:, : max(count, chosen)]
        # Back to the shortlist's order, with any that are unusable last.
        width = near.shape[1]
        taken = np.sort(np.where(np.take_along_axis(usable, taken, 1), taken, width), axis=1)
        return np.where(taken < width, np.take_along_axis(near, taken % width, 1), -1), one_sided


class SaleTree:
    """Proposes, for many homes at once, the `offered` sales whose points lie nearest."""

    def __init__(self, offered: Integers, points: Floats) -> None:
        from scipy.spatial import KDTree  # slow to import, and one home does without it

        known = pl.DataFrame(np.where(np.isfinite(points), points, np.nan), nan_to_null=True)
        self._middle = np.nan_to_num(known.median().to_numpy()[0].astype(float))
        spreads = np.nan_to_num(known.std().to_numpy()[0].astype(float))
        self._axes = np.argsort(-spreads, kind="stable")[:MAX_AXES]
        self.offered, self._tree = offered, KDTree(self._filled(points), leafsize=32)

    def near(self, points: Floats, width: int) -> Integers:
        """Return up to `width` sales for each point, in the file's order, which breaks ties."""
        found: Any = self._tree.query(self._filled(points), min(width, self._tree.n), SLACK, p=1)[1]
        near: Integers = self.offered[np.sort(found.reshape(len(points), -1), axis=1)]
        return near

    def _filled(self, points: Floats) -> Floats:
        return np.where(np.isfinite(points), points, self._middle)[:, self._axes]


def _gathered(positions: dict[Attribute, Position], at: Integers) -> dict[Attribute, Position]:
    return {name: tuple(axis[at] for axis in axes) for name, axes in positions.items()}
