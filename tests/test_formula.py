import numpy as np
import pandas as pd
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
        ("price ~ area + I(area^2)", "price ~ area + I(area**2)"),
        ("price ~ np.log(area + 1) + I(area / (w**2 + 1)) + np.exp(-age / 50)", None),
        ("price ~ log1p(age) + abs(age - 30)", "price ~ np.log1p(age) + np.abs(age - 30)"),
        ("price ~ I(np.log(area) / np.log(2)) + I(2 ** -w) + np.power(age, 1.5e0)", None),
        ("price ~ (area + age + district)**2", None),
        ("price ~ (area + age + w)^3 - area:w", "price ~ (area + age + w)**3 - area:w"),
        ("price ~ district / area", None),
        ("price ~ district / (area + age)", None),
        ("price ~ area + -1", "price ~ area - 1"),
        ("price ~ area + I(age > 30) + -1", None),
        ("price ~ area:I(age > 30) + I((w > 1) & (area <= 90))", None),
        ("price ~ 0 + I(age > 30) + district", None),
        ("price ~ area * I(district == 'west') + I(district != 'east')", None),
        (
            "price ~ 0 + I(district in ['west', 'East'])",
            "price ~ I(district.isin(['west','east']))",
        ),
        ("price ~ I(20 < age < 40)", "price ~ I((20 < age) & (age < 40))"),
        ("price ~ I(center(age)**2) + standardize(area):w", None),
        ("price ~ bs(area, df=5) + bs(age, knots=[20, 40], degree=1)", None),
        ("price ~ cr(area, df=4) + age", None),
        ("price ~ 0 + cr(area, df=4)", None),
        ("price ~ ns(age, knots=c(20, 40))", "price ~ cr(age, knots=[20, 40])"),
        ("price ~ bs(center(age), df=4) * district", None),
        ("price ~ factor(district) + Q('area')", "price ~ district + area"),
    ],
)
def test_formulas_span_what_statsmodels_does(homes, ours, theirs):
    model, peer = fitline.fit(homes, formula=ours), smf.ols(theirs or ours, homes).fit()
    np.testing.assert_allclose(model.predict_interval(homes).prediction, peer.fittedvalues, 1e-9)
    assert model.goodness.df_resid == peer.df_resid
    assert not model.to_dict()["aliased"] or "agent" in ours  # one pair of levels has no row


@pytest.mark.parametrize(
    "formula",
    [
        "price ~ center(area) + standardize(age)",
        "price ~ bs(area, df=6, degree=2)",
        "price ~ C(district, Treatment('south'))",
        "price ~ C(district, Treatment(reference='west')) * area",
    ],
)
def test_learnt_parameters_are_patsys_and_are_saved(homes, formula, tmp_path):
    train, new = homes[:300], homes[300:].query("50 < area < 190")
    model, peer = fitline.fit(formula, train), smf.ols(formula, train).fit()
    np.testing.assert_allclose(sorted(model.coef), sorted(peer.params[1:]), 1e-9)
    model.save(tmp_path / "model.json")
    loaded = fitline.load(tmp_path / "model.json")
    np.testing.assert_allclose(loaded.predict(new), peer.predict(new), 1e-9)
    updated = loaded.update(homes[300:])
    assert updated.terms == model.terms


@pytest.mark.parametrize(
    "call",
    [
        "relevel(factor(district), ref='south')",
        "relevel(district, 'South')",
        "C(district, contr.treatment(base='south'))",
    ],
)
def test_a_baseline_in_rs_spellings(homes, call):
    model, means = fitline.fit(homes, f"price ~ {call}"), homes.groupby("district").price.mean()
    assert model.terms == ["district[east]", "district[north]", "district[west]"]
    np.testing.assert_allclose(model.coef, means.drop("south") - means["south"])


def test_scale_divides_by_rs_standard_deviation(homes):
    slope = np.polyfit(homes.area, homes.price, 1)[0]
    assert fitline.fit("price ~ scale(area)", homes).coef == pytest.approx(slope * homes.area.std())


@pytest.mark.parametrize("call", ["ns(age, df=4)", "cr(age, df=4)"])
def test_a_natural_spline_is_straight_beyond_the_data(homes, call):
    far = fitline.fit(f"price ~ {call}", homes).predict({"age": [70, 80, 90]})
    assert far[1] == pytest.approx((far[0] + far[2]) / 2, 1e-12)


def test_knots_come_from_all_rows_in_any_order(homes, monkeypatch):
    monkeypatch.setattr("fitline.io.passes.BATCH_ROWS", 64)
    monkeypatch.setattr("fitline.io.sampling.SAMPLE_ROWS", 64)
    monkeypatch.setattr("fitline.design.distribution.MAX_DISTINCT", 200)
    formula = "price ~ ns(area, df=3)"
    fits = [fitline.fit(formula, rows) for rows in (homes, homes.sort_values("area"))]
    np.testing.assert_allclose(fits[0].coef, fits[1].coef, 1e-10)
    knots = fits[0].design.terms[0].factors[0].learnt[1:]
    np.testing.assert_allclose(knots, homes.area.quantile([0, 1 / 3, 2 / 3, 1]), 0.05)


def test_terms_are_named_as_they_were_written(homes):
    parts = ["I((area + age)^2)", "I(area - (age - w))", "log(area + 1)", "I(district == 'west')"]
    assert fitline.fit("price ~ " + " + ".join(parts), homes).terms == parts


