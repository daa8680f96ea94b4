"""Average effects, the delta method and type 3 sums of squares, against statsmodels."""

import json

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fitline


@pytest.fixture(scope="module")
def staff():
    rng, rows = np.random.default_rng(5), 400
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 60, rows),
            "hours": rng.lognormal(3, 1, rows),
            "grade": rng.choice(["a", "b", "c"], rows, p=[0.5, 0.3, 0.2]),
            "site": rng.choice(["east", "west"], rows, p=[0.7, 0.3]),
            "shift": rng.choice([5, 10, 20], rows),
            "union": rng.random(rows) < 0.3,
        }
    )
    trend = frame.age * (2 + (frame.grade == "b")) - frame.age**2 / 50 + np.log(frame.hours)
    return frame.assign(pay=50 + trend + 5 * (frame.site == "west") + rng.normal(0, 4, rows))


def peer_effect(peer, before, after, step=1):
    """The estimate and error of the mean difference between two versions of the rows."""
    low, high = (patsy.dmatrix(peer.model.data.orig_exog.design_info, f) for f in (before, after))
    found = peer.t_test(((high - low).T / step).mean(axis=1))
    return [found.effect.item(), found.sd.item()]


@pytest.mark.parametrize(
    "formula",
    [
        "pay ~ age * grade + I(age**2) + np.log(hours) * union + C(shift)",
        "np.log(pay) ~ bs(age, df=5):union + bs(age, df=5) + grade * np.sqrt(hours) + C(shift)",
    ],
)
def test_slopes_are_mean_derivatives_and_mean_contrasts(staff, formula):
    peer = smf.ols(formula, staff).fit(cov_type="HC3")
    found = fitline.slopes(fitline.fit(formula, staff, errors="hc3"), staff)
    expected = {}
    for name, start, end, label in [
        ("grade", "a", "c", "grade[c]"),
        ("shift", 5, 20, "shift[20]"),
        ("union", False, True, "union"),
    ]:
        expected[label] = peer_effect(peer, *(staff.assign(**{name: v}) for v in (start, end)))
    for name in ("age", "hours"):
        ends = [(staff[name] + h).clip(staff[name].min(), staff[name].max()) for h in (-1e-6, 1e-6)]
        versions = (staff.assign(**{name: end}) for end in ends)
        expected[name] = peer_effect(peer, *versions, (ends[1] - ends[0]).to_numpy())
    for label, figures in expected.items():
        assert_allclose([found[label]["estimate"], found[label]["std_error"]], figures, rtol=1e-5)


def test_a_jump_is_no_slope_and_an_aliased_column_has_none(staff):
    frame = staff.assign(born=2020 - staff.age)
    model = fitline.fit("pay ~ age + I(age > 40) + born + I(hours > 9) | grade", frame)
    found = fitline.slopes(model, frame).to_pandas()
    assert_allclose(found.loc["age"], model.summary().to_pandas().loc["age"], rtol=1e-9)
    assert found.loc[["born", "hours"]].isna().all(axis=None)


def test_slopes_of_a_penalised_fit_on_arrays_have_no_errors(staff):
    x = staff[["age", "hours"]].to_numpy()
    model = fitline.fit(x, staff.pay, method="ridge", alpha=1)
    found = fitline.slopes(model, x, staff.pay).to_pandas()
    assert_allclose(found.estimate, model.coef)
    assert found.std_error.isna().all()


def test_the_command_gives_the_functions_slopes(staff, tmp_path, cli):
    staff.to_csv(tmp_path / "staff.csv", index=False)
    model = fitline.fit("pay ~ poly(age, 2) * grade", tmp_path / "staff.csv")
    model.save(tmp_path / "model.json")
    printed = cli("slopes", tmp_path / "model.json", tmp_path / "staff.csv", "--json")
    expected = fitline.slopes(model, staff).to_dict()["rows"]
    assert json.loads(printed.stdout)["rows"] == [pytest.approx(row) for row in expected]


def test_ratios_and_products_by_the_delta_method(staff):
    formula = "pay ~ age + I(age**2) + np.log(hours)"
    peer, model = smf.ols(formula, staff).fit(), fitline.fit(formula, staff)
    _intercept, a, b, c = peer.params
    values = np.array([-a / (2 * b) - 50, a * c - 2])
    gradients = np.array([[0, -1 / (2 * b), a / (2 * b**2), 0], [0, c, 0, a]])
    covariance = gradients @ peer.cov_params().to_numpy() @ gradients.T
    found = model.test("-age / (2 * I(age**2)) = 50, age * np.log(hours) = 2")
    assert_allclose(found.differences, values)
    assert_allclose(found.std_errors**2, covariance.diagonal())
    assert_allclose(found.f, values @ np.linalg.solve(covariance, values) / 2)


def test_a_term_may_be_spelled_as_in_the_formula(staff, tmp_path):
    grade = "C(grade, Treatment('b'))"
    fitline.fit(f"pay ~ {grade} * np.log(hours) + ns(age, 3)", staff).save(tmp_path / "model.json")
    model = fitline.load(tmp_path / "model.json")
    for spelled, named in [
        (grade, "grade"),
        (f"{grade}[c]:np.log(hours)", "grade[c]:log(hours)"),
        ("ns(age,3)", "ns(age)"),
        ("ns(age, 3)[2]", "ns(age, df=3)[2]"),
    ]:
        assert model.test(spelled).f == model.test(named).f


@pytest.mark.parametrize(
    "terms",
    [
        "{grade} * {site} * {shift}",
        "{grade} * age * {site} + hours",
        "{grade} * {union} + age:{union} + age",
        "{grade} / {site} + age",
        "0 + {grade} * {site}",
    ],
)
def test_type_three_is_that_of_sum_to_zero_contrasts(staff, terms):
    names = ("grade", "site", "shift", "union")
    peer = smf.ols("pay ~ " + terms.format(**{n: f"C({n}, Sum)" for n in names}), staff).fit()
    expected = sm.stats.anova_lm(peer, typ=3).F.drop(["Intercept", "Residual"], errors="ignore")
    for grade in ("grade", "C(grade, Treatment('c'))"):
        formula = terms.format(grade=grade, site="site", shift="C(shift)", union="union")
        found = fitline.anova(fitline.fit(f"pay ~ {formula}", staff), type=3).to_pandas().f
        assert_allclose(sorted(found.dropna()), sorted(expected), rtol=1e-8)


def test_bands_and_sum_contrasts_count_as_categories(staff):
    frame = staff.assign(band=pd.cut(staff.age, [0, 30, 45, 99]).astype(str))
    plain = fitline.fit("pay ~ band * grade * site", frame)
    worded = fitline.fit("pay ~ cut(age, c(0, 30, 45, 99)) * C(grade, Sum) * site", frame)
    assert_allclose(*(fitline.anova(model, type=3).to_pandas().f for model in (plain, worded)))
    effects = (fitline.slopes(model, frame).to_pandas()[-3:] for model in (plain, worded))
    assert_allclose(*effects, atol=1e-10)


@pytest.mark.parametrize("empty", ["a", "c"])
def test_type_three_is_refused_where_a_combination_has_no_rows(staff, empty):
    model = fitline.fit(
        "pay ~ grade * site", staff[(staff.grade != empty) | (staff.site != "west")]
    )
    with pytest.raises(fitline.FitlineError, match=r"every combination in grade:site.*type=2"):
        fitline.anova(model, type=3)
