"""Least squares on simulated data in memory."""

import json
import statistics
import sys
import warnings
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyfixest
import scipy.sparse
import sklearn.linear_model
import sklearnex.linear_model
import statsmodels.api as sm
from harness import SEED, Timed, compare, digits, process, row, timed
from sklearn.impute import SimpleImputer

import fitline
import fitline.sklearn

PROCESSES = 3
FIRST_FIT = """
import json, time
import numpy as np
{imports}
rng = np.random.default_rng({seed})
x = rng.standard_normal(({count}, {width}))
x += rng.uniform(-10, 10, {width})
y = x @ rng.normal(size={width}) + rng.standard_normal({count})
time.sleep(0.2)  # lets BLAS's threads stop spinning
start = time.perf_counter()
coef = {call}
print(json.dumps([time.perf_counter() - start, coef.tolist()]))
"""
INTELEX = "scikit-learn-intelex"
rng = np.random.default_rng(SEED)


def simulated(count, width):
    """Columns with means far from zero, as real ones have: fitline must shift them."""
    x = rng.standard_normal((count, width))
    x += rng.uniform(-10, 10, width)
    return x, x @ rng.normal(size=width) + rng.standard_normal(count)


def ours(*data, **options):
    return fitline.fit(*data, **options).coef


def estimator(module, *data):
    return module.LinearRegression().fit(*data).coef_


def against_intelex(work, x, y, goal=1.0):
    peers = {INTELEX: partial(estimator, sklearnex.linear_model, x, y)}
    return compare(work, "library", partial(ours, x, y), peers, goal=goal)


def drawn_shapes(*edges):
    """One shape for each range of widths, of 10 to 40 million values."""
    for narrowest, widest in pairwise(edges):
        width = round(np.exp(rng.uniform(np.log(narrowest), np.log(widest))))
        yield int(rng.uniform(1e7, 4e7) / width), width


def first_fit(imports, call, count, width):
    """The median time of a fresh process's first fit, and its coefficients."""
    script = FIRST_FIT.format(imports=imports, call=call, seed=SEED, count=count, width=width)
    runs = [json.loads(process(sys.executable, "-c", script).output) for _ in range(PROCESSES)]
    return Timed(statistics.median(seconds for seconds, _coef in runs), runs[0][1])


def first_fits():
    for shape in drawn_shapes(2, 6, 16, 50, 160):
        mine = first_fit("from fitline import fit", "fit(x, y).coef", *shape)
        peer = first_fit(
            "from sklearnex.linear_model import LinearRegression",
            "LinearRegression().fit(x, y).coef_",
            *shape,
        )
        work = "{:,} × {}, a process's first fit, after its imports".format(*shape)
        same = digits(mine.answer, peer.answer)
        row(work, "library", mine.seconds, INTELEX, peer.seconds, 1.2, same)


def later_fits():
    ratios = [
        against_intelex(f"{count:,} × {width}", *simulated(count, width), goal=1.2)
        for count, width in drawn_shapes(*np.geomspace(3, 700, 7))
    ]
    mean = statistics.geometric_mean(ratios)
    goal = "2×" if mean >= 2 else "**2×, missed**"
    print(f"| geometric mean of those six | | | {INTELEX} | | {mean:.3g}× | {goal} | |")


def wide():
    for count, width in ((100_000, 400), (50_000, 1000)):
        x, y = simulated(count, width)
        mine, bare = timed(partial(ours, x, y)), timed(partial(np.matmul, x.T, x))
        row(
            f"{count:,} × {width:,}",
            "library",
            mine.seconds,
            "only XᵀX",
            bare.seconds,
            1 / 1.15,
            "",
        )


def small():
    x, y = simulated(1000, 10)
    peers = {"scikit-learn": partial(estimator, sklearn.linear_model, x, y)}
    compare("1,000 × 10", "library", partial(ours, x, y), peers, goal=2)
    compare(
        "1,000 × 10", "fitline.sklearn", partial(estimator, fitline.sklearn, x, y), peers, goal=2
    )
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    peers = {"statsmodels": lambda: sm.OLS.from_formula(formula, frame).fit().params[1:]}
    compare(
        "1,000 × 10, a pandas frame and a formula",
        "library",
        partial(ours, frame, formula=formula),
        peers,
    )


