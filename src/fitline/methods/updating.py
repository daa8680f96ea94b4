"""Adding rows to a fitted model, without the old ones."""

from dataclasses import replace
from functools import partial
from typing import Any

from fitline.design.block import Block
from fitline.design.column_map import settle
from fitline.design.column_stats import ColumnStats
from fitline.errors import FitlineError
from fitline.io.notes import merge_notes
from fitline.messages import _
from fitline.methods.problem import FirstPass, Problem, account_of, array_column_stats
from fitline.model.model import Model
from fitline.model.reopening import rows_like
from fitline.settings import Settings
from fitline.solvers.least_squares import ROTATE_FROM
from fitline.solvers.preconditioning import Preconditioner
from fitline.spelling import Option
from fitline.stats.imputing import with_imputer, with_means
from fitline.stats.overflow import check_squares
from fitline.stats.sufficient import SufficientStats


def merged(model: Model, data: Any, y: Any, weights: Any, reading: Settings) -> FirstPass:
    """The first pass that a fit on the old and the new rows together would have made."""
    preconditioned = model.unpenalised.preconditioned if model.unpenalised else None
    old = _kept_stats(model)
    rows = rows_like(model.design, data, y, weights, reading)
    work = partial(_summaries, preconditioned.preconditioner if preconditioned else None)
    imputer = rows.design.imputer
    results, survey = (None, None) if imputer else rows.run(work, True)
    if imputer or (rows.design.imputes and results and results[2]):
        rows = with_imputer(rows, old=model.imputing_design.imputer)
        results, survey = rows.run(work, True)
    account = account_of(survey, rows)
    assert results and survey
    new, new_preconditioned, _gaps = results
    if len(new.origin) != len(old.origin):
        raise FitlineError(
            _("Pass the new rows as the old ones were passed: both dense or both sparse.")
        )
    stats, design = old + new, rows.design
    check_squares(design, stats)
    if design.imputes:  # format 1 keeps the means that filled its old rows
        design = with_means(design, stats)
    if preconditioned:
        preconditioned = replace(preconditioned, stats=preconditioned.stats + new_preconditioned)
    column_stats = _summed_levels(model, old) + (
        survey.column_stats or array_column_stats(design, new)
    )
    settings = replace(
        model.settings.with_classical_errors(), test_size=None, test_latest=False, time=None
    )
    problem = Problem(settings, replace(rows, design=design, schema=model.table_schema))
    column_map = settle(design, stats.keys, column_stats, all_levels=False)
    account = model.account + account.shifted(model.account.rows_read)
    return FirstPass(
        problem, column_map, column_stats, account, stats, preconditioned=preconditioned
    )


def finished(new: Model, old: Model) -> Model:
    """The refitted model, marked as an update and with the old one's notes."""
    if old.goodness.df_resid == 0 and new.goodness.df_resid and _unresolved(new):
        raise FitlineError(
            _(
                "The old model had no more rows than terms, and the columns are nearly dependent, "
                "so an update would lose its digits. Fit again on all the rows."
            )
        )
    notes = (note.shifted(old.account.rows_read) for note in new.notes)
    approximate = old.approximate or bool(old.design.imputer or old.noise.withheld)
    return replace(
        new, updated=True, approximate=approximate, notes=merge_notes([*old.notes, *notes])
    )


def _kept_stats(model: Model) -> SufficientStats:
    """The statistics of the old rows, or a refusal that says why there are none to add to."""
    for refusal in filter(None, (part.why_no_update() for part in model.parts)):
        raise FitlineError(refusal)
    if model.stats:
        return model.stats
    if model.approximate or model.noise.withheld:
        text = _(
            "This model cannot take new rows: its file keeps no sums, since they would reveal "
            "a row that is alone in its level. Fit again on all the rows; {cure} keeps them."
        )
        raise FitlineError(text, cure=Option("exact_update", True))
    text = _(
        "This model cannot take new rows: it is very wide, so its file holds "
        "no summary of the old ones. Fit again on all the rows."
    )
    raise FitlineError(text)


def _summed_levels(model: Model, stats: SufficientStats) -> ColumnStats:
    """The statistics of the old columns, less the lone levels whose rows saving left out."""
    columns, keys = model.column_stats.unpooled(), set(stats.keys)
    if stats.count == model.goodness.count:
        return columns
    counts = {
        name: {k: n for k, n in levels.items() if n > 1 or (f"C({name})", k) in keys}
        for name, levels in columns.counts.items()
    }
    return replace(columns, counts=counts)


def _unresolved(model: Model) -> bool:
    """Whether numeric terms are too close to dependent for cross-products alone."""
    ols, dense = model.unpenalised, model.column_map.dense
    if not ols or ols.preconditioned:
        return False
    aliased = any(alias.term < dense and alias.partners for alias in ols.aliases)
    return aliased or bool(ols.vif[:dense].max(initial=0) > ROTATE_FROM)


def _summaries(
    preconditioner: Preconditioner | None, block: Block
) -> tuple[SufficientStats, Any, bool]:
    new_preconditioned = preconditioner and preconditioner.summarise(block)
    return SufficientStats.of(block), new_preconditioned, block.has_gaps
