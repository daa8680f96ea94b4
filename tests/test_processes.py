"""Forks, scripts without a main guard and damaged caches end well."""

import multiprocessing
import subprocess
import sys

import pytest

FORKED = """
import multiprocessing, sys, fitline, polars
def attempt(call):
    try:
        return calls[call]() is not None
    except fitline.FitlineError as error:
        return "spawn" in str(error) and "refused"
path = sys.argv[1]
calls = [lambda: fitline.fit(path, "price"), lambda: fitline.inspect(path)]
for used in (False, True):
    if used:
        model = fitline.fit(path, "price", features=["area"])
        calls += [lambda: model.predict(path), lambda: model.predict({"area": "1,000"})]
        calls += [lambda: model.predict({"area": 80}), lambda: fitline.fit([1, 2, 4], [1, 2, 3])]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.map_async(attempt, range(len(calls))).get(30))
"""


def run(*words, **options):
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
def test_a_forked_process_works_or_says_to_spawn(houses):
    before, after = run("-c", FORKED, houses).stdout.splitlines()
    assert (before, after) == ("True True", "refused refused refused refused True True")


def test_a_local_cluster_needs_no_main_guard(houses, tmp_path):
    script = tmp_path / "script.py"
    fit = f"fitline.fit({str(houses)!r}, 'price', features=['area'], cluster='local')"
    script.write_text(f"import fitline\nprint(round({fit}.coef[0], 4))")
    done = run(script, timeout=120)
    assert (done.stdout, done.stderr) == ("0.8946\n", "")
