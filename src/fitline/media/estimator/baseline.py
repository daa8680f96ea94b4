"""The terms of what would have sold anyway: trend, season, peaks, holidays and controls."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Factor, Term, plain_factor
from fitline.design.season import MAX_WAVES
from fitline.errors import FitlineError
from fitline.io.batch import DAYS_IN_YEAR, Batch, Column
from fitline.media.estimator.curves import MIN_EXTENDED_PERIODS
from fitline.media.estimator.histories import SpendDates
from fitline.media.functions import growth_columns
from fitline.media.inputs.calendar import Clock
from fitline.media.inputs.cells import MarketCells
from fitline.media.vocabulary import WEEK
from fitline.messages import _
from fitline.solvers.marginal_likelihood import Kind
from fitline.spelling import Option

LEVELS = "levels of regions"  # the group of the one part that is never shrunk or centred
SEASON_YEARS = 1.5  # with less, a season cannot be told from what else happened that year
SMOOTH_WAVES = 2  # a year: the smoothest band of the season. Each band is shrunk by itself
MIDDLE_WAVES = 6  # a year: where the middle band ends
LEVEL_STEPS = 26  # the base may drift in up to this many straight pieces
MIN_STEP_PERIODS = 4  # in one piece; shorter ones would take up a campaign's effect
MONTHLY_DAYS = 180  # of rows, from which days of the month such as paydays are allowed for
YEARS_AHEAD = 10  # for which a model keeps the dates of holidays
BRIDGE_DAY = "Day off"  # how the holidays package names every one
ROWS_A_FREE_CONTROL = 20  # with fewer rows for each control, all are shrunk
MAX_FREE_CONTROLS = 20  # and likewise with more controls than this
BEND_STEPS = 4  # the straight pieces in which a control's effect may bend
AFTER_WEEKS = 2  # for which a control may go on working, as a promotion leaves a dip
MIN_WEEKS = 4  # of daily rows, from which each weekday is left free
MIN_GROWTH = 1.3  # the base's highest over its lowest; with less, adding and multiplying agree
MAX_VARYING_REGIONS = 100  # with more, regions do not get a season and trend of their own


class BaselineTerm(NamedTuple):
    """A term, and for each of its columns the group whose prior variance it shares."""

    term: Term
    groups: Sequence[str]  # or one, for all
    kind: Kind = "alike"
    standardised: bool = False


def time_parts(cells: MarketCells, dates: Floats) -> list[BaselineTerm]:
    """Trend, drift, season and days of the week and month, for fitted rows on these dates."""
    if not (clock := cells.clock):
        return []
    trend = Factor("", (clock.name,))
    steps = min(LEVEL_STEPS, len(dates) // MIN_STEP_PERIODS)
    parts = [BaselineTerm(Term((trend,)), ["trend"], standardised=True)]
    if steps > 1:
        parts.append(BaselineTerm(_ramps(clock, dates, steps), ["drift"]))
    if waves := _waves(cells, dates, MAX_WAVES):
        bands = np.searchsorted([SMOOTH_WAVES, MIDDLE_WAVES], np.arange(1, waves + 1)).repeat(2)
        parts.append(
            BaselineTerm(Term((_season(clock, waves),)), [f"season {band}" for band in bands])
        )
    # Spend often keeps to the week too, and would get what shrinkage left over.
    kind: Kind = "free" if len(dates) >= MIN_WEEKS * WEEK else "alike"
    parts += [BaselineTerm(term, ["weekday"], kind) for term in _weekdays(cells)]
    if clock.dated and 1 <= (days := round(cells.days)) <= 7 and len(dates) * days > MONTHLY_DAYS:
        paydays = Factor("monthly", (clock.name,), (days,))
        parts.append(BaselineTerm(Term((paydays,)), ["days of the month"], "sparse"))
    if cells.region and cells.shape[0] <= MAX_VARYING_REGIONS:
        region = Factor("C", (cells.region,))
        parts.append(
            BaselineTerm(Term((region, *_ramps(clock, dates, 1).factors)), ["regions' trends"])
        )
        if waves:
            parts.append(BaselineTerm(Term((region, _season(clock, 1))), ["regions' seasons"]))
    return parts


def smooth_columns(cells: MarketCells, dates: Floats) -> Floats:
    """A few columns for the trend, the season and the weekdays, as (periods, terms)."""
    columns = [np.ones((len(cells.dates), 1))]
    if clock := cells.clock:
        half_years = round(2 * np.ptp(dates) * clock.unit / DAYS_IN_YEAR)
        terms = [_ramps(clock, dates, int(np.clip(half_years, 1, len(dates) // 12 or 1)))]
        if waves := _waves(cells, dates, min(SMOOTH_WAVES + 1, len(dates) // 16)):
            terms.append(Term((_season(clock, waves),)))
        columns += [term.evaluate({clock.name: cells.dates}) for term in terms + _weekdays(cells)]
    return np.hstack(columns)


def control_parts(controls: Sequence[Column], batch: Batch, rows: int) -> list[BaselineTerm]:
    """A few numbers are left free, since shrinking a confounder leaves its effect to a channel."""
    few = len(controls) <= min(rows // ROWS_A_FREE_CONTROL, MAX_FREE_CONTROLS)
    parts = []
    for column in controls:
        term = Term((plain_factor(column),))
        if term.categories:
            parts.append(BaselineTerm(term, ["levels"], "sparse"))
        elif np.isin(np.nan_to_num(batch.numbers[column.name]), (0, 1)).all():
            parts.append(BaselineTerm(term, ["flags"], "free" if few else "sparse"))
        else:
            parts.append(
                BaselineTerm(term, ["numbers"], "free" if few else "sparse", standardised=True)
            )
    return parts


def shape_parts(name: str, values: Floats, timeline: SpendDates | None) -> list[BaselineTerm]:
    """How a control's effect may bend, and go on in the weeks after. Both are shrunk.

    `values` are (regions, periods), for a region of average size, and NaN where unknown.
    """
    known, parts = values[np.isfinite(values)], []
    if len(np.unique(known)) > 2:
        knots = np.linspace(known.min(), known.max(), BEND_STEPS + 1)
        parts.append(
            BaselineTerm(
                Term((Factor("ramps", (name,), tuple(knots.tolist())),)), [f"bend of {name}"]
            )
        )
    if known.size and timeline and (clock := timeline.cells.clock):
        usual, week = float(known.mean()), max(round(WEEK / timeline.cells.days), 1)
        history = timeline.history(np.nan_to_num(values, nan=usual), usual)
        for start in range(1, AFTER_WEEKS * week + 1, week):
            past = Factor("carryover", (name, clock.name), (0, usual, start, week), memory=history)
            parts.append(BaselineTerm(Term((past,)), [f"past of {name}"], standardised=True))
    return parts


def growth_factor(cells: MarketCells, dates: Floats, level: Floats) -> Factor | None:
    """The trend and season of the target's `level`, over its mean, if they move it much."""
    if not cells.clock or len(dates) < MIN_EXTENDED_PERIODS or level.min() < 0:
        return None
    year, waves = DAYS_IN_YEAR / cells.clock.unit, _waves(cells, dates, SMOOTH_WAVES)
    columns = growth_columns(dates, *(span := (float(dates[0]), float(dates[-1]), year, waves)))
    # The offset keeps the log of a period with no sales finite.
    coef = np.linalg.lstsq(columns, np.log(level / (level.mean() or 1) + 0.01))[0]
    growth = np.exp(columns @ coef)
    coef[0] -= np.log(growth.mean())
    if growth.max() < MIN_GROWTH * growth.min():
        return None
    return Factor("growth", (cells.clock.name,), (*span, *coef.tolist()))


