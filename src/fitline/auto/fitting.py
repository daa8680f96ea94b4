"""From a job to a model: choose on a sample, add the other rows, and calibrate."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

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
from fitline.model.spread import Spread
from fitline.model.statistics import Goodness
from fitline.solvers.geometry import Geometry
from fitline.summary.rows import ArrayRows, Rows
from fitline.summary.summary import Summary
from fitline.summary.threads import add, in_threads
from fitline.tables.batch import Batch

FEWEST_ROWS = 5
MOST_FEATURES = 500
FACTOR_CELLS = 200_000  # keeps a model file to a few megabytes


def fit_auto(job: Job) -> Model:
    """The model that `auto=True` gives."""
    rows = job.rows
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
        intercept=trial.posterior.intercept,
        coef=trial.posterior.coef,
        design=design,
        layout=replace(trial.encoding.layout, absorbed=0),
        census=survey and survey.census,
        account=account,
        goodness=_goodness(trial, account.rows_used),
        spread=_spread(trial, optimism),
        auto=choice_of(trial, optimism, rows.design, sample),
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


def _goodness(trial: Trial, count: int) -> Goodness:
    """Measured on the sample with no row distrusted, and scaled to `count` rows."""
    weights, y = trial.weights, trial.encoding.block.y
    centred = y - np.average(y, weights=weights) if np.ptp(y) else 0 * y
    rss, tss = (count * float(np.mean(weights * e**2)) for e in (trial.residuals, centred))
    return Goodness(count, float(count), count * float(np.log(weights).mean()), rss, tss, True)


def _geometry(trial: Trial) -> Geometry:
    mean, dense = trial.posterior.equations.mean[:-1], trial.encoding.layout.dense
    factor = trial.posterior.factor(max(FACTOR_CELLS // len(mean), 32))
    own = np.array([1 / trial.summary.weight])
    return Geometry(mean[:dense], factor, mean[dense:] @ factor[dense:], own)


def _spread(trial: Trial, optimism: float) -> Spread:
    """Intervals and means from held-out residuals, and what an unknown value adds to them."""
    posterior, summary = trial.posterior, trial.summary
    # One mistyped price must not move every mean.
    residuals = optimism * trial.held_out[0].clip(-20 * trial.scale, 20 * trial.scale)
    logged = trial.encoding.design.transform == "log"
    smear = float(np.exp(residuals).mean()) if logged else None
    spread = Spread.from_residuals(optimism * trial.standardised, _geometry(trial), smear)
    unseen = {
        c.term.groups[0]: posterior.variances[c]
        for c in trial.encoding.candidates
        if c.term.categories
    }
    behind: dict[str, list[slice]] = {}
    for term, place in trial.encoding.design.dense_terms:
        behind.setdefault(term.gap_group, []).append(place)
    for gap, places in behind.items():
        picked = np.r_[tuple(places)]
        coef = posterior.coef[picked]
        variance = coef @ summary.cross[np.ix_(picked, picked)] @ coef / summary.weight
        unseen[gap] = float(variance) / (spread.sigma or 1) ** 2
    return replace(spread, unseen=unseen)
