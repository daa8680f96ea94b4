"""Standard errors, tests, intervals and influence, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.outliers_influence import variance_inflation_factor

import fitline

FORMULA = "price ~ area + age + district"


def close(ours, theirs, rtol=1e-9):
    np.testing.assert_allclose(np.array(ours, float), theirs, rtol=rtol)


def peer_names(model):
    return ["Intercept", *(term.replace("[", "[T.") for term in model.terms)]


def assert_same_band(model, peer, rows):
    """For a band, statsmodels forgets that its clustered tests have clusters − 1 df."""
    df = getattr(peer, "df_resid_inference", peer.df_resid)
    band = model.predict_interval(rows, interval="confidence")
    half = stats.t.ppf(0.975, df) * peer.get_prediction(rows).se_mean
    close(
        np.c_[band.lower, band.upper], peer.predict(rows).to_numpy()[:, None] + np.c_[-half, half]
    )


def robustly(peer, errors, groups):
    if errors == "classical":
        return peer.fit()
    extra = {"groups": pd.factorize(groups)[0]} if errors == "cluster" else None
    return peer.fit(cov_type=errors if extra else errors.upper(), cov_kwds=extra, use_t=True)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("errors", ["classical", "hc0", "hc1", "hc2", "hc3", "cluster"])
def test_inference_agrees(homes, errors, weights):
    by = "agent" if errors == "cluster" else None
    model = fitline.fit(homes, formula=FORMULA, weights=weights, errors=errors, cluster_by=by)
    peer = robustly(
        smf.wls(FORMULA, homes, weights=homes.w if weights else 1.0), errors, homes.agent
    )
    ours, names, result = model.inference, peer_names(model), model.to_dict()
    close(ours.estimates, peer.params[names])
    close(ours.std_errors, peer.bse[names])
    close(ours.t_values, peer.tvalues[names])
    close(ours.p_values, peer.pvalues[names], 1e-7)
    close(ours.intervals(0.9), peer.conf_int(0.1).loc[names])
    keys = ["r2", "adjusted_r2", "aic", "bic", "f", "f_p_value", "df_resid"]
    theirs = ["rsquared", "rsquared_adj", "aic", "bic", "fvalue", "f_pvalue", "df_resid"]
    close([result[key] for key in keys], [getattr(peer, name) for name in theirs], 1e-7)
    close(model.covariance.matrix(), peer.cov_params().loc[names, names], 1e-7)
    assert_same_band(model, peer, homes[:9])


@pytest.mark.parametrize("errors", ["classical", "hc3"])
def test_without_an_intercept(homes, errors):
    x = homes[["area", "age"]].to_numpy()
    model = fitline.fit(x, homes.price, intercept=False, errors=errors)
    peer = robustly(sm.OLS(homes.price.to_numpy(), x), errors, None)
    assert model.intercept == 0
    close(model.coef, peer.params)
    close(model.inference.std_errors[1:], peer.bse)
    close([model.r2, model.goodness.adjusted_r2], [peer.rsquared, peer.rsquared_adj])
    close(model.inference.f, peer.fvalue)


@pytest.mark.parametrize("errors", ["classical", "hc2", "cluster"])
def test_a_category_of_hundreds_of_levels(homes, errors):
    rng = np.random.default_rng(0)
    frame = pd.concat([homes] * 4, ignore_index=True)
    frame["block"] = rng.permutation([f"b{place % 320:03}" for place in range(1600)])
    frame["price"] += rng.normal(size=1600)
    formula, by = FORMULA + " + block", "agent" if errors == "cluster" else None
    model = fitline.fit(frame, formula=formula, weights="w", errors=errors, cluster_by=by)
    peer = robustly(smf.wls(formula, frame, weights=frame.w), errors, frame.agent)
    assert model.column_map.n_eliminated == 319
    close(model.inference.estimates, peer.params[peer_names(model)], 1e-7)
    close(model.inference.std_errors, peer.bse[peer_names(model)])
    assert_same_band(model, peer, frame[:9])


def test_vif_leverage_and_cooks_distance(homes):
    model, peer = fitline.fit(homes, formula=FORMULA), smf.ols(FORMULA, homes).fit()
    places = [peer.model.exog_names.index(name) for name in peer_names(model)[1:]]
    inflation = [variance_inflation_factor(peer.model.exog, place) for place in places]
    close(list(model.to_dict()["vif"].values()), inflation)
    ours, theirs = model.influence(homes), peer.get_influence()
    close(ours.leverage, theirs.hat_matrix_diag)
    close(ours.cooks_distance, theirs.cooks_distance[0])
    close(ours.studentized, theirs.resid_studentized_internal)


def test_clusters_beside_arrays(homes):
    x = homes[["area", "age"]].to_numpy()
    model = fitline.fit(x, homes.price, cluster_by=homes.agent)
    peer = robustly(sm.OLS(homes.price, sm.add_constant(x)), "cluster", homes.agent)
    close(model.inference.std_errors, peer.bse)
