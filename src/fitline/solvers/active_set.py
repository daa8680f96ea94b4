"""Lasso, elastic net and sign constraints, solved exactly by an active-set method.

Given which terms are in play and their signs, the optimum is one linear solve. The method moves
towards it, drops terms that reach zero on the way, admits those that violate the optimality (KKT)
conditions, and repeats. Its cost does not depend on how correlated the columns are, and the next
alpha of a path takes only a few steps. Thousands of terms in play make the factor too dear; from
rows, the rest of such a path goes to `proximal`.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.data.threads import one_blas_thread
from fitline.solvers.active_cholesky import ActiveCholesky
from fitline.solvers.datafit import Datafit, Matrix
from fitline.solvers.penalty import Penalty
from fitline.solvers.proximal import accelerated_descent
from fitline.solvers.refinement import CHEAP_CELLS, Refiner
from fitline.stats.arithmetic import over

TOLERANCE = 1e-12  # on the optimality conditions, relative to the size of the fit's parts
LINEAR_PATH_TERMS = 200  # with more, some term comes or goes at nearly every alpha
CLEAR_EXCESS = (
    1e-6  # of a term's threshold; the alias of a term in play exceeds it only by rounding
)
THREADED_TERMS = 50  # with no more, BLAS wakes no threads
CHEAP_REFINE_BELOW = 1e-2  # independence at which a small problem is refined
REFINE_BELOW = 1e-7  # and any problem
REFACTOR_BELOW = 1e-9  # at which a Cholesky factor is too rough to refine with
LOST_BELOW = 1e-13  # and at which, without the rows, hardly a digit is left
ALIAS_BELOW = 1e-22  # and at which even the rows show none
MAX_STAGES = 20  # halvings of alpha on the way down to a much smaller one
MAX_ACTIVE = 1000  # or twice the rows of a dense matrix, whose products are dear too


class ActiveSet:
    """Solves one loss and penalty at any alphas. Each solve starts from the one before."""

    def __init__(self, datafit: Datafit, penalty: Penalty, max_steps: int) -> None:
        self.datafit, self.max_steps = datafit, max_steps
        self.l1, self.l2 = penalty.strengths(datafit)
        self.coef = np.zeros(datafit.width)
        self.converged, self.steps = True, 0  # of all solves so far; of the last one
        self._size = np.sqrt(datafit.variance[:-1])
        self._per_size = over(1, self._size)
        self._signs = penalty.signs + self.coef
        self._side = self.coef.copy()  # the sign that a term in play keeps; 0 if it may cross
        self._neg_gradient = datafit.neg_gradient(self.coef)
        self._is_linear = datafit.width <= LINEAR_PATH_TERMS and not self.l2.any()
        self._threshold = np.abs(self._neg_gradient)  # the L1 strengths of the solve before
        self._ridge = self.coef.copy()
        self._max_active = datafit.width
        if isinstance(datafit, Matrix) and datafit.width > 2 * MAX_ACTIVE:
            self._max_active = max(MAX_ACTIVE, 2 * datafit.count * datafit.dense)
        self._cholesky: ActiveCholesky | None = ActiveCholesky(datafit, self._ridge, np.arange(0))

    def path(self, alphas: Floats) -> Floats:
        """Coefficients (k, p) at each alpha; quickest from the largest down."""
        # The many small products gain nothing from threads, and NumPy's and SciPy's would contend.
        with one_blas_thread() if self.datafit.width > THREADED_TERMS else nullcontext():
            path: list[Floats] = []
            while len(path) < len(alphas):
                path.append(self._solve_at(alpha := alphas[len(path)]))
                if len(path) < len(alphas):
                    path.extend(self._linear_stretch(alpha - alphas[len(path) :]))
            return np.array(path)

    def first_alpha(self) -> float:
        """The smallest alpha that keeps out every term with an L1 penalty."""
        penalised = (self.l1 > 0) & (self._size > 0)
        self._solve(np.where(penalised, np.finfo(float).max ** 0.5, 0.0), 0 * self.l2)
        self._neg_gradient = self.datafit.neg_gradient(self.coef)
        self._threshold = np.abs(self._neg_gradient)
        entering = self._outward(self._neg_gradient)[penalised] / self.l1[penalised]
        return float(entering.max(initial=0))

    def needs_refining(self) -> bool:
        """Whether the terms in play are so nearly dependent that the last solve lost digits."""
        cheap = self.datafit.count * self.datafit.width <= CHEAP_CELLS
        least = CHEAP_REFINE_BELOW if cheap else REFINE_BELOW
        return self._cholesky is not None and self._cholesky.independence() < least

    def refine(self, again: Refiner | None) -> Floats:
        """Newton steps on a gradient from the rows win back the digits that squaring lost."""
        datafit, last = self.datafit, np.inf
        neg_gradient = partial(again.neg_gradient, datafit) if again else datafit.neg_gradient
        if again and self._cholesky and self._cholesky.independence() < REFACTOR_BELOW:
            self._cholesky.refactor(again.root(self.datafit.intercept))
            # Along an exact alias that no penalty bounds, rounding error would set the step.
            if self._cholesky.independence() < ALIAS_BELOW and not self._threshold.any():
                self.converged &= not self._ridge.all()  # with a ridge, the optimum is one point
                return self.coef.copy()
        elif self._cholesky and self._ridge.all() and not isinstance(self.datafit, Matrix):
            self.converged &= self._cholesky.independence() > LOST_BELOW
        while self._cholesky is not None and len(terms := self._cholesky.terms):
            self._neg_gradient, before = neg_gradient(self.coef), self.coef.copy()
            self._descend(self._cholesky)
            step = float(np.abs(self.coef - before)[terms] @ self._size[terms])
            parts = float(np.abs(self.coef) @ self._size)
            if step * min(1e-12 / self._cholesky.independence(), 1) <= 1e-15 * parts:
                break
            if step >= last / 2:
                # With a ridge the optimum is one point, so steps that stay long have missed it.
                self.converged &= not (again and self._ridge.all() and step > 1e-8 * parts)
                break
            last = step
        return self.coef.copy()

    def edf(self) -> float | None:
        """Effective degrees of freedom of the last solution."""
        return None if self._cholesky is None else self._cholesky.edf()

    def _solve_at(self, alpha: float) -> Floats:
        self.steps = 0
        if isinstance(self.datafit, Matrix):
            # A long leap would admit far more terms than the rows can tell apart.
            reach = over(self._threshold, self.l1)
            stage = reach.max(initial=0.0) / 2
            for _stage in range(MAX_STAGES):
                if stage <= alpha:
                    break
                self._solve(stage * self.l1, stage * self.l2)
                stage /= 2
        self.converged &= self._solve(alpha * self.l1, alpha * self.l2)
        return self.coef.copy()

    def _linear_stretch(self, falls: Floats) -> Floats:
        """A lasso is linear in alpha until a term comes or goes: the solutions up to there.

        The terms that come there are admitted at once, which spares the next solve a step.
        """
        cholesky, falls = self._cholesky, falls[:, None]
        if cholesky is None or not self._is_linear:
            return falls[:0]
        slope = np.zeros(len(self.coef))
        slope[cholesky.terms] = cholesky.solve((self.l1 * self._side)[cholesky.terms])
        bend = self.datafit.times(slope)
        coef, neg_gradient = self.coef + falls * slope, self._neg_gradient - falls * bend
        excess = self._outward(neg_gradient) - (self._threshold - falls * self.l1)
        optimal = np.where(self.coef, coef * self._side >= 0, (excess <= 0) & (coef == 0))
        sound = np.asarray(optimal.all(axis=1))
        if sound[end := sound.argmin()]:
            return coef
        violations = (excess[end] - CLEAR_EXCESS * self._threshold) * self._per_size
        violations[cholesky.terms] = 0
        self._admit(cholesky, violations)
        return coef[:end]

    def _solve(self, l1: Floats, l2: Floats) -> bool:
        if self._cholesky is not None and self.l2.any():
            self._cholesky = ActiveCholesky(self.datafit, l2, self._cholesky.terms)
        before, self._threshold, self._ridge = self._threshold, l1, l2
        if not isinstance(self.datafit, Matrix):
            return self._solve_among(slice(None), self.datafit.neg_gradient)
        # The strong rule: a term's gradient seldom grows faster than its threshold falls.
        likely = (self._outward(self._neg_gradient) >= 2 * l1 - before) | (self.coef != 0)
        if self._cholesky:
            likely[self._cholesky.terms] = True
        while True:
            columns = np.flatnonzero(likely & (self._size > 0))
            reached = self._solve_among(columns, self.datafit.neg_gradient_among(columns))
            rough, error = self.datafit.rough_neg_gradient(self.coef)
            self._neg_gradient = np.where(likely, self._neg_gradient, rough)
            outward = np.where(self._signs, self._signs * rough, np.abs(rough))
            missed = (outward + error > l1) & ~likely & (self._size > 0)
            if not reached or not missed.any():
                return reached
            likely |= missed

    def _solve_among(
        self, columns: Integers | slice, neg_gradient: Callable[[Floats], Floats]
    ) -> bool:
        for _ in range(self.max_steps):
            if self._cholesky is None:
                return self._by_proximal_gradient(columns, neg_gradient)
            self.steps += 1
            self._descend(self._cholesky)
            self._neg_gradient[columns] = neg_gradient(self.coef[columns])
            violations = np.zeros(len(self.coef))
            violations[columns] = self._violations(columns)
            if not violations.any():
                return True
            violations[self._cholesky.terms] = 0
            self._admit(self._cholesky, violations)
        return False

    def _outward(self, neg_gradient: Floats, columns: Integers | slice = slice(None)) -> Floats:
        """The size of each term's gradient; zero where its sign constraint forbids that way."""
        return np.where(self._signs[columns] * neg_gradient < 0, 0.0, np.abs(neg_gradient))

    def _violations(self, columns: Integers | slice) -> Floats:
        """How far each term is from optimal, in the target's unit; 0 within the tolerance."""
        coef, l1 = self.coef[columns], self._threshold[columns]
        neg_gradient = self._neg_gradient[columns] - self._ridge[columns] * coef
        excess = np.where(
            coef,
            np.abs(neg_gradient - np.copysign(l1, coef)),
            self._outward(neg_gradient, columns) - l1,
        )
        excess *= self._per_size[columns]
        parts = self.datafit.variance[-1] ** 0.5 + np.abs(coef) @ self._size[columns]
        return excess * (excess > TOLERANCE * parts)  # type: ignore[no-any-return]

    def _admit(self, cholesky: ActiveCholesky, violations: Floats) -> None:
        terms = np.flatnonzero(violations > 0)
        terms = terms[np.argsort(-violations[terms], kind="stable")]
        bound = (self._threshold[terms] > 0) | (self._signs[terms] != 0)
        # Many of a large crowd would leave again at once, so take the worst few.
        taken = ~bound | (np.cumsum(bound) <= max(16, len(cholesky.terms) // 2))
        terms, bound = terms[taken], bound[taken]
        if len(cholesky.terms) + len(terms) > self._max_active:
            self._cholesky = None
            return
        self._side[terms] = np.sign(self._neg_gradient[terms]) * bound
        cholesky.add(terms)

    def _descend(self, cholesky: ActiveCholesky) -> None:
        """Go to the optimum over the terms in play, dropping each that reaches zero on the way."""
        slope = self._neg_gradient - self._threshold * self._side - self._ridge * self.coef
        while True:
            terms = cholesky.terms
            coef, step = self.coef[terms], cholesky.solve(slope[terms])
            crossing = (coef + step) * self._side[terms] < 0
            if not crossing.any():
                self.coef[terms] = coef + step
                return
            # The share of the step at which each term reaches zero.
            shares = np.divide(-coef, step, out=np.full(len(step), np.inf), where=crossing).clip(0)
            leaving = shares == (share := shares.min())
            self.coef[terms] = np.where(leaving, 0, coef + share * step)
            slope *= 1 - share
            cholesky.remove(leaving)

    def _by_proximal_gradient(
        self, columns: Integers | slice, neg_gradient: Callable[[Floats], Floats]
    ) -> bool:
        self.coef[columns], steps, reached = accelerated_descent(
            neg_gradient,
            self.coef[columns],
            size=self._size[columns],
            l1=self._threshold[columns],
            l2=self._ridge[columns],
            signs=self._signs[columns],
            target_size=self.datafit.variance[-1] ** 0.5,
            max_steps=20 * self.max_steps,
        )
        self.steps += steps
        return reached
