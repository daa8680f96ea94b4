"""Runs every benchmark, or those named, each in a process of its own, and prints Markdown.

    python benchmarks/run.py [NAME ...]

BENCHMARK_SEED draws other data and shapes. `gpu` runs only when it is named.
"""

import subprocess
import sys
from pathlib import Path

from harness import HEADING

TITLES = {
    "least_squares": "Least squares in memory",
    "files": "Fitting files",
    "reading": "Reading and inspecting",
    "penalised": "Penalties and descent",
    "other_losses": "Huber, quantiles and searches",
    "panels": "Absorbed effects",
    "instruments": "Instruments",
    "predicting": "Predicting",
    "auto": "Automatic models",
    "valuation": "Valuation",
    "media": "Media models",
    "planning": "Planning",
    "pictures": "Pictures and the report",
    "web": "The web page",
    "cluster": "Dask",
    "gpu": "GPU",
}

if __name__ == "__main__":
    failed = 0
    for name in sys.argv[1:] or [name for name in TITLES if name != "gpu"]:
        print(f"\n### {TITLES[name]}\n\n{HEADING}", flush=True)
        failed |= subprocess.call([sys.executable, Path(__file__).with_name(f"{name}.py")])
    sys.exit(failed)
