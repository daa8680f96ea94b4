"""Penalties, descent and the scikit-learn estimators, on simulated data."""

import json
import sys
import warnings
from importlib.util import find_spec

import numpy as np
import polars as pl
from harness import FITLINE, SEED, alone, compare, digits, process, row, scratch, timed
from scipy import sparse
from sklearn import linear_model as theirs

import fitline
import fitline.sklearn as ours

SHELL = "`fitline.sklearn`"


def simulated(count, width, useful=20):
    rng = np.random.default_rng(SEED)
    x = rng.normal(size=(count, width))
    return x, x[:, :useful] @ rng.normal(size=min(useful, width)) + rng.normal(size=count)


def judge(x, y):
    """Compares two fitted estimators on the objective at fitline's alpha."""

    def answers(mine, peer):
        alpha = getattr(mine, "alpha_", None) or getattr(mine, "alpha", 0)
        share = getattr(mine, "l1_ratio_", getattr(mine, "l1_ratio", 1))
        if "Ridge" in type(mine).__name__:
            alpha, share = alpha / len(y), 0

        def objective(fit):
            penalty = share * np.abs(fit.coef_).sum() + (1 - share) * np.sum(fit.coef_**2) / 2
            return np.mean((y - fit.predict(x)) ** 2) / 2 + alpha * penalty

        gain = 1 - objective(mine) / objective(peer)
        verdict = "equal" if abs(gain) < 1e-12 else "lower" if gain > 0 else "**higher**"
        return f"objective {verdict}; {digits(mine.coef_, peer.coef_)}"

    return answers


def estimator(name, x, y, goal=1, **params):
    shape = " × ".join(f"{size:,}" for size in x.shape) + ", sparse" * sparse.issparse(x)
    given = ", ".join(f"{key}={value:.2g}" for key, value in params.items())
    mine, peer = getattr(ours, name), getattr(theirs, name)
    compare(
        f"`{name}({given})`, {shape}",
        SHELL,
        lambda: mine(**params).fit(x, y),
        {"scikit-learn": lambda: peer(**params).fit(x, y)},
        goal=goal,
        answers=judge(x, y),
    )


def small():
    x, y = simulated(1000, 10)
    estimator("Ridge", x, y)
    estimator("Lasso", x, y, alpha=0.1)
    estimator("RidgeCV", x, y)
    estimator("LassoCV", x, y, cv=5)


def tall():
    estimator("LassoCV", *simulated(300_000, 60), goal=25, cv=5)
    x, y = simulated(500_000, 100)
    estimator("RidgeCV", x, y, goal=20, cv=5)
    alone(
        "Lasso with cross-validation, 500,000 × 100",
        "library",
        lambda: fitline.fit(x, y, method="lasso"),
    )
    alone("`compare`, 500,000 × 100", "library", lambda: fitline.compare(x, y))


def wide():
    x, y = simulated(500, 5000)
    estimator("LassoCV", x, y, cv=5)
    estimator("Ridge", x, y)
    work = "Lasso with cross-validation, 500 × 5,000"
    if not find_spec("adelie"):
        alone(work, "library", lambda: fitline.fit(x, y, method="lasso"), "adelie is not installed")
        return
    import adelie

    columns, loss = np.asfortranarray(x), adelie.glm.gaussian(y)

    def peer():
        # adelie's default path ends at 0.1 of the largest alpha, before the lowest error.
        search = adelie.cv_grpnet(
            columns, loss, n_folds=5, min_ratio=0.01, seed=SEED, progress_bar=False
        )
        return search.fit(columns, loss, progress_bar=False)

    def answers(_mine, state):
        alpha = float(state.lmdas[-1])
        exact = fitline.fit(x, y, method="lasso", alpha=alpha, scale="none")
        return f"{digits(exact.coef, state.betas[-1].toarray())} at one alpha"

    peers = {"adelie": peer}
    compare(work, "library", lambda: fitline.fit(x, y, method="lasso"), peers, answers=answers)
    search = ours.LassoCV(cv=5, eps=0.01)
    compare(f"{work}, adelie's grid", SHELL, lambda: search.fit(x, y), peers, answers=answers)


def scattered():
    rng = np.random.default_rng(SEED)
    x = sparse.random_array((20_000, 20_000), density=0.001, rng=rng, format="csc")
    y = x[:, :200] @ rng.normal(size=200) * 3 + rng.normal(size=20_000)
    estimator("Lasso", x, y, alpha=2e-4)
    estimator("Ridge", x, y)
    estimator("Ridge", x, y, tol=1e-10)
    x = sparse.random_array((3_000, 100_000), density=0.002, rng=rng, format="csr")
    estimator("Ridge", x, x[:, :2_000] @ rng.normal(size=2_000) + rng.normal(size=3_000))
    x = sparse.random_array((500_000, 500), density=0.01, rng=rng, format="csr")
    estimator("Ridge", x, x @ rng.normal(size=500) + rng.normal(size=500_000))


def descent():
    x, y = simulated(500_000, 20)

    def loop():
        weights, bias = np.zeros(20), 0.0
        for _ in range(300):
            errors = x @ weights + bias - y
            weights -= 0.01 * (errors @ x) / len(y)
            bias -= 0.01 * errors.mean()
        return weights

    options = {"method": "gd", "scale": "none", "learning_rate": 0.01, "iterations": 300}
    work, peers = "300 steps of descent, 500,000 × 20", {"NumPy loop": loop}
    compare(work, "library", lambda: fitline.fit(x, y, **options).coef, peers, goal=50)


def command_line():
    path = scratch() / "penalised.csv"
    x, y = simulated(500_000, 20)
    pl.DataFrame(x.round(4)).with_columns(y=y.round(4)).write_csv(path)
    script = (
        "import sys, pandas; from sklearn.linear_model import LassoCV; "
        "x = pandas.read_csv(sys.argv[1]); y = x.pop('y'); "
        "print(LassoCV(cv=5).fit(x, y).coef_.tolist())"
    )
    mine = timed(
        lambda: process(FITLINE, "fit", path, "--target", "y", "--method", "lasso", "--json")
    )
    peer = timed(lambda: process(sys.executable, "-c", script, path))
    coef = list(json.loads(mine.answer.output)["coefficients"].values())
    same = f"{digits(coef, json.loads(peer.answer.output))}, each at its own alpha"
    work = "Lasso with cross-validation, CSV of 500,000 × 20"
    row(work, "command line", mine.seconds, "pandas, scikit-learn", peer.seconds, 1, same)


def main() -> None:
    warnings.simplefilter("ignore")  # scikit-learn's solver stops early on the wide data
    for part in (small, tall, wide, scattered, descent, command_line):
        part()


if __name__ == "__main__":
    main()
