"""Media models: their speed, and their accuracy.

python benchmarks/media.py                             # times, beside pymc-marketing if installed
python benchmarks/media.py recovery [SEEDS [MARKET…]]  # on the markets of markets.py
python benchmarks/media.py files FILE…                 # robyn_weekly.csv or retailer.csv

The peer is pymc-marketing 0.19.2. Its first run compiles, so time the second.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
from harness import SEED, alone, compare
from markets import MARKETS, Market, forty_regions, straight, ten_channels
from scipy.optimize import minimize

import fitline

SEEDS, TEST_WEEKS = 20, 42
BAND = 0.5  # of current spend: how far the truly best split may move, as the default plan may
# By file: the date, the target, a pattern for the channels, and one for the peer's controls.
FILES = {
    "robyn_weekly.csv": ("DATE", "revenue", "^.*_S$", "^(competitor_sales_B|newsletter)$"),
    "retailer.csv": ("wk_strt_dt", "sales", "^mdsp_.*$", "^(me_|st_|mrkdn_|hldy_).*$"),
}


def later_weeks(
    name: str, table: pl.DataFrame, date: str, target: str, channels: list, controls: list
) -> None:
    """Fit without the last weeks, and predict them."""
    actual = table[target].to_numpy()[-TEST_WEEKS:]

    def ours() -> np.ndarray:
        model = fitline.fit(table[:-TEST_WEEKS], target, channels=channels)
        return model.predict(table[-TEST_WEEKS:])

    def pymc() -> np.ndarray:
        from pymc_marketing.mmm import MMM, GeometricAdstock, LogisticSaturation

        standard = (pl.col(controls) - pl.col(controls).mean()) / pl.col(controls).std()
        x = (
            table.with_columns(standard)
            .select(pl.col(date).cast(pl.Datetime), *channels, *controls)
            .to_pandas()
        )
        model = MMM(
            date_column=date,
            channel_columns=channels,
            control_columns=controls or None,
            adstock=GeometricAdstock(l_max=8),
            saturation=LogisticSaturation(),
            yearly_seasonality=2,
        )
        y = table[target][:-TEST_WEEKS].to_pandas()
        model.fit(
            x[:-TEST_WEEKS], y, chains=1, tune=500, draws=500, random_seed=SEED, progressbar=False
        )
        return model.predict(x[-TEST_WEEKS:], include_last_observations=True, progressbar=False)

    def errors(*predictions: np.ndarray) -> str:
        found = (f"{np.sqrt(np.mean((np.ravel(p) - actual) ** 2)):,.0f}" for p in predictions)
        return f"RMSE {' against '.join(found)}"

    work = f"Media model, {name}"
    if find_spec("pymc_marketing"):
        import_module("pymc_marketing.mmm")  # not timed
        compare(work, "library", ours, {"pymc-marketing, one chain": pymc}, goal=10, answers=errors)
    else:
        alone(work, "library", ours, f"{errors(ours())}; pymc-marketing is not installed")


def public_file(path: Path) -> None:
    date, target, *patterns = FILES[path.name]
    table = pl.read_csv(path, try_parse_dates=True, infer_schema_length=None)
    later_weeks(path.name, table, date, target, *(table.select(p).columns for p in patterns))


def main() -> None:
    random = np.random.default_rng(SEED)
    weekly = straight(random)
    later_weeks("3 channels", weekly.table, "date", "revenue", list(weekly.channels), [])
    for name, market in (
        ("10 channels", ten_channels(random)),
        ("40 regions", forty_regions(random)),
    ):
        _times(name, market)


def _times(name: str, market: Market) -> None:
    def fit() -> fitline.Model:
        return fitline.fit(market.table, "revenue", channels=list(market.channels))

    def keystroke() -> None:
        planner = fitline.Planner(model)
        planner.outcome({}), planner.best(planner.usual_budget)

    model = fit()
    alone(f"Media model, {name}", "library", fit)
    alone(f"Returns, {name}", "library", lambda: fitline.returns(model, market.table))
    alone(f"One plan and the best split, {name}", "library", keystroke)


def recovery(seeds: range, names: list[str]) -> None:
    print("| Market | Cautioned | Miss | Bias | Covered | Best gain won | Sure | Sure and wrong |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for simulated in MARKETS:
        if names and simulated.__name__ not in names:
            continue
        trials = [_trial(simulated(np.random.default_rng([SEED, seed]))) for seed in seeds]
        trusted, errors, covered, gains, sure = map(np.array, zip(*trials, strict=True))
        errors = errors[np.isfinite(errors) & trusted]
        cells = [
            simulated.__name__.replace("_", " "),
            f"{1 - trusted.mean():.0%}",
            f"{np.median(np.abs(errors)):.0%}",
            f"{np.median(errors):+.0%}",
            f"{covered[trusted].mean():.0%}",
            f"{np.divide(*gains.sum(axis=0)):.0%}",
            f"{sure.sum()} of {len(sure)}",
            str(np.sum(sure & (gains[:, 0] < 0))),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def _trial(market: Market) -> tuple[list[bool], list[float], list[bool], list[float], bool]:
    """For each return, whether it has no caution, its relative error and whether it is covered.

    Then the default plan's true gain beside the best in the band, and whether it was called sure.
    """
    truth = market.channels
    model = fitline.fit(market.table, "revenue", channels=list(truth), **market.known)
    found = fitline.returns(model, market.table).channels
    trusted = [not found[name].cautions for name in truth]
    pairs = [(found[name].roi, channel.roi) for name, channel in truth.items()]
    errors = [roi.value / true - 1 if true else np.nan for roi, true in pairs]
    covered = [roi.lower <= true <= roi.upper for roi, true in pairs]
    plan = fitline.plan(model, budget="100%")
    spend, before = np.array([(s.spend, s.historical) for s in plan.channels.values()]).T
    seen = np.array([channel.seen for channel in model.media.channels]).T
    low, high = np.clip([before * (1 - BAND), before * (1 + BAND)], *seen)

    def sales(split: np.ndarray) -> float:
        return sum(c.kept_up(amount)[0] for c, amount in zip(truth.values(), split, strict=True))

    total = {"type": "eq", "fun": lambda split: split.sum() - 1}
    best = min(
        minimize(
            lambda split: -sales(split * plan.budget) / plan.budget,
            start / plan.budget,
            bounds=np.c_[low, high] / plan.budget,
            constraints=total,
        ).fun
        for start in (spend, before, *np.random.default_rng(SEED).uniform(low, high, (4, len(low))))
    )
    gains = [sales(spend) - sales(before), -best * plan.budget - sales(before)]
    return trusted, errors, covered, gains, plan.sure


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["recovery", *rest]:
            recovery(range(int(rest[0]) if rest else SEEDS), rest[1:])
        case ["files", *paths]:
            for path in paths:
                public_file(Path(path))
        case _:
            main()
