"""Inputs, categories, gaps and singular designs."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import statsmodels.formula.api as smf
from exact import parameters

import fitline

PLANE = [11.96729093053445, 0.5348859949724712, 14.331503777673714]


def test_the_house_price_lesson(houses):
    line = fitline.fit(houses, "price", features=["area"])
    np.testing.assert_allclose(parameters(line), [5.410840339418002, 0.8945605120044221], 1e-13)
    assert line.predict([128.15, 45, 141.43]).round(2).tolist() == [120.05, 45.67, 131.93]


@pytest.mark.parametrize(
    "arguments",
    [
        lambda f: (f, "price"),
        lambda f: (pl.from_pandas(f), "price"),
        lambda f: (pa.Table.from_pandas(f), "price"),
        lambda f: (f.to_dict("list"), "price"),
        lambda f: (f[["area", "rooms"]], f.price),
        lambda f: (f[["area", "rooms"]], f[["price"]]),
        lambda f: (pl.from_pandas(f[["area", "rooms"]]), f.price.to_numpy()),
        lambda f: (f.to_numpy()[:, :2].tolist(), f.price.tolist()),
        lambda f: (np.asfortranarray(f.to_numpy()[:, :2]), f[["price"]].to_numpy()),
        lambda f: (scipy.sparse.csc_matrix(f.to_numpy()[:, :2]), f.price),
    ],
)
def test_every_kind_of_input_gives_the_same_plane(houses, arguments):
    model = fitline.fit(*arguments(pd.read_csv(houses)))
    np.testing.assert_allclose(parameters(model), PLANE, rtol=1e-12)
    assert model.predict_interval([120, 4]).prediction[0] == pytest.approx(133.48, abs=0.005)


@pytest.mark.parametrize(
    "make", [pd.DataFrame, pl.DataFrame, lambda d: pd.DataFrame(d, copy=False)]
)
@pytest.mark.parametrize("gap", [1.0, np.nan])
def test_a_large_frame_beside_y_gives_the_tables_model(make, gap):
    rng = np.random.default_rng(0)
    columns = dict(zip("abcdefgh", rng.normal(5, 1, (8, 300_000)), strict=True))
    y = columns["a"] - columns["h"] + rng.normal(size=300_000)
    columns["c"][200_000] = gap
    ours, table = fitline.fit(make(columns), y), fitline.fit(columns | {"y": y}, "y")
    assert ours.terms == table.terms
    np.testing.assert_allclose(parameters(ours), parameters(table), atol=1e-12)


@pytest.mark.parametrize("density", [0.02, 0.5, 1])
def test_a_sparse_matrix_gives_the_dense_answer(density):
    rng = np.random.default_rng(0)
    x = scipy.sparse.random_array((20_000, 30), density=density, rng=rng, format="csr")
    y, weights = rng.normal(size=20_000), rng.uniform(size=20_000)
    ours, dense = (fitline.fit(given, y, weights=weights) for given in (x, x.toarray()))
    np.testing.assert_allclose(parameters(ours), parameters(dense), atol=1e-12)
    assert (ours.features["x3"].low, ours.features["x3"].high) == (x[:, 2].min(), x[:, 2].max())


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns, float32": lambda x: np.asfortranarray(x, "f4"),
    "rows, float32": lambda x: x.astype("f4"),
    "reversed": lambda x: x[::-1],
    "every other column": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "integers": lambda x: (x * 100).astype("i4"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(100_003, 3), (50_021, 9), (20_011, 30), (4_001, 130)])
def test_a_large_array_agrees_with_lapack_in_any_layout(shape, layout):
    rng = np.random.default_rng(0)
    x = LAYOUTS[layout](rng.normal(50, 2, shape))
    y = x[:, 0] + rng.normal(size=len(x))
    for weights in (None, rng.uniform(size=len(x))):
        root = np.ones((len(x), 1)) if weights is None else np.sqrt(weights)[:, None]
        rows = np.column_stack([x.astype(float) - x[0], np.ones(len(x)), y - y[0]]) * root
        model = fitline.fit(x, y, weights=weights)
        expected = np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0][:-1]
        np.testing.assert_allclose(model.coef, expected, rtol=0, atol=1e-12)
        ends = [(feature.low, feature.high) for feature in model.features.values()]
        assert ends == list(zip(x.min(axis=0), x.max(axis=0), strict=True))


@pytest.mark.parametrize("width", [4, 20])
def test_a_missing_value_in_the_last_row_of_a_large_array_is_seen(width):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(70_001, width)), rng.normal(size=70_001)
    x[-1, 3] = np.nan
    assert fitline.fit(x, y).features["x4"].high == np.nanmax(x[:, 3])


def test_a_large_fit_has_the_same_bits_whatever_ran_before():
    rng = np.random.default_rng(0)
    x, y = rng.normal(50, 2, (700_000, 12)), rng.normal(size=700_000)
    assert len({fitline.fit(x, y).coef.tobytes() for _ in range(3)}) == 1


def test_a_glob_whose_files_hold_different_levels(homes, tmp_path):
    for name, part in homes.groupby("district"):
        part.to_parquet(tmp_path / f"{name}.parquet", index=False)
    model = fitline.fit(tmp_path / "*.parquet", "price", features=["area", "district"])
    peer = smf.ols("price ~ area + district", homes).fit()
    np.testing.assert_allclose(model.predict(homes), peer.fittedvalues, rtol=1e-11)
    assert model.terms == ["area", "district[east]", "district[south]", "district[west]"]


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_x_is_not_copied(dtype):
    x = np.random.default_rng(0).random((1_000_000, 20), dtype) + 100
    y = x[:, 0] + x[::-1, 1]
    fitline.fit(x, y)
    tracemalloc.start()
    fitline.fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2


def test_gaps_keep_their_rows_and_every_row_is_counted(homes):
    homes.loc[:29, "area"], homes.loc[20:49, "district"], homes.loc[395:, "price"] = (
        None,
        None,
        None,
    )
    model = fitline.fit(homes, "price", features=["area", "district"])
    result = model.to_dict()
    assert {"missing(area)", "district[(missing)]"} < result["coefficients"].keys()
    assert (result["rows_read"], result["rows_used"]) == (400, 395)
    assert fitline.fit(homes, "price", missing="drop").account.rows_used == 345


def test_gaps_in_arrays_are_treated_as_in_tables(homes):
    homes.loc[:29, "area"], homes.loc[395:, "price"] = None, None
    table = fitline.fit(homes, "price", features=["area", "age"])
    arrays = fitline.fit(homes[["area", "age"]].to_numpy(), homes.price.to_numpy())
    np.testing.assert_allclose(parameters(arrays), parameters(table), rtol=1e-12)


def test_gaps_in_a_large_array_are_treated_as_in_a_table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60_000, 6)) + rng.normal(size=(60_000, 1))
    y, weights = x.sum(axis=1) + rng.normal(size=60_000), rng.integers(3, size=60_000)
    x[rng.random(x.shape) < 0.02], y[-5:] = np.nan, np.nan
    table = pd.DataFrame(x).add_prefix("x").assign(y=y, w=weights)
    np.testing.assert_allclose(
        parameters(fitline.fit(x, y, weights=weights)),
        parameters(fitline.fit(table, "y", weights="w")),
        atol=1e-11,
    )
    x[7], y[7], weights[7] = np.inf, 1, 1
    with pytest.raises(fitline.FitlineError, match="infinite in data row 8"):
        fitline.fit(x, y, weights=weights)


def test_aliased_columns_are_named(homes):
    homes = homes.assign(total=homes.area + homes.age, one=1.5, tax=homes.district.str.len())
    model = fitline.fit(homes, formula="price ~ area + age + total + one + tax + district")
    aliased = model.to_dict()["aliased"]
    assert (aliased["total"], aliased["one"]) == (["area", "age"], [])
    assert aliased["district[south]"] == ["tax", "district[north]"]
    peer = smf.ols("price ~ area + age + district", homes).fit()
    np.testing.assert_allclose(model.predict(homes), peer.fittedvalues, rtol=1e-11)
    assert model.goodness.df_resid == peer.df_resid
    assert "total follows exactly from area, age" in model.warnings[0]


def test_more_columns_than_rows_gives_the_shortest_standardised_fit():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(70, 150)) * rng.uniform(1, 100, 150), rng.normal(size=70)
    model = fitline.fit(x, y)
    expected = np.linalg.lstsq((x - x.mean(0)) / x.std(0), y - y.mean(), rcond=1e-10)[0] / x.std(0)
    np.testing.assert_allclose(model.coef, expected, rtol=1e-8)
    assert (model.goodness.df_resid, len(model.unpenalised.aliases)) == (0, 81)
    assert model.predict_interval(x[:1]).to_list()[0]["lower"] is None


def test_rare_levels_are_pooled_unless_the_user_names_the_column(homes):
    homes["estate"] = [f"park {i % 10}" if i < 300 else f"court {i // 2}" for i in range(400)]
    model = fitline.fit(homes[["area", "estate", "price"]], "price")
    pooled = homes.assign(estate=homes.estate.str.replace("court.*", "other", regex=True))
    peer = smf.ols("price ~ area + estate", pooled).fit()
    np.testing.assert_allclose(model.predict(homes), peer.fittedvalues, rtol=1e-11)
    assert model.to_dict()["pooled_levels"] == {"estate": 50}
    assert len(fitline.fit(homes, formula="price ~ area + C(estate)").terms) == 60
    assert len(fitline.fit(homes, "price", features=["area", "estate"]).terms) == 60


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([1, 2, np.inf], [1, 2, 3], {}, "'x1' is infinite in data row 3"),
        ([1, 2, 3], [1, -np.inf, 3], {}, "'y' is infinite in data row 2"),
        ([1, 2, 3], [1, 2, 3], {"weights": [1, -2, 1]}, "-2 in data row 2"),
        ([1, 2, 3], [1, 2, 3], {"weights": [0, 0, 0]}, "No row is left"),
        ([1, 2, 3], [1, 2], {}, "one value for each of the 3 rows"),
        ([[1, 2], [3]], [1, 2], {}, "not a rectangular array"),
        ([], [], {}, "at least one row"),
        ([1e200, 2e200, 4e200], [1, 2, 3], {}, "too large or too small"),
        (np.ones((2, 5001)), [1, 2], {}, "limit is 5,000"),
        ([1, 2, 3], [1, 2, 3], {"wieghts": [1, 1, 1]}, "Did you mean 'weights'"),
        ([1, 2, 3], [1, 2, 3], {"alpha": 1}, "no use for alpha="),
    ],
)
def test_bad_input_gets_a_clear_message(x, y, options, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.fit(x, y, **options)
