"""Two-stage least squares against pyfixest, statsmodels, exact fractions and known truth."""

import json
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from exact import hard_cases, parameters
from numpy.testing import assert_allclose

import fitline
from fitline import FitlineError

PLAIN, PANEL = "y ~ a | d ~ z1 + z2", "y ~ a | person + year | d ~ z1 + z2"
TWO = "y ~ a + zone | d + e ~ z1 + z2 + z3"
ERRORS = {
    "classical": ({}, {"vcov": "iid"}),
    "weighted": ({"weights": "w"}, {"vcov": "iid", "weights": "w"}),
    "hc1": ({"errors": "hc1", "weights": "w"}, {"vcov": "hetero", "weights": "w"}),
    "clustered": ({"cluster_by": "person"}, {"vcov": {"CRV1": "person"}}),
    "two ways": ({"cluster_by": ("person", "firm")}, {"vcov": {"CRV1": "person+firm"}}),
}


def simulated(rows=600, people=150, seed=0):
    """The true effects are 1.5 for d and −1 for e. Both share a hidden cause with y."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=["a", "b", "z1", "z2", "z3"])
    hidden, one, two, noise = rng.normal(size=(4, rows))
    frame = frame.assign(person=rng.integers(people, size=rows), year=rng.integers(5, size=rows))
    frame = frame.assign(firm=rng.integers(40, size=rows), w=rng.uniform(0.3, 3, rows))
    frame = frame.assign(zone=rng.choice(["east", "north", "west"], rows))
    frame["d"] = 4 + frame.z1 + frame.z2 / 2 + frame.a / 3 + frame.year / 4 + hidden + one
    frame["e"] = frame.z3 - frame.z2 / 2 + hidden + two
    causes = frame.a + 1.5 * frame.d - frame.e + np.cos(frame.person) + (frame.zone == "west")
    return frame.assign(y=causes + 3 * hidden + noise)


@pytest.fixture(scope="module")
def frame():
    return simulated()


def peer(formula, frame, **options):
    import pyfixest

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it tells of singletons
        exact = pyfixest.MapDemeaner(fixef_tol=1e-13)
        return pyfixest.feols(formula, frame, demeaner=exact, **options)


def columns(frame, *names):
    return np.column_stack([np.ones(len(frame)), frame[list(names)]])


def by_hand(x, z, y):
    """The estimates, the projected terms and the residuals."""
    projected = z @ np.linalg.lstsq(z, x)[0]
    estimates = np.linalg.lstsq(projected, y)[0]
    return estimates, projected, np.asarray(y - x @ estimates)


@pytest.mark.parametrize("kind", ERRORS)
@pytest.mark.parametrize(
    "formula",
    [
        PLAIN,
        PANEL,
        "y ~ 1 | d ~ z1",
        "y ~ a - 1 | d ~ z1 + z2",
        "y ~ zone + a | d ~ z1 + C(year)",
        "y ~ zone | person | d ~ z1 + z1:b",
    ],
)
def test_estimates_and_errors_are_pyfixests(frame, formula, kind):
    ours, theirs = ERRORS[kind]
    model, right = fitline.fit(formula, frame, **ours), peer(formula, frame, **theirs)
    summary = model.summary()
    for name, estimate in right.coef().items():
        row = summary[name.replace("T.", "").replace("Intercept", "(intercept)")]
        found = row["coefficient"], row["std_error"], row["p_value"]
        assert_allclose(found, [estimate, right.se()[name], right.pvalue()[name]], 1e-7, 1e-12)


@pytest.mark.parametrize("effects", ["", "| year"])
def test_several_instrumented_terms(frame, effects):
    model = fitline.fit(f"y ~ zone + a {effects} | d + e ~ z1 + z2 + z3", frame)
    dummies = pd.get_dummies(frame[["zone", "year"]].astype(str), drop_first=True, dtype=float)
    known = [*dummies.columns[: None if effects else 2], "a"]
    whole = frame.join(dummies)
    x, z = columns(whole, *known, "d", "e"), columns(whole, *known, "z1", "z2", "z3")
    estimates, projected, u = by_hand(x, z, frame.y)
    covariance = np.linalg.inv(projected.T @ projected) * (u @ u) / (len(x) - x.shape[1])
    shown = [1, 2, -3, -2, -1]
    assert model.terms == ["zone[north]", "zone[west]", "a", "d", "e"]
    assert_allclose(model.coef, estimates[shown], 1e-10)
    assert_allclose(model.inference.std_errors[1:], np.sqrt(covariance.diagonal())[shown], 1e-10)
    assert_allclose(model.predict(frame), frame.y - u, 1e-9, 1e-9)
    assert_allclose(model.r2, 1 - u.var() / np.var(frame.y), 1e-10)
    wald = model.coef @ np.linalg.solve(covariance[np.ix_(shown, shown)], model.coef) / 5
    assert_allclose(model.inference.f, wald, 1e-9)
    assert model.goodness.aic is None


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"errors": "hc0"}, {"cov_type": "HC0"}),
        ({"errors": "hc2"}, {"cov_type": "HC2"}),
        ({"errors": "hc3"}, {"cov_type": "HC3"}),
        ({"lags": 3}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 3, "use_correction": True}}),
    ],
)
def test_other_errors_are_those_of_the_projected_terms(frame, ours, theirs):
    import statsmodels.api as sm

    x, z = columns(frame, "a", "d"), columns(frame, "a", "z1", "z2")
    estimates, projected, u = by_hand(x, z, frame.y)
    right = sm.OLS(projected @ estimates + u, projected).fit(**theirs)
    model = fitline.fit(PLAIN, frame.drop(columns=["year", "person", "firm"]), **ours)
    assert_allclose(model.inference.std_errors, right.bse, 1e-9)


def test_the_cluster_jackknife_keeps_the_first_stage(frame):
    x, z = columns(frame, "a", "d"), columns(frame, "a", "z1", "z2")
    estimates, projected, u = by_hand(x, z, frame.y)
    moves = [np.linalg.lstsq(projected[frame.firm != n], u[frame.firm != n])[0] for n in range(40)]
    model = fitline.fit(PLAIN, frame, cluster_by="firm", errors="hc3")
    assert_allclose(parameters(model), estimates, 1e-10)
    assert_allclose(model.inference.std_errors**2, np.square(moves).sum(axis=0) * 39 / 40, 1e-8)


def exact_two_stage(x, z, y, weights):
    x, z, y, w = (np.vectorize(Fraction, "O")(np.asarray(v, float)) for v in (x, z, y, weights))

    def solved(square, right):
        system = np.column_stack([square, right])
        for i in range(len(system)):
            pivot = system[i] / system[i, i]
            system -= np.outer(system[:, i], pivot)
            system[i] = pivot
        return system[:, len(system) :]

    first = solved(z.T * w @ z, z.T * w @ x)
    gram, inverse = first.T @ (z.T * w @ x), np.eye(x.shape[1], dtype=int).astype("O")
    estimates, *inverse = solved(gram, np.column_stack([first.T @ (z.T * w @ y), inverse])).T
    variance = w @ (y - x @ estimates) ** 2 / (len(y) - x.shape[1])
    return estimates.astype(float), np.sqrt((np.diag(inverse) * variance).astype(float))


@pytest.mark.parametrize("spare", [0, 1])
@pytest.mark.parametrize("name", hard_cases())
def test_hard_terms_keep_their_digits(name, spare):
    known, y, weights = hard_cases()[name]
    rng, weights = np.random.default_rng(1), np.ones(len(y)) if weights is None else weights
    z = rng.normal(size=(len(y), 1 + spare))
    d = z.sum(axis=1) + rng.normal(size=len(y))
    table = pd.DataFrame(known).add_prefix("x").join(pd.DataFrame(z).add_prefix("z"))
    terms, instruments = (" + ".join(table.filter(like=letter)) for letter in "xz")
    table = table.assign(d=d, y=y + d, w=weights)
    model = fitline.fit(f"y ~ {terms} | d ~ {instruments}", table, weights="w")
    x, z = (np.column_stack([np.ones(len(y)), known, part]) for part in (d, z))
    estimates, errors = exact_two_stage(x, z, table.y, weights)
    assert_allclose(parameters(model), estimates, 1e-11)
    assert_allclose(model.inference.std_errors, errors, 1e-6)


def test_hard_instruments_and_timestamps_keep_their_digits(frame):
    table = frame[:120].assign(d=lambda t: 1.8e9 + 900 * t.d, z2=lambda t: t.z1 + 1e-7 * t.z2)
    x, z = columns(table, "a", "d"), columns(table, "a", "z1", "z2")
    estimates, errors = exact_two_stage(x, z, table.y, np.ones(120))
    model = fitline.fit(PLAIN, table)
    assert_allclose(parameters(model), estimates, 1e-8)
    assert_allclose(model.inference.std_errors, errors, 1e-7)


@pytest.mark.parametrize("errors", ["classical", "hc1"])
@pytest.mark.parametrize(("formula", "dummies"), [(PLAIN, ""), (PANEL, "+ C(person) + C(year)")])
def test_the_first_stages_f_is_statsmodels(formula, dummies, errors):
    frame = simulated(people=30)
    first = smf.ols(f"d ~ a + z1 + z2 {dummies}", frame)
    right = first.fit(cov_type="HC1" if errors == "hc1" else "nonrobust").f_test("z1 = 0, z2 = 0")
    found = fitline.fit(formula, frame, errors=errors).to_dict()["first_stage"]
    assert_allclose(list(found["d"].values()), right.fvalue, 1e-9)


def test_the_conditional_f_finds_terms_that_move_together(frame):
    table = frame.assign(e=frame.d + frame.b)
    model = fitline.fit("y ~ a | d + e ~ z1 + z2 + z3", table)
    _, _, table["apart"] = by_hand(
        columns(table, "a", "e"), columns(table, "a", "z1", "z2", "z3"), table.d
    )
    right = smf.ols("apart ~ a + z1 + z2 + z3", table).fit().f_test("z1 = 0, z2 = 0, z3 = 0")
    stage = model.instruments.first_stage["d"]
    assert_allclose(stage.conditional_f, right.fvalue * 3 / 2, 1e-8)
    assert stage.f > 50
    assert "weak for d" in model.warnings[0]


def test_only_doubtful_instruments_get_a_warning(frame):
    assert not fitline.fit(TWO, frame).warnings
    assert "weak for d" in fitline.fit("y ~ a | d ~ b", frame).warnings[0]
    assert "disagree" in fitline.fit(PLAIN, frame).warnings[0]  # z2 acts through e too
    table = frame.assign(y=frame.y + frame.e, z3=frame.z1 - frame.a)
    repeated = fitline.fit("y ~ a | d ~ z1 + z2 + z3", table)
    assert "unused: z3" in repeated.warnings[0]
    assert repeated.instruments.overidentification["df"] == 1
    few = fitline.fit("y ~ a | d ~ z1 + z2 + z3", frame, cluster_by="zone")
    assert any("has no F" in warning for warning in few.warnings)


def test_overidentification_is_sargans_or_hansens(frame):
    x, z = columns(frame, "a", "d", "e"), columns(frame, "a", "z1", "z2", "z3", "b")
    u, formula = by_hand(x, z, frame.y)[2], "y ~ a | d + e ~ z1 + z2 + z3 + b"
    sargan = len(u) * (1 - by_hand(z, z, u)[2].var() / u.var())
    weight = np.linalg.inv(z.T * u**2 @ z)  # of efficient GMM's second step
    step = np.linalg.solve(x.T @ z @ weight @ z.T @ x, x.T @ z @ weight @ z.T @ u)
    moments = z.T @ (u - x @ step)
    for errors, right in {"classical": sargan, "hc0": moments @ weight @ moments}.items():
        test = fitline.fit(formula, frame, errors=errors).instruments.overidentification
        assert_allclose([test["statistic"], test["df"]], [right, 2], 1e-8)
    assert fitline.fit("y ~ a | d ~ z1", frame).instruments.overidentification is None


def test_intervals_and_sargans_test_hold_in_short_panels():
    covered, statistics = [], []
    for seed in range(60):
        table = simulated(seed=seed).assign(person=np.arange(600) // 2)
        model = fitline.fit("y ~ a | person | d + e ~ z1 + z2 + z3", table)
        covered.append(model.test("d = 1.5").p_value > 0.05)
        statistics.append(model.instruments.statistic)
    assert np.mean(covered) >= 0.9
    assert 0.65 < np.mean(statistics) < 1.4  # counting all the rows would double it


@pytest.mark.parametrize("formula", [TWO, PANEL])
def test_files_dask_and_saved_models_give_the_same(frame, formula, tmp_path):
    import dask.dataframe as dd

    model = fitline.fit(formula, frame, cluster_by="firm", weights="w")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    new = frame[["a", "d", "e", "zone", "person", "year"]][:20]
    for data in (tmp_path / "rows.csv", dd.from_pandas(frame, 3)):
        fitline.fit(formula, data, cluster_by="firm", weights="w").save(tmp_path / "model.json")
        saved = fitline.load(tmp_path / "model.json")
        assert_allclose(saved.inference.std_errors, model.inference.std_errors, 1e-9)
        assert_allclose(saved.predict(new), model.predict(new), 1e-9)
        assert saved.instruments.footnotes() == model.instruments.footnotes()
    assert not {"z1", "z2"} & saved.features.keys()
    assert fitline.evaluate(saved, new.assign(y=frame.y)).to_dict()["rows_used"] == 20
    for shown in (saved, saved.summary().to_latex(), fitline.side_by_side(saved)):
        assert "First-stage F" in str(shown)


def test_the_command_line_fits_predicts_and_reports(frame, cli, tmp_path):
    frame.to_csv(tmp_path / "rows.csv", index=False)
    done = cli("fit", "rows.csv", "--formula", PLAIN, "--json", "-o", "model.json", cwd=tmp_path)
    found, model = json.loads(done.stdout), fitline.fit(PLAIN, frame)
    assert found["method"] == "2sls"
    assert_allclose(found["coefficients"]["d"], model.coef[1], 1e-10)
    assert cli("predict", "model.json", "a=1", "d=2", cwd=tmp_path).returncode == 0
    done = cli("report", "--model", "model.json", "rows.csv", "-o", "report.html", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "First-stage F" in (tmp_path / "report.html").read_text("utf-8")


def test_rows_that_lack_an_instrument_are_left_out_and_counted(frame):
    table = frame.assign(z2=frame.z2.where(frame.index >= 50))
    model = fitline.fit(PLAIN, table)
    assert model.account.rows_used == 550
    assert_allclose(
        model.residuals(table), (table.y - model.predict(table)).where(table.z2.notna())
    )
    assert_allclose(model.coef, fitline.fit(PLAIN, frame[50:]).coef, 1e-12)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ . | d ~ z1 + z2",
        "y ~ a + d | d ~ z1 + z2",
        "y ~ a | d ~ a + z1 + z2",
        "y ~ a | 0 | d ~ z1 + z2",
        "y ~ a | d ~ scale(z1) + z2",
    ],
)
def test_other_spellings_are_the_same_model(frame, formula):
    model = fitline.fit(formula, frame[["y", "a", "d", "z1", "z2"]])
    assert_allclose(parameters(model), parameters(fitline.fit(PLAIN, frame)), 1e-12)


def test_aliased_terms_and_perfect_instruments(frame):
    table = frame.assign(twice=2 * frame.a, born=frame.person**2 % 17, copy=frame.d)
    model = fitline.fit("y ~ a + twice + born | person + year | d ~ z1 + z2", table)
    assert_allclose(model.coef[[0, 3]], fitline.fit(PANEL, frame).coef, 1e-9)
    assert list(model.to_dict()["aliased"]) == ["twice", "born"]
    for effects in ("", "| person + year"):
        model = fitline.fit(f"y ~ a {effects} | d ~ copy", table)
        assert_allclose(model.coef, fitline.fit(f"y ~ a + d {effects}", table).coef, 1e-9)


def test_anova_is_walds(frame):
    small, large = (fitline.fit(f"y ~ {terms} | d ~ z1 + z2", frame) for terms in ("a", "a + b"))
    assert_allclose(fitline.anova(small, large).f, large.test("b = 0").f, 1e-10)
    assert_allclose(fitline.anova(small, type=2).f, small.test("d = 0").f, 1e-10)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a | d + e ~ z1", {}, "too few instruments"),
        ("y ~ a | d ~ a", {}, "too few instruments"),
        ("y ~ a | zone ~ z1", {}, "too few instruments"),
        ("y ~ a | person | d ~ I(person**2)", {}, "too few instruments"),
        ("y ~ a | d + I(2 * d) ~ z1 + z2", {}, "cannot tell"),
        ("y ~ a | person | I(person**2) ~ z1", {}, "cannot tell"),
        ("y ~ a | d ~ d + z1", {}, "its own"),
        ("y ~ a | d ~ z1 | person", {}, "come last"),
        ("y ~ a | d ~ y", {}, "target cannot"),
        ("y ~ zone:b | d ~ b", {}, "product with a category"),
        ("y ~ a | d ~ C(w)", {}, "every row"),
        (PLAIN, {"missing": "keep"}, "gaps"),
        *(
            (PLAIN, {"method": method}, "takes instruments")
            for method in ("ridge", "lasso", "gd", "huber", "quantile", "forward", "subsets")
        ),
        (PLAIN, {"positive": ["d"]}, "takes instruments"),
    ],
)
def test_what_cannot_be_fitted_is_refused(frame, formula, options, message):
    with pytest.raises(FitlineError, match=message):
        fitline.fit(formula, frame[:200], **options)


@pytest.mark.parametrize("formula", [PLAIN, PANEL])
def test_what_would_be_wrong_is_refused(frame, formula):
    model = fitline.fit(formula, frame)
    with pytest.raises(FitlineError, match="cannot take new rows"):
        model.update(frame)
    for use in (model.influence, lambda rows: fitline.diagnose(model, rows)):
        with pytest.raises(FitlineError, match="do not hold"):
            use(frame)


def test_lags_serve_as_instruments(frame, tmp_path):
    panel = frame.assign(person=np.arange(600) // 6, year=np.arange(600) % 6)
    panel = panel.assign(before=panel.groupby("person").z1.shift()).sample(frac=1, random_state=0)
    model = fitline.fit("y ~ a | person | d ~ lag(z1) + z2", panel, time="year", entity="person")
    right = fitline.fit("y ~ a | person | d ~ before + z2", panel)
    model.save(tmp_path / "model.json")
    saved = fitline.load(tmp_path / "model.json")
    assert_allclose(saved.residuals(panel), right.residuals(panel), 1e-9)
    assert_allclose(saved.predict(panel[["a", "d", "person"]]), right.predict(panel), 1e-9)


@pytest.mark.parametrize("formula", [TWO, "y ~ a | zone | d ~ z1 + z2"])
def test_newey_west_follows_time(frame, formula):
    table = frame.assign(period=np.arange(600))
    ordered, shuffled = (
        fitline.fit(formula, rows, time="period", lags=4)
        for rows in (table, table.sample(frac=1, random_state=0))
    )
    assert_allclose(shuffled.inference.std_errors, ordered.inference.std_errors, 1e-9)
    assert_allclose(shuffled.instruments.statistic, ordered.instruments.statistic, 1e-9)


def test_an_offset_comes_off_the_target(frame):
    model = fitline.fit("y ~ a + offset(2 * b) | d ~ z1 + z2", frame)
    right = fitline.fit(PLAIN, frame.assign(y=frame.y - 2 * frame.b))
    assert_allclose(model.predict(frame[["a", "b", "d"]]), right.predict(frame) + 2 * frame.b, 1e-9)


def test_a_long_panel_gives_the_same_in_any_order():
    table = simulated(rows=70_000, people=20_000)
    right = peer(PANEL, table, vcov={"CRV1": "person"}, weights="w")
    for rows in (table, table.sort_values("person")):
        model = fitline.fit(PANEL, rows, cluster_by="person", weights="w")
        assert_allclose(model.inference.std_errors[1:], right.se()[["a", "d"]], 1e-7)


def test_robust_tests_of_the_instruments_are_those_of_their_own_regressions(frame):
    options = {"cluster_by": "firm", "weights": "w"}
    first = fitline.fit("e ~ a + zone + z1 + z2 + z3", frame, **options)
    for errors in ("cluster", "hc3"):
        stage = fitline.fit(TWO, frame, errors=errors, **options).instruments.first_stage["e"]
        assert_allclose(stage.f, first.test("z1 = 0, z2 = 0, z3 = 0").f, 1e-9)
