"""Huber and quantile regression, against statsmodels and exact linear programs."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.linear_model import QuantileRegressor

import fitline


def simulated(count, width=3, seed=0, uneven=0.0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 2, (count, width))
    return x, 1 + x.sum(axis=1) + rng.standard_t(3, count) * (1 + uneven * x[:, 0])


def check_loss(residuals, quantile, weights=1):
    return np.sum(weights * residuals * (quantile - (residuals < 0)))


@pytest.mark.parametrize("formula", ["price ~ area + age + district", "price ~ 0 + area + age"])
def test_huber_is_statsmodels(homes, formula):
    homes.loc[::20, "price"] *= 3
    model, peer = fitline.fit(formula, homes, method="huber"), smf.rlm(formula, homes)
    peer = peer.fit(tol=1e-14, maxiter=300, conv="coefs")
    np.testing.assert_allclose(model.predict(homes), peer.fittedvalues, 1e-9)
    assert model.to_dict()["std_errors"]["area"] == pytest.approx(peer.bse["area"], 1e-6)
    assert model.to_dict()["aic"] is None
    assert model.goodness.rss == pytest.approx(np.sum(peer.resid**2))


def test_a_weight_says_how_precise_a_row_is(homes):
    root, x = np.sqrt(homes.w), sm.add_constant(homes[["area"]])
    peer = sm.RLM(homes.price * root, x.mul(root, axis=0)).fit(tol=1e-14, conv="coefs")
    model = fitline.fit("price ~ area", homes, method="huber", weights="w")
    np.testing.assert_allclose([model.intercept, *model.coef], peer.params, 1e-9)


def test_huber_on_many_rows_solves_its_equations():
    x, y = simulated(60_000, uneven=2)
    y += np.exp(x[:, 1] * 2) * (np.arange(len(y)) % 7 == 0)
    residuals = y - fitline.fit(x + 1e6, y, method="huber").predict(x + 1e6)
    limit = 1.345 * np.median(np.abs(residuals)) / 0.6744897501960817
    np.testing.assert_allclose(residuals.clip(-limit, limit) @ sm.add_constant(x), 0, atol=1e-4)


@given(st.integers(0, 999), st.sampled_from([0.05, 0.5, 0.9]), st.booleans(), st.booleans())
def test_a_quantile_is_the_linear_programs_optimum(seed, quantile, weighted, whole):
    x, y = simulated(80, seed=seed)
    x, y = (x.round(), y.round()) if whole else (x, y)  # ties make the optimum degenerate
    weights = np.random.default_rng(seed).uniform(0.1, 5, 80) if weighted else np.ones(80)
    exact = QuantileRegressor(quantile=quantile, alpha=0).fit(x, y, weights)
    model = fitline.fit(x, y, method="quantile", quantile=quantile, weights=weights)
    losses = [check_loss(y - fit.predict(x), quantile, weights) for fit in (model, exact)]
    assert losses[0] == pytest.approx(losses[1], 1e-10)


@pytest.mark.parametrize("quantile", [0.002, 0.9])
def test_a_quantile_of_many_rows_is_exact(quantile):
    """At the optimum, the rows on the fit can balance the pull of all the others."""
    x, y = simulated(40_000, uneven=5)
    residuals = y - fitline.fit(x, y, method="quantile", quantile=quantile).predict(x)
    on, x = np.abs(residuals) < 1e-11, sm.add_constant(x)
    pull = np.linalg.solve(x[on].T, -(quantile - (residuals[~on] < 0)) @ x[~on])
    assert ((quantile - 1 <= pull) & (pull <= quantile)).all()


@pytest.mark.parametrize("method", ["huber", "quantile"])
def test_rows_that_are_read_again_give_the_same_fit(method, monkeypatch, tmp_path):
    x, y = simulated(25_000)
    frame = pd.DataFrame(x, columns=list("abc")).assign(y=y)
    frame["kind"] = np.where(np.arange(len(y)) % 5000 == 7, "rare", "usual")
    held = fitline.fit(frame, "y", method=method)
    monkeypatch.setattr("fitline.data.derived_rows.HELD_CELLS", 0)
    frame.to_parquet(tmp_path / "rows.parquet")
    fitline.fit(tmp_path / "rows.parquet", "y", method=method).save(tmp_path / "model.json")
    loaded = fitline.load(tmp_path / "model.json")
    np.testing.assert_allclose(loaded.coef, held.coef, 1e-8)
    assert str(loaded) == str(held)


@pytest.mark.parametrize("method", ["huber", "quantile"])
def test_dask_gives_the_same_fit(method, homes):
    import dask.dataframe as dd

    formula = "price ~ area + district"
    lazy = fitline.fit(formula, dd.from_pandas(homes, 2), method=method)
    np.testing.assert_allclose(
        lazy.predict(homes).sum(),
        fitline.fit(formula, homes, method=method).predict(homes).sum(),
        1e-8,
    )


@pytest.mark.parametrize("method", ["huber", "quantile"])
def test_an_exact_line_is_found_among_wild_values(method):
    x = np.arange(50.0)
    y = np.where(x % 10 == 3, 1e6, 2 + 3 * x)
    model = fitline.fit(x, y, method=method)
    np.testing.assert_allclose([model.intercept, *model.coef], [2, 3], 1e-7)


@pytest.mark.parametrize(
    ("options", "uneven", "slope"),
    [
        ({"method": "huber"}, 0, 1),
        ({"method": "quantile"}, 1, 1),
        ({"method": "quantile", "quantile": 0.9}, 1, 1 + 1.6377443536962102),  # t's 90% point
    ],
)
def test_intervals_cover_the_true_slope(options, uneven, slope):
    fits = (fitline.fit(*simulated(500, 1, seed, uneven), **options) for seed in range(300))
    ends = np.array([model.inference.intervals()[1] for model in fits])
    assert 0.91 <= np.mean((ends[:, 0] < slope) & (slope < ends[:, 1])) <= 0.98


def test_options_that_cannot_be_meant_are_refused(homes):
    with pytest.raises(fitline.FitlineError, match="between 0 and 1"):
        fitline.fit(homes, "price", method="quantile", quantile=90)
    with pytest.raises(fitline.FitlineError, match="add method='quantile'"):
        fitline.fit(homes, "price", quantile=0.9)
    with pytest.raises(fitline.FitlineError, match="needs the old rows"):
        fitline.fit(homes, "price", method="huber").update(homes)


def clustered_rows():
    rng = np.random.default_rng(3)
    firm = np.arange(600) % 40
    x = rng.normal(size=(600, 2)) + rng.normal(size=(40, 2))[firm]
    y = 5 + x[:, 0] + rng.normal(size=40)[firm] + rng.standard_t(3, 600)
    return x, y, firm


def clustered_sandwich(x, scores, curvatures, firm):
    sums = pd.DataFrame(x * scores[:, None]).groupby(firm).sum().to_numpy()
    bread = np.linalg.inv((x.T * curvatures) @ x)
    return bread @ sums.T @ sums @ bread * 40 / 39 * 599 / (600 - x.shape[1])


@pytest.mark.parametrize("intercept", [True, False])
def test_hubers_clustered_errors_are_the_textbook_sandwich(intercept, tmp_path):
    x, y, firm = clustered_rows()
    weights = 1.0 + firm % 3
    options = {"weights": weights, "cluster_by": firm, "intercept": intercept}
    fitline.fit(x, y, method="huber", **options).save(tmp_path / "model.json")
    model = fitline.load(tmp_path / "model.json")
    x = (sm.add_constant(x) if intercept else x) * np.sqrt(weights)[:, None]
    peer = sm.RLM(y * np.sqrt(weights), x).fit(tol=1e-14, maxiter=300, conv="coefs")
    scores, curvatures = peer.model.M.psi(peer.sresid), peer.model.M.psi_deriv(peer.sresid)
    expected = clustered_sandwich(x, scores * peer.scale, curvatures, firm)
    np.testing.assert_allclose(model.vcov(), expected, rtol=1e-3, atol=1e-5)
    assert model.inference.df == 39 and "clustered by" in str(model)


def test_a_quantiles_clustered_errors_are_the_textbook_sandwich():
    x, y, firm = clustered_rows()
    model = fitline.fit(x, y, method="quantile", quantile=0.7, cluster_by=firm)
    residuals = y - QuantileRegressor(quantile=0.7, alpha=0).fit(x, y).predict(x)
    share = sm.regression.quantile_regression.hall_sheather(600, 0.7)
    width = np.ptp(np.quantile(residuals, [0.7 - share, 0.7 + share])) / 2
    scores, density = 0.7 - (residuals < 1e-8), norm.pdf(residuals, scale=0.7 * width)
    density[np.abs(residuals) < 1e-8] *= 0.15
    expected = clustered_sandwich(sm.add_constant(x), scores, density, firm)
    np.testing.assert_allclose(model.vcov(), expected, rtol=1e-7)


def test_a_quantiles_intervals_hold_with_a_skewed_feature():
    """A few rows of high leverage nearly fix the fit, and so lie on it."""
    rng, covered = np.random.default_rng(0), []
    x = sm.datasets.engel.load_pandas().data[["income"]].to_numpy()
    for _table in range(300):
        model = fitline.fit(x, x[:, 0] + rng.normal(size=len(x)), method="quantile", quantile=0.9)
        low, high = model.inference.intervals()[1]
        covered.append(low < 1 < high)
    assert 0.89 <= np.mean(covered) <= 0.98


def test_descent_has_the_clustered_errors_of_least_squares():
    x, y, firm = clustered_rows()
    peer = sm.OLS(y, sm.add_constant(x)).fit(cov_type="cluster", cov_kwds={"groups": firm})
    model = fitline.fit(x, y, method="gd", cluster_by=firm)
    np.testing.assert_allclose(model.vcov(), peer.cov_params(), rtol=1e-7)


@pytest.mark.parametrize("method", ["huber", "quantile"])
def test_a_clusters_own_dummy_has_no_error_under_another_loss(method):
    x, y, firm = clustered_rows()
    model = fitline.fit(np.c_[x, firm == 0], y, method=method, cluster_by=firm, errors="hc3")
    assert np.isnan(model.inference.std_errors).tolist() == [False, False, False, True]


def test_the_mean_of_a_log1p_quantile_fit_is_the_targets_mean():
    rng = np.random.default_rng(0)
    rows = {"x": rng.normal(size=4000), "y": np.expm1(rng.normal(3, 0.5, 4000))}
    model = fitline.fit("log1p(y) ~ x", rows, method="quantile", quantile=0.9)
    assert model.predict(rows, kind="mean").mean() == pytest.approx(rows["y"].mean(), rel=0.01)


@pytest.mark.parametrize("method", ["huber", "quantile"])
@pytest.mark.parametrize("usual", [0, 40])
def test_a_target_that_is_mostly_one_value_gets_no_errors_from_rounding(method, usual, tmp_path):
    x, y = simulated(400)
    y = usual + np.where(np.arange(400) % 4, 0, y)
    fitline.fit(x + 100, y, method=method).save(tmp_path / "flat.json")
    model = fitline.load(tmp_path / "flat.json")
    assert not model.coef.any()
    assert model.intercept == pytest.approx(usual, rel=1e-12, abs=0)
    assert model.inference is None
    assert "no standard errors" in str(model)


def test_one_wild_target_leaves_a_medians_errors_alone():
    x, y = simulated(2000)
    y[0] = 100
    mild = fitline.fit(x, y, method="quantile").inference.std_errors
    y[0] = 1e11
    np.testing.assert_allclose(
        fitline.fit(x, y, method="quantile").inference.std_errors, mild, 0.05
    )


@pytest.mark.parametrize("method", ["huber", "quantile"])
def test_a_target_that_would_round_the_others_away_is_refused(method):
    x, y = simulated(200)
    y[0] = -3.4e38
    with pytest.raises(fitline.FitlineError, match=r"y reaches -3.4e\+38"):
        fitline.fit(x, y, method=method)


@pytest.fixture(scope="module")
def zoned():
    """A category with enough levels to be eliminated, and the same as columns of 0 and 1."""
    x, y = simulated(2_400, 2, uneven=1)
    zones, rng = np.arange(len(y)) % 310, np.random.default_rng(1)
    table = pd.DataFrame(x, columns=["a", "b"]).assign(
        zone=zones,
        y=y + np.sin(zones),
        w=rng.uniform(0.5, 2, len(y)),
        town=rng.integers(0, 30, len(y)),
    )
    return table, np.column_stack([x, np.eye(310)[zones][:, 1:]])


def test_huber_with_many_levels_is_statsmodels(zoned):
    table, x = zoned
    model = fitline.fit("y ~ a + b + C(zone)", table, method="huber")
    fitted = model.predict(table)
    residuals = table.y - fitted
    limit = 1.345 * np.median(np.abs(residuals)) / 0.6744897501960817
    np.testing.assert_allclose(residuals.clip(-limit, limit) @ sm.add_constant(x), 0, atol=1e-7)
    start = np.linalg.lstsq(sm.add_constant(x), fitted)[0]
    peer = sm.RLM(table.y, sm.add_constant(x)).fit(start_params=start, maxiter=2)
    assert model.to_dict()["std_errors"]["a"] == pytest.approx(peer.bse.iloc[1], 1e-6)


@pytest.mark.parametrize("method", ["huber", "quantile"])
@pytest.mark.parametrize("errors", ["hc3", "cluster"])
def test_many_levels_give_what_their_dummies_give(zoned, method, errors):
    table, x = zoned
    is_clustered = errors == "cluster"
    by_name = {"cluster_by": "town"} if is_clustered else {"errors": errors}
    by_array = {"cluster_by": table.town.to_numpy()} if is_clustered else by_name
    model = fitline.fit("y ~ a + b + C(zone)", table, method=method, weights="w", **by_name)
    plain = fitline.fit(
        x, table.y.to_numpy(), method=method, weights=table.w.to_numpy(), **by_array
    )
    ours = model.predict_interval(table[:40], interval="confidence")
    theirs = plain.predict_interval(x[:40], interval="confidence")
    np.testing.assert_allclose([ours.lower, ours.upper], [theirs.lower, theirs.upper], 1e-7, 1e-8)
