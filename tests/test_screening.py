import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline
from fitline import FitlineError

SALES = Path(__file__).resolve().parents[1] / "examples" / "sales_simulated.csv"
PLANTED = {"nominal": range(1, 241), "bulk": [301, 302, 303], "too_low": [400], "too_high": [500]}


@pytest.fixture(scope="module")
def sales():
    return pd.read_csv(SALES)


@pytest.fixture(scope="module")
def deeds(sales):
    """The simulated sales with gifts, one deed for three parcels, and two slips of a zero."""
    frame = sales.copy()
    frame.loc[:239, "price"] = np.resize([0, 0, 1, 10, 500], 240)
    frame.loc[300:302, ["price", "date"]] = [frame.price[300:303].sum(), frame.date[300]]
    frame.loc[399, "price"] //= 10
    frame.loc[499, "price"] *= 10
    return frame


def by_reason(found):
    reasons = {}
    for row in found.to_dict()["rows"]:
        reasons.setdefault(row["reason"], []).append(row["row"])
    return reasons


def test_each_planted_deed_is_found_with_its_reason(deeds, sales):
    assert by_reason(fitline.screen(deeds, "price")) == {k: list(v) for k, v in PLANTED.items()}
    assert fitline.screen(sales, "price").counts == {}


@settings(max_examples=8)
@given(seed=st.integers(0, 2**32 - 1), unit=st.sampled_from([1e-4, 1, 150]))
def test_the_order_of_rows_and_the_currency_change_nothing(deeds, seed, unit):
    shuffled = deeds.sample(frac=1, random_state=seed).assign(price=lambda f: f.price * unit)
    found = by_reason(fitline.screen(shuffled, "price"))
    original = {k: sorted(shuffled.index[np.subtract(rows, 1)] + 1) for k, rows in found.items()}
    assert original == {reason: list(rows) for reason, rows in PLANTED.items()}


def test_nominal_deeds_are_found_when_they_are_most_of_the_file(sales):
    frame = sales.assign(price=sales.price.where(sales.index % 5 == 0, 10))
    assert fitline.screen(frame, "price").counts == {"nominal": 480}


def test_a_busy_and_varied_market_has_next_to_no_false_alarms():
    rng, count = np.random.default_rng(0), 40_000
    town, area = rng.integers(0, 80, count), rng.lognormal(4.7, 0.5, count)
    worth = 2500 * area * rng.lognormal(0, 0.7, 80)[town] * rng.lognormal(0, 0.22, count)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 200, count), "D")
    frame = pd.DataFrame({"town": [f"t{n}" for n in town], "area": area, "date": days})
    found = fitline.screen(frame.assign(price=(worth / 5000).round() * 5000), "price")
    assert len(found.rows) < count / 1000


def test_a_repeated_row_is_no_bulk_sale(sales):
    dear = sales[:1].assign(price=2 * sales.price[0])
    assert fitline.screen(pd.concat([sales[1:], dear, dear]), "price").counts == {"same_deed": 1}


def test_a_plain_fit_counts_the_nominal_prices_and_keeps_them(deeds, tmp_path):
    model = fitline.fit(deeds[:400], "price", features=["area", "rooms"]).update(deeds[400:])
    model.save(tmp_path / "m.json")
    assert model.account.rows_used == 600
    assert "240 rows have a nominal price" in fitline.load(tmp_path / "m.json").warnings[0]


@pytest.mark.parametrize(
    ("target", "feature"),
    [("revenue", "area"), ("cost", "area"), ("price_change", "area"), ("price", "demand")],
)
def test_other_targets_with_zeros_raise_no_alarm(deeds, target, feature):
    frame = deeds[["area", "price"]].set_axis([feature, target], axis=1)
    assert "nominal" not in " ".join(fitline.fit(frame, target).warnings)


def test_an_amount_is_a_sale_price_beside_an_area_and_rooms(deeds):
    amounts = deeds.rename(columns={"price": "amount"})
    assert "240 rows have a nominal" in " ".join(fitline.fit(amounts, "amount").warnings)
    assert not fitline.fit(amounts[["area", "age", "amount"]], "amount").warnings


