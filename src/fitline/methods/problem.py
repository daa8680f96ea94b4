"""What every method starts with: the rows, one pass over them, and the way to a model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.data.dataset import Dataset, Survey, Work
from fitline.data.threads import add
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap, pooled, settle
from fitline.design.column_stats import ColumnStats, Extent
from fitline.design.design import Design
from fitline.design.formula import MAX_TERMS
from fitline.errors import FitlineError, listing
from fitline.inference.covariance import RobustCovariance
from fitline.inference.residuals import ResidualDistribution
from fitline.inference.statistics import FitStatistics
from fitline.io.account import Account
from fitline.io.schema.codes import is_open_to_guess
from fitline.messages import _
from fitline.model.model import Model, UnpenalisedFit
from fitline.settings import Settings
from fitline.solvers.least_squares import LeastSquaresSolution
from fitline.solvers.preconditioning import PreconditionedStats
from fitline.spelling import Option
from fitline.stats.imputing import imputer_of, with_imputer, with_means
from fitline.stats.overflow import check_squares
from fitline.stats.sufficient import SufficientStats

FoldOf = Callable[[Integers], Integers]  # from rows' places in the source to their folds
KEPT_SUMMARY_TERMS = 2_000  # a wider one would make model files of hundreds of megabytes


@dataclass(frozen=True, eq=False)
class Problem:
    settings: Settings
    rows: Dataset  # the training rows

    def summarise(
        self,
        fold_of: FoldOf | None = None,
        folds: int = 1,
        *,
        all_levels: bool = False,
        also: Work[Any] | None = None,
        after_bar: bool = False,
    ) -> "FirstPass":
        """One pass: the statistics of all rows, with `fold_of` of each fold, and `also`.

        If it meets a gap, it stops, learns how to fill gaps, and starts again. Only a method
        that says so by `after_bar` takes a formula with absorbed effects or instruments.
        """
        if not after_bar:
            self._refuse_after_bar()
        try:
            return self._summarised(fold_of, folds, all_levels, also)
        except _MissingValue:
            return self.imputing()._summarised(fold_of, folds, all_levels, also)

    def _refuse_after_bar(self) -> None:
        if self.rows.design.is_instrumented:
            raise FitlineError(
                _("Only plain least squares takes instruments. Use that, or leave them out.")
            )
        if self.rows.design.absorbed:
            text = _(
                "Only plain least squares absorbs the effects after '|'. Use that, or write them "
                "as terms, as in C({name})."
            )
            raise FitlineError(text, name=self.rows.design.absorbed_columns[0])

    def imputing(self) -> "Problem":
        """The problem under a design that fills its gaps."""
        return replace(self, rows=with_imputer(self.rows))

    def account(self, survey: Survey | None) -> Account:
        """The account of a pass, unless a default left out most of the rows."""
        if survey and self.settings.missing is None:
            _check_complete_rows(survey.account)
        return account_of(survey, self.rows)

    def _summarised(
        self, fold_of: FoldOf | None, folds: int, all_levels: bool, also: Work[Any] | None
    ) -> "FirstPass":
        rows = self.rows
        if rows.is_sparse:
            rows = rows.checked()
        else:
            check_width(len(rows.design.dense_names))
        must_stop = not (rows.design.imputer or rows.design.drop_missing)
        work = partial(_first_pass, must_stop, fold_of, folds, also)
        # A cluster would log the exception as a failure, so there the pass runs to its end.
        results, survey = rows.run(partial(_or_stop, work) if rows.is_local else work, True)
        if results and results[2]:
            raise _MissingValue
        account = self.account(survey)
        assert results and survey
        parts, extra, _found_gap = results
        stats: SufficientStats = reduce(add, parts)
        if not (np.isfinite(stats.low).all() and np.isfinite(stats.high).all()):
            return replace(self, rows=rows.with_gaps()).summarise(
                fold_of, folds, all_levels=all_levels, also=also, after_bar=True
            )
        # scikit-learn's estimators name no target, and warn of no codes.
        found = rows.suspects(stats.low, stats.high) if self.settings.target else {}
        if found := {n: codes for n, codes in found.items() if is_open_to_guess(n, self.settings)}:
            schema = rows.schema.completed(
                {"target": [rows.design.target], "feature": rows.design.columns}
            )
            rows = replace(rows, schema=schema.with_suspects(found))
        check_squares(rows.design, stats)
        design = with_means(rows.design, stats)
        column_stats = survey.column_stats or array_column_stats(design, stats)
        column_map = settle(design, stats.keys, column_stats, all_levels)
        problem = Problem(self.settings, replace(rows, design=design))
        return FirstPass(problem, column_map, column_stats, account, stats, parts, extra)

    def model(self, **parts: Any) -> Model:
        """A model with these fields, and those that the problem knows."""
        known: dict[str, Any] = {
            "settings": self.settings,
            "design": self.rows.design,
            "table_schema": self.rows.schema,
            "notes": self.rows.notes,
        }
        return Model(**known | parts)


@dataclass(frozen=True, eq=False)
class FirstPass:
    """A problem after its first pass. Later passes read `problem.rows`, whose gaps are filled."""

    problem: Problem
    column_map: ColumnMap
    column_stats: ColumnStats
    account: Account
    stats: SufficientStats
    folds: tuple[SufficientStats | None, ...] = ()  # None for a fold without rows
    also: Any = None
    preconditioned: PreconditionedStats | None = None  # in an update, if the old model had them

    @property
    def design(self) -> Design:
        return self.problem.rows.design

    def solved(self, solution: LeastSquaresSolution, robust: RobustCovariance | None) -> Model:
        """The model of an unpenalised solution, under classical errors unless `robust` is given."""
        df = self.stats.count - solution.rank
        noise = ResidualDistribution(
            self.stats.sigma(solution.rss, df),
            df,
            inverse_gram=solution.inverse_gram,
            robust_covariance=robust,
            relations=solution.relations,
        )
        exact = UnpenalisedFit(
            solution.effects, solution.vif, solution.aliases, solution.preconditioned
        )
        return self.model(
            solution.intercept,
            solution.coef,
            solution.rss,
            noise,
            rank=solution.rank,
            unpenalised=exact,
        )

    def model(
        self,
        intercept: float,
        coef: Floats,
        rss: float,
        noise: ResidualDistribution,
        *,
        rank: int | None = None,
        **parts: Any,
    ) -> Model:
        s, design = self.stats, self.design
        centred = design.intercept
        tss = float(s.cross[-1, -1] + (0 if centred else s.weight * s.mean[-1] ** 2))
        if not len(coef) and math.isclose(rss, tss):  # or R² would be rounding error
            tss = rss
        known: dict[str, Any] = {
            "goodness": FitStatistics(s.count, s.weight, s.log_weight, rss, tss, centred, rank),
            "stats": s if self.column_map.dense <= KEPT_SUMMARY_TERMS else None,
            "column_map": self.column_map,
            "column_stats": pooled(design, self.column_stats),
            "account": self.account,
        }
        known |= parts
        summarised = self.column_map.groups and len(s.origin) > 1
        if summarised and not (known["stats"] or design.imputer):  # it cannot be derived later
            known["design"] = replace(design, imputer=imputer_of(design, s, self.column_stats))
        return self.problem.model(intercept=intercept, layout_coef=coef, noise=noise, **known)


def check_width(terms: int) -> None:
    if terms > MAX_TERMS:
        raise FitlineError(
            _(
                "The model would have {count:,} terms, and this method's limit is {most:,}. "
                "Name fewer features, or use the ridge or lasso method."
            ).format(count=terms, most=MAX_TERMS)
        )


def account_of(survey: Survey | None, rows: Dataset) -> Account:
    """The account of a pass, which must have found rows to use."""
    if not survey or not survey.account.rows_used:
        reasons = " ".join(survey.account.describe()) if survey else ""
        text = _("No row is left to use. {reasons} Check that {target!r} holds numbers.")
        if survey and any(tally.reason == "where" for tally in survey.account.left_out):
            text = _("No row is left to use. {reasons} Change {where}.")
        raise FitlineError(
            text, reasons=reasons, target=rows.design.target.name, where=Option("where")
        )
    return survey.account.with_repeats(survey.repeats) if survey.repeats else survey.account


def _check_complete_rows(account: Account) -> None:
    lacking = [tally for tally in account.left_out if tally.reason == "missing_feature"]
    if (lost := sum(tally.count for tally in lacking)) > account.rows_used:
        lacking.sort(key=lambda tally: -tally.count)
        raise FitlineError(
            _(
                "A formula uses complete rows, and {lost:,} of the {count:,} rows lack a value "
                "for: {columns}. Leave those columns out, fill their gaps with {keep}, or fit the "
                "complete rows with {drop}."
            ),
            lost=lost,
            count=lost + account.rows_used,
            columns=listing(tally.column for tally in lacking),
            keep=Option("missing", "keep"),
            drop=Option("missing", "drop"),
        )


def array_column_stats(design: Design, stats: SufficientStats) -> ColumnStats:
    low, high, mean = stats.low, stats.high, stats.mean
    if levels := stats.levels:  # a SciPy matrix
        low, high = np.append(levels.low, low), np.append(levels.high, high)
        mean = np.append(levels.total / stats.weight, mean)
    names = [*design.dense_names, design.target.name]
    ends = zip(names, low.tolist(), high.tolist(), mean.tolist(), strict=True)
    return ColumnStats({name: Extent(stats.count, *values) for name, *values in ends})


class _MissingValue(Exception):
    """Stops a pass whose design has no imputer."""


def _first_pass(
    must_stop: bool, fold_of: FoldOf | None, folds: int, also: Work[Any] | None, block: Block
) -> Any:
    """The statistics by fold, the result of `also`, and whether the block has an unfilled gap."""
    if must_stop and block.has_gaps:
        return None, None, True
    parts = stats_by_fold(fold_of, folds, block)
    # An array is summed as it is, so its gaps show only now.
    if must_stop and any(part and math.isnan(part.offset[:-1].sum()) for part in parts):
        return None, None, True
    return parts, also and also(block), False


def _or_stop(work: Work[Any], block: Block) -> Any:
    if (results := work(block))[2]:
        raise _MissingValue
    return results


def stats_by_fold(
    fold_of: FoldOf | None, folds: int, block: Block
) -> tuple[SufficientStats | None, ...]:
    """The statistics of a block's rows in each fold; None for a fold that has none of them."""
    if not fold_of:
        return (SufficientStats.of(block),)
    assigned = fold_of(block.indices)
    picks = (np.flatnonzero(assigned == fold) for fold in range(folds))
    return tuple(
        SufficientStats.of(block.take(_compact(rows))) if rows.size else None for rows in picks
    )


def _compact(rows: Integers) -> Integers | slice:
    """Consecutive rows as a slice, which copies nothing."""
    return slice(int(rows[0]), int(rows[-1]) + 1) if rows[-1] - rows[0] < len(rows) else rows
