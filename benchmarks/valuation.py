"""Valuing one home and a roll, and the ratio study."""

from pathlib import Path

import assesspy
import numpy as np
import polars as pl
from harness import FITLINE, SEED, alone, compare, duration, process, scratch, timed

import fitline
from fitline.valuation.measures import Ratios

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "sales_simulated.csv"
PART = {"area": 120, "district": "Riverside"}
HOME = PART | {
    "latitude": 45.985,
    "longitude": -29.98,
    "rooms": 4,
    "age": 12,
    "condition": "good",
    "garage": "no",
}


def sales_file(count: int) -> Path:
    """The example's sales, drawn again and again with a little noise."""
    path, random = scratch() / f"valuation-{count}.csv", np.random.default_rng([SEED, count])
    if not path.exists():
        drawn = pl.read_csv(EXAMPLE).sample(count, with_replacement=True, seed=SEED)
        drawn.drop("sale_id").with_columns(
            (pl.col("latitude", "longitude") + random.normal(0, 0.002, count)).round(5),
            (pl.col("price") * random.lognormal(0, 0.07, count)).round(),
        ).write_csv(path)
    return path


def command(work: str, *words: object) -> None:
    """A row for a command, with its peak memory."""
    seconds, done = timed(lambda: process(FITLINE, *words))
    print(
        f"| {work} | command | {duration(seconds)} | | | | | {done.megabytes:.0f} MB |", flush=True
    )


def valuations(model: fitline.Model, saved: Path) -> None:
    valuer = fitline.Valuer(model, sales_file(20_000))
    alone("Value a home among 20,000 prepared sales", "library", lambda: valuer.value(HOME))
    alone("The same, with 6 of 8 attributes assumed", "library", lambda: valuer.value(PART))
    words = ["value", saved, *(f"{name}={value}" for name, value in HOME.items())]
    command("Value a home from 600 sales", *words, "--sales", EXAMPLE)
    command("Value a home from 2M sales", *words, "--sales", sales_file(2_000_000))


def roll(saved: Path) -> None:
    """The parcels are another draw, with their prices dropped."""
    parcels, output = scratch() / "valuation-roll.csv", scratch() / "valuation-valued.csv"
    pl.read_csv(sales_file(100_000)).drop("price").write_csv(parcels)
    words = ["value", saved, "--roll", parcels, "--date", "2026-01-01", "-o", output]
    work = "Value a roll of 100,000 parcels"
    command(work, *words)
    command(
        f"{work}, five comparables each from 200,000 sales", *words, "--sales", sales_file(200_000)
    )


def ratio_studies(model: fitline.Model, saved: Path) -> None:
    random = np.random.default_rng(SEED)
    prices = random.lognormal(12, 0.5, 200_000)
    estimates = prices * random.lognormal(0, 0.1, len(prices))

    def ours() -> list[float | None]:
        ratios = Ratios.of(estimates, prices)
        return [ratios.cod, ratios.prd, ratios.prb]

    def theirs() -> list[float]:
        pair = estimates.tolist(), prices.tolist()
        return [measure(*pair) for measure in (assesspy.cod, assesspy.prd, assesspy.prb)]

    compare("COD, PRD and PRB of 200,000 sales", "library", ours, {"assesspy": theirs}, goal=2)
    new = sales_file(20_000)
    alone("Ratio study of 20,000 new sales", "library", lambda: fitline.ratio_study(model, new))
    command("Ratio study of 600 sales, with five automatic refits", "evaluate", saved, EXAMPLE)


def main() -> None:
    model, saved = fitline.fit(EXAMPLE, "price", auto=True), scratch() / "valuation.json"
    model.save(saved)
    valuations(model, saved)
    roll(saved)
    ratio_studies(model, saved)


if __name__ == "__main__":
    main()
