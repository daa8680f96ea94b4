"""The estimators beside their namesakes in scikit-learn."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fitline.sklearn as ours

FIXED = ["LinearRegression", "Ridge", "Lasso", "ElasticNet"]
TALL, WIDE = (60, 5), (24, 205)
SPLITTERS = [
    4,
    KFold(3, shuffle=True, random_state=0),
    TimeSeriesSplit(2),
    ShuffleSplit(2, test_size=0.3, random_state=0),
]


def simulated(shape, targets=None):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape) * (rng.random(shape) < 0.7)
    y = 2 + x[:, :3] @ rng.normal(size=(3, targets or 1)) * 3 + rng.normal(size=(shape[0], 1))
    return x, y if targets else y[:, 0], rng.uniform(0.5, 2, shape[0])


def pair(name, **params):
    tight = {"tol": 1e-13, "max_iter": 100_000} if "Lasso" in name or "Net" in name else {}
    return getattr(ours, name)(**params), getattr(theirs, name)(**params, **tight)


def assert_same(mine, peer, *names, atol=1e-7):
    for name in ("coef_", "intercept_", *names):
        got, expected = getattr(mine, name), getattr(peer, name)
        assert np.shape(got) == np.shape(expected), name
        np.testing.assert_allclose(got, expected, atol=atol, err_msg=name)


@parametrize_with_checks([getattr(ours, name)() for name in ours.__all__])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", FIXED)
@pytest.mark.parametrize("shape", [TALL, (8, 20), WIDE])
@pytest.mark.parametrize("targets", [None, 1, 3])
@pytest.mark.parametrize("intercept", [True, False])
def test_fits_match_in_value_and_shape(name, shape, targets, intercept):
    x, y, weights = simulated(shape, targets)
    mine, peer = pair(name, fit_intercept=intercept)
    peer.fit(x, y, weights)
    for form in (np.asarray, sparse.csc_matrix):
        assert_same(mine.fit(form(x), y, weights), peer)
        np.testing.assert_allclose(mine.predict(form(x)), peer.predict(x), atol=1e-6, strict=True)


@pytest.mark.parametrize("name", FIXED)
def test_positive_is_obeyed(name):
    x, y, _ = simulated(TALL)
    mine, peer = pair(name, positive=True)
    assert_same(mine.fit(x, y), peer.set_params(tol=1e-13).fit(x, y), atol=1e-5)
    assert mine.coef_.min() == 0


def test_a_singular_design_gets_the_minimum_norm_rank_and_singular_values():
    x, y, _ = simulated(TALL)
    x = np.column_stack([x, 3 * x[:, 0], np.ones(60)])
    mine, peer = (estimator.fit(x, y) for estimator in pair("LinearRegression"))
    assert_same(mine, peer, "rank_", "singular_")
    assert_same(ours.Ridge(0).fit(x, y), peer)


def test_only_a_raised_tol_cuts_off_a_column_in_small_units():
    x, y, _ = simulated(TALL)
    units = np.array([1e-8, 1, 1, 1, 1])
    exact = theirs.LinearRegression().fit(x, y).coef_
    np.testing.assert_allclose(ours.LinearRegression().fit(x * units, y).coef_ * units, exact)
    assert_same(*(e.fit(x * units, y) for e in pair("LinearRegression", tol=1e-3)), "rank_")


def test_ridge_takes_an_alpha_for_each_target():
    x, y, _ = simulated(TALL, 2)
    assert_same(*(e.fit(x, y) for e in pair("Ridge", alpha=np.array([0.1, 30]))))


@pytest.mark.parametrize("cv", SPLITTERS)
@pytest.mark.parametrize("shape", [TALL, WIDE])
@pytest.mark.parametrize(
    ("name", "params"),
    [("LassoCV", {"positive": True}), ("ElasticNetCV", {"l1_ratio": [0.3, 0.9]})],
)
def test_nets_choose_the_same_alpha_from_the_same_errors(name, params, shape, cv):
    x, y, weights = simulated(shape)
    mine, peer = pair(name, cv=cv, alphas=8, eps=0.02, **params)
    peer.fit(x, y, weights)
    for form in (np.asarray, sparse.csr_array):
        assert_same(
            mine.fit(form(x), y, weights), peer, "alpha_", "alphas_", "mse_path_", atol=1e-6
        )
        assert mine.dual_gap_ < 1e-10


@pytest.mark.parametrize("cv", [None, *SPLITTERS[:3]])
@pytest.mark.parametrize(("shape", "targets"), [(TALL, None), (TALL, 2), (WIDE, None)])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_ridge_chooses_the_same_alpha_with_the_same_score(cv, shape, targets, scoring):
    x, y, weights = simulated(shape, targets)
    params = {"alphas": [0.1, 3, 100], "cv": cv, "scoring": scoring, "store_cv_results": not cv}
    mine, peer = (estimator.fit(x, y, weights) for estimator in pair("RidgeCV", **params))
    assert_same(mine, peer, "alpha_", "best_score_", *([] if cv else ["cv_results_"]))


@pytest.mark.parametrize("shape", [TALL, WIDE])
@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_takes_sparse_rows_and_an_alpha_for_each_target(shape, intercept):
    x, y, _ = simulated(shape, 3)
    params = {"alphas": np.logspace(-2, 3, 12), "fit_intercept": intercept}
    mine, peer = pair("RidgeCV", alpha_per_target=True, **params)
    assert_same(mine.fit(sparse.csr_array(x), y), peer.fit(x, y), "alpha_", "best_score_")


@pytest.mark.parametrize("name", ["LassoCV", "RidgeCV"])
def test_groups_are_routed_to_the_splitter(name):
    x, y, _ = simulated(TALL)
    with sklearn.config_context(enable_metadata_routing=True):
        fits = [e.fit(x, y, groups=np.arange(60) % 6) for e in pair(name, cv=GroupKFold(3))]
    assert_same(*fits, "alpha_")


def test_a_grid_search_over_a_pipeline_scores_the_same():
    x, y, _ = simulated(TALL)
    mine, peer = (
        GridSearchCV(make_pipeline(StandardScaler(), e), {"lasso__alpha": [0.01, 0.3]}).fit(x, y)
        for e in pair("Lasso")
    )
    assert mine.best_score_ == pytest.approx(peer.best_score_)


@pytest.mark.parametrize("name", FIXED)
@pytest.mark.parametrize("shape", [TALL, (230, 205)])
def test_partial_fits_equal_one_fit(name, shape):
    x, y, weights = simulated(shape, 2)
    mine, peer = pair(name)
    for rows in np.array_split(np.arange(len(y)), [1, 7, 40]):
        mine = pickle.loads(pickle.dumps(mine.partial_fit(x[rows], y[rows], weights[rows])))
    assert_same(mine, peer.fit(x, y, weights))


def test_the_summary_and_intervals_are_those_of_statsmodels():
    x, y, _ = simulated(TALL)
    frame = pd.DataFrame(x, columns=list("abcdy"))
    mine, peer = ours.LinearRegression().fit(frame, y), sm.OLS(y, sm.add_constant(x)).fit()
    assert mine.summary().terms == list("abcdy")
    np.testing.assert_allclose(mine.summary().inference.std_errors, peer.bse)
    band, expected = mine.predict_interval(frame, 0.9), peer.get_prediction().conf_int(True, 0.1)
    np.testing.assert_allclose(np.column_stack([band.lower, band.upper]), expected)


@pytest.mark.parametrize("name", ours.__all__[:4] + ours.__all__[5:])
@pytest.mark.parametrize("width", [20, 250])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_penalised_intervals_cover_new_rows(name, width, form, tmp_path):
    x, y, _ = simulated((1200, width))
    params = {"alphas": [0.1, 0.3]} if "CV" in name else {"alpha": 0.1}
    mine = getattr(ours, name)(**params).fit(form(x[:200]), y[:200])
    band = mine.predict_interval(form(x[200:]), 0.9)
    np.testing.assert_allclose(band.prediction, mine.predict(x[200:]))
    assert 0.8 < np.mean((band.lower <= y[200:]) & (y[200:] <= band.upper)) < 0.98
    assert "Terms kept" in repr(mine.summary())
    mine.summary().save(tmp_path / "model.json")


def test_too_few_steps_warn_and_the_gap_bounds_the_shortfall():
    x = np.random.default_rng(0).normal(size=(100, 40))
    y, alpha = x.sum(axis=1), 0.1
    with pytest.warns(ConvergenceWarning):
        early = ours.Lasso(alpha, max_iter=2).fit(x, y)
    short, best = (
        np.mean((y - e.predict(x)) ** 2) / 2 + alpha * np.abs(e.coef_).sum()
        for e in (early, ours.Lasso(alpha).fit(x, y))
    )
    assert 0 < short - best <= early.dual_gap_


def test_a_weighted_summary_keeps_its_weights():
    x, y, weights = simulated(TALL)
    model = ours.LinearRegression().fit(x[:40], y[:40], weights[:40]).summary()
    peer = sm.WLS(y, sm.add_constant(x), weights).fit()
    updated = model.update(x[40:], y[40:], weights=weights[40:])
    np.testing.assert_allclose(updated.inference.std_errors, peer.bse)
    with pytest.raises(ValueError, match="is weighted"):
        model.update(x[40:], y[40:])


@pytest.mark.parametrize("name", ours.__all__)
def test_the_pickle_of_a_wide_fit_holds_no_rows(name):
    x, y, _ = simulated((30, 300))
    fitted = getattr(ours, name)(**{"alphas": [0.5, 1]} if "CV" in name else {}).fit(x, y)
    saved = pickle.dumps(fitted)
    assert len(saved) < x.nbytes / 8 and y[0].tobytes() not in saved
    np.testing.assert_array_equal(pickle.loads(saved).predict(x), fitted.predict(x))
    with pytest.raises(ValueError, match="before pickling"):
        pickle.loads(saved).summary()
    model = fitted.summary()
    assert pickle.loads(pickle.dumps(fitted)).summary().to_dict() == model.to_dict()


@pytest.mark.parametrize("name", ours.__all__)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_float32_gives_float32(name, form):
    x, y, _ = simulated(TALL)
    single, double = (getattr(ours, name)().fit(form(x.astype(t)), y) for t in ("f4", "f8"))
    results = single.coef_, single.intercept_, single.predict(form(x.astype("f4")))
    assert [result.dtype for result in results] == [np.float32] * 3
    np.testing.assert_allclose(single.coef_, double.coef_, atol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scoring", [None, "r2", lambda *_: np.nan])
def test_no_alpha_is_picked_from_undefined_scores(scoring):
    x, y, _ = simulated((12, 3))
    with pytest.raises(ValueError, match="No alpha has a score"):
        ours.RidgeCV(cv=LeaveOneOut(), scoring=scoring).fit(x, y)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("Lasso", {"alpha": -1}),
        ("Lasso", {"alpha": [1, 2]}),
        ("ElasticNet", {"l1_ratio": 2}),
        ("Ridge", {"solver": "svc"}),
        ("Ridge", {"alpha": "big"}),
        ("LassoCV", {"alphas": 0}),
        ("LinearRegression", {"fit_intercept": "no"}),
    ],
)
def test_parameters_that_scikit_learn_refuses_are_refused(name, params):
    x, y, _ = simulated(TALL)
    for estimator in pair(name, **params):
        with pytest.raises(ValueError, match=f"'{next(iter(params))}' parameter"):
            estimator.fit(x, y)


def test_fitline_itself_does_not_import_scikit_learn():
    code = "import sys, fitline; fitline.fit([1, 2, 4], [1, 2, 3], method='lasso'); "
    subprocess.run([sys.executable, "-c", code + "sys.exit('sklearn' in sys.modules)"], check=True)


def large_sparse(shape=(30_000, 200), density=0.02):
    rng = np.random.default_rng(0)
    x = sparse.random_array(shape, density=density, rng=rng, format="csr")
    return x, 100 + x @ rng.normal(size=shape[1]) + rng.normal(size=shape[0])


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_large_sparse_fit_is_as_accurate_as_tol_asks(name, form, intercept):
    x, y = large_sparse()
    weights = np.arange(len(y)) % 3
    exact = getattr(theirs, name)(fit_intercept=intercept).fit(x.toarray(), y, weights)
    for tol in (1e-4, 1e-10):
        mine = getattr(ours, name)(fit_intercept=intercept, tol=tol).fit(form(x), y, weights)
        assert np.linalg.norm(mine.coef_ - exact.coef_) < 5 * tol * np.linalg.norm(exact.coef_)
        assert mine.intercept_ == pytest.approx(exact.intercept_, rel=tol)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
def test_a_timestamp_does_not_hide_the_other_sparse_columns(name):
    x, y = large_sparse()
    days = np.random.default_rng(1).uniform(0, 300, len(y))
    x, y = sparse.hstack([x, (1.7e9 + 86_400 * days)[:, None]], format="csr"), y + days / 100
    mine, exact = (getattr(ours, name)().fit(given, y) for given in (x, x.toarray()))
    np.testing.assert_allclose(mine.coef_[:-1], exact.coef_[:-1], atol=1e-3)
    assert mine.coef_[-1] == pytest.approx(exact.coef_[-1], rel=1e-3)


def test_sparse_columns_that_converge_slowly_are_solved_exactly():
    x, y = large_sparse()
    x = x @ sparse.diags_array([1.0, -0.99], offsets=[0, 1], shape=(200, 200))
    exact = theirs.Ridge(1e-3).fit(x.toarray(), y)
    np.testing.assert_allclose(ours.Ridge(1e-3).fit(x, y).coef_, exact.coef_, atol=1e-9)


def test_a_sparse_fit_that_stopped_at_tol_is_pickled_as_its_summary_and_goes_on():
    x, y = large_sparse()
    saved = pickle.dumps(ours.LinearRegression().fit(x[:28_000], y[:28_000]))
    assert x.data[:4].tobytes() not in saved
    mine = pickle.loads(saved)
    assert (mine.rank_, mine.summary().goodness.count) == (200, 28_000)
    exact = theirs.LinearRegression().fit(x.toarray(), y)
    np.testing.assert_allclose(mine.partial_fit(x[28_000:], y[28_000:]).coef_, exact.coef_)


def test_a_sparse_ridge_refuses_a_weight_that_would_cancel_its_digits():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(50, 3)), np.append(1e16, np.ones(49))
    with pytest.raises(ValueError, match="A few rows have weights"):
        pair("Ridge")[0].fit(sparse.csr_array(x), x.sum(axis=1), weights)


@pytest.mark.parametrize("intercept", [True, False])
def test_ridge_on_very_wide_sparse_rows_reaches_the_optimum(intercept):
    rng = np.random.default_rng(0)
    x = sparse.random_array((300, 8_000), density=0.05, rng=rng, format="csr")
    y, weights = 50 + rng.normal(size=300), rng.uniform(0, 2, 300)
    mine = ours.Ridge(3, fit_intercept=intercept, tol=1e-11).fit(x, y, weights)
    assert_same(mine, theirs.Ridge(3, fit_intercept=intercept).fit(x.toarray(), y, weights))
