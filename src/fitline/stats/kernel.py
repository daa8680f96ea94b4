"""The one pass over dense columns: sums and cross-products about a nearby origin."""

from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Tensor
from fitline.data.devices import beside, namespace, to_host, widened
from fitline.design.block import Block
from fitline.stats.products import TALLEST, host_sums

CACHE_CELLS = 2**18  # a chunk is read several times, so it must stay in the cache
DEVICE_CELLS = 2**28
PILOT_ROWS = 64
SHORTEST_RUN = 256  # NumPy copies runs that are shorter than its buffer before it works on them
LANE = 512  # reductions run fast only along rows of about this length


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
    with np.errstate(all="ignore"):  # also restores the buffer's size
        np.setbufsize(SHORTEST_RUN)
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


def _device_sums(block: Block, origin: Floats) -> tuple[Floats, Floats, Floats]:
    """As `host_sums`."""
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
    products, low, high = (host_sums if _on_host(block) else _device_sums)(block, origin)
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
