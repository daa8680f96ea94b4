"""Adding rows to a fitted model, without the old ones."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fitline.errors import FitlineError
from fitline.features.block import Block
from fitline.features.layout import settle
from fitline.messages import _
from fitline.methods.job import Job, Summarised, account_of, array_census, mean_fills
from fitline.model.model import Model
from fitline.model.reopening import rows_like
from fitline.settings import Settings
from fitline.solvers.least_squares import ROTATE_FROM
from fitline.solvers.rotation import Rotated, Rotation
from fitline.summary.summary import Summary
from fitline.tables.notes import merge_notes


def merged(
    model: Model, data: Any, y: Any, weights: Any, reading: Settings
) -> tuple[Summarised, Rotated | None]:
    """The first pass that a fit on the old and the new rows together would have made."""
    old, rotated = model.summary, model.exact.rotated if model.exact else None
    if model.tuning:
        raise FitlineError(
            _(
                "A model with carry-over or tuned parameters cannot take new rows, since they "
                "change its terms. Fit again on all the rows."
            )
        )
    if not old or model.auto:
        raise FitlineError(
            _(
                "This model cannot take new rows: it is automatic or very wide, so its file holds "
                "no summary of the old ones. Fit again on all the rows."
            )
        )
    rows = rows_like(model.design, data, y, weights, reading)
    results, survey = rows.run(partial(_summaries, rotated.rotation if rotated else None), True)
    account = account_of(survey, rows)
    assert results and survey
    new, turned = results
    if len(new.origin) != len(old.origin):
        raise FitlineError(
            _("Pass the new rows as the old ones were passed: both dense or both sparse.")
        )
    design, amounts = mean_fills(rows.design, old + new)
    summary = (old + new).plus_levels(amounts)
    if rotated:
        matrix = rotated.rotation.matrix
        amounts = {key: np.append(shift[:-1] @ matrix, 0) for key, shift in amounts.items()}
        rotated = replace(rotated, summary=(rotated.summary + turned).plus_levels(amounts))
    census = model.census + (survey.census or array_census(design, new))
    settings = replace(
        model.settings, errors="classical", cluster_by=None, test_size=None, test_latest=False
    )
    job = Job(settings, replace(rows, design=design), model.left_out)
    layout = settle(design, summary.keys, census, all_levels=bool(model.penalty))
    account = model.account + account.shifted(model.account.rows_read)
    return Summarised(job, layout, census, account, summary), rotated


def finished(new: Model, old: Model) -> Model:
    if old.goodness.df_resid == 0 and new.goodness.df_resid and _unresolved(new):
        raise FitlineError(
            _(
                "The old model had no more rows than terms, and the columns are nearly dependent, "
                "so an update would lose its digits. Fit again on all the rows."
            )
        )
    notes = (note.shifted(old.account.rows_read) for note in new.notes)
    return replace(new, updated=True, notes=merge_notes([*old.notes, *notes]))


def _unresolved(model: Model) -> bool:
    """Whether numeric terms are too close to dependent for cross-products alone."""
    exact, dense = model.exact, model.layout.dense
    if not exact or exact.rotated:
        return False
    aliased = any(alias.term < dense and alias.partners for alias in exact.aliases)
    return aliased or bool(exact.inflation[:dense].max(initial=0) > ROTATE_FROM)


def _summaries(rotation: Rotation | None, block: Block) -> tuple[Summary, Any]:
    return Summary.of(block), rotation and rotation.summarise(block)