def test_widely_spread_prices_are_not_nominal():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.uniform(1, 9, 2000), "price": rng.lognormal(5, 2, 2000)})
    assert "nominal" not in " ".join(fitline.fit(frame, "price").warnings)


def test_no_screened_deed_is_a_comparable_unless_it_is_kept_or_chosen(deeds, sales):
    model = fitline.fit(sales, formula="log(price) ~ log(area) + age + district")
    home = deeds.loc[300, ["area", "age", "district"]].to_dict()

    def rows(**options):
        return {sale.row for sale in fitline.value(model, home, deeds, **options).comparables}

    assert rows(comparables=20).isdisjoint(row for some in PLANTED.values() for row in some)
    assert 301 in rows(keep_rows=[301]) & rows(screen=False) & rows(choose=301)
    assert not rows() & rows(drop_rows=rows())


def test_an_automatic_fit_lists_its_rows_and_remembers_what_was_overruled(deeds, tmp_path):
    frame = deeds.assign(price=deeds.price.mask(deeds.index.isin([449, 450]), deeds.price * 0.5))
    with pytest.warns(fitline.FitlineWarning, match=r"nominal price \(240\).*screen=False"):
        fitline.fit(frame, "price", auto=True, keep_rows=[400, 451]).save(tmp_path / "m.json")
    model = fitline.load(tmp_path / "m.json")
    found = by_reason(fitline.screen(frame, model=model))
    assert model.account.rows_used == 600 - 244
    assert found["bulk"] == [301, 302, 303] and "too_low" not in found
    assert 450 in found["down_weighted"] and 451 not in found["down_weighted"]
    listed = fitline.screen(frame, model=model).rows.filter(row=450)
    assert listed["plausible_value"][0] == pytest.approx(model.predict(frame)[449], rel=0.005)
    other = fitline.screen(frame[::-1], model=model)  # its row numbers mean other sales
    assert other.counts["too_low"] == 1 and "not the model's own" in other.notes()[-1]


def test_the_user_says_whether_the_rows_are_homes(cli, deeds, tmp_path):
    homes = deeds[200:400][["area", "rooms", "price"]]
    lots = homes.set_axis(["a", "b", "y"], axis=1)

    def judged(frame, **options):
        model = fitline.fit(frame, frame.columns[-1], auto=True, **options)
        return model.to_dict()["auto"].get("homes", False), model.account.rows_used < 161

    assert judged(homes) == judged(lots, homes=True) == (True, True)
    assert judged(lots) == judged(homes, homes=False) == (False, False)
    homes.to_csv(tmp_path / "homes.csv", index=False)
    words = ["fit", tmp_path / "homes.csv", "--target", "price", "--auto"]
    assert "If they are not, use --no-homes." in cli(*words).stdout
    assert "If they are, use --homes." in cli(*words, "--no-homes").stdout
    with pytest.raises(FitlineError, match="Only an automatic fit has a use for homes="):
        fitline.fit(homes, "price", homes=True)


def test_the_command_lists_and_exports_the_rows(cli, deeds, tmp_path):
    deeds.to_csv(tmp_path / "deeds.csv", index=False)
    words = ["screen", tmp_path / "deeds.csv", "--target", "price", "--keep-rows", "1-240"]
    done = cli(*words, "--drop-rows", "599", "-o", tmp_path / "out.csv", "--json")
    assert json.loads(done.stdout)["counts"] == {
        "bulk": 3,
        "too_low": 1,
        "too_high": 1,
        "dropped": 1,
    }
    exported = pd.read_csv(tmp_path / "out.csv")
    assert exported.row.tolist() == [301, 302, 303, 400, 500, 599]
    assert exported.sale_id.tolist() == deeds.sale_id[exported.row - 1].tolist()
    assert exported.reason[3] == "too_low"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep_rows": [601]}, "run from 1 to 600"),
        ({"keep_rows": "9-3"}, "such as 3,7-9"),
        ({"drop_rows": [1.5]}, "such as 3,7-9"),
        ({"keep_rows": "1-5", "drop_rows": 5}, "Row 5 is in both"),
    ],
)
def test_a_bad_overrule_gets_a_clear_message(deeds, options, message):
    with pytest.raises(FitlineError, match=message):
        fitline.screen(deeds, "price", **options)
