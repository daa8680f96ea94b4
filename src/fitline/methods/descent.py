"""Least squares by gradient descent: from sufficient statistics, or by mini-batches of rows."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.arrays import Floats
from fitline.data.sampling import drawn
from fitline.data.threads import blas_threads_for
from fitline.errors import FitlineError, listing
from fitline.messages import _
from fitline.methods.declared import DescentOptions
from fitline.methods.design_matrix import DesignMatrix, check_collectable
from fitline.methods.method import Method
from fitline.methods.ols import fit_ols
from fitline.methods.problem import FirstPass, Problem, check_width
from fitline.model.descent import DescentDetails
from fitline.model.model import Model
from fitline.settings import ErrorOptions
from fitline.solvers.datafit import Gram
from fitline.solvers.descent import CONVERGED, MiniBatches, ScaledObjective, Schedule, descend
from fitline.solvers.least_squares import REFINE_FROM
from fitline.solvers.moments import Moments
from fitline.solvers.penalty import Scale
from fitline.solvers.refinement import Refiner
from fitline.spelling import Option
from fitline.stats.sufficient import SufficientStats

MAX_STEPS = 10_000_000  # a minute or two for a narrow model
MAX_OWN_STEPS = 1_000_000  # of a run whose length is left to fitline
MAX_OWN_WORK = 2e10  # its steps times the size of the Hessian
DECORRELATE_FROM = 10_000  # steps that such a run would need even with momentum
HALVINGS = 64  # of the error, which then is below rounding
AGREES = 1e-5  # error of the coefficients, relative to the size of the fit's parts
ROUNDING = 1e-15  # of the fitted values, likewise
MINI_BATCH_STEPS = 1000  # by default, as such a run never settles
SURFACE_TERMS = 200  # the Hessian of a wider model is not saved


class Diverged(FitlineError):
    """The learning rate is too large. `descent` is the run up to where it was given up."""

    descent: DescentDetails


@dataclass(frozen=True, kw_only=True)
class GradientDescent(DescentOptions, ErrorOptions, Method):
    """Minimises half the mean squared error of the scaled rows, a step at a time."""

    seed: int = 0

    def __post_init__(self) -> None:
        if self.learning_rate is not None and self.learning_rate <= 0:
            raise FitlineError(
                _("{learning_rate} must be above 0. Leave it out to have it chosen."),
                learning_rate=Option("learning_rate"),
            )
        if not 0 <= (self.iterations or 0) <= MAX_STEPS:
            raise FitlineError(
                _("{iterations} must be from 0 to {most:,}."),
                most=MAX_STEPS,
                iterations=Option("iterations"),
            )
        if not 0 <= (self.momentum or 0) < 1:
            raise FitlineError(
                _("{momentum} must be at least 0 and below 1. A usual value is 0.9."),
                momentum=Option("momentum"),
            )
        if any(abs(start) > 1e100 for start in self.init or ()):
            raise FitlineError(
                _("A start value in {init} is too large. Try values near 0."), init=Option("init")
            )
        if self.batch_size is not None and self.batch_size < 1:
            raise FitlineError(
                _("{batch_size} must be at least 1."), batch_size=Option("batch_size")
            )

    def fit(self, problem: Problem) -> Model:
        if self.batch_size:
            check_collectable(problem.rows, 0)
        first = problem.summarise()
        with blas_threads_for(first.stats.count, len(first.column_map.terms)):
            return _descended(self, first, reread=True)

    @property
    def can_refit(self) -> bool:
        return not self.batch_size

    def refit(self, merged: FirstPass, old: Model) -> Model:
        return _descended(self, merged, reread=False)


def _descended(options: GradientDescent, first: FirstPass, *, reread: bool) -> Model:
    intercept = first.design.intercept
    first = replace(first, column_map=first.column_map.without_elimination())
    check_width(len(first.column_map.terms))
    scale, start = options.scale or "standard", _start(options, first)
    exact = fit_ols(first, reread=reread, preconditioned=first.preconditioned)
    objective = _objective(first, exact, scale, reread=reread)
    batches = _mini_batches(options, first, objective) if options.batch_size else None
    schedule = _schedule(options, objective, batches)
    gradient = objective.decorrelated if schedule.decorrelated else batches or objective.gradient
    steps, weights = descend(objective, gradient, start, schedule)

    total = first.stats.weight * objective.spread[-1] ** 2  # turns a scaled mean square into a sum
    # On nearly dependent columns the exact fit is finer than `objective.optimum`.
    best = objective.with_bias(exact.layout_coef * objective.spread[:-1] / objective.spread[-1])
    distance = float(objective.distance(weights[-1] - best + objective.optimum))
    descent = DescentDetails(
        scale=scale,
        offset=objective.offset,
        spread=objective.spread,
        intercept=intercept,
        learning_rate=schedule.rate,
        momentum=schedule.momentum,
        batch_size=options.batch_size,
        decorrelated=schedule.decorrelated,
        stable_rate=2.0 if schedule.decorrelated else objective.stable_rate(schedule.momentum),
        steps=tuple(steps.tolist()),
        losses=objective.loss(weights),
        weights=weights,
        optimum=objective.optimum,
        optimal_loss=objective.lowest,
        hessian=objective.hessian if len(start) <= SURFACE_TERMS else None,
        distance=distance * float(objective.spread[-1]),
        converged=_arrived(objective, weights[-1], best, exact, distance),
    )
    far = distance > 10 * max(float(objective.distance(start)), objective.target_size)
    _check_stable(descent, strayed=far or steps[-1] < schedule.steps)
    return _model(exact, descent, first.stats, exact.goodness.rss + total * distance**2)


def _start(options: GradientDescent, first: FirstPass) -> Floats:
    terms, intercept = first.column_map.terms, first.design.intercept
    given = options.init
    if given is None:
        return np.zeros(len(terms) + 1)
    names = [_("the bias")] * intercept + terms
    if len(given) != len(names):
        raise FitlineError(
            _("{init} needs {count} start values, not {given}: one each for {names}."),
            count=len(names),
            given=len(given),
            names=listing(names),
            init=Option("init"),
        )
    return np.array([0.0] * (not intercept) + list(given))


def _mini_batches(
    options: GradientDescent, first: FirstPass, objective: ScaledObjective
) -> MiniBatches:
    """The mini-batches. A run too short to see every row holds only a random share of them."""
    count = first.stats.count
    size = min(options.batch_size or count, count)
    wanted = 1.1 * size * (options.iterations or MINI_BATCH_STEPS) + 1000
    check_collectable(first.problem.rows, min(wanted, count))
    blocks = first.problem.rows.reduce(partial(drawn, wanted / count, options.seed))
    rows = DesignMatrix.of(blocks, first.column_map)
    weights = rows.weights * count / first.stats.weight
    return MiniBatches(objective, rows.x, rows.y, weights, size=size, seed=options.seed)


def _objective(first: FirstPass, exact: Model, scale: Scale, *, reread: bool) -> ScaledObjective:
    """The loss, with the rank that least squares found, and as many digits."""
    rows, fit, inverse_gram = first.problem.rows, exact.unpenalised, exact.noise.inverse_gram
    assert fit and inverse_gram
    moments = Moments.of(first.stats, first.column_map)
    gram = Gram(moments, intercept=rows.design.intercept)
    if fit.preconditioned or (reread and fit.vif.max(initial=1) > REFINE_FROM):
        root = Refiner(rows, first.stats, first.column_map).root(gram.intercept, fit.preconditioned)
    else:
        root = gram.weight**0.5 * inverse_gram.factor.T @ gram.cross[:-1]
    return ScaledObjective(moments, gram, scale, root, len(inverse_gram.centre))


def _schedule(
    s: GradientDescent, objective: ScaledObjective, batches: MiniBatches | None
) -> Schedule:
    """The run's steps: as the options say, and otherwise the plainest that will arrive."""
    rate, momentum = s.learning_rate or objective.easy_rate(), s.momentum or 0.0
    if batches:
        steps = MINI_BATCH_STEPS if s.iterations is None else s.iterations
        rate = s.learning_rate or batches.easy_rate() * (1 - momentum)
        return Schedule(rate=rate, momentum=momentum, steps=steps)
    if rate >= objective.stable_rate(momentum):  # only so that the run can be shown
        return Schedule(rate=rate, momentum=momentum, steps=min(s.iterations or 1000, 1000))
    if s.iterations is not None:
        return Schedule(rate=rate, momentum=momentum, steps=s.iterations)
    if s.momentum is None and s.learning_rate is None:
        momentum = objective.best_momentum(rate)
        if s.scale is None and objective.steps_to_settle(rate, momentum) > DECORRELATE_FROM:
            steps = HALVINGS + int(math.log2(max(map(abs, (1, *(s.init or ()))))))
            return Schedule(rate=0.5, momentum=0.0, steps=steps, decorrelated=True)
    most = min(MAX_OWN_STEPS, MAX_OWN_WORK / objective.hessian.size)
    steps = int(min(objective.steps_to_settle(rate, momentum), most))
    return Schedule(rate=rate, momentum=momentum, steps=steps, until_settled=True)


