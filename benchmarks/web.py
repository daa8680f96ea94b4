"""The server on loopback: one row, many rows, many clients, and predictions during a fit."""

import json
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
        page.post("/data/fit", data={f"use:{name}": "on" for name in pl.read_csv(file).columns})
        while "data-poll" in page.get("/model").text:
            ended = time.perf_counter()
            for _turn in range(20):
                waits.append(seconds(partial(ask, line, body)))
                time.sleep(0.005)
    note = f"slowest of {len(waits):,}: {duration(max(waits))}"
    work = f"One row while a fit of {duration(ended - start)} runs (median)"
    print(f"| {work} | web | {duration(statistics.median(waits))} | | | | | {note} |", flush=True)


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


if __name__ == "__main__":
    main()
