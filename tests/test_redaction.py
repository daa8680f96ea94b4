"""A saved model gives away no one who is alone in a level, and predicts as it did."""

import re

import numpy as np
import pandas as pd
import pytest
from exact import parameters

import fitline
from fitline.design.block import POOLED

DIRECTOR = {"age": 61.37, "hours": 12.59, "pay": 171.23}


def staff(jobs, lone=("director",), count=400):
    """Simulated pay. The first row is the director's; it lies far from the others' means."""
    rng = np.random.default_rng(0)
    job = rng.integers(jobs, size=count)
    frame = pd.DataFrame({"age": rng.uniform(20, 65, count), "hours": rng.uniform(10, 50, count)})
    frame["job"] = [f"job {chr(97 + n % 26)}{chr(97 + n // 26)}" for n in job]
    frame["pay"] = frame.age + 2 * frame.hours + 3 * (job % 9) + rng.normal(0, 5, count)
    frame.loc[: len(lone) - 1, "job"] = lone
    frame.loc[0, list(DIRECTOR)] = list(DIRECTOR.values())
    return frame


def reopened(model, tmp_path):
    model.save(tmp_path / "model.json")
    return fitline.load(tmp_path / "model.json")


def from_sums(model, key):
    levels = model.stats.levels
    index = levels.keys.index(("C(job)", key))
    return levels.dense[index] / levels.total[index] + model.stats.origin


def from_covariance(model):
    """The director's age and hours, from a column of XᵀX."""
    gram = np.linalg.pinv(model.covariance.matrix())
    own = 1 + model.terms.index("job[director]")
    return gram[own, 1:3] / gram[own, 0]


def from_leverage(model):
    """The same from a penalised model's (XᵀX + penalty)⁻¹, which is centred."""
    far = model.noise.extrapolation
    gram = np.linalg.pinv(far.factor[:, :-1] @ far.factor[:, :-1].T)
    scale = 400 * np.cov(staff(6).age, staff(6).hours, ddof=0)[0, 1] / gram[0, 1]
    return far.origin + scale * gram[model.terms.index("job[director]"), :2]


@pytest.mark.parametrize("options", [{}, {"method": "ridge"}], ids=str)
@pytest.mark.parametrize("categorical", [False, True])
def test_a_pooled_level_leaves_no_name_and_predicts_the_same(options, categorical, tmp_path):
    frame = staff(25, ["Director", "Auditor", "Chef"])
    frame.loc[10:30, "age"] = np.nan
    frame["job"] = frame.job.astype("category") if categorical else frame.job
    model = fitline.fit(frame, "pay", **options)
    saved = reopened(model, tmp_path)
    text = (tmp_path / "model.json").read_text(encoding="utf-8").lower()
    assert not any(name in text for name in ("director", "auditor", "chef"))
    assert saved.predict_interval(frame).to_list() == model.predict_interval(frame).to_list()
    assert saved.to_dict() == model.to_dict()


@pytest.mark.parametrize("options", [{}, {"method": "ridge"}], ids=str)
def test_the_only_rare_level_is_hidden_too_and_prices_no_one_else(options, tmp_path):
    frame = staff(25)
    model = fitline.fit(frame, "pay", **options)
    saved = reopened(model, tmp_path)
    assert "director" not in (tmp_path / "model.json").read_text(encoding="utf-8")
    np.testing.assert_allclose(saved.predict(frame), model.predict(frame), rtol=1e-12)
    assert saved.predict({"age": 40, "hours": 30, "job": "pilot"})[0] == pytest.approx(111, abs=3)
    if not options:
        assert (abs(from_sums(saved, POOLED) - list(DIRECTOR.values())) > 5).all()
        assert saved.update(staff(25)[100:]).coef[:2] == pytest.approx(model.coef[:2], rel=0.05)


def test_a_pooled_or_new_level_has_the_pools_effect_and_a_wider_interval():
    model = fitline.fit(staff(25, ["director", "auditor", "chef"]), "pay")
    rows = {"age": [40] * 3, "hours": [30] * 3, "job": ["chef", "pilot", "job aa"]}
    band = model.predict_interval(rows)
    assert band.prediction[0] == band.prediction[1]
    assert band.flags == [["unseen_level:job"]] * 2 + [[]]
    assert (band.upper - band.lower)[0] > 1.5 * (band.upper - band.lower)[2]


