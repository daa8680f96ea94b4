"""Media models on simulated markets with known returns, and on tables as people keep them."""

import runpy
from datetime import date, timedelta
from pathlib import Path

import holidays
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline
from fitline import FitlineError

markets = runpy.run_path(str(Path(__file__).resolve().parents[1] / "benchmarks" / "markets.py"))
Channel, market, season = (markets[name] for name in ("Channel", "market", "season"))


def simple(seed=0, weeks=104, base=0.0, **others):
    rng = np.random.default_rng(seed)
    channels = {
        "tv": Channel(rng.gamma(3, 2500, weeks), 3, 0.5),
        "search": Channel(rng.gamma(4, 1200, weeks), 1.5),
    }
    return market(80_000 + base + rng.normal(0, 1500, weeks), channels, **others).table


def fitted(table, **options):
    return fitline.fit(table, "revenue", **{"channels": ["tv", "search"]} | options)


def rois(model):
    return {channel.name: channel.roi for channel in model.media.channels}


def assert_true_returns(model, tolerance=0.2):
    assert rois(model) == pytest.approx({"tv": 3, "search": 1.5}, rel=tolerance)


@pytest.mark.parametrize(
    "name", ["drifting", "s_curves", "flighted", "many_controls", "shopping_days", "unlike_regions"]
)
def test_returns_are_recovered(name):
    simulated = markets[name](np.random.default_rng(1))
    model = fitted(simulated.table, channels=list(simulated.channels))
    for found, truth in zip(model.media.channels, simulated.channels.values(), strict=True):
        low, high = found.roi_range
        assert abs(found.roi - truth.roi) < 0.75 * (high - low)
    tv, truth = model.media.channels[0], simulated.channels["tv"]
    assert tv.roi == pytest.approx(truth.roi, rel=0.25)
    assert model.media.backtest.passed
    if name == "s_curves":
        assert tv.shape == "s_shaped"


def test_straight_returns_are_not_inflated_and_their_intervals_cover():
    found = [c for seed in range(10) for c in fitted(simple(seed)).media.channels]
    truth = np.tile([3, 1.5], 10)
    assert np.mean([c.roi for c in found] / truth) == pytest.approx(1, abs=0.05)
    assert (
        sum(c.roi_range[0] <= t <= c.roi_range[1] for c, t in zip(found, truth, strict=True)) >= 17
    )


def test_a_channel_that_cannot_be_measured_is_vague_until_the_user_knows_better():
    table = simple(radio=500 + np.random.default_rng(1).normal(0, 5, 104))
    channels = ["tv", "search", "radio"]
    model = fitted(table, channels=channels)
    radio = model.media.channels[2]
    assert radio.roi_range[0] == 0 < radio.roi and radio.roi_range[1] > 4
    assert "says little about the return on radio" in model.warnings[0]
    radio = fitted(table, channels=channels, roi={"radio": (4, 6)}).media.channels[2]
    assert radio.roi_range == pytest.approx((4, 6), abs=0.3)
    # Switching it off lost 3,500 a week, give or take 100.
    radio = fitted(table, channels=channels, lift={"radio": (-500, -3500, 100)}).media.channels[2]
    assert radio.roi_range == pytest.approx((7 - 0.39, 7 + 0.39), abs=0.15)


def test_a_channel_in_another_unit_does_not_shrink_the_others():
    model = fitted(simple().with_columns(pl.col("tv") * 1000))
    assert rois(model) == pytest.approx({"tv": 0.003, "search": 1.5}, rel=0.2)


def test_a_plan_s_months_are_those_of_the_calendar():
    months = pl.date_range(date(2021, 1, 1), date(2023, 12, 1), "1mo", eager=True)
    for dates, span in (
        (months, "01-01 to 2024-03-01"),
        (months.dt.month_end(), "01-31 to 2024-03-31"),
    ):
        plan = fitline.plan(fitted(simple(weeks=36).with_columns(date=dates)), 36_000, periods=3)
        assert f"2024-{span}" in " ".join(plan.remarks)


