"""Automatic fitting beside gradient boosting, on every fifth row of each market.

python benchmarks/auto.py           simulated markets, and a million rows from a file
python benchmarks/auto.py FOLDER    the public markets of docs/auto.md found under FOLDER
"""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from time import perf_counter

import lightgbm
import numpy as np
import pandas as pd
from harness import FITLINE, SEED, duration, process, row, scratch, timed
from sklearn.ensemble import HistGradientBoostingRegressor

import fitline

# By file: the target, and the columns that name a row or give the price away.
PUBLIC = {
    "AmesHousing.csv": ("SalePrice", ["Order", "PID"]),
    "kc_house_data.csv": ("price", ["id"]),
    "BostonHousing.csv": ("medv", []),
    "california_housing.csv": ("median_house_value", []),
    "taiwan_real_estate.xlsx": ("Y house price of unit area", ["No"]),
    "shanghai_lianjia_rich_bom.csv": ("总价", ["链家编号", "标题", "url", "每平方售价"]),
}


def simulated(count: int) -> pd.DataFrame:
    """Sales with curves, an interaction, hills of price, districts and heavy-tailed noise."""
    rng = np.random.default_rng(SEED)
    area, age = rng.lognormal(4.5, 0.4, count), rng.uniform(0, 80, count)
    place, district = rng.normal(size=(2, count)), rng.integers(0, 60, count)
    extras = rng.gamma(2, size=(10, count))
    log = 8 + 0.8 * np.log(area) + 0.2 * np.exp(-age / 12) + rng.normal(0, 0.1, 60)[district]
    log += 0.003 * (np.log(area) - 4.5) * (age - 40) + rng.normal(0, 0.03, 10) @ np.sqrt(extras)
    for centre in rng.normal(size=(30, 2, 1)):
        log += rng.normal(0, 0.2) * np.exp(-4 * np.sum((place - centre) ** 2, axis=0))
    columns = {"area": area, "age": age, "lat": 47 + place[0] / 10, "lon": 8 + place[1] / 10}
    columns |= {f"extra_{k}": extra for k, extra in enumerate(extras)}
    names = np.array([a + b for a, b in product("abcdef", "klmnopqrst")])
    price = np.exp(log + 0.07 * rng.standard_t(4, count)).round()
    return pd.DataFrame(columns).round(5).assign(district=names[district], price=price)


def public(folder: Path) -> Iterator[tuple[str, pd.DataFrame, str]]:
    found = [path for name in PUBLIC for path in folder.rglob(name)]
    if not found:
        sys.exit(f"{folder} holds none of {', '.join(PUBLIC)}")
    for path in found:
        target, unwanted = PUBLIC[path.name]
        read = pd.read_excel if path.suffix == ".xlsx" else pd.read_csv
        yield path.stem, read(path).drop(columns=unwanted), target


def for_trees(features: pd.DataFrame, held: np.ndarray, most: int | None) -> pd.DataFrame:
    """Text as categories, of at most `most` levels."""
    features = features.copy()
    for name in features.select_dtypes(exclude="number"):
        common = features[name][~held].value_counts().index[:most]
        features[name] = features[name].where(features[name].isin(common)).astype("category")
    return features


def tuned_lightgbm(x: pd.DataFrame, y: pd.Series) -> lightgbm.Booster:
    """The best of twelve settings, each stopped early on a fifth of the rows, then refitted."""
    check = np.arange(len(x)) % 5 == 0
    results = []
    for objective, leaves, share in product(("l2", "huber"), (7, 31, 127), (0.3, 0.7)):
        options = {"objective": objective, "num_leaves": leaves, "feature_fraction": share}
        options |= {"alpha": 0.1, "learning_rate": 0.05, "min_data_in_leaf": 5, "metric": "l1"}
        options |= {"cat_smooth": 5, "min_data_per_group": 10, "verbose": -1, "seed": SEED}
        fit, stop = (lightgbm.Dataset(x[rows], y[rows]) for rows in (~check, check))
        patience = lightgbm.early_stopping(50, verbose=False)
        model = lightgbm.train(options, fit, 3000, [stop], callbacks=[patience])
        results.append((model.best_score["valid_0"]["l1"], model.best_iteration, options))
    _error, rounds, options = min(results, key=lambda result: result[0])
    return lightgbm.train(options, lightgbm.Dataset(x, y), rounds)


def contest(name: str, table: pd.DataFrame, target: str, *, tuned: bool) -> None:
    held = np.arange(len(table)) % 5 == 4
    truth, logs = table[target][held].to_numpy(), np.log(table[target][~held])

    def error(predicted: np.ndarray) -> str:
        return f"{np.median(np.abs(predicted / truth - 1)):.2%}"

    ours = timed(lambda: fitline.fit(table[~held], target, auto=True))
    got = ours.answer.predict_interval(table[held], 0.9)
    cover = np.mean((got.lower <= truth) & (truth <= got.upper))
    x = for_trees(table.drop(columns=target), held, 250)
    theirs = timed(lambda: HistGradientBoostingRegressor(random_state=0).fit(x[~held], logs))
    note = f"median error {error(got.prediction)} against "
    note += f"{error(np.exp(theirs.answer.predict(x[held])))}; 90% intervals cover {cover:.1%}"
    if tuned:
        x = for_trees(table.drop(columns=target), held, None)
        x.columns = [f"x{place}" for place in range(x.shape[1])]  # LightGBM refuses some names
        note += f"; tuned LightGBM {error(np.exp(tuned_lightgbm(x[~held], logs).predict(x[held])))}"
    work = f"Automatic fit, {name}, {len(logs):,} rows"
    row(work, "library", ours.seconds, "scikit-learn boosting", theirs.seconds, 0.1, note)


def large_file(count: int) -> None:
    path = scratch() / f"market_{count}.csv"
    if not path.exists():
        simulated(count).to_csv(path, index=False)
    start = perf_counter()
    peak = process(FITLINE, "fit", path, "--target", "price", "--auto").megabytes
    work, seconds = f"Automatic fit, simulated CSV, {count:,} rows", perf_counter() - start
    print(f"| {work} | command line | {duration(seconds)} | | | | | {peak:,.0f} MB at most |")


def main(folder: str | None = None) -> None:
    if folder:
        for market in public(Path(folder)):
            contest(*market, tuned=True)
        return
    contest("simulated", simulated(1000), "price", tuned=True)
    contest("simulated", simulated(21_000), "price", tuned=False)
    large_file(1_000_000)


if __name__ == "__main__":
    main(*sys.argv[1:2])
