"""The methods ranked on the same folds."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import fitline
from fitline.solvers.validation import fold_numbers


def test_each_error_is_that_of_the_method_on_the_same_folds(homes):
    frame = homes.drop(columns="w")
    ranking = fitline.compare(frame, "price", folds=4).ranking
    errors = {entry.method: entry.rmse for entry in ranking}
    assert list(errors.values()) == sorted(errors.values())
    for method in ("ridge", "lasso", "elasticnet"):
        model = fitline.fit(frame, "price", method=method, folds=4)
        assert errors[method] == pytest.approx(model.penalty.validation_rmse)
    x = pd.get_dummies(frame.drop(columns="price"), drop_first=True, dtype=float)
    split = PredefinedSplit(fold_numbers(np.arange(len(frame)), 4, 0))
    held = cross_val_predict(LinearRegression(), x, frame.price, cv=split)
    assert errors["ols"] == pytest.approx(np.sqrt(np.mean((frame.price - held) ** 2)))
    held = cross_val_predict(QuantileRegressor(alpha=0), x[["area", "age"]], frame.price, cv=split)
    ranking = fitline.compare(frame, "price", features=["area", "age"], folds=4).ranking
    median = next(entry for entry in ranking if entry.method == "quantile")
    assert median.rmse == pytest.approx(np.sqrt(np.mean((frame.price - held) ** 2)))


def test_the_lasso_wins_where_few_of_many_columns_matter():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 250))
    ranking = fitline.compare(x, 5 * x[:, 0] + rng.normal(size=60)).ranking
    assert ranking[0].method == "lasso"
    assert ranking[-1].rmse > 3 * ranking[0].rmse


def test_folds_are_even_and_follow_no_cycle_in_the_rows():
    numbers = fold_numbers(np.arange(7000), 7, 0)
    assert (np.bincount(numbers) == 1000).all()
    assert np.bincount(numbers[::7]).min() > 100


def test_the_command_prints_the_ranking(cli, houses):
    record = json.loads(cli("compare", houses, "--target", "price", "--json").stdout)
    assert record == fitline.compare(houses, "price").to_dict()
    assert {e["method"] for e in record["ranking"]} == {
        *("ols", "ridge", "lasso", "elasticnet"),
        *("huber", "quantile"),
    }
    assert "over 5 folds" in cli("compare", houses, "--target", "price").stdout


@pytest.mark.parametrize(
    ("options", "message"), [({"alpha": 1}, "no use for alpha="), ({"folds": 20}, "more folds")]
)
def test_options_that_cannot_be_meant_are_refused(houses, options, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.compare(houses, "price", **options)
