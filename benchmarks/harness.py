"""Times fitline beside its peers in one run, compares their answers, and prints Markdown rows."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

HEADING = (
    "| Work | Interface | fitline | Fastest peer | Its time | Speed-up | Goal | Answers |\n"
    "|---|---|--:|---|--:|--:|--:|---|"
)
SEED = int(os.environ.get("BENCHMARK_SEED", "0"))
FITLINE = str(Path(sys.executable).with_name("fitline"))
SECONDS_EACH = 0.5
SLOW_RUN = 4.0  # seconds; it is not repeated


class Timed(NamedTuple):
    seconds: float
    answer: Any


class Process(NamedTuple):
    output: str
    megabytes: float  # peak resident memory


def scratch() -> Path:
    """A folder for simulated files. It outlives a run, because large ones are slow to write."""
    folder = Path(tempfile.gettempdir(), f"fitline-benchmarks-{SEED}")
    folder.mkdir(exist_ok=True)
    return folder


def timed(work: Callable[[], Any]) -> Timed:
    """The best of as many runs as fit in half a second: at least three, or fewer if slow."""
    time.sleep(0.2)  # lets the last contestant's threads stop spinning
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < SECONDS_EACH:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
        if times[-1] > SLOW_RUN or sum(times[1:]) > SLOW_RUN / 2:
            break
    return Timed(min(times), answer)


def process(*words: object) -> Process:
    """Run a whole command, with compiled bytecode allowed as it is for users."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    # A child's peak memory starts at its parent's, so a small process stands between.
    between = (
        "import os, sys; pid = os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
        "_, status, usage = os.wait4(pid, 0); print(usage.ru_maxrss); sys.exit(bool(status))"
    )
    command = [sys.executable, "-S", "-c", between, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    output, _, peak = done.stdout.rstrip().rpartition("\n")
    return Process(output, int(peak) / (2**20 if sys.platform == "darwin" else 2**10))


def digits(ours: Any, theirs: Any) -> str:
    """How many digits two arrays share, against the largest entry."""
    ours, theirs = np.ravel(np.asarray(ours, float)), np.ravel(np.asarray(theirs, float))
    gap = np.abs(ours - theirs).max() / np.abs(theirs).max()
    return f"{max(0, math.floor(-math.log10(max(gap, 1e-15))))} digits agree"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def compare(
    work: str,
    interface: str,
    ours: Callable[[], Any],
    peers: Mapping[str, Callable[[], Any]],
    *,
    goal: float = 1,
    answers: Callable[[Any, Any], str] = digits,
) -> float:
    """Print one row against the fastest of `peers`, and return the speed-up."""
    mine = timed(ours)
    name, best = min(((n, timed(peer)) for n, peer in peers.items()), key=lambda p: p[1].seconds)
    return row(
        work, interface, mine.seconds, name, best.seconds, goal, answers(mine.answer, best.answer)
    )


def row(
    work: str, interface: str, ours: float, peer: str, theirs: float, goal: float, answers: str
) -> float:
    """Print a row for times taken in some other way."""
    ratio = theirs / ours
    wanted = f"{goal:.3g}×" if ratio >= goal else f"**{goal:.3g}×, missed**"
    cells = [
        work,
        interface,
        duration(ours),
        peer,
        duration(theirs),
        f"{ratio:.3g}×",
        wanted,
        answers,
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return ratio


def alone(work: str, interface: str, ours: Callable[[], Any], note: str = "") -> float:
    """Print a row for work that no peer does, and return its time."""
    seconds = timed(ours).seconds
    print(f"| {work} | {interface} | {duration(seconds)} | | | | | {note} |", flush=True)
    return seconds
