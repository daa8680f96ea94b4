"""The server on loopback: the API, alone and under load, and the pages on a large market."""

import json
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl
from harness import FITLINE, SEED, alone, digits, duration, row, scratch

import fitline
from fitline.shipped import examples_folder

CLIENTS, EACH = 50, 100
LONG_FIT_ROWS = 1_000_000
MARKET_SALES = 20_000


@contextmanager
def serving(model: fitline.Model) -> Iterator[int]:
    model.save(path := scratch() / "served.json")
    command = [FITLINE, "serve", path, "--port", "0", "--no-browser", "--lang", "en"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            yield httpx.URL(server.stdout.readline().decode().strip()).port or 0
        finally:
            server.terminate()


def ask(line: HTTPConnection, body: bytes | None) -> Any:
    """The standard library's client, whose own time hides little of the server's."""
    line.request("POST" if body else "GET", "/api/predict" if body else "/api/health", body)
    answer = line.getresponse()
    content = answer.read()
    if answer.status >= 300:
        raise RuntimeError(content)
    return content and json.loads(content)


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def one_row(name: str, model: fitline.Model, port: int, home: dict[str, Any]) -> None:
    line, body = HTTPConnection("127.0.0.1", port), json.dumps(home).encode()
    agree = digits(ask(line, body)["prediction"], model.predict(home))
    pairs = [[seconds(partial(ask, line, sent)) for sent in (body, None)] for _turn in range(1500)]
    ours, empty = np.median(pairs, axis=0)
    work = f"One row with its interval, {name} (median)"
    row(work, "web", ours, "an empty endpoint", empty, 0.5, agree)


def many_rows(model: fitline.Model, port: int, homes: list[dict[str, Any]]) -> None:
    line, body = HTTPConnection("127.0.0.1", port), json.dumps(homes).encode()
    agree = digits([found["prediction"] for found in ask(line, body)], model.predict(homes))
    alone(f"{len(homes):,} rows in one request, --auto", "web", partial(ask, line, body), agree)


def many_clients(model: fitline.Model, port: int) -> None:
    homes = [{"area": 40 + n, "rooms": 1 + n % 3} for n in range(CLIENTS)]
    expected = [model.predict_interval(home).to_list()[0] for home in homes]
    wrong = []

    def client(home: dict[str, Any], right: dict[str, Any]) -> int:
        line, body = HTTPConnection("127.0.0.1", port), json.dumps(home).encode()
        return sum(ask(line, body) != right for _turn in range(EACH))

    def crowd() -> None:
        with ThreadPoolExecutor(CLIENTS) as pool:
            wrong.append(sum(pool.map(client, homes, expected)))
        if any(wrong):
            raise RuntimeError(f"{sum(wrong)} answers were not the library's")

    alone(f"{CLIENTS} clients, {EACH} rows each", "web", crowd, "no error, all answers equal")


def during_a_fit(port: int, home: dict[str, Any], file: Path) -> None:
    line, body = HTTPConnection("127.0.0.1", port), json.dumps(home).encode()
    waits: list[float] = []
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False) as page:
        page.post("/data/upload", files={"file": file.read_bytes()})
        start = time.perf_counter()
        page.post("/data/fit", data={"target": "price"})
        while "data-poll" in page.get("/model").text:
            ended = time.perf_counter()
            for _turn in range(20):
                waits.append(seconds(partial(ask, line, body)))
                time.sleep(0.005)
    note = f"slowest of {len(waits):,}: {duration(max(waits))}"
    work = f"One row while a fit of {duration(ended - start)} runs (median)"
    print(f"| {work} | web | {duration(statistics.median(waits))} | | | | | {note} |", flush=True)


