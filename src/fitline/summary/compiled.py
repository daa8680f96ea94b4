"""The kernel's inner loop for narrow arrays, where BLAS spends more time packing than multiplying.

Numba takes half a second to load, so `kernel.Compiler` decides when this module is imported.
"""

from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numpy as np

from fitline.arrays import Floats, Tensor

F = TypeVar("F", bound=Callable[..., object])
RUN = 256  # rows at a time, laid out by column in the processor's cache


def _compiled(*freedoms: str, signatures: object = None) -> Callable[[F], F]:
    return cast(
        Callable[[F], F], numba.njit(signatures, nogil=True, cache=True, fastmath={*freedoms})
    )


def _any_layout(dtype: object, dimensions: int) -> object:
    """One compilation then serves every order and stride, where each would cost seconds."""
    return numba.types.Array(dtype, dimensions, "A", readonly=True)


@_compiled("nnan", "nsz")  # a NaN spoils the ends, but still shows in the products
def _lay_out(rows: Tensor, origin: Floats, run: Floats, low: Floats, high: Floats) -> None:
    """Shift `rows` into the columns of `run`, four at a time, and note their ends."""
    last = len(rows) - 1
    for step in range(last // 4 + 1):
        r = 4 * step
        r1, r2, r3 = min(r + 1, last), min(r + 2, last), min(r + 3, last)
        first, second, third, fourth = rows[r], rows[r1], rows[r2], rows[r3]
        for j in range(len(origin)):
            a, b, c, d, shift = first[j], second[j], third[j], fourth[j], origin[j]
            low[j] = min(low[j], min(min(a, b), min(c, d)))
            high[j] = max(high[j], max(max(a, b), max(c, d)))
            run[j, r], run[j, r + 1] = a - shift, b - shift
            run[j, r + 2], run[j, r + 3] = c - shift, d - shift


@_compiled("reassoc", "contract")  # lets the sums use vectors
def _add_tile(run: Floats, size: int, i: int, j: int, products: Floats) -> None:
    """Two columns against four: as many sums as the processor's registers hold."""
    s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = 0.0
    first, second = run[i], run[i + 1]
    c0, c1, c2, c3 = run[j], run[j + 1], run[j + 2], run[j + 3]
    for row in range(size):
        s, t, a, b, c, d = first[row], second[row], c0[row], c1[row], c2[row], c3[row]
        s0, s1, s2, s3 = s0 + s * a, s1 + s * b, s2 + s * c, s3 + s * d
        t0, t1, t2, t3 = t0 + t * a, t1 + t * b, t2 + t * c, t3 + t * d
    for place, (s, t) in enumerate(((s0, t0), (s1, t1), (s2, t2), (s3, t3))):
        products[i, j + place] += s
        products[i + 1, j + place] += t


@_compiled(
    signatures=[
        (
            _any_layout(dtype, 2),
            _any_layout(numba.float64, 2),
            _any_layout(numba.float64, 1),
            numba.float64[::1],
        )
        for dtype in (numba.float64, numba.float32)
    ]
)
def sums(x: Tensor, y: Tensor, weights: Floats, origin: Floats) -> tuple[Floats, Floats, Floats]:
    """As `kernel.sums`, for a `y` of one column, and empty `weights` if there are none."""
    count, width = x.shape
    padded = (width + 5) // 4 * 4
    run = np.zeros((padded, RUN + 8))  # the 8 keeps its rows out of each other's cache lines
    products = np.zeros((padded, padded))
    low, high = np.full(width + 1, np.inf), np.full(width + 1, -np.inf)
    unit = run[width + 1]
    unit.fill(1)
    for start in range(0, count, RUN):
        size = min(RUN, count - start)
        _lay_out(x[start : start + size], origin[:width], run, low, high)
        _lay_out(y[start : start + size], origin[width:], run[width:], low[width:], high[width:])
        if len(weights):
            part = weights[start : start + size]
            for row in range(size):
                unit[row] = np.sqrt(part[row])
            for j in range(width + 1):
                column = run[j]
                for row in range(size):
                    column[row] *= unit[row]
        for i in range(0, width + 2, 2):
            for j in range(0, i + 2, 4):
                _add_tile(run, size, i, j, products)
    for i in range(width + 2):
        for j in range(i):
            products[j, i] = products[i, j]
    return products[: width + 2, : width + 2], low, high