def layouts():
    x, y = simulated(2_000_000, 20)
    peers = {INTELEX: partial(estimator, sklearnex.linear_model, x, y)}
    compare("2,000,000 × 20", "fitline.sklearn", partial(estimator, fitline.sklearn, x, y), peers)
    against_intelex("2,000,000 × 20, Fortran order", np.asfortranarray(x), y)
    against_intelex("1,000,000 × 10, a strided view", x[::2, ::2], y[::2])
    against_intelex("2,000,000 × 20, float32", x.astype("f4"), y.astype("f4"))
    weights = rng.uniform(0.5, 2, len(y))
    peers = {INTELEX: partial(estimator, sklearnex.linear_model, x, y, weights)}
    compare("2,000,000 × 20, weights", "library", partial(ours, x, y, weights=weights), peers)
    against_intelex("2,000,000 × 20, a pandas frame", pd.DataFrame(x).add_prefix("x"), y)
    against_intelex("2,000,000 × 20, a Polars frame", pl.DataFrame(x), y)

    robust = {"statsmodels": lambda: sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC1").bse}
    compare(
        "2,000,000 × 20, HC1 errors",
        "library",
        lambda: fitline.fit(x, y, errors="hc1").inference.std_errors,
        robust,
    )

    x[rng.random(len(x)) < 0.05, 3] = np.nan
    imputer = SimpleImputer(add_indicator=True)
    peers = {
        f"SimpleImputer, {INTELEX}": lambda: estimator(
            sklearnex.linear_model, imputer.fit_transform(x), y
        )
    }
    work = "2,000,000 × 20, missing values: filled by regression, against the mean"
    compare(work, "library", partial(ours, x, y), peers)


def many_levels():
    x, y = simulated(2_000_000, 5)
    level = rng.integers(20_000, size=len(y))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y + rng.normal(size=20_000)[level])
    frame["place"] = pd.Categorical.from_codes(level, [f"p{code}" for code in range(20_000)])
    terms = "y ~ x0 + x1 + x2 + x3 + x4"
    peers = {"pyfixest": lambda: pyfixest.feols(f"{terms} | place", frame, vcov="iid").coef()}
    compare(
        "2,000,000 rows, a 20,000-level category",
        "library",
        lambda: ours(frame, formula=f"{terms} + place")[:5],
        peers,
    )


def sparse():
    x = scipy.sparse.random_array((500_000, 500), density=0.01, rng=rng, format="csr")
    y = x @ rng.normal(size=500) + rng.standard_normal(500_000)
    peers = {"scikit-learn": partial(estimator, sklearn.linear_model, x, y)}
    compare("500,000 × 500, 1% dense, solved exactly", "library", partial(ours, x, y), peers)
    work = "500,000 × 500, 1% dense, to `tol`"
    compare(work, "fitline.sklearn", partial(estimator, fitline.sklearn, x, y), peers)


def ill_conditioned():
    """Integers with an exact target, so that the true answer is known to the last digit."""
    shared = rng.integers(-(10**8), 10**8, (500_000, 1))
    x = (shared + rng.integers(-3, 4, (500_000, 30))).astype(float)
    truth = rng.integers(1, 10, 30).astype(float)
    y = x @ truth

    def correct(*answers):
        mine, theirs = (digits(answer, truth).split()[0] for answer in answers)
        return f"{mine} correct digits against {theirs}"

    peers = {"statsmodels' QR": lambda: sm.OLS(y, sm.add_constant(x)).fit(method="qr").params[1:]}
    compare(
        "500,000 × 30, condition 1e8",
        "library",
        partial(ours, x, y),
        peers,
        goal=2,
        answers=correct,
    )


def main() -> None:
    warnings.simplefilter("ignore")  # the peers'
    for part in (
        first_fits,
        later_fits,
        wide,
        small,
        layouts,
        many_levels,
        sparse,
        ill_conditioned,
    ):
        part()


if __name__ == "__main__":
    main()
