"""Budget plans, against closed forms, statsmodels and simulated data with a known answer."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fitline
from fitline import FitlineError
from fitline.media.plots.curves import response

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
simulate = runpy.run_path(str(EXAMPLES / "make_weekly_simulated.py"))["simulate"]
CHANNELS = ["tv", "radio", "web"]
ROOTS = "sales ~ sqrt(tv) + sqrt(radio) + sqrt(web) + price"


def market(seed=0, count=200):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(1, 100, (count, 3)), columns=CHANNELS)
    data["price"] = rng.uniform(8, 12, count)
    noise = rng.normal(0, 2, count)
    return data.assign(sales=100 + np.sqrt(data[CHANNELS]) @ [4, 3, 2] - 3 * data.price + noise)


@pytest.fixture(scope="module")
def roots():
    return fitline.fit(market(), formula=ROOTS)


def ends(estimate):
    return [estimate.value, estimate.lower, estimate.upper]


def test_roots_split_in_proportion_to_squared_coefficients(roots):
    best, squares = fitline.plan(roots, budget=120, band=1), roots.coef[:3] ** 2
    np.testing.assert_allclose(list(best.spend.values()), 120 * squares / squares.sum(), rtol=1e-4)
    for share in best.channels.values():
        assert share.marginal_return.value == pytest.approx(np.sqrt(squares.sum() / 120) / 2, 1e-4)
        assert share.limit is None
    assert list(best.held) == ["price"]


@pytest.mark.parametrize("errors", ["classical", "hc3"])
def test_intervals_match_statsmodels(errors):
    data = market()
    best = fitline.plan(fitline.fit(data, formula=ROOTS, errors=errors), 120, level=0.9)
    peer = smf.ols(ROOTS.replace("sqrt", "np.sqrt"), data)
    peer = peer.fit(cov_type="HC3" if errors == "hc3" else "nonrobust", use_t=True)

    def expected(contrast):
        test = peer.t_test(np.array(contrast))
        return [test.effect[0], *test.conf_int(0.1)[0]]

    new, usual = np.array(list(best.spend.values())), data[CHANNELS].mean().to_numpy()
    old = usual * 120 / usual.sum()
    gain, *limits = expected([0, *(new**0.5 - old**0.5), 0])
    scheffe = np.sqrt(stats.chi2.ppf(0.9, 2)) / stats.norm.ppf(0.95)  # the split has two freedoms
    np.testing.assert_allclose(ends(best.gain), [gain, *(gain + scheffe * (limits - gain))])
    assert not best.sure  # it has had no test on later periods
    np.testing.assert_allclose(ends(best.prediction), expected([1, *new**0.5, best.held["price"]]))
    slope = expected([0, 0.5 / new[0] ** 0.5, 0, 0, 0])
    np.testing.assert_allclose(ends(best.channels["tv"].marginal_return), slope, rtol=1e-6)


def test_a_log_target_takes_the_delta_method():
    data = market()
    model = fitline.fit(data, formula="log(sales) ~ tv + radio")
    peer = smf.ols("np.log(sales) ~ tv + radio", data).fit()
    rows = np.array([[1, 10, 20], [1, 90, 60]])
    values = np.exp(rows @ peer.params)
    reach = np.diff(peer.t_test(values * [-1, 1] @ rows).conf_int())[0, 0] / 2
    second = fitline.plan(model, plans=[{"tv": 10, "radio": 20}, {"tv": 90, "radio": 60}]).plans[1]
    np.testing.assert_allclose(
        ends(second.difference), np.diff(values) + np.array([0, -reach, reach])
    )


@given(seed=st.integers(0, 1000), share=st.floats(0, 1), more=st.sampled_from(["", " + tv:web"]))
def test_no_split_on_a_grid_beats_the_best_of_a_bumpy_model(seed, share, more):
    data = market(seed, 40).assign(sales=np.random.default_rng(seed).normal(size=40))
    model = fitline.fit(data, formula="sales ~ poly(tv, 4) + poly(radio, 3) + web" + more)
    low, high = data[CHANNELS].min().to_numpy(), data[CHANNELS].max().to_numpy()
    budget = low.sum() + share * (high - low).sum()
    best = fitline.plan(model, budget, band=np.inf)
    spend = np.array(list(best.spend.values()))
    assert spend.sum() == pytest.approx(budget) and (low <= spend).all() and (spend <= high).all()
    grid = np.stack(np.meshgrid(*np.linspace(low, high, 60).T[:2])).reshape(2, -1).T
    grid = np.column_stack([grid, budget - grid.sum(axis=1)])
    grid = np.vstack([spend, grid[(grid[:, 2] >= low[2]) & (grid[:, 2] <= high[2])]])
    assert best.prediction.value >= model.predict(pd.DataFrame(grid, columns=CHANNELS)).max() - 1e-4


def test_limits_that_bind_are_named():
    data = market()
    model = fitline.fit(data, "sales")
    best = fitline.plan(model, 150, band=np.inf)
    assert [share.limit for share in best.channels.values()] == [
        "highest_seen",
        None,
        "lowest_seen",
    ]
    assert best.spend["tv"] == data.tv.max() and "no diminishing returns" in best.warnings[0]
    best = fitline.plan(model, 150, limits={"tv": (None, 120), "radio": 20, "web": (0, None)})
    assert best.spend == pytest.approx({"tv": 120, "radio": 20, "web": 10})
    assert [share.limit for share in best.channels.values()] == ["maximum", "fixed", None]
    assert "tv is outside the range seen" in best.warnings[1]


@pytest.mark.parametrize("options", [{"auto": True}, {"method": "lasso"}, {"method": "gd"}])
def test_any_model_can_plan(options):
    best = fitline.plan(fitline.fit(market(), "sales", **options), 150)
    assert best.spend["tv"] > best.spend["radio"] > best.spend["web"]
    assert 0 < best.gain.lower < best.gain.value < best.gain.upper


def test_no_interval_is_made_up_when_terms_outnumber_rows():
    model = fitline.fit(
        market(count=8), formula="sales ~ poly(tv, 5) + poly(web, 5)", method="ridge"
    )
    best = fitline.plan(model, 100)
    assert best.gain.lower is None and "too many terms" in best.text()


def test_returns_of_2_3_and_0_are_recovered_and_covered():
    formula = "sales ~ carryover(tv) + carryover(search) + carryover(print) + season(week)"
    found, truth = [], np.array([2, 3, 0])
    for seed in range(12):
        best = fitline.plan(fitline.fit(simulate(seed), formula=formula), 200, level=0.8)
        assert best.channels["print"].limit == "band_low"
        found.append([ends(share.marginal_return) for share in best.channels.values()])
    value, lower, upper = np.moveaxis(found, 2, 0)
    np.testing.assert_allclose(value.mean(axis=0), truth, atol=0.12)
    assert 0.66 < np.mean((lower <= truth) & (truth <= upper)) < 0.95


def test_the_season_is_average_beside_a_trend_unless_a_date_is_given():
    data = simulate(0).with_columns(week=np.arange(156))
    model = fitline.fit(data, formula="sales ~ tv + search + week + season(week, 1, 52)")
    spend = {"tv": 100, "search": 60}
    average = fitline.Planner(model).outcome(spend).prediction.value
    assert average == pytest.approx(model.intercept + model.coef[:3] @ [100, 60, 155])
    dated = fitline.Planner(model, at={"week": 169}).outcome(spend).prediction.value
    assert dated == pytest.approx(model.predict(spend | {"week": 169})[0])


@pytest.mark.parametrize("name", ["week", "sales"])
def test_only_spend_can_be_a_channel(name):
    with pytest.raises(FitlineError, match=f"'{name}' is not a column of spend"):
        fitline.fit(simulate(0), "sales", channels=["tv", name])


def test_a_total_of_the_channels_does_not_share_their_budget():
    data = simulate(0).select("sales", tv_cost="tv", search_cost="search")
    data = data.with_columns(ad_spend=data["tv_cost"] + data["search_cost"])
    assert fitline.Planner(fitline.fit(data, "sales")).names == ("tv_cost", "search_cost")


def test_a_model_of_houses_has_no_channels(houses):
    with pytest.raises(FitlineError, match="Name them with channels="):
        fitline.plan(fitline.fit(houses, "price"), 100)


def test_the_command_compares_plans_and_splits_a_budget(roots, tmp_path, cli):
    roots.save(tmp_path / "m.json")
    (tmp_path / "plans.csv").write_text("plan,web,tv,radio,price\nnow,4,9,16,10\nbold,4,144,16,9\n")
    printed = json.loads(cli("plan", tmp_path / "m.json", tmp_path / "plans.csv", "--json").stdout)
    bold = printed["plans"][1]
    assert (bold["name"], bold["total"], bold["outside"]) == ("bold", 164, ["tv"])
    assert bold["difference"]["value"] == pytest.approx(9 * roots.coef[0] - roots.coef[3])
    done = cli(
        "plan", tmp_path / "m.json", "--budget", "120", "--limit", "tv=:30", "--at", "price=9"
    )
    assert "your maximum" in done.stdout and "price=9." in done.stdout
    done = cli("plan", tmp_path / "m.json", "--budget", "1,000")
    assert done.returncode == 2 and "1,000.00 is more than the limits can take" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"budget": 1}, "less than the limits need.*limits="),
        ({"budget": float("nan")}, "must be an amount"),
        ({}, "Give one of"),
        ({"budget": 99, "channels": ["tvv"]}, "Did you mean 'tv'"),
        ({"budget": 99, "limits": {"price": 3}}, "'price' is not one of the channels"),
        ({"budget": 99, "limits": {"tv": (9, 3)}}, "above its most"),
        ({"budget": 99, "at": {"prize": 3}}, "Did you mean 'price'"),
        ({"budget": 99, "at": {"tv": 3}}, "use limits="),
        ({"budget": 99, "level": 95}, "between 0 and 1"),
        ({"plans": [{"tv": 1, "radio": 1}]}, "'web'"),
        ({"plans": {"tv": [1, None], "radio": [1, 2], "web": [3, 4]}}, "'tv' in data row 2"),
    ],
)
def test_refusals(roots, arguments, message):
    with pytest.raises(FitlineError, match=message):
        fitline.plan(roots, **arguments)


def test_the_picture_draws_each_curve(roots):
    panels = response(roots, 120).axes
    assert [panel.get_xlabel() for panel in panels] == CHANNELS
    spend, added = panels[1].lines[1].get_data()
    np.testing.assert_allclose(added, roots.coef[1] * (spend**0.5 - spend[0] ** 0.5), atol=1e-9)
