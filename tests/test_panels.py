"""Absorbed effects against statsmodels' dummies and against pyfixest."""

import json
import warnings

import numpy as np
import pandas as pd
import patsy
import pytest
import scipy.linalg
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fitline
from fitline import FitlineError

THREE = "y ~ a + b | person + firm + year"


def simulated(rows=400, people=110, firms=12, markets=1, seed=0):
    """Unbalanced, with singletons. No person or firm is in more than one of the `markets`."""
    rng = np.random.default_rng(seed)
    person = rng.integers(people, size=rows)
    firm = person % markets * firms + rng.integers(firms, size=rows)
    frame = pd.DataFrame({"person": person, "year": rng.integers(2000, 2006, rows)})
    frame = frame.assign(firm=[f"Firm {n}" for n in firm], state=person % 9)
    frame = frame.assign(a=rng.normal(size=rows) + np.cos(person), b=rng.normal(size=rows))
    frame = frame.assign(w=rng.uniform(0.3, 3, rows), shift=rng.choice(["day", "night"], rows))
    noise = rng.normal(size=rows) * (1 + frame.b.abs())
    return frame.assign(y=frame.a + 2 * frame.b + 3 * np.cos(person) + firm / 5 + noise)


def without_singletons(frame, sets):
    while (alone := np.any([~frame.duplicated(s, keep=False) for s in sets], axis=0)).any():
        frame = frame[~alone]
    return frame


def dummies(formula, frame, weights=1.0, **options):
    terms, effects = formula.split("|")
    sets = [":".join(f"C({n.strip()})" for n in s.split("^")) for s in effects.split("+")]
    y, x = patsy.dmatrices(" + ".join([terms, *sets]), frame, return_type="dataframe")
    # statsmodels' own cut-off for rank is so fine that rounding can pass for one more dummy.
    root, order = scipy.linalg.qr(x, mode="r", pivoting=True)
    independent = np.sort(order[: np.sum(np.abs(np.diag(root)) > 1e-8)])
    return sm.WLS(y.iloc[:, 0], x.iloc[:, independent], weights, hasconst=True).fit(**options)


def errors(model, terms=("a", "b")):
    return [model.to_dict()["std_errors"][term] for term in terms]


def reopened(model, tmp_path):
    model.save(tmp_path / "model.json")
    return fitline.load(tmp_path / "model.json")


@pytest.fixture(params=["inverted", "iterated"])
def solver(request, monkeypatch):
    if request.param == "iterated":
        monkeypatch.setattr("fitline.solvers.absorbing.INVERTED_LEVELS", 0)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("markets", [1, 3])
@pytest.mark.parametrize(
    "effects", ["person", "firm + person", "person + firm + year", "person + state^year + state"]
)
def test_all_is_as_with_dummies(effects, markets, weights):
    frame, formula = simulated(markets=markets), f"y ~ a + b + shift | {effects}"
    ours = fitline.fit(formula, frame, weights=weights)
    theirs = dummies(formula, frame, frame.w if weights else 1.0)
    names = ["a", "b", "shift[T.night]"]
    assert_allclose(ours.coef, theirs.params[names], rtol=1e-10)
    assert_allclose(ours.vcov(), theirs.cov_params().loc[names, names], rtol=1e-9)
    assert ours.goodness.df_resid == theirs.df_resid
    found = [ours.r2, ours.goodness.adjusted_r2, ours.goodness.aic]
    assert_allclose(found, [theirs.rsquared, theirs.rsquared_adj, theirs.aic], rtol=1e-10)
    assert_allclose(ours.test("a = 1, b = 2").f, theirs.f_test("a = 1, b = 2").fvalue, rtol=1e-8)
    bounds = theirs.get_prediction().summary_frame()
    assert_allclose(ours.predict(frame), bounds["mean"], atol=1e-10)
    assert_allclose(ours.predict_interval(frame).upper, bounds.obs_ci_upper, atol=1e-9)
    confidence = ours.predict_interval(frame, interval="confidence")
    assert_allclose(confidence.lower, bounds.mean_ci_lower, atol=1e-9)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("effects", "options", "vcov"),
    [
        ("person + firm + year", {}, "iid"),
        ("person + firm + year", {"errors": "hc1"}, "hetero"),
        ("person", {"cluster_by": "person"}, {"CRV1": "person"}),
        ("person + firm + year", {"cluster_by": "person"}, {"CRV1": "person"}),
        ("person + year", {"cluster_by": "state"}, {"CRV1": "state"}),
        ("person + year", {"cluster_by": "firm"}, {"CRV1": "firm"}),
        ("person + firm + year", {"cluster_by": ["person", "firm"]}, {"CRV1": "person+firm"}),
        ("person + firm^year", {"cluster_by": "firm"}, {"CRV1": "firm"}),
    ],
)
def test_errors_are_pyfixests(effects, options, vcov, weights):
    import pyfixest

    frame, formula = simulated(), f"y ~ a + b | {effects}"
    ours = fitline.fit(formula, frame, weights=weights, **options)
    exact = pyfixest.MapDemeaner(fixef_tol=1e-12)
    with warnings.catch_warnings(action="ignore"):
        theirs = pyfixest.feols(formula, frame, vcov=vcov, weights=weights, demeaner=exact)
    assert ours.absorbed.singletons == len(frame) - len(theirs.resid()) > 0
    assert_allclose(errors(ours), theirs.se(), rtol=1e-8)
    assert_allclose(ours.inference.intervals()[1:], theirs.confint(), rtol=1e-8)
    assert_allclose(ours.to_dict()["within_r2"], theirs._r2_within, rtol=1e-8)


