"""Simulates known truth, and prints how often intervals cover it and false effects are found.

    python benchmarks/calibration.py [METHOD ...] [CONDITION ...]

In every table `x` has no effect, but goes with `z`, which has one. BENCHMARK_SEED draws other data.
"""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
import pandas as pd

import fitline

ROWS, NEW_ROWS = 600, 1000
LEVEL, TOLERANCE = 0.95, 0.03
COVER_RUNS, EFFECT_RUNS = 30, 400  # standard errors of about 0.5 and 1.1 points
METHODS = {
    "ols": {},
    "ridge": {"method": "ridge"},
    "lasso": {"method": "lasso"},
    "gd": {"method": "gd"},
    "huber": {"method": "huber"},
    "quantile": {"method": "quantile"},
    "auto": {"auto": True},
}
WITH_ERRORS = ("ols", "gd", "huber", "quantile")  # the others give no standard errors


class Case(NamedTuple):
    fitted: pd.DataFrame
    new: pd.DataFrame
    concerned: np.ndarray  # of the new rows, those that the condition touches
    options: dict


def plain(rng, count=ROWS + NEW_ROWS, others=2):
    """Features, and the target without its noise, whose standard deviation is to be about 1."""
    z, own = rng.normal(size=(2, count))
    rest = rng.normal(size=(others, count))
    columns = {"x": 0.7 * z + 0.7 * own, "z": z} | {f"v{i}": v for i, v in enumerate(rest)}
    return pd.DataFrame(columns | {"y": 20 + 2 * z + rest.sum(axis=0) / others**0.5})


def case(table, concerned, **options):
    return Case(table[:ROWS], table[ROWS:], np.asarray(concerned)[ROWS:], options)


def gaps(rng):
    """A fifth of z is missing, more often where x is high, and a tenth of a category."""
    table = plain(rng)
    count, high = len(table), table.x + rng.normal(size=len(table)) > 0
    table["y"] += 1.5 * high + rng.normal(size=count)
    table["kind"] = pd.Series(np.where(high, "house", "flat")).mask(rng.random(count) < 0.1)
    table["z"] = table.z.mask(rng.random(count) < np.where(table.x > 0, 0.3, 0.1))
    return case(table, table.isna().any(axis=1))


def weights(rng):
    """The noise's variance is one over a weight from 0.2 to 5. The light rows are concerned."""
    table = plain(rng)
    table["w"] = np.exp(rng.uniform(np.log(0.2), np.log(5), len(table)))
    table["y"] += rng.normal(size=len(table)) / np.sqrt(table.w)
    return case(table, table.w < 0.5, weights="w")


def clusters(rng, large=0, **options):
    """Forty clusters share part of x and half of the noise. New rows come from new clusters."""
    table = plain(rng)
    firm = np.append(np.arange(ROWS) % 40, 40 + np.arange(NEW_ROWS) // 2)
    firm[:large] = 0
    shared = rng.normal(size=(2, firm.max() + 1))
    table["x"] += shared[0, firm]
    table["y"] += (shared[1, firm] + rng.normal(size=len(table))) / 2**0.5
    table["firm"] = [f"firm {code}" for code in firm]
    return case(table, firm >= 0, cluster_by="firm", **options)


def uneven_clusters(rng):
    """The same, but one cluster holds half of the rows. The errors are the jackknife's."""
    return clusters(rng, large=ROWS // 2, errors="hc3")


def rare_levels(rng):
    """150 levels of Zipf's sizes, whose effects are as large as the noise. Under 5 rows is rare."""
    table, shares = plain(rng), 1 / np.arange(1, 151)
    level = rng.choice(150, len(table), p=shares / shares.sum())
    table["street"] = [f"{chr(97 + code % 26)}{chr(97 + code // 26)} street" for code in level]
    table["y"] += rng.normal(size=150)[level] + rng.normal(size=len(table))
    return case(table, np.bincount(level[:ROWS], minlength=150)[level] < 5)


def skewed_noise(rng):
    """The noise is log-normal, with a skewness of 3.7."""
    table = plain(rng)
    table["y"] += np.exp(0.8 * rng.normal(size=len(table))) / 1.3
    return case(table, np.ones(len(table), bool))


def extrapolation(rng, idle=0):
    """Twenty features. Half of the new rows lie six times as far out, on the same plane."""
    table = plain(rng, others=18 - idle)
    table[[f"idle{i}" for i in range(idle)]] = rng.normal(size=(len(table), idle))
    far = np.arange(len(table)) >= ROWS + NEW_ROWS // 2
    table.loc[far] *= 6
    table["y"] += rng.normal(size=len(table)) - 100 * far  # the intercept does not grow
    return case(table, far)


def few_effects(rng):
    """The same, but only three of the features have an effect."""
    return extrapolation(rng, idle=16)


CONDITIONS: dict[str, Callable[[np.random.Generator], Case]] = {
    draw.__name__: draw
    for draw in (
        *(gaps, weights, clusters, uneven_clusters),
        *(rare_levels, skewed_noise, extrapolation, few_effects),
    )
}


class Cell(NamedTuple):
    """Shares; None where there are no such rows, or the method gives no p-values."""

    concerned: float
    others: float | None
    false_effects: float | None


def measure(method, condition, cover_runs=COVER_RUNS, effect_runs=EFFECT_RUNS, seed=0):
    rng, inside, concerned, found = np.random.default_rng(seed), [], [], []
    for run in range(max(cover_runs, effect_runs)):
        fitted, new, touched, options = CONDITIONS[condition](rng)
        if method not in WITH_ERRORS and "cluster_by" in options:
            fitted, options = fitted.drop(columns="firm"), {}
        model = fitline.fit(fitted, "y", **METHODS[method], **options)
        if run < cover_runs:
            band, y = model.predict_interval(new, LEVEL), new.y.to_numpy()
            inside += ((band.lower <= y) & (y <= band.upper)).tolist()
            concerned += touched.tolist()
        if model.inference:
            found.append(model.inference.p_values[1 + model.terms.index("x")] < 1 - LEVEL)
        elif run + 1 >= cover_runs:
            break
    inside, concerned = np.array(inside), np.array(concerned)
    others = None if concerned.all() else inside[~concerned].mean()
    return Cell(inside[concerned].mean(), others, np.mean(found) if found else None)


def shown(share, nominal):
    if share is None:
        return "–"
    text = f"{100 * share:.1f}"
    return f"**{text}**" if abs(share - nominal) > TOLERANCE else text


def is_distinct(pair):
    """Without a penalty, it makes no difference how many of the effects are zero."""
    condition, method = pair
    return condition != "few_effects" or method not in WITH_ERRORS


def line(condition, method):
    cell = measure(method, condition, seed=int(os.environ.get("BENCHMARK_SEED", "0")))
    figures = map(shown, cell, (LEVEL, LEVEL, 1 - LEVEL))
    return f"| {condition.replace('_', ' ')} | {method} | {' | '.join(figures)} |"


if __name__ == "__main__":
    asked = ([n for n in names if n in sys.argv] or names for names in (CONDITIONS, METHODS))
    print("| Condition | Method | Cover, rows concerned | Cover, other rows | False effects |")
    print("|---|---|--:|--:|--:|")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each core has a process of its own
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for text in pool.map(line, *zip(*filter(is_distinct, product(*asked)), strict=True)):
            print(text, flush=True)
