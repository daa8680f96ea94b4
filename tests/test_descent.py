"""Gradient descent, against the plain loop over the rows."""

import json

import numpy as np
import pytest
from exact import exact_fit, hard_cases, parameters
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

import fitline
from fitline.methods.descent import Diverged


def simulated(count=120, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(count, 3)) * [300, 50, 0.1] + [0, 10, 5]
    return x, 4 + x @ [0.05, 0.2, 9] + rng.normal(size=count)


def plain_loop(x, y, start, rate, steps, momentum=0.0):
    """Weights and losses by step, on min-max scaled rows."""
    x, y = ((v - v.min(axis=0)) / np.ptp(v, axis=0) for v in (x, y))
    x, weights, velocity = np.column_stack([np.ones(len(y)), x]), [np.array(start, float)], 0
    for _ in range(steps):
        velocity = momentum * velocity - rate * x.T @ (x @ weights[-1] - y) / len(y)
        weights.append(weights[-1] + velocity)
    return np.array(weights), np.mean((weights @ x.T - y) ** 2, axis=1) / 2


@pytest.mark.parametrize("momentum", [None, 0.5])
def test_a_lesson_is_followed_step_for_step_on_the_training_rows(momentum):
    x, y = simulated()
    lesson = {"scale": "minmax", "learning_rate": 0.25, "iterations": 100, "init": [0.5, 1, 1, 1]}
    model = fitline.fit(x, y, method="gd", test_size=0.2, seed=0, momentum=momentum, **lesson)
    x, _, y, _ = train_test_split(x, y, test_size=0.2, random_state=0)
    weights, losses = plain_loop(x, y, lesson["init"], 0.25, 100, momentum or 0)
    np.testing.assert_allclose(model.descent.weights, weights, atol=1e-13)
    np.testing.assert_allclose(model.descent.losses, losses, rtol=1e-11)
    fitted = y.min() + np.ptp(y) * (
        weights[-1, 0] + (x - x.min(0)) / np.ptp(x, 0) @ weights[-1, 1:]
    )
    np.testing.assert_allclose(model.predict(x), fitted, rtol=1e-12)
    gap = np.sqrt(np.mean((fitted - fitline.fit(x, y).predict(x)) ** 2))
    assert model.descent.distance == pytest.approx(gap)
    assert not model.descent.converged and "not converged" in model.warnings[-1]
    assert model.inference is None


@given(
    seed=st.integers(0, 1000),
    closeness=st.sampled_from([1, 0.1, 0.01]),
    intercept=st.booleans(),
    weighted=st.booleans(),
)
def test_left_alone_it_reaches_least_squares(seed, closeness, intercept, weighted):
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(40, 1)) + closeness * rng.normal(size=(40, 3))) * [1e-4, 1, 1e6]
    y, weights = x @ [1e4, 2, 1e-6] + 5 + rng.normal(size=40), rng.uniform(1, 1 + weighted, 40)
    model = fitline.fit(x, y, method="gd", intercept=intercept, weights=weights)
    terms, root = np.column_stack([np.full(40, intercept), x / [1e-4, 1, 1e6]]), np.sqrt(weights)
    exact = np.linalg.lstsq(terms * root[:, None], y * root)[0]
    assert model.descent.converged
    np.testing.assert_allclose([model.intercept, *model.coef * [1e-4, 1, 1e6]], exact, atol=1e-6)


def test_categories_gaps_and_aliases_converge_too(homes):
    homes = homes.assign(double=2 * homes.area, age=homes.age.where(homes.index % 9 > 0))
    formula = "price ~ area + double + age + C(district)"
    model, exact = (fitline.fit(homes, formula=formula, method=m) for m in ("gd", "ols"))
    assert model.descent.converged
    np.testing.assert_allclose(model.predict(homes), exact.predict(homes), rtol=1e-9)


def test_a_rounded_copy_of_a_column_does_not_keep_it_from_converging():
    x, y = simulated()
    x = np.column_stack([x, np.round(x[:, 0] / 10.7639, 3)])
    model = fitline.fit(x, y, method="gd")
    assert model.descent.converged and model.descent.decorrelated
    np.testing.assert_allclose(model.predict(x), fitline.fit(x, y).predict(x), rtol=1e-8)


def test_a_direction_too_flat_to_descend_is_not_called_converged():
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    model = fitline.fit(np.column_stack([a, a + 1e-9 * b]), a + b, method="gd", iterations=999)
    assert not model.descent.converged
    assert model.descent.distance > 0.5