def market_file() -> bytes:
    """Simulated sales: the example's, drawn again with noise in every measurement."""
    random, sales = np.random.default_rng(SEED), examples_folder() / "sales_simulated.csv"
    rows = pl.read_csv(sales).sample(MARKET_SALES, with_replacement=True, seed=SEED)
    size, place = random.lognormal(0, 0.1, MARKET_SALES), random.normal(0, 2e-3, (2, MARKET_SALES))
    rows = rows.with_columns(
        sale_id="S" + pl.int_range(pl.len()).cast(pl.String),
        latitude=pl.col("latitude") + place[0],
        longitude=pl.col("longitude") + place[1],
        area=(pl.col("area") * size).round(),
        price=(pl.col("price") * size * random.lognormal(0, 0.08, MARKET_SALES)).round(),
    )
    return rows.write_csv(float_precision=5).encode()


def fitted(page: httpx.Client, address: str, form: dict[str, str]) -> None:
    shown = page.post(address, data=form)
    while "data-poll" in shown.text:
        time.sleep(0.05)
        shown = page.get(shown.url)
    shown.raise_for_status()


def keystrokes(work: str, page: httpx.Client, step: str, forms: list[dict[str, str]]) -> None:
    """Each form differs from all before it, so that no answer is remembered."""
    page.get(step)

    def typed(form: dict[str, str]) -> None:
        text = page.post(step, data=form, headers={"x-live": "1"}).text
        if 'id="figure"' not in text or re.search('role="alert" data-part>[^<]', text):
            raise RuntimeError(f"{step} gave no figure for {form}")

    times = [seconds(partial(typed, form)) for form in forms]
    note = f"slowest of {len(times)}: {duration(max(times))}; the limit is 100 ms"
    print(f"| {work} (median) | web | {duration(statistics.median(times))} | | | | | {note} |")


def pages(port: int) -> None:
    base = f"http://127.0.0.1:{port}"
    with httpx.Client(base_url=base, timeout=300, trust_env=False, follow_redirects=True) as page:
        market, name = market_file(), f"{MARKET_SALES:,} simulated sales"
        upload = partial(page.post, "/data/upload", files={"file": ("sales.csv", market)})
        alone(f"The Data page, {name}", "web", upload, "")
        both = partial(fitted, page, "/data/fit", {"target": "price"})
        alone(f"From Fit to the Model page, plain and automatic, {name}", "web", both, "")
        homes = [{"x:area": str(area), "x:district": "Old Town"} for area in range(80, 120)]
        keystrokes(f"A keystroke on Value, automatic, {name}", page, "/value", homes)

        page.post("/data/example", data={"name": "weekly_simulated.csv"})
        fitted(page, "/data/fit", {"target": "sales"})
        channels = {f"channel:{channel}": "on" for channel in ("tv", "search", "print")}
        fitted(page, "/plan/fit", channels)
        for work, field, first in (("channel", "x:tv", 80), ("budget", "budget", 2500)):
            plans = [channels | {"periods": "13", field: str(first + n)} for n in range(40)]
            keystrokes(f"A keystroke in a {work} on Plan, 13 weeks", page, "/plan", plans)


def long_file() -> Path:
    if not (path := scratch() / "web-long-fit.csv").exists():
        random = np.random.default_rng(SEED)
        x = random.uniform(1, 9, (10, LONG_FIT_ROWS))
        price = 100 + x[0] ** 2 + x[1] * x[2] + x.sum(axis=0) + random.normal(size=LONG_FIT_ROWS)
        columns = {f"x{n}": values for n, values in enumerate(x)} | {"price": price}
        pl.DataFrame(columns).write_csv(path, float_precision=3)
    return path


def main() -> None:
    model, home = fitline.fit(examples_folder() / "houses.csv", "price"), {"area": 120, "rooms": 2}
    with serving(model) as port:
        one_row("2 features", model, port, home)
        many_clients(model, port)
        during_a_fit(port, home, long_file())
    sales = examples_folder() / "sales_simulated.csv"
    model = fitline.fit(sales, "price", auto=True)
    homes = pl.read_csv(sales).select(list(model.features)).to_dicts()
    with serving(model) as port:
        one_row(f"--auto, {len(model.terms)} terms", model, port, homes[0])
        many_rows(model, port, (homes * 17)[:10_000])
        pages(port)


if __name__ == "__main__":
    main()
