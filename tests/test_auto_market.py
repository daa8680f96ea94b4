"""What automatic fitting does for sales, on simulated markets whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline
from fitline import FitlineError

CONDITIONS = np.array(["poor", "fair", "average", "good", "excellent"])
START = pd.Timestamp("2020-01-01")


def homes(count, seed=0):
    """Parcels in a town of 4 × 4 numbered parts, each with a quality that no column shows."""
    rng = np.random.default_rng(seed)
    north, east = rng.uniform(0, 1, (2, count))
    size = rng.lognormal(4.7, 0.35, count).round()
    return pd.DataFrame(
        {
            "parcel_id": [f"P-{seed}-{n:06}" for n in range(count)],
            "part": np.random.default_rng(1).permutation(16)[
                (4 * north // 1 * 4 + 4 * east // 1).astype(int)
            ]
            + 10,
            "size": size,
            "lot": rng.lognormal(6, 0.5, count).round(),
            "baths": np.clip((size / 60 + rng.normal(0, 0.7, count)).round(), 1, 5),
            "condition": CONDITIONS[rng.integers(0, 5, count)],
            "lat": (50 + north / 10).round(5),
            "lon": (8 + east / 7).round(5),
            "unseen": rng.normal(0, 0.08, count),
        }
    )


def sold(parcels, count, years=(0, 3), seed=0):
    """Prices rise by 2% a year in the south and 12% in the north, where a lot is worth more too.

    Baths and condition add so little that noise alone would give them wrong signs. Small homes
    have the noisier prices.
    """
    rng = np.random.default_rng(seed)
    sales = parcels.sample(count, replace=True, random_state=seed).reset_index(drop=True)
    time, north = rng.uniform(*years, count), (sales.lat - 50) * 10
    log = 9 + 0.8 * np.log(sales["size"]) + 0.1 * np.sin(sales.part * 7.0) + sales.unseen
    log += (
        0.25 * north * (np.log(sales.lot) - 6) + (0.02 + 0.1 * north) * time + 0.002 * sales.baths
    )
    log += 0.002 * sales.condition.map({name: rank for rank, name in enumerate(CONDITIONS)})
    log += rng.normal(0, 0.06 * (110 / sales["size"]) ** 2)
    dates = START + pd.to_timedelta((time * 365.25).round(), "D")
    return sales.drop(columns="unseen").assign(date=dates, price=np.exp(log).round())


def log_ratio(model, rows, **changes):
    return np.log(model.predict(rows.assign(**changes)) / model.predict(rows))


def covered(model, rows):
    got = model.predict_interval(rows, 0.9)
    return got, ((got.lower <= rows.price) & (rows.price <= got.upper)).to_numpy()


@pytest.fixture(scope="module")
def parcels():
    return homes(3500)


@pytest.fixture(scope="module")
def sales(parcels):
    return sold(parcels, 2400)


@pytest.fixture(scope="module")
def model(sales):
    return fitline.fit(sales, "price", auto=True)


@pytest.fixture(scope="module")
def others():
    return sold(homes(20_000, seed=5), 6000, seed=5)


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32 - 1), name=st.sampled_from(["size", "lot", "baths"]))
def test_more_is_never_worth_less_whatever_the_other_columns(model, sales, seed, name):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({c: rng.choice(sales[c], 300) for c in sales}).drop(columns="parcel_id")
    # Beyond the data too, but not so far as to be taken for a typo.
    rows[name] = (rows[name] * rng.lognormal(0, 1, 300)).clip(upper=2 * sales[name].max())
    more = rows[name] * (1 + rng.exponential(0.1, 300))
    assert log_ratio(model, rows, **{name: more}).min() > -1e-9


def test_grades_in_words_keep_their_order(model, sales):
    values = [model.predict(sales[:20].assign(condition=word)) for word in CONDITIONS]
    assert np.diff(values, axis=0).min() > -1e-3


def test_a_direction_can_be_lifted(sales, others):
    lifted = fitline.fit(sales, "price", auto=True, free=["lot", "Baths"])
    assert not {"lot", "baths"} & set(lifted.auto.directions)
    assert lifted.auto.directions["size"] == 1
    assert log_ratio(lifted, others, lot=others.lot * 1.05).min() < 0


def test_a_direction_can_be_set_against_the_data(cli, sales, tmp_path):
    sales[:300].to_csv(tmp_path / "sales.csv", index=False)
    words = ["--target", "price", "--auto", "--negative", "size", "--free", "lot", "--json"]
    report = json.loads(cli("fit", tmp_path / "sales.csv", *words).stdout)
    assert report["auto"]["directions"]["size"] == -1
    assert next(e for e in report["effects"] if e["columns"] == ["size"])["change"] < 1e-3


def test_a_real_peak_and_a_real_change_of_sign_are_left_alone():
    rng = np.random.default_rng(0)
    area, a, b = rng.uniform(30, 200, 600), *rng.normal(size=(2, 600))
    log = 9 - ((area - 110) / 100) ** 2 + 0.1 * a * (0.5 + b.clip(-2, 2)) + rng.normal(0, 0.03, 600)
    table = pd.DataFrame({"area": area, "a": a, "b": b, "unit price": np.exp(log)})
    assert fitline.fit(table, "unit price", auto=True).auto.directions == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "sise"}, "not a feature.*size"),
        ({"positive": "size", "free": "size"}, "two directions"),
        ({"negative": "lat"}, "can have no direction"),
        ({"parcel": "parcel_id", "features": ["size"]}, "needs a table with the date"),
    ],
)
def test_refusals(sales, options, message):
    with pytest.raises(FitlineError, match=message):
        fitline.fit(sales[:100], "price", auto=True, **options)


def test_a_district_number_is_told_by_the_map_and_has_no_price_per_unit(model):
    assert (model.auto.codes, model.auto.district) == (("part",), "part")
    assert (
        next(e for e in model.to_dict()["effects"] if e["columns"] == ["part"])["per_unit"] is None
    )


def blocks(count, seed):
    rng = np.random.default_rng(seed)
    block, size = rng.integers(1, 3000, count), rng.uniform(50, 200, count)
    price = size * np.exp(8 + 0.3 * np.sin(block / 100) + rng.normal(0, 0.05, count))
    return pd.DataFrame(
        {"BLOCK": block, "LOT": rng.integers(1, 60, count), "size": size, "price": price}
    )


def test_block_and_lot_are_codes_and_a_new_block_is_priced_as_its_neighbours():
    model, new = fitline.fit(blocks(2000, 0), "price", auto=True), blocks(500, 1)
    rates = {e["columns"][0]: e["per_unit"] for e in model.to_dict()["effects"]}
    assert (rates["BLOCK"], rates["LOT"]) == (None, None)
    assert np.median(np.abs(model.predict(new) / new.price - 1)) < 0.045  # noise alone gives 0.034


def test_a_declared_number_is_no_code():
    model = fitline.fit(blocks(300, 0), "price", auto=True, types={"LOT": "number"})
    assert "LOT" not in model.auto.codes


def test_trends_and_slopes_differ_by_place(model, others):
    rows = others.assign(date=START + pd.Timedelta(days=180), lot=300)
    north = (rows.lat - 50) * 10
    rise = log_ratio(model, rows, date=START + pd.Timedelta(days=180 + 730)) / 2
    worth = log_ratio(model, rows, lot=550) / np.log(550 / 300)
    assert np.polyfit(north, rise, 1) == pytest.approx([0.1, 0.02], abs=0.025)
    assert np.polyfit(north, worth, 1) == pytest.approx([0.25, 0], abs=0.06)


def test_a_trend_is_damped_and_intervals_widen_with_time(model, others):
    got = [
        model.predict_interval(others[:200].assign(date=f"{year}-01-01"))
        for year in range(2023, 2043, 2)
    ]
    rises = np.diff([np.log(g.prediction).mean() for g in got])
    assert 0.07 < rises[0] < 0.15  # the true rise is 0.14
    assert (np.diff(rises) < 0).all()
    assert rises[-1] < 0.01
    widths = [np.log(g.upper / g.lower).mean() for g in got]
    assert widths[1] > 1.3 * widths[0]
    assert (np.diff(widths) > 0).all()


def test_intervals_hold_in_every_price_range(model, others):
    got, inside = covered(model, others)
    tenths = pd.Series(inside).groupby(pd.qcut(got.prediction, 10, labels=False)).mean()
    assert tenths.between(0.85, 0.95).all()


def test_an_earlier_sale_tells_on_the_next_from_a_saved_model_too(
    model, parcels, sales, cli, tmp_path
):
    again = sold(parcels[parcels.parcel_id.isin(sales.parcel_id)], 1500, years=(3.01, 3.1), seed=1)
    named, unnamed = (model.predict(rows) for rows in (again, again.drop(columns="parcel_id")))
    for rows, values in ((again, named), (again.drop(columns="parcel_id"), unnamed)):
        rmse = np.sqrt(np.mean((values - again.price) ** 2))
        assert fitline.evaluate(model, rows).scores.rmse == pytest.approx(rmse)
    better, worse = (np.median(np.abs(values / again.price - 1)) for values in (named, unnamed))
    assert better < 0.9 * worse
    model.save(tmp_path / "model.json")
    saved = fitline.load(tmp_path / "model.json")
    np.testing.assert_array_equal(saved.predict(again), named)
    roll = fitline.value_roll(saved, again, date="2023-02-01")
    np.testing.assert_allclose(roll.value, model.predict(again.assign(date="2023-02-01")))
    again.to_csv(tmp_path / "again.csv", index=False)
    printed = cli("predict", tmp_path / "model.json", tmp_path / "again.csv", "--json").stdout
    np.testing.assert_allclose([row["prediction"] for row in json.loads(printed)], named)
    one = int(np.argmax(named / unnamed))
    assert model.predict(again.drop(columns="price").iloc[one].to_dict()) == pytest.approx(
        named[one]
    )
    assert "P-0-" not in (tmp_path / "model.json").read_text()


def test_no_fitted_sale_is_valued_from_its_own_price(model, sales):
    rows = sales[sales.date < sales.date.max()]
    np.testing.assert_array_equal(
        model.predict(rows), model.predict(rows.drop(columns="parcel_id"))
    )


def test_earlier_sales_need_evidence_and_can_be_turned_off(sales):
    few = sales[["parcel_id", "size", "part", "date", "price"]]
    assert fitline.fit(few, "price", auto=True, parcel=False).application.earlier is None
    shuffled = few.assign(parcel_id=np.random.default_rng(0).permutation(few.parcel_id))
    model = fitline.fit(shuffled, "price", auto=True, parcel="parcel_id")
    assert model.application.earlier is None
    assert any("Earlier sales are not used" in warning for warning in model.warnings)


def test_deeds_for_ten_dollars_are_left_out_of_the_fit_and_of_its_test(sales):
    clean = sales[:400].drop(columns="parcel_id")
    raw = pd.concat([clean, sales[400:650].drop(columns="parcel_id").assign(price=10.0)])
    fits = [fitline.fit(table, "price", auto=True) for table in (clean, raw)]
    np.testing.assert_allclose(*(model.predict(clean) for model in fits))
    assert fits[1].application.screening.counts["nominal"] == 250
    assert [(t.reason, t.count) for t in fits[1].account.left_out] == [("screened", 250)]
    tested = fitline.fit(raw, "price", auto=True, test_size=0.2)
    assert tested.validation.test.r2 > 0.7
    assert {t.reason: t.count for t in tested.account.left_out}["screened"] == 250


def test_a_row_far_from_the_fit_is_listed_and_can_be_given_its_weight(sales):
    table = sales[:300].drop(columns="parcel_id")
    row = int(table["size"].argmax())
    table.loc[row, "price"] *= 2.5
    doubted, kept = (fitline.fit(table, "price", auto=True, keep_rows=k) for k in (None, [row + 1]))
    assert row in doubted.application.screening.down_weighted
    assert row not in kept.application.screening.down_weighted
    assert kept.predict(table)[row] > 1.03 * doubted.predict(table)[row]


def test_a_level_that_the_sample_lacks_gets_its_effect(monkeypatch):
    monkeypatch.setattr("fitline.auto.sample.MAX_ROWS", 400)
    rng = np.random.default_rng(0)
    shop, x, effects = rng.integers(0, 300, 6000), rng.normal(size=6000), rng.normal(0, 1, 300)
    y = x + 0.02 * np.abs(x) + effects[shop] + rng.normal(0, 0.1, 6000)
    model = fitline.fit(
        pd.DataFrame({"shop": [f"s{n}x" for n in shop], "x": x, "y": y}),
        "y",
        auto=True,
        types={"shop": "category"},
    )
    each = pd.DataFrame({"shop": [f"s{n}x" for n in range(300)], "x": 0.0})
    assert np.abs(model.predict(each) - effects).max() < 0.15
    assert "curves" in {part.kind for part in model.auto.ingredients}  # too slight for the sample


def test_the_covariance_of_a_lone_level_does_not_show_its_row():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": rng.normal(size=60), "kind": ["a", "b", "c"] * 19 + ["a", "b", "lone"]}
    )
    table["y"] = table.x + 3 * (table.kind == "a") + rng.normal(0, 0.1, 60)
    model = fitline.fit(table, "y", auto=True)
    covariance, lone = model.covariance.matrix(), 1 + model.terms.index("kind[lone]")
    assert np.count_nonzero(np.abs(covariance[lone, 1:]) > 1e-15) == 1


def test_a_home_without_coordinates_is_put_in_its_district_and_has_a_wider_interval(model, others):
    rows = others[:600]
    known, lost = (model.predict_interval(r) for r in (rows, rows.assign(lat=np.nan, lon=np.nan)))
    assert np.median(np.abs(lost.prediction / known.prediction - 1)) < 0.03
    assert 0.85 < covered(model, rows.assign(size=np.nan))[1].mean() < 0.96


@pytest.mark.parametrize("bare_lots", [False, True])
def test_a_zero_for_an_unknown_size_or_year_is_a_gap(bare_lots, tmp_path):
    rng, count = np.random.default_rng(0), 400
    area, built = rng.lognormal(7.3, 0.3, count).round(), rng.integers(1900, 2000, count)
    price = (150 * area * np.exp((built - 1950) / 300 + rng.normal(0, 0.08, count))).round()
    zero = np.arange(count) % 8 == 0
    frame = pd.DataFrame({"living_area": area * ~zero, "year_built": built * ~np.roll(zero, 1)})
    frame["basement_area"] = rng.choice([0, 400, 600, 800], count)
    frame["price"] = np.where(zero & bare_lots, price / 3, price)
    fitline.fit(frame, "price", auto=True, test_size=0.25).save(tmp_path / "m.json")
    model = fitline.load(tmp_path / "m.json")
    coded = {column.name for column in model.design.columns if column.missing_codes}
    assert coded == ({"year_built"} if bare_lots else {"year_built", "living_area"})
    assert model.auto.directions["living_area"] == model.auto.directions["year_built"] == 1
    ratios = model.predict(frame[zero]) / frame.price[zero]
    assert np.median(ratios) == pytest.approx(1, abs=0.15)
    assert model.validation.test.r2 > 0.6
    assert "counts as a gap" in repr(model)


@pytest.mark.parametrize("pace", [0.6, -0.6])
def test_a_boom_or_a_crash_is_carried_only_so_far(pace):
    rng, count = np.random.default_rng(0), 600
    area, days = rng.lognormal(4.5, 0.3, count), rng.integers(0, 366, count)
    price = 3000 * area * np.exp(pace * days / 365 + rng.normal(0, 0.05, count))
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    model = fitline.fit(
        pd.DataFrame({"area": area, "date": dates, "price": price}), "price", auto=True, homes=True
    )
    then = pd.DataFrame({"area": 90, "date": ["2020-01-01", "2020-12-31", "2025-12-31"]})
    within, beyond = np.diff(np.log(model.predict(then)))
    assert within == pytest.approx(pace, abs=0.05)
    assert beyond == pytest.approx(np.sign(pace) * 0.25, abs=0.03)


def test_rooms_by_a_short_name_are_held_and_a_named_code_is_kept():
    rng, count = np.random.default_rng(1), 150
    frame = pd.DataFrame({"sqrft": rng.uniform(800, 3000, count), "tract": np.arange(count) * 7})
    frame["TotRms"] = rng.integers(3, 9, count)
    frame["price"] = 150 * frame.sqrft * rng.lognormal(0, 0.1, count)
    guessed = fitline.fit(frame, "price", auto=True)
    assert guessed.auto.directions == {"sqrft": 1, "TotRms": 1}
    assert "tract" not in guessed.features
    assert "tract" in fitline.fit(frame, "price", features=["sqrft", "tract"], auto=True).features


def test_a_number_whose_values_repeat_gets_its_levels_from_all_rows(monkeypatch):
    monkeypatch.setattr("fitline.auto.sample.MAX_ROWS", 300)
    rng = np.random.default_rng(0)
    rate, jumps = rng.integers(0, 30, 900), rng.normal(0, 1, 30)
    frame = pd.DataFrame({"rate": rate / 4, "x": rng.normal(size=900)})
    frame["y"] = frame.x + jumps[rate] + rng.normal(0, 0.1, 900)
    assert np.std(fitline.fit(frame, "y", auto=True).predict(frame) - frame.y) < 0.12
