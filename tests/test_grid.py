import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline
from fitline import FitlineError
from fitline.report.valuation_page import valuation_page
from fitline.valuation.wording import grid

FORMULA = (
    "log(price) ~ log(living_sf) + above_sf + basement_sf + log(lot_sf) + age + eff_age + beds"
    " + garage + district * date"
)
GROWTH = {"north": 0.10, "south": 0.02, "islet": 0.06}  # a year, on the log scale
HOME = {"living_sf": 1900, "above_sf": 1400, "basement_sf": 500, "lot_sf": 6000, "age": 40}
HOME |= {"eff_age": 25, "beds": 3, "garage": "yes", "district": "north"}


@pytest.fixture(scope="module")
def market():
    """Simulated sales in which each district has its own trend."""
    rng, count = np.random.default_rng(0), 1500
    days = rng.integers(0, 730, count)
    frame = pd.DataFrame(
        {
            "parcel_id": [f"P{n:05}" for n in range(count)],
            "above_sf": rng.lognormal(7.2, 0.3, count).round(),
            "basement_sf": rng.choice([0, 300, 500, 800], count),
            "lot_sf": rng.lognormal(8.6, 0.4, count).round(),
            "age": rng.integers(1, 90, count),
            "beds": rng.integers(1, 6, count),
            "garage": rng.choice(["yes", "no"], count),
            "district": rng.choice(list(GROWTH), count, p=[0.5, 0.49, 0.01]),
            "date": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D"),
        }
    )
    frame["living_sf"] = frame.above_sf + frame.basement_sf
    frame["eff_age"] = (frame.age * rng.uniform(0.3, 1, count)).round()
    log_price = 6 + 0.8 * np.log(frame.living_sf) + 0.1 * np.log(frame.lot_sf) - frame.eff_age / 300
    log_price += 0.04 * (frame.garage == "yes") + frame.district.map(GROWTH) * days / 365.2425
    return frame.assign(price=np.exp(log_price + rng.normal(0, 0.05, count)).round())


@pytest.fixture(scope="module")
def valuer(market):
    return fitline.Valuer(fitline.fit(FORMULA, market), market)


def test_columns_that_measure_one_thing_make_one_line(valuer):
    lines = {"living_sf, above_sf, basement_sf", "age, eff_age", "lot_sf", "beds", "garage"}
    for result in (valuer.value(HOME), fitline.value(valuer.model, HOME)):
        assert set(result.to_dict()["attributions"]) == lines | {"district"}
    rows = grid(valuer.value(HOME))
    at = [row.title for row in rows].index("Floor area")
    assert [(row.title, row.kind) for row in rows[at + 1 : at + 3]] == [
        ("living_sf", "part"),
        ("above_sf", "part"),
    ]


def test_a_total_and_its_parts_make_one_line_whatever_their_names(market):
    frame = market.rename(columns={"living_sf": "a", "above_sf": "b", "basement_sf": "c"})
    model = fitline.fit("log(price) ~ log(a) + b + c + beds + lot_sf", frame)
    assert set(
        fitline.value(model, frame[list(model.features)].iloc[0].to_dict(), frame).attributions
    ) == {
        ("a", "b", "c"),
        ("beds",),
        ("lot_sf",),
    }


def test_a_code_has_no_rate_per_unit(market):
    frame = market.assign(block=np.arange(1500) % 97, lot=np.arange(1500) % 31)
    model = fitline.fit("price ~ living_sf + block + lot", frame)
    result = fitline.value(model, {"living_sf": 1900, "block": 5, "lot": 9}, frame)
    assert set(result.attributions) == {("living_sf",), ("block", "lot")}
    assert result.rates == pytest.approx({"living_sf": model.coef[0]})
    assert "code of a place" in " ".join(result.notes)


def test_the_index_follows_each_district_with_enough_sales(valuer, market):
    index = fitline.market_index(valuer.model, market, date="2025-03-15").to_dict()
    assert (index["by"], set(index["districts"])) == ("district", {"north", "south"})
    assert index["dates"][1:3] == ["2023-02-01", "2023-03-01"]
    assert index["dates"][-1] == "2025-03-15"
    at = index["dates"].index("2025-01-01")
    for name, values in index["districts"].items():
        assert values[0] == pytest.approx(100)
        assert values[at] == pytest.approx(100 * np.exp(2 * GROWTH[name]), rel=0.02)
    assert index["districts"]["south"][at] < index["market"][at] < index["districts"]["north"][at]