def _arrived(
    objective: ScaledObjective, weights: Floats, best: Floats, exact: Model, distance: float
) -> bool:
    """Whether the fitted values are those of least squares, and the coefficients too.

    On nearly dependent columns, the first can be right while the second are far out.
    """
    error, parts = np.abs([weights - best, best])[:, 1:] @ objective.term_sizes
    several_answers = exact.unpenalised and exact.unpenalised.aliases
    return bool(
        distance <= CONVERGED * objective.target_size + ROUNDING * parts
        and (several_answers or error <= AGREES * (parts + objective.target_size))
    )


def _check_stable(descent: DescentDetails, *, strayed: bool) -> None:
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


def _model(exact: Model, descent: DescentDetails, stats: SufficientStats, rss: float) -> Model:
    """The run's model. It has least squares' standard errors if it reached their one answer."""
    intercept, coef = descent.in_data_units(descent.weights[-1])
    goodness = replace(exact.goodness, rss=float(rss))
    noise = replace(exact.noise, sigma=stats.sigma(rss, goodness.df_resid))
    reached = descent.converged and exact.unpenalised and not exact.unpenalised.aliases
    return replace(
        exact,
        intercept=float(intercept),
        layout_coef=coef,
        goodness=goodness,
        noise=noise,
        unpenalised=exact.unpenalised if reached else None,
        details=descent,
    )
