"""The one pass over dense columns: sums and cross-products about a nearby origin."""

from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Tensor
from fitline.data.devices import beside, namespace, to_host, widened
from fitline.design.block import Block

CACHE_CELLS = 2**18  # a chunk is read several times, so it must stay in the cache
DEVICE_CELLS = 2**28
TALLEST = 4096  # wide chunks outgrow the cache, or the time goes on adding up p × p products
PILOT_ROWS = 64
LANE = 512  # reductions run fast only along rows of about this length
PIECE_CELLS = 2**16  # copied and shifted at a time; fewer, and threads wait for the interpreter
FEW_COLUMNS = 9  # up to here, a dot product for each pair beats BLAS's matrix product
DOT_ROWS = 504  # so many rows of a few columns fit in the fastest cache
ROW_LANE = 4096
CACHE_LINE = 8  # values


class Scatter(NamedTuple):
    """Of the dense columns and, last, the target."""

    weight: float
    origin: Floats
    offset: Floats  # the mean, less the origin
    cross: Floats  # centred on the mean
    low: Floats
    high: Floats


def scatter(block: Block) -> Scatter:
    """Accumulate in float64 without copying the block. Gaps and infinities show in low and high."""
    with np.errstate(all="ignore"):
        first = _about(block, _pilot(block))
        # An origin far from the mean, as uneven weights can leave it, cancels digits.
        if (first.weight * first.offset**2 > 8 * first.cross.diagonal()).any():
            return _about(block, first.origin + first.offset)
    return first


