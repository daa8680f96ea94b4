"""Any split of the rows gives the model, and the sample, of the whole."""

from itertools import pairwise

import numpy as np
import pandas as pd
from exact import parameters
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline
from fitline.data.sampling import at_most, sample_batches
from fitline.io.batch import Batch
from fitline.io.hashing import row_hashes, uniform
from fitline.sklearn import LinearRegression

COUNT = 60
seeds = st.integers(0, 2**32)
cuts = st.lists(st.integers(12, COUNT - 1), unique=True, min_size=1, max_size=4).map(
    lambda inner: [slice(*ends) for ends in pairwise([0, *sorted(inner), COUNT])]
)


def simulated(seed, offset):
    rng = np.random.default_rng(seed)
    x, weights = offset + rng.normal(size=(COUNT, 3)), rng.uniform(0.01, 100, COUNT)
    return x, (x - offset) @ [1, 2, 3] + rng.normal(size=COUNT), weights


@given(seeds, cuts, st.sampled_from([0, 1e3, -1e8]))
def test_arrays_split_anywhere_merge_to_the_whole(seed, runs, offset):
    x, y, weights = simulated(seed, offset)
    root = np.sqrt(weights)[:, None]
    whole = np.linalg.lstsq(np.c_[x - offset, np.ones(COUNT)] * root, y * root[:, 0])[0][:-1]
    model = fitline.fit(x[runs[0]], y[runs[0]], weights=weights[runs[0]])
    for run in runs[1:]:
        model = model.update(x[run], y[run], weights=weights[run])
    estimator = LinearRegression()
    for run in reversed(runs):
        estimator.partial_fit(x[run], y[run], weights[run])
    np.testing.assert_allclose([model.coef, estimator.coef_], [whole, whole], rtol=1e-9)


@settings(max_examples=15)
@given(seeds, cuts)
def test_levels_that_come_late_merge_to_the_whole(seed, runs):
    x, y, weights = simulated(seed, 1e4)
    frame = pd.DataFrame({"a": x[:, 0], "g": np.repeat([*"pqrstu"], 10), "w": weights, "y": y})
    options = {"formula": "y ~ a + C(g)", "weights": "w"}
    model, whole = fitline.fit(frame[runs[0]], **options), fitline.fit(frame, **options)
    for run in runs[1:]:
        model = model.update(frame[run])
    np.testing.assert_allclose(parameters(model), parameters(whole), rtol=1e-9)
    np.testing.assert_allclose(model.inference.std_errors, whole.inference.std_errors, rtol=1e-9)


@given(seeds, cuts, st.integers(1, COUNT + 5))
def test_a_sample_owes_nothing_to_the_batches(seed, runs, size):
    indices = np.arange(COUNT)
    batch = Batch(0, COUNT, {"x": indices * 1.0})
    sample = sample_batches(((batch.take(run), indices[run]) for run in runs), size, seed)
    lowest = sorted(np.argsort(uniform(indices, seed))[:size])
    assert sample.batch.numbers["x"].tolist() == sample.indices.tolist() == lowest
    assert (sample.total, at_most(size, indices, seed).tolist()) == (COUNT, lowest)


def test_rows_of_small_whole_numbers_have_distinct_hashes():
    grid = np.indices((8,) * 6).reshape(6, -1).astype(float)
    batch = Batch(0, 8**6, dict(zip("abcdef", grid, strict=True)))
    assert len(np.unique(row_hashes(batch, "abcdef"))) == 8**6
