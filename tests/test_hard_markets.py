"""Markets where the plain media model is wrong: a richer one is chosen, or a channel is held."""

import runpy
from functools import cache
from pathlib import Path

import holidays
import numpy as np
import polars as pl
import pytest

import fitline

markets = runpy.run_path(str(Path(__file__).resolve().parents[1] / "benchmarks" / "markets.py"))
Channel, market, planned = (markets[name] for name in ("Channel", "market", "planned"))
SEEDS = range(4)


@cache
def fitted(kind, seed):
    simulated = markets[kind](np.random.default_rng(seed))
    channels = list(simulated.channels)
    return simulated, fitline.fit(simulated.table, "revenue", channels=channels, **simulated.known)


def channel(model, name):
    return next(found for found in model.media.channels if found.name == name)


def true_gain(simulated, plan):
    return sum(
        (truth.kept_up(plan.channels[name].spend) - truth.kept_up(plan.channels[name].historical))
        for name, truth in simulated.channels.items()
    )[0]


def test_a_plain_market_gets_no_caution_and_hardly_an_extension():
    found = [c for seed in SEEDS for c in fitted("planned_market", seed)[1].media.channels]
    assert not any(c.cautions for c in found)
    assert sum(bool(c.window or c.drift) for c in found) <= 1


@pytest.mark.parametrize("kind", ["s_curves", "flighted"])
def test_a_steep_curve_or_channels_that_ran_together_get_no_caution(kind):
    assert not any(c.cautions for seed in SEEDS for c in fitted(kind, seed)[1].media.channels)


def test_chains_disagree_on_which_of_two_twin_channels_works_slowly():
    rng = np.random.default_rng(0)
    spend = rng.gamma(3, 5000, 156)
    channels = {
        "tv": Channel(spend, 2),
        "radio": Channel(spend * rng.lognormal(0, 0.002, 156), 5, 0.8),
        "mail": Channel(rng.gamma(3, 2000, 156), 2),
    }
    table = market(80_000 + rng.normal(0, 1000, 156), channels).table
    found = fitline.fit(table, "revenue", channels=list(channels)).media.channels
    assert [c.cautions for c in found] == [("unsettled",), ("unsettled",), ()]


@pytest.mark.parametrize(("kind", "sign"), [("late_peak", 1), ("monthly_invoices", -1)])
def test_spend_may_work_later_or_earlier_than_its_date(kind, sign):
    models = [fitted(kind, seed)[1] for seed in SEEDS]
    found = [channel(model, "tv") for model in models]
    assert all(np.sign(sum(tv.window)) == sign for tv in found)
    assert np.median([tv.roi for tv in found]) == pytest.approx(4, rel=0.25)
    assert "Spend on tv" in str(models[0].summary())


def test_a_year_s_return_is_that_of_a_channel_that_wears_out():
    video = Channel(
        np.random.default_rng(1).gamma(3, 5000, 156), 3, strengths=np.geomspace(1, 0.25, 156)
    )
    table = markets["planned_market"](np.random.default_rng(0), video=video).table
    model = fitline.fit(table, "revenue", channels=["tv", "video", "mail"])
    for year, weeks in (("2021", slice(52)), ("2023", slice(104, None))):
        found = fitline.returns(model, table, start=year, end=year).channels["video"].roi.value
        true = video.effect[0, weeks].sum() / video.spend[0, weeks].sum()
        assert found == pytest.approx(true, rel=0.3)


def test_effects_may_multiply_a_growing_base_and_survive_saving(tmp_path):
    fits = [fitted("growing_brand", seed) for seed in SEEDS]
    assert sum(model.media.multiplied for _, model in fits) >= 3
    simulated, model = next(fit for fit in fits if fit[1].media.multiplied)
    model.save(tmp_path / "model.json")
    loaded = fitline.load(tmp_path / "model.json")
    np.testing.assert_allclose(loaded.predict(simulated.table), model.predict(simulated.table))


def test_the_dip_after_a_promotion_is_found():
    simulated, model = fitted("promotions", 0)
    none = simulated.table.with_columns(promotion=0.0)
    one = none.with_columns(promotion=1.0 * (pl.int_range(156) == 100))
    lift = model.predict(one) - model.predict(none)
    assert lift[100:102] == pytest.approx([40_000, -20_000], rel=0.3)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_channel_that_follows_demand_is_held_and_the_test_is_named(seed):
    model = fitted("following_demand", seed)[1]
    assert "follows_demand" in channel(model, "retargeting").cautions
    assert any("retargeting" in warning and "lift" in warning for warning in model.warnings)
    share = fitline.plan(model, budget="100%").channels["retargeting"]
    assert share.spend == pytest.approx(share.historical)


def test_spend_that_sales_set_is_caught_by_its_timing():
    rng = np.random.default_rng(0)
    table = markets["planned_market"](rng).table
    table = table.with_columns(bonus=pl.col("revenue").shift(1).backward_fill() / 50)
    model = fitline.fit(table, "revenue", channels=["tv", "video", "mail", "bonus"])
    assert "timing" in channel(model, "bonus").cautions


@pytest.mark.parametrize("seed", SEEDS)
def test_a_holdout_overrules_the_data_for_the_marginal_return_too(seed):
    simulated, model = fitted("following_tested", seed)
    (test,) = channel(model, "channel4").comparisons
    assert test.conflicts
    assert test.data_alone[0] > 3
    assert any("channel4" in warning for warning in model.warnings)
    found = fitline.returns(model, simulated.table).channels["channel4"]
    assert found.marginal_return.value < 1.5  # the truth is 0.4
    assert true_gain(simulated, fitline.plan(model, budget="100%")) > 0


def test_a_weekend_s_demand_is_not_credited_to_search_that_pauses_then():
    rng = np.random.default_rng(0)
    weekend = np.arange(420) % 7 >= 5
    channels = {
        "search": Channel(planned(rng, 200, 420) * ~weekend, 1),
        "social": Channel(planned(rng, 200, 420), 2, 0.5),
    }
    table = market(3000 - 1000 * weekend + rng.normal(0, 250, 420), channels, step=1).table
    search = channel(fitline.fit(table, "revenue", channels=list(channels)), "search")
    assert search.roi < 2  # it is 6 if search gets the credit


@pytest.mark.parametrize("country", ["US", "it-Andria"])
def test_easter_is_a_holiday_and_a_subdivision_may_be_in_any_case(country):
    simulated = markets["planned_market"](np.random.default_rng(0))
    sundays = holidays.country_holidays("IT", years=range(2021, 2024), language="en_US")
    mondays = [day.toordinal() - 6 for day in sundays.get_named("Easter Sunday")]
    easter = np.isin([day.toordinal() for day in simulated.table["date"]], mondays)
    table = simulated.table.with_columns(pl.col("revenue") + 60_000 * easter)
    model = fitline.fit(table, "revenue", channels=list(simulated.channels), holidays=country)
    errors = table["revenue"].to_numpy() - model.predict(table)
    assert easter.sum() == 3
    assert np.abs(errors[easter]).max() < 20_000
    assert fitline.returns(model, table).base_parts["holidays"].value > 120_000