def test_right_fitted_values_with_wrong_coefficients_are_not_called_converged():
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    x = np.column_stack([a, a + 1e-8 * b])
    run = fitline.fit(x, x @ [1, 2], method="gd", iterations=999).descent
    assert run.distance < 1e-7 and not run.converged


@pytest.mark.parametrize(
    ("name", "error"),
    [("powers of the year", 1e-7), ("nearly equal columns", 1e-5), ("uneven weights", 1e-7)],
)
def test_descent_left_to_itself_reaches_the_exact_coefficients(name, error):
    x, y, weights = hard_cases()[name]
    model = fitline.fit(x, y, weights=weights, method="gd")
    assert model.descent.converged
    np.testing.assert_allclose(parameters(model), exact_fit(x, y, weights), rtol=error)


def test_descent_on_powers_of_the_year_can_be_updated():
    x, y, _ = hard_cases()["powers of the year"]
    model = fitline.fit(x[::2], y[::2], method="gd").update(x[1::2], y[1::2])
    np.testing.assert_allclose(parameters(model), exact_fit(x, y), rtol=1e-6)


def test_the_saved_surface_gives_the_losses_and_long_runs_are_thinned(tmp_path):
    fitline.fit(*simulated(), method="gd", learning_rate=1e-4, iterations=20_000).save(
        tmp_path / "m"
    )
    descent = fitline.load(tmp_path / "m").descent
    assert descent.steps[:3] == (0, 1, 2) and descent.steps[-1] == 20_000
    assert len(descent.steps) <= 1000
    away = descent.weights - descent.optimum
    surface = descent.optimal_loss + np.sum(away @ descent.hessian * away, axis=1) / 2
    np.testing.assert_allclose(descent.losses, surface)


def test_the_stated_limit_divides_stable_rates_from_diverging_ones():
    x, y = simulated()
    with pytest.raises(Diverged, match="largest stable rate") as caught:
        fitline.fit(x, y, method="gd", scale="minmax", learning_rate=5, iterations=3000)
    run = caught.value.descent
    assert np.isfinite(run.losses).all() and run.losses[-1] > run.losses[0]
    for factor, falls in ((0.99, True), (1.01, False)):
        losses = plain_loop(x, y, np.zeros(4), factor * run.stable_rate, 400)[1]
        assert (losses[-1] < losses[0]) == falls


def test_a_diverging_command_saves_no_model(cli, houses, tmp_path):
    words = ["fit", houses, "--target", "price", "--method", "gd", "-o", tmp_path / "model.json"]
    done = cli(*words, "--scale", "none", "--learning-rate", 0.1)
    assert done.returncode == 2 and "largest stable rate" in done.stderr
    assert not list(tmp_path.iterdir())
    assert json.loads(cli(*words, "--json").stdout)["descent"]["converged"] is True


def test_mini_batches_are_seeded_and_come_close():
    x, y = simulated(3000)
    first, again, other = (fitline.fit(x, y, method="gd", batch_size=32, seed=s) for s in (1, 1, 2))
    assert (first.coef == again.coef).all() and (first.coef != other.coef).all()
    assert first.r2 > 0.98 * fitline.fit(x, y).r2
    assert not first.descent.converged


@pytest.mark.parametrize("intercept", [True, False])
def test_a_batch_of_all_rows_is_plain_descent(intercept):
    x, y = simulated()
    options = {"learning_rate": 0.1, "iterations": 20, "weights": x[:, 1], "intercept": intercept}
    whole, plain = (fitline.fit(x, y, method="gd", batch_size=b, **options) for b in (500, None))
    np.testing.assert_allclose(whole.descent.weights, plain.descent.weights, atol=1e-12)


def test_added_rows_give_the_run_on_all_rows():
    x, y = simulated()
    updated = fitline.fit(x[:50], y[:50], method="gd", iterations=5).update(x[50:], y[50:])
    np.testing.assert_allclose(updated.coef, fitline.fit(x, y, method="gd", iterations=5).coef)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"init": [1, 2]}, "needs 3 start values, not 2: one each for the bias, area, rooms"),
        ({"init": [1e200, 0, 0]}, "too large"),
        ({"learning_rate": 0}, "above 0"),
        ({"learning_rate": 1e300}, "largest stable rate"),
        ({"iterations": 10**9}, "from 0 to"),
        ({"momentum": 1}, "below 1"),
        ({"batch_size": 0}, "at least 1"),
        ({"batch_size": 1, "learning_rate": 1.0}, "Mini-batch descent diverged"),
        ({"alpha": 1}, "gd. has no use for alpha="),
        ({"positive": True}, "gd. has no use for positive="),
    ],
)
def test_options_that_cannot_be_meant_are_refused(houses, options, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.fit(houses, "price", method="gd", **options)
