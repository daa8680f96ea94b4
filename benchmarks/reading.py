"""Reading tables: a listing export with units in its cells, a clean file, and `inspect`."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import FITLINE, SEED, compare, process, scratch

import fitline
from fitline.io.inputs import open_table

ROWS = 1_000_000
TERMS = ["户型_室", "户型_厅", "面积", "楼层_层", "建筑时间"]
CAREFUL_PANDAS = r"""
import json, sys
import pandas as pd
import statsmodels.api as sm

raw = pd.read_csv(sys.argv[1], encoding="gb18030", na_values=["暂无数据"], dtype=str)
def number(column, unit):
    return pd.to_numeric(raw[column].str.removesuffix(unit), errors="coerce")
price = number("总价", "万").fillna(number("总价", "亿") * 1e4)
x = pd.concat([
    raw["户型"].str.extract(r"(\d+)室(\d+)厅").astype(float),
    number("面积", "平米"),
    raw["楼层"].str.extract(r"(\d+)层").astype(float),
    number("建筑时间", "年建"),
    pd.get_dummies(raw["楼层"].str.partition("/")[0], drop_first=True, dtype=float),
    pd.get_dummies(raw["区域"].str.strip(), drop_first=True, dtype=float),
], axis=1)
fitted = sm.OLS(price.to_numpy(), sm.add_constant(x.to_numpy(float)), missing="drop").fit()
print(json.dumps(fitted.params[1:6].tolist()))
"""


def listings(rows: int) -> Path:
    """A simulated export in GBK, with units, compound cells, gaps and a unit price."""
    path = scratch() / f"listings-{rows}.csv"
    if path.exists():
        return path
    random = np.random.default_rng(SEED)
    area, year = random.lognormal(4.5, 0.35, rows).round(2), random.integers(1980, 2024, rows)
    rooms, district = random.integers(1, 6, rows), random.integers(0, 16, rows)
    price = 5 * area + 9 * rooms + 20 * district + 2 * (year - 1980) + random.normal(0, 30, rows)
    values = pl.DataFrame(
        {
            "area": area,
            "year": year,
            "rooms": rooms,
            "halls": random.integers(0, 3, rows),
            "district": [
                f"{name}区" for name in np.array([*"东南西北中江河湖海山林城新老上下"])[district]
            ],
            "zone": random.choice(["低区", "中区", "高区"], rows),
            "floors": random.integers(4, 34, rows),
            "price": price.round(1),
            "rate": (1e4 * price / area).astype(int),
            "gap": random.random(rows) < 0.01,
        }
    )
    cells = values.select(
        区域="district",
        户型=pl.format("{}室{}厅", "rooms", "halls"),
        面积=pl.format("{}平米", "area"),
        楼层=pl.format("{}/{}层", "zone", "floors"),
        建筑时间=pl.format("{}年建", "year"),
        单价=pl.format("单价{}元/平米", "rate"),
        总价=pl.when("gap").then(pl.lit("暂无数据")).otherwise(pl.format("{}万", "price")),
    )
    path.write_bytes(cells.write_csv(line_terminator="\r\n").encode("gbk"))
    return path


def clean_file(rows: int) -> Path:
    """Ten simulated numbers and two categories."""
    path = scratch() / f"clean-{rows}.csv"
    if not path.exists():
        random = np.random.default_rng(SEED)
        columns = {f"x{n}": random.normal(size=rows).round(3) for n in range(10)}
        for name, count in (("shop", 200), ("kind", 8)):
            columns[name] = np.array([f"{name}{n}" for n in range(count)])[
                random.integers(0, count, rows)
            ]
        pl.DataFrame(columns).write_csv(path)
    return path


def fit_listings(rows: int) -> None:
    path = listings(rows)

    def ours() -> list[float]:
        report = json.loads(process(FITLINE, "fit", path, "--target", "总价", "--json").output)
        return [report["coefficients"][term] for term in TERMS]

    def theirs() -> list[float]:
        return json.loads(process(sys.executable, "-c", CAREFUL_PANDAS, path).output)

    work = f"Fit a GBK file with units in its cells, {rows:,} rows"
    compare(work, "command line", ours, {"pandas, statsmodels": theirs}, goal=2)


def read_clean(rows: int) -> None:
    path = clean_file(rows)

    def ours() -> float:
        table = open_table(path)
        return sum(np.abs(batch.numbers["x9"]).sum() for batch in table.batches(table.columns))

    def in_batches() -> float:
        return sum(frame["x9"].abs().sum() for frame in pl.scan_csv(path).collect_batches())

    # Being ready for messy cells may cost a clean file a tenth of its time.
    work = f"Read a clean CSV in batches, {rows:,} × 12"
    compare(work, "library", ours, {"Polars, with no checks or level codes": in_batches}, goal=0.9)


def inspect_clean(rows: int) -> None:
    path = clean_file(rows)

    def described() -> float:
        frame = pd.read_csv(path)
        frame.duplicated().sum()
        return frame.describe(include="all").loc["max", "x9"]

    compare(
        f"Inspect a CSV, {rows:,} × 12",
        "library",
        lambda: fitline.inspect(path).columns["x9"].high,
        {"pandas": described},
        goal=2,
    )


def main() -> None:
    fit_listings(3000)
    fit_listings(ROWS)
    read_clean(4 * ROWS)
    inspect_clean(200)
    inspect_clean(ROWS)


if __name__ == "__main__":
    main()