def chunks(block: Block, arrays: int = 1) -> list[slice]:
    """Runs of rows so short that this many working arrays of their size stay in the cache."""
    width = block.x.shape[1]
    cells = (CACHE_CELLS if _on_host(block) else DEVICE_CELLS) // arrays
    size = max(cells // (width + 2), min(8 * width, TALLEST) // arrays)
    size -= size % _fold(width)
    return [slice(start, start + size) for start in range(0, len(block), size)]


def _host_sums(block: Block, origin: Floats) -> tuple[Floats, Floats, Floats]:
    """The weighted products of [x − origin, y − origin, 1], and the ends of x and y.

    Rows are copied into one reused table, shifted while they are in the cache, and multiplied.
    """
    x, y, width = block.x, block.y, len(origin) + 1
    # NumPy is fast only along long runs: columns when they are few, and otherwise x's own order.
    by_row = width > FEW_COLUMNS and abs(x.strides[0]) > abs(x.strides[1]) and x.size > PIECE_CELLS
    table = (_ByRow if by_row else _ByColumn)(origin, len(y))
    products = np.zeros((width, width))
    for start in range(0, len(y), table.height):
        stop = min(start + table.height, len(y))
        for at in range(start, stop, table.step):
            rows = slice(at, min(at + table.step, stop))
            table.put(at - start, x[rows], y[rows])
        filled = table.values[: stop - start]
        if block.weights is not None:
            filled[:, width - 1] = 1
            filled *= np.sqrt(block.weights[start:stop], dtype=np.float64)[:, None]
        products += _products(filled)[:width, :width]
    return products, *table.ends()


class _ByColumn:
    """Room for some rows of [x − origin, y − origin, 1], and the ends of all that were put in."""

    def __init__(self, origin: Floats, count: int) -> None:
        width = len(origin) + 1
        self.step = self.height = _heights(width, DOT_ROWS if width <= FEW_COLUMNS else 24)[1]
        self.values = _aligned(width, min(self.height, count)).T
        self.values[:, -1] = 1
        self._origin = origin
        self._low: list[Floats] = []
        self._high: list[Floats] = []

    def put(self, at: int, x: Floats, y: Floats) -> None:
        part = self.values[at : at + len(y), :-1]
        part[:, :-1], part[:, -1] = x, y
        self._low.append(part.min(axis=0))
        self._high.append(part.max(axis=0))
        part -= self._origin

    def ends(self) -> tuple[Floats, Floats]:
        return reduce(np.minimum, self._low), reduce(np.maximum, self._high)


class _ByRow:
    """The same, stored a row at a time, and worked on in lanes of several rows side by side."""

    def __init__(self, origin: Floats, count: int) -> None:
        self._ones = len(origin)
        width = -(-(self._ones + 1) // 4) * 4  # BLAS takes columns in fours
        self._fold = max(ROW_LANE // width // 2 * 2, 2)
        self.step, self.height = _heights(width, self._fold)
        self.values = _aligned(min(self.height, count + self._fold), width)
        self.values[:, self._ones :] = 1
        self._lanes = _aligned(3, self._fold, width)
        self._lanes[0], self._lanes[1], self._lanes[2] = np.inf, -np.inf, 0
        self._lanes[2, :, : self._ones] = origin
        self._low, self._high, self._origin = self._lanes.reshape(3, -1)

    def put(self, at: int, x: Floats, y: Floats) -> None:
        count = len(y)
        part = self.values[at : at + count + -count % self._fold]
        target = part[:count, : self._ones - 1]
        if x.dtype == target.dtype and x.strides[1] == x.itemsize:
            whole_row = f"V{x.shape[1] * x.itemsize}"  # short rows copy far faster as one item
            target, x = target.view(whole_row), x.view(whole_row)
        target[:], part[:count, self._ones - 1] = x, y
        part[count:] = part[0]  # completes the last lane without moving an end
        lanes = part.reshape(-1, len(self._origin))
        np.minimum(self._low, lanes.min(axis=0), out=self._low)
        np.maximum(self._high, lanes.max(axis=0), out=self._high)
        lanes -= self._origin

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


def _products(table: Floats) -> Floats:
    """tableᵀ·table. NumPy's `@` and `vecdot` block other threads when their result is small."""
    count, width = table.shape
    if width > FEW_COLUMNS:
        return np.dot(table.T, table) if table.flags.forc else table.T @ table
    runs = table.T.reshape(width, -1, count if count % DOT_ROWS else DOT_ROWS).swapaxes(0, 1)
    return np.vecdot(runs[:, :, None], runs[:, None]).sum(axis=0)  # type: ignore[no-any-return]


def _device_sums(block: Block, origin: Floats) -> tuple[Floats, Floats, Floats]:
    """As `_host_sums`."""
    first, *rest = chunks(block)
    products, low, high = _in_place(block, first, origin)
    xp = namespace(products)
    for rows in rest:
        more = _in_place(block, rows, origin)
        products += more[0]
        low, high = xp.minimum(low, more[1]), xp.maximum(high, more[2])
    return to_host(products), to_host(low), to_host(high)


def _in_place(block: Block, rows: slice, origin: Floats) -> tuple[Tensor, Tensor, Tensor]:
    """On a device, where each reading of x counts: x is copied only to shift or weight it."""
    x, y = widened(block.x[rows], block.device), widened(block.y[rows], block.device)
    xp = namespace(x)
    x, low, high = _shifted(x, origin[:-1])
    low, high = xp.concat([low, y.min()[None]]), xp.concat([high, y.max()[None]])
    y, unit = y - float(origin[-1]), xp.ones_like(y)
    if block.weights is not None:
        unit = xp.sqrt(widened(block.weights[rows], block.device))
        x, y = x * unit[:, None], y * unit
    edge = xp.stack([y @ x, unit @ x])
    corner = xp.stack([y @ y, y @ unit, y @ unit, unit @ unit]).reshape((2, 2))
    return (
        xp.concat([xp.concat([x.T @ x, edge.T], axis=1), xp.concat([edge, corner], axis=1)]),
        low,
        high,
    )


def _about(block: Block, origin: Floats) -> Scatter:
    products, low, high = (_host_sums if _on_host(block) else _device_sums)(block, origin)
    weight, total = float(products[-1, -1]), products[-1, :-1]
    offset = total / weight
    cross = np.multiply.outer(offset * -weight, offset)
    cross += products[:-1, :-1]
    return Scatter(weight, origin, offset, cross, low, high)


def _pilot(block: Block) -> Floats:
    """Guessed means: exact for a constant, and on a device zero if that is near enough."""
    step = max(len(block) // PILOT_ROWS, 1)
    rows = np.concatenate([to_host(block.x[::step]), to_host(block.y[::step])[:, None]], axis=1)
    start = rows[0].copy()
    rows -= start
    offset = rows.sum(axis=0) / len(rows)
    origin: Floats = start + offset
    if not _on_host(block) and (origin**2 <= 4 * rows.var(axis=0))[:-1].all():
        origin[:-1] = 0
    return origin


def _on_host(block: Block) -> bool:
    return isinstance(block.x, np.ndarray) and not block.device


def _fold(width: int) -> int:
    """How many rows to lay side by side."""
    return max(LANE // max(width, 1), 1)


def _shifted(x: Tensor, origin: Floats) -> tuple[Tensor, Tensor, Tensor]:
    """`x` less `origin`, and its own smallest and largest values."""
    xp, width = namespace(x), len(origin)
    fold = _fold(width) if width else 1
    while len(x) % fold:
        fold -= 1
    lanes = x.reshape((len(x) // fold, fold * width))
    low, high = xp.min(lanes, axis=0), xp.max(lanes, axis=0)
    if fold > 1:
        low, high = (
            xp.min(low.reshape((fold, width)), axis=0),
            xp.max(high.reshape((fold, width)), axis=0),
        )
    if origin.any():
        x = (lanes - beside(np.tile(origin, fold), x)).reshape(x.shape)
    return x, low, high
