"""Labelled results: the coefficient table, vcov, hypotheses, anova and tables for papers."""

import json

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import fitline

FORMULA = "price ~ district + area + I(area**2) + age + district:age"


def close(ours, theirs, rtol=1e-7):
    np.testing.assert_allclose(np.array(ours, float), theirs, rtol=rtol)


def test_the_coefficient_table_follows_the_formula(homes):
    model = fitline.fit("price ~ district + area", homes)
    peer, table = smf.ols("price ~ district + area", homes).fit(), model.summary(0.9).to_pandas()
    levels = [f"district[{name}]" for name in ("north", "south", "west")]
    assert list(table.index) == model.vcov().terms == ["(intercept)", *levels, "area"]
    close(table, np.c_[peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int(0.1)])
    assert model.summary().to_polars()["term"].to_list() == list(table.index)
    assert "Lower 90%" in str(model.summary(0.9))
    close(model.vcov(), peer.cov_params())
    close(np.sqrt(np.diag(2 * model.vcov())), peer.bse * 2**0.5)
    close(model.vcov()["area", "Intercept"], peer.cov_params().loc["area", "Intercept"])


@pytest.mark.parametrize("errors", ["classical", "hc3", "cluster"])
def test_hypotheses_follow_the_models_errors(homes, errors):
    model = fitline.fit(
        FORMULA, homes, errors=errors, cluster_by=(errors == "cluster" and "agent") or None
    )
    groups = {"groups": homes.agent.factorize()[0]} if errors == "cluster" else None
    kind = {"classical": "nonrobust", "hc3": "HC3"}.get(errors, errors)
    peer = smf.ols(FORMULA, homes).fit(cov_type=kind, cov_kwds=groups, use_t=True)
    for ours, theirs in {
        "area = 2, age = -area / 2": "area = 2, age = -area / 2",
        "I(area ^ 2)": "I(area ** 2) = 0",
        "district[west] = district[east]": "district[T.west] = 0",
        "district = 0": "district[T.north], district[T.south], district[T.west]",
        "district[north] = district[T.west] = 2 * (district[south] + 3)": (
            "district[T.north] = district[T.west] = 2 * (district[T.south] + 3)"
        ),
        "Intercept + 100*area = 300; `district[west]:age`": (
            "Intercept + 100 * area = 300, district[T.west]:age = 0"
        ),
    }.items():
        found, expected = model.test(ours), peer.f_test(theirs)
        close([found.f, found.p_value], [expected.fvalue, expected.pvalue], 1e-6)


def test_hypotheses_about_an_absorbed_category(homes):
    table = homes.loc[np.arange(1600) % 400].reset_index(drop=True)
    table["block"] = np.random.default_rng(0).permutation([f"b{i % 320}" for i in range(1600)])
    model = fitline.fit("price ~ area + block", table, cluster_by="agent")
    groups = {"groups": table.agent.factorize()[0]}
    peer = smf.ols("price ~ area + block", table).fit(cov_type="cluster", cov_kwds=groups)
    claim = "block[T.b7] = block[T.b9], area = 2"
    close(model.test(claim).f, peer.f_test(claim).fvalue)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("area = aeg", "character 8.*Did you mean 'age'"),
        ("district[wset] = 0", r"character 1.*Did you mean 'district\[west\]'"),
        ("area ^ age = 1", "Only add, subtract"),
        ("area / 0", "Only add, subtract"),
        ("area > 0", "character 6.*Only equalities"),
        ("area = 1, 2 * area = 5", "character 11.*contradicts"),
        ("area = area", "says nothing"),
        ("district + age", "several coefficients"),
        ("", "is expected there"),
        ("__import__('os')", "no term"),
        ("(" * 500 + "area", "Nest brackets"),
    ],
)
def test_a_hypothesis_that_cannot_be_read(homes, text, words):
    with pytest.raises(fitline.FitlineError, match=words):
        fitline.fit(FORMULA, homes).test(text)


