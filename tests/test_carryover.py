"""Carry-over, saturation and season in formulas, against plain loops and SciPy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import curve_fit
from scipy.signal import lfilter

import fitline
from fitline import FitlineError
from fitline.io.batch import Batch

FIXED = "sales ~ carryover(tv, 0.6)"


def stock(spend, decay, opening):
    return lfilter([1 - decay], [1, -decay], spend, zi=[decay * opening])[0]


def weeks(count=80, seed=0, noise=5.0, frequency="7D"):
    rng = np.random.default_rng(seed)
    tv = rng.uniform(10, 200, count)
    sales = 100 + 2 * stock(tv, 0.6, tv.mean()) + rng.normal(0, noise, count)
    dates = pd.date_range("2021-01-01", periods=count, freq=frequency)
    return pd.DataFrame({"week": dates, "tv": tv, "sales": sales})


def assert_line(model, x, y):
    np.testing.assert_allclose([*model.coef, model.intercept], np.polyfit(x, y, 1), rtol=1e-9)


@pytest.mark.parametrize("frequency", ["7D", "D", "MS", "QS", "h"])
def test_carryover_is_the_recursion_whatever_the_period(frequency):
    data = weeks(frequency=frequency)
    model = fitline.fit(data, formula=FIXED)
    assert_line(model, stock(data.tv, 0.6, data.tv.mean()), data.sales)
    assert not model.warnings


@given(seed=st.integers(0, 1000), decay=st.sampled_from([0, 0.3, 0.9, 0.99]))
def test_order_gaps_and_empty_targets(seed, decay):
    data, rng = weeks(seed=seed), np.random.default_rng(seed)
    present = rng.random(80) > 0.15
    present[0] = True
    known = present & (rng.random(80) > 0.2)
    carried = stock(data.tv * present, decay, data.tv[present].mean())
    given_rows = data.assign(sales=data.sales.where(known))[present].sample(
        frac=1, random_state=seed
    )
    model = fitline.fit(given_rows, formula=f"sales ~ carryover(tv, {decay})")
    assert_line(model, carried[known], data.sales[known])
    assert model.application.absent == np.flatnonzero(present)[-1] + 1 - present.sum()


def test_files_and_batches_change_nothing(tmp_path):
    data = weeks(300_000, frequency="h")
    data[20_000:].to_parquet(tmp_path / "a.parquet")
    data[:20_000].to_parquet(tmp_path / "b.parquet")
    model = fitline.fit(str(tmp_path / "*.parquet"), formula=FIXED)
    carried = stock(data.tv, 0.6, data.tv.mean())
    assert_line(model, carried, data.sales)
    expected = model.intercept + model.coef[0] * carried
    np.testing.assert_allclose(model.predict(data), expected, rtol=1e-10)


def test_held_out_rows_lend_their_spend_but_not_their_sales():
    data = weeks()
    carried, latest = stock(data.tv, 0.6, data.tv.mean()), data.index >= 64
    model = fitline.fit(data, formula=FIXED, test_latest=True)
    assert_line(model, carried[~latest], data.sales[~latest])
    errors = (data.sales - model.intercept - model.coef[0] * carried)[latest]
    assert model.validation.test.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    spoiled = data.assign(sales=data.sales.where(~latest, 0))
    first, second = (
        fitline.fit(d, formula="sales ~ carryover(tv)", test_latest=True) for d in (data, spoiled)
    )
    assert first.terms == second.terms
    np.testing.assert_array_equal(first.coef, second.coef)


def test_later_periods_continue_from_the_saved_state(tmp_path, cli):
    data = weeks()
    fitline.fit(data[:60], formula=FIXED).save(tmp_path / "m.json")
    model = fitline.load(tmp_path / "m.json")
    expected = model.intercept + model.coef[0] * stock(data.tv, 0.6, data.tv[:60].mean())
    np.testing.assert_allclose(model.predict(data[60:][::-1]), expected[60:][::-1])
    np.testing.assert_allclose(model.predict(data[10:50:7]), expected[10:50:7])
    row = model.predict_interval({"week": str(data.week[60].date()), "tv": data.tv[60]})
    assert (row.prediction[0], row.flags) == (pytest.approx(expected[60]), [[]])
    rmse = np.sqrt(np.mean((data.sales - expected)[60:] ** 2))
    assert fitline.evaluate(model, data[60:]).scores.rmse == pytest.approx(rmse)
    data[60:].to_csv(tmp_path / "new.csv", index=False)
    cli("predict", tmp_path / "m.json", tmp_path / "new.csv", "-o", tmp_path / "out.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv").prediction, expected[60:])


def test_an_undated_row_is_spend_kept_up_and_a_far_one_starts_afresh():
    model = fitline.fit(weeks(), formula=FIXED + " + season(week)")
    row = model.predict_interval({"tv": 100})
    assert row.prediction[0] == pytest.approx(model.intercept + 100 * model.coef[0])
    assert row.flags == [["undated:week"]]
    model = fitline.fit(weeks(), formula=FIXED)
    row = model.predict_interval({"tv": 100, "week": "2030-01-04"})
    assert row.prediction[0] == pytest.approx(model.intercept + 40 * model.coef[0])
    assert row.flags == [["after_gap:week"]]


def test_a_picture_between_two_dates_does_not_count_a_period_twice():
    data = weeks(noise=0).assign(tv=100.0)
    data["sales"] += np.linspace(0, 1, 80)
    data.loc[0, "tv"] = 101
    model = fitline.fit(data, formula=FIXED)
    dates = np.linspace(2021.5, 2022.2, 50)
    rows = Batch(0, 50, {"tv": np.full(50, 100.0), "week": dates})
    np.testing.assert_allclose(model.predict(rows), model.predict({"tv": 100})[0], rtol=1e-5)


def test_period_numbers_saturation_and_season_match_statsmodels():
    data = weeks().assign(week=np.arange(80.0))
    formula = "sales ~ saturate(carryover(tv, week, 0.3), 150) + season(week, 1, 52)"
    model = fitline.fit(data, formula=formula)
    carried, angle = stock(data.tv, 0.3, data.tv.mean()), 2 * np.pi * data.week / 52
    x = np.column_stack([150 * carried / (150 + carried), np.sin(angle), np.cos(angle)])
    peer = sm.OLS(data.sales.to_numpy(), sm.add_constant(x)).fit()
    np.testing.assert_allclose(model.inference.estimates, peer.params, rtol=1e-9)
    np.testing.assert_allclose(model.inference.std_errors, peer.bse, rtol=1e-9)


def test_tuning_agrees_with_nonlinear_least_squares(tmp_path):
    def curve(tv, base, gain, half, decay, opening):
        carried = stock(tv, decay, opening)
        return base + gain * carried / (1 + carried / half)

    data, truth = weeks(300), [100, 4, 120, 0.5, 60]
    data["sales"] = curve(data.tv, *truth) + np.random.default_rng(5).normal(0, 2, 300)
    best, covariance = curve_fit(curve, data.tv, data.sales, truth)
    errors = np.sqrt(covariance.diagonal())
    fitline.fit(data, formula="sales ~ saturate(carryover(tv))").save(tmp_path / "m.json")
    model = fitline.load(tmp_path / "m.json")
    found = {p["parameter"]: p for p in model.to_dict()["tuning"]["parameters"]}
    for place, name in enumerate(["half", "decay", "opening"], 2):
        assert abs(found[name]["value"] - best[place]) < errors[place] / 2
        assert found[name]["upper"] - found[name]["lower"] == pytest.approx(
            3.92 * errors[place], 0.3
        )
    # With the parameters taken as known, the gain's error would be a twentieth of this.
    np.testing.assert_allclose(model.inference.std_errors, errors[:2], rtol=0.3)


def test_tuning_takes_levels_weights_gaps_and_a_penalty():
    data, rng = weeks(150, noise=1), np.random.default_rng(1)
    data["kind"], data["w"] = rng.choice(["a", "b"], 150), rng.uniform(1, 2, 150)
    data["price"] = np.where(rng.random(150) < 0.1, np.nan, rng.normal(size=150))
    data["sales"] += (data.kind == "b") * stock(data.tv, 0.6, data.tv.mean())
    for options in ({}, {"method": "ridge"}):
        model = fitline.fit(
            data, formula="sales ~ carryover(tv) * kind + price", weights="w", **options
        )
        assert model.application.chosen[0] == pytest.approx(0.6, abs=0.01)
        for kind, truth in (("a", 2), ("b", 3)):
            found = fitline.Planner(model, at={"kind": kind}).marginal_returns()["tv"]
            assert truth - 0.1 < found.lower < found.value < found.upper < truth + 0.1


def test_tuning_takes_a_negative_effect_and_a_product_of_two_curves():
    data, rng = weeks(200, noise=1), np.random.default_rng(3)
    data["rival"] = rng.uniform(10, 200, 200)
    tv, rival = stock(data.tv, 0.6, data.tv.mean()), stock(data.rival, 0.3, data.rival.mean())
    data["sales"] += -rival - tv * rival / 200
    model = fitline.fit(data, formula="sales ~ carryover(tv) * carryover(rival)")
    found = [p for p in model.to_dict()["tuning"]["parameters"] if p["parameter"] == "decay"]
    assert {p["column"]: p["value"] for p in found} == pytest.approx(
        {"tv": 0.6, "rival": 0.3}, abs=0.01
    )
    assert (np.abs(model.coef - [2, -1, -1 / 200]) < 3 * model.inference.std_errors[1:]).all()


def test_tuning_finds_an_exact_curve_without_dates_or_an_intercept():
    tv = np.random.default_rng(0).uniform(1, 300, 60)
    model = fitline.fit({"tv": tv, "y": 3 * tv / (1 + tv / 80)}, formula="y ~ saturate(tv) - 1")
    assert model.terms == ["saturate(tv, 80)"] and model.coef == pytest.approx([3])


def test_alike_errors_get_the_errors_of_generalised_least_squares():
    data = weeks(300, noise=0)
    data["sales"] += lfilter([1], [1, -0.7], np.random.default_rng(2).normal(0, 5, 300))
    model = fitline.fit(data, formula="sales ~ carryover(tv)")
    carried = stock(data.tv, 0.6, data.tv.mean())
    by_decay = (stock(data.tv, 0.6 + 1e-6, data.tv.mean()) - carried) / 1e-6
    x = sm.add_constant(np.column_stack([carried, by_decay]))
    peer = sm.GLSAR(data.sales.to_numpy(), x, rho=0.7).fit()
    assert model.application.coef[:, 1].std() == pytest.approx(peer.bse[1], rel=0.2)


def test_slow_errors_are_pointed_out():
    data = weeks()
    data["sales"] += 30 * np.sin(data.index / 8)
    assert "season(week)" in fitline.fit(data, formula="sales ~ carryover(tv)").warnings[0]


@pytest.mark.parametrize(
    ("change", "formula", "message"),
    [
        (lambda d: pd.concat([d, d[3:4]]), FIXED, "one row for each period.*2021-01-22"),
        (lambda d: d.drop(columns="week"), FIXED, r"carryover\(x, week\)"),
        (lambda d: d.assign(week=d.week.where(d.index != 4)), FIXED, "none in data row 5"),
        (lambda d: d[:8], "sales ~ saturate(carryover(tv))", "too few rows"),
        (lambda d: d, "sales ~ carryover(tv, 1)", "below 1"),
        (lambda d: d, "sales ~ carryover(log(tv))", "around it"),
        (lambda d: d, "sales ~ saturate(tv, 0)", "above 0"),
        (lambda d: d, "sales ~ season(tv)", "length of a cycle"),
        (lambda d: d, "sales ~ season(week, 99)", "up to 26"),
        (lambda d: d, "sales ~ sales", "cannot also be a term"),
    ],
)
def test_refusals(change, formula, message):
    with pytest.raises(FitlineError, match=message):
        fitline.fit(change(weeks()), formula=formula, missing="keep")
