"""Results follow the formula's order, and a singular design loses its later term."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fitline


def plots(rows=240):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"farm": rng.integers(12, size=rows), "year": rng.integers(6, size=rows)})
    frame["soil"] = rng.choice(["clay", "loam", "sand"], rows)
    frame["rain"], frame["sun"], noise = rng.normal(size=(3, rows))
    frame["height"] = 100 + 30 * np.sin(frame.farm)
    frame["crop"] = frame.rain - frame.sun + (frame.soil == "loam") + np.cos(frame.farm) + noise
    return frame


@pytest.mark.parametrize("effects", ["", " | year"])
def test_every_result_follows_the_formula(effects, tmp_path):
    frame = plots()
    fitline.fit(f"crop ~ sun + soil + rain{effects}", frame).save(tmp_path / "model.json")
    model = fitline.load(tmp_path / "model.json")
    peer = smf.ols("crop ~ sun + soil + rain" + " + C(year)" * bool(effects), frame).fit()
    names = ["sun", "soil[T.loam]", "soil[T.sand]", "rain"]
    assert model.terms == ["sun", "soil[loam]", "soil[sand]", "rain"]
    assert model.terms == list(model.to_dict()["coefficients"]) == model.vcov().terms[-4:]
    assert model.terms == list(model.summary().to_pandas().index[-4:])
    assert_allclose(model.coef, peer.params[names])
    assert_allclose(model.inference.t_values[1:], peer.tvalues[names])
    assert_allclose(np.diag(model.vcov())[-4:], peer.bse[names] ** 2)
    assert_allclose(list(model.to_dict()["std_errors"].values()), peer.bse[names])
    assert_allclose(model.test("rain = sun").f, peer.f_test("rain = sun").fvalue)


@pytest.mark.parametrize("effects", ["", " | year"])
@pytest.mark.parametrize("errors", ["classical", "hc3"])
def test_the_later_term_is_aliased_and_is_nan_in_frames(effects, errors):
    frame = plots().assign(wet=lambda f: f.rain + (f.soil == "sand"))
    model = fitline.fit(
        f"crop ~ C(farm) + rain + height + soil + wet{effects}", frame, errors=errors
    )
    without = fitline.fit(f"crop ~ C(farm) + rain + soil{effects}", frame, errors=errors)
    table = model.summary().to_pandas()
    assert table.loc[["height", "wet"]].isna().all(axis=None)
    assert_allclose(table.dropna(), without.summary().to_pandas(), rtol=1e-9)
    assert_allclose(model.predict(frame), without.predict(frame), atol=1e-12)
    assert model.to_dict()["aliased"]["wet"] == ["rain", "soil[sand]"]
    first = fitline.fit(f"crop ~ height + C(farm){effects}", frame)
    assert list(first.to_dict()["aliased"]) == ["farm[11]"]


@pytest.mark.parametrize("as_text", [False, True])
def test_effects_explain_a_column_that_was_stored_in_single_precision(as_text, tmp_path):
    frame = plots().assign(age=lambda f: (f.height + f.year).astype("float32"))
    frame.to_csv(path := tmp_path / "plots.csv", index=False)
    model = fitline.fit("crop ~ rain + age | farm + year", path if as_text else frame)
    assert_allclose(model.coef, [*fitline.fit("crop ~ rain | farm + year", frame).coef, 0])
    assert list(model.to_dict()["aliased"]) == ["age"]


def test_slight_variation_in_double_precision_keeps_its_slope():
    frame = plots().assign(level=lambda f: f.height + 1e-6 * f.rain)
    slope = fitline.fit("crop ~ rain | farm", frame).coef
    assert_allclose(fitline.fit("crop ~ level | farm", frame).coef, 1e6 * slope, rtol=1e-6)


@pytest.mark.parametrize("kind", [bool, "boolean"])
def test_a_true_or_false_column_in_a_product_keeps_both_slopes(kind):
    frame = plots().assign(late=lambda f: f.year > 2, dry=lambda f: f.farm > 5)
    for terms in ("rain:late", "late + rain:late", "rain * late"):
        model = fitline.fit(f"crop ~ {terms}", frame.astype({"late": kind}))
        assert_allclose(
            sorted(model.coef), sorted(smf.ols(f"crop ~ {terms}", frame).fit().params[1:])
        )
    assert fitline.fit("crop ~ dry:late | farm + year", frame).terms == ["dry:late"]


@pytest.mark.parametrize("spline", ["ns", "bs", "cr"])
def test_a_spline_whose_knots_would_tie_stays_near_the_data(spline):
    rng = np.random.default_rng(0)
    floors = rng.choice(np.arange(1, 8), 400, p=[0.04] * 6 + [0.76])
    frame = pd.DataFrame({"floors": floors, "cost": 10 * floors + rng.normal(size=400)})
    between = np.linspace(1, 7, 25)
    model = fitline.fit(f"cost ~ {spline}(floors, df=5)", frame)
    assert_allclose(model.predict({"floors": between}), 10 * between, atol=1)
    with pytest.raises(fitline.FitlineError, match="more distinct values than df"):
        fitline.fit(f"cost ~ {spline}(floors, df=8)", frame)
