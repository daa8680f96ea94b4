"""Small awkward tables end in finite figures or in a clear refusal, whatever the method.

Each case is a function of its seed. FITLINE_TABLES says how many seeds are tried.
"""

import math
import os
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import fitline
from fitline import FitlineError

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")

TABLES = int(os.environ.get("FITLINE_TABLES", "120"))
NO_KNOWN_VALUE = (1644, 2343, 3654)  # seeds in which no fitted home has one of the numbers
REPORTED = 0.02  # of the models; a report draws pictures, which take far longer than the rest
NUMBERS = ["price", "area", "age", "rooms"]

ERRORS = [
    {},
    *({"errors": kind} for kind in ("hc0", "hc1", "hc2", "hc3", "hac")),
    {"lags": 2},
    {"cluster_by": "street"},
    {"cluster_by": ["street", "district"]},
    {"cluster_by": "street", "errors": "hc3"},
]
SIGNS = [{"positive": True}, {"negative": "area"}]
PENALTIES = [
    {},
    *({"alpha": alpha} for alpha in (0, 0.1, 1e6)),
    *({"scale": scale} for scale in ("minmax", "none")),
    {"folds": 2},
    {"one_se": True},
    {"penalty_factor": {"area": 0}},
    *SIGNS,
]
CRITERIA = [{"criterion": name} for name in ("bic", "aic", "cv")]
STEPS = [{}, {"momentum": 0.9}, {"learning_rate": 5}, {"batch_size": 4}, {"scale": "none"}]
METHODS = [
    ({}, ERRORS),
    ({}, ERRORS + SIGNS),
    ({"method": "ridge"}, [*PENALTIES, {"folds": "loo"}]),
    ({"method": "lasso"}, PENALTIES),
    ({"method": "elasticnet", "l1_ratio": 0.3}, PENALTIES),
    ({"method": "gd", "iterations": 50}, STEPS),
    ({"method": "huber"}, ERRORS),
    ({"method": "quantile"}, [*ERRORS, {"quantile": 0.1}, {"quantile": 0.95}]),
    *(({"method": name}, CRITERIA) for name in ("forward", "backward", "subsets")),
    ({"auto": True}, [{}, {"screen": False}, {"free": True}]),
]
FORMULAS = [
    "price ~ 1",
    "price ~ area",
    "price ~ area + age + rooms + district + street",
    "price ~ 0 + area + district",
    "price ~ area * district + age:rooms",
    "price ~ poly(area, 2) + C(rooms) + sold",
    "price ~ bs(area, df=4) + age",
    "log(price) ~ log(area) + age + district",
    "price ~ area + age | district + street",
]
SOMETIMES = [
    {"weights": "weight"},
    {"missing": "keep"},
    {"missing": "drop"},
    {"test_size": 0.25},
    {"test_latest": True},
    {"where": "rooms > 1"},
    {"exact_update": True},
    {"guess": False},
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def sales(rng, count):
    area, age = rng.uniform(40, 200, count), rng.integers(1, 60, count).astype(float)
    district = rng.integers(0, 3, count)
    price = (50_000 + 2000 * area - 500 * age + 20_000 * district) * rng.lognormal(0, 0.1, count)
    return pd.DataFrame(
        {
            "area": area,
            "age": age,
            "rooms": area // 35,
            "district": np.array(["east", "north", "west"], object)[district],
            "street": rng.choice([f"{letter} Road" for letter in "ABCDEFGH"], count).astype(object),
            "sold": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 900, count), "D"),
            "weight": rng.uniform(0.2, 3, count),
            "price": price,
        }
    )


def spoil(rng, table):
    """Make the table awkward in one way."""
    count, one = len(table), rng.integers(len(table))
    some = rng.random(count) < pick(rng, [0.1, 0.3, 0.7])
    column, number = pick(rng, table.columns), pick(rng, [*NUMBERS, "weight"])
    match rng.integers(12):
        case 0 | 1:
            table[column] = table[column].mask(some)
        case 2:
            table[column] = table[column].iloc[0]
        case 3:
            table = table.sample(count, replace=True, random_state=rng, ignore_index=True)
        case 4:
            table[number] = table[pick(rng, NUMBERS)] * 2
        case 5:
            table.loc[one, pick(rng, ["district", "street"])] = "lone"
        case 6:  # levels so small that all are pooled
            table["street"] = [
                f"{chr(65 + row // 2 % 26)}{'a' * (row // 52)} Lane" for row in range(count)
            ]
        case 7:
            table.loc[one, number] = pick(rng, [1e9, -1e12, 1e18, 1e100, 1e200, 1e-200])
        case 8:
            table[number] *= pick(rng, [1e-100, 1e-12, 1e12, 1e100, -1])
        case 9:
            table.loc[some, number] = 0
        case 10:
            table[number] += 1e12
        case 11:  # no noise
            table["price"] = 1000 * table.area
    return table