@pytest.mark.parametrize("kind", ["hc0", "hc1", "hc2", "hc3", "hac"])
def test_robust_errors_are_those_of_the_dummies_without_singletons(kind):
    frame, lags = simulated(), 3 if kind == "hac" else None
    ours = fitline.fit(THREE, frame, errors=kind, lags=lags, guess=False)  # in the rows' order
    options = {"maxlags": lags, "use_correction": True} if lags else {}
    shared = without_singletons(frame, ["person", "firm", "year"])
    theirs = dummies(THREE, shared, cov_type=kind.upper(), cov_kwds=options)
    assert_allclose(errors(ours), theirs.bse[["a", "b"]], rtol=1e-9)


def test_the_jackknife_leaves_out_each_cluster_with_its_effects():
    frame, formula = simulated(), "y ~ a + b | person"
    ours = fitline.fit(formula, frame, errors="hc3", cluster_by="state")
    moves = [dummies(formula, frame[frame.state != n]).params[["a", "b"]] for n in range(9)]
    assert_allclose(errors(ours), (8 / 9 * ((moves - ours.coef) ** 2).sum(axis=0)) ** 0.5)


def test_one_treated_cluster_gets_no_standard_error():
    frame = simulated().assign(
        one=lambda f: 1 * ((f.state == 0) & (f.year > 2002)),
        many=lambda f: 1 * ((f.state > 4) & (f.year > 2002)),
    )
    model = fitline.fit("y ~ one + many | person + year", frame, cluster_by="state")
    assert [error is None for error in errors(model, ["one", "many"])] == [True, False]
    assert model.warnings[0].startswith("There is no standard error for one:")


@pytest.mark.usefixtures("solver")
@given(seed=st.integers(0, 10**6), sizes=st.lists(st.integers(1, 25), min_size=1, max_size=4))
def test_any_sparse_panel_has_the_rank_and_the_fit_of_its_dummies(seed, sizes):
    rng, names = np.random.default_rng(seed), [f"f{n}" for n in range(len(sizes))]
    frame = pd.DataFrame(
        {n: rng.integers(size, size=45) for n, size in zip(names, sizes, strict=True)}
    )
    columns = np.column_stack([pd.get_dummies(frame.astype(str)), x := rng.normal(size=45)])
    frame = frame.assign(x=x, y=rng.normal(size=45))
    model = fitline.fit(f"y ~ x | {' + '.join(names)}", frame)
    solution, _rss, rank, _values = np.linalg.lstsq(columns, frame.y, rcond=1e-10)
    assert model.goodness.rank == rank
    assert_allclose(model.predict(frame), columns @ solution, atol=1e-8)
    assert model.absorbed.singletons == 45 - len(without_singletons(frame, names))


@pytest.mark.usefixtures("solver")
def test_age_year_and_person_repeat_each_other_once_more_than_any_two_do():
    frame = simulated().assign(age=lambda f: f.year - 1960 - f.person % 7)
    formula = "y ~ a | person + age + year + firm + state"
    assert fitline.fit(formula, frame).goodness.df_resid == dummies(formula, frame).df_resid


