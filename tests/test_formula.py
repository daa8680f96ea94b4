import numpy as np
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import fitline


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("price ~ area * age", None),
        ("price ~ area * district", None),
        ("price ~ area:district", None),
        ("price ~ district * agent", None),
        ("price ~ district:agent", None),
        ("price ~ 0 + district + agent", None),
        ("price ~ area + age - 1", None),
        ("price ~ (area + age):district + w - w", None),
        ("price ~ 1", None),
        ("price ~ . - agent", "price ~ area + age + district + w"),
        ("price ~ log(area) + sqrt(age)", "price ~ np.log(area) + np.sqrt(age)"),
        ("price ~ poly(age, 3)", "price ~ age + I(age**2) + I(age**3)"),
        ("price ~ poly(log(age), 2)", "price ~ np.log(age) + I(np.log(age)**2)"),
    ],
)
def test_formulas_span_what_statsmodels_does(homes, ours, theirs):
    model, peer = fitline.fit(homes, formula=ours), smf.ols(theirs or ours, homes).fit()
    np.testing.assert_allclose(model.predict_interval(homes).prediction, peer.fittedvalues, 1e-9)
    assert model.goodness.df_resid == peer.df_resid


def test_quoted_and_chinese_names_and_numbers_as_levels(homes):
    frame = homes.rename(columns={"area": "floor area", "price": "价格（万）", "age": "房龄"})
    frame["rooms"] = np.arange(400) % 3 + 9
    model = fitline.fit(frame, formula="`价格（万）` ～ 'floor area' ＋ 房龄 + C(rooms)")
    assert model.terms == ["floor area", "房龄", "rooms[10]", "rooms[11]"]


def test_a_log_target_predicts_in_the_original_unit(homes):
    model = fitline.fit(homes, formula="log(price) ~ area")
    peer = smf.ols("np.log(price) ~ area", homes).fit()
    ours, theirs = model.predict_interval(homes), peer.get_prediction()
    np.testing.assert_allclose(ours.prediction, np.exp(peer.fittedvalues))
    np.testing.assert_allclose(np.c_[ours.lower, ours.upper], np.exp(theirs.conf_int(obs=True)))
    mean = np.exp(peer.fittedvalues + peer.scale / 2)
    np.testing.assert_allclose(model.predict(homes, kind="mean"), mean)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("price area", "then '~'"),
        ("price ~ area +", "name is expected"),
        ("price ~ (area", "close every bracket"),
        ("price ~ area ^ 2", "poly"),
        ("price ~ floor area", "in quotes"),
        ("price ~ aera", "Did you mean 'area'"),
        ("price ~ __import__('os')", "no function"),
        ("price ~ log(district)", "column of numbers"),
        ("price ~ poly(age, 99)", "1 to 20"),
        ("price ~ price", "target cannot"),
        ("district ~ area", "column of numbers"),
        ("price ~ " + "(" * 500 + "area" + ")" * 500, "at most 20 deep"),
        ("price ~ poly(age, 20):poly(area, 20):poly(w, 20)", "5,000 terms"),
    ],
)
def test_a_bad_formula_gets_a_clear_message(homes, formula, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.fit(homes, formula=formula)


def test_a_log_of_zero_names_its_row(homes):
    homes.loc[6, "age"] = 0
    with pytest.raises(fitline.FitlineError, match=r"log\(age\) .* row 7, where age = 0"):
        fitline.fit(homes, formula="price ~ log(age)")


PIECES = ["area", "age", "district", "log(", "C(", "poly(", ", 2)", *"()+-:*.01~'`", " "]


@given(st.lists(st.sampled_from(PIECES), max_size=9))
def test_any_text_fits_or_is_refused_clearly(homes, pieces):
    try:
        model = fitline.fit(homes, formula="price ~ " + "".join(pieces))
    except fitline.FitlineError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert np.isfinite(model.predict(homes)).all()