def test_a_date_as_a_level_is_named_as_a_date(homes):
    homes["day"] = np.tile(["2024-03-01", "2024-03-08"], 200)
    assert fitline.fit("price ~ C(day)", homes).terms == ["day[2024-03-08]"]
    later = fitline.fit("price ~ I(day >= '2024-03-08')", homes)
    assert later.coef == pytest.approx(homes.price[1::2].mean() - homes.price[::2].mean())


def test_a_log1p_target_predicts_in_the_original_unit(homes):
    formula = "np.log1p(price) ~ area"
    model, peer = fitline.fit(formula, homes), smf.ols(formula, homes).fit()
    np.testing.assert_allclose(model.predict(homes), np.expm1(peer.fittedvalues))
    mean = np.expm1(peer.fittedvalues + peer.scale / 2)
    np.testing.assert_allclose(model.predict(homes, kind="mean"), mean)


def test_a_name_with_a_tilde_is_still_a_target(homes):
    assert fitline.fit(homes.rename(columns={"price": "net~gross"}), "net~gross").r2 > 0.9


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
        ("price ~ I(area + )", "character 18"),
        ("price ~ C(district, Treatment('moon'))", "no level 'moon'"),
        ("price ~ bs(area, df=2)", "whole df"),
        ("price ~ bs(area, knots=[900])", "area runs from"),
        ("price ~ I(district > 'a')", "holds text"),
        ("price ~ I(" + "area + " * 5000 + "1)", "100 operations"),
        ("price ~ I(" + "-" * 5000 + "area)", "at most 20 deep"),
        ("price ~ (" + " + ".join(f"I(age + {n})" for n in range(60)) + ")^9", "5,000 terms"),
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


PIECES = ["area", "age", "district", "log(", "C(", "poly(", ", 2)", *"()+-:*.01~'`/^>=", " "]
PIECES += ["I(", "bs(", "ns(", "center(", ", df=4)", "in ", "not "]


@given(st.lists(st.sampled_from(PIECES), max_size=9))
def test_any_text_fits_or_is_refused_clearly(homes, pieces):
    try:
        model = fitline.fit(homes, formula="price ~ " + "".join(pieces))
    except fitline.FitlineError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert np.isfinite(model.predict(homes)).all()


def test_a_lag_follows_the_date_in_any_order_of_rows(homes, tmp_path):
    homes["day"] = pd.date_range("2020-01-31", periods=400, freq="ME")
    shifted = homes.assign(before=homes.price.shift(), earlier=homes.area.shift(2))
    peer = smf.ols("price ~ before + np.log(earlier)", shifted).fit()
    shuffled = homes.sample(frac=1, random_state=0)
    fitline.fit("price ~ lag(price) + log(lag(area, 2))", shuffled).save(tmp_path / "model.json")
    model = fitline.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.coef, peer.params[1:])
    np.testing.assert_allclose(model.predict(homes)[2:], peer.fittedvalues)
    typed = model.predict({"lag(price)": homes.price[1], "lag(area, 2)": homes.area[0]})
    assert (typed, model.account.rows_used) == (pytest.approx(peer.fittedvalues[2]), 398)
    assert fitline.evaluate(model, homes).scores.rows == 400


@pytest.mark.parametrize("time", ["", ", time=year"])
def test_a_lag_stays_within_its_unit(homes, time):
    homes["year"] = homes.groupby("agent").cumcount()
    shifted = homes.assign(before=homes.groupby("agent").area.shift())
    if time:  # a year that one unit lacks has no value to pass on
        shifted.loc[
            shifted.index[shifted.agent == homes.agent[100]].to_series().shift(-1)[100], "before"
        ] = np.nan
        homes, shifted = homes.drop(100), shifted.drop(100)
    model = fitline.fit(f"price ~ lag(area, by=agent{time})", homes)
    np.testing.assert_allclose(model.coef, smf.ols("price ~ before", shifted).fit().params[1:])
    with pytest.raises(fitline.FitlineError, match=r"same 'year'.*entity="):
        fitline.fit("price ~ lag(area, time=year)", homes)


@pytest.mark.parametrize("left", ["np.log(y / a)", "I((y + 1) / a)", "np.log10(y)"])
def test_a_target_may_be_arithmetic(left, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(1, 9, (60, 3)), columns=["y", "a", "b"])
    fitline.fit(f"{left} ~ a + b", table[:40]).save(tmp_path / "model.json")
    model = fitline.load(tmp_path / "model.json").update(table[40:])
    expected = smf.ols(f"{left} ~ a + b", table).fit().params
    np.testing.assert_allclose([model.intercept, *model.coef], expected)
    assert "y" not in fitline.fit(f"{left} ~ .", table).terms


def test_an_event_study_is_measured_from_the_chosen_period():
    table = pd.DataFrame({"unit": np.repeat(range(8), 3), "q": ["a", "b", "c"] * 8})
    table["treated"] = (table.unit < 4) * 1
    table["y"] = table.unit + table.treated * table.q.map({"a": 1, "b": 3, "c": 8})
    model = fitline.fit("y ~ treated:C(q, Treatment('b')) | unit + q", table)
    effects = {"q[a]:treated": -2, "q[b]:treated": 0, "q[c]:treated": 5}
    assert model.to_dict()["coefficients"] == pytest.approx(effects, abs=1e-8)
