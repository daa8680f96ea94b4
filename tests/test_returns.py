"""What a marketer asks of a fitted model: returns, plans over periods and regions, the report."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import fitline
from fitline import FitlineError, plots

markets = runpy.run_path(str(Path(__file__).resolve().parents[1] / "benchmarks" / "markets.py"))
Channel, market = markets["Channel"], markets["market"]


@pytest.fixture(scope="module")
def known():
    rng = np.random.default_rng(0)
    channels = {
        "tv": Channel(rng.gamma(2, 4000, 156), 3, 0.5, half=1),
        "search": Channel(rng.gamma(2, 2500, 156), 1.5),
    }
    base = 80_000 + 10_000 * markets["season"]()
    simulated = market(base + rng.normal(0, 300, 156), channels)
    return simulated, fitline.fit(simulated.table, "revenue", channels=list(channels)), base


@pytest.fixture(scope="module")
def roots():
    """Sales are exactly 100 + 4√tv + 3√web, and the mean spend is about 50 on each."""
    tv, web = np.random.default_rng(0).uniform(1, 100, (2, 200))
    table = {"tv": tv, "web": web, "sales": 100 + 4 * tv**0.5 + 3 * web**0.5}
    return fitline.fit(table, formula="sales ~ sqrt(tv) + sqrt(web)")


def test_a_span_has_its_true_contributions_and_they_add_up(known):
    simulated, model, base = known
    found = fitline.returns(model, simulated.table, start="2022-01-03", end="2022-06-27")
    weeks, tv = slice(52, 78), simulated.channels["tv"]
    assert (found.periods, found.start, found.end) == (26, "2022-01-03", "2022-06-27")
    assert found.channels["tv"].spend == pytest.approx(tv.spend[0, weeks].sum())
    assert found.channels["tv"].contribution.value == pytest.approx(tv.effect[0, weeks].sum(), 0.08)
    assert found.base.value == pytest.approx(base[weeks].sum(), rel=0.02)
    parts = found.base.value + sum(c.contribution.value for c in found.channels.values())
    assert parts == pytest.approx(model.predict(simulated.table)[weeks].sum())
    assert found.actual == pytest.approx(simulated.table["revenue"][weeks].sum())


@pytest.mark.parametrize(
    ("span", "first", "last"),
    [("2022", "01-03", "12-26"), ("2022Q2", "04-04", "06-27"), ("2022-02", "02-07", "02-28")],
)
def test_a_year_a_quarter_or_a_month_counts_whole(known, span, first, last):
    found = fitline.returns(known[1], known[0].table, start=span, end=span)
    assert (found.start, found.end) == (f"2022-{first}", f"2022-{last}")


def test_returns_and_plans_export_as_other_tables_do(known):
    found, plan = fitline.returns(known[1], known[0].table), fitline.plan(known[1], "100%")
    assert found.to_pandas().loc["tv", "roi_upper"] == found.channels["tv"].roi.upper
    assert dict(plan.to_polars().select("name", "spend").rows()) == plan.spend
    assert "| Best split |" in plan.to_markdown() and plan.to_dict()["notes"][0] in plan.to_html()


def test_a_budget_and_a_goal_may_be_relative(known):
    usual = sum(known[0].table.select("tv", "search").mean().row(0))
    assert fitline.plan(known[1], "+10%").budget == pytest.approx(1.1 * usual)
    plan = fitline.plan(known[1], goal="+2%")
    assert plan.prediction.value == pytest.approx(1.02 * plan.current_prediction.value)


def test_a_channel_that_has_stopped_stays_off_and_the_plan_says_why(known):
    table = known[0].table.with_columns(pl.col("search") * (pl.int_range(156) < 80))
    table = table.rename({"tv": "tv_impressions"})
    model = fitline.fit(table, "revenue", channels=["tv_impressions", "search"])
    plan = fitline.plan(model, "+5%")
    assert plan.gain.value == 0 and "keeps search at no spend" in plan.text()
    assert "tv_impressions is not money" in plan.warnings[0]


def test_the_marginal_return_is_the_slope_of_the_true_curve(known):
    simulated, model, _base = known
    tv = simulated.channels["tv"]
    more = Channel(1.01 * tv.spend, 1, tv.decay, half=tv.half / 1.01)
    truth = (more.effect.sum() * tv.scale / more.scale - tv.effect.sum()) / (0.01 * tv.spend.sum())
    found = fitline.returns(model, simulated.table).channels["tv"].marginal_return
    assert found.value == pytest.approx(truth, rel=0.05) and found.upper < 0.6 * tv.roi


def test_a_week_whose_effect_carries_over_is_pointed_out(known):
    simulated, model, _base = known
    day = str(simulated.table["date"][int(simulated.table["tv"].arg_max())])
    assert (
        "effect of tv carries over"
        in fitline.returns(model, simulated.table, start=day, end=day).warnings[0]
    )


def test_a_plain_model_returns_its_slopes_with_their_intervals(known):
    table = known[0].table.drop("date")
    found = fitline.returns(fitline.fit(table, "revenue"), table, level=0.9)
    peer = sm.OLS(
        table["revenue"].to_numpy(), sm.add_constant(table["tv", "search"].to_numpy())
    ).fit()
    for index, roi in enumerate((c.roi for c in found.channels.values()), 1):
        expected = [peer.params[index], *peer.conf_int(0.1)[index]]
        np.testing.assert_allclose([roi.value, roi.lower, roi.upper], expected)


def test_a_released_channel_model_has_returns():
    model = fitline.load(Path(__file__).with_name("models") / "format-1-channels.json")
    table = pl.read_csv(fitline.examples_folder() / "weekly_simulated.csv")
    lost = model.predict(table) - model.predict(table.with_columns(tv=0))
    found = fitline.returns(model, table, start="2023-01-02").channels["tv"]
    assert found.contribution.value == pytest.approx(lost[52:].sum())


def test_a_plan_stays_in_its_band_and_limits_may_be_relative(known):
    simulated, model, _base = known
    usual = simulated.table.select("tv", "search").mean().row(0)
    for options, share in (
        ({}, 0.5),
        ({"band": "20%"}, 0.8),
        ({"limits": {"tv": ("-10%", None)}}, 0.9),
    ):
        plan = fitline.plan(model, sum(usual), **options)
        assert plan.channels["tv"].low == pytest.approx(share * usual[0])
    plan = fitline.plan(model, 2 * sum(usual))
    assert plan.channels["tv"].low == pytest.approx(usual[0]) and "far from current" in plan.text()


def test_a_quarter_is_thirteen_weeks_in_their_own_season(known):
    simulated, model, _base = known
    week, quarter = fitline.plan(model, 13_000), fitline.plan(model, 13 * 13_000, periods=13)
    assert quarter.spend == pytest.approx({name: 13 * x for name, x in week.spend.items()}, 1e-4)
    added = sum(c.kept_up(week.spend[name])[0] for name, c in simulated.channels.items())
    base = 80_000 + 10_000 * markets["season"](169)[156:]
    assert quarter.prediction.value == pytest.approx(np.sum(base + added), rel=0.01)
    assert "2024-01-01 to 2024-03-25" in " ".join(quarter.remarks)


def test_a_goal_and_a_margin_have_their_closed_forms(roots):
    # The best split of a budget B gives 100 + 5√B, whose slope is 2.5 / √B.
    assert fitline.plan(roots, goal=150).budget == pytest.approx(100, rel=1e-4)
    assert fitline.plan(roots, margin=4).budget == pytest.approx(100, rel=1e-3)
    assert "would still pay" in fitline.plan(roots, margin=40).warnings[-1]
    with pytest.raises(FitlineError, match="short of 500"):
        fitline.plan(roots, goal=500)


def test_money_goes_to_the_region_where_it_works():
    rng, shape = np.random.default_rng(1), (3, 60)
    channels = {"tv": Channel(rng.gamma(3, 2500, shape), 2, strengths=np.array([[1], [2], [3]]))}
    table = market(rng.normal(80_000, 1000, shape), channels).table
    model, usual = fitline.fit(table, "revenue", channels="tv"), channels["tv"].spend.mean(axis=1)
    plan = fitline.plan(model, usual.sum(), by_region=True)
    spend = [region["tv"].spend for region in plan.regions.values()]
    assert sum(spend) == pytest.approx(usual.sum()) and plan.sure
    assert [spend[0], spend[2]] == pytest.approx([0.5 * usual[0], 1.5 * usual[2]])
    assert fitline.Planner(model, at={"region": "R2"}).usual_budget == pytest.approx(usual[2])
    assert fitline.returns(model, table, region="R2").channels["tv"].roi.value == pytest.approx(
        3, 0.15
    )


def test_no_money_moves_between_regions_that_are_alike():
    rng, shape = np.random.default_rng(1), (4, 60)
    table = market(rng.normal(80_000, 2000, shape), {"tv": Channel(rng.gamma(3, 2500, shape), 2)})
    model = fitline.fit(table.table, "revenue", channels="tv")
    plan = fitline.plan(model, fitline.Planner(model).usual_budget, by_region=True)
    assert {region["tv"].change_text() for region in plan.regions.values()} == {"+0%"}
    assert "no better spread over the regions for tv" in plan.text()


def test_at_a_margin_each_channel_stops_paying_or_is_at_a_limit(known):
    plan = fitline.plan(known[1], margin=0.62)  # search's last unit brings back 0.93
    assert plan.channels["tv"].marginal_return.value == pytest.approx(1 / 0.62, rel=1e-3)
    assert plan.channels["search"].limit == "band_low"


@pytest.mark.parametrize(
    ("others", "names"),
    [
        (lambda t: {"x": t["tv"] * np.random.default_rng(0).uniform(80, 90, 156)}, {}),
        (lambda t: {"x": t["revenue"] / (t["tv"] + t["search"])}, {}),
        (lambda t: {"newsletter": np.arange(156) % 7 * 900}, {"tv": "tv_S", "search": "search_S"}),
    ],
)
def test_a_plain_model_s_channels_are_spend(known, others, names):
    table = known[0].table.with_columns(**others(known[0].table)).rename(names).drop("date")
    model = fitline.fit(table, "revenue", features=table.drop("revenue").columns)
    assert fitline.Planner(model).names == tuple(names.values() or ("tv", "search"))


def test_no_gain_is_sure_from_a_model_that_fails_on_later_weeks():
    rng = np.random.default_rng(2)
    tv, search = rng.gamma(3, 2500, (2, 150))
    revenue = (
        80_000 + np.where(np.arange(150) < 120, 3, -1) * (tv - 7500) + rng.normal(0, 1000, 150)
    )
    table = {"week": np.arange(150), "tv": tv, "search": search, "revenue": revenue}
    plan = fitline.plan(fitline.fit(table, "revenue", channels=["tv", "search"]), 15_000)
    assert plan.gain.lower > 0 and not plan.sure and plan.step < 1
    assert any("no better than one with no channels" in warning for warning in plan.warnings)


def test_the_commands_give_the_library_s_answers(known, tmp_path, cli):
    table, data, saved = known[0].table, tmp_path / "weeks.csv", tmp_path / "m.json"
    table.write_csv(data)
    cli(
        "fit",
        data,
        "--target",
        "revenue",
        "--channels",
        "tv,search",
        "--roi",
        "search=1:2",
        "--lift",
        "tv=1000:1500:900",
        "-o",
        saved,
    )
    model = fitline.load(saved)
    assert all(channel.informed for channel in model.media.channels)
    printed = json.loads(cli("returns", saved, data, "--start", "2023-01-01", "--json").stdout)
    assert printed == fitline.returns(model, data, start="2023-01-01").to_dict()
    printed = json.loads(
        cli(
            "plan", saved, "--margin", "60%", "--periods", "4", "--limit", "tv=80%:", "--json"
        ).stdout
    )
    assert printed | {"warnings": []} == fitline.plan(
        model, margin=0.6, periods=4, limits={"tv": ("80%", None)}
    ).to_dict() | {"warnings": []}


def test_the_report_opens_with_returns_and_has_every_picture(known):
    simulated, model, _base = known
    page = fitline.report.report(
        model, simulated.table, budget=170_000, periods=13, limits={"search": 61_234}
    )
    assert re.findall('<section id="(.*?)"', page)[:2] == ["returns", "plan"]
    assert page.count("<img") == 8 and "for a budget of 170,000" in page
    assert "Amounts are for 13 weeks" in page and "61,234" in page


def test_the_waterfall_ends_at_the_actual_total(known):
    simulated, model, _base = known
    *steps, total = plots.waterfall(model, simulated.table).axes[0].patches
    assert total.get_width() == pytest.approx(simulated.table["revenue"].sum())
    assert steps[-1].get_x() + steps[-1].get_width() == pytest.approx(total.get_width(), rel=1e-3)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m, t: fitline.returns(m, t, start="2030-01-01"), "runs from 2021-01-04"),
        (lambda m, t: fitline.returns(m, t, end="soon"), "needs a date"),
        (lambda m, t: fitline.returns(m, t, region="north"), "no regions"),
        (lambda m, t: fitline.returns(m, t.drop("tv")), "'tv'"),
        (
            lambda m, t: fitline.returns(
                m, t.with_columns(t["tv"].cast(pl.String).scatter(2, "oops"))
            ),
            "data row 3",
        ),
        (lambda m, t: fitline.plan(m, 170_000), "say how many with periods="),
        (lambda m, t: fitline.plan(m, 13_000, periods=0), "whole number"),
        (lambda m, t: fitline.plan(m, 13_000, band="wide"), "needs a share"),
        (lambda m, t: fitline.plan(m, 13_000, by_region=True), "no regions"),
        (lambda m, t: fitline.plan(m, margin=0), "above 0"),
    ],
)
def test_refusals(known, ask, message):
    with pytest.raises(FitlineError, match=message):
        ask(known[1], known[0].table)