def case(seed):
    """A table, and the options with which to fit it."""
    rng = np.random.default_rng(seed)
    table = sales(rng, pick(rng, [2, 3, 5, 8, 12, 15, 20, 30, 60, 120]))
    for _ in range(rng.integers(1, 5)):
        table = spoil(rng, table)
    method, variants = METHODS[seed % len(METHODS)]
    options = method | pick(rng, variants)
    for option in SOMETIMES:
        options |= option if rng.random() < 0.12 else {}
    if "auto" in options:
        return table, options | {"target": "price"}
    if rng.random() < 0.5:
        return table, options | {"formula": pick(rng, FORMULAS)}
    terms = [{}, {}, {"intercept": False}, {"features": ["area", "age", "district", "street"]}]
    return table, options | {"target": "price"} | pick(rng, terms)


def assert_finite(record, path="record"):
    if isinstance(record, dict):
        for name, part in record.items():
            assert_finite(part, f"{path}.{name}")
    elif isinstance(record, list | tuple):
        for part in record:
            assert_finite(part, path)
    elif isinstance(record, float):
        assert math.isfinite(record), path


def assert_presentable(result):
    assert str(result)
    assert_finite(result.to_dict(), type(result).__name__)


def assert_sensible(model, table, options):
    """On its own rows, a fit of squared errors does no worse than their mean."""
    predicted, is_complete = model.predict(table), table.notna().all(axis=1)
    assert np.isfinite(predicted[is_complete]).all()
    is_squares = options.get("method") not in ("gd", "huber", "quantile") and not model.auto
    if is_squares and model.design.intercept and is_complete.all():
        root = np.sqrt(table.weight) if "weights" in options else np.ones(len(table))
        mean = np.average(table.price, weights=root**2)
        misses, spread = (math.hypot(*root * (table.price - fit)) for fit in (predicted, mean))
        assert misses <= 1.01 * spread + 1e-9 * math.hypot(*root * table.price)


@pytest.mark.parametrize("seed", sorted({*range(TABLES), *NO_KNOWN_VALUE}))
def test_an_awkward_table_gives_finite_figures_or_is_refused(seed, tmp_path):
    table, options = case(seed)
    try:
        model = fitline.fit(table, **options)
    except FitlineError:
        return
    assert_finite([model.intercept, *model.coef, model.goodness.rss, model.r2], "fit")
    assert_presentable(model)
    model.save(tmp_path / "model.json")
    model = fitline.load(tmp_path / "model.json")
    assert_presentable(model)
    with suppress(FitlineError):
        model.predict_interval(table)
        if not model.design.transform and model.account.rows_used == len(table):
            assert_sensible(model, table, options)
    with suppress(FitlineError):
        home = table.iloc[0].dropna()
        home = {name: home[name] for name in model.features if name in home}
        assert_presentable(fitline.value(model, home, table))
    rng = np.random.default_rng([seed, 1])
    with suppress(FitlineError):
        if rng.random() < 0.2:
            assert_presentable(fitline.ratio_study(model, table, by="district"))
    with suppress(FitlineError):
        if rng.random() < 0.2:
            assert str(fitline.value_roll(model, table, table))
    with suppress(FitlineError):
        if rng.random() < REPORTED:
            assert "price" in fitline.report.report(model, table)


