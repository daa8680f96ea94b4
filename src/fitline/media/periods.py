"""Gives a design's carry-over factors the spend of all dated rows, whatever their order."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.design.design import Design, Factor, rewritten
from fitline.errors import FitlineError
from fitline.io.batch import Batches, date_text
from fitline.io.timeline import usual_step
from fitline.media.history import History
from fitline.media.market import market_of
from fitline.messages import _

MAX_PERIODS = 1_000_000


def carriers(design: Design) -> dict[str, Factor]:
    """The carry-over factors, by the column that each carries. Its second column is the date."""
    return {f.columns[0]: f for f in design.factors if f.function == "carryover"}


def history_of(design: Design, name: str | None = None) -> History:
    """The history of a column that carries over, or of any one of them: all have the same dates."""
    factors = carriers(design)
    history = History.of(factors[name or next(iter(factors))])
    assert history
    return history


def with_histories(design: Design, batches: Batches) -> Design:
    """The design whose carry-overs' histories hold these rows too."""
    factors = list(carriers(design).values())
    clock = factors[0].columns[1]
    regions, series = _series(design, batches, {name for f in factors for name in f.columns}, clock)
    dates = series[clock]
    if len(dates) < 2 and not factors[0].memory:
        raise FitlineError(_("Carry-over needs at least two dates in {column!r}."), column=clock)

    def with_rows(factor: Factor) -> Factor:
        if factor.function != "carryover":
            return factor
        spend, history = series[factor.columns[0]], History.of(factor)
        spend = np.where(np.isfinite(spend), spend, history.usual if history else 0)
        if history:
            return replace(factor, memory=history.continued(dates, spend, regions))
        return replace(factor, memory=History(dates, spend, usual_step(np.diff(dates))))

    return rewritten(design, with_rows)


def _series(
    design: Design, batches: Batches, names: set[str], clock: str
) -> tuple[Integers, dict[str, Floats]]:
    """The dated rows' regions, and their values in these columns, in order of date."""
    market, kept, count = market_of(design), [np.empty((len(names) + 1, 0))], 0
    for batch in batches():
        numbers, own = market.prepared(batch).numbers, market.regions(batch)
        dated = np.isfinite(numbers[clock]) & (own >= 0)
        kept.append(np.array([own[dated], *(numbers[name][dated] for name in names)], float))
        if (count := count + int(dated.sum())) > MAX_PERIODS:
            break
    regions, *columns = np.hstack(kept)
    series = dict(zip(names, columns, strict=True))
    order = np.lexsort([regions, series[clock]])
    regions, series = regions[order], {name: values[order] for name, values in series.items()}
    again = (np.diff(series[clock]) == 0) & (np.diff(regions) == 0)
    if (repeats := series[clock][1:][again]).size:
        is_date = any(c.name == clock and c.kind == "date" for c in design.columns)
        raise FitlineError(
            _(
                "Carry-over needs one row for each period, but {column!r} is {date} in several. "
                "Add those rows up, or take one region at a time. To weigh alternatives for one "
                "period, use 'fitline plan'."
            ).format(column=clock, date=date_text(repeats[0]) if is_date else f"{repeats[0]:.15g}")
        )
    if count > MAX_PERIODS:
        text = _("Carry-over takes at most {most:,} periods. Add rows up by day or week.")
        raise FitlineError(text, most=MAX_PERIODS)
    return regions.astype(np.int64), series
