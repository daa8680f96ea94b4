import json
import math
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import fitline
from fitline import FitlineError
from fitline.report.valuation_page import valuation_page
from fitline.valuation import wording

SALES = Path(__file__).resolve().parents[1] / "examples" / "sales_simulated.csv"
CURVED = (
    "log(price) ~ log(area) + age + rooms + district + age:rooms + area:age:rooms + area:district"
)
HOME = {"area": 150, "age": 5, "rooms": 6, "district": "Riverside"}
PLACED = HOME | {"latitude": 45.985, "longitude": -29.98, "condition": "good", "garage": "no"}


@pytest.fixture(scope="module")
def sales():
    return pd.read_csv(SALES)


@pytest.fixture(scope="module")
def curved():
    return fitline.Valuer(fitline.fit(SALES, formula=CURVED), SALES)


@pytest.fixture(scope="module")
def auto():
    return fitline.Valuer(fitline.fit(SALES, "price", auto=True), SALES)


def test_a_straight_line_gives_slope_times_difference(houses):
    frame = pd.read_csv(houses)
    peer = smf.ols("price ~ area + rooms", frame).fit()
    result = fitline.value(
        fitline.fit(houses, "price"), {"area": 120, "rooms": 4}, houses
    ).to_dict()
    ends = peer.get_prediction(pd.DataFrame([{"area": 120, "rooms": 4}])).summary_frame().iloc[0]
    assert [result[key] for key in ("value", "lower", "upper")] == pytest.approx(
        ends[["mean", "obs_ci_lower", "obs_ci_upper"]].tolist()
    )
    assert result["typical"]["rooms"] == frame.rooms.median()
    assert result["attributions"]["rooms"] == pytest.approx(2 * peer.params.rooms)
    assert result["flags"] == ["outside_range:rooms"]
    for sale in result["comparables"]:
        row = frame.iloc[sale["row"] - 1]
        assert sale["price"] == row.price
        assert sale["adjustments"]["area"] == pytest.approx((120 - row.area) * peer.params.area)
        assert sale["adjusted_price"] == pytest.approx(ends["mean"] + peer.resid[row.name])


def test_attributions_are_the_average_over_every_order_of_change(curved, sales):
    peer = smf.ols(CURVED.replace("log(", "np.log("), sales).fit()
    result = curved.value(HOME).to_dict()
    expected = dict.fromkeys(HOME, 0.0)
    for order in permutations(HOME):
        steps = [result["typical"] | {name: HOME[name] for name in order[:n]} for n in range(5)]
        logs = peer.predict(pd.DataFrame(steps)).to_numpy()
        for name, step in zip(order, np.diff(logs), strict=True):
            expected[name] += step / 24 * np.diff(np.exp(logs[[0, -1]]))[0] / (logs[-1] - logs[0])
    assert result["attributions"] == pytest.approx(expected, rel=1e-7)


def test_the_order_of_columns_changes_nothing(sales):
    names = ["area", "age", "rooms", "district"]
    first, second = (
        fitline.value(fitline.fit(sales, formula=f"sqrt(price) ~ {terms}"), HOME, sales).to_dict()
        for terms in (" * ".join(names), " * ".join(reversed(names)))
    )
    assert first["attributions"] == pytest.approx(second["attributions"], rel=1e-6)
    assert [c["row"] for c in first["comparables"]] == [c["row"] for c in second["comparables"]]


@given(
    home=st.fixed_dictionaries(
        {},
        optional={
            "area": st.floats(20, 400),
            "age": st.integers(0, 150) | st.just("NA"),
            "rooms": st.integers(1, 9),
            "district": st.sampled_from(["Riverside", "Old Town", "Nowhere"]),
        },
    ),
    automatic=st.booleans(),
)
def test_every_column_of_figures_adds_up(auto, curved, home, automatic):
    valuer = auto if automatic else curved
    result = valuer.value(home)
    total = result.typical_value + sum(result.attributions.values())
    assert total == pytest.approx(result.value, rel=1e-10)
    printed = round(result.typical_value) + sum(line.amount for line in wording.reasons(result))
    assert printed == round(result.value)
    assert result.lower < result.value < result.upper
    for sale in result.to_dict()["comparables"]:
        assert sale["adjusted_price"] == pytest.approx(
            sale["price"] + sum(sale["adjustments"].values())
        )
        assert all(
            home.keys() & {*line.split(", ")} for line in sale["adjustments"].keys() - {"date"}
        )


def test_a_home_that_is_typical_has_no_reasons(curved):
    result = curved.value(curved.value({}).to_dict()["typical"])
    assert result.value == pytest.approx(result.typical_value)
    assert set(result.attributions.values()) == {0}


