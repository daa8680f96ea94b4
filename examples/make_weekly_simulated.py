"""Makes weekly_simulated.csv: three years of made-up spend and sales, with a known answer.

In the long run a unit spent on tv returns 2, on search 3 and on print nothing.
"""

from pathlib import Path

import numpy as np
import polars as pl

# By channel: usual spend, return, and the share of its effect that carries into the next week.
CHANNELS = {"tv": (100, 2.0, 0.6), "search": (60, 3.0, 0.2), "print": (40, 0.0, 0.0)}


def simulate(seed: int, weeks: int = 156, noise: float = 20.0) -> pl.DataFrame:
    random, week = np.random.default_rng(seed), np.arange(weeks)
    season = np.sin(2 * np.pi * week * 7 / 365.2425)
    table = {"week": np.datetime64("2022-01-03") + np.timedelta64(7, "D") * week}
    sales = 500 + 80 * season + random.normal(0, noise, weeks)
    for name, (usual, gain, decay) in CHANNELS.items():
        # More is spent in the high season, which misleads a model that has no seasonal term.
        table[name] = (usual * (random.uniform(0.3, 1.7, weeks) + 0.2 * season)).round(1)
        stock = 0.0
        for now, spend in enumerate(table[name]):
            stock = decay * stock + (1 - decay) * spend
            sales[now] += gain * stock
    return pl.DataFrame(table | {"sales": sales.round(1)})


if __name__ == "__main__":
    simulate(seed=1).write_csv(Path(__file__).with_name("weekly_simulated.csv"))
