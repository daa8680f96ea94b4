import json
from pathlib import Path

import assesspy
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.model_selection import train_test_split

import fitline
from fitline import FitlineError
from fitline.valuation.measures import RANGES, Ratios

SALES = Path(__file__).resolve().parents[1] / "examples" / "sales_simulated.csv"
FORMULA = "price ~ area + age + district + latitude"


@pytest.fixture(scope="module")
def sales():
    return pd.read_csv(SALES)


def figures(ratios):
    return [ratios.sales, ratios.median, ratios.cod, ratios.prd, ratios.prb]


def by_assesspy(estimates, prices):
    estimates, prices = list(estimates), list(prices)
    measures = [f(estimates, prices) for f in (assesspy.cod, assesspy.prd, assesspy.prb)]
    return pytest.approx([len(prices), np.median(np.divide(estimates, prices)), *measures])


def expected(train, test):
    return by_assesspy(smf.ols(FORMULA, train).fit().predict(test), test.price)


@given(seed=st.integers(0, 2**32), count=st.integers(3, 200), tilt=st.floats(0.5, 1.5))
def test_the_measures_equal_assesspys(seed, count, tilt):
    rng = np.random.default_rng(seed)
    prices = rng.lognormal(12, 0.6, count)
    estimates = prices**tilt * rng.lognormal(12 * (1 - tilt), 0.15, count)
    assert figures(Ratios.of(estimates, prices)) == by_assesspy(estimates, prices)


def roll(rng, count, tilt=0.0, noise=0.1):
    """Values and prices that each miss the truth by `noise`; `tilt` favours cheap homes."""
    worth = rng.lognormal(12, 0.45, count)
    values = worth * (worth / np.exp(12)) ** tilt * rng.lognormal(0, noise, count)
    return values, worth * rng.lognormal(0, noise, count)


@pytest.mark.parametrize("count", [30, 200])
def test_intervals_cover_the_measures_of_the_whole_roll(count):
    rng = np.random.default_rng(count)
    whole = Ratios.of(*roll(rng, 400_000, -0.05))
    studies = [Ratios.of(*roll(rng, count, -0.05)) for _ in range(500)]
    for name in ("median", "cod", "prd", "prb"):
        lower, upper = np.transpose([study.intervals[name] for study in studies])
        covered = np.mean((lower <= getattr(whole, name)) & (getattr(whole, name) <= upper))
        assert 0.865 <= covered <= (0.975 if name == "median" else 0.945), name


def test_a_fair_valuer_is_seldom_marked_and_a_biased_one_is():
    rng = np.random.default_rng(0)
    fair = [Ratios.of(*roll(rng, 30)) for _ in range(500)]
    assert np.mean([bool(study.outside) for study in fair]) < 0.03
    assert np.mean([bool(study.undecided) for study in fair]) > 0.25
    biased = [Ratios.of(*roll(rng, 300, -0.25)).outside for _ in range(50)]
    assert np.mean([{"prd", "prb", "vei"} <= set(marked) for marked in biased]) > 0.8


def test_the_prd_alone_accuses_no_assessor():
    rng = np.random.default_rng(0)
    fair, tilted = (
        fitline.ratio_study("a", pd.DataFrame({"a": values, "p": prices}), target="p")
        for values, prices in (roll(rng, 2000, noise=0.25), roll(rng, 2000, -0.25))
    )
    assert "prd" in fair.overall.outside and "valued higher" not in str(fair)
    assert "Cheap homes are valued higher" in str(tilted)
    assert fair.to_polars()["prd"][0] == fair.overall.prd


@pytest.mark.parametrize(
    ("tilt", "verdict"), [(0, "no_bias_shown"), (-0.2, "regressive"), (0.2, "progressive")]
)
def test_the_verdict_on_cheap_and_dear_homes_is_nearly_always_right(tilt, verdict):
    rng = np.random.default_rng(0)
    verdicts = [Ratios.of(*roll(rng, 400, tilt)).vertical_equity for _ in range(100)]
    assert verdicts.count(verdict) >= 97


def rising_market(rng, count):
    """Values that are right on the first day of 2024, after two years that rose by 10% each."""
    values, prices = roll(rng, count)
    days = rng.integers(1, 730, count)
    dates = pd.Timestamp("2024-01-01") - pd.to_timedelta(days, "D")
    return pd.DataFrame({"a": values, "p": prices / 1.1 ** (days / 365.25), "sold": dates})


