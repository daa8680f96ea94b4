"""R's words in formulas, against statsmodels on simulated data."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fitline


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(5)
    table = pd.DataFrame({"a": random.integers(0, 10, 200), "b": random.normal(size=200)})
    table["soil"] = random.choice(["Clay", "Loam", "Sand"], 200)
    table["plot"] = random.choice([2, 9, 10], 200)
    table["y"] = np.exp(random.normal(table.a / 9 + table.b / 4, 0.2))
    table["band"] = pd.cut(table.a, [0, 3, 6, 9], include_lowest=True)
    return table.assign(left=pd.cut(table.a, [-np.inf, 3, 6, np.inf], right=False))


def reloaded(model, folder):
    model.save(folder / "model.json")
    return fitline.load(folder / "model.json")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("cut(a, c(0, 3, 6, 9), include.lowest=TRUE)", "band"),
        ("0 + cut(a, c(-Inf, 3, 6, Inf), right=FALSE)", "0 + left"),
        ("b:cut(a, breaks=c(-1, 3, 6, 9))", "b:band"),
        ("ifelse(b > 0, log(b), a)", "np.where(b > 0, np.log(abs(b)), a)"),
        ("ifelse(soil == 'Sand', 1, center(b))", "np.where(soil == 'Sand', 1, center(b))"),
        ("asinh(b) + pmin(a, 4)", "np.arcsinh(b) + np.minimum(a, 4)"),
        ("log(pmax(a, b) + 5)", "np.log(np.maximum(a, b) + 5)"),
        ("C(soil, Sum) * b", "C(soil, Sum) * b"),
        ("C(plot, contr.sum)", "C(plot, Sum)"),
        ("0 + C(soil, Sum)", "0 + soil"),
        ("C(soil, Sum) * C(plot, Sum)", "C(soil, Sum) * C(plot, Sum)"),
    ],
)
def test_a_word_fits_and_predicts_as_the_peer(table, ours, theirs, tmp_path):
    data, peer = table.drop(columns=["band", "left"]), smf.ols(f"y ~ {theirs}", table).fit()
    model = reloaded(fitline.fit(f"y ~ {ours}", data), tmp_path)
    np.testing.assert_allclose(
        sorted(model.coef), sorted(peer.params.drop("Intercept", errors="ignore"))
    )
    np.testing.assert_allclose(model.predict(data), peer.fittedvalues)
    assert model.predict(data.iloc[0]) == pytest.approx(peer.fittedvalues[0])


def test_the_terms_are_named(table):
    model = fitline.fit("y ~ cut(a, c(-1, 3, 6, Inf)) + C(soil, Sum) + pmax(b, 0)", table)
    assert model.terms == [
        "cut(a)(3,6]",
        "cut(a)(6,Inf]",
        "soil[S.Clay]",
        "soil[S.Loam]",
        "pmax(b, 0)",
    ]


def test_sum_contrasts_take_the_levels_of_the_fitted_rows(table):
    model = fitline.fit("y ~ C(soil, Sum)", table, where="soil != 'Sand'")
    means = table.groupby("soil").y.mean()
    assert model.coef == pytest.approx([(means["Clay"] - means["Loam"]) / 2])
    unseen = model.predict_interval({"soil": "Sand"})
    assert unseen.prediction == pytest.approx(model.intercept)
    assert unseen.flags == [["unseen_level:soil"]]


@pytest.mark.parametrize("effects", ["", "| soil"])
def test_an_offset_is_part_of_every_prediction(table, effects, tmp_path):
    model = fitline.fit(f"log(y) ~ a + offset(b / 4) {effects}", table)
    peer = smf.ols(f"I(np.log(y) - b / 4) ~ a {effects.replace('|', '+')}", table).fit()
    assert model.coef == pytest.approx([peer.params["a"]])
    fitted, model = peer.fittedvalues + table.b / 4, reloaded(model, tmp_path)
    np.testing.assert_allclose(model.predict(table), np.exp(fitted))
    np.testing.assert_allclose(model.influence(table).residuals, peer.resid)
    np.testing.assert_allclose(model.influence(table).fitted, fitted)
    rmse = np.sqrt(np.mean((table.y - np.exp(fitted)) ** 2))
    assert fitline.evaluate(model, table).scores.rmse == pytest.approx(rmse)
    assert np.isnan(model.predict(table.assign(b=np.nan))).all()
    assert "+ offset(b / 4)" in str(model.summary())


def test_a_value_without_the_offset_is_refused_by_its_column(table):
    with pytest.raises(fitline.FitlineError, match=r"cannot be valued\. b "):
        fitline.value(fitline.fit("y ~ a + offset(b)", table), {"a": 1})


def test_an_offset_on_a_term_moves_only_its_coefficient(table):
    plain, moved = (fitline.fit(f"y ~ b{more}", table) for more in ("", " + offset(b)"))
    assert moved.coef == pytest.approx(plain.coef - 1)
    assert moved.predict(np.array([[2.0]])) == pytest.approx(plain.predict(np.array([[2.0]])))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("cut(a, c(0, 3, 9))", "where a = 0.*within its breaks"),
        ("cut(a, 4)", "rising breaks"),
        ("cut(a, c(9, 3, 0))", "rising breaks"),
        ("ifelse(a > 1, b)", r"ifelse\(a > 0, a, b\)"),
        ("offset(a):b", "may stand alone"),
        ("offset(a) + offset(b)", "may stand alone"),
        ("log(offset(a))", "may stand alone"),
        ("b + offset(log(a))", "no finite value"),
    ],
)
def test_a_wrong_call_is_refused(table, terms, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.fit(f"y ~ {terms}", table)


def test_an_event_study_is_drawn_in_the_order_of_its_periods(table):
    from fitline.plots import coefficients

    study = table.assign(since=np.arange(200) % 25 - 12)
    picture = coefficients(fitline.fit("y ~ C(since, Treatment(-1)) + b | soil", study))
    labels = [label.get_text() for label in picture.axes[0].get_yticklabels()]
    assert labels[:24] == [f"since[{period}]" for period in range(-12, 13) if period != -1]