def test_time_is_adjusted_first_and_by_the_printed_index(valuer):
    result, index = valuer.value(HOME, date="2024-12-01"), valuer.index()
    for sale in result.comparables:
        line, amount = next(iter(sale.adjustments.items()))
        days = [sale.home["date"], result.home["date"]]
        sold, now = np.interp(days, index.dates, index.districts[sale.home["district"]])
        assert line == ("date",)
        assert sale.price + amount == pytest.approx(sale.price * now / sold, rel=1e-4)
        assert sale.index[1:] == pytest.approx((sold, now), rel=1e-4)


@settings(max_examples=15)
@given(size=st.floats(1000, 2800), lot=st.floats(2000, 15_000), age=st.integers(1, 89))
def test_comparables_bracket_the_home_and_the_printed_grid_adds_up(valuer, size, lot, age):
    changes = {"living_sf": size, "above_sf": size - 500, "lot_sf": lot, "age": age}
    result = valuer.value(HOME | changes | {"eff_age": age})
    sizes, prices = np.transpose([(s.home["living_sf"], s.price) for s in result.comparables])
    assert sizes.min() <= size <= sizes.max()
    assert prices.min() <= result.value <= prices.max()
    running = np.zeros(5)
    for row in grid(result):
        if row.kind == "price":
            printed = [float(cell.value.replace(",", "")) for cell in row.cells]
            assert not running.any() or running.tolist() == printed
            running = np.array(printed)
        elif row.kind == "attribute":
            running += [float(cell.adjustment.replace(",", "")) for cell in row.cells]


def test_a_home_that_no_sales_bracket_says_so(valuer):
    result = valuer.value(HOME | {"living_sf": 9000, "above_sf": 8500})
    assert result.brackets == {"price": False, "living_sf": False}
    assert "on one side" in str(result)


def test_the_least_adjusted_sale_weighs_most(valuer):
    result = valuer.value(HOME)
    gross, adjusted = np.transpose([(s.gross, s.adjusted_price) for s in result.comparables])
    weights = 1 / (0.2**2 + gross**2)
    assert result.indicated_value == pytest.approx(np.average(adjusted, weights=weights))


def test_the_appraiser_chooses_and_rejects_sales(valuer):
    first = [sale.row for sale in valuer.value(HOME).comparables]
    result = valuer.value(HOME, choose="7,3", reject=first[:2])
    rows = [sale.row for sale in result.comparables]
    assert rows[:2] == [7, 3] and len(rows) == 5 and not set(rows) & set(first[:2])
    assert len(valuer.value(HOME, choose=range(1, 8), comparables=3).comparables) == 7
    assert "chose: 7, 3" in str(result)


def test_a_chosen_sale_that_is_no_market_sale_is_named(valuer, market):
    deeds = market.assign(price=market.price.mask(market.index == 6, 10))
    result = fitline.value(valuer.model, HOME, deeds, choose=[5, 7], rates={"date": "3%"})
    assert "no market sales: 7." in repr(result)
    assert "Market index" not in repr(result)


def test_own_rates_replace_the_models_in_the_grid_alone(valuer):
    rates = {"living_sf": 100, "date": "5%", "garage:YES": 9000}
    result = valuer.value(HOME, rates=rates, choose=range(1, 9))
    assert result.value == valuer.value(HOME).value
    for sale in result.comparables:
        years, theirs = result.home["date"] - sale.home["date"], sale.home
        floor = sale.adjustments["living_sf", "above_sf", "basement_sf"]
        assert floor == 100 * (1900 - theirs["living_sf"])
        assert sale.adjustments["date",] == pytest.approx(sale.price * (1.05**years - 1))
        assert sale.adjustments["garage",] == 9000 * (theirs["garage"] == "no")
    assert result.to_dict()["own_rates"] == {
        "living_sf": "+100",
        "date": "+5%",
        "garage:yes": "+9,000",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"choose": 1501}, "data rows run from 1 to 1500"),
        ({"choose": 4, "reject": "2-5"}, "both chosen and rejected"),
        ({"choose": "1,069"}, "or 1069, and not '069'"),
        ({"max_distance": 1}, "needs coordinates"),
        ({"max_months": -1}, "below zero"),
        ({"rates": {"parcel_id:P00001": 1}}, "needs this home's value"),
        ({"choose": "1-21"}, "1 to 20"),
        ({"rates": {"bed": 1}}, "no column 'bed'.*'beds'"),
        ({"rates": {"beds": "much"}}, "Give an amount"),
        ({"rates": {"garage": 1}}, "no rate per unit"),
        ({"rates": {"garage:double": 1}}, "no level 'double'"),
    ],
)
def test_a_bad_choice_gets_a_clear_message(valuer, options, message):
    with pytest.raises(FitlineError, match=message):
        valuer.value(HOME, **options)


def test_choices_need_sales(valuer):
    with pytest.raises(FitlineError, match="rates= applies to comparable sales"):
        fitline.value(valuer.model, HOME, rates={"beds": 1})


