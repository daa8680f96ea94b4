"""Simulated Parquet files on a Dask cluster of two one-thread workers on this machine."""

import pickle
import shutil
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from distributed import Client, LocalCluster
from harness import FITLINE, SEED, compare, digits, duration, process, scratch, timed

import fitline

PART_ROWS, PARTS, WIDTH = 2_000_000, 50, 10
NAMES = [f"x{place}" for place in range(WIDTH)]


def write_parts(folder):
    """One part, linked 50 times: the exact answer for all is then that of the one."""
    rng = np.random.default_rng(SEED)
    x = rng.normal(5, 2, (PART_ROWS, WIDTH))
    y = x @ rng.normal(size=WIDTH) + rng.normal(size=PART_ROWS)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    pl.DataFrame(x, schema=NAMES).with_columns(y=y).write_parquet(folder / "00.parquet")
    for place in range(1, PARTS):
        (folder / f"{place:02}.parquet").hardlink_to(folder / "00.parquet")
    return np.linalg.lstsq(x - x.mean(axis=0), y - y.mean())[0]


def read_array(path):
    return pl.read_parquet(path).to_numpy(order="c")


def peak_megabytes():
    """Of this process, on Linux."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def main() -> None:
    # Here, because workers import this file, and the peer's modules would count as their memory.
    import dask
    import dask.array as da
    from dask_ml.linear_model import LinearRegression

    warnings.simplefilter("ignore")  # the peer's
    folder = scratch() / "parts"
    truth, work = write_parts(folder), f"{PARTS * PART_ROWS:,} × {WIDTH} of Parquet"
    seconds, done = timed(partial(process, FITLINE, "fit", folder / "*.parquet", "--target", "y"))
    print(f"| {work} | command line | {duration(seconds)} | | | | | {done.megabytes:,.0f} MB |")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        command = (
            FITLINE,
            "fit",
            folder / "*.parquet",
            "--target",
            "y",
            "--cluster",
            cluster.scheduler_address,
        )
        seconds, done = timed(partial(process, *command))
        part = fitline.fit(folder / "00.parquet", "y")
        sent = len(pickle.dumps((part.stats, part.column_stats, part.account)))
        note = (
            f"{max(client.run(peak_megabytes).values()):,.0f} MB a worker, "
            f"{done.megabytes:,.0f} MB the client; {sent:,} bytes a part"
        )
        print(f"| {work} | `--cluster` | {duration(seconds)} | | | | | {note} |")

        rows = [dask.delayed(read_array)(folder / f"{place:02}.parquet") for place in range(4)]
        rows = da.concatenate(
            [da.from_delayed(part, (PART_ROWS, WIDTH + 1), float) for part in rows]
        )
        x, y = dask.persist(rows[:, :-1], rows[:, -1])

        def correct(*answers):
            mine, theirs = (digits(answer, truth).split()[0] for answer in answers)
            return f"{mine} correct digits against {theirs}"

        # Its default penalty would change the answer, so it is made negligible.
        peers = {"dask-ml": lambda: LinearRegression(C=1e12).fit(x, y).coef_}
        compare(
            f"{4 * PART_ROWS:,} × {WIDTH} on the workers",
            "Dask arrays",
            lambda: fitline.fit(x, y).coef,
            peers,
            goal=5,
            answers=correct,
        )
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
