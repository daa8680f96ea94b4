"""From a job to a model: choose on a sample, add the other rows, and calibrate."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from fitline.auto.calibration import Calibration
from fitline.auto.record import choice_of
from fitline.auto.sample import Sample, draw, usable
from fitline.auto.search import search
from fitline.auto.shrinkage import Equations, Posterior
from fitline.auto.trial import Trial
from fitline.errors import FitlineError
from fitline.features.block import Coded, Scattered
from fitline.features.design import plain_terms
from fitline.features.encoding import cut, encode
from fitline.messages import _
from fitline.methods.job import Job, account_of
from fitline.model.model import Model
from fitline.summary.rows import ArrayRows, Rows
from fitline.summary.summary import Summary
from fitline.summary.threads import add, in_threads, one_blas_thread
from fitline.tables.batch import Batch

FEWEST_ROWS = 5
MOST_FEATURES = 500


# Many small products run slower on BLAS's threads than on ours, and would vary with their number.
@one_blas_thread()
def fit_auto(job: Job) -> Model:
    """The model that `auto=True` gives."""
    rows = job.rows.local(_("Automatic fitting"))
    _check_shape(rows)
    rows = rows.with_gaps()
    sample = draw(rows, job.settings.seed)
    if sample.batch.size < FEWEST_ROWS:
        raise FitlineError(
            _(
                "Automatic fitting needs at least {fewest} usable rows, and there are {count}. "
                "Add rows, or fit without --auto."
            ).format(fewest=FEWEST_ROWS, count=sample.batch.size)
        )
    trial, optimism = search(rows.design, sample, job.settings.seed)
    if not sample.complete:
        trial = _with_other_rows(trial, rows, sample)
    calibration = Calibration.of(trial, optimism)
    design = trial.encoding.design
    used = {name for term in design.terms for name in term.columns}
    design = replace(design, columns=tuple(c for c in design.columns if c.name in used))
    # Counting rows and levels needs no curves or maps, which are dear to work out.
    terms = dict.fromkeys(
        [*plain_terms(design.columns), *(t for t in design.terms if not t.numeric)]
    )
    survey = replace(rows, design=replace(design, terms=tuple(terms), fills=())).run(len, True)[1]
    account = account_of(survey, rows)
    return job.model(
        intercept=trial.posterior.intercept + calibration.shift,
        coef=trial.posterior.coef,
        design=design,
        layout=replace(trial.encoding.layout, absorbed=0),
        census=survey and survey.census,
        account=account,
        goodness=calibration.goodness(account.rows_used),
        spread=calibration.spread(),
        auto=choice_of(calibration, rows.design, sample),
    )


def _check_shape(rows: Rows) -> None:
    sparse = isinstance(rows, ArrayRows) and rows.is_sparse
    if sparse or len(rows.design.columns) > MOST_FEATURES:
        raise FitlineError(
            _(
                "Automatic fitting takes a table or a dense array of at most {most} features. "
                "Name fewer, or use the ridge or lasso method."
            ).format(most=MOST_FEATURES)
        )


def _with_other_rows(trial: Trial, rows: Rows, sample: Sample) -> Trial:
    """The fit to the whole source, with the terms and variances that the sample chose."""
    encoding, old = trial.encoding, trial.posterior

    def pieces() -> Iterator[Batch]:
        for batch, places in usable(rows):
            others = batch.take(sample.lacks(rows.design, batch, places))
            yield from cut(encoding.design, others) if others.size else ()

    def summarise(batch: Batch) -> Summary:
        block = encode(encoding.design, batch)[0]
        block = replace(block, groups=tuple(_known(trial, group) for group in block.groups))
        weights = encoding.weights_of(block)
        spread = np.sqrt(1 / weights + old.rough_uncertainty(block, encoding.layout))
        trust = trial.trust_in((block.y - old.predict(block, encoding.layout)) / spread)
        return Summary.of(replace(block, weights=weights * trust))

    summary = reduce(add, in_threads(partial(summarise, p) for p in pieces()), trial.summary)
    posterior = Posterior.solve(Equations.of(summary, encoding.layout), old.places, old.variances)
    return replace(trial, summary=summary, posterior=posterior)


def _known(trial: Trial, group: Coded | Scattered) -> Coded:
    """The group without levels that the sample lacked, so that the summary cannot grow."""
    assert isinstance(group, Coded)
    seen = trial.encoding.layout.places([(group.name, key) for key in group.keys]) >= 0
    return replace(group, codes=np.where(seen[group.codes], group.codes, -1))