@pytest.mark.parametrize("method", ["ridge", "lasso"])
@pytest.mark.parametrize("seed", range(4))
def test_a_category_that_is_pooled_whole_changes_nothing_beside_gaps(method, seed):
    rng = np.random.default_rng(seed)
    table = sales(rng, 600)
    table["street"] = [f"{chr(65 + n // 26)}{chr(97 + n % 26)} Road" for n in np.arange(600) // 4]
    table.loc[rng.random(600) < 0.03, "age"] = np.nan
    pooled, without = (
        fitline.fit(table[["price", "area", "age", *more]], "price", method=method)
        for more in (["street"], [])
    )
    assert "street" in pooled.features
    np.testing.assert_allclose(pooled.predict(table), without.predict(table), rtol=1e-6)


def test_huber_on_few_rows_stays_among_them():
    table = pd.read_csv(fitline.examples_folder() / "sales_simulated.csv").dropna()
    rows = table[:40].sample(15, replace=True, random_state=90)
    model = fitline.fit("price ~ area + age + rooms + district + condition", rows, method="huber")
    np.testing.assert_allclose(model.predict(rows), rows.price, rtol=0.5)


def test_a_model_clustered_by_a_column_that_is_no_feature_has_a_report():
    table = sales(np.random.default_rng(0), 60)
    table.loc[7, ["area", "price"]] = 900, 100_000
    page = fitline.report.report(fitline.fit("price ~ area", table, cluster_by="street"), table)
    assert "move the fit a long way: 8." in page


def test_pictures_pass_over_deeds_of_nothing():
    rng = np.random.default_rng(0)
    table = sales(rng, 200)
    table["price"] *= rng.lognormal(0, 0.3, 200) * (table.index % 10 > 0)
    model = fitline.fit(table, "price", auto=True, screen=True)
    sample = fitline.plots.sample_for(model, table)
    assert model.design.transform == "log" and sample.fitted
    assert sample.indices.tolist() == table.index[table.price > 0].tolist()


@pytest.mark.parametrize("count", [3, 5])
def test_a_wild_ratio_in_a_small_group_leaves_the_study_finite(count):
    table = sales(np.random.default_rng(0), 60).assign(district="north")
    table.loc[: count - 1, "district"] = "south"
    table["assessed"] = table.price * np.where(table.index < count // 2, 10_001, 1)
    study = fitline.ratio_study("assessed", table, target="price", by="district", screen=False)
    assert study.groups["south"].cod == pytest.approx(1e6 * (count // 2) / count)
    assert_presentable(study)


@pytest.mark.parametrize("options", [{}, {"auto": True}, {"test_latest": True}])
@pytest.mark.parametrize("gap", [0, 1])
def test_a_value_too_large_to_square_is_refused_beside_a_gap(options, gap):
    table = sales(np.random.default_rng(0), 60).sort_values("sold", ascending=False)
    table.iloc[0, 0], table.iloc[gap, 1] = 1e200, np.nan
    with pytest.raises(FitlineError, match=r"area is too large|data row 1 is too large"):
        fitline.fit(table, "price", features=["area", "age", "sold"], **options)


def test_a_search_that_kept_no_term_values_a_home_at_the_mean():
    table = pd.DataFrame({"district": ["east", "west"] * 10, "price": np.repeat([90, 110], 10)})
    model = fitline.fit(table, "price", method="forward")
    assert not model.terms
    assert fitline.value(model, {}, table).value == pytest.approx(100)
    np.testing.assert_allclose(fitline.value_roll(model, table, table).frame()["value"], 100)


def test_an_update_refuses_a_value_too_large_to_square():
    table = sales(np.random.default_rng(0), 30)
    with pytest.raises(FitlineError, match="area is too large"):
        fitline.fit("price ~ area", table).update(table.assign(area=1e200))


@pytest.mark.parametrize("options", [{}, {"one_se": True}, {"folds": "loo", "one_se": True}])
def test_validation_chooses_the_same_alpha_for_a_huge_target(options):
    table = sales(np.random.default_rng(0), 60)
    usual, huge = (
        fitline.fit(table.assign(price=table.price * unit), "price", method="ridge", **options)
        for unit in (1, 1e100)
    )
    assert huge.penalty.alpha == pytest.approx(usual.penalty.alpha)


@pytest.mark.parametrize("seed", range(6))
def test_no_penalty_gives_least_squares_where_terms_are_aliased(seed):
    table = sales(np.random.default_rng(seed), 8)
    table["area"] += 1e12
    model = fitline.fit("price ~ area + age + district + street", table, method="ridge", alpha=0)
    exact = fitline.fit("price ~ area + age + district + street", table)
    np.testing.assert_allclose(model.predict(table), exact.predict(table), rtol=1e-3)
