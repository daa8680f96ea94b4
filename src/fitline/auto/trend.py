"""The terms of a market index: a damped trend, its movements, a season, and local trends."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Floats
from fitline.auto.terms import Candidate, Number
from fitline.design.design import Design, Factor, Term
from fitline.io.batch import date_text

MOMENTUM_YEARS = 2.0  # the market's pace fades by e in this time, within the data and past it
MAX_CARRY = 0.25  # of a price, on a log scale; a pace that would carry it further fades sooner
LOCAL_DAMPING_YEARS = 1.0  # as MOMENTUM_YEARS, for a district's lead over the market
STEPS_PER_YEAR, MIN_STEPS, MAX_STEPS, ROWS_PER_STEP = 12, 8, 84, 10
SEASON_YEARS, WAVES = 1.5, 2  # a season is looked for once part of it has been seen twice
LOCAL_YEARS, MAX_LOCAL_STEPS = 1.0, 6  # a local trend may turn about this often
# What house prices do at the least, as relative standard deviations: the long-run change in a
# year, a spell's change in a year, a year's unconnected steps, and the season. A short history
# cannot show these, and without them a spring would be carried forward as a trend.
DRIFT, MOMENTUM, WALK, SEASON = 0.04, 0.06, 0.025, 0.012


def trend(date: Number, price: float) -> Candidate:
    """A straight line through the fitted dates, which levels off beyond them.

    `price` is `Roles.price_unit`, here and below.
    """
    line = Term((Factor("damped", (date.name,), (*_ends(date), MOMENTUM_YEARS)),))
    spread = float(date.known.var())
    return Candidate(line, "trend", spread, (price * DRIFT) ** 2 * spread)


def movements(date: Number, price: float) -> list[Candidate]:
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
    covariance += np.diag(np.append(widths[:-1], 0)) * (WALK / MOMENTUM) ** 2
    index = Term((Factor("index", (date.name,), (MOMENTUM_YEARS, *knots.tolist())),))
    precision = np.asarray(np.linalg.inv(covariance), float)
    found = [Candidate(index, "index", precision, (price * MOMENTUM) ** 2)]
    within_years = len(np.unique((date.known % 1).round(1))) > WAVES
    if within_years and (price or last - first > SEASON_YEARS):
        season = Term((Factor("season", (date.name,), (WAVES, 1.0)),))
        damping = np.arange(1, WAVES + 1, dtype=np.float64).repeat(2) ** 3
        found.append(Candidate(season, "season", damping, (price * SEASON) ** 2))
    return found


def with_bounded_carry(design: Design, coef: Floats, price: float) -> Design:
    """The design with a boom's or a crash's pace fading sooner, which changes no fitted row.

    A market that rose by half in its last year does not go on to treble.
    """
    fading = {"damped": 2, "index": 0}  # where each function has its years among its parameters
    timed = {t: at for t, at in design.dense_terms if t.factors[0].function in fading}
    pace = abs(sum(float(coef[at][-1]) for at in timed.values()))
    if not price or pace * MOMENTUM_YEARS <= MAX_CARRY * price:
        return design

    def sooner(term: Term) -> Term:
        (factor,), years = term.factors, MAX_CARRY * price / pace
        params = list(factor.params)
        params[fading[factor.function]] = years
        return Term((replace(factor, params=tuple(params)),))

    return replace(design, terms=tuple(sooner(t) if t in timed else t for t in design.terms))


def local_steps(date: Number) -> list[Factor]:
    """Scores from −1 to 1 for each stretch of time over which a place has a trend of its own."""
    first, last = _ends(date)
    count = int(np.clip(round((last - first) / LOCAL_YEARS), 1, MAX_LOCAL_STEPS))
    knots = np.linspace(first, last, count + 1).tolist()
    damping = [0.0] * (count - 1) + [LOCAL_DAMPING_YEARS]
    return [
        Factor("stretch", (date.name,), (low, high, years))
        for low, high, years in zip(knots, knots[1:], damping, strict=False)
    ]


def _ends(date: Number) -> tuple[float, float]:
    return float(date.known[0]), float(date.known[-1])
