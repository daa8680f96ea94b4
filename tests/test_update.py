import numpy as np
import pandas as pd
import pytest
from exact import exact_fit, hard_cases, parameters
from hypothesis import given
from hypothesis import strategies as st

import fitline


@given(
    cut=st.integers(30, 399), formula=st.sampled_from(["area * district", "poly(age, 4) + area"])
)
def test_any_split_updates_to_the_whole_fit(homes, tmp_path, cut, formula):
    frame = homes.sort_values("district", ignore_index=True)  # so that late rows bring new levels
    frame.loc[[3, 200, 398], "area"] = None
    options = {"formula": f"price ~ {formula}", "weights": "w", "missing": "drop"}
    fitline.fit(frame[:cut], **options).save(tmp_path / "old.json")
    ours, whole = (
        fitline.load(tmp_path / "old.json").update(frame[cut:]),
        fitline.fit(frame, **options),
    )
    assert (ours.terms, ours.account.rows_used) == (whole.terms, 397)
    np.testing.assert_allclose(parameters(ours), parameters(whole), rtol=1e-8)
    np.testing.assert_allclose(ours.inference.std_errors, whole.inference.std_errors, rtol=1e-8)
    assert ours.features["area"].high == whole.features["area"].high


@pytest.mark.parametrize(("name", "digits"), [("timestamps", 11), ("nearly equal columns", 5)])
def test_an_update_keeps_the_digits_of_qr(name, digits):
    x, y, _ = hard_cases()[name]
    model = fitline.fit(x[:70], y[:70]).update(x[70:], y[70:])
    np.testing.assert_allclose(parameters(model), exact_fit(x, y), rtol=10.0**-digits)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "ridge", "alpha": 3},
        {"method": "lasso", "alpha": 0.5},
        {"positive": True},
        {"method": "gd"},
        {"method": "gd", "learning_rate": 0.1, "iterations": 20},
    ],
    ids=str,
)
def test_other_methods_update_to_the_whole_fit(homes, options):
    frame = homes.sort_values("district", ignore_index=True)
    ours = fitline.fit(frame[:250], "price", **options).update(frame[250:])
    whole = fitline.fit(frame, "price", **options)
    assert ours.terms == whole.terms
    np.testing.assert_allclose(parameters(ours), parameters(whole), rtol=1e-7)


def test_an_update_from_too_few_rows_is_right_or_refused():
    x, y, _ = hard_cases()["timestamps"]
    model = fitline.fit(x[:2], y[:2]).update(x[2:], y[2:])
    np.testing.assert_allclose(parameters(model), exact_fit(x, y), rtol=1e-11)
    x, y, _ = hard_cases()["nearly equal columns"]
    with pytest.raises(fitline.FitlineError, match="Fit again on all the rows"):
        fitline.fit(x[:2], y[:2]).update(x[2:], y[2:])


def test_an_update_says_what_needs_the_old_rows(homes):
    model = fitline.fit(homes[:200], "price", errors="hc3", test_size=0.2).update(homes[200:])
    assert (model.to_dict()["errors"], model.validation) == ("classical", None)
    assert "Robust standard errors" in model.warnings[-1]


def test_the_command_replaces_the_file_only_on_success(cli, houses, tmp_path):
    frame, path = pd.read_csv(houses), tmp_path / "model.json"
    fitline.fit(frame[:10], "price").save(path)
    before = path.read_bytes()
    frame[10:].assign(area=np.inf).to_csv(tmp_path / "new.csv", index=False)
    assert cli("update", path, tmp_path / "new.csv", "-o", path).returncode == 2
    assert path.read_bytes() == before
    frame[10:].to_csv(tmp_path / "new.csv", index=False)
    assert cli("update", path, tmp_path / "new.csv", "-o", path).returncode == 0
    assert fitline.load(path).intercept == pytest.approx(11.96729093053445, rel=1e-12)


def test_an_update_refuses_a_column_too_small_to_square_as_a_whole_fit_does():
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    tiny = np.append(np.zeros(20), 1e-160 * x[20:])
    columns = np.column_stack([x, tiny])
    with pytest.raises(fitline.FitlineError, match="x2 is too large or too small to square"):
        fitline.fit(columns[:20], y[:20]).update(columns[20:], y[20:])