def holiday_parts(cells: MarketCells, country: str) -> list[BaselineTerm]:
    """For each of a country's holidays: its period, the one before and the one after."""
    if not cells.clock or not cells.clock.dated:
        raise FitlineError(_("{holidays} needs a column of dates."), holidays=Option("holidays"))
    length = max(round(cells.days), 1)
    years = range(int(cells.dates[0]) - 1, int(cells.dates[-1]) + YEARS_AHEAD)
    # (days in the window, days by which it is put off). Shopping comes before a holiday.
    windows = (
        [(1, 0), (1, 1), (3, 4), (7, -1)]
        if length == 1
        else [(length, n * length) for n in (-1, 0, 1)]
    )
    parts = {}
    for dates in _holidays(country, years):
        for window, later in windows:
            factor = Factor(
                "holiday", (cells.clock.name,), (window, *(float(d + later) for d in dates))
            )
            if (marks := factor.evaluate({cells.clock.name: cells.dates})).any():
                parts[marks.tobytes()] = BaselineTerm(Term((factor,)), ["holidays"], "sparse")
    return list({part.term.names[0]: part for part in parts.values()}.values())


def _holidays(country: str, years: range) -> list[list[int]]:
    """The rising day numbers of each holiday, with those of the days off that go with it."""
    import holidays

    code, _dash, part = country.upper().partition("-")
    try:
        plain = holidays.country_holidays(code)
        part = next((known for known in plain.subdivisions if known.upper() == part), part)
        # Easter, Valentine's Day and the like are no days off everywhere, but they move sales.
        kinds = [kind for kind in plain.supported_categories if kind in ("public", "unofficial")]
        calendar = holidays.country_holidays(
            code, part or None, years=years, language="en_US", categories=kinds
        )
    except NotImplementedError as error:
        raise FitlineError(
            _(
                "There is no calendar of holidays for {country!r}. Give a country's two-letter "
                "code, such as US or CN, or a part of one, such as DE-BY."
            ),
            country=country,
        ) from error
    # A day in lieu is named after its holiday, with brackets. A bridge day goes with the nearest.
    days = [
        (int(np.datetime64(day).astype(int)), name.partition(" (")[0])
        for day in sorted(calendar)
        for name in calendar.get_list(day)
    ]
    proper = [(day, name) for day, name in days if name != BRIDGE_DAY]
    by_name: dict[str, list[int]] = {}
    for day, name in days:
        nearest = min((abs(day - other), own) for other, own in proper)[1]
        by_name.setdefault(nearest if name == BRIDGE_DAY else name, []).append(day)
    return list(by_name.values())


def _ramps(clock: Clock, dates: Floats, steps: int) -> Term:
    """Each rises from 0 to 1 between two knots. After the last, the level stays where it is."""
    knots = np.linspace(dates[0], dates[-1], steps + 1).round(6)
    return Term((Factor("ramps", (clock.name,), tuple(knots.tolist())),))


def _waves(cells: MarketCells, dates: Floats, most: int) -> int:
    assert cells.clock
    if np.ptp(dates) * cells.clock.unit < SEASON_YEARS * DAYS_IN_YEAR:
        return 0
    return min(most, int(DAYS_IN_YEAR / cells.days / 2 + 0.05))


def _season(clock: Clock, waves: int) -> Factor:
    return Factor("season", (clock.name,), (waves, round(DAYS_IN_YEAR / clock.unit, 2)))


def _weekdays(cells: MarketCells) -> list[Term]:
    assert cells.clock
    if cells.days > 1.5:
        return []
    name = (cells.clock.name,)
    return [
        Term((Factor("weekday", name) if cells.clock.dated else Factor("season", name, (3, 7)),))
    ]