def test_columns_that_spend_moves_are_no_controls():
    rng, table = np.random.default_rng(2), simple()
    tv, search, revenue = (table[name].to_numpy() for name in ("tv", "search", "revenue"))
    price = np.where(rng.random(104) < 0.3, 9.89, 9.99)
    others = {
        "x7": search * rng.lognormal(0, 0.1, 104),
        "tv_grps": tv * rng.lognormal(0, 0.7, 104),
        "orders": revenue / rng.normal(50, 1, 104),
        "total": tv + search,
        "gross": 0.4 * revenue - tv - search,
        "ratio": (revenue / (tv + search)).round(3),
        "price": price,
        "year": table["date"].dt.year(),
    }
    model = fitted(table.with_columns(**others))
    assert model.media.reading.exposures == {"x7": "search", "tv_grps": "tv"}
    assert {column.name for column in model.left_out} == {"orders", "total", "gross", "ratio"}
    assert {c.name: c.related for c in model.left_out}["total"] == ("tv", "search")
    assert model.schema.named("feature") == ["price", "year"]
    assert (model.schema["date"].role, model.schema["x7"].role) == ("time", "exposure")
    assert_true_returns(model)


def test_what_the_user_declares_stands():
    rng, table = np.random.default_rng(2), simple()
    table = table.with_columns(
        buzz=rng.normal(size=104), clicks=table["search"] * rng.uniform(1, 2, 104)
    )
    model = fitted(table, exposure={"buzz": "tv"}, include=["clicks"])
    assert model.schema.named("feature") == ["clicks"] and model.schema["buzz"].related == ("tv",)
    assert any("clicks moves with search" in warning for warning in model.warnings)


@pytest.mark.parametrize("following", ["steeply", "in proportion"])
def test_a_demand_that_spend_follows_stays_a_control(following):
    rng = np.random.default_rng(3)
    demand = rng.normal(100, 10, 104)
    search = 200 * demand - 14_000 + rng.normal(0, 900, 104)
    if following == "in proportion":
        search = 100 * demand * rng.lognormal(0, 0.1, 104)
    channels = {"tv": Channel(rng.gamma(3, 2500, 104), 3), "search": Channel(search, 1.5)}
    model = fitted(market(800 * demand + rng.normal(0, 1000, 104), channels, z=demand).table)
    assert model.schema["z"].role == "feature"
    assert_true_returns(model)


def test_visits_that_two_channels_bring_are_no_control_under_any_name():
    rng = np.random.default_rng(3)
    tv, search = rng.gamma(4, 1500, (2, 104))
    visits = 40_000 + 0.75 * tv + 0.375 * search + rng.normal(0, 500, 104)
    revenue = 4 * visits + rng.normal(0, 3000, 104)
    assert_true_returns(fitted({"tv": tv, "search": search, "z": visits, "revenue": revenue}))


@pytest.mark.parametrize("cause", ["paydays", "new stores"])
def test_what_lifts_both_demand_and_search_is_not_credited_to_search(cause):
    rng, days = (
        np.random.default_rng(7),
        pl.Series(markets["START"] + markets["DAY"] * np.arange(400)),
    )
    lifted = (
        days.dt.day().is_in([1, 2, 15]).to_numpy() if cause == "paydays" else np.arange(400) > 230
    )
    channels = {
        "tv": Channel(rng.gamma(3, 300, 400), 3),
        "search": Channel(rng.gamma(6, 150, 400) * (1 + lifted), 1.5),
    }
    assert_true_returns(
        fitted(market(20_000 + 6000 * lifted + rng.normal(0, 500, 400), channels, step=1).table)
    )


@pytest.mark.parametrize("form", ["year and week", "year and month", "t", "Week 1"])
def test_time_may_be_told_without_a_date(form):
    table = simple(base=9000 * season(104))
    if form == "year and month":
        table = table.with_columns(date=pl.date_range(date(2015, 3, 1), date(2023, 10, 1), "1mo"))
    dated, day = fitted(table), pl.col("date").dt
    columns = {
        "year and week": {"Year": day.iso_year(), "Week": day.week()},
        "year and month": {"年": day.year(), "月": day.month()},
        "t": {"t": pl.int_range(104)},
        "Week 1": {"week": pl.format("Week {}", pl.int_range(104))},
    }[form]
    is_counted = form in ("t", "Week 1")
    table = table.with_columns(**columns).drop("date")
    model = fitted(table)
    assert rois(model) == pytest.approx(rois(dated), rel=0.1 if is_counted else 1e-6)
    assert not model.schema.named("feature")
    found = fitline.returns(model, table)
    assert found.channels["tv"].roi.value == pytest.approx(rois(model)["tv"], rel=1e-3)
    assert found.end == {"year and week": "2022-12-26", "year and month": "2023-10-01"}.get(
        form, "103"
    )


def test_a_table_without_time_says_what_it_lacks():
    assert "so there is no carry-over" in str(fitted(simple().drop("date")))


