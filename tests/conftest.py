import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).resolve().parents[1]

# The expected messages are English, whatever the machine's locale.
os.environ["LANGUAGE"] = "en"
os.environ["PYTHONUTF8"] = "1"  # for the commands that tests start; Windows has another default
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cli():
    def run(*words, typed="", **options):
        command = [str(Path(sys.executable).with_name("fitline")), *map(str, words)]
        return subprocess.run(
            command, input=typed, capture_output=True, encoding="utf-8", check=False, **options
        )

    return run


@pytest.fixture(scope="session")
def houses():
    return ROOT / "examples" / "houses.csv"


@pytest.fixture
def homes():
    """Simulated sales whose noise grows with the area."""
    rng, count = np.random.default_rng(1), 400
    frame = pd.DataFrame(
        {
            "area": rng.uniform(40, 200, count),
            "age": rng.uniform(1, 60, count),
            "district": rng.choice(
                ["east", "north", "south", "west"], count, p=[0.2, 0.4, 0.3, 0.1]
            ),
            "agent": rng.choice([f"office {letter}" for letter in "abcdefghijkl"], count),
            "w": rng.uniform(0.2, 3, count),
        }
    )
    premium = frame.district.map({"east": 0, "north": 40, "south": 15, "west": 90})
    noise = rng.normal(size=count) * frame.area / 10
    return frame.assign(price=100 + 2 * frame.area - frame.age + premium + noise)
