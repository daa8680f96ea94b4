"""Tensors from TensorFlow, PyTorch, JAX and CuPy, on the GPU where there is one."""

import os
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from exact import exact_fit, hard_cases, parameters

import fitline

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
CASES = hard_cases()


def installed(name):
    required = os.environ.get("FITLINE_REQUIRE_TENSORS") and name != "cupy"
    if not required and not find_spec(name):
        pytest.skip(f"{name} is not installed")
    return import_module(name)


@pytest.fixture(params=["tensorflow", "torch", "jax", "cupy", "torch, in place", "jax, in place"])
def tensor(request, monkeypatch):
    """Makes a tensor. "In place" sends one on the CPU down the path that a GPU's takes."""
    name, _, in_place = request.param.partition(", ")
    module = installed(name)
    if in_place:
        monkeypatch.setattr("fitline.data.tensors.unwrapped", lambda tensor: tensor)

    def made(values):
        if name == "torch":
            module.backends.cuda.matmul.allow_tf32 = True
            return module.tensor(values, device="cuda" if module.cuda.is_available() else "cpu")
        if name == "jax":
            with module.enable_x64(True):
                return module.numpy.asarray(values)
        return module.constant(values) if name == "tensorflow" else module.asarray(values)

    return made


def test_the_lesson_from_float32_tensors(tensor, houses):
    area, _, price = np.loadtxt(houses, "f4", delimiter=",", skiprows=1, unpack=True)
    model = fitline.fit(tensor(area), tensor(price[:, None]))
    # Exact for the float32 values, which are themselves up to 6e-8 from the lesson's decimals.
    np.testing.assert_allclose(
        parameters(model), exact_fit(area[:, None].tolist(), price.tolist()), 1e-13
    )
    np.testing.assert_allclose(parameters(model), [5.410840339418002, 0.8945605120044221], 1e-6)
    new = tensor(np.array([128.15, 45, 141.43], "f4"))
    for values in (model.predict(new), model.predict_interval(new).prediction):
        assert (type(values), str(values.device)) == (type(new), str(new.device))
        assert [round(float(value), 2) for value in values] == [120.05, 45.67, 131.93]


@pytest.mark.parametrize("name", CASES)
def test_hard_cases_keep_their_digits(tensor, name):
    x, y, weights = CASES[name]
    model = fitline.fit(tensor(x), tensor(y), weights=None if weights is None else tensor(weights))
    np.testing.assert_allclose(parameters(model), exact_fit(x.tolist(), y.tolist(), weights), 1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"errors": "hc3"},
        {"method": "lasso"},
        {"method": "ridge"},
        {"method": "gd"},
        {"test_size": 0.2},
    ],
    ids=str,
)
@pytest.mark.parametrize("gap", [1.0, np.nan])
def test_every_method_gives_the_numpy_answer(tensor, options, gap):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    y = x @ [1, 2, 3] + rng.normal(size=300)
    x[7, 1] = gap
    ours, theirs = fitline.fit(tensor(x), tensor(y), **options), fitline.fit(x, y, **options)
    np.testing.assert_allclose(parameters(ours), parameters(theirs), rtol=1e-9)
    ends = [model.predict_interval(x).upper for model in (ours, theirs)]
    np.testing.assert_allclose(*ends, rtol=1e-7)


@pytest.mark.parametrize("name", ["float32 offsets", "nearly equal columns", "uneven weights"])
def test_host_rows_stream_through_a_device(name):
    device = "cuda" if installed("torch").cuda.is_available() else "cpu:0"
    x, y, weights = CASES[name]
    model = fitline.fit(x, y, weights=weights, device=device)
    np.testing.assert_allclose(parameters(model), exact_fit(x.tolist(), y.tolist(), weights), 1e-12)


def test_a_file_streams_through_a_device(homes, tmp_path):
    device = "cuda" if installed("torch").cuda.is_available() else "cpu:0"
    homes.to_csv(tmp_path / "homes.csv", index=False)
    ours = fitline.fit(tmp_path / "homes.csv", "price", weights="w", device=device)
    np.testing.assert_allclose(ours.coef, fitline.fit(homes, "price", weights="w").coef, 1e-11)


def test_an_unusable_device_gets_a_clear_message():
    with pytest.raises(fitline.FitlineError, match="Cannot use the device 'cuda:99'"):
        fitline.fit([1, 2, 3], [1, 2, 4], device="cuda:99")


def test_nothing_heavy_is_imported_unasked():
    script = (
        "import sys, fitline; fitline.fit([1, 2, 3], [1, 2, 4]).predict([5]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"torch", "jax", "tensorflow", "cupy", "dask", "sklearn", "polars", "scipy"}
    assert "fitline.api" in loaded
    assert not heavy & set(loaded)
