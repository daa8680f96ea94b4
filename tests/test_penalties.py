"""Ridge, lasso, elastic net and prescribed signs, against scikit-learn, SciPy and the KKT rules."""

import json
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from exact import exact_fit, hard_cases, parameters
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import lsq_linear
from sklearn import linear_model
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fitline
from fitline.solvers.validation import fold_numbers

TIGHT = {"tol": 1e-14, "max_iter": 200_000}
PEERS = {
    "ridge": lambda alpha: linear_model.Ridge(alpha, solver="svd"),
    "lasso": lambda alpha: linear_model.Lasso(alpha, **TIGHT),
    "elasticnet": lambda alpha: linear_model.ElasticNet(alpha, **TIGHT),
}


def simulated(count, width, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, width))
    y = 3 + x[:, :3] @ [2, -1, 0.5] + rng.normal(size=count)
    return x * rng.uniform(0.5, 5, width) + 10, y


def violation(x, y, weights, model, l1, l2, signs=0):
    """The largest breach of the optimality conditions, in the target's unit."""
    residuals, coef = y - x @ model.coef - model.intercept, model.coef
    share = weights / weights.sum()
    pull = (share * residuals) @ x - l2 * coef
    outward = np.where(signs * pull < 0, 0, np.abs(pull))
    excess = np.where(coef, np.abs(pull - l1 * np.sign(coef)), outward - l1)
    return max(excess.max(), abs(share @ residuals))


@pytest.mark.parametrize("method", PEERS)
@pytest.mark.parametrize("shape", [(80, 6), (30, 60), (40, 300)])
def test_standardised_fits_match_scikit_learn(method, shape):
    x, y = simulated(*shape)
    peer = make_pipeline(StandardScaler(), PEERS[method](0.2)).fit(x, y)
    model = fitline.fit(x, y, method=method, alpha=0.2)
    np.testing.assert_allclose(model.coef, peer[1].coef_ / peer[0].scale_, atol=1e-8)
    np.testing.assert_allclose(model.predict(x), peer.predict(x), atol=1e-7)
    assert model.r2 == pytest.approx(peer.score(x, y))