def test_prices_are_adjusted_for_time_to_the_assessment_date():
    frame = rising_market(np.random.default_rng(0), 3000)
    frame.loc[0, "sold"] = None
    assert fitline.ratio_study("a", frame, target="p").overall.median > 1.08
    study = fitline.ratio_study("a", frame, target="p", date="2024-01-01")
    lower, upper = study.overall.intervals["median"]
    assert 0.96 < lower < 1 < upper < 1.04
    assert (study.date, study.counts.unvalued) == ("2024-01-01", 1)
    for day in ("NA", "2042-01-01"):
        with pytest.raises(FitlineError, match="within 2 years"):
            fitline.ratio_study("a", frame, target="p", date=day)
    with pytest.raises(FitlineError, match="needs a column of sale dates"):
        fitline.ratio_study("a", frame.drop(columns="sold"), target="p", date="2024-01-01")


def test_overrules_apply_to_a_study_of_assessed_values():
    frame = rising_market(np.random.default_rng(0), 100)
    frame.loc[:1, "p"] = 10
    study = fitline.ratio_study("a", frame, target="p", keep_rows=1, drop_rows="3-5")
    assert (study.overall.sales, study.counts.screened) == (96, {"nominal": 1, "dropped": 3})


def test_evaluate_screens_before_it_measures(sales):
    model, new = fitline.fit(sales[::2], formula=FORMULA), sales[1::2]
    gift = pd.concat([new, new[:1].assign(price=1)])
    result = fitline.evaluate(model, gift)
    assert result.scores.rmse == pytest.approx(fitline.evaluate(model, new).scores.rmse)
    assert "not a market sale" in str(result)
    assert fitline.evaluate(model, new.drop(columns="price"), new.price).account.rows_used == 300
    for overrule in ({"screen": False}, {"keep_rows": 301}):
        assert fitline.evaluate(model, gift, **overrule).account.rows_used == 301


def test_a_verdict_needs_the_whole_interval_outside_the_range():
    points = {"median": 1.11, "cod": 4.9, "prd": 0.97, "prb": 0.06, "vei": -11}
    exact = Ratios(50, **points, intervals={name: (v, v) for name, v in points.items()})
    wide = Ratios(50, **points, intervals={name: (v - 2, v + 2) for name, v in points.items()})
    assert (exact.outside, exact.undecided) == (list(RANGES), [])
    assert (wide.outside, wide.undecided) == ([], list(RANGES))


def test_the_prb_interval_is_that_of_a_robust_regression():
    values, prices = roll(np.random.default_rng(1), 80, -0.1)
    median = np.median(values / prices)
    frame = pd.DataFrame({"y": values / prices / median - 1, "x": (values / median + prices) / 2})
    peer = smf.ols("y ~ np.log2(x)", frame).fit(cov_type="HC3", use_t=True)
    assert Ratios.of(values, prices).intervals["prb"] == pytest.approx(peer.conf_int(0.1).iloc[1])


@pytest.mark.parametrize(("count", "size"), [(19, 0), (20, 10), (56, 14), (1000, 100)])
def test_the_vei_compares_halves_quarters_or_tenths(count, size):
    ratios = np.linspace(0.8, 1.2, count)  # rising with the price, so groups are runs of ratios
    prices = np.geomspace(1e5, 1e6, count)
    found = Ratios.of(ratios * prices, prices)
    if not size:
        assert found.vei is None
        return
    assert found.vei == pytest.approx(100 * (np.median(ratios[-size:]) - np.median(ratios[:size])))
    ends = ratios[:size], ratios[-size:]  # the standard error of a log-normal median
    errors = [1.2533 * np.median(end) * stats.sem(np.log(end)) for end in ends]
    margin = 164.49 * np.hypot(*errors)
    assert np.subtract(found.intervals["vei"], found.vei) == pytest.approx([-margin, margin], 1e-4)


@pytest.mark.parametrize("count", [5, 14, 17, 30])
def test_a_small_samples_median_interval_interpolates_the_binomial(count):
    ranks = np.arange(1.0, count + 1)
    cover = 1 - 2 * stats.binom.cdf(ranks - 1, count, 0.5)  # of the interval from each rank
    last = np.flatnonzero(cover >= 0.9)[-1]
    lower = ranks[last] + (cover[last] - 0.9) / (cover[last] - cover[last + 1])
    found = Ratios.of(ranks, np.ones(count)).intervals["median"]
    assert found == pytest.approx((lower, count + 1 - lower))


