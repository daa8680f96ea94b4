"""`fitline fit` on simulated files, timed as whole processes."""

import json
import sys
from functools import partial

import numpy as np
import polars as pl
from harness import FITLINE, SEED, alone, compare, digits, duration, process, row, scratch, timed

import fitline

GLUM = """
import sys, glum, pandas as pd
kinds = {"district": "category", "kind": "category"}
frame = pd.read_csv(sys.argv[1], engine="pyarrow", dtype=kinds)
model = glum.GeneralizedLinearRegressor(alpha=0, drop_first=True)
print(model.fit(frame.drop(columns="y"), frame.y).coef_[:10].tolist())
"""
READING = """
import sys, polars as pl
print(sum(batch.height for batch in pl.scan_csv(sys.argv[1]).collect_batches()))
"""
STATSMODELS = """
import sys, pandas as pd, statsmodels.api as sm
frame = pd.read_csv(sys.argv[1])
fit = sm.OLS(frame.price, sm.add_constant(frame[["area", "rooms"]])).fit()
fit.summary()
print(fit.params.tolist()[1:])
"""


def large_csv():
    """4,000,000 rows: ten numbers, categories of 200 and 8 levels, and a target."""
    path = scratch() / "large.csv"
    if not path.exists():
        rng, count = np.random.default_rng(SEED), 4_000_000
        x = rng.normal(5, 2, (count, 10)).round(3)
        district, kind = rng.integers(200, size=count), rng.integers(8, size=count)
        y = x @ rng.normal(size=10) + rng.normal(size=200)[district] + kind + rng.normal(size=count)
        pl.DataFrame(x, schema=[f"x{place}" for place in range(10)]).with_columns(
            district=pl.Series([f"d{code}" for code in range(200)]).gather(district),
            kind=pl.Series(list("abcdefgh")).gather(kind),
            y=pl.Series(y.round(3)),
        ).write_csv(path)
    return path


def fit(*paths, target="y"):
    return process(FITLINE, "fit", *paths, "--target", target, "--json")


def script(code, path):
    return process(sys.executable, "-c", code, path)


def agreement(ours, theirs):
    expected = json.loads(theirs.output)
    coef = list(json.loads(ours.output)["coefficients"].values())[: len(expected)]
    return f"{digits(coef, expected)}; {ours.megabytes:,.0f} MB against {theirs.megabytes:,.0f}"


def main() -> None:
    path, houses = large_csv(), fitline.examples_folder() / "houses.csv"
    work = f"a {path.stat().st_size / 1e6:.0f} MB CSV with categories"
    ours, glum = timed(partial(fit, path)), timed(partial(script, GLUM, path))
    row(
        work,
        "command line",
        ours.seconds,
        "glum",
        glum.seconds,
        5,
        agreement(ours.answer, glum.answer),
    )
    reading = timed(partial(script, READING, path))
    row(
        work, "command line", ours.seconds, "only reading it, Polars", reading.seconds, 1 / 1.75, ""
    )

    tenfold = scratch() / "tenfold.csv"
    header, _, rows = path.read_bytes().partition(b"\n")
    with tenfold.open("wb") as file:
        file.writelines([header + b"\n", *[rows] * 10])
    seconds, done = timed(partial(fit, tenfold))
    tenfold.unlink()
    note = f"{seconds / ours.seconds:.1f} times the time; {done.megabytes:,.0f} MB"
    print(f"| the same, ten times the rows | command line | {duration(seconds)} | | | | | {note} |")

    peers = {"pandas, statsmodels": partial(script, STATSMODELS, houses)}
    compare(
        "16 rows",
        "command line",
        partial(fit, houses, target="price"),
        peers,
        goal=2,
        answers=agreement,
    )
    alone("`--help`", "command line", partial(process, FITLINE, "--help"), "the goal is 200 ms")


if __name__ == "__main__":
    main()