def test_any_text_gives_a_test_or_a_message(homes):
    model = fitline.fit(FORMULA, homes)
    words = ["area", "age", "district", "[west]", "0", "2", "1e300", *"=,+-*/^()'`: "]

    @given(st.lists(st.sampled_from(words), max_size=7).map("".join))
    def check(text):
        try:
            assert 0 <= model.test(text).p_value <= 1
        except fitline.FitlineError as error:
            assert "character" in str(error)

    check()


@pytest.mark.parametrize("kind", [1, 2])
def test_anova_by_term(homes, kind):
    ours = fitline.anova(fitline.fit(FORMULA, homes, weights="w"), type=kind).to_pandas()
    labels = ["district", "area", "I(area ** 2)", "age", "district:age"]
    peer = smf.wls(FORMULA, homes, weights=homes.w).fit()
    if kind == 2:
        theirs = sm.stats.anova_lm(peer, typ=2).loc[labels]
        close(ours[:-1], theirs[["df", "sum_sq", "F", "PR(>F)"]])
    else:  # statsmodels would reorder the terms
        steps = ["price ~ " + " + ".join(["1", *labels[:count]]) for count in range(6)]
        theirs = sm.stats.anova_lm(*(smf.wls(step, homes, weights=homes.w).fit() for step in steps))
        close(ours[:-1].iloc[:, :3], theirs[1:][["df_diff", "ss_diff", "F"]])
    close(ours.loc["Residuals"][:2], [peer.df_resid, peer.ssr])


def test_anova_of_nested_models(homes):
    formulas = ["price ~ area", "price ~ area + age", "price ~ area + age + district"]
    ours = fitline.anova(*(fitline.fit(formula, homes) for formula in formulas))
    theirs = sm.stats.anova_lm(*(smf.ols(formula, homes).fit() for formula in formulas))
    close(ours.to_pandas()[["df", "f", "rss"]][1:], theirs[["df_diff", "F", "ssr"]][1:])
    close(ours.p_value, theirs["Pr(>F)"][2])
    small, large = (fitline.fit(formula, homes, errors="hc1") for formula in formulas[::2])
    close(fitline.anova(large, small).f, large.test("age, district").f)


@pytest.mark.parametrize(
    ("formula", "rows", "words"),
    [
        ("price ~ area + age", 300, "different rows"),
        ("log(price) ~ area + age", 400, "different targets"),
        ("price ~ age + district", 400, "not nested"),
    ],
)
def test_models_that_anova_cannot_compare(homes, formula, rows, words):
    with pytest.raises(fitline.FitlineError, match=words):
        fitline.anova(fitline.fit("price ~ area", homes), fitline.fit(formula, homes[:rows]))


def test_a_penalised_model_has_coefficients_but_no_tests(homes):
    model = fitline.fit("price ~ area + age", homes, method="ridge")
    assert model.summary().to_pandas().std_error.isna().all()
    assert "area" in str(fitline.side_by_side(model))
    for job in (model.vcov, lambda: model.test("area"), lambda: fitline.anova(model)):
        with pytest.raises(fitline.FitlineError, match="no covariance matrix"):
            job()


def test_side_by_side_keeps_names_as_text(homes):
    homes["note"] = np.where(homes.w > 1, r"z <b>50% & $1_{x}|\input", "plain")
    models = [fitline.fit(formula, homes) for formula in ("price ~ area", "price ~ area + note")]
    table, peer = (
        fitline.side_by_side(*models, names=["A", "B"]),
        smf.ols("price ~ area", homes).fit(),
    )
    assert f"{peer.params['area']:.4g}***" in str(table)
    assert f"({peer.bse['area']:.4g})" in str(table)
    assert r"note[z $<$b$>$50\% \& \$1\_\{x\}$|$\textbackslash{}input]" in table.to_latex()
    assert r"note\[z &lt;b&gt;50% &amp; \$1\_{x}\|\\input\]" in table.to_markdown()
    assert "note[z &lt;b&gt;50% &amp; " in table.to_html()


