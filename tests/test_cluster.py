"""Fits on a real Dask cluster, with worker processes on loopback."""

import json
import os
import socket

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from exact import exact_fit, hard_cases, parameters

import fitline


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as connected:
        yield connected


@pytest.fixture
def parts(homes):
    """Uneven parts, some empty, each with its own districts, and a gap in the last alone."""
    homes = homes.sort_values("district", ignore_index=True)
    homes.loc[390, "age"] = homes.loc[300, "price"] = None
    return [homes[a:b] for a, b in [(0, 0), (0, 7), (7, 250), (250, 250), (250, 400)]]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "held",
    [
        lambda y: y.to_numpy(),
        lambda y: da.from_array(y.to_numpy(), 70),
        lambda y: dd.from_pandas(y.to_frame(), 2),
        lambda y: dd.from_pandas(y.astype("Float64"), 3).reset_index(drop=True),
    ],
    ids=["numpy", "dask array", "frame", "nullable, with another index"],
)
def test_a_target_beside_a_frame_matches_by_place(client, parts, held):
    whole = pd.concat(parts)
    ours = fitline.fit(lazily(parts)[["area", "district"]], held(whole.price))
    local = fitline.fit(whole, "price", features=["area", "district"])
    np.testing.assert_allclose(parameters(ours), parameters(local), rtol=1e-9)


def test_a_target_of_another_length_is_refused(client, parts):
    with pytest.raises(fitline.FitlineError, match="same number of rows"):
        fitline.fit(lazily(parts).area, lazily(parts[:3]).price)


def lazily(parts):
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=parts[0])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"errors": "hc3", "weights": "w"},
        {"cluster_by": "agent"},
        {"test_size": 0.25},
        {"method": "ridge"},
        {"method": "lasso"},
        {"method": "gd", "learning_rate": 0.1, "iterations": 50},
    ],
    ids=str,
)
def test_any_partitioning_gives_the_local_answer(client, parts, options):
    ours = fitline.fit(lazily(parts), "price", **options)
    local = fitline.fit(pd.concat(parts), "price", **options)
    assert (ours.terms, {*ours.account.left_out}) == (local.terms, {*local.account.left_out})
    np.testing.assert_allclose(parameters(ours), parameters(local), rtol=1e-9)
    ends = [
        model.predict_interval(parts[1], interval="prediction").upper for model in (ours, local)
    ]
    np.testing.assert_allclose(*ends, rtol=1e-9)
    if local.inference:
        np.testing.assert_allclose(ours.inference.std_errors, local.inference.std_errors, 1e-9)


def test_a_column_that_is_constant_in_the_first_parts_stays_a_feature(client):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=70_000), "late": np.arange(70_000) // 60_000, "one": 1}
    )
    frame["y"] = frame.x + 5 * frame.late + rng.normal(size=70_000)
    assert fitline.fit(dd.from_pandas(frame, npartitions=7), "y").terms == ["x", "late"]


@pytest.mark.parametrize("name", ["timestamps", "nearly equal columns", "uneven weights"])
def test_arrays_keep_their_digits(client, name):
    x, y, weights = hard_cases()[name]
    model = fitline.fit(da.from_array(x, chunks=(17, 2)), da.from_array(y, 50), weights=weights)
    np.testing.assert_allclose(parameters(model), exact_fit(x, y, weights), rtol=1e-12)
    np.testing.assert_allclose(
        model.predict(da.from_array(x, 40)).compute(), model.predict(x), 1e-6
    )


def test_predictions_are_lazy(client, parts):
    model, whole = fitline.fit(parts[2], "price"), pd.concat(parts)
    np.testing.assert_allclose(model.predict(lazily(parts)).compute(), model.predict(whole))
    ours, local = model.predict_interval(lazily(parts)).compute(), model.predict_interval(whole)
    np.testing.assert_allclose(ours.upper, local.upper)
    assert ours["flags"].tolist() == ["; ".join(flags) for flags in local.flags]


def test_the_command_line_fits_and_predicts_files(client, parts, cli, tmp_path):
    for place, part in enumerate(parts):
        part.to_parquet(tmp_path / f"{place}.parquet", index=False)
    files, path, whole = tmp_path / "*.parquet", tmp_path / "model.json", pd.concat(parts)
    done = cli("fit", files, "--target", "price", "-o", path, "--json", "--cluster", "local")
    assert done.stderr == ""
    local = fitline.fit(whole, "price")
    np.testing.assert_allclose(
        list(json.loads(done.stdout)["coefficients"].values()), local.coef, 1e-9
    )
    cli("predict", path, files, "-o", tmp_path / "out", "--cluster", client.scheduler.address)
    np.testing.assert_allclose(pd.read_parquet(tmp_path / "out").prediction, local.predict(whole))


@pytest.mark.parametrize("options", [{"auto": True}, {"method": "gd", "batch_size": 10}], ids=str)
def test_what_needs_the_rows_says_so(client, parts, options):
    with pytest.raises(fitline.FitlineError, match="cannot run on Dask"):
        fitline.fit(lazily(parts), "price", **options)


def test_a_worker_may_die_in_the_middle(client, tmp_path):
    rng, marker = np.random.default_rng(0), tmp_path / "died"
    x, y = rng.normal(size=(8000, 3)), rng.normal(size=8000)

    def fatal_once(block, block_id):
        if block_id[0] == 5 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    lazy = da.from_array(x, chunks=(1000, 3)).map_blocks(fatal_once, meta=x[:0])
    np.testing.assert_allclose(
        parameters(fitline.fit(lazy, y)), parameters(fitline.fit(x, y)), 1e-9
    )
    assert marker.exists()


def test_an_unreachable_scheduler(cli, houses):
    with socket.socket() as silent:  # ours, and never listening
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        done = cli("fit", houses, "--target", "price", "--cluster", address)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert address in done.stderr
