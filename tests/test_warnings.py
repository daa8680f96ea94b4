"""A fit warns of what matters, and a column's name or place decides nothing."""

import numpy as np
import pandas as pd
import pytest

import fitline


def flats(count=200):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": rng.uniform(40, 160, count), "age": rng.uniform(0, 60, count)})
    return table.assign(price=3e4 * table.area - 9e3 * table.age + rng.normal(1e6, 1e5, count))


@pytest.mark.parametrize("count", [40, 200, 20_000])
def test_wild_values_that_hide_each_other_are_named(count, tmp_path):
    table = flats(count)
    table.loc[[2, 9, 20, 33], "area"] *= 150
    fitline.fit(table, "price").save(tmp_path / "m.json")
    (warning,) = fitline.load(tmp_path / "m.json").warnings
    assert warning.startswith("area is far") and "rows: 3, 10, 21, 34." in warning


def test_wild_targets_are_named():
    table = flats()
    table.loc[[4, 5, 6], "price"] *= 1000
    (warning,) = fitline.fit("price ~ area", table).warnings
    assert warning.startswith("price is far") and "rows: 5, 6, 7." in warning


def test_one_slipped_decimal_point_is_named():
    table = flats()
    table.loc[7, "area"] *= 10
    (warning,) = fitline.fit("price ~ area + age", table).warnings
    assert warning.endswith("errors: 8.")


@pytest.mark.parametrize("seed", range(10))
def test_long_tails_rare_values_and_overlapping_columns_are_no_news(seed):
    rng, table = np.random.default_rng(seed), flats()
    table["lot"] = rng.lognormal(6, 1.5, 200)
    table["pool"] = np.where(table.index < 4, rng.uniform(20, 60, 200), 0)
    table["gross"] = table.area + rng.normal(size=200)
    assert not fitline.fit("price ~ area + gross + age + lot + pool", table).warnings


@pytest.mark.parametrize("name", ["warehouse", "screen_size", "showroom", "area"])
def test_one_name_does_not_make_products_homes(name):
    rng, kind = np.random.default_rng(0), np.repeat([0, 1, 2], [150, 120, 30])
    table = pd.DataFrame({"kind": np.array(["laptop", "phone", "cable"])[kind]})
    table[name] = rng.choice(list("abc"), 300)
    table["price"] = np.array([1000, 700, 7])[kind] * rng.lognormal(0, 0.15, 300)
    model = fitline.fit(table, "price", auto=True)
    assert model.account.rows_used == 300
    assert model.predict({"kind": "cable", name: "a"})[0] == pytest.approx(7, rel=0.1)


def test_the_latest_of_two_dates_is_asked_for():
    table = flats()
    table["built"] = pd.Timestamp("1960") + pd.to_timedelta(table.index * 37 % 200, "D")
    table["sold"] = pd.Timestamp("2020") + pd.to_timedelta(table.index, "D")
    for time in (None, "area"):
        with pytest.raises(fitline.FitlineError, match=r"time.*built, sold"):
            fitline.fit(table, "price", test_latest=True, time=time)
    model = fitline.fit(table, "price", test_latest=True, time="sold")
    np.testing.assert_allclose(model.coef, fitline.fit(table[:160], "price").coef)
    with pytest.raises(fitline.FitlineError, match="time= has no use here"):
        fitline.fit(table, "price", time="sold")


def test_a_wide_error_on_a_log_scale_is_a_factor():
    table = flats().assign(y=np.random.default_rng(0).lognormal(0, 3, 200))
    model = fitline.fit("log(y) ~ area", table)
    assert f"Typical error: a factor of {np.exp(model.noise.sigma):.2g}\n" in str(model)


def test_an_automatic_fit_prints_one_measure_of_error():
    summary = str(fitline.fit(flats(), "price", auto=True))
    assert "median error" in summary and "RMSE" not in summary and "Typical" not in summary