@pytest.mark.parametrize("count", [31, 400])
def test_the_medians_interval_is_two_ratios_that_hold_it_nine_times_in_ten(count):
    ranks = np.arange(1.0, count + 1)
    lower, upper = Ratios.of(ranks, np.ones(count)).intervals["median"]
    assert lower + upper == count + 1
    assert 0.9 <= 1 - 2 * stats.binom.cdf(lower - 1, count, 0.5) < 0.99


def test_assessed_values_are_studied_with_no_model(cli, sales, tmp_path):
    rng = np.random.default_rng(0)
    frame = sales.assign(assessed=(sales.price * rng.lognormal(0, 0.1, 600) / 4).round())
    frame.loc[:4, "price"], frame.loc[5, "assessed"] = 10, 0
    frame.loc[6, "assessed"] *= 10  # the assessor's own error, which no screening may hide
    frame.to_csv(tmp_path / "roll.csv", index=False)
    study = fitline.ratio_study(
        "assessed", frame, "district", target="price", assessment_level=0.25
    )
    assert figures(study.overall) == by_assesspy(4 * frame.assessed[6:], frame.price[6:])
    assert (study.counts.screened, study.counts.unvalued) == ({"nominal": 5}, 1)
    assert study.trimmed.sales == 593
    assert set(study.groups) == set(sales.district)
    words = ["--assessed", "assessed", "--target", "price", "--json"]
    printed = json.loads(cli("ratios", tmp_path / "roll.csv", *words).stdout)
    assert printed["median"] == pytest.approx(study.overall.median / 4)
    assert "median" in printed["outside"] and "2026" in printed["standard"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Name the column of sale prices"),
        ({"target": "area"}, "two different columns"),
        ({"target": "district"}, "does not hold amounts"),
        ({"target": "price", "latest": True}, "no use for latest="),
        ({"target": "price", "assessment_level": 25}, "such as 0.25"),
    ],
)
def test_a_study_with_no_model_refuses_what_it_cannot_do(sales, options, message):
    with pytest.raises(FitlineError, match=message):
        fitline.ratio_study("area", sales, **options)


def test_a_code_gives_groups_and_a_quantity_bands():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.integers(1, 41, 2000) for name in ("area", "age", "tract")})
    premium = rng.normal(0, 0.2, 41)[frame.area] + 0.0005 * (frame.age - 20) ** 2
    frame["value"] = 3e5 * np.exp(premium + rng.normal(0, 0.1, 2000))
    frame["price"] = frame.value * rng.lognormal(0, 0.1, 2000)
    studies = [fitline.ratio_study("value", frame, by, target="price") for by in frame.columns[:3]]
    assert [len(study.groups) for study in studies] == [40, 5, 40]


def test_old_sales_in_a_mixed_file_are_passed_over(sales, tmp_path):
    old, new = sales.iloc[::2], sales.iloc[1::2]
    fitline.fit(old, formula=FORMULA).save(tmp_path / "m.json")
    # Another order, format and precision, and other columns, must not make a sale look new.
    mixed = sales.sample(frac=1, random_state=0).iloc[:, :0:-1].astype({"latitude": "float32"})
    mixed.assign(district=mixed.district.str.upper()).to_parquet(tmp_path / "mixed.parquet")
    study = fitline.ratio_study(fitline.load(tmp_path / "m.json"), tmp_path / "mixed.parquet")
    assert (study.basis, study.counts.fitted) == ("new", 300)
    assert figures(study.overall)[:3] == pytest.approx(expected(old, new).expected[:3], rel=1e-4)


def test_a_test_split_is_used_and_grouped(sales):
    train, test = train_test_split(sales, test_size=0.25, random_state=0)
    model = fitline.fit(SALES, formula=FORMULA, test_size=0.25)
    study = fitline.ratio_study(model, SALES, by="condition")
    assert figures(study.overall) == expected(train, test)
    assert list(study.groups) == ["fair", "good", "poor", "renovated"]
    for name, group in test.groupby("condition"):
        assert figures(study.groups[name]) == expected(train, group)
    assert "poor" in study.warnings[0]
    assert "good" not in study.warnings[0]
    for by in ("price", "date", "area"):
        bands = fitline.ratio_study(model, SALES, by=by).groups
        assert [band.sales for band in bands.values()] == pytest.approx([30] * 5, abs=3)
        assert {band.prb is None for band in bands.values()} == {by == "price"}


