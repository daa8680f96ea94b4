"""The one pass over dense columns: sums and cross-products about a nearby origin."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Tensor
from fitline.data.devices import beside, namespace, to_host, widened
from fitline.design.block import Block

CACHE_CELLS = 2**18  # a chunk is read several times, so it must stay in the cache
DEVICE_CELLS = 2**28
TALLEST = 4096  # wide chunks outgrow the cache, or the time goes on adding up p × p products
PILOT_ROWS = 64
LANE = 512  # reductions run fast only along rows of about this length
SMALL_CELLS = 2**18
NARROW = 24


class Scatter(NamedTuple):
    """Of the dense columns and, last, the target."""

    weight: float
    origin: Floats
    offset: Floats  # the mean, less the origin
    cross: Floats  # centred on the mean
    low: Floats
    high: Floats


class Compiler:
    """Loads the compiled loop when it will pay: for a huge job, or a process's second large one."""

    WIDEST = 160
    LARGE_CELLS = 8_000_000
    HUGE_CELLS = 500_000_000
    large_jobs = 0
    sums: Any = None

    @classmethod
    def expect(cls, count: int, width: int) -> None:
        cells = count * (width + 1)
        if not cls.sums and width <= cls.WIDEST and cells >= cls.LARGE_CELLS:
            cls.large_jobs += 1
            if cls.large_jobs > 1 or cells >= cls.HUGE_CELLS:
                with suppress(RuntimeError, OSError):  # Numba cannot write its cache
                    from fitline.stats import compiled

                    cls.sums = compiled.load()

    @classmethod
    def try_sums(cls, block: Block, origin: Floats) -> tuple[Floats, Floats, Floats] | None:
        """Small blocks never take it, so that their last bits do not depend on what ran before."""
        x = block.x
        if not cls.sums or not _on_host(block) or not x.flags.aligned:
            return None
        if x.dtype not in ("f8", "f4") or x.shape[1] > cls.WIDEST or x.size < SMALL_CELLS:
            return None
        weights = np.empty(0) if block.weights is None else to_host(block.weights)
        products, low, high = cls.sums(x, to_host(block.y)[:, None], weights, origin)
        return (products, low, high) if np.isfinite(products.diagonal()).all() else None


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


def sums(block: Block, origin: Floats) -> tuple[Floats, Floats, Floats]:
    """The weighted products of [x − origin, y − origin, 1], and the ends of x and y."""
    chunk = _joined if _on_host(block) else _in_place
    first, *rest = chunks(block)
    products, low, high = chunk(block, first, origin)
    xp = namespace(products)
    for rows in rest:
        more = chunk(block, rows, origin)
        products += more[0]
        low, high = xp.minimum(low, more[1]), xp.maximum(high, more[2])
    return to_host(products), to_host(low), to_host(high)


def _joined(block: Block, rows: slice, origin: Floats) -> tuple[Floats, Floats, Floats]:
    """On the host: a shifted copy, made in pieces that fit the cache, and one product."""
    x, y = block.x[rows], block.y[rows]
    # NumPy is fast only along long runs: columns when they are few, and otherwise x's own order.
    by_row = len(origin) > NARROW and x.strides[0] > x.strides[1]
    table = np.empty((len(origin) + 1, len(y)), order="F" if by_row else "C")
    low = high = origin
    table[-2], table[-1] = y, 1
    for start in range(0, len(y), step := CACHE_CELLS // len(origin) + 1):
        part = table[:-1, start : start + step]
        part[:-1] = x[start : start + step].T
        ends = part.min(axis=1), part.max(axis=1)
        low, high = (np.minimum(low, ends[0]), np.maximum(high, ends[1])) if start else ends
        part -= origin[:, None]
    if block.weights is not None:
        table *= np.sqrt(block.weights[rows], dtype=np.float64)
    return np.vecdot(table[:, None], table) if len(table) < 7 else table @ table.T, low, high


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
    products, low, high = Compiler.try_sums(block, origin) or sums(block, origin)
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
