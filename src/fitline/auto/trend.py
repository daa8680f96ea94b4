"""The terms of an index over time: a damped trend, its movements, a season, and local trends."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Floats
from fitline.auto.priors import Volatility
from fitline.auto.terms import Candidate, NumericColumn
from fitline.design.design import Design, Factor, Term
from fitline.io.batch import date_text

MOMENTUM_YEARS = 2.0  # the pace fades by a factor of e in this time, within the data and past it
LOCAL_DAMPING_YEARS = 1.0  # likewise for a district's lead over the whole
WALK = 5 / 12  # a year's unconnected steps, as a share of a spell's change in a year
STEPS_PER_YEAR = 12  # of the index
MIN_STEPS = 8  # so that a short history can still turn
MAX_STEPS = 84  # each is a column of the fit
ROWS_PER_STEP = 10  # with fewer, a step would follow noise
SEASON_YEARS = 1.5  # a season is looked for once part of it has been seen twice
WAVES = 2  # in a season: one a year, and one each half-year
LOCAL_YEARS = 1.0  # a local trend may turn about this often
MAX_LOCAL_STEPS = 6  # each is a column for every district


def trend(date: NumericColumn, least: Volatility) -> Candidate:
    """A straight line through the fitted dates, which levels off beyond them.

    `least` is on the fitted scale, here and below.
    """
    line = Term((Factor("damped", (date.name,), (*_ends(date), MOMENTUM_YEARS)),))
    spread = float(date.known.var())
    return Candidate(line, "trend", spread, least.drift**2 * spread)


def movements(date: NumericColumn, least: Volatility) -> list[Candidate]:
    """Steps of about a month, of which neighbours tend to go the same way, and a season.

    The pace after the last date has no rows. The prior gives it that of the last months.
    """
    first, last = _ends(date)
    steps = np.clip(STEPS_PER_YEAR * (last - first), MIN_STEPS, MAX_STEPS)
    shares = np.linspace(0, 1, int(min(steps, len(date.known) / ROWS_PER_STEP)) + 1)
    knots = np.quantile(date.known, shares, method="nearest")
    knots = knots[np.unique([date_text(knot) for knot in knots.tolist()], return_index=True)[1]]
    if len(knots) < 3:
        return []
    widths, times = np.append(np.diff(knots), 1), np.append((knots[1:] + knots[:-1]) / 2, last)
    covariance = np.outer(widths, widths) * np.exp(-np.abs(times - times[:, None]) / MOMENTUM_YEARS)
    covariance += np.diag(np.append(widths[:-1], 0)) * WALK**2
    index = Term((Factor("index", (date.name,), (MOMENTUM_YEARS, *knots.tolist())),))
    precision = np.asarray(np.linalg.inv(covariance), float)
    found = [Candidate(index, "index", precision, least.momentum**2)]
    within_years = len(np.unique((date.known % 1).round(1))) > WAVES
    if within_years and (least.season or last - first > SEASON_YEARS):
        season = Term((Factor("season", (date.name,), (WAVES, 1.0)),))
        damping = np.arange(1, WAVES + 1, dtype=np.float64).repeat(2) ** 3
        found.append(Candidate(season, "season", damping, least.season**2))
    return found


def with_bounded_carry(design: Design, coef: Floats, most: float) -> Design:
    """Make a pace fade sooner if it would carry the target further than `most` past the data.

    What rose by half in its last year does not go on to treble. This changes no fitted row.
    """
    fading = {"damped": 2, "index": 0}  # where each function has its years among its parameters
    timed = {t: at for t, at in design.dense_terms if t.factors[0].function in fading}
    pace = abs(sum(float(coef[at][-1]) for at in timed.values()))
    if not most or pace * MOMENTUM_YEARS <= most:
        return design

    def sooner(term: Term) -> Term:
        (factor,), years = term.factors, most / pace
        params = list(factor.params)
        params[fading[factor.function]] = years
        return Term((replace(factor, params=tuple(params)),))

    return replace(design, terms=tuple(sooner(t) if t in timed else t for t in design.terms))


def local_steps(date: NumericColumn) -> list[Factor]:
    """Scores from −1 to 1 for each stretch of time over which a place has a trend of its own."""
    first, last = _ends(date)
    count = int(np.clip(round((last - first) / LOCAL_YEARS), 1, MAX_LOCAL_STEPS))
    knots = np.linspace(first, last, count + 1).tolist()
    damping = [0.0] * (count - 1) + [LOCAL_DAMPING_YEARS]
    return [
        Factor("stretch", (date.name,), (low, high, years))
        for low, high, years in zip(knots, knots[1:], damping, strict=False)
    ]


def _ends(date: NumericColumn) -> tuple[float, float]:
    return float(date.known[0]), float(date.known[-1])
