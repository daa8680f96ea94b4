"""Two-stage least squares, as in `y ~ a | person + year | d ~ z1 + z2`.

It minimises ‖P(y − intercept − x·coef)‖², where P projects on the instruments and the exogenous
terms. One pass summarises all of these columns, and each stage is a regression among sums of them.
Such a sum is written as a row of weights for the columns, the target and a constant.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.data.derived_rows import DerivedRows
from fitline.design.block import Block
from fitline.design.column_map import settle
from fitline.errors import FitlineError, listing
from fitline.inference.clusters import Clustered
from fitline.inference.estimator import Estimator
from fitline.inference.sandwich import LEVERAGE_POWERS, Heteroskedastic, estimator_for
from fitline.inference.scores import LinearFit
from fitline.inference.statistics import wald
from fitline.messages import _
from fitline.methods.absorbed import fit_within
from fitline.methods.problem import FirstPass, Problem, check_width
from fitline.methods.regression import Regression
from fitline.model.instruments import FirstStage, Instruments
from fitline.model.model import Model
from fitline.solvers.dense_rows import dense_map, with_dense_levels
from fitline.solvers.inverse_gram import InverseGram
from fitline.solvers.least_squares import REFINE_FROM, LeastSquaresSolution
from fitline.solvers.normal import NormalEquations
from fitline.solvers.refinement import CHEAP_CELLS, Refiner
from fitline.spelling import Option
from fitline.stats.sufficient import SufficientStats

REFINEMENTS = 2  # passes; each gains about as many digits as the first solution had


def fit_instrumented(problem: Problem) -> Model:
    """The model of the terms alone, which predicts without the instruments."""
    if not problem.rows.design.drop_missing:
        text = _("Filled gaps would bias a fit with instruments. Drop {option}.")
        raise FitlineError(text, option=Option("missing", "keep"))
    within = fit_within(problem) if problem.rows.design.absorbed else None
    first = within.first if within else problem.summarise(after_bar=True)
    stages = Stages(within.regression if within else _written_out(first), first)
    first, terms = _without_instruments(first)
    solution = stages.second(terms, first.column_map.order(first.design))
    # Errors come from the projected terms, but from the residuals of the terms themselves.
    residual = stages.target - solution.coef @ stages.columns[terms]
    residual[-1] = -solution.intercept
    at_zero = replace(solution, intercept=0.0, coef=0 * solution.coef)
    robust = stages.on(stages.projected[terms], residual).robust(at_zero)
    rss, record = stages.tested(residual)
    solution = replace(solution, rss=rss)
    if within:
        model = within.of_terms(first, terms).model(solution, robust)
    else:
        model = first.solved(solution.with_levels(first.column_map.dense), robust)
    goodness = replace(model.goodness, least_squares=False)
    extra = tuple(c for c in problem.rows.design.columns if c.name not in model.features)
    record = replace(record, extra_columns=extra)
    return replace(model, goodness=goodness, stats=None, instruments=record)


class Stages:
    """The first stages of a fit, and the second stage and the tests that follow from them."""

    def __init__(self, whole: Regression, first: FirstPass) -> None:
        self.whole, self.names = whole, np.array(first.column_map.terms)
        places = first.column_map.places(first.design).items()
        exogenous, self.instrumented, instruments = (
            [at for term, own in places if term.role == role for at in own]
            for role in ("", "instrumented", "instrument")
        )
        self.columns = np.eye(len(self.names) + 2)
        self.target, self.known = self.columns[-2], self.columns[exogenous + instruments]
        self.solutions = [self.on(self.known, self.columns[at]).solve() for at in self.instrumented]
        is_used = self.solutions[0].vif[len(exogenous) :] > 0
        self.used, self.unused = (self.names[instruments][m].tolist() for m in (is_used, ~is_used))
        self._check_counts()
        self.projected = self.columns.copy()
        for at, solution in zip(self.instrumented, self.solutions, strict=True):
            self.projected[at] = solution.coef @ self.known + solution.intercept * self.columns[-1]

    def on(self, terms: Floats, target: Floats) -> Regression:
        return self.whole.combined(np.vstack([terms, target]))

    def second(self, terms: list[int], order: Integers) -> LeastSquaresSolution:
        """The target's fit on the projected terms. Its sum of squares is not the model's."""
        first, solution = (
            self.solutions[0],
            self.on(self.projected[terms], self.target).solve(order),
        )
        if solution.rank < first.rank - len(self.used) + len(self.instrumented):
            text = _(
                "The instruments cannot tell {terms} from the other terms. Remove any term that "
                "repeats others, and give each instrumented term an instrument that moves it."
            )
            raise FitlineError(text, terms=listing(self.names[self.instrumented]))
        is_cheap = self.whole.stats.count * len(self.columns) <= CHEAP_CELLS
        if is_cheap or max(first.vif.max(), solution.vif.max()) > REFINE_FROM:
            for _pass in range(REFINEMENTS):
                solution = self._refined(terms, solution)
        return solution

    def tested(self, residual: Floats) -> tuple[float, Instruments]:
        """The residuals' sum of squares, and the tests of the instruments.

        Each test rests on moments: the whitened instruments' products with some stage's errors.
        """
        first, count = self.solutions[0], len(self.used)
        # Whitening keeps the order, so its last coordinates are what the instruments add.
        whitened = first.inverse_gram.factor[:, -count:].T @ self.known
        whitened[:, -1] = first.inverse_gram.at_zero[-count:]
        errors = (self.columns - self.projected)[self.instrumented]
        both = self.on(np.vstack([whitened, errors]), residual)
        normal = NormalEquations.of(both.stats, both.column_map, both.intercept)
        products, df = normal.gram * np.outer(normal.size, normal.size), both.free - first.rank
        if both.estimator:
            covariance = _robust_moments(both, both.estimator, count, first.rank)
        else:
            covariance = np.asarray(np.kron(products[count:, count:] / df, np.eye(count)))
        # By stage and instrument, both ways. The second stage is the last.
        covariance = covariance.reshape(len(errors) + 1, count, -1, count)
        strengths = np.array([solution.effects[-count:] for solution in self.solutions])
        statistic = None
        if spare := count - len(errors):
            # The fit has made the residuals orthogonal to all but these directions.
            others = np.linalg.qr(strengths.T, mode="complete").Q[:, -spare:]
            mean = wald(products[-1, :count] @ others, others.T @ covariance[-1, :, -1] @ others)
            statistic = mean and mean * spare * (1 if both.estimator else both.free / df)
        stages = _first_stages(strengths, covariance[:-1, :, :-1])
        named = dict(zip(self.names[self.instrumented].tolist(), stages, strict=True))
        record = Instruments(self.used, self.unused, named, statistic, bool(both.estimator))
        return float(products[-1, -1]), record

    def _check_counts(self) -> None:
        if len(self.used) < len(self.instrumented):
            text = _(
                "There are too few instruments for {terms}: {needed:,} needed, and {count:,} "
                "usable. Add more after the second '~'. One does not count if it never varies, or "
                "follows from other terms or the effects."
            )
            counts = {"count": len(self.used), "needed": len(self.instrumented)}
            raise FitlineError(text, terms=listing(self.names[self.instrumented]), **counts)
        if self.solutions[0].rank >= self.whole.free:
            raise FitlineError(_("The instruments and terms use up every row. Use fewer of them."))

    def _refined(self, terms: list[int], solution: LeastSquaresSolution) -> LeastSquaresSolution:
        """The solution after a step from its exact residuals, which no rounded projection has."""
        again = Refiner(self.whole.rows, self.whole.stats, self.whole.column_map)
        _rss, total, products = again.sums(
            solution.intercept, solution.coef @ self.columns[terms, :-2]
        )
        gradient = self.projected[terms] @ np.append(products, [0, total])
        shift, step, _fall = solution.inverse_gram.solve(total, gradient)
        return replace(solution, intercept=solution.intercept + shift, coef=solution.coef + step)


def _first_stages(strengths: Floats, covariance: Floats) -> Iterator[FirstStage]:
    """Each instrumented term's F, and Sanderson and Windmeijer's given the other terms."""

    def f(weights: Floats) -> float | None:
        return wald(weights @ strengths, np.einsum("a,aibj,b->ij", weights, covariance, weights))

    terms, count = strengths.shape
    inverse = np.linalg.pinv(strengths.T, rcond=0)
    # `apart` weighs a term, less its two-stage fit on the other instrumented terms.
    for alone, apart in zip(np.eye(terms), inverse @ inverse.T, strict=True):
        conditional = f(apart)
        yield FirstStage(f(alone), conditional and conditional * count / (count - terms + 1))


def _robust_moments(both: Regression, estimator: Estimator, count: int, rank: int) -> Floats:
    """The covariance of the first `count` columns' products with each of the others, in one pass.

    The products are given as the whitened terms of a fit whose residuals are all 1.
    """
    settings, width = estimator.settings, count * (len(both.stats.origin) - count)
    if settings.errors in LEVERAGE_POWERS:  # such terms have no leverage
        estimator = (Clustered if settings.cluster_by else Heteroskedastic)(
            replace(settings, errors="hc1")
        )
    zeros = np.zeros(width)
    identity = InverseGram(zeros, np.eye(width), zeros, zeros[:1])
    fit = LinearFit(dense_map(width), identity, 0.0, zeros)
    rows = DerivedRows(both.rows, both.rows.design, partial(_products, count))
    return estimator.estimate(rows, fit, both.stats.select([-1]), rank + both.cost).plain


def _products(count: int, block: Block) -> list[Block]:
    errors = np.vstack([block.x.T[count:], block.y])
    products = (errors[:, None] * block.x.T[:count]).reshape(-1, len(block))
    return [replace(block, x=products.T, y=np.ones(len(block)))]


def _written_out(first: FirstPass) -> Regression:
    """All the columns, with those of any levels made dense."""
    rows, stats, column_map = first.problem.rows, first.stats, first.column_map
    check_width(len(column_map.terms))
    estimator = estimator_for(first.problem.settings)
    whole = Regression(rows, stats, rows.design.intercept, estimator, stats.count)
    if not column_map.groups:
        return whole
    written = with_dense_levels(rows, column_map)
    return replace(whole, rows=written, stats=written.reduce(SufficientStats.of))


def _without_instruments(first: FirstPass) -> tuple[FirstPass, list[int]]:
    """What the model keeps of the first pass, and the places of its terms among all columns."""
    rows, places = first.problem.rows, first.column_map.index
    design = rows.design.without_instruments()
    column_map = settle(design, first.stats.keys, first.column_stats).without_elimination()
    if not places.keys() >= set(column_map.terms):
        raise FitlineError(
            _("An instrument is part of a term's product with a category. Move it before '|'.")
        )
    terms = [places[name] for name in column_map.terms]
    design = design.filled(np.take(design.fills, terms[: column_map.dense]))
    problem = replace(first.problem, rows=replace(rows, design=design))
    stats = first.stats.select([-1])
    return replace(first, problem=problem, column_map=column_map, stats=stats), terms
