"""The two lessons run as shipped."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(folder, name, *words):
    command = [sys.executable, "-X", "utf8", EXAMPLES / name, *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_house_lesson_gives_its_published_figures(tmp_path):
    output = run(tmp_path, "houses.py")
    assert "price = 5.4108 + 0.8946 × area" in output
    assert all(price in output for price in ("120.05", "45.67", "68.03", "133.48"))
    assert len(list(tmp_path.glob("houses_*.png"))) == 3


def test_the_advertising_lesson_says_that_its_data_is_simulated(tmp_path):
    output = run(tmp_path, "advertising.py")
    assert "simulated" in output
    assert "has not converged" in output
    assert Image.open(tmp_path / "advertising_descent.gif").n_frames == 50


def test_the_advertising_lesson_takes_another_file(tmp_path):
    spend = np.random.default_rng(0).uniform(0, 300, (60, 3))
    table = np.column_stack([spend, 2 + spend @ [0.02, 0.04, 0.01]])
    header = "wechat,weibo,others,sales"
    np.savetxt(tmp_path / "own.csv", table, delimiter=",", header=header, comments="")
    output = run(tmp_path, "advertising.py", "own.csv")
    assert "simulated" not in output
    assert "ols     9.5000" in output  # 2 + 5 + 2 + 0.5
