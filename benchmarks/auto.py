"""Automatic fitting beside gradient boosting: its time, its error and the cover of its intervals.

python benchmarks/auto.py           simulated markets, and a large file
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
NAMES = ["pinx", "sale_id"]  # of parcels and deeds, which trees cannot use
Market = tuple[str, pd.DataFrame, str, np.ndarray]  # its name, rows, target and held-out rows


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


def public(folder: Path) -> Iterator[Market]:
    """Every fifth row is held out."""
    for path in (path for name in PUBLIC for path in folder.rglob(name)):
        target, unwanted = PUBLIC[path.name]
        table = (pd.read_excel if path.suffix == ".xlsx" else pd.read_csv)(path)
        yield path.stem, table.drop(columns=unwanted), target, np.arange(len(table)) % 5 == 4


def later_sales(folder: Path) -> Iterator[Market]:
    """The sales from some day on are held out."""

    def split(name: str, table: pd.DataFrame, first: str, cut: str, end: str) -> Market:
        table = table[table.sold.between(first, end, inclusive="left")].reset_index(drop=True)
        return f"{name} from {cut}", table, "price", (table.sold >= cut).to_numpy()

    for path in folder.rglob("queens.csv.gz"):
        table = pd.read_csv(path).rename(columns={"SALE PRICE": "price", "SALE DATE": "sold"})
        table["sold"] = pd.to_datetime(table.sold, format="%m/%d/%y")
        yield split("Queens", table[table.price >= 100_000], "2022", "2022-10-01", "2023")
    for path in folder.rglob("seattle.csv.gz"):
        table = pd.read_csv(path, parse_dates=["sale_date"])
        table = table.rename(columns={"sale_price": "price", "sale_date": "sold"})
        for year in (2012, 2014, 2016):
            yield split("Seattle", table, f"{year - 2}", f"{year}", f"{year + 1}")
    for path in folder.rglob("beijing_lianjia_sold_gbk.csv"):
        table = pd.read_csv(path, encoding="gbk", encoding_errors="replace").iloc[:-1, 3:-4]
        table = table.drop(columns=["Price", "DOM", "Followers"])
        table = table.rename(columns={"Total price": "price", "TradeTime": "sold"})
        table = table.astype({"sold": "datetime64[s]", "CommunityID": str})
        yield split("Beijing", table, "2016", "2016-10-01", "2018")
    for path in folder.rglob("nanjing_lianjia_sold.csv"):
        table = pd.read_csv(path).drop(columns="unit_price").drop_duplicates()
        table["price"] = pd.to_numeric(table.pop("total_price"), errors="coerce")
        table["sold"] = pd.to_datetime(table.pop("sign_time"), format="%Y.%m.%d", errors="coerce")
        for name, digits in (("area", r"([\d.]+)"), ("build_year", r"(\d{4})")):
            table[name] = table[name].str.extract(digits)[0].astype(float)
        yield split("Nanjing", table[table.price >= 10], "2012", "2018", "2019")
    for path in folder.rglob("singapore.csv.gz"):
        table = pd.read_csv(path, parse_dates=["month"], dtype={"block": str})
        table = table.rename(columns={"resale_price": "price", "month": "sold"})
        yield split("Singapore", table, "2015", "2016-08-01", "2017")
    for path in folder.rglob("lucas.csv.gz"):
        table = pd.read_csv(path).drop(columns="avalue")
        table["sold"] = pd.to_datetime(table.pop("sdate").astype(str), format="%y%m%d")
        yield split("Lucas County", table, "1993", "1997-11-01", "1999")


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


def contest(name: str, table: pd.DataFrame, target: str, held: np.ndarray) -> None:
    """Against tuning LightGBM, which gets the log price with any linear trend taken out."""
    truth, logs = table[target][held].to_numpy(), np.log(table[target][~held])

    def error(predicted: np.ndarray) -> str:
        return f"{np.median(np.abs(predicted / truth - 1)):.2%}"

    ours = timed(lambda: fitline.fit(table[~held], target, auto=True))
    got = ours.answer.predict_interval(table[held], 0.9)
    inside = pd.Series((got.lower <= truth) & (truth <= got.upper))
    fifths = inside.groupby(pd.qcut(got.prediction, 5, labels=False)).mean()
    cheapest = inside[got.prediction <= np.quantile(got.prediction, 0.1)].mean()

    features, trend = table.drop(columns=[target, *NAMES], errors="ignore"), np.zeros(len(table))
    dated = "sold" in features
    if dated:
        features["sold"] = (features.sold - features.sold.min()).dt.days
    x = for_trees(features, held, 250)
    boosting = HistGradientBoostingRegressor(random_state=0)
    if dated:  # trees cannot carry a trend forward, so it is found from a fit without the date
        timeless = x[~held].drop(columns="sold")
        left = logs - boosting.fit(timeless, logs).predict(timeless)
        trend = np.polyfit(x.sold[~held], left, 1)[0] * x.sold.to_numpy()
    plain = boosting.fit(x[~held], logs - trend[~held]).predict(x[held])
    x = for_trees(features, held, None)
    x.columns = [f"x{index}" for index in range(x.shape[1])]  # LightGBM refuses some names
    start = perf_counter()
    tuned = tuned_lightgbm(x[~held], logs - trend[~held])
    seconds = perf_counter() - start
    note = (
        f"median error {error(got.prediction)} against "
        f"{error(np.exp(tuned.predict(x[held]) + trend[held]))}, and "
        f"{error(np.exp(plain + trend[held]))} for scikit-learn's boosting; 90% intervals cover "
        f"{inside.mean():.1%}, {fifths.min():.0%} to {fifths.max():.0%} of each fifth by value, "
        f"and {cheapest:.0%} of the cheapest tenth"
    )
    work = f"Automatic fit, {name}, {len(logs):,} rows"
    row(work, "library", ours.seconds, "LightGBM, twelve settings", seconds, 1, note)


def large_file(count: int) -> None:
    path = scratch() / f"market_{count}.csv"
    if not path.exists():
        simulated(count).to_csv(path, index=False)
    start = perf_counter()
    peak = process(FITLINE, "fit", path, "--target", "price", "--auto").megabytes
    work, seconds = f"Automatic fit, simulated CSV, {count:,} rows", perf_counter() - start
    print(f"| {work} | command line | {duration(seconds)} | | | | | {peak:,.0f} MB at most |")


def main(folder: str | None = None) -> None:
    if not folder:
        for count in (1_250, 12_500):
            contest("simulated", simulated(count), "price", np.arange(count) % 5 == 4)
        large_file(200_000)
        return
    markets = [*public(Path(folder)), *later_sales(Path(folder))]
    if not markets:
        sys.exit(f"{folder} holds none of the files of docs/auto.md")
    for market in markets:
        contest(*market)


if __name__ == "__main__":
    main(*sys.argv[1:2])
