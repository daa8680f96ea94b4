"""Gaps: which rows are used, what fills them, and what they do to intervals."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from exact import parameters
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline
from fitline.model.effects import assumed
from fitline.stats import imputing


def market(count, seed=0, estates=12):
    """Simulated homes whose columns go together, in estates that lie apart."""
    rng = np.random.default_rng(seed)
    places = np.random.default_rng(estates).normal(size=(3, estates))
    estate, size = rng.integers(estates, size=count), rng.normal(size=count)
    frame = pd.DataFrame(
        {
            "area": 150 + 25 * size + 10 * places[0, estate],
            "rooms": 5 + size + rng.normal(0, 0.5, count),
            "kind": np.where(size + rng.normal(size=count) > 0, "house", "flat"),
            "estate": [f"estate {chr(97 + n % 26)}{chr(97 + n // 26)}" for n in estate],
            "lat": 47 + places[1, estate] / 10 + rng.normal(0, 0.002, count) + size / 500,
            "long": -122 + places[2, estate] / 10 + rng.normal(0, 0.002, count),
        }
    )
    worth = 2 * frame.area + 30 * frame.rooms + 40 * (frame.kind == "house")
    return frame.assign(price=worth + 20 * places[0, estate] + rng.normal(0, 15, count))


def with_gaps(frame, share, columns=("area", "rooms", "kind"), seed=1):
    rng = np.random.default_rng(seed)
    return frame.assign(**{c: frame[c].mask(rng.random(len(frame)) < share) for c in columns})


def cover(model, frame):
    band = model.predict_interval(frame)
    return np.mean((band.lower <= frame.price) & (frame.price <= band.upper))


def test_a_formula_uses_complete_rows_and_counts_the_others():
    frame, formula = with_gaps(market(300), 0.1), "price ~ area + rooms + kind"
    model, peer = fitline.fit(formula, frame), smf.ols(formula, frame).fit()
    assert model.to_dict()["coefficients"]["area"] == pytest.approx(peer.params["area"], 1e-11)
    assert (model.account.rows_read, model.account.rows_used) == (300, peer.nobs)
    assert "no value for 'rooms'" in str(model)
    assert fitline.fit(formula, frame, missing="keep").account.rows_used == 300


@pytest.mark.parametrize("share", [0.4, 1])
def test_a_formula_stops_before_it_loses_most_rows(share):
    frame = with_gaps(market(300), 0.4, ["area"]).assign(
        rooms=with_gaps(market(300), 0.4, seed=2).rooms
    )
    if share == 1:  # no row is complete
        frame["rooms"] = market(300).rooms.where(frame.area.isna())
    with pytest.raises(fitline.FitlineError, match=r"(area, rooms|rooms, area).*missing=.keep"):
        fitline.fit("price ~ area + rooms + kind", frame)
    if share < 1:
        assert fitline.fit("price ~ area + rooms", frame, missing="drop").account.rows_used < 150


@pytest.mark.parametrize("lacking", [["rooms"], ["kind"], ["area", "rooms"], ["rooms", "estate"]])
def test_a_column_that_never_had_a_gap_is_as_if_left_out(lacking, tmp_path):
    """The best linear guess of the omitted columns gives the regression without them."""
    frame = market(3000).drop(columns=["lat", "long"])
    fitline.fit(frame, "price").save(tmp_path / "model.json")
    others = " + ".join(frame.columns.drop([*lacking, "price"]))
    peer = smf.ols(f"price ~ {others}", frame).fit()
    rows = frame[(frame.area - 150).abs() < 40][:50]
    got = fitline.load(tmp_path / "model.json").predict_interval(
        rows.assign(**dict.fromkeys(lacking, np.nan))
    )
    expected = peer.get_prediction(rows).summary_frame()
    np.testing.assert_allclose(got.prediction, expected["mean"], rtol=1e-5)
    width = expected.obs_ci_upper - expected.obs_ci_lower
    np.testing.assert_allclose(got.upper - got.lower, width, rtol=0.01)


@pytest.mark.parametrize("options", [{}, {"method": "ridge"}, {"method": "gd"}], ids=str)
def test_each_row_has_the_doubt_of_its_own_gaps(options):
    model, new = fitline.fit(with_gaps(market(3000), 0.2), "price", **options), market(3000, 5)
    for lacking in ([], ["area"], ["kind"], ["area", "rooms", "kind"], ["estate", "lat", "long"]):
        rows = new.assign(**dict.fromkeys(lacking, np.nan))
        assert cover(model, rows) == pytest.approx(0.95, abs=0.025), lacking


@pytest.mark.parametrize("categorical", [False, True])
def test_gaps_in_a_confounder_make_no_false_effect(categorical):
    """The mean and an indicator give x an effect of about ten standard errors here."""
    rng = np.random.default_rng(0)
    z = rng.integers(3, size=5000)
    frame = pd.DataFrame({"x": z + rng.normal(size=5000), "y": z + rng.normal(size=5000)})
    frame["z"] = np.array(["low", "mid", "high"])[z] if categorical else z
    frame["z"] = frame.z.mask(rng.random(5000) < np.where(frame.x > 1, 0.5, 0.1))
    assert fitline.fit(frame, "y").to_dict()["p_values"]["x"] > 0.01


@settings(max_examples=6)
@given(seed=st.integers(0, 1000), estates=st.sampled_from([12, 150]))
def test_the_order_of_rows_does_not_matter(seed, estates):
    frame = with_gaps(market(1200, estates=estates), 0.3, seed=seed)
    first = fitline.fit(frame, "price")
    second = fitline.fit(frame.sample(frac=1, random_state=seed), "price")
    assert first.terms == second.terms
    np.testing.assert_allclose(first.predict(frame), second.predict(frame), rtol=1e-9)


def test_files_and_dask_give_the_model_of_the_frame(tmp_path):
    import dask.dataframe as dd

    frame = with_gaps(market(900), 0.2).sort_values("area", ignore_index=True)
    for index, start in enumerate(range(0, 900, 300)):
        frame[start : start + 300].to_parquet(tmp_path / f"{index}.parquet", index=False)
    expected = parameters(fitline.fit(frame, "price"))
    for source in (tmp_path / "*.parquet", dd.from_pandas(frame, npartitions=4)):
        np.testing.assert_allclose(parameters(fitline.fit(source, "price")), expected, rtol=1e-7)


def test_a_sample_of_the_rows_fills_nearly_as_all_of_them_do(monkeypatch):
    frame = with_gaps(market(6000), 0.2).drop(columns=["lat", "long"])
    whole = fitline.fit(frame, "price")
    monkeypatch.setattr(imputing, "SAMPLE_ROWS", 2000)
    ours = fitline.fit(frame, "price")
    assert (abs(parameters(ours) - parameters(whole)) < whole.inference.std_errors).all()
    assert cover(ours, with_gaps(market(3000, 5), 0.2)) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("cut", [200, 500])
def test_a_first_gap_in_an_update_is_near_the_whole_fit(cut, tmp_path):
    frame = pd.concat([market(cut), with_gaps(market(500, 2), 0.2)], ignore_index=True)
    frame = frame.drop(columns=["lat", "long"])
    fitline.fit(frame[:cut], "price").save(tmp_path / "old.json")
    ours = fitline.load(tmp_path / "old.json").update(frame[cut:])
    whole = fitline.fit(frame, "price")
    assert ours.terms == whole.terms
    assert (abs(parameters(ours) - parameters(whole)) < 0.5 * whole.inference.std_errors).all()


@pytest.mark.parametrize("cut", [100, 1500])
def test_an_update_of_filled_rows_is_near_the_whole_fit(cut):
    frame = with_gaps(market(2000), 0.2).drop(columns=["lat", "long"])
    ours, whole = fitline.fit(frame[:cut], "price").update(frame[cut:]), fitline.fit(frame, "price")
    assert ours.terms == whole.terms
    assert (abs(parameters(ours) - parameters(whole)) < 0.5 * whole.inference.std_errors).all()
    assert cover(ours, market(3000, 5).drop(columns=["lat", "long"])) == pytest.approx(
        0.95, abs=0.02
    )


@pytest.mark.parametrize("estates", [12, 150])
@pytest.mark.parametrize("share", [0, 0.2])
def test_an_assumed_location_lies_in_the_estate(estates, share):
    frame = market(3000, estates=estates)
    frame.loc[frame.index[frame.estate != "estate ca"][-2:], "lat"] = 12  # looked up wrongly
    frame.loc[: int(share * 3000) - 1, ["lat", "long"]] = np.nan
    home = {"area": 260.0, "rooms": np.nan, "kind": "", "lat": np.nan, "long": np.nan}
    found = assumed(fitline.fit(frame, "price"), home | {"estate": "estateca"})
    centre = frame[frame.estate == "estate ca"][["lat", "long"]].mean()
    assert [found["lat"], found["long"]] == pytest.approx(centre.tolist(), abs=1e-9)
    assert found["kind"] == "house" and found["rooms"] > 7 and "area" not in found


@pytest.mark.parametrize("options", [{}, {"auto": True}], ids=str)
def test_predict_and_value_agree_on_a_partial_home(options):
    frame = with_gaps(market(400), 0.1)
    frame["sold"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(400), "D")
    model = fitline.fit(frame.assign(price=frame.price + np.arange(400) / 4), "price", **options)
    today = {"sold": frame.sold.max()}  # a value is as of the latest sale
    for home in ({"area": 200, "estate": "estate ca"}, {"rooms": 3}):
        band, valued = (
            model.predict_interval(dict.fromkeys(model.features) | home | today),
            fitline.value(model, home),
        )
        expected = [band.prediction[0], band.lower[0], band.upper[0]]
        assert [valued.value, valued.lower, valued.upper] == pytest.approx(expected, rel=1e-9)


def test_a_small_place_leaves_less_doubt_than_a_large_one():
    rng = np.random.default_rng(0)
    estate = rng.integers(8, size=4000)
    lat, long = rng.normal(size=(2, 4000)) * np.where(estate < 4, 0.001, 0.02) + estate / 5
    frame = pd.DataFrame(
        {"lat": 47 + lat, "long": 8 + long, "estate": np.array([*"abcdefgh"])[estate]}
    )
    frame["price"] = 500 * lat + rng.normal(size=4000)
    model = fitline.fit(with_gaps(frame, 0.01, ["estate"]), "price")
    for rows in (estate < 4, estate >= 4):
        lost = frame[rows].assign(lat=np.nan, long=np.nan)
        assert cover(model, lost) == pytest.approx(0.95, abs=0.025)


def test_a_home_that_could_be_anywhere_is_not_put_at_the_peak():
    rng = np.random.default_rng(0)
    lat, long = rng.normal(size=(2, 2000))
    frame = pd.DataFrame(
        {"lat": 47 + lat / 10, "long": 8 + long / 10, "area": rng.normal(size=2000)}
    )
    frame["price"] = 100 - 10 * (lat**2 + long**2) + frame.area + rng.normal(size=2000)
    model = fitline.fit("price ~ poly(lat, 2) + poly(long, 2) + area", frame)
    anywhere = frame.assign(lat=np.nan, long=np.nan)
    assert model.predict(anywhere).mean() == pytest.approx(80, abs=1.5)
    assert cover(model, anywhere) == pytest.approx(0.95, abs=0.04)


def test_a_gap_that_means_none_does_not_touch_a_partial_description():
    frame = market(2000)[["area", "rooms", "price"]]
    none = np.arange(2000) % 10 == 0
    frame["garage"] = np.where(none, None, np.where(frame.area > 150, "double", "single"))
    frame["price"] -= 200 * none
    model, home = fitline.fit(frame, "price"), {"area": 150, "rooms": 5, "garage": None}
    assert model.predict(home)[0] == pytest.approx(270, abs=15)
    assert model.predict(home | {"rooms": None})[0] == pytest.approx(470, abs=15)


def test_a_gap_under_a_log_is_filled_on_that_scale():
    frame = market(1000)
    model = fitline.fit("log(price) ~ log(area) + rooms", frame)
    peer = smf.ols("np.log(price) ~ rooms", frame).fit()
    rows = frame[(frame.rooms - 5).abs() < 1].assign(area=np.nan)
    np.testing.assert_allclose(model.predict(rows), np.exp(peer.fittedvalues[rows.index]), 1e-6)


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), count=st.integers(3, 40), share=st.floats(0, 0.9))
def test_any_small_table_with_gaps_gives_finite_predictions(seed, count, share):
    frame = market(count, seed, estates=1 + seed % 30)
    frame = with_gaps(frame, share, frame.columns.drop("price"), seed)
    try:
        model = fitline.fit(frame, "price", method=("ols", "ridge")[seed % 2])
    except fitline.FitlineError:
        return
    rows = with_gaps(market(20), 0.5, frame.columns.drop("price")).drop(columns="price")
    band = model.predict_interval(rows)
    assert (np.isfinite(band.prediction) | band.marks.get("no_data", False)).all()


def town(count, postcodes, seed=0):
    """Simulated sales in postcodes, six to a street, and streets, five to a district."""
    rng = np.random.default_rng(seed)
    effects = np.random.default_rng(postcodes).normal(size=(2, postcodes))
    postcode, area = rng.integers(postcodes, size=count), rng.uniform(50, 200, count)

    def named(word, codes):
        return [f"{word} {chr(97 + n % 26)}{chr(97 + n // 26)}" for n in codes]

    worth = 2 * area + 60 * effects[0, postcode // 6] + 20 * effects[1, postcode]
    return pd.DataFrame(
        {
            "area": area,
            "postcode": named("zone", postcode),
            "street": named("road", postcode // 6),
            "district": 100 + postcode // 30,
            "price": 400 + worth + rng.normal(0, 10, count),
        }
    )


@pytest.mark.parametrize("share", [0, 0.1])
@pytest.mark.parametrize("options", [{}, {"method": "ridge"}, {"auto": True}], ids=str)
def test_a_settled_level_is_filled_exactly_and_adds_no_doubt(options, share, tmp_path):
    frame = with_gaps(town(3000, 180), share, ["area", "street"])
    model = fitline.fit(frame, "price", types={"district": "category"}, **options)
    model.save(tmp_path / "model.json")
    model, homes = fitline.load(tmp_path / "model.json"), town(200, 180, seed=1)
    ours = model.predict_interval(homes.assign(street=None, district=np.nan))
    told = model.predict_interval(homes)
    np.testing.assert_allclose([ours.prediction, ours.upper], [told.prediction, told.upper], 1e-12)
    assert cover(model, town(2000, 180, seed=2).assign(postcode=None)) > 0.92


def test_a_settled_level_is_named_and_an_identifier_is_not():
    model = fitline.fit(town(3000, 180), "price", types={"district": "category"})
    home = {"area": 90.0, "postcode": "zoneha", "street": "", "district": ""}
    assert assumed(model, home) == {"street": "roadba", "district": "100"}
    found = assumed(model, home | {"postcode": "", "street": "roadba"})
    assert found == {"postcode": "", "district": "100"}


def test_a_level_that_is_merely_usual_is_not_settled():
    """Most postcodes have no listed house among their sales, and the next may still be one."""
    frame = town(3000, 180)[["area", "postcode", "price"]]
    listed = np.random.default_rng(1).random(3000) < 0.03
    frame = frame.assign(listed=np.where(listed, "yes", "no"), price=frame.price + 300 * listed)
    model, homes = fitline.fit(frame, "price"), frame[~listed]
    assert np.median(model.predict(homes.assign(listed=None)) - model.predict(homes)) > 3