def test_weeks_without_a_row_are_not_taken_to_have_had_no_spend():
    table = simple(weeks=156)
    model = fitted(table.filter(~pl.int_range(156).is_in(range(5, 150, 6))))
    assert_true_returns(model, 0.1)
    assert "Periods without a row: 25." in str(model) and not model.warnings


@pytest.mark.parametrize("name", ["search_volume", "search_x"])
def test_a_demand_that_shares_a_channel_s_name_stays_a_control(name):
    rng = np.random.default_rng(3)
    demand = rng.lognormal(0, 0.3, 104)
    channels = {
        "tv": Channel(rng.gamma(3, 2500, 104), 3),
        "search": Channel(6000 * demand * rng.lognormal(0, 0.15, 104), 1.5),
    }
    base = 40_000 * (1 + demand) + rng.normal(0, 1000, 104)
    assert_true_returns(fitted(market(base, channels, **{name: demand}).table))


def test_campaigns_that_repeat_the_week_s_revenue_are_no_regions():
    table, spend = simple(), pl.col("tv", "search")
    parts = [table.with_columns(spend * s, campaign=pl.lit(f"c{s}")) for s in (0.25, 0.75)]
    assert rois(fitted(pl.concat(parts))) == pytest.approx(rois(fitted(table)), rel=1e-6)


def test_a_peak_that_moves_from_year_to_year_is_not_credited_to_search():
    model = fitted(markets["moving_holiday"](np.random.default_rng([0, 4])).table)
    assert rois(model) == pytest.approx({"tv": 3, "search": 1}, rel=0.25)
    assert "2022-01-24" in model.media.outliers


def test_a_lunar_holiday_needs_the_calendar():
    days = holidays.country_holidays("CN", years=range(2021, 2026), language="en_US")
    autumn = np.array(days.get_named("Mid-Autumn"), "datetime64[D]")
    starts = markets["START"] + 7 * markets["DAY"] * np.arange(208)
    peak = np.isin(np.arange(208), starts.searchsorted(autumn[autumn < starts[-1]], "right") - 1)
    model = fitted(simple(weeks=208, base=30_000 * peak), holidays="CN")
    weeks = {"date": ["2025-09-22", "2025-10-06"], "tv": [0, 0], "search": [0, 0]}
    ordinary, festive = model.predict(weeks)  # the festival of 2025 is on 6 October
    assert festive - ordinary == pytest.approx(30_000, rel=0.2)


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(4)
    sizes, shape = np.array([[0.1], [1], [5]]), (3, 80)
    channels = {
        "tv": Channel(sizes * rng.gamma(3, 2500, shape), 3, 0.6),
        "search": Channel(sizes * rng.gamma(4, 1200, shape), 1.5),
    }
    table = market(sizes * rng.normal(80_000, 1500, shape), channels, people=sizes * 1e5).table
    return table, fitted(table)


def test_regions_have_their_own_carryover_size_and_intervals(panel, tmp_path):
    table, model = panel
    assert_true_returns(model, 0.1)
    assert model.media.channels[0].decay == pytest.approx(0.6, abs=0.05)
    assert [(column.name, column.reason) for column in model.left_out] == [("people", "regional")]
    model.save(tmp_path / "m.json")
    found = fitline.load(tmp_path / "m.json").predict_interval(table)
    np.testing.assert_allclose(found.prediction, model.predict(table))
    widths = (found.upper - found.lower).reshape(3, 80).mean(axis=1)
    np.testing.assert_allclose(widths, 2 * 1.96 * 1500 * np.array([0.1, 1, 5]), rtol=0.3)

    def next_weeks(burst):
        dates = [str(table["date"].max() + timedelta(7 * n)) for n in (1, 1, 2, 2)]
        rows = {
            "date": dates,
            "region": ["R0", "R1"] * 2,
            "tv": [0, burst, 0, 0],
            "search": [0] * 4,
        }
        return model.predict(rows)

    np.testing.assert_allclose(next_weeks(10_000) - next_weeks(0), [0, 12_000, 0, 7200], rtol=0.15)


def test_regions_may_be_numbered_under_any_name(panel):
    table, model = panel
    numbered = table.with_columns(outlet=pl.col("region").str.slice(1).cast(int)).drop("region")
    assert rois(fitted(numbered)) == pytest.approx(rois(model), rel=1e-6)


