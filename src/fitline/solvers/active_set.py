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

from fitline.arrays import Floats, Integers, Mask
from fitline.solvers.face import Face
from fitline.solvers.proximal import accelerated_descent
from fitline.solvers.quadratic import Matrix, Quadratic
from fitline.solvers.rereading import Rereading
from fitline.solvers.restraint import Restraint
from fitline.summary.threads import one_blas_thread

TOLERANCE = 1e-12  # on the optimality conditions, relative to the size of the fit's parts
COAST_TERMS = 200  # with more, some term comes or goes at nearly every alpha
REFACTOR_BELOW = 1e-9  # independence at which a Cholesky factor is too rough to refine with
LOST_BELOW = 1e-13  # and at which, without the rows, hardly a digit is left
LARGEST_FACE = 1000  # or twice the rows of a dense matrix, whose products are dear too


class ActiveSet:
    """Each solve starts from the one before."""

    def __init__(self, quadratic: Quadratic, restraint: Restraint, most_steps: int) -> None:
        self.quadratic, self.most_steps = quadratic, most_steps
        self.l1, self.l2 = restraint.strengths(quadratic)
        self.coef = np.zeros(quadratic.width)
        self.converged, self.steps = True, 0  # of all solves so far; of the last one
        self._size = np.sqrt(quadratic.variance[:-1])
        self._per_size = np.divide(1, self._size, out=self.coef.copy(), where=self._size > 0)
        self._signs = restraint.signs + self.coef
        self._signed = bool(self._signs.any())
        self._side = self.coef.copy()  # the sign that a term in play keeps; 0 if it may cross
        self._pull = quadratic.pull(self.coef)
        self._threshold = np.abs(self._pull)  # the L1 strengths of the solve before
        self._ridge = self.coef.copy()
        self._largest_face = quadratic.width
        if isinstance(quadratic, Matrix) and quadratic.width > 2 * LARGEST_FACE:
            self._largest_face = max(LARGEST_FACE, 2 * quadratic.count * quadratic.dense)
        self._face: Face | None = Face(quadratic, self._ridge, np.arange(0))

    def path(self, alphas: Floats) -> Floats:
        """Coefficients (k, p) at each alpha; quickest from the largest down."""
        # The many small products gain nothing from threads, and NumPy's and SciPy's would contend.
        with one_blas_thread() if self.quadratic.width > 50 else nullcontext():
            path: list[Floats] = []
            while len(path) < len(alphas):
                path.append(self._reach(alpha := alphas[len(path)]))
                if len(path) < len(alphas) and self.steps == 1:
                    path.extend(self._coast(alpha - alphas[len(path) :]))
            return np.array(path)

    def first_alpha(self) -> float:
        """The smallest alpha that keeps out every term with an L1 penalty."""
        penalised = (self.l1 > 0) & (self._size > 0)
        self._solve(np.where(penalised, np.finfo(float).max ** 0.5, 0.0), 0 * self.l2)
        self._pull = self.quadratic.pull(self.coef)
        self._threshold = np.abs(self._pull)
        return float(np.max(self._outward(self._pull)[penalised] / self.l1[penalised], initial=0))

    def needs_refining(self) -> bool:
        """Whether the terms in play are so nearly dependent that the last solve lost digits."""
        cheap = self.quadratic.count * self.quadratic.width <= 1_000_000
        return self._face is not None and self._face.independence() < (1e-2 if cheap else 1e-7)

    def refine(self, again: Rereading | None) -> Floats:
        """Newton steps on a gradient from the rows win back the digits that squaring lost."""
        last, pull = np.inf, partial(again.pull, self.quadratic) if again else self.quadratic.pull
        if again and self._face and self._face.independence() < REFACTOR_BELOW:
            self._face.refactor(again.root(self.quadratic.intercept))
        elif self._face and self._ridge.all() and not isinstance(self.quadratic, Matrix):
            self.converged &= self._face.independence() > LOST_BELOW
        while self._face is not None and len(terms := self._face.terms):
            self._pull, before = pull(self.coef), self.coef.copy()
            self._descend(self._face)
            step = float(np.abs(self.coef - before)[terms] @ self._size[terms])
            parts = float(np.abs(self.coef) @ self._size)
            if step * min(1e-12 / self._face.independence(), 1) <= 1e-15 * parts:
                break
            if step >= last / 2:
                # With a ridge the optimum is one point, so steps that stay long have missed it.
                self.converged &= not (again and self._ridge.all() and step > 1e-8 * parts)
                break
            last = step
        return self.coef.copy()

    def freedom(self) -> float | None:
        """Effective degrees of freedom of the last solution."""
        return None if self._face is None else self._face.freedom()

    def _reach(self, alpha: float) -> Floats:
        self.steps = 0
        if isinstance(self.quadratic, Matrix):
            # A long leap would admit far more terms than the rows can tell apart.
            reach = np.divide(self._threshold, self.l1, out=0 * self.l1, where=self.l1 > 0)
            stage = reach.max(initial=0.0) / 2
            for _ in range(20):
                if stage <= alpha:
                    break
                self._solve(stage * self.l1, stage * self.l2)
                stage /= 2
        self.converged &= self._solve(alpha * self.l1, alpha * self.l2)
        return self.coef.copy()

    def _coast(self, falls: Floats) -> Floats:
        """A lasso is linear in alpha until a term comes or goes: the solutions up to there."""
        face, falls = self._face, falls[:, None]
        if face is None or self.l2.any() or self.quadratic.width > COAST_TERMS:
            return falls[:0]
        slope = np.zeros(len(self.coef))
        slope[face.terms] = face.backward(face.forward((self.l1 * self._side)[face.terms]))
        bend = slope[face.terms] @ self.quadratic.block(face.terms, np.arange(len(slope)))
        coef, pull = self.coef + falls * slope, self._pull - falls * bend
        stays_out = self._outward(pull) <= self._threshold - falls * self.l1
        sound = np.where(self.coef, coef * self._side >= 0, stays_out & (coef == 0)).all(axis=1)
        return coef[: int(np.append(sound, False).argmin())]

    def _solve(self, l1: Floats, l2: Floats) -> bool:
        if self._face is not None and self.l2.any():
            self._face = Face(self.quadratic, l2, self._face.terms)
        # The strong rule: a term's pull seldom grows faster than its threshold falls.
        likely = (self._outward(self._pull) >= 2 * l1 - self._threshold) | (self.coef != 0)
        self._threshold, self._ridge = l1, l2
        if not isinstance(self.quadratic, Matrix):
            return self._solve_among(slice(None), self.quadratic.pull)
        while True:
            columns = np.flatnonzero(likely & (self._size > 0))
            reached = self._solve_among(columns, self.quadratic.pull_among(columns))
            rough, error = self.quadratic.rough_pull(self.coef)
            self._pull = np.where(likely, self._pull, rough)
            outward = np.where(self._signs, self._signs * rough, np.abs(rough))
            missed = (outward + error > l1) & ~likely & (self._size > 0)
            if not reached or not missed.any():
                return reached
            likely |= missed

    def _solve_among(self, columns: Integers | slice, pull: Callable[[Floats], Floats]) -> bool:
        for _ in range(self.most_steps):
            if self._face is None:
                return self._hand_over(columns, pull)
            self.steps += 1
            self._descend(self._face)
            self._pull[columns] = pull(self.coef[columns])
            violations = np.zeros(len(self.coef))
            violations[columns] = self._violations(columns)
            if not violations.any():
                return True
            violations[self._face.terms] = 0
            self._admit(self._face, violations)
        return False

    def _outward(self, pull: Floats, columns: Integers | slice = slice(None)) -> Floats:
        """How hard each term is pulled from zero in a direction that it may take."""
        if not self._signed:
            return np.abs(pull)
        return np.where(self._signs[columns] * pull < 0, 0.0, np.abs(pull))

    def _violations(self, columns: Integers | slice) -> Floats:
        """How far each term is from optimal, in the target's unit; 0 within the tolerance."""
        coef, l1 = self.coef[columns], self._threshold[columns]
        pull = self._pull[columns] - self._ridge[columns] * coef
        excess = np.where(
            coef, np.abs(pull - np.copysign(l1, coef)), self._outward(pull, columns) - l1
        )
        excess *= self._per_size[columns]
        parts = self.quadratic.variance[-1] ** 0.5 + np.abs(coef) @ self._size[columns]
        return excess * (excess > TOLERANCE * parts)  # type: ignore[no-any-return]

    def _admit(self, face: Face, violations: Floats) -> None:
        terms = np.flatnonzero(violations > 0)
        terms = terms[np.argsort(-violations[terms], kind="stable")]
        bound = (self._threshold[terms] > 0) | (self._signs[terms] != 0)
        # Many of a large crowd would leave again at once, so take the worst few.
        taken = ~bound | (np.cumsum(bound) <= max(16, len(face.terms) // 2))
        terms, bound = terms[taken], bound[taken]
        if len(face.terms) + len(terms) > self._largest_face:
            self._face = None
            return
        self._side[terms] = np.sign(self._pull[terms]) * bound
        face.add(terms)

    def _descend(self, face: Face) -> None:
        """Go to the optimum of the face, holding at zero each term that reaches it."""
        terms = face.terms
        coef, side = self.coef[terms], self._side[terms]
        slope = self._pull[terms] - self._threshold[terms] * side - self._ridge[terms] * coef
        remaining = face.forward(slope)
        step = face.backward(remaining)
        if (crossing := (coef + step) * side < 0).any():
            held: Mask = np.zeros(len(terms), bool)
            basis = np.zeros((len(terms), 0))
            while crossing.any():
                places = np.flatnonzero(crossing)
                lengths = np.maximum(-coef[places] / step[places], 0)
                length = lengths.min()
                places = places[lengths == length]
                coef += length * step
                held[places] = True
                # Holding a term takes one direction out of the step; the factor can wait.
                basis = _extended(basis, face.forward(np.equal.outer(terms, terms[places]) * 1.0))
                remaining = (1 - length) * (remaining - basis @ (remaining @ basis))
                step = face.backward(remaining)
                coef[held] = step[held] = 0
                crossing = (coef + step) * side < 0
            face.remove(held)
        self.coef[terms] = coef + step

    def _hand_over(self, columns: Integers | slice, pull: Callable[[Floats], Floats]) -> bool:
        self.coef[columns], steps, reached = accelerated_descent(
            pull,
            self.coef[columns],
            size=self._size[columns],
            l1=self._threshold[columns],
            l2=self._ridge[columns],
            signs=self._signs[columns],
            target_size=self.quadratic.variance[-1] ** 0.5,
            most_steps=20 * self.most_steps,
        )
        self.steps += steps
        return reached


def _extended(basis: Floats, vectors: Floats) -> Floats:
    """An orthonormal basis that also spans these vectors."""
    for _ in range(2):  # a second pass removes what rounding left
        vectors = vectors - basis @ (basis.T @ vectors)
    single = vectors.shape[1] == 1
    return np.hstack(
        [basis, vectors / np.linalg.norm(vectors) if single else np.linalg.qr(vectors).Q]
    )
