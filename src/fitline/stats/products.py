"""The kernel's loop on the host. Rows are shifted into one reused table, which BLAS multiplies."""

from functools import reduce
from math import prod
from typing import Any

import numpy as np

from fitline.arrays import Floats, Tensor
from fitline.design.block import Block

PIECE_CELLS = 2**16  # shifted at a time; more leave the cache, and fewer keep threads waiting
TALLEST = 4096  # wide tables outgrow the cache, or the time goes on adding up p × p products
FEW_COLUMNS = 7  # up to here, a dot product for each pair beats BLAS's matrix product
DOT_ROWS = 504  # few columns of this length fit the fastest cache; at 512 they evict each other
NARROW = 10  # up to here, a table is stored by column
LANE = 2048  # values in the rows that are laid side by side
CACHE_LINE = 8  # values


def host_sums(block: Block, origin: Floats) -> tuple[Floats, Floats, Floats]:
    """The weighted products of [x − origin, y − origin, 1], and the ends of x and y."""
    x, y, ones = block.x, block.y, len(origin)
    # NumPy is fast only along long runs: columns when they are few, and otherwise x's own order.
    by_row = ones > NARROW and abs(x.strides[0]) > abs(x.strides[1]) and x.size > PIECE_CELLS
    table = (_ByRow if by_row else _ByColumn)(origin, len(y))
    products: Any = 0
    for start in range(0, len(y), len(table.values)):
        rows = slice(start, start + len(table.values))
        table.fill(x[rows], y[rows])
        filled = table.values[: len(y) - start]
        if block.weights is not None:
            filled[:, ones] = 1
            filled *= np.sqrt(block.weights[rows], dtype=np.float64)[:, None]
        products += _products(filled)
    return products[: ones + 1, : ones + 1], *table.ends()


class _ByColumn:
    """Room for some rows of [x − origin, y − origin, 1], and the ends of all that it has held."""

    def __init__(self, origin: Floats, count: int) -> None:
        width = len(origin) + 1
        multiple = DOT_ROWS if width <= FEW_COLUMNS else 3 * CACHE_LINE
        height = _heights(width, multiple)[1]
        self.values = (_aligned(width, height) if count > height else np.empty((width, count))).T
        self.values[:, -1] = 1
        self._origin = origin
        self._low: list[Floats] = []
        self._high: list[Floats] = []

    def fill(self, x: Tensor, y: Tensor) -> None:
        part = self.values[: len(y), :-1]
        part[:, :-1], part[:, -1] = x, y
        self._low.append(np.minimum.reduce(part))
        self._high.append(np.maximum.reduce(part))
        part -= self._origin

    def ends(self) -> tuple[Floats, Floats]:
        return reduce(np.minimum, self._low), reduce(np.maximum, self._high)


class _ByRow:
    """The same, stored a row at a time, and worked on in lanes of several rows side by side."""

    def __init__(self, origin: Floats, count: int) -> None:
        self._ones = ones = len(origin)
        width = (ones + 4) // 4 * 4  # BLAS takes columns in fours
        self._fold = fold = max(LANE // width // 2 * 2, 2)
        self._step, height = _heights(width, fold)
        self.values = _aligned(min(height, count + -count % fold), width)
        self.values[:, ones:] = 1
        self._lanes = lanes = _aligned(3, fold, width)
        lanes[0], lanes[1], lanes[2, :, :ones], lanes[2, :, ones:] = np.inf, -np.inf, origin, 0

    def fill(self, x: Tensor, y: Tensor) -> None:
        low, high, origin = self._lanes.reshape(3, -1)
        for start in range(0, len(y), self._step):
            count = min(self._step, len(y) - start)
            part = self.values[start : start + count + -count % self._fold]
            _copy_rows(part[:count, : self._ones - 1], x[start : start + count])
            part[:count, self._ones - 1] = y[start : start + count]
            part[count:] = part[0]  # completes the last lane without moving an end
            lanes = part.reshape(-1, len(origin))
            np.minimum(low, np.minimum.reduce(lanes), out=low)
            np.maximum(high, np.maximum.reduce(lanes), out=high)
            lanes -= origin

    def ends(self) -> tuple[Floats, Floats]:
        low, high, _origin = self._lanes[..., : self._ones]
        return low.min(axis=0), high.max(axis=0)


def _heights(width: int, multiple: int) -> tuple[int, int]:
    """How many rows to shift at a time, and how many to multiply."""
    step = max(PIECE_CELLS // width // multiple, 1) * multiple
    return step, max(min(8 * width, TALLEST) // step, 1) * step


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
    """tableᵀ·table. NumPy's `@` and `vecdot` block other threads when their result is small."""
    count, width = table.shape
    if width > FEW_COLUMNS:
        return np.dot(table.T, table) if table.flags.forc else table.T @ table  # dot would copy
    runs = table.T.reshape(width, -1, count if count % DOT_ROWS else DOT_ROWS).swapaxes(0, 1)
    return np.vecdot(runs[:, :, None], runs[:, None]).sum(axis=0)  # type: ignore[no-any-return]