def test_the_page_names_the_home_and_says_what_was_not_given(valuer):
    result = valuer.value({"living_sf": 1900, "district": "south", "parcel_id": "P-77"})
    page = valuation_page(result)
    assert "<h1>Valuation of P-77</h1>" in page
    assert page.count("<img") == 2
    assert "widens the interval: above_sf, basement_sf, lot_sf, age, eff_age" in page
    assert f"{result.indicated_value:,.0f}" in page


def test_a_parcels_earlier_sale_is_one_reason_and_the_roll_agrees():
    rng, count = np.random.default_rng(0), 900
    homes = pd.DataFrame({"parcel_id": [f"P{n:04}" for n in range(count)]})
    homes = homes.assign(area=rng.uniform(60, 200, count), charm=rng.normal(0, 0.15, count))
    sales = pd.concat([homes, homes[:500]], ignore_index=True)
    days = np.r_[rng.integers(0, 500, count), rng.integers(900, 1400, 500)]
    sales["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    sales["price"] = 3000 * sales.area * np.exp(sales.pop("charm") + rng.normal(0, 0.04, 1400))
    model = fitline.fit(sales, "price", auto=True, homes=True)
    home = homes.loc[homes.charm.idxmax(), ["parcel_id", "area"]].to_dict()
    result, unnamed = fitline.value(model, home), fitline.value(model, {"area": home["area"]})
    assert result.value > 1.1 * unnamed.value
    assert result.to_dict()["attributions"]["(earlier sale)"] > 0
    assert result.typical_value + sum(result.attributions.values()) == pytest.approx(result.value)
    assert fitline.value_roll(model, pd.DataFrame([home])).value[0] == pytest.approx(result.value)
    assert result.name == home["parcel_id"] and not result.notes


@pytest.fixture(scope="module")
def parcels(market):
    return market.drop(columns="price")[:60]


def test_a_roll_is_valued_as_of_one_day_whatever_dates_it_holds(valuer, parcels):
    expected = valuer.model.predict_interval(parcels.assign(date="2024-07-01"), 0.9)
    for table in (parcels, parcels.drop(columns="date"), parcels.assign(date="never sold")):
        roll = fitline.value_roll(valuer.model, table, date="2024-07-01", level=0.9)
        np.testing.assert_allclose(roll.value, expected.prediction)
        np.testing.assert_allclose(roll.upper, expected.upper)
    assert fitline.value_roll(valuer.model, parcels).date == "2024-12-30"


def test_a_date_past_the_sales_is_one_note_and_no_flag_on_every_parcel(valuer, parcels):
    roll = fitline.value_roll(valuer.model, parcels, date="2025-06-30")
    assert "outside_range:date" not in roll.predictions.marks
    assert "extrapolation" in roll.notes()[0]
    assert not fitline.value_roll(valuer.model, parcels, date="2024-06-30").notes()


def test_a_roll_has_the_comparables_of_single_valuations(valuer, market, parcels, monkeypatch):
    monkeypatch.setattr("fitline.valuation.roll.PART_ROWS", 25)
    roll = fitline.value_roll(valuer.model, parcels, market, date="2024-07-01").to_list()
    assert [parcel["row"] for parcel in roll] == list(range(1, 61))
    same = 0
    for parcel, home in zip(roll, parcels.drop(columns="date").to_dict("records"), strict=True):
        single = valuer.value(home, date="2024-07-01")
        adjusted = {sale.row: sale.adjusted_price for sale in single.comparables}
        found = {sale["row"]: sale["adjusted_price"] for sale in parcel["comparables"]}
        assert parcel["row"] not in found and len(found) == 5
        same += found == pytest.approx(adjusted)
    assert same >= 57


def test_a_parcel_with_no_value_or_no_sales_keeps_its_row(valuer, market, parcels):
    table = parcels.assign(lot_sf=parcels.lot_sf.mask(parcels.index == 1, 0))
    roll = fitline.value_roll(valuer.model, table, market)
    assert roll.to_list()[1]["value"] is None and roll.to_list()[1]["comparables"] == []
    assert "invalid:lot_sf" in roll.frame()["flags"][1]
    table.iloc[2, 1:] = None
    assert fitline.value_roll(valuer.model, table).flags[2] == ["no_data"]
    picked = fitline.value_roll(valuer.model, parcels, market, where="beds == 2")
    assert picked.rows.tolist() == (np.flatnonzero(parcels.beds == 2) + 1).tolist()
    early = fitline.value_roll(valuer.model, parcels, market, date="2020-01-01").to_list()
    assert early[0]["value"] > 0 and early[0]["comparables"] == []


def test_the_commands_write_a_roll_and_an_index(cli, valuer, market, parcels, tmp_path):
    valuer.model.save(tmp_path / "m.json")
    market.to_csv(tmp_path / "sales.csv", index=False)
    parcels.to_csv(tmp_path / "roll.csv", index=False)
    words = [
        "value",
        "m.json",
        "--roll",
        "roll.csv",
        "--date",
        "2024-07-01",
        "--sales",
        "sales.csv",
    ]
    printed = json.loads(cli(*words, "--json", "-o", "out.csv", cwd=tmp_path).stdout)
    written = pd.read_csv(tmp_path / "out.csv")
    assert written.value.tolist() == pytest.approx([parcel["value"] for parcel in printed])
    assert written.comparable_5_parcel_id[0] == printed[0]["comparables"][4]["labels"]["parcel_id"]
    assert "for one home" in cli(*words, "--choose", "3", cwd=tmp_path).stderr
    done = cli("index", "m.json", "sales.csv", "-o", "index.csv", cwd=tmp_path)
    assert done.stdout == f"{valuer.index()}\n"
    assert pd.read_csv(tmp_path / "index.csv").district.nunique() == 2


def test_a_roll_whose_sale_dates_are_ambiguous_is_valued(valuer, parcels, tmp_path):
    parcels.assign(date="01/03/2020").to_csv(tmp_path / "roll.csv", index=False)
    roll = fitline.value_roll(valuer.model, tmp_path / "roll.csv")
    np.testing.assert_allclose(roll.value, fitline.value_roll(valuer.model, parcels).value)
    assert roll.frame()["date"][0] == "01/03/2020"


def test_a_sale_in_the_same_district_is_not_adjusted_for_location(market):
    model = fitline.fit("price ~ living_sf * date + district", market)
    old = np.flatnonzero((market.district == "north") & (market.date < "2023-02-01"))[:5] + 1
    home = {"living_sf": 2900, "district": "north"}
    for sale in fitline.value(model, home, market, choose=old).comparables:
        assert sale.home["district"] == "north" and sale.adjustments["district",] == 0
        assert set(sale.adjustments) == {("date",), ("living_sf",), ("district",)}


def test_what_most_sales_lack_is_not_assumed_of_a_home(market):
    station = pd.Series(np.where(market.beds > 2, "east", "west")).mask(market.index % 4 > 0)
    frame = market[["price", "living_sf", "beds"]].assign(station=station)
    result = fitline.value(fitline.fit(frame, "price"), {"living_sf": 1900, "beds": 4})
    assert result.to_dict()["home"]["station"] is None


def test_no_value_is_assumed_that_never_occurs(market):
    frame = market.assign(renovated=np.where(market.index % 4 == 0, 1990 + market.index % 30, 0))
    model = fitline.fit(frame.drop(columns=["parcel_id", "date"]), "price")
    home = fitline.value(model, {"living_sf": 3000}, frame).home
    assert home["renovated"] == 0


def test_an_estate_and_what_a_district_settles_are_part_of_the_location(market):
    frame = market[["price", "living_sf", "district"]].assign(
        name=market.district + (market.index % 20).astype(str),
        km=market.district.map(GROWTH) * 100,
        style=[f"style {n % 23}" for n in market.index],
    )
    result = fitline.value(fitline.fit(frame, "price"), {"living_sf": 1900}, frame)
    assert result.lines.location == ("district", "name", "km")
    assert not result.lines.priced_codes


def test_a_lot_spelt_as_one_word_is_no_floor_area(market):
    names = {"living_sf": "sqrft", "lot_sf": "Landsize", "above_sf": "TLA"}
    frame = market.rename(columns=names)[["price", *names.values()]]
    result = fitline.value(fitline.fit(frame, "price"), {"sqrft": 1900})
    assert (result.lines.size, set(result.lines.all)) == (
        "sqrft",
        {("sqrft", "TLA"), ("Landsize",)},
    )


def test_a_date_that_is_left_out_of_no_price_is_missing_as_in_predict(market):
    frame = market[["price", "beds", "date"]].rename(columns={"price": "visits"})
    model = fitline.fit(frame, "visits")
    expected = model.predict({"beds": 3, "date": None})[0]
    assert fitline.value(model, {"beds": 3}, frame).value == pytest.approx(expected)


def test_places_and_codes_are_told_from_other_columns(market):
    frame = market.rename(columns={"district": "location", "age": "miles to district"})
    frame = frame[["price", "living_sf", "location", "miles to district"]]
    frame["lot"] = np.resize(["own", "leased", "shared"], len(frame))
    frame["tax class at sale"] = np.resize([1, 2, 4, 1], len(frame))
    model = fitline.fit(frame, "price", auto=True)
    assert model.auto.codes == ("tax class at sale",)
    assert fitline.value(model, {"living_sf": 1900}).lines.location == ("location",)
