"""The roles of a registry's columns: each is found, can be overruled, and leaves clean data alone.

All sales are simulated, at 2,500 a square metre in a market that rises by 5% a year.
"""

import json

import numpy as np
import pandas as pd
import pytest

import fitline
from fitline import FitlineError

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
START, YEARS = pd.Timestamp("2018-01-01"), 5
TODAY = 2500 * np.exp(0.05 * YEARS)  # for a square metre, on the day of the last sale


def market(count, seed=0, homes=None):
    """Sales of `homes` dwellings, each of which has a quality that no column shows."""
    rng = np.random.default_rng(seed)
    home = rng.integers(0, homes, count) if homes else np.arange(count)
    area = rng.integers(40, 200, homes or count)[home]
    quality = rng.normal(0, 0.2 if homes else 0.0, homes or count)[home]
    days = rng.integers(0, 365 * YEARS, count)
    log = 0.05 * days / 365 + quality + rng.normal(0, 0.04, count)
    columns = {"sold": START + pd.to_timedelta(days, "D"), "floor_area": area}
    columns |= {"bedrooms": 1 + area // 50, "price": (2500 * area * np.exp(log)).round()}
    return rng, pd.DataFrame(columns, index=home)


def fitted(table, **options):
    return fitline.fit(table.reset_index(drop=True), "price", auto=True, **options)


def roles(model):
    return {role: found for role, found in model.to_dict()["auto"]["roles"].items() if found}


def worth(model, **home):
    return fitline.value(model, {"floor_area": 100, "bedrooms": 3} | home).value


@pytest.fixture(scope="module")
def registry():
    """Raw deeds with every role, in which a third of the flats have a row for their cellar."""
    rng, table = market(700, homes=450)
    home = table.index.to_numpy()
    table = table.reset_index(drop=True).assign(
        no=home // 15 + 1,
        street=[f"{chr(65 + n)} Lane" for n in home % 15],
        document_no=[f"X{n}" for n in range(700)],
        sale_terms=rng.choice(["Normal", "Repossession"], 700, p=[0.8, 0.2]),
        kind="flat",
    )
    table = table.rename(columns={"no": "house_no"})
    table["tax_value"] = (2400 * table.floor_area).round(-3)
    table["price"] *= np.where(table.sale_terms == "Normal", 1, 0.7)
    table["year_sold"] = table.sold.dt.year
    cellars = table[::3].assign(kind="cellar", floor_area=0, bedrooms=0)
    return pd.concat([table, cellars], ignore_index=True)


@pytest.fixture(scope="module")
def model(registry, tmp_path_factory):
    path = tmp_path_factory.mktemp("roles") / "model.json"
    fitted(registry).save(path)
    return fitline.load(path)


def test_the_roles_are_found_saved_and_shown_first(model):
    assert roles(model) == {
        "sale_date": "sold",
        "place": ["street"],
        "size": "floor_area",
        "parcel": ["house_no", "street"],
        "deed": ["document_no"],
        "arms_length": {"sale_terms": "Normal"},
        "assessed": "tax_value",
    }
    summary = str(model)
    assert summary.index("Property (parcel=): house_no, street") < summary.index("log(price) =")
    assert not {"house_no", "tax_value", "year_sold"} & set(model.features)


def test_columns_that_only_resemble_a_role_keep_their_place():
    rng, table = market(500)
    lookalikes = {
        "property_sale_type": rng.choice(["house", "flat"], 500),
        "deed_type": np.nan,
        "special_assessment": rng.integers(100, 900, 500),
        "assessed_area": table.floor_area - rng.integers(0, 30, 500),
        "year_built": rng.integers(1950, 2018, 500),
        "garden_age": rng.integers(0, 60, 500),
        "half_baths": rng.integers(0, 2, 500),
        "waterfront": 1 * (rng.random(500) < 0.01),
        "street": rng.choice(["paved", "gravel"], 500),
    }
    model = fitted(table.assign(**lookalikes))
    assert roles(model) == {"sale_date": "sold", "size": "floor_area"}
    assert lookalikes.keys() - set(model.features) == {"deed_type"}  # which is empty
    assert not any(column.missing_codes for column in model.design.columns)


def test_each_role_can_be_overruled(registry, cli, tmp_path):
    none = dict.fromkeys(["parcel", "deed", "arms_length", "assessed"], False)
    model = fitted(registry[:300], **none, size="bedrooms", place=["sale_terms"])
    assert roles(model) == {"sale_date": "sold", "place": ["sale_terms"], "size": "bedrooms"}
    assert "tax_value" in model.features

    names = {"house_no": "a", "document_no": "b", "sale_terms": "c", "tax_value": "d"}
    path = tmp_path / "deeds.csv"
    registry[:300].rename(columns=names).assign(seen=pd.Timestamp("2030-01-01")).to_csv(path)
    flags = "--parcel a,street --deed b --arms-length c=normal --assessed d --sale-date sold"
    printed = cli("fit", path, "--target", "price", "--auto", "--json", *flags.split()).stdout
    found = json.loads(printed)["auto"]["roles"]
    assert (found["parcel"], found["deed"], found["assessed"]) == (["a", "street"], ["b"], "d")
    assert (found["arms_length"], found["place"]) == ({"c": "normal"}, ["street"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arms_length": {"sale_terms": "fair"}}, "No sale has sale_terms=fair.*Normal"),
        ({"arms_length": "sale_terms"}, "is written as in"),
        ({"sale_date": "floor_area"}, "Choose from: sold"),
        ({"assessed": "street"}, "cannot be 'street'"),
        ({"deed": "deeds"}, "deeds"),
    ],
)
def test_a_role_that_cannot_be_is_refused(registry, options, message):
    with pytest.raises(FitlineError, match=message):
        fitted(registry[:100], **options)


def test_a_deed_is_one_sale_in_the_fit_and_wherever_sales_are_screened(model, registry):
    assert model.application.screening.counts == {"same_deed": 234}
    for listed in (fitline.screen(registry, "price"), fitline.screen(registry, model=model)):
        rows = listed.rows.filter(reason="same_deed")["row"].to_numpy()
        assert (registry.kind[rows - 1] == "cellar").sum() == len(rows) == 234
    assert model.features["floor_area"].column.missing_codes == ()
    assert fitline.screen(registry, model=model, screen=False).counts.get("same_deed") is None


def test_a_deed_of_two_homes_is_a_bulk_sale_and_one_home_on_two_plots_is_not():
    table = market(100)[1].assign(deed=np.arange(100))
    more = pd.concat([table[:1].assign(floor_area=table.floor_area[0] + 1), table[1:2]])
    listed = fitline.screen(pd.concat([table, more], ignore_index=True), "price").rows
    assert listed.select("row", "reason").rows() == [(1, "bulk"), (101, "bulk"), (102, "same_deed")]


def test_a_value_is_at_arms_length_and_a_roll_shows_its_change(model):
    assert worth(model, sale_terms="Repossession") == worth(model)
    assert worth(model) == pytest.approx(100 * TODAY, rel=0.07)
    roll = pd.DataFrame({"floor_area": 100, "bedrooms": 3, "street": "A Lane"}, index=range(3))
    roll["kind"] = "flat"
    roll = roll.assign(sale_terms=["Normal", "Repossession", None], year_sold=[2018, 2022, None])
    valued = fitline.value_roll(model, roll.assign(tax_value=[200_000, 400_000, 0]))
    np.testing.assert_allclose(valued.value, worth(model, street="A Lane"))
    changes = [parcel["change"] for parcel in valued.to_list()]
    assert changes[:2] == pytest.approx(valued.value[:2] / [200_000, 400_000] - 1, abs=1e-4)
    assert changes[2] is None
    assert not any(valued.flags)


def test_an_empty_parcel_has_one_flag_whatever_the_terms_of_sale(model):
    roll = pd.DataFrame({"floor_area": [100, None], "sale_terms": "Normal"})
    valued = fitline.value_roll(model, roll)
    assert np.isnan(valued.value[1])
    assert valued.flags[1] == ["no_data"]


def test_the_assessment_is_a_feature_if_it_is_asked_for(registry):
    model = fitted(registry[:200], include=["tax_value"])
    assert "tax_value" in model.features
    assert roles(model)["assessed"] == "tax_value"


def test_an_address_ties_resales_and_keeps_its_own_sale_out_of_its_grid(model, registry):
    assert model.application.earlier.resales > 100
    homes = registry[:20].drop(columns=["price", "sold", "document_no"])
    valuer = fitline.Valuer(model, registry)
    grids = [[s.row for s in valuer.value(h).comparables] for h in homes.to_dict("records")]
    roll = fitline.value_roll(model, homes, registry).to_list()
    grids += [[sale["row"] for sale in parcel["comparables"]] for parcel in roll]
    address = (registry.house_no.astype(str) + registry.street).to_numpy()
    assert all(address[n % 20] not in address[np.array(rows) - 1] for n, rows in enumerate(grids))


def test_a_saved_model_keeps_declared_roles_and_lists_no_property(tmp_path):
    rng, table = market(300, homes=200)
    table = table.assign(plot=pd.Categorical([f"secret{n}" for n in table.index]))
    table["how"] = rng.choice([1, 7], 300)
    table["price"] *= np.where(table.how == 1, 0.7, 1)
    fitted(table, parcel="plot", arms_length={"how": 7}).save(tmp_path / "model.json")
    assert "secret" not in (tmp_path / "model.json").read_text()
    assert worth(fitline.load(tmp_path / "model.json")) == pytest.approx(100 * TODAY, rel=0.1)


def test_a_block_within_a_street_is_a_place():
    rng, table = market(1200)
    street, block = rng.integers(0, 12, (2, 1200))
    table = table.assign(street=[f"Road {chr(65 + n)}" for n in street], block=block + 1)
    table["price"] *= np.exp(rng.normal(0, 0.2, (12, 12))[street, block])
    model, new = fitted(table[:1000]), table[1000:]
    assert np.median(np.abs(model.predict(new) / new.price - 1)) < 0.04  # noise alone gives 0.027
    assert "parcel" not in roles(model)


def test_a_kind_of_home_is_dearer_in_some_towns():
    rng, table = market(1500)
    town, kind = rng.integers(0, 6, 1500), rng.integers(0, 3, 1500)
    table = table.assign(town=np.array([*"uvwxyz"])[town], kind=np.array([*"abc"])[kind])
    table["price"] *= np.exp(rng.normal(0, 0.15, (6, 3))[town, kind])
    model, new = fitted(table[:1200]), table[1200:]
    assert np.median(np.abs(model.predict(new) / new.price - 1)) < 0.035


def test_an_age_and_a_remaining_lease_follow_the_valuation_date():
    rng, table = market(400)
    year, built = table.sold.dt.year, rng.integers(1960, 2018, 400)
    table = table.assign(year_built=built, age=year - built, lease_left=99 - year + built)
    model = fitted(table.assign(month_sold=table.sold.dt.month_name()))
    assert {column.name for column in model.left_out} == {"age", "lease_left", "month_sold"}


def test_no_rooms_is_missing_only_where_it_was_not_recorded():
    table = market(400)[1]
    studios = table.assign(bedrooms=table.bedrooms - 1)
    unrecorded = table.assign(bedrooms=table.bedrooms * (table.sold > "2021-01-01"))
    codes = [fitted(own).features["bedrooms"].column.missing_codes for own in (studios, unrecorded)]
    assert codes == [(), (0,)]


def test_a_postcode_settles_the_places_around_it_and_is_never_assumed(tmp_path):
    rng, table = market(900)
    code = rng.integers(0, 120, 900)
    table = table.assign(
        postcode=[f"SW{n // 40 + 18} {n % 10}{'ABDE'[n // 10 % 4]}{'XYZ'[n % 3]}" for n in code],
        street=[f"Road {chr(65 + n // 5)}" for n in code],
        km_to_centre=rng.uniform(1, 20, 120).round(1)[code],
    )
    table["price"] *= np.exp(rng.normal(0, 0.3, 24)[code // 5] - 0.02 * table.km_to_centre)
    fitted(table).save(tmp_path / "model.json")
    model, home = fitline.load(tmp_path / "model.json"), table.drop(columns="price").iloc[0]
    whole = fitline.value(model, home.to_dict())
    part = fitline.value(model, home.drop(["street", "km_to_centre"]).to_dict())
    assert (part.value, part.upper) == pytest.approx((whole.value, whole.upper))
    assert part.assumed == []
    vague = fitline.value(model, home.drop("postcode").to_dict()).to_dict()
    assert vague["home"]["postcode"] is None
