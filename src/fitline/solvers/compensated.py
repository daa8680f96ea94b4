"""Products to about twice float64's digits, from ordinary BLAS calls on any device.

A value is cut into slices so short that their products, and the sums of those, are exact
(Ozaki, Ogita, Oishi and Rump's error-free transformation). Results are pairs: high + low.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Tensor


class HighLow(NamedTuple):
    """A value as the sum of two floats, of which `low` holds what `high` rounded away."""

    high: Tensor
    low: Tensor

    def __add__(self, other: "HighLow") -> "HighLow":  # type: ignore[override]
        high, error = two_sum(self.high, other.high)
        return HighLow(high, error + (self.low + other.low))


def two_sum(a: Tensor, b: Tensor) -> HighLow:
    total = a + b
    part = total - a
    return HighLow(total, (a - (total - part)) + (b - part))


def two_product(a: Tensor, b: Tensor) -> HighLow:
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    error = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    return HighLow(product, error)


def ceiling(values: Floats | float) -> Floats:
    """The power of two just above each magnitude."""
    powers: Floats = np.ldexp(1.0, np.frexp(values)[1])
    return powers


def slice_bits(length: int) -> int:
    """How long slices may be for a sum of `length` products of two of them to be exact."""
    return (52 - length.bit_length()) // 2


def slices(values: Tensor, bound: Tensor, bits: int) -> tuple[Tensor, Tensor, Tensor]:
    """Three parts that add up to `values`: two of `bits` bits below `bound`, and the rest."""
    shift = bound * (0.75 * 2.0 ** (53 - bits))
    first = values + shift
    first -= shift
    rest, shift = values - first, shift * 2.0**-bits
    second = rest + shift
    second -= shift
    rest -= second
    return first, second, rest


def product(matrix: Iterable[Tensor], vector: Iterable[Tensor]) -> HighLow:
    """A sliced matrix times a sliced vector."""
    (m0, m1, m2), (v0, v1, v2) = matrix, vector
    rest = m0 @ v2 + m1 @ (v1 + v2) + m2 @ (v0 + v1 + v2)  # too small for its rounding to matter
    return two_sum(m0 @ v0, m0 @ v1) + HighLow(m1 @ v0, 0.0) + HighLow(rest, 0.0)


def _halves(value: Tensor) -> tuple[Tensor, Tensor]:
    scaled = value * (2.0**27 + 1)
    high = scaled - (scaled - value)
    return high, value - high
