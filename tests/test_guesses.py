"""What the user names is taken as it stands, and a guess that changes the data is said first."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.formula.api as smf

import fitline
from fitline.spelling import Option

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


@pytest.fixture
def homes():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"area": random.uniform(40, 200, 400).round(), "age": random.integers(0, 60, 400) * 1.0}
    )
    return table.assign(price=(3 * table.area - table.age + random.normal(0, 20, 400)).round())


@pytest.fixture
def coded(homes):
    return homes.assign(age=homes.age.where(homes.index % 20 > 0, -999))


def said(model):
    return [(guess.kind, guess.column, guess.undo) for guess in model.guesses]


ROUTES = {
    "formula": lambda table, **more: fitline.fit("price ~ area + age", table, **more),
    "features": lambda table, **more: fitline.fit(table, "price", features=["area", "age"], **more),
    "frame": lambda table, **more: fitline.fit(table[["area", "age"]], table.price, **more),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_named_number_stands_and_a_warning_says_how_to_declare_it(coded, route):
    with pytest.warns(fitline.FitlineWarning, match=r"missing_codes=\{'age': \[-999\]\}"):
        model = ROUTES[route](coded)
    assert model.coef == pytest.approx(smf.ols("price ~ area + age", coded).fit().params[1:])
    assert not ROUTES[route](coded, types={"age": "number"}).guesses


@pytest.mark.parametrize("route", ROUTES)
def test_a_declared_code_is_a_gap_in_the_fit_and_in_new_rows(coded, route, tmp_path):
    model = ROUTES[route](coded, missing_codes={"age": -999}, missing="keep")
    with_gaps = ROUTES[route](coded.replace(-999, np.nan), missing="keep")
    assert model.coef == pytest.approx(with_gaps.coef) and not model.guesses
    model.save(tmp_path / "model.json")
    got = fitline.load(tmp_path / "model.json").predict({"area": 90, "age": -999})
    assert got == pytest.approx(with_gaps.predict({"area": 90, "age": None}))


def test_an_array_is_taken_as_it_stands_unless_a_code_is_declared():
    x = np.r_[np.linspace(10, 200, 98), 999, 999][:, None]
    y = 14 + 2 * x[:, 0] + np.sin(x[:, 0])
    model = fitline.fit(x, y)
    assert model.predict([[998], [999], [1000]]) == pytest.approx([2010, 2012, 2014], abs=1)
    assert said(model) == [("suspects", "x1", Option("missing_codes", {"x1": [999]}))]
    declared = fitline.fit(x, y, missing_codes={"x1": [999]}, missing="drop")
    assert declared.account.rows_used == 98
    assert declared.update(x, y).account.rows_used == 196


def test_a_sparse_array_takes_no_codes():
    with pytest.raises(fitline.FitlineError, match="Drop missing_codes"):
        fitline.fit(scipy.sparse.eye(9, 2).tocsr(), np.arange(9), missing_codes={"x1": [1]})


def test_the_command_line_takes_codes_and_shows_a_guess_once(coded, cli, tmp_path):
    coded.to_csv(data := tmp_path / "homes.csv", index=False)
    guessed = cli("fit", data, "--target", "price")
    assert (guessed.stdout + guessed.stderr).count("-999") == 1
    assert "--types age=number" in guessed.stderr.splitlines()[0]
    declared = cli("fit", data, "--target", "price", "--missing-codes", "age=-888,-999")
    assert (declared.stdout, declared.stderr) == (guessed.stdout, "")


def test_a_condition_sees_a_control_group_coded_9999(homes):
    table = homes.assign(cohort=np.resize([2004, 2007, 9999, 9999], 400))
    assert fitline.fit(table, "price", where="cohort != 2004").account.rows_used == 300
    assert fitline.fit(table, "price", where="cohort == 9999").account.rows_used == 200


def test_every_call_that_reads_a_table_takes_codes(homes, coded):
    model, codes = fitline.fit(homes, "price"), {"age": [-999]}
    gaps = coded.replace(-999, np.nan)
    assert model.update(coded, missing_codes=codes).coef == pytest.approx(model.update(gaps).coef)
    scores = fitline.evaluate(model, coded, missing_codes=codes)
    assert scores.to_dict() == fitline.evaluate(model, gaps).to_dict()
    found = fitline.inspect(homes, missing_codes={"age": [0]}).to_dict()["columns"]
    assert found["age"]["missing"] == (homes.age == 0).sum()


def test_a_code_in_a_category_is_no_level(homes):
    table = homes.assign(zone=np.resize([1, 2, 3, -9], 400))
    model = fitline.fit(
        "price ~ C(zone)", table, types={"zone": "category"}, missing_codes={"zone": [-9]}
    )
    assert model.account.rows_used == 300


@pytest.mark.parametrize(
    ("codes", "words"),
    [
        ([-999], "is written as in"),
        ({"age": ["x"]}, "needs a finite number"),
        ({"agee": [1]}, "agee"),
    ],
)
def test_codes_that_cannot_be_meant_are_refused(homes, codes, words):
    with pytest.raises(fitline.FitlineError, match=words):
        fitline.fit(homes, "price", missing_codes=codes)


@pytest.mark.parametrize("name", ["PID", "zip", "shop_id", "lat", "date"])
def test_the_name_of_a_named_column_changes_no_figure(homes, name):
    values = np.resize([40001, 40002, 40004, 40007, 40008, 40010], 400)
    table = homes.assign(v=np.resize([0, 47.1, 47.3, 47.2], 400) if name == "lat" else values)
    right = smf.ols("price ~ area + v", table).fit().params[1:].to_numpy()
    table = table.rename(columns={"v": name})
    assert fitline.fit(f"price ~ area + {name}", table).coef == pytest.approx(right)
    assert fitline.fit(table, "price", features=["area", name]).coef == pytest.approx(right)
    assert fitline.fit(table[["area", name]], table.price).coef == pytest.approx(right)


def test_a_guess_is_raised_from_the_callers_line_and_stands_first(coded):
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        model = fitline.fit(coded.assign(twice=2 * coded.area), "price")
        model.update(coded.assign(twice=2 * coded.area))
    assert [(w.category, w.filename) for w in raised] == [(fitline.FitlineWarning, __file__)] * 2
    assert said(model) == [("codes", "age", Option("types", {"age": "number"}))]
    assert str(raised[0].message) == model.warnings[0] and len(model.warnings) > 1
    assert "-999" in str(model).splitlines()[0] and str(model).count("-999") == 1


def test_clean_data_raises_nothing(homes):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert fitline.fit(homes.assign(zone=["north", "south"] * 200), "price").warnings == []


GUESSED = {
    "merged_levels": np.resize(["North"] * 10 + ["South"] * 9 + ["north"], 400),
    "pooled": [f"street {chr(97 + n % 26)}{'x' * (n < 4)}" for n in range(400)],
    "split": [f"{n % 4 + 1}室{n % 3}厅 | {50 + n % 37}平米" for n in range(400)],
    "unreadable": ["ask", *map(str, np.arange(399) % 40)],
}


@pytest.mark.parametrize("kind", GUESSED)
def test_each_guess_names_its_column_and_the_option_that_undoes_it(homes, kind):
    table = homes.assign(extra=GUESSED[kind])
    model = fitline.fit(table, "price")
    (guess,) = model.guesses
    assert (guess.kind, guess.column) == (kind, "extra")
    assert "extra" in model.warnings[0] and str(guess.undo) in model.warnings[0]
    assert str(model).count(guess.what) == 1
    undone = fitline.fit(table, "price", **{guess.undo.name: guess.undo.value})
    assert kind not in [guess.kind for guess in undone.guesses]


def test_without_guesses_every_column_is_a_feature_as_it_stands(coded):
    table = coded.assign(
        id=range(400), street=GUESSED["pooled"], per_m2=(coded.price / coded.area).round(3)
    )
    model = fitline.fit(table, "price", guess=False)
    right = smf.ols("price ~ area + age + id + street + per_m2", table).fit()
    assert model.r2 == pytest.approx(right.rsquared, rel=1e-10)
    assert not model.guesses and not model.left_out
    assert "id" not in fitline.fit(table, "price", guess=False, exclude="id").features
