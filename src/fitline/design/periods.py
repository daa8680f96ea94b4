"""Gives a design's carry-over factors the spend of all dated rows, whatever their order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fitline.arrays import Mask
from fitline.design.design import Design, Factor, Term
from fitline.design.functions import TIMED
from fitline.design.history import REGIONS, History, usual_step
from fitline.errors import FitlineError
from fitline.io.batch import Batch, date_text
from fitline.messages import _

MAX_PERIODS = 1_000_000
Batches = Callable[[], Iterable[Batch]]


def nested(terms: Iterable[Term]) -> Iterator[Factor]:
    """Every factor of the terms, those inside others too."""
    return (found for term in terms for factor in term.factors for found in factor.walk())


def rewritten(design: Design, change: Callable[[Factor], Factor]) -> Design:
    """The design with each factor changed. `change` sees a factor before what is inside it is."""

    def visit(factor: Factor) -> Factor:
        changed = change(factor)
        if not factor.inner:
            return changed
        return replace(
            changed, inner=visit(factor.inner), other=factor.other and visit(factor.other)
        )

    terms = tuple(Term(tuple(map(visit, term.factors))) for term in design.terms)
    return replace(design, terms=terms)


def carriers(design: Design) -> list[Factor]:
    """The carry-over factors. Each one's columns are its spend, then the date."""
    if not design.explicit:
        return []
    return [factor for factor in nested(design.terms) if factor.function == "carryover"]


def time_columns(terms: Iterable[Term]) -> set[str]:
    """The columns that tell these terms the time."""
    return {factor.columns[-1] for factor in nested(terms) if factor.function in TIMED}


def continued(design: Design, batches: Batches) -> Design:
    """The design whose histories hold these rows too. With carry-over, it takes a pass."""
    if not (factors := carriers(design)):
        return design
    clock = factors[0].columns[1]
    series = _series(design, batches, {name for f in factors for name in f.columns}, clock)
    dates = series[clock]
    if len(dates) < 2 and not factors[0].history:
        raise FitlineError(
            _("Carry-over needs at least two dates in {column!r}.").format(column=clock)
        )

    def with_rows(factor: Factor) -> Factor:
        if factor.function != "carryover":
            return factor
        spend = np.nan_to_num(series[factor.columns[0]], posinf=0, neginf=0)
        if factor.history:
            return replace(factor, history=factor.history.continued(dates, spend, series[REGIONS]))
        return replace(factor, history=History(dates, spend, usual_step(dates)))

    return rewritten(design, with_rows)


def period_marks(design: Design, batch: Batch) -> dict[str, Mask]:
    """Flags for rows whose carry-over or season rests on an assumption."""
    marks = {f"undated:{name}": np.isnan(batch.numbers[name]) for name in design.clocks}
    for factor in carriers(design)[:1]:
        if factor.history:
            when = batch.numbers[clock := factor.columns[1]]
            marks[f"undated:{clock}"] = np.isnan(when)
            marks[f"after_gap:{clock}"] = factor.history.since_last(when) > 1.5
    return marks


def _series(design: Design, batches: Batches, names: set[str], clock: str) -> dict[str, Any]:
    """The dated rows of these columns and their regions, in order of date."""
    parts: dict[str, list[Any]] = {name: [np.empty(0, int)] for name in (*names, REGIONS)}
    count = 0
    for batch in batches():
        numbers = design.market.per_size(batch).numbers if design.market else batch.numbers
        numbers = {REGIONS: np.zeros(batch.size, int)} | numbers
        dated = np.isfinite(numbers[clock]) & (numbers[REGIONS] >= 0)
        for name, part in parts.items():
            part.append(numbers[name][dated])
        if (count := count + int(dated.sum())) > MAX_PERIODS:
            break
    order = np.lexsort([np.concatenate(parts[name]) for name in (REGIONS, clock)])
    series = {name: np.concatenate(part)[order] for name, part in parts.items()}
    again = (np.diff(series[clock]) == 0) & (np.diff(series[REGIONS]) == 0)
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
        raise FitlineError(
            _("Carry-over takes at most {most:,} periods. Add rows up by day or week.").format(
                most=MAX_PERIODS
            )
        )
    return series
