"""Coefficients against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from exact import exact_fit, hard_cases, parameters
from hypothesis import given
from hypothesis import strategies as st

import fitline

CASES = hard_cases()


@pytest.mark.parametrize("name", CASES)
def test_hard_cases_keep_every_digit(name):
    x, y, weights = CASES[name]
    expected = exact_fit(x.tolist(), y.tolist(), weights)
    np.testing.assert_allclose(parameters(fitline.fit(x, y, weights=weights)), expected, rtol=1e-13)


@pytest.mark.parametrize("name", CASES)
def test_hard_cases_keep_their_digits_across_blocks_and_threads(name):
    """Repeating every row changes no coefficient."""
    x, y, weights = CASES[name]
    expected = exact_fit(x.tolist(), y.tolist(), weights)
    x, y, weights = (a if a is None else np.repeat(a, 3000, axis=0) for a in (x, y, weights))
    model = fitline.fit(x, y, weights=weights)
    np.testing.assert_allclose(model.coef, expected[1:], rtol=1e-12)
    assert model.intercept == pytest.approx(expected[0], rel=1e-11)


def test_poly_fits_the_exact_powers_at_degree_ten():
    rng = np.random.default_rng(0)
    x = rng.uniform(-9, -3, 80)
    y = np.sin(x) + rng.normal(size=80) / 300
    expected = exact_fit([[Fraction(v) ** k for k in range(1, 11)] for v in x], y)
    model = fitline.fit({"x": x, "y": y}, formula="y ~ poly(x, 10)")
    np.testing.assert_allclose(parameters(model), expected, rtol=1e-12)


@given(seed=st.integers(0, 2**32), offset=st.floats(-1e9, 1e9), scale=st.integers(-12, 12))
def test_any_offset_and_unit_keeps_the_digits(seed, offset, scale):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(25, 2)) * [1, 10.0**scale] + [offset, 0], rng.normal(size=25)
    np.testing.assert_allclose(parameters(fitline.fit(x, y)), exact_fit(x, y), rtol=1e-12)


def test_a_near_perfect_fit_keeps_its_standard_errors():
    x = np.arange(3000.0)
    noise = np.tile([1, -1, -1, 1], 750) * 2.0**-30  # orthogonal to the intercept and to x
    model = fitline.fit(x, 2 * x + noise)
    assert model.noise.sigma == pytest.approx(2.0**-30 * np.sqrt(3000 / 2998), rel=1e-9)


def test_a_sum_of_large_columns_is_aliased_though_rounding_hides_it():
    rng = np.random.default_rng(0)
    start, length = 1.8e9 + rng.uniform(0, 1e4, 200), rng.uniform(0, 50, 200)
    model = fitline.fit(np.c_[start, start + length, length], length + rng.normal(size=200))
    assert model.to_dict()["aliased"] == {"x3": ["x1", "x2"]}
