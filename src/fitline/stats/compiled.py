"""The kernel's inner loop for narrow arrays, where BLAS spends more time packing than multiplying.

Numba takes half a second to load, so `kernel.Compiler` decides when this module is imported.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from fitline.arrays import Floats, Tensor

F = TypeVar("F", bound=Callable[..., object])
RUN = 256  # rows at a time, laid out by column in the processor's cache


def _compiled(*freedoms: str) -> Callable[[F], F]:
    return cast(Callable[[F], F], numba.njit(nogil=True, cache=True, fastmath={*freedoms}))


def _any_layout(dtype: object, dimensions: int) -> object:
    """One compilation then serves every order and stride, where each would cost seconds."""
    return numba.types.Array(dtype, dimensions, "A", readonly=True)


@_compiled("nnan", "nsz")  # a NaN spoils the ends, but still shows in the products
def _lay_out(rows: Tensor, origin: Floats, run: Floats, low: Floats, high: Floats) -> None:
    """Shift at least 8 `rows` into the columns of `run`, and note their ends."""
    for step in range(0, len(rows), 8):  # a cache line of each column at a time
        start = min(step, len(rows) - 8)  # the last 8 may overlap those before
        for j in range(len(origin)):
            least, most, shift = low[j], high[j], origin[j]
            for offset in range(8):
                row = np.uint64(start + offset)  # unsigned, so no test for counting from the end
                value = rows[row, j]
                least, most = min(least, value), max(most, value)
                run[j, row] = value - shift
            low[j], high[j] = least, most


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
    for index, (s, t) in enumerate(((s0, t0), (s1, t1), (s2, t2), (s3, t3))):
        products[i, j + index] += s
        products[i + 1, j + index] += t


@_compiled()
def sums(x: Tensor, y: Tensor, weights: Floats, origin: Floats) -> tuple[Floats, Floats, Floats]:
    """As `kernel.sums`, for a `y` of one column, 8 rows or more, and perhaps empty `weights`."""
    count, width = x.shape
    padded = (width + 5) // 4 * 4
    run = np.zeros((padded, RUN + 8))  # the 8 also keeps its rows from evicting each other
    products = np.zeros((padded, padded))
    low, high = np.full(width + 1, np.inf), np.full(width + 1, -np.inf)
    unit = run[width + 1]
    unit.fill(1)
    for start in range(0, count - 7, RUN):
        size = RUN if count - start >= RUN + 8 else count - start  # the last takes any few over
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
        for j in range(0, width + 2, 4):
            for i in range(j, width + 2, 2):
                _add_tile(run, size, i, j, products)
    for i in range(width + 2):
        for j in range(i):
            products[j, i] = products[i, j]
    return products[: width + 2, : width + 2], low, high


def load() -> Any:
    """`sums`, compiled or read from Numba's cache. A damaged cache is rebuilt."""
    try:
        return _for_each_type(sums)
    except Exception:  # unpickling a damaged file can raise anything
        for function in (_lay_out, _add_tile, sums):
            cast(Any, function).recompile()  # empties its cache
        return _for_each_type(sums)


def _for_each_type(function: Any) -> Any:
    double = numba.float64
    for dtype in (double, numba.float32):
        arrays = _any_layout(dtype, 2), _any_layout(double, 2), _any_layout(double, 1)
        function.compile((*arrays, double[::1]))
    function.disable_compile()
    return function
