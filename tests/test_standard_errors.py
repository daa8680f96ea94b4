"""Clustered, jackknife and Newey–West errors, and tests of the residuals, against peers."""

from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.stats.diagnostic import het_breuschpagan

import fitline


def panel(people=40, years=8, firms=15, seed=0):
    """Simulated, and unbalanced: a tenth of the rows are left out."""
    rng, rows = np.random.default_rng(seed), people * years
    table = pd.DataFrame(
        {
            "person": np.repeat([f"p{number:03}" for number in range(people)], years),
            "firm": rng.choice([f"f{number:02}" for number in range(firms)], rows),
            "kind": rng.choice(["x", "y", "z"], rows),
            "a": rng.normal(size=rows) + np.repeat(rng.normal(size=people), years),
            "b": rng.normal(size=rows),
            "w": rng.uniform(0.3, 3, rows),
        }
    )
    noise = rng.normal(size=rows) * (1 + table.a.abs()) + np.repeat(rng.normal(size=people), years)
    table["y"] = table.a + 2 * table.b + noise
    return table[rng.random(rows) > 0.1].reset_index(drop=True)


def close(ours, theirs, rtol=1e-8):
    np.testing.assert_allclose(np.array(ours, float), theirs, rtol=rtol, atol=1e-12)


def errors_of(model, *terms):
    return [model.to_dict()["std_errors"][term] for term in terms]


def by_refitting(formula, table, cluster):
    """The jackknife by its definition."""
    peer = smf.wls(formula, table, weights=table.w)
    x, y = peer.wexog, peer.wendog
    whole = np.linalg.lstsq(x, y)[0]
    kept = [(table[cluster] != name).to_numpy() for name in table[cluster].unique()]
    moves = np.array([np.linalg.lstsq(x[rows], y[rows])[0] - whole for rows in kept])
    names = [name.replace("[T.", "[") for name in peer.exog_names]
    return pd.DataFrame(moves.T @ moves * (len(kept) - 1) / len(kept), names, names)


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_two_way_clusters_agree_with_pyfixest():
    import pyfixest

    table = panel()
    ours = fitline.fit("y ~ a + b", table, weights="w", cluster_by=["person", "firm"])
    theirs = pyfixest.feols("y ~ a + b", table, weights="w", vcov={"CRV1": "person + firm"})
    close(ours.inference.std_errors, theirs.se())
    close(ours.inference.p_values, theirs.pvalue(), 1e-6)
    assert "by person and by firm (15 clusters" in str(ours)


@pytest.mark.parametrize("formula", ["y ~ a + b + kind", "y ~ a + b - 1"])
def test_the_jackknife_is_that_of_refitting(formula):
    model = fitline.fit(formula, panel(), weights="w", cluster_by="firm", errors="hc3")
    theirs = by_refitting(formula, panel(), "firm").rename(
        index={"Intercept": "(intercept)"}, columns={"Intercept": "(intercept)"}
    )
    terms = model.vcov().terms
    close(model.vcov(), theirs.loc[terms, terms])
    assert model.inference.df == 14


@pytest.mark.parametrize(("people", "cluster"), [(20, "person"), (305, "firm"), (305, "team")])
def test_the_jackknife_beside_effects_for_each_person(people, cluster):
    table = panel(people, years=5, firms=6)
    table["team"] = "t" + table.person.str[-1]
    formula = "y ~ a + b + person"
    model = fitline.fit(formula, table, weights="w", cluster_by=cluster, errors="hc3")
    theirs = by_refitting(formula, table, cluster)
    close(model.vcov(["a", "b"]), theirs.loc[["a", "b"], ["a", "b"]], 1e-6)


