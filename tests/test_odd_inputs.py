"""The forms in which data scientists hold their data, and columns that nearly hide each other."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from exact import exact_fit, hard_cases, parameters
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import fitline
from fitline.errors import FitlineError
from fitline.sklearn import LinearRegression, Ridge

pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(1).normal(size=(60, 3))
Y = X @ [1, 2, 3] + np.random.default_rng(2).normal(size=60)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
EXACT = exact_fit(X, Y)
FITTED = EXACT[0] + X @ EXACT[1:]


@pytest.mark.parametrize(
    "x",
    [
        pl.DataFrame(X).lazy(),
        FRAME.set_axis(pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]), axis=1),
        pd.DataFrame(X, index=[0] * 60),
        FRAME.astype("Float64"),
        sparse.dok_array(X),
        X.astype(">f8"),
        X.astype(object),
    ],
    ids=["lazy", "two levels of names", "one index", "nullable", "dok", "big-endian", "objects"],
)
def test_any_form_of_x_fits_predicts_and_updates(x):
    model = fitline.fit(x, Y)
    np.testing.assert_allclose(model.predict(x), FITTED)
    np.testing.assert_allclose(parameters(model.update(x, Y)), EXACT)


def test_a_target_may_be_a_numbered_column_or_sparse():
    np.testing.assert_allclose(parameters(fitline.fit(pd.DataFrame(np.c_[X, Y]), 3)), EXACT)
    np.testing.assert_allclose(parameters(fitline.fit(X, sparse.csr_array(Y[:, None]))), EXACT)


def test_a_row_of_a_frame_is_matched_by_name():
    row = FRAME.assign(y=Y).iloc[0][::-1]
    np.testing.assert_allclose(fitline.fit(FRAME, Y).predict(row), FITTED[:1])


def test_no_rows_and_infinite_rows_are_predicted_quietly():
    model = fitline.fit(X, Y)
    assert model.predict([]).shape == (0,)
    assert np.isnan(model.predict(np.array([[np.inf, -np.inf, 0]]))).all()


def test_pandas_na_in_an_array_is_a_gap():
    x = np.where(X > 2, np.nan, X)
    held = pd.DataFrame(x).astype("Float64").to_numpy()
    assert any(value is pd.NA for value in held.flat)
    np.testing.assert_allclose(fitline.fit(held, Y).coef, fitline.fit(x, Y).coef)


@pytest.mark.parametrize("options", [{}, {"errors": "hc3"}, {"method": "lasso"}], ids=str)
def test_an_array_gets_the_intervals_and_flags_of_a_frame(options):
    model = fitline.fit(FRAME, Y - Y.min() + 1, **options)
    new = np.random.default_rng(3).normal(size=(50_000, 3))
    new[-1, 0], new[-2, 1] = np.nan, np.inf
    ours, named = (model.predict_interval(x) for x in (new, pd.DataFrame(new, columns=[*"abc"])))
    np.testing.assert_allclose([ours.lower, ours.upper], [named.lower, named.upper])
    assert {"negative", "outside_range:c", "missing:a"} <= set(ours.marks)
    assert list(map(set, ours.flags[:-2])) == list(map(set, named.flags[:-2]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fitline.fit(FRAME.set_axis(["a", "a", "b"], axis=1), Y), "one column named a"),
        (lambda: fitline.fit(X, Y).update(X, Y, weights=Y**2), "fitted without weights"),
        (lambda: fitline.fit(X[:, :, None], Y), "must be a matrix"),
        (lambda: fitline.fit([[10**400], [1]], [1, 2]), "too large"),
    ],
)
def test_what_cannot_be_used_is_refused(call, message):
    with pytest.raises(FitlineError, match=message):
        call()


def test_with_no_intercept_a_timestamp_hides_no_level():
    time, kind = 1.8e9 + np.round(100 * X[:, 0]), np.arange(60) % 3
    table = {"time": time, "kind": [f"k{k}" for k in kind], "y": Y}
    model = fitline.fit(table, formula="y ~ time + C(kind)", intercept=False)
    base, slope, *steps = exact_fit(np.c_[time, kind == 1, kind == 2], Y)
    np.testing.assert_allclose(model.coef, [slope, *(base + np.array([0, *steps]))], rtol=1e-11)


def test_the_shortest_solution_shares_a_copied_column_in_any_units():
    x = X * [1e12, 1e-9, 1]
    intercept, first, *others = exact_fit(x, Y)
    fitted = LinearRegression().fit(np.c_[x, x[:, 0]], Y)
    np.testing.assert_allclose(fitted.coef_, [first / 2, *others, first / 2], rtol=1e-10)
    assert fitted.intercept_ == pytest.approx(intercept, rel=1e-10)


@pytest.mark.parametrize("name", ["powers of the year", "nearly equal columns"])
def test_partial_fit_keeps_nearly_dependent_columns_apart(name):
    x, y, _ = hard_cases()[name]
    fitted = LinearRegression()
    for start in range(3):
        fitted.partial_fit(x[start::3], y[start::3])
    np.testing.assert_allclose(fitted.coef_, exact_fit(x, y)[1:], rtol=1e-5)


def test_a_partial_ridge_that_has_lost_its_digits_says_so():
    x, y, _ = hard_cases()["nearly equal columns"]
    fitted = Ridge(1e-14).fit(x[:60], y[:60])
    with pytest.warns(ConvergenceWarning):
        fitted.partial_fit(x[60:], y[60:])


def test_the_estimators_name_their_extra_if_it_is_missing():
    code = "import sys; sys.modules['sklearn'] = None; import fitline.sklearn"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "fitline[sklearn]" in done.stderr