def test_each_result_has_a_command(homes, cli, tmp_path):
    homes.to_csv(data := tmp_path / "homes.csv", index=False)
    first, second = tmp_path / "small.json", tmp_path / "large.json"
    fitline.fit("price ~ area", homes).save(first)
    cli(
        "fit",
        data,
        "--formula",
        "price ~ area + age",
        "--cluster-by",
        "agent,district",
        "-o",
        second,
    )
    small, large = fitline.load(first), fitline.load(second)
    for words, result in {
        ("summary", second): large.summary(),
        ("vcov", second, "--terms", "age"): large.vcov("age"),
        ("test", second, "area = 2"): large.test("area = 2"),
        ("anova", first, second): fitline.anova(small, large),
        ("side-by-side", first, second): fitline.side_by_side(small, large),
        ("diagnose", first, data): fitline.diagnose(small, data),
    }.items():
        printed, expected = json.loads(cli(*words, "--json").stdout), result.to_dict()
        assert printed | {"warnings": None} == expected | {"warnings": None}


def test_type_3_tests_each_term_beside_all_others(homes):
    ours = fitline.anova(fitline.fit(FORMULA, homes), type=3).to_pandas()
    theirs = sm.stats.anova_lm(
        smf.ols(FORMULA.replace("district", "C(district, Sum)"), homes).fit(), typ=3
    )[1:]
    close(ours.sum_of_squares, theirs.sum_sq)
    close(ours.f[:-1], theirs.F[:-1])


def test_nested_models_are_named_by_their_formulas(homes):
    formulas = [f"price ~ poly(area, {degree})" for degree in (2, 3)]
    table = fitline.anova([fitline.fit(formula, homes) for formula in formulas])
    assert [row.name[4:] for row in table.rows] == formulas


def test_a_hypothesis_gives_its_own_interval(homes):
    model, peer = fitline.fit(FORMULA, homes), smf.ols(FORMULA, homes).fit()
    ours = model.test("age + district[west]:age, area = 2").to_pandas()
    theirs = peer.t_test("age + district[T.west]:age = 0, area = 2")
    close(ours.p_value, theirs.pvalue)
    close(ours[["ci_lower", "ci_upper"]], theirs.conf_int() - np.array([[0], [2]]))
    close(model.summary()["age"]["p_value"], peer.pvalues["age"])
    with pytest.raises(fitline.FitlineError, match="as text"):
        model.test(np.eye(3))


def test_predictions_and_comparisons_are_frames_too(homes):
    model, peer = fitline.fit(FORMULA, homes), smf.ols(FORMULA, homes).fit()
    band = model.predict_interval(homes[:20].assign(area=[900.0, *homes.area[1:20]]))
    theirs = peer.get_prediction(homes[1:20]).summary_frame()
    close(band.to_pandas().lower[1:], theirs.obs_ci_lower)
    assert band.to_polars()["flags"].to_list()[:2] == [["outside_range:area"], []]
    ranking = fitline.compare("price ~ area + district", homes).to_pandas()
    assert ranking.kept["ols"] == ranking.kept["huber"] == 4


def test_latex_sets_greek_and_relations_as_mathematics(homes):
    model = fitline.fit(homes.rename(columns={"age": "Δω ≥ 0"}), "price", features="Δω ≥ 0")
    assert r"$\Delta$$\omega$ $\geq$ 0 &" in fitline.side_by_side(model).to_latex()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"intercept": "no"}, "intercept=False"),
        ({"formula": ["price", "area"]}, "formula='price ~ "),
        ({"every_row": True}, "no option 'every_row'"),
        ({"x": "area"}, "Did you mean 'features'"),
    ],
)
def test_an_option_that_cannot_be_meant_is_refused(homes, options, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.fit(homes, "price", **options)


def test_a_formula_alone_asks_for_the_data():
    with pytest.raises(fitline.FitlineError, match="Give the data"):
        fitline.fit("price ~ area")
