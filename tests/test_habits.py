"""What users of R, statsmodels and scikit-learn type by habit works, or gets a message."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

import fitline

FORMULA = "price ~ area + age"


def test_the_data_can_be_a_keyword_after_the_formula(homes):
    expected = smf.ols(FORMULA, data=homes).fit().params.to_numpy()[1:]
    np.testing.assert_allclose(fitline.fit(FORMULA, data=homes).coef, expected)
    by_keyword = fitline.compare(homes, formula=FORMULA).ranking
    assert fitline.compare(FORMULA, homes).ranking == by_keyword


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cov_type": "HC1"}, "Did you mean 'errors'"),
        ({"subset": "age > 3"}, "Did you mean 'where'"),
        ({"where": [True, False]}, "as in where='area > 100'"),
        ({"cluster_by": [[1, 2], [1], [1], [2, 3]]}, "takes one or two"),
        ({"method": "ridge", "penalty_factor": [1, 2]}, "as in penalty_factor={'area': 0}"),
        ({"method": "gd", "init": 0}, "needs 3 start values"),
    ],
)
def test_a_wrong_option_gets_its_cure(homes, options, words):
    with pytest.raises(fitline.FitlineError, match=words):
        fitline.fit(FORMULA, homes, **options)


def test_a_level_that_is_no_number_is_refused(homes):
    with pytest.raises(fitline.FitlineError, match="level is 'confidence'"):
        fitline.fit(FORMULA, homes).predict_interval(homes, "confidence")


def test_terms_can_be_named_in_other_ways(homes):
    model = fitline.fit("price ~ area * age + poly(log(area), 2)", homes)
    assert model.test("age:area").f == model.test("area:age").f
    assert model.test("poly(log(area))").df == 2
    assert fitline.side_by_side(model, terms="Intercept").records()[0]["term"] == "(intercept)"


def test_a_search_names_a_spline_as_one_term(homes):
    model = fitline.fit("price ~ ns(area, df=3)", homes, method="forward", criterion="AIC")
    assert model.details.chosen == ("ns(area)",)


def test_a_mean_alone_explains_nothing(homes):
    assert fitline.fit("price ~ 1", homes).r2 == 0


def test_influence_is_a_table(homes):
    model, peer = fitline.fit(FORMULA, homes), smf.ols(FORMULA, homes).fit().get_influence()
    influence, distances = model.influence(homes), peer.cooks_distance[0]
    np.testing.assert_allclose(influence.to_pandas()["cooks_distance"], distances)
    assert str(influence).splitlines()[2].split()[0] == str(distances.argmax() + 1)
    with pytest.raises(fitline.FitlineError, match="None of these rows"):
        model.influence(homes.assign(price=np.nan))


def test_anova_tests_a_column_that_was_filled(homes):
    homes.loc[::7, "age"] = np.nan
    small, large = (fitline.fit(f, homes, missing="keep") for f in ("price ~ area", FORMULA))
    assert fitline.anova(small, large).f == pytest.approx(large.test("age, missing(age)").f)
    with pytest.raises(fitline.FitlineError, match="different rows"):
        fitline.anova(fitline.fit("price ~ area", homes[1:]), large)


def test_after_dropped_rows_anova_points_to_the_same_test(homes):
    homes.loc[::7, "age"] = np.nan
    small, large = (fitline.fit(formula, homes) for formula in ("price ~ area", FORMULA))
    with pytest.raises(fitline.FitlineError, match=r"added terms to .*test"):
        fitline.anova(small, large)
    peers = [smf.ols(f, homes.dropna(subset="age")).fit() for f in ("price ~ area", FORMULA)]
    assert large.test("age").f == pytest.approx(peers[1].compare_f_test(peers[0])[0])


@pytest.mark.parametrize("options", [{}, {"method": "quantile", "quantile": 0.9}])
def test_anova_refuses_different_losses(homes, options):
    small = fitline.fit("price ~ area", homes, method="quantile")
    with pytest.raises(fitline.FitlineError, match="different losses"):
        fitline.anova(small, fitline.fit(FORMULA, homes, **options))


def test_huber_warns_of_correlated_errors_unless_it_allows_for_them():
    rng = np.random.default_rng(0)
    rows = {"year": np.arange(1900, 2000), "x": rng.normal(size=100)}
    rows["y"] = rows["x"] + rng.normal(size=100).cumsum()
    assert "errors='hac'" in " ".join(fitline.fit("y ~ x", rows, method="huber").warnings)
    assert not fitline.fit("y ~ x", rows, method="huber", errors="hac").warnings
