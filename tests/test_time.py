"""Lags, leads, differences and Newey–West errors follow one timeline. The data is simulated."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fitline

PANEL = {"time": "year", "entity": "shop"}


@pytest.fixture
def shops():
    """Twelve shops over nine years, shuffled, with pandas' shifts beside them."""
    random = np.random.default_rng(3)
    table = pd.DataFrame(
        {"shop": np.repeat([*"abcdefghijkl"], 9), "year": [*range(2001, 2010)] * 12}
    )
    table["x"], table["y"] = np.exp(random.normal(size=(2, 108)).cumsum(axis=1) / 5)
    own = table.groupby("shop")
    table = table.assign(x1=own.x.shift(), x2=own.x.shift(2), y1=own.y.shift(), xn=own.x.shift(-1))
    return table.sample(frac=1, random_state=1)


def series(times, name="day"):
    x, y = np.random.default_rng(4).normal(size=(2, len(times))).cumsum(axis=1)
    return pd.DataFrame({name: times, "x": x, "y": y}).assign(x1=lambda t: t.x.shift())


def assert_fits_as(model, formula, table):
    peer = smf.ols(formula, table).fit()
    assert model.account.rows_used == peer.nobs
    np.testing.assert_allclose(model.coef, peer.params[1:])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("y ~ lead(x) + lag(x, 2) + lag(y)", "y ~ xn + x2 + y1"),
        ("diff(y) ~ diff(x, 2)", "I(y - y1) ~ I(x - x2)"),
        ("diff(log(y)) ~ lag(diff(log(x)))", "np.log(y / y1) ~ np.log(x1 / x2)"),
        ("log(y / lag(y)) ~ I(100 * diff(x) / lag(x))", "np.log(y / y1) ~ I(100 * (x / x1 - 1))"),
        ("log(lead(x)) ~ x + lag(y / x)", "np.log(xn) ~ x + I(y1 / x1)"),
    ],
)
def test_lags_nest_on_both_sides_and_are_saved(shops, ours, theirs, tmp_path):
    shops.to_csv(file := tmp_path / "shops.csv", index=False)
    fitline.fit(ours, file, **PANEL).save(tmp_path / "model.json")
    model = fitline.load(tmp_path / "model.json")
    assert_fits_as(model, theirs, shops)
    expected = smf.ols(theirs, shops).fit().fittedvalues
    found = pd.Series(model.predict(shops), shops.index)[expected.index]
    np.testing.assert_allclose(np.log(found) if ours.startswith("log") else found, expected)
    assert fitline.evaluate(model, file).scores.rows >= len(expected)
    assert "Time follows year, within each shop." in str(model.summary())


def test_a_lag_comes_before_the_filter_and_jumps_no_year(shops):
    model = fitline.fit("y ~ lag(x)", shops, where="year != 2004", **PANEL)
    assert_fits_as(model, "y ~ x1", shops.query("year != 2004"))
    model = fitline.fit("y ~ lag(x)", shops.query("year != 2004"), **PANEL)
    assert_fits_as(model, "y ~ x1", shops.query("year not in (2004, 2005)"))


def test_a_filter_may_pick_one_series(shops):
    model = fitline.fit("y ~ lag(x)", shops, where="shop == 'c'")
    assert_fits_as(model, "y ~ x1", shops.query("shop == 'c'"))


def test_a_survey_that_turns_biennial_has_gaps(shops):
    waves = shops.query("year not in (2004, 2006, 2008)")
    model = fitline.fit("y ~ lag(x)", waves, missing="drop", **PANEL)
    assert_fits_as(model, "y ~ x1", shops.query("year < 2004"))


def test_units_with_different_year_ends_keep_their_rows(shops):
    months = shops.shop.map(ord) - ord("a") + 1
    shops["closed"] = pd.to_datetime({"year": shops.year, "month": months, "day": 28})
    shops = shops.drop(columns="year")
    assert_fits_as(fitline.fit("y ~ lag(x)", shops, entity="shop"), "y ~ x1", shops)
    with pytest.raises(fitline.FitlineError, match=r"time=.*entity="):
        fitline.fit("y ~ lag(x)", shops.query("shop in ('c', 'f', 'l')"))


@pytest.mark.parametrize(
    "times",
    [
        np.arange(1800, 2000, 5),
        pd.date_range("2001-01-31", periods=40, freq="ME"),
        pd.date_range("2001-01-31", periods=40, freq="ME").strftime("%Y%m").astype(int),
        pd.date_range("2024-03-01", periods=60, freq="h"),
        pd.bdate_range("2024-12-01", periods=41).drop("2024-12-25"),
    ],
    ids=["five years", "months", "YYYYMM", "hours", "trading days"],
)
def test_an_undeclared_series_is_followed_newest_first(times):
    table = series(times, "period")
    model = fitline.fit("y ~ lag(x)", table[::-1])
    assert_fits_as(model, "y ~ x1", table)
    assert "Time follows period." in str(model.summary())


def test_uneven_times_follow_one_another():
    table = series(np.random.default_rng(0).uniform(1, 3, 30).cumsum(), "age")
    assert_fits_as(fitline.fit("y ~ lag(x)", table[::-1], time="age"), "y ~ x1", table)