def test_a_long_chain_of_firms_is_solved_to_the_end():
    """Each person links two neighbouring firms, so that plain iterations would take thousands."""
    rng, person = np.random.default_rng(0), np.repeat(np.arange(12_000), 2)
    firm = person // 2 + np.tile([0, 1], 12_000)
    x = rng.normal(size=len(firm)) + firm / 50
    frame = pd.DataFrame({"person": person, "firm": firm, "x": x})
    frame["y"] = 1.5 * x + np.sqrt(firm) + rng.normal(size=12_000)[person]
    model = fitline.fit("y ~ x | person + firm", frame)
    assert model.goodness.rank == 12_000 + 6_001
    assert_allclose(model.coef, 1.5, rtol=1e-12)
    assert_allclose(model.predict(frame), frame.y, atol=1e-8)
    assert not model.warnings


@pytest.mark.usefixtures("solver")
def test_terms_that_the_effects_explain_are_named_and_change_nothing():
    frame = simulated().assign(
        height=lambda f: 1.7 + np.sin(f.person) / 7,
        age=lambda f: f.year - 1960.3 - np.cos(f.person),
        tenure=lambda f: f.a / 3 + 1e4 * np.cos(f.person),
    )
    model = fitline.fit(THREE.replace("|", "+ height + age + tenure |"), frame, cluster_by="person")
    plain = fitline.fit(THREE, frame, cluster_by="person")
    assert_allclose(model.coef, [*plain.coef, 0, 0, 0], rtol=1e-10)
    assert_allclose(errors(model), errors(plain), rtol=1e-10)
    assert model.to_dict()["aliased"] == {"height": [], "age": [], "tenure": ["a"]}
    assert model.warnings[0].startswith("height follows exactly from the effects of person, firm")
    assert model.warnings[2].startswith("tenure follows exactly from a, the effects of person")


def test_a_large_offset_and_large_effects_cost_no_digits():
    frame = simulated().assign(a=lambda f: (f.a * 1024).round() / 1024)
    moved = frame.assign(a=frame.a + 2.0**40 + 1024 * frame.person)
    assert_allclose(fitline.fit(THREE, moved).coef, fitline.fit(THREE, frame).coef, rtol=1e-10)


