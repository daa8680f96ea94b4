"""A rough value for each sale, against which its price can be judged.

It is an additive model of the log price, with Huber's loss: a line for each number, and a shrunken
effect for each level, band of a number and cell of the map. It is the same whichever model the
sales are screened for, so no model picks the sales that judge it.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.design.block import levels_of
from fitline.io.batch import Batch, Column
from fitline.vocabulary import named_coordinates

ROUNDS = 6  # of backfitting; a rough value needs no more
BANDS = 16  # of a number, at most; each has an effect beside its line
ROWS_PER_BAND = 30  # so that one wrong price cannot move its band
HUBER = 1.5  # in standard deviations
LEVEL_PRIOR = 1.0  # rows' worth of belief that a level has no effect
LINE_PRIOR = 0.1  # just enough to solve for columns that repeat each other
MAD_TO_SD = 1.4826  # for normal errors


def _line(known: Floats) -> Callable[[Floats], Floats]:
    """Return what standardises a number, on a log scale if it is never negative. A gap gives 0."""
    low, high = known.min(), known.max()
    shift = 0.0 if low else np.median(known[known > 0])

    def straight(values: Floats) -> Floats:
        values = values.clip(low, high)
        return values if low < 0 else np.log(values + shift)

    mean, sd = straight(known).mean(), straight(known).std() or 1
    return lambda values: np.nan_to_num((straight(values) - mean) / sd)


class PlausibleValues:
    """`spread` is the robust standard deviation of log prices around the values."""

    def __init__(self, columns: Sequence[Column], sales: Batch, y: Floats, weights: Floats) -> None:
        names = [column.name for column in columns]
        known = {n: v[np.isfinite(v)] for n, v in sales.numbers.items() if n in names}
        known = {name: values for name, values in known.items() if len(np.unique(values)) > 1}
        bands = min(BANDS, max(sales.size // ROWS_PER_BAND, 1))
        shares = np.arange(1, bands) / bands
        self._lines = {name: _line(values) for name, values in known.items()}
        self._edges = {name: np.quantile(values, shares) for name, values in known.items()}
        self._keys = {
            name: {key: code for code, key in enumerate(levels_of(sales, name).keys)}
            for name in sales.levels
            if name in names
        }
        self._map = named_coordinates(known)
        self._fit(sales, y, weights)

    def log_values(self, sales: Batch) -> Floats:
        total = self._x(sales) @ self._coef
        for effects, (codes, _size) in zip(self._effects, self._groups(sales), strict=True):
            total += effects[codes]
        return total

    def _fit(self, sales: Batch, y: Floats, weights: Floats) -> None:
        """Backfitting, with the robust weights renewed each round."""
        x, groups = self._x(sales), list(self._groups(sales))
        prior = np.diag([0.0] + [LINE_PRIOR] * len(self._lines))
        self._coef = np.zeros(x.shape[1])
        self._coef[0] = np.quantile(y, 0.5, weights=weights, method="inverted_cdf")
        self._effects = [np.zeros(size) for _codes, size in groups]
        residuals = y - self._coef[0]
        for _round in range(ROUNDS):
            w = weights / np.maximum(np.abs(residuals) / (HUBER * robust_spread(residuals) or 1), 1)
            residuals += x @ self._coef
            self._coef = np.linalg.solve((x.T * w) @ x + prior, x.T @ (w * residuals))
            residuals -= x @ self._coef
            for effects, (codes, size) in zip(self._effects, groups, strict=True):
                residuals += effects[codes]
                totals = np.bincount(codes, w, size) + LEVEL_PRIOR
                effects[:] = np.bincount(codes, w * residuals, size) / totals
                residuals -= effects[codes]
        self.spread = robust_spread(residuals)

    def _x(self, sales: Batch) -> Floats:
        lines = [line(sales.numbers[name]) for name, line in self._lines.items()]
        return np.array([np.ones(sales.size), *lines]).T

    def _groups(self, sales: Batch) -> Iterator[tuple[Integers, int]]:
        """Each way of grouping the rows: their codes, and how many codes there are."""
        for name, index in self._keys.items():
            codes, keys, _labels = levels_of(sales, name)
            unseen = len(index)
            yield np.array([index.get(key, unseen) for key in keys], int)[codes], unseen + 1
        bands = {}
        for name, edges in self._edges.items():
            values = sales.numbers[name]
            bands[name] = np.where(np.isnan(values), BANDS, np.searchsorted(edges, values))
            yield bands[name], BANDS + 1
        if self._map:
            yield bands[self._map[0]] * (BANDS + 1) + bands[self._map[1]], (BANDS + 1) ** 2


def robust_spread(residuals: Floats) -> float:
    """Return the standard deviation that the median size of these residuals implies."""
    return MAD_TO_SD * float(np.median(np.abs(residuals)))