def test_rows_in_order_of_a_year_and_a_month_are_a_series():
    table = series([*range(1, 13)] * 3, "month").assign(year=np.repeat([2001, 2002, 2003], 12))
    assert_fits_as(fitline.fit("y ~ lag(x)", table), "y ~ x1", table)
    july_to_june = table[6:18]
    assert_fits_as(fitline.fit("y ~ lag(x)", july_to_june), "y ~ x1", july_to_june[1:])
    both = pd.concat([table.assign(shop="a"), table.assign(shop="b")])
    assert_fits_as(fitline.fit("y ~ lag(x)", both, entity="shop"), "y ~ x1", both)


def test_a_duration_makes_no_series_of_a_panel(shops):
    with pytest.raises(fitline.FitlineError, match="entity="):
        fitline.fit("y ~ lag(x)", shops.sort_values("year").assign(wait_time=shops.y))


def test_a_table_sorted_by_a_duration_gets_no_warning_of_time_order():
    table = series(np.random.default_rng(0).exponential(20, 60).cumsum().round(), "time")
    assert not fitline.fit("y ~ x", table).warnings
    visits = table.assign(time=table.time - table.time[::6].repeat(6).values + table.index / 99)
    assert "as in a panel" in fitline.fit("y ~ x", visits).warnings[0]
    assert "in order of time" in fitline.fit("y ~ x", table, time="time").warnings[0]
    assert "in order of time" in fitline.fit("y ~ x", table.assign(time=range(60))).warnings[0]


def test_new_rows_keep_the_fitted_period(shops):
    model = fitline.fit("y ~ lag(x)", shops, **PANEL)
    new = {"shop": ["a"] * 3, "year": [2020, 2022, 2024], "x": [1, 2, 3]}
    assert np.isnan(model.predict(new)).all()
    with pytest.raises(fitline.FitlineError, match="year"):
        model.predict({"shop": ["a"] * 3, "x": [1, 2, 3]})


def test_the_latest_years_can_be_held_out(shops):
    model = fitline.fit("y ~ lag(x)", shops, test_latest=True, test_size=24, **PANEL)
    assert_fits_as(model, "y ~ x1", shops.query("year < 2008"))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ lag(x)", {}, r"by year\).*time=.*entity="),
        ("y ~ x", {"errors": "hac"}, r"by year\).*time=.*entity="),
        ("y ~ lag(x)", {"time": "year"}, r"same 'year'.*entity="),
        ("y ~ lag(x)", {"time": "shop"}, "neither dates nor period numbers"),
        ("y ~ lead(x, -1)", PANEL, r"as in lead\(sales, 2\)"),
        ("y ~ diff(shop)", PANEL, r"diff\(\) takes numbers"),
        ("y ~ lag(x, by=shop) + lag(y, by=year)", {}, "alike in every call"),
        ("y", {"entity": "shop"}, "entity= has no use"),
    ],
)
def test_what_is_unclear_is_asked(shops, formula, options, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.fit(shops, formula, **options)


def test_a_panel_with_no_time_is_asked_about(shops):
    with pytest.raises(fitline.FitlineError, match="entity="):
        fitline.fit("y ~ lag(x) | shop", shops.drop(columns="year"))


def assert_errors_as(model, formula, table, kind, **keywords):
    """statsmodels' small-sample factors differ by kind, so ours is applied to its plain sums."""
    keywords |= {"maxlags": 3, "use_correction": False}
    peer = smf.ols(formula, table).fit(cov_type=kind, cov_kwds=keywords)
    expected = peer.bse["x"] * np.sqrt(peer.nobs / peer.df_resid)
    assert model.to_dict()["std_errors"]["x"] == pytest.approx(expected)


def test_newey_west_puts_a_series_in_order():
    table = series(pd.date_range("2001-01-01", periods=70_000, freq="h"))
    table.loc[[5, 17], "x"] = np.nan
    model = fitline.fit("y ~ x", table.sample(frac=1, random_state=0), lags=3)
    assert_errors_as(model, "y ~ x", table, "HAC")


@pytest.mark.parametrize(("ours", "theirs"), [("", ""), ("| shop", "+ shop"), ("+ shop", "+ shop")])
def test_newey_west_in_a_panel(shops, ours, theirs):
    table = shops.sort_values(["shop", "year"])
    model = fitline.fit(f"y ~ x {ours}", shops, lags=3, **PANEL)
    assert_errors_as(
        model, f"y ~ x {theirs}", table, "hac-panel", groups=table.shop.map(ord).values
    )
    model = fitline.fit(f"y ~ x {ours}", shops, lags=3, time="year")
    assert_errors_as(model, f"y ~ x {theirs}", table, "hac-groupsum", time=table.year.values - 2001)
    assert model.inference.df == 8


def test_the_command_line_takes_the_timeline(shops, tmp_path, cli):
    shops.to_csv(file := tmp_path / "shops.csv", index=False)
    done = cli(
        "fit", file, "--formula", "y ~ lag(x)", "--time", "year", "--entity", "shop", "--json"
    )
    found = json.loads(done.stdout)["coefficients"]["lag(x)"]
    assert found == pytest.approx(smf.ols("y ~ x1", shops).fit().params["x1"])