def test_returns_on_all_the_rows_are_the_summary_s():
    simulated = markets["unlike_regions"](np.random.default_rng(0))
    model = fitted(simulated.table)
    found = fitline.returns(model, simulated.table).channels
    for channel in model.media.channels:
        roi = found[channel.name].roi
        assert (roi.lower, roi.upper) == pytest.approx(channel.roi_range, rel=0.003)


def test_a_date_and_a_region_that_are_named_as_features_keep_their_roles(panel):
    table, model = panel
    assert rois(fitted(table, features=["date", "region"])) == rois(model)


def test_order_numbered_regions_and_split_rows_change_nothing(panel):
    table, model = panel
    amounts = pl.col("tv", "search", "revenue")
    parts = [table.with_columns(amounts * share) for share in (0.25, 0.75)]
    split = pl.concat(parts).with_columns(pl.col("region").str.slice(1).cast(int))
    again = fitted(split := split.sample(fraction=1, shuffle=True, seed=0))
    assert rois(again) == pytest.approx(rois(model), rel=1e-6)
    assert "were added up, leaving 240 fewer" in str(again) and again.account.rows_used == 480
    assert fitline.returns(again, split).actual == pytest.approx(table["revenue"].sum())


@pytest.mark.parametrize("first_day", [0, -6])
def test_daily_spend_in_long_form_joins_weekly_revenue(first_day):
    table = simple()
    long = table.unpivot(
        ["tv", "search"], index="date", variable_name="Platform", value_name="Cost"
    )
    days = [
        long.with_columns(pl.col("date") + timedelta(first_day + day), pl.col("Cost") / 7)
        for day in range(7)
    ]
    spend = pl.concat(days).with_columns(Clicks=pl.col("Cost") * 3)
    model = fitted(table.select("date", "revenue"), spend=spend)
    assert rois(model) == pytest.approx(rois(fitted(table)), rel=1e-6)
    assert model.media.reading.ending == bool(first_day)
    found = fitline.returns(model, table.select("date", "revenue"))
    assert found.channels["tv"].spend == pytest.approx(table["tv"].sum())


@pytest.mark.parametrize("form", ["wide", "one channel apart"])
def test_a_table_of_spend_may_be_wide_or_hold_only_some_channels(form):
    table = simple()
    own, spend = table.select("date", "revenue"), table.drop("revenue")
    if form == "one channel apart":
        own, spend = table.drop("search"), table.unpivot("search", index="date")
    model = fitted(own, spend=spend, channels=None if form == "wide" else ["tv", "search"])
    assert rois(model) == pytest.approx(rois(fitted(table)), rel=1e-6)
    for again in (None, spend):
        found = fitline.returns(model, own, spend=again).channels
        assert found["search"].spend == pytest.approx(table["search"].sum())


def test_spend_that_is_coarser_than_the_target_is_refused(panel):
    table = simple()
    with pytest.raises(FitlineError, match="are 4 of the target's periods apart"):
        fitted(table.select("date", "revenue"), spend=table[::4].drop("revenue"))
    with pytest.raises(FitlineError, match="add the regions up with exclude="):
        fitted(panel[0].drop("tv", "search"), spend=table.drop("revenue"))


def test_national_spend_that_each_region_repeats_is_pointed_out(panel):
    table, model = panel
    repeated = fitted(table.with_columns(pl.col("tv").sum().over("date")))
    assert any("tv is the same in every region" in line for line in repeated.warnings)
    assert not model.warnings


def test_revenue_that_a_long_table_repeats_counts_once():
    table = simple()
    model = fitted(table.unpivot(["tv", "search"], index=["date", "revenue"]))
    assert rois(model) == pytest.approx(rois(fitted(table)), rel=1e-6)


def test_weeks_before_the_spend_began_to_be_exported_are_left_out():
    table = simple()
    spend = table[20:].unpivot(["tv", "search"], index="date")
    model = fitline.fit(table.select("date", "revenue"), "revenue", spend=spend)
    assert model.account.rows_used == 84 and "before or after all the dates of spend" in str(model)


def test_blank_spend_is_none_and_a_gap_in_a_control_is_filled():
    rng = np.random.default_rng(5)
    price = rng.uniform(8, 12, 104)
    channels = {
        "tv": Channel(20_000 * markets["flights"](rng, 104), 3),
        "search": Channel(rng.gamma(4, 1200, 104), 1.5),
    }
    table = market(120_000 - 2000 * price + rng.normal(0, 1000, 104), channels, price=price).table
    blank = table.with_columns(
        pl.col("tv").replace(0, None), price=np.where(rng.random(104) < 0.1, np.nan, price)
    )
    model = fitted(blank)
    assert_true_returns(model)
    assert model.media.reading.blank == {"tv": blank["tv"].null_count()}
    np.testing.assert_allclose(model.predict(blank), model.predict(blank.with_columns(table["tv"])))


