"""A saved model holds no copy of a lone row, and prints and predicts as the one in memory."""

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
        assert ("C(job)", POOLED) not in saved.stats.keys
        assert saved.update(staff(25)[100:]).coef[:2] == pytest.approx(model.coef[:2], rel=0.05)


def test_a_pooled_or_new_level_has_the_pools_effect_and_a_wider_interval():
    model = fitline.fit(staff(25, ["director", "auditor", "chef"]), "pay")
    rows = {"age": [40] * 3, "hours": [30] * 3, "job": ["chef", "pilot", "job aa"]}
    band = model.predict_interval(rows)
    assert band.prediction[0] == band.prediction[1]
    assert band.flags == [["unseen_level:job"]] * 2 + [[]]
    assert (band.upper - band.lower)[0] > 1.5 * (band.upper - band.lower)[2]


def test_a_lone_row_is_in_neither_the_sums_nor_the_covariance(tmp_path):
    frame, row = staff(6), list(DIRECTOR.values())
    model = fitline.fit(frame, "pay")
    np.testing.assert_allclose(from_sums(model, "director"), row)
    np.testing.assert_allclose(from_covariance(model), row[:2])
    saved, others = reopened(model, tmp_path), fitline.fit(frame[1:], "pay")
    assert saved.stats.keys == [key for key in model.stats.keys if key[1] != "director"]
    np.testing.assert_allclose(saved.stats.cross, others.stats.cross)
    own = model.terms.index("job[director]")
    assert not saved.noise.inverse_gram.factor[own].any()
    known = np.delete(np.arange(len(model.coef) + 1), own + 1)
    matrix = saved.covariance.matrix()
    assert np.isnan(matrix[own + 1]).all()
    np.testing.assert_allclose(matrix[np.ix_(known, known)], others.covariance.matrix())


def test_a_penalised_model_keeps_no_covariance_of_a_lone_level(tmp_path):
    model = fitline.fit(staff(6), "pay", method="ridge", alpha=2)
    assert from_leverage(model) == pytest.approx([61.37, 12.59])
    far = reopened(model, tmp_path).noise.extrapolation
    assert not far.factor[model.terms.index("job[director]")].any()


KINDS = [
    {},
    {"errors": "hc1"},
    {"cluster_by": "team", "exclude": ["w"]},
    {"errors": "hc3"},
    {"weights": "w"},
    {"test_size": 0.2},
    {"auto": True},
    *({"method": name} for name in ("ridge", "lasso", "gd", "huber", "quantile", "forward")),
    {"formula": "pay ~ age + hours + job"},
    {"formula": "pay ~ 0 + age + job"},
    {"formula": "sqrt(pay) ~ poly(age, 7) + job"},
    {"formula": "pay ~ hours + age * job"},
    {"formula": "pay ~ age + hours | job"},
    {"formula": "pay ~ age + hours | job + team", "cluster_by": "team"},
    {"formula": "pay ~ age + hours | team + job", "missing": "keep"},
]


@pytest.mark.parametrize("options", KINDS, ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_saving_changes_no_figure_but_a_lone_levels_intervals(options, seed, tmp_path):
    rng = np.random.default_rng(seed)
    lone = ["director", "owner", "chef"][: 1 + seed % 3]  # by name, before and after the others
    frame = staff(25 if seed == 3 else 5, lone[::-1], 160)
    frame["team"] = rng.choice([f"team {letter}" for letter in "abcdefghijkl"], len(frame))
    frame["w"] = rng.uniform(0.5, 2, len(frame))
    frame.loc[0, ["age", "pay"]] = 95, 600
    frame.loc[rng.random(len(frame)) < 0.05 * (seed % 2), "hours"] = np.nan
    model = fitline.fit(frame, None if "formula" in options else "pay", **options)
    saved = reopened(reopened(model, tmp_path), tmp_path)
    assert str(saved.summary()) == str(model.summary())
    assert saved.to_dict() == model.to_dict()

    rows = pd.concat([frame, frame.assign(age=frame.age.to_numpy()[::-1]), frame.assign(age=None)])
    ours, theirs = saved.predict_interval(rows), model.predict_interval(rows)
    np.testing.assert_array_equal(ours.prediction, theirs.prediction)
    assert ours.flags == theirs.flags
    fitted_once = rows.job.map(frame.job.value_counts()) <= (6 if "test_size" in options else 1)
    fitted_once |= np.array(["unseen_level:job" in flags for flags in ours.flags])
    np.testing.assert_allclose(ours.upper[~fitted_once], theirs.upper[~fitted_once], rtol=1e-9)
    assert not (ours.upper < theirs.upper - 1e-9 * abs(theirs.upper)).any()
    np.testing.assert_array_equal(np.isfinite(ours.upper), np.isfinite(theirs.upper))


@pytest.mark.parametrize("formula", ["pay ~ age + hours + job", "pay ~ age + hours | job"])
def test_a_saved_model_gives_each_row_the_same_influence(formula, tmp_path):
    frame = staff(6, ["owner"])
    model = fitline.fit(formula, frame)
    ours, theirs = (m.influence(frame) for m in (reopened(model, tmp_path), model))
    np.testing.assert_allclose(ours.leverage, theirs.leverage)


def test_a_saved_model_tests_every_term_but_a_lone_level(tmp_path):
    model = fitline.fit("pay ~ age + hours + job", staff(6, ["owner"]))
    saved = reopened(model, tmp_path)
    assert saved.test("age = 1, hours = 2").f == pytest.approx(model.test("age = 1, hours = 2").f)
    with pytest.raises(fitline.FitlineError, match=r"one row.*exact_update=True"):
        saved.test("job[owner] = 0")


@pytest.mark.parametrize("lone", ["director", "owner"], ids=["baseline", "own term"])
@pytest.mark.parametrize("options", [{}, {"method": "ridge", "alpha": 2}], ids=str)
def test_an_update_of_a_saved_model_is_the_fit_without_the_lone_row(lone, options, tmp_path):
    frame = staff(6, [lone]).assign(shift=["day", "night"] * 200)
    formula = "pay ~ age + I(hours - 40) * shift + job"  # a slope's sums may be negative
    updated = reopened(fitline.fit(formula, frame[:200], **options), tmp_path).update(frame[200:])
    expected = fitline.fit(formula, frame[1:], **options)
    assert updated.terms == expected.terms
    np.testing.assert_allclose(parameters(updated), parameters(expected), atol=1e-8)
    assert "differs a little" in " ".join(updated.warnings)


def test_a_lone_row_in_an_interaction_leaves_no_sums_and_says_how_to_keep_them(tmp_path):
    saved = reopened(fitline.fit("pay ~ age * job", staff(6)), tmp_path)
    with pytest.raises(fitline.FitlineError, match="exact_update=True"):
        saved.update(staff(6))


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