def test_the_models_own_sales_are_cross_validated_with_repeats_on_one_side():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"home": [f"h{n}" for n in range(100)], "area": rng.uniform(50, 99, 100)})
    frame["price"] = 1000 * rng.lognormal(0, 0.2, 100).round(3)
    listed = pd.concat([frame] * 3)
    model = fitline.fit(listed, formula="price ~ C(home)")  # knows each fitted price by heart
    study = fitline.ratio_study(model, listed)
    assert (study.basis, study.overall.sales) == ("cross_validation", 300)
    assert study.overall.cod == pytest.approx(100 * 0.2 * np.sqrt(2 / np.pi), rel=0.25)
    assert "refit" in " ".join(study.describe())


def test_an_automatic_model_knows_its_own_sales(sales):
    frame = sales[:200].assign(constant_noise=np.arange(200) % 3)
    model = fitline.fit(frame, "price", auto=True)
    study = fitline.ratio_study(model, frame)
    assert (study.basis, study.counts.fitted) == ("cross_validation", 200)
    assert study.overall.cod > assesspy.cod(list(model.predict(frame)), list(frame.price))


def test_a_large_model_uses_only_sales_that_it_can_tell(sales, monkeypatch):
    monkeypatch.setattr("fitline.design.sketch.MAX_MARKS", 150)
    old, new = sales.iloc[::2], sales.iloc[1::2].assign(price=lambda frame: 10 * frame.price)
    mixed = pd.concat([old.assign(age_of_sale="old"), new.assign(age_of_sale="new")])
    study = fitline.ratio_study(fitline.fit(old, formula=FORMULA), mixed, by="age_of_sale")
    assert list(study.groups) == ["new"]
    assert study.overall.sales + study.counts.fitted + study.counts.untold == 600
    assert 110 < study.overall.sales < 190


def test_the_latest_sales_are_valued_from_the_earlier_ones(sales):
    model = fitline.fit(SALES, formula="price ~ area + date")
    dated = sales.assign(day=pd.to_datetime(sales.date).map(pd.Timestamp.toordinal))
    late = dated.day >= dated.day.iloc[480]
    peer = smf.ols("price ~ area + day", dated[~late]).fit()
    study = fitline.ratio_study(model, SALES, latest=True)
    assert figures(study.overall) == by_assesspy(peer.predict(dated[late]), dated.price[late])
    with pytest.raises(FitlineError, match="needs a date"):
        fitline.ratio_study(fitline.fit(SALES, formula=FORMULA), SALES, latest=True)


def test_rows_without_a_price_are_counted(sales):
    new = sales[300:].assign(price=lambda f: f.price.mask(f.index < 310).mask(f.index > 594, 0))
    study = fitline.ratio_study(fitline.fit(sales[:300], formula=FORMULA), new)
    assert (study.overall.sales, study.counts.unpriced) == (285, 15)


def test_evaluate_adds_the_study_for_prices_only(cli, houses, homes, tmp_path):
    fitline.fit(houses, "price").save(tmp_path / "m.json")
    done = cli("evaluate", tmp_path / "m.json", houses, "--by", "rooms")
    assert "IAAO" in done.stdout
    assert "flatter" in done.stdout
    assert "under 30" in done.stderr
    assert cli("evaluate", tmp_path / "m.json", houses, "--by", "town").returncode == 2
    homes.rename(columns={"price": "score"}).to_csv(tmp_path / "other.csv", index=False)
    fitline.fit(tmp_path / "other.csv", "score").save(tmp_path / "m.json")
    words = ["evaluate", tmp_path / "m.json", tmp_path / "other.csv", "--json"]
    assert json.loads(cli(*words).stdout)["ratio_study"] is None
    assert json.loads(cli(*words, "--ratios").stdout)["ratio_study"]["sales"] == 400


def test_a_gift_is_screened_out_unless_it_is_kept(sales):
    old, new = sales.iloc[::2], sales.iloc[1::2].query("80 < area < 120")
    gift = pd.concat([new, new[:1].assign(price=1)])
    model = fitline.fit(old, formula=FORMULA)
    study = fitline.ratio_study(model, gift)
    assert figures(study.overall) == expected(old, new)
    assert study.counts.screened == {"nominal": 1}
    for overrule in ({"screen": False}, {"keep_rows": [len(gift)]}):
        study = fitline.ratio_study(model, gift, **overrule)
        assert figures(study.overall) == expected(old, gift)
        assert figures(study.trimmed) == expected(old, new)
