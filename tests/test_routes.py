"""The same rows give the same model, whatever holds them and however their roles are given."""

from functools import cache

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from exact import parameters
from scipy import sparse
from sklearn import metrics

import fitline

COUNT = 90
_rng = np.random.default_rng(0)
X = pd.DataFrame(_rng.normal(size=(COUNT, 3)).round(3), columns=["a", "b", "c"])
Y = (X @ [1, 2, -3] + _rng.normal(size=COUNT)).round(3).rename("y")
W = pd.Series(_rng.uniform(0.5, 3, COUNT).round(2), name="w").mask(X.index == 7, 0)
G = pd.Series(_rng.integers(0, 9, COUNT), name="g")
FRAME = pd.concat([X, W, G, Y], axis=1)

TABLES = {
    "pandas": lambda frame, _folder: frame,
    "polars": lambda frame, _folder: pl.from_pandas(frame),
    "arrow": lambda frame, _folder: pa.table(frame),
    "dict": lambda frame, _folder: frame.to_dict("list"),
    "records": lambda frame, _folder: frame.to_dict("records"),
    "csv": lambda frame, folder: frame.to_csv(folder / "t.csv", index=False) or folder / "t.csv",
    "parquet": lambda frame, folder: frame.to_parquet(folder / "t.parquet") or folder / "t.parquet",
    "dask": lambda frame, _folder: dd.from_pandas(frame, 2),
}
MATRICES = {
    "numpy": lambda frame, _folder: frame.to_numpy(),
    "lists": lambda frame, _folder: frame.to_numpy().tolist(),
    "sparse": lambda frame, _folder: sparse.csc_array(frame.to_numpy()),
    "dask array": lambda frame, _folder: da.from_array(frame.to_numpy(), (50, 2)),
}
OPTIONS = [{}, {"weights": "w"}, {"intercept": False}, {"test_size": 0.2, "weights": "w"}]
METHODS = [
    {},
    {"errors": "hc3"},
    {"cluster_by": "g"},
    {"method": "ridge"},
    {"method": "lasso", "alpha": 0.1},
    {"method": "gd", "learning_rate": 0.1, "iterations": 20},
]
CELLS = [option | method for option in OPTIONS for method in METHODS]


def figures(model):
    band = model.predict_interval(X.to_numpy()[:3])
    errors = model.inference.std_errors if model.inference else []
    test = [model.validation.test.rmse] if model.validation else []
    return np.r_[parameters(model), errors, band.upper, test, model.account.rows_used]


@cache
def plain(cell):
    return figures(fitline.fit(FRAME, "y", features=list(X), **CELLS[cell]))


def beside(options):
    """The options, with an array in place of each column's name."""
    return {k: FRAME[v] if k in ("weights", "cluster_by") else v for k, v in options.items()}


@pytest.mark.parametrize("form", TABLES)
def test_any_table_gives_the_plain_frames_model(form, tmp_path):
    table = TABLES[form](FRAME, tmp_path)
    for cell, options in enumerate(CELLS):
        model = fitline.fit(table, "y", features=list(X), **options)
        np.testing.assert_allclose(figures(model), plain(cell), rtol=1e-8, err_msg=str(options))


@pytest.mark.parametrize("form", TABLES | MATRICES)
def test_arrays_beside_any_x_give_the_plain_frames_model(form, tmp_path):
    x = (TABLES | MATRICES)[form](X, tmp_path)
    for cell, options in enumerate(CELLS):
        model = fitline.fit(x, Y, **beside(options))
        np.testing.assert_allclose(figures(model), plain(cell), rtol=1e-8, err_msg=str(options))


@pytest.mark.parametrize("form", TABLES | MATRICES)
def test_any_x_updates_and_is_evaluated_as_the_plain_frame(form, tmp_path):
    x = (TABLES | MATRICES)[form](X, tmp_path)
    model, twice = fitline.fit(x, Y, weights=W), pd.concat([FRAME, FRAME])
    peer = sm.WLS(twice.y, sm.add_constant(twice[list(X)]), twice.w).fit()
    np.testing.assert_allclose(parameters(model.update(x, Y, weights=W)), peer.params)
    scores = fitline.evaluate(model, x, Y).scores
    assert scores.rmse == pytest.approx(np.mean(peer.resid**2) ** 0.5)
    scores, fitted = fitline.evaluate(model, x, Y, weights=W).scores, peer.fittedvalues[:COUNT]
    peers = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    expected = [score(Y, fitted, sample_weight=W) for score in peers]
    np.testing.assert_allclose([scores.rmse, scores.mae, scores.r2], expected)