def test_without_dates_channels_may_help_each_other():
    rng = np.random.default_rng(6)
    tv, radio, web = rng.uniform(0, 100, (3, 200))
    sales = 50 + 4 * tv**0.5 + tv * radio / 100 + rng.normal(0, 2, 200)
    table = {"tv": tv, "radio": radio, "web ads": web, "revenue": sales}
    model = fitted(table, channels=["tv", "radio", "web ads"], test_size=0.2)
    assert model.media.pairs == (("tv", "radio"),) and model.validation.test.rmse < 3
    found = fitline.returns(model, table).channels["radio"]
    assert found.contribution.value == pytest.approx(tv @ radio / 100, rel=0.1)
    assert found.roi.value == pytest.approx(rois(model)["radio"], rel=0.01)


def test_held_out_weeks_lend_no_sales():
    table = simple(weeks=130)
    spoiled = table.with_columns(pl.col("revenue") * np.where(np.arange(130) < 104, 1, 3))
    first, second = (fitted(rows, test_latest=True) for rows in (table, spoiled))
    np.testing.assert_array_equal(first.coef, second.coef)
    assert first.validation.test.rows == 26 and first.validation.test.rmse < 2200


@settings(max_examples=12)
@given(
    seed=st.integers(0, 10_000),
    periods=st.integers(2, 40),
    step=st.sampled_from([1, 7, 30]),
    noise=st.sampled_from([0, 1, 1e4]),
)
def test_any_small_market_gives_a_model_or_a_message(seed, periods, step, noise):
    rng = np.random.default_rng(seed)
    tv, search = rng.integers(0, 3, (2, periods)) * rng.choice([1, 1e6], (2, 1))
    dates = [date(2024, 1, 1) + timedelta(step * int(n)) for n in rng.integers(0, 60, periods)]
    table = {"date": dates, "tv": tv, "search": search, "kind": rng.choice(["a", "b"], periods)}
    table["revenue"] = rng.choice([-5, 0, 100]) + 2 * tv + rng.normal(0, noise, periods)
    try:
        model = fitted(table)
    except FitlineError as error:
        assert "need at least" in str(error) or "Nothing was spent" in str(error) or periods < 4
    else:
        planner = fitline.Planner(model)
        assert np.isfinite(planner.best(planner.usual_budget).gain.lower)
        assert np.isfinite(fitline.returns(model, table).base.lower)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.with_columns(tv=0), {}, "Nothing was spent on 'tv'"),
        (lambda t: t[:7], {}, "at least 11 rows"),
        (lambda t: t.with_columns(pl.col("date").shift()), {}, "row 1 has no 'date'"),
        (
            lambda t: t.with_columns(t["tv"].cast(str).scatter(4, "oops")),
            {},
            "'tv' has no usable amount in data row 5",
        ),
        (None, {"holidays": "Atlantis"}, "no calendar of holidays for 'Atlantis'"),
        (None, {"roi": {"tv": (3, 1)}}, "least return on tv"),
        (None, {"roi": {"tvv": (1, 3)}}, "Did you mean 'tv'"),
        (None, {"lift": {"tv": (10, 20)}}, "three numbers for tv"),
        (None, {"weights": "tv"}, "'tv' is not a column of spend"),
        (None, {"method": "ridge"}, "cannot be used together"),
        (None, {"channels": None, "holidays": "US"}, "is for a media model"),
        (
            None,
            {
                "spend": {"date": ["2021-01-04"], "what": ["tv"], "a": [1], "b": [2]},
                "channels": ["tv"],
            },
            "is the amount",
        ),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(FitlineError, match=message):
        fitted(change(simple()) if change else simple(), **options)


def test_the_parts_of_the_target_are_no_controls_unless_named():
    online = pl.col("revenue") * pl.Series(np.random.default_rng(1).normal(0.3, 0.03, 104))
    table = simple().with_columns(web=online, shops=pl.col("revenue") - online)
    assert_true_returns(model := fitted(table))
    assert {column.name for column in model.left_out} == {"web", "shops"}
    assert {"web", "shops"} <= fitted(table, include=["web", "shops"]).features.keys()
