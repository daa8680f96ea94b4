"""Plans that hold what is in doubt and keep what was typed; returns that account for every sale."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import fitline
from fitline import FitlineError

WEEKS = pd.date_range("2022-01-03", periods=156, freq="7D")
RETURNS = {"tv": 3, "radio": 1, "print": 2}
WAVE = np.sin(2 * np.pi * np.arange(156) / 52.18)


def weeks(seed=0, noise=300, returns=RETURNS, season=1):
    """Straight returns, a season, a promotion worth 4,000 and a price that costs 2,000 a unit."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.gamma(6, 500, 156) for name in returns})
    table["tv"] *= season
    sales = 80_000 + 5_000 * WAVE + table @ pd.Series(returns) + rng.normal(0, noise, 156)
    table = table.assign(week=WEEKS, price=rng.uniform(9, 11, 156), promo=rng.binomial(1, 0.2, 156))
    return table.assign(sales=sales - 2_000 * table.price + 4_000 * table.promo)


def fitted(table):
    return fitline.fit(table, "sales", channels=list(RETURNS))


@pytest.fixture(scope="module")
def model():
    return fitted(weeks())


@pytest.fixture(scope="module")
def doubted(model):
    """The same model, as if its best channel had failed a check."""
    tv, *others = model.media.channels
    channels = (replace(tv, cautions=("follows_demand",)), *others)
    return replace(model, details=replace(model.media, channels=channels))


@pytest.mark.parametrize("asked", [{"budget": "100%"}, {"budget": "+10%"}, {"margin": 0.6}])
def test_a_channel_with_a_caution_stays_at_current_spend(doubted, asked):
    plan = fitline.plan(doubted, **asked)
    tv = plan.channels["tv"]
    assert [tv.spend, tv.historical] == pytest.approx([tv.current] * 2) and tv.limit == "caution"
    assert plan.sure and plan.spend["print"] > 1.4 * plan.channels["print"].current
    assert "tv is in doubt" in plan.warnings[0] and any("lift=" in w for w in plan.warnings)


def test_a_held_channel_gets_none_of_a_much_larger_budget(doubted):
    tv = fitline.plan(doubted, "+45%").channels["tv"]
    assert tv.spend == pytest.approx(tv.current)


def test_a_goal_out_of_reach_names_the_held_channel(doubted):
    with pytest.raises(FitlineError, match=r"short of .* tv is in doubt"):
        fitline.plan(doubted, goal="+500%")


def test_limits_overrule_a_caution_but_that_gain_is_not_sure(doubted):
    plan = fitline.plan(doubted, "100%", limits={"tv": (None, "+30%")})
    assert plan.spend["tv"] == pytest.approx(1.3 * plan.channels["tv"].current)
    assert plan.gain.lower > 0 and not plan.sure
    found = fitline.returns(doubted, weeks()).to_dict()["channels"]
    assert [found[name]["cautions"] for name in RETURNS] == [["follows_demand"], [], []]


def test_an_unsure_plan_moves_less_unless_the_band_is_typed(model):
    def moves(plan):
        return max(abs(share.spend / share.current - 1) for share in plan.channels.values())

    clear = fitline.plan(model, "100%")
    assert clear.sure and clear.chance_of_gain == 1 and moves(clear) == pytest.approx(0.5)
    noisy = fitted(weeks(noise=20_000))
    plan = fitline.plan(noisy, "100%")
    assert not plan.sure and 0.5 < plan.chance_of_gain < 1
    assert moves(plan) == pytest.approx(0.5 * plan.step) and plan.step <= 0.9
    assert moves(fitline.plan(noisy, "100%", band=0.5)) == pytest.approx(0.5)


def test_chance_and_profit_agree_with_least_squares():
    table, formula = weeks(noise=20_000), "sales ~ tv + radio"
    ours, peer = fitline.fit(table, formula=formula), smf.ols(formula, table).fit()
    plan = fitline.plan(ours, "100%")
    moved = peer.t_test([0, *(s.spend - s.historical for s in plan.channels.values())])
    assert plan.chance_of_gain == pytest.approx(stats.t.cdf(moved.tvalue.item(), 153), abs=0.005)
    plan = fitline.plan(ours, margin=0.5, channels=["tv"])
    more = plan.budget - plan.current_budget
    ends = sorted(more * (0.5 * peer.conf_int().loc["tv"] - 1))
    assert [plan.profit.lower, plan.profit.upper] == pytest.approx(ends)


def test_a_declared_sign_does_not_edit_an_interval():
    table = weeks(noise=20_000, returns={"tv": 3, "radio": 0})
    ours = fitline.fit(table, formula="sales ~ tv + radio", positive=True)
    lower = smf.ols("sales ~ tv + radio", table).fit().conf_int().loc["radio", 0]
    assert fitline.Planner(ours).marginal_returns()["radio"].lower == pytest.approx(lower)


def test_a_typed_band_that_clashes_with_a_limit_is_refused(model):
    limits = {"tv": ("+80%", None)}
    with pytest.raises(FitlineError, match="together allow a budget from"):
        fitline.plan(model, "100%", band=0.1, limits=limits)
    assert fitline.plan(model, "100%", band=0.45, limits=limits).channels["radio"].limit


