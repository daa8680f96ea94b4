"""Results that go back into pandas, tables that come from DuckDB, and those of maketables."""

import duckdb
import maketables
import numpy as np
import pandas as pd
import pyfixest
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fitline


@pytest.fixture
def shops():
    rng, rows = np.random.default_rng(8), 300
    frame = pd.DataFrame({"shop": rng.integers(30, size=rows), "week": rng.integers(6, size=rows)})
    frame["price"], frame["size"] = rng.uniform(1, 5, rows), rng.choice(["big", "small"], rows)
    frame["sales"] = np.exp(3 - frame.price / 4 + np.sin(frame.shop) + rng.normal(0, 0.2, rows))
    return frame.set_axis(rng.permutation(rows) + 1000)


@pytest.mark.parametrize("effects", ["", " | shop"])
def test_results_by_row_keep_the_frames_index(shops, effects):
    shops.iloc[::9, 2], shops.iloc[5::40, 0] = np.nan, np.nan
    formula = "np.log(sales) ~ size + price"
    model = fitline.fit(formula + effects, shops, where="week != 2", cluster_by="shop")
    peer = smf.ols(formula + " + C(shop)" * bool(effects), shops.query("week != 2").dropna()).fit()
    shops = shops.assign(
        u=model.residuals(shops),
        fit=model.fitted(shops),
        v=model.influence(shops).to_pandas().residuals,
        forecast=model.predict_interval(shops).to_pandas().prediction,
        peer_u=peer.resid,
        peer_fit=peer.fittedvalues,
    )
    assert_allclose(shops[["u", "v", "fit"]], shops[["peer_u", "peer_u", "peer_fit"]], atol=1e-10)
    assert_allclose(shops.forecast, model.predict(shops))


def test_residuals_of_arrays_and_of_a_penalised_fit_skip_held_out_rows(shops):
    x, y = shops[["price", "week"]].to_numpy(), shops.sales.to_numpy()
    model = fitline.fit(x, y, method="ridge", alpha=1, test_size=50)
    residuals = model.residuals(x, y)
    assert np.isnan(residuals).sum() == 50
    assert_allclose(residuals, y - model.predict(x) + 0 * residuals)


def test_clusters_that_came_as_an_array_are_not_asked_for_again(shops):
    model = fitline.fit("sales ~ price", shops, cluster_by=shops.shop.to_numpy())
    assert_allclose(model.residuals(shops), smf.ols("sales ~ price", shops).fit().resid)


def test_fitted_values_hold_the_offset(shops):
    model = fitline.fit("sales ~ price + offset(2 * week)", shops)
    assert_allclose(
        model.residuals(shops), smf.ols("I(sales - 2 * week) ~ price", shops).fit().resid
    )
    assert_allclose(model.fitted(shops) + model.residuals(shops), shops.sales)


def test_a_roll_keeps_the_index_of_its_parcels():
    sales = pd.read_csv(fitline.examples_folder() / "sales_simulated.csv")
    parcels = sales.sample(20, random_state=0)
    roll = fitline.value_roll(fitline.fit("price ~ area", sales), parcels, where="rooms > 2")
    assert list(roll.to_pandas().index) == list(parcels.index[roll.rows - 1])
    assert_allclose(roll.to_pandas().area.astype(float), parcels.area[roll.to_pandas().index])


class OnlyOnce:
    """A stream with no other attribute, which like a database's cursor is empty once read."""

    def __init__(self, query):
        self.reader = query.to_arrow_reader(64)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.reader.__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize("wrap", [lambda query: query, OnlyOnce])
def test_a_query_is_a_table(shops, wrap):
    def query(columns="* REPLACE (price::DECIMAL(18, 12) AS price)"):
        return wrap(duckdb.connect().from_df(shops).select(columns))

    formula = "log(sales) ~ poly(price, 2) + size | shop"
    model, expected = fitline.fit(formula, query()), fitline.fit(formula, shops)
    assert_allclose(model.coef, expected.coef)
    assert_allclose(model.predict(query()), expected.predict(shops))
    assert_allclose(model.residuals(query()), expected.residuals(shops), atol=1e-9)
    assert_allclose(
        *(fitline.slopes(model, rows)["price"]["estimate"] for rows in (query(), shops))
    )
    assert fitline.report.report(model, query())
    plain = fitline.fit(query("price, size"), shops.sales.to_numpy())
    assert_allclose(plain.coef, fitline.fit(shops, "sales", features=["price", "size"]).coef)
    assert fitline.fit(query(), "sales").update(query()).account.rows_used == 600
    assert fitline.fit(data=query(), target="sales", auto=True).account.rows_used == 300


def test_a_type_that_cannot_be_read_gets_a_message():
    query = duckdb.sql("SELECT range AS y, to_months(range::INT) AS wait FROM range(9)")
    with pytest.raises(fitline.FitlineError, match=r"interval.*Select only"):
        fitline.fit(query, "y")


def test_maketables_prints_what_it_does_for_pyfixest(shops):
    def table(models):
        stats = ["N", "r2", "adj_r2", "r2_within", "se_type"]
        return maketables.ETable(models, model_stats=stats, coef_fmt="b* (se) ci95l").make(
            type="tex"
        )

    formulas = ["sales ~ price", "sales ~ price | shop"]
    ours = [fitline.fit(formula, shops, cluster_by="shop") for formula in formulas]
    theirs = [pyfixest.feols(formula, shops, vcov={"CRV1": "shop"}) for formula in formulas]
    assert table(ours) == table(theirs)
    both = table([fitline.fit("sales ~ price | shop + week", shops)])
    assert "shop & x" in both
    assert "week & x" in both
    assert "price" in table([fitline.fit(formulas[0], shops, method="ridge")])