@pytest.mark.parametrize(("formula", "people"), [("y ~ a + b + kind", 40), ("y ~ a + person", 305)])
@pytest.mark.parametrize("lags", [0, 4])
def test_newey_west(formula, people, lags):
    table = panel(people, years=4).sample(frac=1, random_state=0)
    ours = fitline.fit(formula, table, weights="w", errors="hac", lags=lags)
    options = {"maxlags": lags, "use_correction": True}
    theirs = smf.wls(formula, table, weights=table.w).fit(cov_type="HAC", cov_kwds=options)
    names = ["Intercept", *(term.replace("[", "[T.") for term in ours.vcov().terms[1:])]
    close(ours.vcov(), theirs.cov_params().loc[names, names], 1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"lags": 7},
        {"cluster_by": ["person", "firm"]},
        {"cluster_by": ["person", "firm"], "errors": "hc3"},
        {"cluster_by": "person", "errors": "hc3"},
    ],
    ids=str,
)
def test_parts_of_any_size_and_a_saved_file_give_the_same_errors(options, tmp_path):
    table, formula = panel(), "y ~ a + b + kind"
    whole = fitline.fit(formula, table, **options)
    cuts = [0, 3, 5, 6, 100, 104, len(table)]  # some parts are shorter than the lags
    for number, (start, stop) in enumerate(pairwise(cuts)):
        table[start:stop].to_csv(tmp_path / f"part{number}.csv", index=False)
    for data in (str(tmp_path / "part*.csv"), dd.from_pandas(table, 11)):
        fitline.fit(formula, data, **options).save(tmp_path / "model.json")
        model = fitline.load(tmp_path / "model.json")
        close(model.vcov(), whole.vcov())
        assert fitline.diagnose(model, data).to_dict() == pytest.approx(
            whole.to_dict()["residual_tests"]
        )


@pytest.mark.parametrize("formula", ["y ~ person", "y ~ a + person", "y ~ a + treated"])
def test_a_term_that_sets_one_cluster_apart_has_no_error(formula):
    table = panel().assign(treated=lambda rows: (rows.person == "p007") * 1)
    model = fitline.fit(formula, table, cluster_by="person")
    unknown = [term for term, error in model.to_dict()["std_errors"].items() if error is None]
    assert unknown == [term for term in model.terms if term != "a"]
    assert any("no standard error" in line and unknown[0] in line for line in model.warnings)
    with pytest.raises(fitline.FitlineError, match="has no standard error"):
        model.test(f"{unknown[0]} = 0")


def test_uneven_clusters_are_named_with_their_effective_number():
    table = panel(60)
    assert not fitline.fit("y ~ a", table, cluster_by="person").warnings
    table.loc[: len(table) // 2, "person"] = "one large"
    shares = table.person.value_counts(normalize=True)
    (warning,) = fitline.fit("y ~ a", table, cluster_by="person").warnings
    assert f"effective number of {1 / (shares**2).sum():.1f}" in warning
    assert "errors='hc3'" in warning
    assert not fitline.fit("y ~ a", table, cluster_by="person", errors="hc3").warnings


def test_durbin_watson_and_breusch_pagan():
    table = panel()
    model, peer = fitline.fit("y ~ a + kind", table), smf.ols("y ~ a + kind", table).fit()
    statistic, p_value, *_ = het_breuschpagan(peer.resid, peer.model.exog)
    expected = [sm.stats.durbin_watson(peer.resid), statistic, 3, p_value]
    close(list(model.to_dict()["residual_tests"].values()), expected)
    close(list(fitline.diagnose(model, table).to_dict().values()), expected)
    assert "Durbin–Watson" in str(model)


@pytest.mark.parametrize("rows", [200, 6000])
def test_correlated_errors_in_time_order_get_a_caution(rows):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, rows))
    days = pd.date_range("2001-01-01", periods=rows)
    table = pd.DataFrame({"day": days, "x": x, "y": x + np.convolve(noise, np.ones(5), "same")})
    (warning,) = fitline.fit("y ~ x", table).warnings
    assert "order of day" in warning
    assert "errors='hac'" in warning
    assert not fitline.fit("y ~ x", table, errors="hac").warnings
    assert not fitline.fit("y ~ x", table.assign(y=x + noise)).warnings
    assert not fitline.fit("y ~ x", table.sort_values("y")).warnings


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"lags": -1}, "lags= needs a whole number from 0"),
        ({"lags": 3, "errors": "hc1"}, "Newey–West"),
        ({"errors": "hac", "cluster_by": "firm"}, "jackknife"),
        ({"cluster_by": ["firm", "person", "kind"]}, "one or two columns"),
        ({"cluster_by": [panel().firm, "person"]}, "one or two columns"),
        ({"cluster_by": [panel().firm, panel().person[1:]]}, "one or two columns"),
        ({"cluster_by": ["firm", "persn"]}, "Did you mean 'person'"),
    ],
)
def test_errors_that_cannot_be_meant(options, words):
    with pytest.raises(fitline.FitlineError, match=words):
        fitline.fit("y ~ a", panel(), **options)


