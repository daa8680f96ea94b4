"""Least squares by gradient descent: full-batch from the summary, or by mini-batches of rows."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError, listing
from fitline.messages import _
from fitline.methods.collecting import Collected, check_collectable, drawn
from fitline.methods.job import Job, Summarised, check_width
from fitline.methods.ordinary import fit_ordinary
from fitline.methods.restraints import PENALTY_OPTIONS, refuse_options
from fitline.model.descent import Descent
from fitline.model.model import Model
from fitline.settings import Settings
from fitline.solvers.descent import CONVERGED, Bowl, MiniBatches, Root, Schedule, descend
from fitline.solvers.moments import Moments
from fitline.solvers.rereading import Rereading
from fitline.solvers.rotation import Rotated

MOST_STEPS = 10_000_000
MOST_OWN_STEPS = 1_000_000  # of a run whose length is left to fitline
MOST_OWN_WORK = 2e10  # its steps times the size of the Hessian
DECORRELATE_FROM = 10_000  # steps that such a run would need even with momentum
HALVINGS = 64  # of the error, which then is below rounding
AGREES = 1e-5  # error of the coefficients, relative to the size of the fit's parts
ROUNDING = 1e-15  # of the fitted values, likewise
MINI_BATCH_STEPS = 1000
SURFACE_TERMS = 200  # the Hessian of a wider model is not saved


class Diverged(FitlineError):
    """The learning rate is too large. `descent` is the run up to where it was given up."""

    descent: Descent


def fit_descent(job: Job) -> Model:
    check_descent_options(job.settings)
    if job.settings.batch_size:
        check_collectable(job.rows, 0)
    return _descended(job.summarise(), reread=True)


def refit(old: Model, first: Summarised, rotated: Rotated | None) -> Model:
    """The same run on a summary alone."""
    if old.settings.batch_size:
        raise FitlineError(
            _("Mini-batch descent needs the old rows too. Fit again on all the rows.")
        )
    return _descended(first, reread=False, rotated=rotated)


def _descended(first: Summarised, *, reread: bool, rotated: Rotated | None = None) -> Model:
    settings, intercept = first.job.settings, first.job.rows.design.intercept
    first = replace(first, layout=replace(first.layout, absorbed=0))
    check_width(len(first.layout.terms))
    scale, start = settings.scale or "standard", _start(first)
    moments = Moments.of(first.summary, first.layout)
    exact = fit_ordinary(first, reread=reread, rotated=rotated)
    bowl = Bowl(moments, scale, intercept=intercept)
    batches = _mini_batches(first, bowl) if settings.batch_size else None
    schedule = _schedule(settings, bowl, batches, exact.goodness.rank or 0)
    if schedule.decorrelated:
        bowl = Bowl(moments, scale, intercept=intercept, fine=_root(first, exact, reread=reread))
    gradient = bowl.decorrelated if schedule.decorrelated else batches or bowl.gradient
    steps, weights = descend(bowl, gradient, start, schedule)

    total = first.summary.weight * bowl.spread[-1] ** 2  # turns a scaled mean square into a sum
    distance = _distance(bowl, weights[-1], exact, exact.goodness.rss / total)
    descent = Descent(
        scale=scale,
        offset=bowl.offset,
        spread=bowl.spread,
        intercept=intercept,
        learning_rate=schedule.rate,
        momentum=schedule.momentum,
        batch_size=settings.batch_size,
        decorrelated=schedule.decorrelated,
        stable_rate=2.0 if schedule.decorrelated else bowl.stable_rate(schedule.momentum),
        steps=tuple(steps.tolist()),
        losses=bowl.loss(weights),
        weights=weights,
        optimum=bowl.optimum,
        optimal_loss=bowl.lowest,
        hessian=bowl.hessian if len(start) <= SURFACE_TERMS else None,
        distance=distance * float(bowl.spread[-1]),
        converged=_arrived(bowl, weights[-1], exact, distance),
    )
    far = distance > 10 * max(float(bowl.distance(start)), bowl.target_size)
    _check_stable(descent, strayed=far or steps[-1] < schedule.steps)
    return _model(exact, descent, exact.goodness.rss + total * distance**2)


def check_descent_options(s: Settings) -> None:
    refuse_options(s, (*PENALTY_OPTIONS, "folds", "positive", "negative"))
    if s.learning_rate is not None and s.learning_rate <= 0:
        raise FitlineError(_("--learning-rate must be above 0. Leave it out to have it chosen."))
    if not 0 <= (s.iterations or 0) <= MOST_STEPS:
        raise FitlineError(_("--iterations must be from 0 to {most:,}.").format(most=MOST_STEPS))
    if not 0 <= (s.momentum or 0) < 1:
        raise FitlineError(_("--momentum must be at least 0 and below 1. A usual value is 0.9."))
    if any(abs(start) > 1e100 for start in s.init or ()):
        raise FitlineError(_("A start value in --init is too large. Try values near 0."))
    if s.batch_size is not None and s.batch_size < 1:
        raise FitlineError(_("--batch-size must be at least 1."))


def _start(first: Summarised) -> Floats:
    terms, intercept = first.layout.terms, first.job.rows.design.intercept
    given = first.job.settings.init
    if given is None:
        return np.zeros(len(terms) + 1)
    names = [_("the bias")] * intercept + terms
    if len(given) != len(names):
        raise FitlineError(
            _("--init needs {count} start values, not {given}: one each for {names}.").format(
                count=len(names), given=len(given), names=listing(names)
            )
        )
    return np.array([0.0] * (not intercept) + list(given))


def _mini_batches(first: Summarised, bowl: Bowl) -> MiniBatches:
    """A run too short to see every row keeps only a random share of them."""
    settings, count = first.job.settings, first.summary.count
    size = min(settings.batch_size or count, count)
    wanted = 1.1 * size * (settings.iterations or MINI_BATCH_STEPS) + 1000
    check_collectable(first.job.rows, min(wanted, count))
    blocks = first.job.rows.reduce(partial(drawn, wanted / count, settings.seed))
    rows = Collected.of(blocks, first.layout)
    weights = rows.weights * count / first.summary.weight
    return MiniBatches(bowl, rows.x, rows.y, weights, size=size, seed=settings.seed)


def _root(first: Summarised, exact: Model, *, reread: bool) -> Root | None:
    assert exact.exact
    rows, rotated = first.job.rows, exact.exact.rotated
    if not (reread or rotated):
        return None
    matrix = Rereading(rows, first.summary, first.layout).root(rows.design.intercept, rotated)
    return Root(matrix, (exact.goodness.rank or 0) - rows.design.intercept)


def _schedule(s: Settings, bowl: Bowl, batches: MiniBatches | None, rank: int) -> Schedule:
    """What is given is obeyed. A run left to fitline takes the plainest way that will arrive."""
    rate, momentum = s.learning_rate or bowl.easy_rate(), s.momentum or 0.0
    if batches:
        steps = MINI_BATCH_STEPS if s.iterations is None else s.iterations
        rate = s.learning_rate or batches.easy_rate() * (1 - momentum)
        return Schedule(rate=rate, momentum=momentum, steps=steps)
    if rate >= bowl.stable_rate(momentum):  # only so that the run can be shown
        return Schedule(rate=rate, momentum=momentum, steps=min(s.iterations or 1000, 1000))
    if s.iterations is not None:
        return Schedule(rate=rate, momentum=momentum, steps=s.iterations)
    if s.momentum is None and s.learning_rate is None:
        momentum = bowl.best_momentum(rate)
        slow = rank > bowl.rank or bowl.steps_to_settle(rate, momentum) > DECORRELATE_FROM
        if s.scale is None and slow:
            steps = HALVINGS + int(math.log2(max(map(abs, (1, *(s.init or ()))))))
            return Schedule(rate=0.5, momentum=0.0, steps=steps, decorrelated=True)
    most = min(MOST_OWN_STEPS, MOST_OWN_WORK / bowl.hessian.size)
    steps = int(min(bowl.steps_to_settle(rate, momentum), most))
    return Schedule(rate=rate, momentum=momentum, steps=steps, until_settled=True)


def _distance(bowl: Bowl, weights: Floats, exact: Model, least_error: float) -> float:
    """From the exact fit, which on nearly dependent columns is finer than the bowl's optimum."""
    if (exact.goodness.rank or 0) > bowl.rank:  # a direction too flat for a gradient to show
        return math.sqrt(max(2 * float(bowl.loss(weights)) - least_error, 0))
    return float(bowl.distance(weights - _best(bowl, exact) + bowl.optimum))


