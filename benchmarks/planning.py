"""Tuning and budget plans."""

import runpy
from pathlib import Path

import numpy as np
import polars as pl
from harness import FITLINE, SEED, alone, compare, digits, process, scratch
from scipy.optimize import least_squares, minimize
from scipy.signal import lfilter

import fitline

MAKER = Path(__file__).resolve().parents[1] / "examples" / "make_weekly_simulated.py"
simulate = runpy.run_path(str(MAKER))["simulate"]
CHANNELS = ["tv", "search", "print"]
FORMULA = "sales ~ carryover(tv) + carryover(search) + carryover(print) + season(week)"
DRAWS = 512


def bootstrap(data: pl.DataFrame) -> np.ndarray:
    """The same model by nonlinear least squares, refitted as often as fitline draws."""
    spend, sales = data[CHANNELS].to_numpy().T, data["sales"].to_numpy()
    angles = np.outer(np.arange(len(sales)) * 7 / 365.2425, [2 * np.pi, 4 * np.pi])
    still = np.column_stack([np.ones(len(sales)), np.sin(angles), np.cos(angles)])

    def solved(shape: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stocks = [
            lfilter([1 - decay], [1, -decay], x, zi=[decay * opening * x.mean()])[0]
            for x, decay, opening in zip(spend, shape[:3], shape[3:], strict=True)
        ]
        x = np.column_stack([*stocks, still])
        coef = np.linalg.lstsq(x, y)[0]
        return coef, y - x @ coef

    def tuned(y: np.ndarray, start: np.ndarray) -> np.ndarray:
        bounds = 0, [0.95] * 3 + [2] * 3
        return least_squares(lambda shape: solved(shape, y)[1], start, bounds=bounds, ftol=1e-4).x

    shape = tuned(sales, np.array([0.3] * 3 + [1] * 3))
    coef, residuals = solved(shape, sales)
    for noise in np.random.default_rng(SEED).choice(residuals, (DRAWS, len(sales))):
        tuned(sales - residuals + noise, shape)
    return coef[:3]


def splits(width: int) -> None:
    random, names = np.random.default_rng(SEED), [f"channel{i}" for i in range(width)]
    spend = random.uniform(1, 100, (2000, width))
    sales = np.sqrt(spend) @ random.uniform(2, 3, width) + random.normal(size=len(spend))
    data = pl.DataFrame(spend, names).with_columns(sales=sales)
    model = fitline.fit(data, formula="sales ~ " + " + ".join(f"sqrt({name})" for name in names))
    budget, limits = 40 * width, list(zip(spend.min(axis=0), spend.max(axis=0), strict=True))

    starts = random.uniform(20, 60, (4, width))  # as many as fitline climbs from

    def loss(split: np.ndarray) -> float:
        return -model.predict(split[None])[0]

    def slsqp() -> np.ndarray:
        total = {"type": "eq", "fun": lambda split: split.sum() - budget}
        runs = (
            minimize(loss, start, bounds=limits, constraints=total, tol=1e-10) for start in starts
        )
        return min(runs, key=lambda run: run.fun).x

    compare(
        f"Best split, {width} channels",
        "library",
        lambda: list(fitline.plan(model, budget, band=np.inf).spend.values()),
        {"SciPy SLSQP on `predict`, four starts, no intervals": slsqp},
    )


def main() -> None:
    data = simulate(SEED)
    compare(
        f"Tune 3 carry-overs with {DRAWS} draws, 156 weeks",
        "library",
        lambda: fitline.fit(data, formula=FORMULA).coef[:3],
        {"SciPy least_squares, bootstrapped": lambda: bootstrap(data)},
        answers=lambda ours, theirs: f"tv and search: {digits(ours[:2], theirs[:2])}",
    )
    long = simulate(SEED, weeks=10_000)
    alone(
        "Tune 3 carry-overs, 10,000 periods", "library", lambda: fitline.fit(long, formula=FORMULA)
    )
    splits(3)
    splits(20)
    model, path = fitline.fit(data, formula=FORMULA), scratch() / "weekly.json"
    planner = fitline.Planner(model)
    alone("One plan with intervals, tuned model", "library", lambda: planner.outcome({"tv": 120}))
    model.save(path)
    alone(
        "Best split, tuned model",
        "command line",
        lambda: process(FITLINE, "plan", path, "--budget", 200),
    )


if __name__ == "__main__":
    main()