def test_a_whole_home_is_valued_as_predict_does(auto):
    result = auto.value(PLACED, date="2025-03-01", level=0.9)
    expected = auto.model.predict_interval(PLACED | {"date": "2025-03-01"}, 0.9)
    assert [result.value, result.lower, result.upper] == pytest.approx(
        [expected.prediction[0], expected.lower[0], expected.upper[0]]
    )
    assert not result.assumed
    assert ("district", "latitude", "longitude") in result.attributions
    assert all(sale.kilometres < 2 for sale in result.comparables)


def test_a_date_moves_the_value_and_bars_later_sales(auto):
    early, late = auto.value(PLACED, date="2023-12-30"), auto.value(PLACED)
    assert late.date == "2025-12-30"
    assert late.value / early.value == pytest.approx(math.exp(2 * 0.06), rel=0.03)  # as simulated
    assert max(sale["home"]["date"] for sale in early.to_dict()["comparables"]) <= "2023-12-30"
    assert "outside_range:date" in auto.value(PLACED, date="2027-01-01").flags
    assert auto.value(PLACED, date="2001-01-01").comparables == []


def test_what_is_left_out_follows_the_rest_and_widens_the_interval(auto):
    result = auto.value({"area": 190, "district": "Northgate", "age": ""})
    record = result.to_dict()
    assert set(record["assumed"]) == PLACED.keys() - {"area", "district"}
    assert record["home"]["rooms"] >= 5 > record["typical"]["rooms"]
    assert record["home"]["latitude"] == pytest.approx(46 + 4.2 / 111.2, abs=0.015)
    whole = auto.value(record["home"])
    assert whole.value == pytest.approx(result.value, rel=0.05)
    assert result.upper / result.lower > whole.upper / whole.lower
    blanks = dict.fromkeys(PLACED) | {"area": 190, "district": "Northgate", "date": result.date}
    predicted = auto.model.predict_interval(blanks)
    assert [result.value, result.upper] == pytest.approx([*predicted.prediction, *predicted.upper])


@pytest.mark.parametrize("with_sales", [True, False])
def test_intervals_cover_when_little_is_given(sales, with_sales):
    train, test = sales.drop(sales.index[::4]), sales.iloc[::4]
    model = fitline.fit(train, formula="log(price) ~ log(area) + district + condition + age + date")
    valuer = fitline.Valuer(model, train if with_sales else None)
    results = [valuer.value(h, level=0.9) for h in test[["area", "date"]].to_dict("records")]
    covered = [r.lower <= price <= r.upper for r, price in zip(results, test.price, strict=True)]
    assert 0.83 <= np.mean(covered) <= 0.97


def test_a_format_1_model_assumes_typical_values_and_then_gives_no_interval():
    model = fitline.load(Path(__file__).with_name("models") / "format-1-houses.json")
    result = fitline.value(model, {"rooms": 2})
    whole = fitline.value(model, result.to_dict()["home"])
    assert result.home["area"] == result.typical["area"]
    assert result.value == pytest.approx(whole.value)
    assert result.lower is None and whole.lower < whole.upper
    assert "fit the model again" in " ".join(result.notes)


def test_a_sale_is_not_adjusted_for_a_value_that_it_lacks(sales):
    frame = sales.assign(age=sales.age.mask(sales.index % 3 == 0))
    model = fitline.fit(frame, "price", features=["area", "age", "rooms", "district"])
    result = fitline.value(model, HOME, frame, choose="1-6")
    for sale in result.to_dict()["comparables"]:
        older = 0 if sale["home"]["age"] is None else HOME["age"] - sale["home"]["age"]
        assert sale["adjustments"]["age"] == pytest.approx(older * model.coef[1])
        assert (sale["home"]["age"] is None) == (sale["row"] in (1, 4))


def test_a_level_that_few_sales_share_still_places_the_home():
    rng = np.random.default_rng(0)
    estate = np.repeat(np.arange(300), 3)
    frame = pd.DataFrame({"estate": [f"e{n}" for n in estate], "area": rng.uniform(50, 150, 900)})
    frame["km"] = rng.uniform(1, 30, 300)[estate]
    frame.loc[frame.estate == "e97", "area"] = [50, 51, 52]  # none is like the home
    frame["price"] = 500 + 30 * frame.area - 10 * frame.km + rng.normal(0, 10, 900)
    model = fitline.fit(frame, "price", features=["estate", "area", "km"], method="ridge")
    home = fitline.value(model, {"estate": "e97", "area": 149}, frame).home
    assert home["km"] == pytest.approx(frame.km[3 * 97], abs=0.01)


