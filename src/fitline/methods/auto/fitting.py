"""From a job to a model: choose on a sample, add the other rows, and calibrate."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from fitline.data.dataset import ArrayDataset, Dataset
from fitline.data.threads import add, in_threads, one_blas_thread
from fitline.design.block import Coded, Scattered
from fitline.design.design import plain_terms
from fitline.design.encoding import cut, encode
from fitline.errors import FitlineError
from fitline.io.batch import Batch
from fitline.messages import _
from fitline.methods.auto.calibration import Calibration
from fitline.methods.auto.record import choice_of
from fitline.methods.auto.sample import Sample, draw, usable
from fitline.methods.auto.search import search
from fitline.methods.auto.shrinkage import Equations, Posterior
from fitline.methods.auto.trial import Trial
from fitline.methods.problem import Problem, account_of
from fitline.model.model import Model
from fitline.spelling import Option
from fitline.stats.sufficient import SufficientStats

FEWEST_ROWS = 5
MAX_FEATURES = 500


# Many small products run slower on BLAS's threads than on ours, and would vary with their number.
@one_blas_thread()
def fit_auto(problem: Problem) -> Model:
    """The model that `auto=True` gives."""
    rows = problem.rows.local(_("Automatic fitting"))
    _check_shape(rows)
    rows = rows.with_gaps()
    sample = draw(rows, problem.settings.seed)
    if sample.batch.size < FEWEST_ROWS:
        raise FitlineError(
            _(
                "Automatic fitting needs at least {fewest} usable rows, and there are "
                "{count}. Add rows, or fit without {auto}."
            ),
            fewest=FEWEST_ROWS,
            count=sample.batch.size,
            auto=Option("auto", True),
        )
    trial, optimism = search(rows.design, sample, problem.settings.seed)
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
    return problem.model(
        intercept=trial.posterior.intercept + calibration.shift,
        coef=trial.posterior.coef,
        design=design,
        column_map=replace(trial.encoding.column_map, absorbed=0),
        column_stats=survey and survey.column_stats,
        account=account,
        goodness=calibration.goodness(account.rows_used),
        spread=calibration.spread(),
        details=choice_of(calibration, rows.design, sample),
    )


def _check_shape(rows: Dataset) -> None:
    sparse = isinstance(rows, ArrayDataset) and rows.is_sparse
    if sparse or len(rows.design.columns) > MAX_FEATURES:
        raise FitlineError(
            _(
                "Automatic fitting takes a table or a dense array of at most {most} features. "
                "Name fewer, or use the ridge or lasso method."
            ).format(most=MAX_FEATURES)
        )


def _with_other_rows(trial: Trial, rows: Dataset, sample: Sample) -> Trial:
    """The fit to the whole source, with the terms and variances that the sample chose."""
    encoding, old = trial.encoding, trial.posterior

    def pieces() -> Iterator[Batch]:
        for batch, indices in usable(rows):
            others = batch.take(sample.lacks(rows.design, batch, indices))
            yield from cut(encoding.design, others) if others.size else ()

    def summarise(batch: Batch) -> SufficientStats:
        block = encode(encoding.design, batch)[0]
        block = replace(block, groups=tuple(_known(trial, group) for group in block.groups))
        weights = encoding.weights_of(block)
        spread = np.sqrt(1 / weights + old.rough_uncertainty(block, encoding.column_map))
        robust_weights = trial.trust_in(
            (block.y - old.predict(block, encoding.column_map)) / spread
        )
        return SufficientStats.of(replace(block, weights=weights * robust_weights))

    stats = reduce(add, in_threads(partial(summarise, p) for p in pieces()), trial.stats)
    posterior = Posterior.solve(
        Equations.of(stats, encoding.column_map), old.indices, old.variances
    )
    return replace(trial, stats=stats, posterior=posterior)


def _known(trial: Trial, group: Coded | Scattered) -> Coded:
    """The group without levels that the sample lacked, so that the summary cannot grow."""
    assert isinstance(group, Coded)
    seen = trial.encoding.column_map.indices([(group.name, key) for key in group.keys]) >= 0
    return replace(group, codes=np.where(seen[group.codes], group.codes, -1))
