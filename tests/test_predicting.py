import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

import fitline


def test_prediction_intervals_agree_with_statsmodels_and_columns_match_by_name(homes):
    formula = "price ~ area * district + age"
    ours = fitline.fit(homes, formula=formula).predict_interval(homes.iloc[:, ::-1], level=0.8)
    theirs = smf.ols(formula, homes).fit().get_prediction().conf_int(obs=True, alpha=0.2)
    np.testing.assert_allclose(np.c_[ours.lower, ours.upper], theirs, rtol=1e-10)
    assert not any(ours.flags)


@pytest.mark.parametrize("formula", ["price ~ area + district", "price ~ area * district"])
def test_an_unseen_level_is_an_average_one_with_a_wider_interval(homes, formula):
    model, shares = fitline.fit(homes, formula=formula), homes.district.value_counts(normalize=True)
    result = model.predict_interval(pd.DataFrame({"district": [*shares.index, "moon"], "area": 90}))
    assert result.prediction[-1] == pytest.approx(result.prediction[:-1] @ shares)
    widths = result.upper - result.lower
    assert 1.5 * widths[:-1].max() < widths[-1] < 4 * widths[:-1].max()
    assert result.flags == [[], [], [], [], ["unseen_level:district"]]


def test_bad_rows_are_flagged_and_never_fail_the_batch(homes):
    model = fitline.fit(homes, formula="price ~ log(area) + age")
    rows = pd.DataFrame({"area": ["90", "", "0", "lots", "41"], "age": [5, 5, 5, 5, 900]})
    good, gap, zero, typo, old = model.predict_interval(rows).to_list()
    assert good["flags"] == []
    assert (gap["flags"], typo["flags"]) == (["missing:area"], ["unreadable:area"])
    assert gap["prediction"] == pytest.approx(np.polyval(np.polyfit(homes.age, homes.price, 1), 5))
    assert gap["upper"] - gap["lower"] > 2 * (good["upper"] - good["lower"])
    assert (zero["prediction"], zero["flags"][-1]) == (None, "invalid:area")
    assert old["flags"] == ["outside_range:age", "negative"]


def test_a_gap_in_an_array_is_filled_from_the_other_columns(homes):
    x = homes[["area", "age"]].to_numpy()
    model = fitline.fit(x, homes.price)
    assert model.predict([np.nan, 5]) == pytest.approx(
        np.polyval(np.polyfit(x[:, 1], homes.price, 1), 5)
    )
    with pytest.raises(fitline.FitlineError, match="needs 2 columns"):
        model.predict(np.ones((4, 3)))


@pytest.mark.parametrize("as_arrays", [False, True])
def test_the_test_rows_are_scikit_learns(homes, as_arrays):
    x, y = homes[["area", "age"]], homes.price
    model = fitline.fit(x.to_numpy() if as_arrays else x, y, test_size=0.33, seed=7)
    x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.33, random_state=7)
    peer = LinearRegression().fit(x_train, y_train)
    np.testing.assert_allclose(model.coef, peer.coef_)
    scores = [
        metrics.root_mean_squared_error,
        metrics.mean_absolute_error,
        lambda *pair: 100 * metrics.mean_absolute_percentage_error(*pair),
        metrics.r2_score,
    ]
    elsewhere = fitline.evaluate(model, x_test.to_numpy(), y_test).scores
    for ours, rows, actual in [
        (model.validation.train, x_train, y_train),
        (model.validation.test, x_test, y_test),
        (elsewhere, x_test, y_test),
    ]:
        expected = [score(actual, peer.predict(rows)) for score in scores]
        np.testing.assert_allclose([ours.rmse, ours.mae, ours.mape, ours.r2], expected)


def test_the_latest_rows_can_be_held_out(homes):
    days = np.random.default_rng(0).permutation(400)
    homes["sold"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    model = fitline.fit(homes, formula="price ~ area + sold", test_latest=True, test_size=0.25)
    earlier = fitline.fit(homes[days < 300], formula="price ~ area + sold")
    np.testing.assert_allclose(model.coef, earlier.coef)


def test_names_stay_text_in_a_notebook_and_a_terminal(homes):
    homes["district"] = homes.district.replace({"west": "<script>\x1b[2J"})
    model = fitline.fit(homes, "price")
    assert "&lt;script&gt;" in model._repr_html_()
    assert "<script>" not in model._repr_html_()
    assert "\x1b" not in str(model)


def test_a_home_with_no_date_has_one_figure_by_every_route():
    model = fitline.fit(fitline.examples_folder() / "sales_simulated.csv", "price", auto=True)
    row = dict.fromkeys(model.features) | {"area": 120}
    (found,) = model.predict_interval(row).to_list()
    assert found["prediction"] == pytest.approx(fitline.value(model, {"area": 120}).value)
    assert found["prediction"] == pytest.approx(fitline.value_roll(model, [row]).value[0])
    assert "as_of_latest:date" in found["flags"]


def test_no_rule_about_homes_changes_a_plain_fit():
    sales = pd.read_csv(fitline.examples_folder() / "sales_simulated.csv")[
        ["area", "rooms", "date", "price"]
    ]
    neutral = sales.set_axis(["a", "b", "date", "y"], axis=1)
    ours = fitline.fit(sales, "price").predict_interval({"area": 120, "rooms": 3, "date": None})
    other = fitline.fit(neutral, "y").predict_interval({"a": 120, "b": 3, "date": None})
    assert ours.to_list() == other.to_list()
    assert ours.flags == [["missing:date"]]


def test_a_number_among_text_keeps_its_value(houses):
    model = fitline.fit(houses, "price")
    rows = [{"area": area, "rooms": 2} for area in (61.125, "61,5", "70,25")]
    expected = model.predict(np.array([[61.125, 2], [61.5, 2], [70.25, 2]]))
    np.testing.assert_allclose(model.predict(rows), expected)