def test_large_adjustments_are_marked():
    frame = pd.DataFrame({"a": [0, 0, 19, 21, 16], "b": [0, 9, 0, 0, 16]})
    model = fitline.fit(frame.assign(price=100 - frame.a - frame.b), "price")
    result = fitline.value(model, {"a": 0, "b": 0}, frame.assign(price=100)).to_dict()
    marks = {c["row"]: (c["large_adjustments"], c["large_total"]) for c in result["comparables"]}
    assert [marks[row] for row in (3, 4, 5)] == [([], False), (["a"], False), ([], True)]
    assert result["comparables"][0]["row"] == 1


def test_repeats_count_once_in_sales_of_several_files(curved, sales, tmp_path):
    for place, part in enumerate([sales[:250], sales[250:], sales.assign(sale_id="again")]):
        part.to_csv(tmp_path / f"{place}.csv", index=False)
    several = fitline.Valuer(curved.model, str(tmp_path / "*.csv"))
    rows = [[c.row for c in valuer.value(HOME).comparables] for valuer in (curved, several)]
    assert rows[0] == rows[1]
    assert len(set(rows[0])) == 5
    assert several.value(HOME).comparables[0].labels["sale_id"] == sales.sale_id[rows[0][0] - 1]


@pytest.mark.parametrize(
    ("home", "options", "message"),
    [
        ({"aera": 90}, {}, "no column 'aera'.*'area'"),
        ({"area": "ninety"}, {}, "not a plain number"),
        ({"latitude": 46}, {}, "both latitude and longitude"),
        ({"date": "2024-01-01"}, {"date": "2024-02-01"}, "given twice"),
        ({}, {"date": "soon"}, "not a date"),
        ({}, {"level": 90}, "between 0 and 1"),
        ({}, {"comparables": 0}, "1 to 20"),
    ],
)
def test_a_bad_home_gets_a_clear_message(auto, home, options, message):
    with pytest.raises(FitlineError, match=message):
        auto.value(home, **options)


def test_what_the_model_cannot_do_gets_a_clear_message(curved, sales):
    with pytest.raises(FitlineError, match="no date among"):
        curved.value(HOME, date="2024-01-01")
    with pytest.raises(FitlineError, match=r"cannot be valued.*area"):
        curved.value(HOME | {"area": 0})
    with pytest.raises(FitlineError, match="lacks columns that the model needs: price, age"):
        fitline.value(curved.model, HOME, sales.drop(columns=["age", "price"]))
    with pytest.raises(FitlineError, match="no sale whose 'price'"):
        fitline.value(curved.model, HOME, sales.assign(price=0))


def test_the_page_keeps_text_as_text(sales):
    frame = sales.rename(columns={"area": "<script>"}).assign(sale_id=sales.sale_id + "<img>")
    model = fitline.fit(frame, "price", features=["<script>", "district"])
    result = fitline.value(
        model, {"<script>": 100, "district": "<u>"}, frame, comparables=7, label="<u>"
    )
    page = valuation_page(result)
    assert not any(tag in page for tag in ("<script", "<img>", "<u>"))
    assert "&lt;script&gt;" in page
    assert all(f"{sale.adjusted_price:,.0f}" in page for sale in result.comparables)


def test_the_command_prints_json_and_writes_the_page(cli, auto, tmp_path):
    auto.model.save(tmp_path / "m.json")
    words = ["value", tmp_path / "m.json", "area=120", "district=Old Town", "--sales", SALES]
    done = cli(*words, "--json", "-o", tmp_path / "home.html")
    expected = auto.value({"area": 120, "district": "Old Town"})
    assert json.loads(done.stdout)["value"] == pytest.approx(expected.value)
    assert f"{expected.value:,.0f}" in (tmp_path / "home.html").read_text("utf-8")
    assert cli(*words).stdout == f"{expected}\n"
    refused = cli(*words, "pool=yes")
    assert refused.returncode == 2
    assert "no column 'pool'" in refused.stderr


def test_an_interval_below_zero_is_remarked_on(houses):
    model = fitline.fit(houses, "price", features=["area"])
    small, usual = (fitline.value(model, {"area": area}) for area in (20, 100))
    assert small.lower < 0 and "below zero" in " ".join(small.notes)
    assert "below zero" not in " ".join(usual.notes)


@pytest.mark.parametrize("area", [70, 100, 130, 160])
def test_an_assumed_place_lies_in_the_assumed_district(auto, sales, area):
    home = auto.value({"area": area}).home
    apart = np.hypot(sales.latitude - home["latitude"], sales.longitude - home["longitude"])
    assert home["district"] == sales.district[apart.idxmin()].lower().replace(" ", "")


def test_an_address_placed_in_another_city_gets_no_wild_value(auto, sales):
    far = auto.value(PLACED | {"latitude": 52.0, "longitude": -20.0})
    assert sales.price.min() < far.value < sales.price.max()
    assert "outside_range:latitude" in far.flags