@pytest.mark.parametrize("method", PEERS)
@pytest.mark.parametrize("shape", [(80, 6), (40, 300)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_unscaled_weighted_fits_match_scikit_learn(method, shape, intercept, form):
    x, y = simulated(*shape)
    x = np.where(x > 11, x - 10, 0)
    weights = np.random.default_rng(1).integers(0, 4, len(y)).astype(float)
    peer = PEERS[method](0.1).set_params(fit_intercept=intercept).fit(x, y, weights)
    options = {"alpha": 0.1, "scale": "none", "intercept": intercept, "weights": weights}
    model = fitline.fit(form(x), y, method=method, **options)
    np.testing.assert_allclose(model.coef, peer.coef_, atol=1e-8)
    np.testing.assert_allclose(model.predict(form(x)), peer.predict(x), atol=1e-7)


@given(
    seed=st.integers(0, 10_000),
    count=st.integers(3, 40),
    width=st.sampled_from([3, 10, 45, 210]),
    kind=st.sampled_from(["plain", "correlated", "copies", "dummies"]),
    l1_ratio=st.sampled_from([0, 0.5, 1]),
    alpha=st.sampled_from([1e-4, 1e-2, 0.3]),
    signed=st.booleans(),
)
def test_any_fit_is_optimal(seed, count, width, kind, l1_ratio, alpha, signed):
    rng = np.random.default_rng(seed)
    x = {
        "plain": rng.normal(size=(count, width)),
        "correlated": rng.normal(size=(count, 1)) + 0.01 * rng.normal(size=(count, width)),
        "copies": rng.normal(size=(count, width))[:, rng.integers(0, width, width)],
        "dummies": np.eye(width)[rng.integers(0, width, count)],
    }[kind]
    y, weights = x[:, 0] + rng.normal(size=count), rng.uniform(0.2, 3, count)
    factor, signs = np.ones(width), np.zeros(width)
    factor[:2], signs[1:3] = (0, 2), (signed, -1 * signed)
    model = fitline.fit(
        x,
        y,
        method="elasticnet",
        alpha=alpha,
        l1_ratio=l1_ratio,
        scale="none",
        weights=weights,
        penalty_factor={"x1": 0, "x2": 2},
        **({"positive": ["x2"], "negative": ["x3"]} if signed else {}),
    )
    l1, l2 = alpha * l1_ratio * factor, alpha * (1 - l1_ratio) * factor
    assert model.penalty.converged
    assert (model.coef * signs >= 0).all()
    assert violation(x, y, weights, model, l1, l2, signs) < 1e-9


@pytest.mark.parametrize("alpha", [2.0**-12, 2.0**-27])
def test_a_light_ridge_on_copied_columns_has_the_digits_of_exact_arithmetic(alpha):
    rng = np.random.default_rng(0)
    a, y = rng.integers(300, 700, 50), rng.integers(0, 1000, 50)
    model = fitline.fit(np.column_stack([a, a]), y, method="ridge", alpha=alpha, scale="none")
    squares = Fraction(int(a @ a)) - Fraction(int(a.sum()) ** 2, 50)
    products = Fraction(int(a @ y)) - Fraction(int(a.sum()) * int(y.sum()), 50)
    exact = float(products / (2 * squares + Fraction(alpha)))
    np.testing.assert_allclose(model.coef, exact, rtol=1e-10)


@pytest.mark.parametrize("name", ["powers of the year", "nearly equal columns", "uneven weights"])
def test_a_light_ridge_on_hard_columns_has_the_digits_of_exact_arithmetic(name):
    x, y, weights = hard_cases()[name]
    model = fitline.fit(x, y, weights=weights, method="ridge", alpha=1e-14, scale="none")
    assert model.penalty.converged
    np.testing.assert_allclose(parameters(model), exact_fit(x, y, weights, 1e-14), rtol=1e-7)


def test_a_ridge_too_light_for_its_columns_says_so():
    x, y = np.random.default_rng(0).normal(size=(2, 80))
    model = fitline.fit(np.c_[x, 2 * x, 4 * x], y, method="ridge", alpha=1e-40, scale="none")
    assert "before it reached the optimum" in model.warnings[-1]


def test_wide_ridge_keeps_small_columns_beside_large_ones():
    x, y = simulated(30, 250)
    x *= 10.0 ** np.random.default_rng(1).integers(-2, 5, 250)
    model = fitline.fit(x, y, method="ridge", alpha=1e3, scale="none")
    np.testing.assert_allclose(model.coef, PEERS["ridge"](1e3).fit(x, y).coef_, rtol=1e-4)


def test_signs_give_bounded_least_squares():
    x, y = simulated(60, 5)
    model = fitline.fit(x, y, positive=["x2", "x3"], negative="x1")
    low, high = [-np.inf, -np.inf, 0, 0, -np.inf, -np.inf], [np.inf, 0, *[np.inf] * 4]
    peer = lsq_linear(np.column_stack([np.ones(60), x]), y, (low, high), method="bvls")
    np.testing.assert_allclose([model.intercept, *model.coef], peer.x, atol=1e-10)
    assert model.coef[0] == model.coef[1] == 0
    assert model.inference is None


@pytest.mark.parametrize("method", ["ridge", "lasso"])
@pytest.mark.parametrize("shape", [(63, 5), (43, 220)])
def test_validation_learns_the_scaling_inside_each_fold(method, shape):
    x, y = simulated(*shape)
    model = fitline.fit(x, y, method=method, folds=4, seed=3)
    penalty, split = model.penalty, PredefinedSplit(fold_numbers(np.arange(len(y)), 4, 3))
    peer = make_pipeline(StandardScaler(), PEERS[method](penalty.alpha))
    residuals = y - cross_val_predict(peer, x, y, cv=split)
    assert penalty.validation_rmse == pytest.approx(np.sqrt(np.mean(residuals**2)), rel=1e-6)
    assert penalty.alpha == penalty.path.alphas[penalty.path.error.argmin()]
    chosen = penalty.path.coef[penalty.path.error.argmin()]
    np.testing.assert_allclose(chosen, model.coef[list(penalty.path.terms)], atol=1e-8)
    band = model.predict_interval(x[:1], level=0.8)
    ends = np.quantile(residuals, [0.1, 0.9], method="weibull")
    np.testing.assert_allclose([band.lower[0], band.upper[0]], band.prediction + ends, atol=1e-5)


@pytest.mark.parametrize("shape", [(30, 5), (20, 220)])
def test_leave_one_out_equals_refitting_without_each_row(shape):
    x, y = simulated(*shape)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    model = fitline.fit(x, y, method="ridge", folds="loo", scale="none", weights=weights)
    peer = PEERS["ridge"](model.penalty.alpha)
    held = cross_val_predict(peer, x, y, cv=len(y), params={"sample_weight": weights})
    error = np.average((y - held) ** 2, weights=weights)
    assert model.penalty.validation_rmse == pytest.approx(np.sqrt(error), rel=1e-7)


def test_one_standard_error_takes_the_largest_alpha_that_is_about_as_good():
    x, y = simulated(100, 20)
    best, simple = (
        fitline.fit(x, y, method="lasso", one_se=rule).penalty for rule in (False, True)
    )
    path = best.path
    limit = (path.error + path.error_se)[path.error.argmin()]
    assert simple.alpha == path.alphas[path.error <= limit].max() > best.alpha
    assert simple.kept < best.kept


@pytest.mark.parametrize("shape", [(50, 5), (30, 220)])
def test_effective_degrees_of_freedom_are_the_trace_of_the_hat_matrix(shape):
    x, y = simulated(*shape)
    squares = np.linalg.svdvals(x - x.mean(axis=0)) ** 2
    model = fitline.fit(x, y, method="ridge", alpha=90, scale="none")
    assert model.penalty.effective_df == pytest.approx(np.sum(squares / (squares + 90)))


def test_an_elastic_net_is_not_overshrunk_by_a_target_in_large_units():
    x, y = simulated(200, 5)
    model = fitline.fit(x, 1e6 * y, method="elasticnet")
    assert model.r2 > 0.99 * fitline.fit(x, y).r2


@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_a_large_sparse_matrix_needs_no_square_one(method):
    rng = np.random.default_rng(0)
    x = sparse.random_array((3000, 12_000), density=0.002, rng=rng, format="csr")
    y = x @ rng.normal(size=12_000) + rng.normal(size=3000)
    alpha = {"ridge": 1.0, "lasso": 8e-4}[method]
    tracemalloc.start()
    model = fitline.fit(x, y, method=method, alpha=alpha, scale="none", folds=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    l1, l2 = (0, alpha / 3000) if method == "ridge" else (alpha, 0)
    assert model.penalty.kept > 1000
    assert violation(x, y, np.ones(3000), model, l1, l2) < 1e-9
    assert peak < 8 * 12_000**2 / 10


@pytest.mark.parametrize("levels", [4, 2500])
def test_every_level_of_a_category_is_penalised_alike(levels):
    rng, count = np.random.default_rng(0), 3000
    codes = np.arange(count) % levels
    frame = pd.DataFrame({"shop": [f"s{code:04}" for code in codes], "a": rng.normal(size=count)})
    frame["y"] = frame.a + codes % 3 + rng.normal(size=count)
    model = fitline.fit(frame, formula="y ~ a + C(shop)", method="ridge", alpha=2, scale="none")
    x = sparse.hstack([frame[["a"]].to_numpy(), sparse.eye_array(levels).tocsr()[codes]])
    peer = linear_model.Ridge(2, tol=1e-12).fit(x, frame.y)
    np.testing.assert_allclose(model.coef, peer.coef_, atol=1e-7)


@pytest.mark.parametrize("shape", [(60, 4), (30, 220)])
def test_a_gap_is_filled_and_has_an_indicator(shape):
    x, y = simulated(*shape)
    x[::7, 0] = np.nan
    model = fitline.fit(x, y, method="ridge", alpha=3, scale="none")
    assert (model.terms[-1], model.account.rows_used) == ("missing(x1)", len(x))
    assert np.corrcoef(model.predict(x), y)[0, 1] > 0.8


def test_a_file_in_parts_gives_the_model_of_its_arrays(tmp_path):
    x, y = simulated(60_000, 3)
    frame = pd.DataFrame(x, columns=["a", "b", "c"]).assign(y=y)
    for part in range(6):
        frame[part * 10_000 :][:10_000].to_parquet(tmp_path / f"{part}.parquet")
    read = fitline.fit(str(tmp_path / "*.parquet"), "y", method="lasso")
    direct = fitline.fit(x, y, method="lasso")
    np.testing.assert_allclose(read.penalty.path.error, direct.penalty.path.error, rtol=1e-9)
    np.testing.assert_allclose(read.noise.quantiles, direct.noise.quantiles, atol=1e-7)


def test_intervals_cover_new_rows_when_the_fit_is_wide():
    x, y = simulated(3200, 300)
    band = fitline.fit(x[:200], y[:200], method="lasso").predict_interval(x[200:], level=0.9)
    assert 0.85 < np.mean((band.lower <= y[200:]) & (y[200:] <= band.upper)) < 0.96


def test_added_rows_give_the_fit_on_all_rows_at_the_same_alpha(homes):
    options = {"features": ["area", "age", "district"], "method": "lasso"}
    old = fitline.fit(homes[:200], "price", **options)
    new = old.update(homes[200:])
    whole = fitline.fit(homes, "price", alpha=old.penalty.alpha, **options)
    np.testing.assert_allclose(new.predict(homes), whole.predict(homes), rtol=1e-9)
    assert "before rows were added" in repr(new)


def test_the_command_line_shows_what_is_valid_and_saves_it(cli, houses, tmp_path):
    saved = tmp_path / "model.json"
    text = cli("fit", houses, "--target", "price", "--method", "lasso", "-o", saved).stdout
    assert "Terms kept: 2 of 2" in text and "Validation error" in text
    assert "Std. error" not in text
    record = json.loads(json.dumps(fitline.load(saved).to_dict(), allow_nan=False))
    assert record == fitline.fit(houses, "price", method="lasso").to_dict()
    assert set(record["std_errors"].values()) == {None}


@pytest.mark.parametrize("method", PEERS)
def test_degenerate_data_still_fits(method):
    x, y = simulated(20, 3)
    flat = fitline.fit(x, np.full(20, 0.1), method=method)
    assert not flat.coef.any() and flat.intercept == pytest.approx(0.1)
    assert fitline.fit(np.ones((20, 2)), y, method=method).intercept == pytest.approx(y.mean())
    assert fitline.fit(x[:1], y[:1], method=method, alpha=1).predict(x[5:6]) == pytest.approx(y[0])
    assert fitline.fit(x[:3], y[:3], method=method).penalty.folds == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ridge", "alpha": -1}, "cannot be negative"),
        ({"method": "ridge", "l1_ratio": 0.5}, "ridge. has no use for l1_ratio="),
        ({"method": "elasticnet", "l1_ratio": 2}, "from 0 .ridge. to 1"),
        ({"method": "lasso", "folds": 17}, r"more folds \(17\) than rows \(16\)"),
        ({"method": "lasso", "folds": 10**9}, "more folds"),
        ({"method": "lasso", "folds": 0}, "from 2 to"),
        ({"method": "lasso", "folds": "loo"}, "only for ridge"),
        ({"method": "lasso", "alpha": 1, "one_se": True}, "cannot go with alpha="),
        ({"method": "lasso", "iterations": 5}, "no use for iterations="),
        ({"method": "lasso", "penalty_factor": {"area": -1}}, "'area' cannot be negative"),
        ({"method": "lasso", "penalty_factor": {"aera": 1}}, "Did you mean 'area'"),
        ({"positive": "area", "negative": "area"}, "both positive= and negative="),
        ({"positive": True, "alpha": 1}, "no use for alpha="),
    ],
)
def test_options_that_cannot_be_meant_are_refused(houses, options, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.fit(houses, "price", **options)
