from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import fitline
from fitline.model.effects import effects, quantiles, typical_row

SALES = Path(__file__).resolve().parents[1] / "examples" / "sales_simulated.csv"


def test_a_number_is_worth_its_slope(homes):
    formula = "price ~ area + age + district"
    peer = smf.ols(formula, homes).fit().params
    area, district, age = effects(fitline.fit(homes, formula=formula))
    assert (area.per_unit, age.per_unit) == pytest.approx((peer.area, peer.age))
    assert [area.start["area"], area.end["area"]] == pytest.approx(
        homes.area.quantile([0.1, 0.9], "nearest").tolist(),
        abs=0.5,  # they are rounded
    )
    assert district.columns == ("district",)
    assert district.change == pytest.approx(peer[f"district[T.{district.end['district']}]"])


def test_a_log_target_is_shown_in_its_own_unit(homes):
    peer = smf.ols("np.log(price) ~ np.log(area) + age", homes).fit()
    area = effects(fitline.fit(homes, formula="log(price) ~ log(area) + age"))[0]
    ends = pd.DataFrame([area.start, area.end]).assign(age=homes.age.median())
    assert area.change == pytest.approx(np.diff(np.exp(peer.predict(ends)))[0], rel=1e-3)


def test_an_automatic_model_lists_columns_and_not_terms():
    model = fitline.fit(SALES, "price", auto=True)
    found = {", ".join(effect["columns"]): effect for effect in model.to_dict()["effects"]}
    assert next(iter(found)) == "area"
    assert "latitude, longitude" in found
    assert found["garage"]["change"] == pytest.approx(0.05 * 350_000, rel=0.3)  # as simulated
    assert "Location" in str(model)


def test_the_typical_home_has_what_most_homes_have(homes):
    rare = homes.index % 10 == 0
    frame = homes.assign(
        renovated=np.where(rare, 1990 + homes.index % 7, 0),
        pool=np.where(rare, np.where(homes.index % 20, "good", "fair"), None),
        pool_area=homes.w.where(rare),
    )
    row = typical_row(fitline.fit(frame, "price", features=["renovated", "pool", "pool_area"]))
    assert (row["renovated"], row["pool"]) == (0, "")
    assert np.isnan(row["pool_area"])


@given(seed=st.integers(0, 2**32), cut=st.integers(20, 980), ordered=st.booleans())
def test_quantiles_survive_a_merge_of_files(tmp_path_factory, seed, cut, ordered):
    values = np.random.default_rng(seed).lognormal(size=1000)
    frame = pd.DataFrame({"x": np.sort(values) if ordered else values, "y": np.cos(values)})
    paths = [tmp_path_factory.mktemp("part") / "part.parquet" for _ in range(2)]
    frame[:cut].to_parquet(paths[0])
    frame[cut:].to_parquet(paths[1])
    model = fitline.fit(paths, "y", features=["x"])
    reached = np.searchsorted(np.sort(values), quantiles(model, "x")[[4, 20, 36]]) / 1000
    assert reached == pytest.approx([0.1, 0.5, 0.9], abs=0.025)


def test_a_category_whose_levels_are_mostly_pooled_still_shows_its_worth():
    estate = ["dear"] * 10 + [f"e{n // 3}" for n in range(300)]
    frame = pd.DataFrame({"estate": estate, "price": [150] * 10 + [99, 100, 101] * 100})
    (effect,) = effects(fitline.fit(frame[["estate"]], frame.price))
    assert effect.change == pytest.approx(50)