def test_a_short_panel_gets_no_warning():
    frame = simulated(rows=120).assign(person=np.arange(120) // 2)
    assert fitline.fit("y ~ a + b + w + shift | person + year", frame).warnings == []


def test_the_effects_add_up_to_the_prediction():
    frame = simulated().assign(day=lambda f: pd.to_datetime(f.year.astype(str)))
    model = fitline.fit("y ~ a | C(firm) + person + day", frame)
    row, effects = frame.iloc[0], model.absorbed.effects
    parts = effects("firm")[row.firm], effects("person")[row.person]
    parts += (effects("day")[f"{row.year}-01-01"], model.intercept, model.coef[0] * row.a)
    assert sum(parts) == pytest.approx(model.predict(frame)[0])


def test_new_levels_are_flagged_and_their_intervals_cover(tmp_path):
    frame = simulated(rows=6_000, people=1_200)
    old, new = frame[frame.person < 800], frame[frame.person >= 800]
    found = reopened(fitline.fit(THREE, old), tmp_path).predict_interval(new, 0.9)
    assert all("unseen_level:person" in flags for flags in found.flags)
    assert 0.87 < np.mean((found.lower < new.y) & (new.y < found.upper)) < 0.95


@pytest.mark.usefixtures("solver")
def test_rows_that_the_data_cannot_place_are_flagged():
    model = fitline.fit(THREE, simulated(markets=3))
    rows = {"a": 0, "b": 0, "person": [3, 3, 3, None, 3.5], "year": 2001}
    firms = ["Firm 0", "Firm 12", "Firm 99", "Firm 0", "Firm 0"]
    found = model.predict_interval(pd.DataFrame(rows | {"firm": firms}))
    assert found.flags == [
        [],
        ["unseen_combination:person, firm"],
        ["unseen_level:firm"],
        ["missing:person"],
        ["unseen_level:person"],
    ]
    assert (np.diff([found.lower, found.upper], axis=0)[0].argmin(), model.absorbed.groups) == (
        0,
        3,
    )


def test_a_saved_model_predicts_as_it_did(tmp_path):
    frame = simulated()
    model = fitline.fit(THREE, frame, cluster_by="person")
    saved, shared = reopened(model, tmp_path), without_singletons(frame, ["person"])
    assert_allclose(saved.predict(frame), model.predict(frame), rtol=0)
    assert_allclose(saved.predict_interval(shared).upper, model.predict_interval(shared).upper)
    assert str(saved.summary()) == str(model.summary())


def test_a_saved_model_does_not_give_back_a_lone_row(tmp_path):
    """Two panels that differ only in that row's numbers save the same means."""
    frame = without_singletons(simulated(), ["person"]).reset_index(drop=True)
    frame.loc[0, ["person", "a"]] = 500, 0.0
    other, slope = frame.copy(), fitline.fit(THREE, frame).coef[0]
    other.loc[0, ["a", "y"]] += np.array([0.01, 0.01 * slope])
    first, second = (reopened(fitline.fit(THREE, rows), tmp_path) for rows in (frame, other))
    for mine, theirs in zip(first.absorbed.sets, second.absorbed.sets, strict=True):
        assert_allclose(mine.term_means, theirs.term_means, atol=1e-12)
    assert_allclose(first.absorbed.centre, second.absorbed.centre, atol=1e-12)
    kept = reopened(fitline.fit(THREE, frame, exact_update=True), tmp_path)
    assert kept.absorbed.sets[0].term_means[-1].all()


def test_rows_that_lack_a_level_are_left_out_and_counted():
    frame = simulated()
    frame.loc[:4, "firm"], frame.loc[10:12, "b"] = None, np.nan
    model = fitline.fit(THREE, frame)
    assert_allclose(model.coef, fitline.fit(THREE, frame.dropna()).coef)
    assert "Left out 5 rows: no value for 'firm'" in str(model)
    assert fitline.fit(THREE, frame, missing="keep").account.rows_used == len(frame) - 5


@pytest.mark.parametrize(
    "options", [{"cluster_by": ["state", "firm"]}, {"errors": "hac", "time": "year"}]
)
def test_a_file_that_is_read_in_passes_gives_the_same(options, tmp_path, monkeypatch):
    frame = simulated(rows=2_000)
    frame.to_csv(path := tmp_path / "panel.csv", index=False)
    whole = fitline.fit(THREE, frame, weights="w", **options)
    monkeypatch.setattr("fitline.data.derived_rows.HELD_CELLS", 5_000)
    monkeypatch.setattr("fitline.methods.within.UNMERGED_CELLS", 100)
    monkeypatch.setattr("fitline.io.sampling.SAMPLE_ROWS", 300)
    monkeypatch.setattr("fitline.io.passes.BATCH_ROWS", 170)
    streamed = fitline.fit(THREE, path, weights="w", **options)
    assert_allclose(streamed.vcov(), whole.vcov(), rtol=1e-9)
    assert_allclose(streamed.predict_interval(path).upper, whole.predict_interval(frame).upper)


def test_dask_gives_the_same():
    import dask.dataframe as dd

    frame = simulated().sort_values("firm", ignore_index=True)
    parts = dd.from_pandas(frame, 4)
    ours, whole = (fitline.fit(THREE, rows, cluster_by="person") for rows in (parts, frame))
    assert_allclose(ours.vcov(), whole.vcov(), rtol=1e-9)
    assert_allclose(ours.predict(parts).compute(), whole.predict(frame))


def test_many_names_fold_as_few_do():
    frame = simulated(rows=3_000, people=700)
    spelled = frame.assign(person=[f"ID-{n}" for n in frame.person])
    plain = fitline.fit(THREE, frame)
    assert_allclose(fitline.fit(THREE, spelled).predict(spelled), plain.predict(frame))
    lower = spelled.assign(person=spelled.person.str.lower().where(frame.a > 0, spelled.person))
    assert_allclose(fitline.fit(THREE, spelled).predict(lower), plain.predict(frame))


def test_arrays_beside_the_table_and_held_out_rows():
    frame = simulated()
    named = fitline.fit(THREE, frame, weights="w", cluster_by="state")
    beside = fitline.fit(
        THREE, frame, weights=frame.w.to_numpy(), cluster_by=frame.state.to_numpy()
    )
    assert_allclose(errors(beside), errors(named))
    plain = fitline.fit(THREE, frame)
    assert fitline.evaluate(plain, frame).to_dict()["r2"] == pytest.approx(plain.r2)
    held = fitline.fit(THREE, frame, test_size=0.2)
    assert held.to_dict()["validation"]["train"]["r2"] == pytest.approx(held.r2)


def test_results_name_the_effects_and_nested_models_compare():
    frame = simulated()
    formulas = "y ~ a + b | person", THREE
    small, large = (fitline.fit(formula, frame) for formula in formulas)
    assert "person (107), firm (12), year (6)" in str(large.summary())
    lines = str(fitline.side_by_side(small, large)).splitlines()
    assert [line.count("Yes") for line in lines if line.startswith("Effects of")] == [2, 1, 1]
    theirs = [dummies(formula, frame) for formula in formulas]
    assert_allclose(fitline.anova(small, large).f, theirs[1].compare_f_test(theirs[0])[0])
    assert_allclose(large.inference.f, theirs[1].f_test("a = 0, b = 0").fvalue)
    hat = np.diag(theirs[1].model.exog @ np.linalg.pinv(theirs[1].model.exog))
    assert_allclose(large.influence(frame).leverage, hat, atol=1e-10)


def test_a_valuation_credits_the_effects():
    frame = simulated()
    model, home = fitline.fit(THREE, frame), frame.iloc[0][["a", "b", "person", "firm", "year"]]
    comparable = fitline.value(model, home.to_dict(), sales=frame[1:]).comparables[0]
    residual = (frame.y - model.predict(frame))[comparable.row]
    assert comparable.adjusted_price == pytest.approx(model.predict(frame)[0] + residual)


def test_a_dot_leaves_out_what_is_absorbed():
    frame = simulated()[["y", "a", "firm", "year"]]
    assert fitline.fit("y ~ . - 1 | firm + year", frame).terms == ["a"]
    assert fitline.fit("y ~ a + I(a > 0 | year > 2002) | 0", frame).absorbed is None


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a | log(w)", {}, "character 9.*After one '\\|'"),
        ("y ~ a | person | b", {}, "character 16.*After one '\\|'"),
        ("y ~ a | person[b]", {}, "Slopes by level"),
        ("y ~ a |", {}, "column name is expected"),
        ("y ~ a | y", {}, "target cannot"),
        ("y ~ a | preson", {}, "person"),
        *((THREE, {"method": m}, "Only plain") for m in ("ridge", "huber", "gd", "forward")),
        (THREE, {"positive": True}, "Only plain"),
        (THREE, {"errors": "hc3", "cluster_by": "person"}, "nested in its clusters"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, message):
    with pytest.raises(FitlineError, match=message):
        fitline.fit(formula, simulated(), **options)


def test_what_needs_the_dummies_is_refused():
    frame = simulated()
    model = fitline.fit(THREE, frame, errors="hc1")
    for call, message in [
        (lambda: model.update(frame), "cannot take new rows"),
        (lambda: fitline.diagnose(model, frame), "effects are absorbed"),
        (lambda: fitline.plan(model, 1, channels=["a"]), "as terms"),
        (lambda: fitline.compare(frame, formula=THREE), "Only plain"),
        (lambda: fitline.anova(fitline.fit("y ~ a | person", frame), model), "classical"),
    ]:
        with pytest.raises(FitlineError, match=message):
            call()


def test_the_command_line(cli, tmp_path):
    frame, path, saved = simulated(), tmp_path / "panel.csv", tmp_path / "model.json"
    frame.to_csv(path, index=False)
    fitted = cli("fit", path, "--formula", THREE, "--cluster-by", "person", "-o", saved, "--json")
    model = fitline.fit(THREE, frame, cluster_by="person")
    assert json.loads(fitted.stdout)["std_errors"] == pytest.approx(model.to_dict()["std_errors"])
    predicted = json.loads(cli("predict", saved, path, "--json").stdout)
    assert_allclose([row["prediction"] for row in predicted], model.predict(frame))


def test_sets_whose_combinations_are_too_many_to_number_still_merge(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 90, (4_000, 10)), columns=list("abcdefghij"))
    frame["x"], frame["y"] = rng.normal(size=(2, len(frame)))
    formula = "y ~ x | " + " + ".join("abcdefghij")  # 90¹⁰ is over 2⁶³
    whole = fitline.fit(formula, frame)
    monkeypatch.setattr("fitline.methods.within.PIECE_CELLS", 1)
    monkeypatch.setattr("fitline.methods.within.UNMERGED_CELLS", 100)
    assert_allclose(fitline.fit(formula, frame).vcov(), whole.vcov(), rtol=1e-8)
