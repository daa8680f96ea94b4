"""Huber and quantile regression, and searches among terms, on simulated data."""

import numpy as np
import pandas as pd
import pyfixest
import statsmodels.api as sm
from harness import SEED, alone, compare, digits
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import HuberRegressor, LinearRegression

import fitline

QUANTILE = 0.9


def simulated(count, width):
    rng = np.random.default_rng(SEED)
    x = rng.normal(size=(count, width))
    return x, x @ rng.normal(size=width) + rng.standard_t(3, count)


def huber(count, width, goal):
    x, y = simulated(count, width)
    peers = {"scikit-learn": lambda: HuberRegressor().fit(x, y).coef_}
    if count < 10_000:
        peers["statsmodels"] = lambda: sm.RLM(y, sm.add_constant(x)).fit().params[1:]
    work = f"Huber, {count:,} × {width} (scikit-learn's scale differs)"
    compare(work, "`fit`", lambda: fitline.fit(x, y, method="huber").coef, peers, goal=goal)


def quantile(count, width):
    x, y = simulated(count, width)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    formula = "y ~ " + " + ".join(frame.columns[:-1])

    def ours():
        model = fitline.fit(formula, frame, method="quantile", quantile=QUANTILE)
        return np.append(model.intercept, model.coef)

    def loss(estimates):
        residuals = y - estimates[0] - x @ estimates[1:]
        return residuals @ (QUANTILE - (residuals < 0))

    def answers(mine, peer):
        verdict = "no higher" if loss(mine) <= loss(peer) * (1 + 1e-13) else "**higher**"
        return f"loss {verdict}; {digits(mine, peer)}"

    def peer():
        return pyfixest.quantreg(formula, frame, quantile=QUANTILE).coef().to_numpy()

    work = f"{QUANTILE} quantile, {count:,} × {width}"
    compare(work, "`fit`", ours, {"pyfixest": peer}, goal=3, answers=answers)


def searches():
    x, y = simulated(5_000, 20)
    selector = SequentialFeatureSelector(LinearRegression(), n_features_to_select=10)

    def forward():
        chosen = fitline.fit(x, y, method="forward").details.path[10].terms
        return {int(name[1:]) - 1 for name in chosen}

    compare(
        "Forward selection, 5,000 × 20",
        "`fit`",
        forward,
        {"scikit-learn": lambda: set(selector.fit(x, y).get_support(indices=True).tolist())},
        goal=2,
        answers=lambda mine, peer: f"{len(mine & peer)} of the first 10 terms agree",
    )
    x, y = simulated(500, 30)
    alone("Best subsets, 500 × 30", "`fit`", lambda: fitline.fit(x, y, method="subsets"))


if __name__ == "__main__":
    huber(1_000, 5, goal=1)
    huber(500_000, 20, goal=3)
    quantile(1_000, 5)
    quantile(500_000, 20)
    searches()
