"""What every method starts with: the rows, one pass over them, and the way to a model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.errors import FitlineError
from fitline.features.block import GAP, Block, Key
from fitline.features.census import Census, Extent
from fitline.features.design import Design
from fitline.features.formula import MOST_TERMS
from fitline.features.layout import Layout, settle
from fitline.messages import _
from fitline.model.model import Model
from fitline.model.spread import Spread
from fitline.model.statistics import Goodness
from fitline.model.tuning import Tuning
from fitline.settings import Settings
from fitline.summary.devices import framework
from fitline.summary.kernel import Compiler
from fitline.summary.rows import ArrayRows, Rows, Survey, Work
from fitline.summary.summary import Summary
from fitline.summary.threads import add
from fitline.tables.account import Account
from fitline.tables.sifting import LeftOutColumn

FoldOf = Callable[[Integers], Integers]  # from rows' places in the source to their folds
KEPT_SUMMARY_TERMS = 2_000  # a wider one would make model files of hundreds of megabytes


@dataclass(frozen=True, eq=False)
class Job:
    settings: Settings
    rows: Rows  # the training rows
    left_out: tuple[LeftOutColumn, ...] = ()
    tuning: Tuning | None = None

    def summarise(
        self,
        fold_of: FoldOf | None = None,
        folds: int = 1,
        *,
        all_levels: bool = False,
        also: Work[Any] | None = None,
    ) -> "Summarised":
        """One pass: the summary of all rows, with `fold_of` of each fold, and `also`."""
        rows = self.rows
        if isinstance(rows, ArrayRows) and rows.is_sparse:
            rows = rows.checked()
        else:
            check_width(len(rows.design.dense_names))
        if isinstance(rows, ArrayRows) and not (rows.gaps or rows.is_sparse or framework(rows.x)):
            Compiler.expect(*rows.x.shape)
        results, survey = rows.run(partial(_first_pass, fold_of, folds, also), True)
        account = account_of(survey, rows)
        assert results and survey
        parts, extra = results
        summary: Summary = reduce(add, parts)
        if not (np.isfinite(summary.low).all() and np.isfinite(summary.high).all()):
            return replace(self, rows=rows.with_gaps()).summarise(
                fold_of, folds, all_levels=all_levels, also=also
            )
        _check_overflow(summary, rows.design)
        design, amounts = mean_fills(rows.design, summary)
        if amounts:
            parts = tuple(part and part.plus_levels(amounts) for part in parts)
            summary = reduce(add, parts)
        census = survey.census or array_census(design, summary)
        layout = settle(design, summary.keys, census, all_levels)
        job = Job(self.settings, replace(rows, design=design), self.left_out)
        return Summarised(job, layout, census, account, summary, parts, extra)

    def model(self, **parts: Any) -> Model:
        """A model with these fields, and those that the job knows."""
        known: dict[str, Any] = {
            "settings": self.settings,
            "design": self.rows.design,
            "left_out": self.left_out,
        }
        known["notes"] = self.rows.notes
        return Model(**known | parts)


@dataclass(frozen=True, eq=False)
class Summarised:
    """A job after its first pass. Later passes must read `job.rows`, whose gaps hold the means."""

    job: Job
    layout: Layout
    census: Census
    account: Account
    summary: Summary
    folds: tuple[Summary | None, ...] = ()  # None for a fold without rows
    also: Any = None

    def model(
        self,
        intercept: float,
        coef: Floats,
        rss: float,
        spread: Spread,
        *,
        rank: int | None = None,
        **parts: Any,
    ) -> Model:
        s, centred = self.summary, self.job.rows.design.intercept
        tss = float(s.cross[-1, -1] + (0 if centred else s.weight * s.mean[-1] ** 2))
        known = {
            "goodness": Goodness(s.count, s.weight, s.log_weight, rss, tss, centred, rank),
            "summary": s if self.layout.dense <= KEPT_SUMMARY_TERMS else None,
            "layout": self.layout,
            "census": self.census,
            "account": self.account,
        }
        return self.job.model(intercept=intercept, coef=coef, spread=spread, **known | parts)


def check_width(terms: int) -> None:
    if terms > MOST_TERMS:
        raise FitlineError(
            _(
                "The model would have {count:,} terms, and this method's limit is {most:,}. "
                "Name fewer features, or use the ridge or lasso method."
            ).format(count=terms, most=MOST_TERMS)
        )


def account_of(survey: Survey | None, rows: Rows) -> Account:
    """The account of a pass, which must have found rows to use."""
    if not survey or not survey.account.rows_used:
        reasons = " ".join(survey.account.describe()) if survey else ""
        raise FitlineError(
            _("No row is left to use. {reasons} Check that {target!r} holds numbers.").format(
                reasons=reasons, target=rows.design.target.name
            )
        )
    return survey.account.with_repeats(survey.repeats) if survey.repeats else survey.account


def mean_fills(design: Design, summary: Summary) -> tuple[Design, dict[Key, Floats]]:
    """The design whose gaps hold each term's mean, and what that adds on each indicator's rows."""
    means = summary.mean[:-1]
    amounts: dict[Key, Floats] = {}
    if summary.levels and len(means) < len(design.dense_names):  # a SciPy matrix
        return design.filled(summary.levels.total / summary.weight), {}
    if levels := summary.levels:
        index = {key: place for place, key in enumerate(levels.keys)}
        for term, place in design.dense_terms:
            if (key := (term.gap_group, GAP)) in index:
                fills = np.array(design.fills[place] or 0.0)
                known = summary.weight - levels.total[index[key]]
                shift = amounts.setdefault(key, np.zeros(len(summary.origin)))
                if known > 1e-12 * summary.weight:
                    shift[place] = (means[place] - fills) * summary.weight / known
                means[place] = fills + shift[place]
    return design.filled(means), amounts


def array_census(design: Design, summary: Summary) -> Census:
    low, high, mean = summary.low, summary.high, summary.mean
    if levels := summary.levels:  # a SciPy matrix
        low, high = np.append(levels.low, low), np.append(levels.high, high)
        mean = np.append(levels.total / summary.weight, mean)
    names = [*design.dense_names, design.target.name]
    ends = zip(names, low.tolist(), high.tolist(), mean.tolist(), strict=True)
    return Census({name: Extent(summary.count, *values) for name, *values in ends})


def _first_pass(fold_of: FoldOf | None, folds: int, also: Work[Any] | None, block: Block) -> Any:
    return _by_fold(fold_of, folds, block), also and also(block)


def _by_fold(fold_of: FoldOf | None, folds: int, block: Block) -> tuple[Summary | None, ...]:
    if not fold_of:
        return (Summary.of(block),)
    assigned = fold_of(block.places)
    picks = (np.flatnonzero(assigned == fold) for fold in range(folds))
    return tuple(Summary.of(block.take(_compact(rows))) if rows.size else None for rows in picks)


def _compact(rows: Integers) -> Integers | slice:
    """Evenly spaced rows as a slice, which copies nothing."""
    step = int(rows[1] - rows[0]) if len(rows) > 1 else 1
    even = rows[-1] - rows[0] == step * (len(rows) - 1) and (np.diff(rows) == step).all()
    return slice(int(rows[0]), int(rows[-1]) + 1, step) if even else rows


def _check_overflow(summary: Summary, design: Design) -> None:
    squares = summary.cross.diagonal()
    lost = ~np.isfinite(squares) | ((squares < 1e-290) & (summary.low < summary.high))
    if lost.any():
        names = [*design.dense_names[: len(squares) - 1], design.target.name]
        raise FitlineError(
            _("{term} is too large or too small to square in float64. Change its unit.").format(
                term=names[int(lost.argmax())]
            )
        )
