"""Automatic fitting, on simulated data whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingRegressor

import fitline
from fitline import FitlineError


def market(count, seed=0):
    """Sales with a curve, an interaction, a price hill, estates and a rise of 6% a year."""
    rng = np.random.default_rng(seed)
    area, age = rng.lognormal(4.5, 0.35, count).round(1), rng.uniform(0, 80, count).round(1)
    north, east = rng.normal(size=(2, count))
    estate, days = rng.integers(0, 40, count), rng.integers(0, 1095, count)
    log = 8 + 0.8 * np.log(area) + 0.2 * np.exp(-age / 12) + 0.06 * days / 365
    log += 0.5 * np.exp(-((north - 0.5) ** 2) - east**2) + 0.15 * np.sin(estate * 7.0)
    log += 0.008 * (np.log(area) - 4.5) * (age - 40)
    return pd.DataFrame(
        {
            "area": area,
            "age": age,
            "a": (31.2 + north / 20).round(5),
            "b": (121.5 + east / 20).round(5),
            "estate": [f"estate {chr(97 + e // 20)}{chr(97 + e % 20)}" for e in estate],
            "sold": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"),
            "price": np.exp(log + rng.normal(0, 0.06, count)).round(),
        }
    )


def chosen(model):
    return {ingredient.kind: ingredient.columns for ingredient in model.auto.ingredients}


def median_error(predicted, table):
    return 100 * np.median(np.abs(predicted / table.price - 1))


def covered(model, table, level=0.9):
    got = model.predict_interval(table, level)
    return np.mean((got.lower <= table.price) & (table.price <= got.upper))


@pytest.fixture(scope="module")
def train():
    return market(400)


@pytest.fixture(scope="module")
def new():
    return market(3000, seed=1)


@pytest.fixture(scope="module")
def model(train):
    return fitline.fit(train, "price", auto=True)


def test_it_finds_the_structure_and_coordinates_by_their_values(model):
    assert model.auto.transform == "log"
    assert chosen(model)["location"] == ("a", "b")
    assert chosen(model)["index"] == ("sold",)
    assert "age" in chosen(model)["curves"]
    assert {"area", "age"} <= set(chosen(model)["interactions"])


def test_it_beats_boosting(model, train, new):
    def features(table):
        return table.drop(columns="price").astype({"estate": "category", "sold": "int64"})

    boosting = HistGradientBoostingRegressor().fit(features(train), np.log(train.price))
    theirs = median_error(np.exp(boosting.predict(features(new))), new)
    assert median_error(model.predict(new), new) < 0.8 * theirs


def test_intervals_cover_and_the_stated_error_is_that_of_new_rows(model, new):
    assert 0.87 < covered(model, new) < 0.93
    actual = median_error(model.predict(new), new)
    assert model.auto.errors.median_percent == pytest.approx(actual, rel=0.15)


def test_the_plain_error_is_that_of_least_squares_with_each_row_left_out(homes):
    model = fitline.fit(homes, "price", features=["area", "age", "district"], auto=True)
    press = smf.ols("price ~ area + age + district", homes).fit().get_influence().resid_press
    assert model.auto.plain_errors.rmse == pytest.approx(np.sqrt(np.mean(press**2)), rel=1e-5)


def test_intervals_widen_where_data_is_thin(model, new):
    def width(**changes):
        got = model.predict_interval(new[:200].assign(**changes))
        return np.median(np.log(got.upper / got.lower))

    assert width(estate="never seen") > 1.4 * width()
    assert width(a=31.6, b=122.0) > 1.2 * width()
    assert width(area=np.nan) > 2 * width()


def test_the_trend_continues_past_the_last_sale(model, new):
    early, late = (model.predict(new[:50].assign(sold=d)) for d in ("2024-01-01", "2025-01-01"))
    damped = 0.06 * 2 * (1 - np.exp(-1 / 2))  # the first year of a pace that fades by e in two
    assert np.log(late / early) == pytest.approx(damped, abs=0.02)


def test_a_saved_model_predicts_the_same_and_a_second_fit_is_identical(model, train, new, tmp_path):
    model.save(tmp_path / "first.json")
    fitline.fit(train, "price", auto=True).save(tmp_path / "second.json")
    assert (tmp_path / "first.json").read_bytes() == (tmp_path / "second.json").read_bytes()
    loaded = fitline.load(tmp_path / "first.json")
    assert loaded.auto == model.auto
    np.testing.assert_array_equal(*(m.predict_interval(new).upper for m in (model, loaded)))


def test_repeated_rows_change_neither_the_model_nor_its_stated_error(model, train, new):
    repeated = fitline.fit(pd.concat([train, train[:250], train[:100]]), "price", auto=True)
    assert repeated.auto.repeats == 350
    assert repeated.auto.errors.rmse == pytest.approx(model.auto.errors.rmse)
    np.testing.assert_allclose(repeated.predict(new), model.predict(new))


def test_rows_that_are_equal_by_coincidence_all_count():
    x = np.repeat([0.0, 1.0], 200)[:, None]
    y = np.r_[np.arange(200) < 40, np.arange(200) < 120].astype(float)
    model = fitline.fit(x, y, auto=True)
    assert model.auto.repeats == 0
    assert model.predict([[0], [1]]) == pytest.approx([0.2, 0.6], abs=0.02)


def test_mistyped_prices_barely_matter(model, train, new):
    spoilt = train.assign(price=train.price * np.where(np.arange(len(train)) % 40, 1, 100))
    robust = fitline.fit(spoilt, "price", auto=True, screen=False)
    assert robust.auto.outliers >= 10
    assert median_error(robust.predict(new), new) < 1.15 * median_error(model.predict(new), new)


@pytest.mark.parametrize("logged", [True, False])
def test_medians_and_means_of_a_skewed_target(logged):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, (2000, 1))
    y = (
        np.exp(x[:, 0] + rng.normal(0, 0.6, 2000))
        if logged
        else x[:, 0] + rng.exponential(2, 2000) - 3
    )
    model = fitline.fit(x, y, auto=True)
    median, mean = (np.exp(2), np.exp(2.18)) if logged else (2 * np.log(2) - 1, 1)
    assert model.predict([[2]])[0] == pytest.approx(median, rel=0.05, abs=0.12)
    assert model.predict([[2]], kind="mean")[0] == pytest.approx(mean, rel=0.05, abs=0.12)


def test_postcodes_are_found_by_their_values():
    rng = np.random.default_rng(0)
    place, area = rng.integers(0, 30, 400), rng.uniform(40, 200, 400)
    price = area * np.exp(0.3 * np.sin(place * 7.0) + rng.normal(0, 0.03, 400))
    table = pd.DataFrame({"where": 98001 + 3 * place, "area": area, "price": price})
    model = fitline.fit(table, "price", auto=True)
    assert "where" in chosen(model)["levels"]
    assert model.auto.errors.median_percent < 3


def test_synergy_and_diminishing_returns_halve_the_error_of_a_plane():
    rng = np.random.default_rng(0)
    tv, radio, paper = rng.uniform(1, [300, 50, 100], (200, 3)).T
    sales = 2 * np.log(tv) + 0.001 * tv * radio + rng.normal(0, 0.4, 200)
    table = pd.DataFrame({"tv": tv, "radio": radio, "paper": paper, "sales": sales})
    plain, auto = (fitline.fit(table, "sales", auto=a, test_size=0.25) for a in (False, True))
    assert auto.validation.test.rmse < 0.5 * plain.validation.test.rmse


def test_linear_data_keeps_its_plane():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    model = fitline.fit(x, 50 + x @ [3, -2, 6] + rng.normal(0, 0.3, 300), auto=True)
    assert (model.auto.transform, model.terms) == ("plain", ["x1", "x2", "x3"])
    assert model.coef == pytest.approx([3, -2, 6], abs=0.06)


def test_few_rows_get_lines_and_a_warning(cli, houses):
    report = json.loads(cli("fit", houses, "--target", "price", "--auto", "--json").stdout)
    assert [part["kind"] for part in report["auto"]["ingredients"]] == ["lines"]
    assert any("only 16 rows" in warning for warning in report["warnings"])


def test_held_out_rows_have_no_say(train):
    table = train[["area", "age", "sold", "price"]]
    late = table.sold > table.sold.quantile(0.9)
    first, second = (
        fitline.fit(t, "price", auto=True, test_size=0.2, test_latest=True)
        for t in (table, table.assign(price=table.price.mask(late, -1)))
    )
    np.testing.assert_array_equal(first.coef, second.coef)


def test_weights_decide_whom_to_believe_whatever_their_unit():
    rng = np.random.default_rng(0)
    x, sure = rng.uniform(-1, 1, (300, 1)), np.arange(300) % 10 == 0
    y = 2 * x[:, 0] + rng.normal(0, np.where(sure, 0.01, 3))
    first, second = (
        fitline.fit(x, y, weights=np.where(sure, 9e4, 1) * k, auto=True) for k in (1, 1e3)
    )
    assert first.predict([[1]])[0] == pytest.approx(2, abs=0.02)
    np.testing.assert_allclose(first.predict_interval(x).upper, second.predict_interval(x).upper)


def test_rows_beyond_the_sample_improve_the_fit(monkeypatch, new):
    monkeypatch.setattr("fitline.auto.sample.MAX_ROWS", 300)
    table = market(4000, seed=2)
    table.loc[::50, "age"] = np.nan
    streamed, sampled = (fitline.fit(t, "price", auto=True) for t in (table, table[:300]))
    assert (streamed.auto.rows, streamed.account.rows_used) == (300, 4000)
    assert median_error(streamed.predict(new), new) < 0.9 * median_error(sampled.predict(new), new)
    assert 0.86 < covered(streamed, new) < 0.95


def test_a_category_past_the_limit_of_levels_is_named(monkeypatch, homes):
    monkeypatch.setattr("fitline.auto.terms.MAX_LEVELS", 3)
    model = fitline.fit(homes, "price", auto=True)
    assert "district" not in model.features
    assert any("Left out district" in warning for warning in model.warnings)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**32 - 1),
    count=st.integers(5, 70),
    target=st.sampled_from(["noisy", "exact", "constant", "counts", "mostly zero"]),
    unit=st.sampled_from([1e-9, 1, 1e12]),
)
def test_awkward_columns_give_finite_ordered_intervals(seed, count, target, unit):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=count)
    gappy = np.where(rng.random(count) < 0.5, np.nan, rng.lognormal(0, 3, count))
    x = np.column_stack([a * unit, a, np.ones(count), gappy, a > 1, 1.7e9 + np.arange(count)])
    y = {
        "noisy": np.exp(a + rng.normal(size=count)) * unit,
        "exact": 2 * a,
        "constant": np.full(count, 7.0),
        "counts": rng.poisson(2, count),
        "mostly zero": np.maximum(a - 1, 0),
    }[target]
    model = fitline.fit(x, y, auto=True)
    got = model.predict_interval(x)
    assert np.isfinite([got.lower, got.upper]).all()
    assert (got.lower <= got.prediction).all()
    assert (got.prediction <= got.upper).all()
    json.dumps(model.to_dict(), allow_nan=False)
    # With under two rows a column, shrinking is as likely a story as an exact fit.
    if target == "constant" or (target == "exact" and count > 2 * x.shape[1]):
        np.testing.assert_allclose(got.prediction, y, atol=0.02)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[1], [2], [4]], [1, 2, 3], "at least 5 usable rows"),
        ([[1], [2]], [np.nan, np.nan], "No row is left"),
        ([[1], [np.inf], [3], [4], [5]], [1, 2, 3, 4, 5], "infinite in data row 2"),
        (np.ones((6, 501)), np.arange(6), "at most 500 features"),
        (scipy.sparse.eye(9, format="csr"), np.arange(9), "dense array"),
    ],
)
def test_refusals(x, y, message):
    with pytest.raises(FitlineError, match=message):
        fitline.fit(x, y, auto=True)


def test_a_target_far_from_zero_takes_no_log_without_evidence():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 2))
    y = 20 + 2 * x[:, 0] + x[:, 1] + rng.normal(size=600)
    model = fitline.fit(x, y, auto=True)
    assert model.auto.transform == "plain"
    assert model.predict(np.array([[8.0, 8.0]]))[0] == pytest.approx(44, abs=1)
