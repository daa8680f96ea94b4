"""Two-stage least squares with and without absorbed effects, on simulated workers and firms."""

import numpy as np
import pyfixest
from harness import SEED, compare, digits
from panels import simulated

import fitline

CASES = {
    "classical": ("", {}, "iid"),
    "robust": ("", {"errors": "hc1"}, "hetero"),
    "two sets of effects, clustered": (
        "| person + year",
        {"cluster_by": "person"},
        {"CRV1": "person"},
    ),
}


def instrumented(people):
    """A panel in which `d` shares a hidden cause with the target."""
    frame = simulated(people, people // 25, 1)
    z1, z2, hidden = np.random.default_rng(SEED + 1).normal(size=(3, len(frame)))
    d = z1 + z2 / 2 + frame.x0 / 5 + hidden
    return frame.assign(z1=z1, z2=z2, d=d, y=frame.y + 1.5 * d + 3 * hidden)


def two_stages(work, frame, effects, options, vcov):
    formula = f"y ~ x0 + x1 + x2 + x3 + x4 {effects} | d ~ z1 + z2"

    def ours():
        row = fitline.fit(formula, frame, **options).summary()["d"]
        return row["coefficient"], row["std_error"]

    def peer():
        fit = pyfixest.feols(formula, frame, vcov=vcov)
        return fit.coef()["d"], fit.se()["d"]

    def answers(mine, theirs):
        return f"slope: {digits(mine[0], theirs[0])}; error: {digits(mine[1], theirs[1])}"

    work = f"Two instruments, {len(frame):,} × 6, {work}"
    compare(work, "`fit`", ours, {"pyfixest": peer}, goal=4, answers=answers)


if __name__ == "__main__":
    frame = instrumented(200_000)
    for work, case in CASES.items():
        two_stages(work, frame, *case)
