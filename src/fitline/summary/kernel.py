"""The one pass over dense columns: sums and cross-products about a nearby origin."""

from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Tensor
from fitline.features.block import Block
from fitline.summary.devices import beside, namespace, to_host, widened

CACHE_CELLS = 2**17  # a chunk is read several times, so it must stay in the cache
DEVICE_CELLS = 2**27
FEWEST_ROWS = 2048  # fewer would spend the time on adding up p × p products
PILOT_ROWS = 256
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
    with np.errstate(all="ignore"):
        first = _about(block, _pilot(block))
        # An origin far from the mean, as uneven weights can leave it, cancels digits.
        if (first.weight * first.offset**2 > 8 * first.cross.diagonal()).any():
            return _about(block, first.origin + first.offset)
    return first


def chunks(block: Block, arrays: int = 1) -> list[slice]:
    """Runs of rows so short that this many working arrays of their size stay in the cache."""
    width = block.x.shape[1]
    on_host = isinstance(block.x, np.ndarray) and not block.device
    cells = (CACHE_CELLS if on_host else DEVICE_CELLS) // arrays
    size = max(cells // (width + 2), FEWEST_ROWS // arrays)
    size -= size % _fold(width)
    return [slice(start, start + size) for start in range(0, len(block), size)]


def _fold(width: int) -> int:
    """How many rows to lay side by side."""
    return max(LANE // max(width, 1), 1)


def _pilot(block: Block) -> Floats:
    """A guess at the means: exact for a constant, and zero where shifting would gain nothing."""
    step = max(len(block) // PILOT_ROWS, 1)
    rows = np.column_stack([to_host(block.x[::step]), to_host(block.y[::step])])
    start = rows[0].copy()
    rows -= start
    share = np.full(len(rows), 1 / len(rows))
    offset = share @ rows
    origin: Floats = start + offset
    if (origin**2 <= 4 * (share @ rows**2 - offset**2))[:-1].all():
        origin[:-1] = 0
    return origin


def _about(block: Block, origin: Floats) -> Scatter:
    width = len(origin) - 1
    fold = _fold(width)
    xx = side = lows = highs = None
    ends: list[Tensor] = []
    for rows in chunks(block):
        x, y = widened(block.x[rows], block.device), widened(block.y[rows], block.device)
        xp = namespace(x)
        x, low, high = _shifted(x, origin[:-1], fold)
        lows = low if lows is None else xp.minimum(lows, low)
        highs = high if highs is None else xp.maximum(highs, high)
        ends += [xp.min(y), xp.max(y)]
        y, unit = y - float(origin[-1]), xp.ones_like(y)
        if block.weights is not None:
            unit = xp.sqrt(widened(block.weights[rows], block.device))
            x, y = x * unit[:, None], y * unit
        pair = xp.stack([y, unit])
        edge = xp.concat([pair @ x, xp.vecdot(pair[:, None], pair[None])], axis=1)
        if xx is None:
            xx, side = x.T @ x, edge
        else:
            xx += x.T @ x
            side += edge
    side, ys = to_host(side), to_host(xp.stack(ends))
    weight, cross = float(side[1, -1]), np.empty((width + 1, width + 1))
    cross[:-1, :-1] = to_host(xx)
    cross[-1] = cross[:, -1] = side[0, :-1]
    offset = side[1, :-1] / weight
    cross -= weight * np.outer(offset, offset)
    low, high = np.append(to_host(lows), ys.min()), np.append(to_host(highs), ys.max())
    return Scatter(weight, origin, offset, cross, low, high)


def _shifted(x: Tensor, origin: Floats, fold: int) -> tuple[Tensor, Tensor, Tensor]:
    """`x` less `origin`, and its own smallest and largest values."""
    xp, width = namespace(x), len(origin)
    by_column = isinstance(x, np.ndarray) and x.strides[0] < x.strides[1]
    if by_column or not width:
        fold = 1
    while len(x) % fold:
        fold -= 1
    lanes = xp.reshape(x, (len(x) // fold, fold * width))
    low = xp.min(xp.reshape(xp.min(lanes, axis=0), (fold, width)), axis=0)
    high = xp.max(xp.reshape(xp.max(lanes, axis=0), (fold, width)), axis=0)
    if origin.any():
        x = xp.reshape(lanes - beside(np.tile(origin, fold), x), x.shape)
    return x, low, high