def test_weights_for_new_rows_may_name_a_column():
    model = fitline.fit(X, Y, weights=W)
    assert model.update(FRAME, weights="w").coef == pytest.approx(model.coef)
    by_name, by_value = (fitline.evaluate(model, FRAME, weights=w).to_dict() for w in ("w", W))
    assert by_name == by_value != fitline.evaluate(model, FRAME).to_dict()


@pytest.mark.parametrize("name", ["weights", "clusters", "y", "Y"])
@pytest.mark.parametrize("repeats", [1, 8000], ids=["small", "read as a matrix"])
def test_no_array_is_mistaken_for_a_feature_of_its_name(name, repeats):
    x = pd.concat([X.rename(columns={"a": name})] * repeats, ignore_index=True)
    y, weights, clusters = (np.tile(column, repeats).copy() for column in (Y, W, G))
    y[0] = np.nan  # so that the rows are looked up by name
    model = fitline.fit(x, y, weights=weights, cluster_by=clusters)
    expected = fitline.fit(x.to_numpy(), y, weights=weights).coef
    np.testing.assert_allclose(
        [model.coef, model.update(x, y, weights=weights).coef], [expected] * 2
    )
    assert model.terms == [name, "b", "c"]


def test_a_column_of_weights_in_x_is_no_feature():
    assert fitline.fit(FRAME[["a", "w"]], Y, weights="w").terms == ["a"]


@pytest.mark.parametrize("count", [COUNT - 1, COUNT + 1])
def test_weights_of_another_length_than_a_file_are_refused(count, tmp_path):
    with pytest.raises(fitline.FitlineError, match=f"each of the {COUNT} rows"):
        fitline.fit(TABLES["csv"](FRAME, tmp_path), "y", weights=np.ones(count))


@pytest.mark.parametrize(
    "call",
    [
        lambda: fitline.fit(X, Y.sort_values()),
        lambda: fitline.fit(X.to_numpy(), Y, weights=W[::-1]),
        lambda: fitline.fit({"a": X.a, "y": Y[::-1]}, "y"),
        lambda: fitline.fit(X, Y).update(X[::-1], Y),
        lambda: fitline.evaluate(fitline.fit(X, Y), X, Y[::-1]),
    ],
)
def test_the_same_labels_in_another_order_are_refused(call):
    with pytest.raises(fitline.FitlineError, match="same index labels"):
        call()


def test_other_labels_pair_by_position():
    assert fitline.fit(X, Y.set_axis(Y.index + 1)).coef == pytest.approx(fitline.fit(X, Y).coef)


def test_a_row_with_integer_labels_is_read_by_label():
    x = pd.DataFrame(X.to_numpy())
    model = fitline.fit(x, Y)
    for row in (x.iloc[0][::-1], x.iloc[0][::-1].to_dict()):
        assert model.predict(row) == pytest.approx(model.intercept + x.iloc[0] @ model.coef)
    assert len(fitline.fit(x[[0]], Y).predict(x[0])) == COUNT


@pytest.mark.parametrize("held", [list, pl.Series, lambda ids: pd.array(ids, "Int64")])
@pytest.mark.parametrize("x", [X, X.to_numpy()], ids=["frame", "matrix"])
def test_long_cluster_numbers_stay_apart_and_a_missing_one_is_left_out(x, held):
    model = fitline.fit(x, Y, cluster_by=held([None, *(G[1:] + 2 * 10**17).tolist()]))
    peer = sm.OLS(Y[1:], sm.add_constant(X[1:])).fit(cov_type="cluster", cov_kwds={"groups": G[1:]})
    np.testing.assert_allclose(model.inference.std_errors, peer.bse)


def test_x_and_y_of_a_merged_dask_frame_stay_paired():
    other = dd.from_pandas(pd.DataFrame({"g": range(9), "z": 0.0}), 3)
    merged = dd.from_pandas(FRAME, 8).merge(other, on="g", broadcast=False)
    for _attempt in range(3):
        model = fitline.fit(merged[list(X)], merged.y, weights=merged.w)
        np.testing.assert_allclose(model.coef, fitline.fit(X, Y, weights=W).coef)


@pytest.mark.parametrize(
    "call",
    [
        lambda d: fitline.fit(d[list(X)].to_dask_array(lengths=True), d.y.to_dask_array(True)),
        lambda d: fitline.fit(d[list(X)], d.y.repartition(npartitions=1)),
        lambda d: fitline.fit(d, "y", features=list(X), test_size=0.2),
    ],
    ids=["arrays", "other partitions", "test rows"],
)
def test_positions_in_a_shuffled_dask_frame_need_it_persisted(call):
    shuffled = dd.from_pandas(FRAME, 3).shuffle("g")
    with pytest.raises(fitline.FitlineError, match="persist"):
        call(shuffled)
    assert call(shuffled.persist()).coef == pytest.approx([1, 2, -3], abs=0.4)