@pytest.mark.parametrize("weakest", [0.5, -2])
def test_by_region_more_money_brings_more_and_a_goal_takes_the_least(weakest):
    rng, parts = np.random.default_rng(1), []
    for place, power in enumerate([weakest, 4, 1, 3]):
        part = pd.DataFrame({"tv": rng.gamma(3, 400, 60), "radio": rng.gamma(3, 200, 60)})
        sales = 20_000 + power * part.sum(axis=1) + rng.normal(0, 200, 60)
        parts.append(part.assign(week=WEEKS[:60], region=f"R{place}", sales=sales))
    planner = fitline.Planner(fitline.fit(pd.concat(parts), "sales", channels=["tv", "radio"]))
    plans = [planner.best(f"{share}%", by_region=True) for share in range(60, 151, 15)]
    assert (np.diff([plan.prediction.value for plan in plans]) > -1).all()
    reached = planner.for_goal(plans[2].prediction.value, by_region=True)
    assert reached.budget == pytest.approx(plans[2].budget, rel=1e-4)


def test_current_spend_for_a_quarter_is_that_quarters_only_where_spend_is_seasonal():
    table = weeks(season=np.where(WEEKS.quarter == 1, 3, 1))
    model = fitted(table)
    for first, quarter in (("2025-01-06", 1), ("2025-07-07", 3)):
        plan = fitline.plan(model, "100%", periods=13, at={"week": first})
        tv = 13 * table.tv[WEEKS.quarter == quarter].mean()
        assert plan.channels["tv"].current == pytest.approx(tv, rel=0.05)
        assert plan.channels["radio"].current == pytest.approx(13 * table.radio.mean())
    assert "Spend on tv is seasonal" in plan.text()


def test_the_parts_of_the_base_are_the_true_ones_and_add_up(model):
    table = weeks()
    found, span = fitline.returns(model, table, start="2024Q1", end="2024Q1"), slice(104, 117)
    parts = {name: part.value for name, part in found.base_parts.items()}
    assert sum(parts.values()) == pytest.approx(found.base.value)
    assert parts["promo"] == pytest.approx(4_000 * table.promo[span].sum(), rel=0.05)
    cheaper = table.price.median() - table.price[span]
    assert parts["price"] == pytest.approx(2_000 * cheaper.sum(), rel=0.1)
    assert parts["season"] == pytest.approx(5_000 * WAVE[span].sum(), rel=0.05)


def test_a_span_is_set_beside_the_same_span_a_year_before(model):
    found = fitline.returns(model, weeks(), start="2024Q2", end="2024Q2")
    before = fitline.returns(model, weeks(), start="2023-04-03", end="2023-06-26")
    printed = json.loads(json.dumps(found.to_dict()))
    assert printed["year_before"] == before.to_dict() | {"year_before": None}
    assert "A year before" in found.text()
    assert fitline.returns(model, weeks(), start="2022Q4", end="2023Q1").year_before is None


@pytest.mark.parametrize(
    "end", ["Q2 2023", "2023-q2", "2023年第2季度", "Jun 2023", "June, 2023", "06/2023", "Jun-23"]
)
def test_a_span_ends_with_its_last_period_however_that_is_spelled(model, end):
    assert fitline.returns(model, weeks(), end=end).end == "2023-06-26"


def test_a_day_or_a_week_as_an_end_is_not_taken_for_a_month(model):
    for end in ("1 Jun 2023", "2023-06-01", "20230601", "2023-W22", "202322"):
        assert fitline.returns(model, weeks(), end=end).end == "2023-05-29"


def test_numbered_channels_are_spend():
    names = {"tv": "channel1", "radio": "Channel 2", "print": "channel_3"}
    plain = fitline.fit(weeks().rename(columns=names).drop(columns="week"), "sales")
    assert list(fitline.plan(plain, "100%").spend) == list(names.values())


def test_where_names_do_not_tell_the_channels_it_asks_and_takes_a_pattern():
    table = weeks().rename(columns={"tv": "m_a", "radio": "m_b", "print": "m_c", "price": "gas"})
    plain = fitline.fit(table.drop(columns="week"), "sales")
    with pytest.raises(FitlineError, match=r"Which columns are spend.*m_a, m_b, m_c, gas"):
        fitline.plan(plain, "100%")
    assert list(fitline.plan(plain, "100%", channels="M_*").spend) == ["m_a", "m_b", "m_c"]
    media = fitline.fit(table, "sales", channels=["m_*"]).media
    assert [channel.name for channel in media.channels] == ["m_a", "m_b", "m_c"]
    with pytest.raises(FitlineError, match=r"'x_\*' is not one of the channels"):
        fitline.plan(plain, "100%", channels="x_*")


def test_a_plan_on_an_automatic_model_points_to_the_media_model():
    plan = fitline.plan(fitline.fit(weeks().drop(columns="week"), "sales", auto=True), "100%")
    assert any("fit a media model with channels=" in warning for warning in plan.warnings)


def test_the_report_sets_a_lift_test_beside_the_data_alone():
    tested = fitline.fit(weeks(), "sales", channels=list(RETURNS), lift={"tv": (-3000, -3000, 150)})
    trust = fitline.report.report(tested, weeks()).partition('id="trust"')[2].partition("</section")
    assert re.search(r"tv: your lift test found a return of 1 .* data alone says (3|2.9)", trust[0])


def test_the_report_takes_a_span_and_conditions(model, tmp_path, cli):
    weeks().to_csv(data := tmp_path / "weeks.csv", index=False)
    model.save(saved := tmp_path / "m.json")
    span = "--start", "2024Q1", "--end", "Q2 2024", "--at", "price=9.5"
    cli("report", data, "--model", saved, *span, "-o", tmp_path / "m.html")
    page = (tmp_path / "m.html").read_text()
    assert "26 weeks, dated 2024-01-01 to 2024-06-24" in page and "price=9.5" in page
    assert "A year before" in page and "Level and trend" in page