def _arrived(bowl: Bowl, weights: Floats, exact: Model, distance: float) -> bool:
    """On nearly dependent columns, fitted values can be right while coefficients are far out."""
    best = _best(bowl, exact)
    error, parts = np.abs([weights - best, best])[:, 1:] @ bowl.term_sizes
    several_answers = exact.exact and exact.exact.aliases
    return bool(
        distance <= CONVERGED * bowl.target_size + ROUNDING * parts
        and (several_answers or error <= AGREES * (parts + bowl.target_size))
    )


def _best(bowl: Bowl, exact: Model) -> Floats:
    return bowl.with_bias(exact.coef * bowl.spread[:-1] / bowl.spread[-1])


def _check_stable(descent: Descent, *, strayed: bool) -> None:
    if descent.learning_rate >= descent.stable_rate:
        text = _(
            "Gradient descent diverges at the rate {rate:g}. The largest stable rate for these "
            "rows and this scaling is {limit:.3g}. Use a smaller one, or leave it out."
        )
    elif descent.batch_size and strayed:
        text = _(
            "Mini-batch descent diverged at the rate {rate:g}. The largest stable rate is "
            "{limit:.3g} with all rows at once, and less with few. "
            "Use a smaller rate or larger batches."
        )
    else:
        return
    unit = 10 ** (math.floor(math.log10(descent.stable_rate)) - 2)
    limit = math.ceil(descent.stable_rate / unit - 1 - 1e-9) * unit  # rounded to the stable side
    error = Diverged(text.format(rate=descent.learning_rate, limit=limit))
    error.descent = descent
    raise error


def _model(exact: Model, descent: Descent, rss: float) -> Model:
    """Least squares' standard errors hold only for a run that reached its one answer."""
    intercept, coef = descent.in_data_units(descent.weights[-1])
    goodness, spread = replace(exact.goodness, rss=float(rss)), exact.spread
    if goodness.df_resid:
        spread = replace(
            spread, sigma=math.sqrt(rss / goodness.df_resid * goodness.count / goodness.weight)
        )
    reached = descent.converged and exact.exact and not exact.exact.aliases
    return replace(
        exact,
        intercept=float(intercept),
        coef=coef,
        goodness=goodness,
        spread=spread,
        exact=exact.exact if reached else None,
        descent=descent,
    )