@pytest.mark.parametrize(
    "formula", ["pay ~ age + hours + job", "pay ~ 0 + age + hours + job", None]
)
def test_a_lone_row_cannot_be_read_from_sums_or_covariance(formula, tmp_path):
    frame = staff(6)
    model = fitline.fit(frame, None if formula else "pay", formula=formula)
    saved, row = reopened(model, tmp_path), np.array(list(DIRECTOR.values()))
    np.testing.assert_allclose(from_sums(model, "director"), row)
    assert (abs(from_sums(saved, "director") - row) > 5).all()
    for name in ("age", "hours"):  # nor from the difference of two means
        assert saved.features[name].mean != pytest.approx(frame[name].mean(), rel=1e-6)
    if not formula:
        np.testing.assert_allclose(from_covariance(model), row[:2])
        assert (abs(from_covariance(saved) - row[:2]) > 5).all()


@pytest.mark.parametrize("jobs", [6, 400], ids=["few levels", "absorbed"])
@pytest.mark.parametrize("lone", ["director", "owner"], ids=["baseline", "own term"])
@pytest.mark.parametrize("errors", ["classical", "hc1"])
def test_the_file_is_the_model_of_the_data_with_lone_rows_moved(jobs, lone, errors, tmp_path):
    frame, formula = staff(jobs, [lone], 4000), "pay ~ age + hours + job"
    alone = frame.job.map(frame.job.value_counts()) == 1
    model = fitline.fit(formula, frame, errors=errors)
    moved = frame.copy()
    moved.loc[alone, ["age", "hours"]] = frame.loc[~alone, ["age", "hours"]].mean().to_numpy()
    moved.loc[alone, "pay"] = model.predict(moved[alone])
    saved, expected = reopened(model, tmp_path), fitline.fit(formula, moved, errors=errors)
    np.testing.assert_array_equal(saved.predict(frame), model.predict(frame))
    np.testing.assert_allclose(saved.inference.std_errors, expected.inference.std_errors, 1e-7)
    np.testing.assert_allclose(
        saved.predict_interval(frame).upper, expected.predict_interval(frame).upper, 1e-9
    )
    assert (saved.inference.f or 0) == pytest.approx(expected.inference.f or 0, rel=1e-6)
    gaps = frame[:20].assign(age=np.nan)
    np.testing.assert_allclose(saved.predict(gaps), model.predict(gaps), rtol=1e-9)
    others = frame[~alone][:500]
    np.testing.assert_allclose(
        parameters(saved.update(others)), parameters(model.update(others)), atol=0.5
    )


@pytest.mark.parametrize("gaps", [False, True])
def test_no_mean_in_the_file_has_the_lone_row_in_it(gaps, tmp_path):
    """Beside a mean without that row, it would give the row."""
    frame = staff(6).assign(sum=lambda rows: rows.age + rows.hours)
    frame.loc[5 : 20 * gaps, "hours"] = np.nan
    model = fitline.fit(frame, "pay")
    saved = reopened(model, tmp_path)
    text = (tmp_path / "model.json").read_text(encoding="utf-8")
    numbers = np.array(re.findall(r"\d+\.\d+", text), float)
    for mean in (frame.age.mean(), frame.pay.mean(), *model.stats.mean):
        assert np.abs(numbers / mean - 1).min() > 1e-9
    assert saved.predict_interval(frame).flags == model.predict_interval(frame).flags


def test_another_method_saves_no_sums_and_says_how_to_keep_them(tmp_path):
    frame = staff(6)
    model = fitline.fit(frame, "pay", method="ridge", alpha=2)
    saved, gaps = reopened(model, tmp_path), frame.assign(age=np.nan)
    np.testing.assert_allclose(saved.predict(gaps), model.predict(gaps), rtol=1e-12)
    assert from_leverage(model) == pytest.approx([61.37, 12.59])
    assert (abs(from_leverage(saved) - [61.37, 12.59]) > 5).all()
    with pytest.raises(fitline.FitlineError, match="exact_update=True"):
        saved.update(frame)


def test_an_exact_update_keeps_everything_and_says_so(tmp_path):
    frame = staff(25, ["director", "auditor", "chef"])
    later = staff(25)[200:].assign(job=lambda rows: rows.job.where(rows.age > 25, "chef"))
    whole = fitline.fit(pd.concat([frame, later]), "pay")
    kept = fitline.fit(frame, "pay", exact_update=True)
    assert "alone in a level" in str(kept)
    np.testing.assert_allclose(
        parameters(reopened(kept, tmp_path).update(later)), parameters(whole)
    )
    near = reopened(fitline.fit(frame, "pay"), tmp_path).update(later)
    assert near.terms == whole.terms and "differs a little" in near.warnings[-1]
    assert near.coef[:2] == pytest.approx(whole.coef[:2], rel=0.01)
