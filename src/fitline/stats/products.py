"""The kernel's loop on the host. Rows are shifted into one reused table, which BLAS multiplies."""

from abc import ABC, abstractmethod
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from fitline.arrays import Floats, Tensor
from fitline.design.block import Block

PIECE_CELLS = 2**18  # shifted at a time; more leave the cache, and fewer keep threads waiting
SMALL_CELLS = 2**16  # so few stay in a core's own cache, however they are laid out
TALLEST = 4096  # wide tables outgrow the cache, or the time goes on adding up p × p products
NARROW = 10  # up to this many columns, BLAS's matrix product spends its time on packing them
LANE = 2048  # values in the rows that are laid side by side
CACHE_LINE = 8  # values


def host_sums(block: Block, origin: Floats) -> tuple[Floats, Floats, Floats]:
    """The weighted products of [x − origin, y − origin, 1], and the ends of x and y."""
    x, y, ones = block.x, block.y, len(origin)
    # NumPy is fast only along long runs: columns when they are few, and otherwise x's own order.
    by_row = ones >= NARROW and _is_by_row(x) and x.size > SMALL_CELLS
    table = (_ByRow if by_row else _ByColumn)(origin, len(y))
    values = table.values
    products: Any = 0
    for start in range(0, len(y), len(values)):
        rows, count = slice(start, start + len(values)), len(y) - start
        table.fill(x[rows], y[rows])
        if block.weights is not None:
            values[:, ones:] = 1
            values[:count] *= np.sqrt(block.weights[rows], dtype=np.float64)[:, None]
        values[count:] = 0
        products += _products(values)
    return products[: ones + 1, : ones + 1], *table.ends()


class _Table(ABC):
    """Room for some rows of [x − origin, y − origin, 1], and the ends of all that it has held."""

    def __init__(self, values: Floats, origin: Floats) -> None:
        self.values, self.origin = values, origin
        values[:, len(origin) :] = 1
        self._lows: list[Floats] = []
        self._highs: list[Floats] = []

    @abstractmethod
    def fill(self, x: Tensor, y: Tensor) -> None:
        """Shift these rows into the top of the table."""

    def ends(self) -> tuple[Floats, Floats]:
        return reduce(np.minimum, self._lows), reduce(np.maximum, self._highs)

    def _shift(self, part: Floats, origin: Floats) -> None:
        self._lows.append(np.minimum.reduce(part))
        self._highs.append(np.maximum.reduce(part))
        part -= origin


class _ByColumn(_Table):
    def __init__(self, origin: Floats, count: int) -> None:
        width = len(origin) + 1
        if count * width <= SMALL_CELLS:
            columns = np.empty((width, count))
        else:
            width = width if width <= NARROW else _padded(width)
            # Columns a power of two apart would evict each other, so their lines are odd in number.
            lines = -(-_height(count, width) // CACHE_LINE) | 1
            columns = _aligned(width, lines * CACHE_LINE)
        super().__init__(columns.T, origin)

    def fill(self, x: Tensor, y: Tensor) -> None:
        part = self.values[: len(y), : len(self.origin)]
        # Transposing reads the rows once for each column, so it takes few enough to stay cached.
        step = SMALL_CELLS // len(self.origin) + 1 if _is_by_row(x) else len(y)
        for start in range(0, len(y), step):
            part[start : start + step, :-1] = x[start : start + step]
        part[:, -1] = y
        self._shift(part, self.origin)


class _ByRow(_Table):
    """Stored a row at a time, and shifted in lanes of several rows side by side."""

    def __init__(self, origin: Floats, count: int) -> None:
        width = _padded(len(origin) + 1)
        self._fold = fold = max(LANE // width // 2 * 2, 2)  # even, so that lanes stay aligned
        self._step = (PIECE_CELLS // width // fold + 1) * fold
        self._origins = _aligned(fold, width)
        self._origins[:, : len(origin)], self._origins[:, len(origin) :] = origin, 0
        super().__init__(_aligned(-(-_height(count, width) // fold) * fold, width), origin)

    def fill(self, x: Tensor, y: Tensor) -> None:
        for start in range(0, len(y), self._step):
            count = min(self._step, len(y) - start)
            part = self.values[start : start + count + -count % self._fold]
            _copy_rows(part[:count, : x.shape[1]], x[start : start + count])
            part[:count, x.shape[1]] = y[start : start + count]
            part[count:] = part[0]  # completes the last lane without moving an end
            self._shift(part.reshape(-1, self._origins.size), self._origins.ravel())

    def ends(self) -> tuple[Floats, Floats]:
        low, high = (end.reshape(self._fold, -1)[:, : len(self.origin)] for end in super().ends())
        return low.min(axis=0), high.max(axis=0)


def _is_by_row(x: Tensor) -> bool:
    return bool(abs(x.strides[0]) > abs(x.strides[1]))


def _padded(width: int) -> int:
    """BLAS takes columns in fours."""
    return width + -width % 4


def _height(count: int, width: int) -> int:
    """How many of `count` rows to multiply at a time, so that the last table is nearly full."""
    tallest = max(PIECE_CELLS // width, min(8 * width, TALLEST))
    return -(-count // -(-count // tallest))


def _aligned(*shape: int) -> Floats:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    spare = np.empty(prod(shape) + CACHE_LINE)
    start = -spare.ctypes.data // spare.itemsize % CACHE_LINE
    return spare[start : start - CACHE_LINE].reshape(shape)


def _copy_rows(target: Floats, x: Tensor) -> None:
    if x.dtype == target.dtype and x.strides[1] == x.itemsize:
        whole_row = f"V{x.shape[1] * x.itemsize}"  # short rows copy far faster as one item
        target, x = target.view(whole_row), x.view(whole_row)
    target[:] = x


def _products(table: Floats) -> Floats:
    """tableᵀ·table, by `dot`: NumPy's `@` blocks other threads when its result is small."""
    width, columns = table.shape[1], table.T
    if width > NARROW or table.size <= SMALL_CELLS // 8:
        return np.dot(columns, table)  # type: ignore[no-any-return]
    products = np.empty((width, width))
    for j in range(width):
        products[j, j:] = products[j:, j] = np.dot(columns[j:], columns[j])
    return products