def test_a_wild_value_leaves_a_methods_own_errors_alone():
    table = panel()
    usual = fitline.fit("y ~ a", table, method="huber").inference.std_errors
    table.loc[0, "y"] = 1e9
    close(fitline.fit("y ~ a", table, method="huber").inference.std_errors, usual, 0.05)


def test_two_way_clusters_may_be_arrays():
    table = panel()
    table.loc[3, "firm"] = None
    named = fitline.fit("y ~ a + b", table, cluster_by=["person", "firm"]).inference.std_errors
    x, ways = table[["a", "b"]], table[["person", "firm"]]
    for model in (
        fitline.fit("y ~ a + b", table, cluster_by=ways),
        fitline.fit(x.to_numpy(), table.y, cluster_by=[table.person, list(table.firm)]),
        fitline.fit(x, table.y, cluster_by=ways.to_numpy()),
        fitline.fit("y ~ a + b", dd.from_pandas(table, npartitions=3), cluster_by=ways),
    ):
        close(model.inference.std_errors, named)
    by_name, by_array = (
        fitline.fit("y ~ a | kind", table, cluster_by=given) for given in (list(ways), ways)
    )
    close(errors_of(by_array, "a"), errors_of(by_name, "a"))


def test_hc1_beside_clusters_is_the_usual_clustered_error():
    table = panel()
    ours = fitline.fit("y ~ a", table, errors="HC1", cluster_by="person")
    theirs = smf.ols("y ~ a", table).fit(cov_type="cluster", cov_kwds={"groups": table.person})
    close(ours.inference.std_errors, theirs.bse)


@pytest.mark.parametrize("formula", ["y ~ a + treated", "y ~ a + treated | person"])
def test_few_treated_clusters_are_named(formula, tmp_path):
    table = panel()
    later = table.groupby("person").cumcount() > 3
    table["treated"] = 1 * (later & (table.person < "p003"))
    fitline.fit(formula, table, cluster_by="person").save(tmp_path / "model.json")
    (warning,) = fitline.load(tmp_path / "model.json").warnings
    assert "Few clusters tell the effect of treated" in warning
    (warning,) = fitline.fit(formula, table, cluster_by="person", errors="hc3").warnings
    assert "even the jackknife" in warning
    table["treated"] = 1 * (later & (table.person < "p020"))
    assert not fitline.fit(formula, table, cluster_by="person").warnings


def test_a_pooled_panel_is_told_to_cluster():
    table = panel()
    table["year"] = 2000 + table.groupby("person").cumcount()
    table["y"] += 3 * np.sin(table.person.str[1:].astype(int) ** 2)
    (warning,) = fitline.fit("y ~ a + b", table).warnings
    assert "as in a panel" in warning and "cluster_by" in warning
    assert not fitline.fit("y ~ a + b", table, cluster_by="person").warnings
    assert not fitline.fit("y ~ a + b", table.sample(frac=1, random_state=0)).warnings


def test_a_series_that_is_sorted_within_years_is_in_time_order():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2020-01-05", periods=156, freq="W")})
    table = table.assign(x=rng.normal(size=156), y=rng.normal(size=156).cumsum())
    table = table.iloc[np.arange(156).reshape(3, 52)[:, ::-1].ravel()]  # each year runs backwards
    assert "errors='hac'" in fitline.fit("y ~ x", table).warnings[0]
