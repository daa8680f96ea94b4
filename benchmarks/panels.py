"""Absorbed effects with clustered errors, on simulated workers and firms."""

import numpy as np
import pandas as pd
import pyfixest
from harness import SEED, compare, digits

import fitline

FORMULA = "y ~ x0 + x1 + x2 + x3 + x4 | person + firm + year"
YEARS = 10


def simulated(people, firms, moves):
    """`moves` is the chance that a person goes to a random firm in any year."""
    rng, count = np.random.default_rng(SEED), people * YEARS
    person, year = np.divmod(np.arange(count), YEARS)
    spell = np.cumsum((rng.random(count) < moves) | (year == 0)) - 1
    firm = rng.integers(0, firms, count)[spell]
    effects = rng.normal(size=people)[person] + rng.normal(size=firms)[firm] + year / YEARS
    x = rng.normal(size=(count, 5)) + effects[:, None] / 2
    y = x @ rng.normal(size=5) + effects + rng.normal(size=count)
    return pd.DataFrame(x).add_prefix("x").assign(y=y, person=person, firm=firm, year=2010 + year)


def three_sets(work, frame, demeaners, goal=2):
    def ours():
        model = fitline.fit(FORMULA, frame, cluster_by="person")
        return model.coef, model.inference.std_errors[1:]

    def peer(demeaner):
        fit = pyfixest.feols(FORMULA, frame, vcov={"CRV1": "person"}, demeaner=demeaner)
        return fit.coef(), fit.se()

    def answers(mine, theirs):
        return f"slopes: {digits(mine[0], theirs[0])}; errors: {digits(mine[1], theirs[1])}"

    peers = {f"pyfixest, `{type(d).__name__}`": lambda d=d: peer(d) for d in demeaners}
    work = f"Three sets of effects, clustered, {len(frame):,} × 5, {work}"
    compare(work, "`fit`", ours, peers, goal=goal, answers=answers)


if __name__ == "__main__":
    both = [pyfixest.MapDemeaner(), pyfixest.LsmrDemeaner()]
    three_sets("random firms", simulated(2_000, 80, 1), both, goal=1)
    three_sets("random firms", simulated(200_000, 8_000, 1), both)
    # With few movers, alternating projections are left out: LSMR is the quicker. pyfixest does not
    # count disconnected groups, so its errors are larger in the fifth digit.
    three_sets("few movers", simulated(200_000, 8_000, 0.01), both[1:])
