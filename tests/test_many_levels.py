"""Penalties on a category of hundreds or thousands of levels, which have solvers of their own."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import fitline


def zoned(levels, rows):
    """A table, and its terms as a sparse matrix whose columns are named as a model names them."""
    rng = np.random.default_rng(levels)
    zone, x = rng.permutation(rows) % levels, rng.normal(50, 3, (rows, 2))
    y = x @ [2, -1] + rng.normal(size=levels)[zone] + rng.normal(size=rows)
    names = np.array([f"z{level}" for level in range(levels)])
    table = pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "zone": names[zone], "y": y})
    dummies = sparse.csc_array((np.ones(rows), (np.arange(rows), zone)))
    terms = ["a", "b", *(f"zone[{name}]" for name in names)]
    return table, sparse.hstack([x - x.mean(axis=0), dummies]).tocsc(), terms


@pytest.mark.parametrize("levels", [600, 2100])
def test_a_ridge_path_solves_the_normal_equations_at_every_alpha(levels):
    table, x, terms = zoned(levels, 12 * levels)
    model, y = fitline.fit(table, "y", method="ridge"), table["y"].to_numpy()
    mean, path = x.mean(axis=0), model.penalty.path
    cross = (x.T @ x).toarray() - len(y) * np.outer(mean, mean)
    shown = [terms.index(model.column_map.terms[term]) for term in path.terms]
    for at in (0, 50, 99):
        ridge = np.diag(path.alphas[at] * cross.diagonal() / len(y))
        exact = np.linalg.solve(cross + ridge, x.T @ (y - y.mean()))
        np.testing.assert_allclose(path.coef[at], exact[shown], rtol=1e-7)


def test_a_lasso_on_thousands_of_levels_is_optimal_and_validates_at_the_true_noise():
    table, x, terms = zoned(2100, 40_000)
    model, y = fitline.fit(table, "y", method="lasso"), table["y"].to_numpy()
    coef = np.array(list(map(dict(zip(model.terms, model.coef, strict=True)).get, terms)))
    spread = np.sqrt((x * x).mean(axis=0) - x.mean(axis=0) ** 2)
    pull = x.T @ (y - model.predict(table)) / len(y) / spread / model.penalty.alpha
    np.testing.assert_allclose(pull[coef != 0], np.sign(coef[coef != 0]), atol=1e-4)
    assert np.abs(pull).max() < 1 + 1e-4
    assert model.penalty.validation_rmse == pytest.approx(1.03, abs=0.02)
