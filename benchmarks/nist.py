"""Correct digits on the linear sets of NIST's Statistical Reference Datasets.

    python benchmarks/nist.py FOLDER

FOLDER holds NIST's files as published: Norris.dat, Filip.dat and so on. The peers run with
their defaults, under which scikit-learn cuts off singular values below 1e-6 of the largest.
"""

import re
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import fitline

CERTIFIED_DIGITS = 15
ESTIMATE = re.compile(r"^ *B(\d+) +(\S+) +\S+ *$", re.MULTILINE)
DATA_LINES = re.compile(r"Data +\(lines (\d+) to (\d+)\)")


def correct_digits(estimates, certified):
    """The log relative error of the worst estimate."""
    error = np.abs(estimates / certified - 1).max()
    return float(np.clip(-np.log10(max(error, 1e-300)), 0, CERTIFIED_DIGITS))


def scores(path):
    text = path.read_text()
    numbers, certified = np.array(ESTIMATE.findall(text), float).T
    first, last = map(int, DATA_LINES.search(text).groups())
    values = np.loadtxt(text.splitlines()[first - 1 : last])
    y, x = values[:, 0], values[:, 1:]
    table = pd.DataFrame(x).add_prefix("x").assign(y=y)
    intercept, slopes = bool(numbers[0] == 0), int(numbers[-1])
    terms = " + ".join(table.columns[:-1])
    if slopes > x.shape[1]:  # the powers of one column
        terms, x = f"poly(x0, {slopes})", x ** np.arange(1, slopes + 1)

    ours = fitline.fit(f"y ~ {terms}", table, intercept=intercept)
    theirs = LinearRegression(fit_intercept=intercept).fit(x, y)
    estimates = {
        "fitline": np.append(ours.intercept, ours.coef),
        "scikit-learn": np.append(theirs.intercept_, theirs.coef_),
        "statsmodels' QR": sm.OLS(y, sm.add_constant(x) if intercept else x).fit("qr").params,
    }
    return {
        name: correct_digits(found[-len(certified) :], certified)
        for name, found in estimates.items()
    }


def main(folder: str) -> None:
    warnings.simplefilter("ignore")  # the peers'
    paths = sorted(Path(folder).rglob("*.dat"))
    linear = [path for path in paths if "Linear Least Squares" in path.read_text("latin-1")]
    if not linear:
        sys.exit(f"{folder} holds none of NIST's linear least squares files")
    table = pd.DataFrame({path.stem: scores(path) for path in linear})
    table = table.assign(Worst=table.min(axis=1), Mean=table.mean(axis=1))
    print(f"| | {' | '.join(table.columns)} |\n|---|{'--:|' * len(table.columns)}")
    for name, digits in table.iterrows():
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in digits)} |")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
