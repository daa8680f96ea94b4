"""Which solver suits a penalised problem, and which alphas are worth trying."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.solvers.active_set import ActiveSet
from fitline.solvers.datafit import Datafit, Matrix
from fitline.solvers.penalty import Penalty
from fitline.solvers.refinement import Refiner
from fitline.solvers.ridge import DualRidge, EigenRidge, IterativeRidge, LanczosRidge

Solver = ActiveSet | EigenRidge | LanczosRidge | DualRidge | IterativeRidge

MAX_GRAM = 2000  # sparse terms; also the most sparse rows that get an n × n matrix
FEW_ROWS = 500  # of a sparse matrix, which get an n × n matrix even for one alpha
MIXED_UNITS = 1e4  # the ratio of two columns' variances, each over its penalty
FEW_ALPHAS = 8  # one decomposition costs about as much as this many Cholesky factors
LANCZOS_FROM = 500  # terms; fewer are decomposed in a moment
MAX_LEAVE_ONE_OUT = 5000  # rows or terms, whichever are fewer: a matrix that large is decomposed
GRID = 100  # alphas on a path, as in glmnet
MAX_STEPS = 1000  # of the active set, which seldom takes twenty


def suits_gram(count: int, width: int, *, sparse: bool) -> bool:
    """Whether a p × p matrix is the right shape for this many rows and terms."""
    return width <= count and not (sparse and width > MAX_GRAM)


def solver_for(
    datafit: Datafit, penalty: Penalty, alphas: Floats, max_steps: int = MAX_STEPS
) -> Solver:
    """The quickest solver that is exact for this shape and these alphas."""
    if not penalty.smooth:
        return ActiveSet(datafit, penalty, max_steps)
    many = len(alphas) > FEW_ALPHAS
    is_even = penalty.scale == "standard" and np.all(penalty.factor)
    if many and is_even and LANCZOS_FROM < datafit.width <= datafit.count:
        lanczos = LanczosRidge(datafit, penalty, alphas)
        if lanczos.converged:
            return lanczos
    if isinstance(datafit, Matrix) and not _mixed_units(datafit, penalty):
        small = datafit.dense or datafit.count <= (MAX_GRAM if many else FEW_ROWS)
        return (DualRidge if small else IterativeRidge)(datafit, penalty)
    # The directions lose as many digits as an alpha is powers of ten from the typical one.
    if many and alphas.min() > 1e-16 * alphas.max():
        return EigenRidge(datafit, penalty, alphas)
    return ActiveSet(datafit, penalty, max_steps)


def leave_one_out(matrix: Matrix, penalty: Penalty, alphas: Floats) -> Floats:
    """Ridge's residuals (k, n), each from the fit that leaves its row out."""
    smaller = min(matrix.count, matrix.width)
    if smaller > MAX_LEAVE_ONE_OUT:
        raise FitlineError(
            _(
                "Leave-one-out needs at most {most:,} rows or at most as many terms, and there "
                "are {count:,} or more of both. Give a number of folds."
            ).format(most=MAX_LEAVE_ONE_OUT, count=smaller)
        )
    if matrix.width > matrix.count and not _mixed_units(matrix, penalty):
        return DualRidge(matrix, penalty).leave_one_out(alphas)
    x = matrix.x if isinstance(matrix.x, np.ndarray) else matrix.x.tocsr()
    spectrum = EigenRidge(matrix, penalty, alphas)
    return spectrum.leave_one_out(alphas, x, matrix.y, matrix.weights, matrix.origin)


def _mixed_units(matrix: Matrix, penalty: Penalty) -> bool:
    """Whether the rows' products would drown the small columns, and p × p is bearable instead."""
    if matrix.width > MAX_GRAM:
        return False
    l2, variance = penalty.strengths(matrix)[1], matrix.variance[:-1]
    shrunk = (l2 > 0) & (variance > 0)
    ratios = variance[shrunk] / l2[shrunk]
    return bool(ratios.max(initial=0) > MIXED_UNITS * ratios.min(initial=np.inf))


@dataclass(frozen=True, eq=False)
class PenalisedFit:
    """The coefficients at one alpha, and the solver that found them."""

    datafit: Datafit
    solver: Solver
    alpha: float
    coef: Floats

    @property
    def intercept(self) -> float:
        return float(self.datafit.intercepts(self.coef))

    @property
    def converged(self) -> bool:
        return self.solver.converged

    @property
    def steps(self) -> int:
        return self.solver.steps if isinstance(self.solver, ActiveSet) else 1

    def rss(self) -> float:
        return float(self.datafit.scatter(self.coef[None])[0]) * self.datafit.weight

    def edf(self) -> float | None:
        """Effective degrees of freedom; None where the solver has no factor to tell them from."""
        if isinstance(self.solver, DualRidge):
            return self.solver.edf(self.alpha)
        return self.solver.edf() if isinstance(self.solver, ActiveSet) else None


def fit_at(
    datafit: Datafit,
    penalty: Penalty,
    alpha: float,
    again: Refiner | None = None,
    max_steps: int = MAX_STEPS,
) -> PenalisedFit:
    """The fit at one alpha. The rows are read `again` only if digits are lost."""
    solver = solver_for(datafit, penalty, np.array([alpha]), max_steps)
    (coef,) = solver.path(np.array([alpha]))
    if isinstance(solver, ActiveSet) and solver.needs_refining():
        coef = solver.refine(again)
    return PenalisedFit(datafit, solver, alpha, coef)


def alpha_grid(datafit: Datafit, penalty: Penalty) -> Floats:
    """The alphas to try, from one that leaves nearly nothing to one that hardly acts."""
    l1, l2 = penalty.strengths(datafit)
    variance, crowding = datafit.variance[:-1], datafit.width / datafit.count
    penalised = (l1 + l2 > 0) & (variance > 0)
    if not penalised.any():
        return np.ones(1)
    variance, l1, l2 = variance[penalised], l1[penalised], l2[penalised]
    highest, lowest, depth = 0.0, np.inf, 1e-3 if crowding > 1 else 1e-6
    if l1.any():
        highest = ActiveSet(datafit, penalty, MAX_STEPS).first_alpha()
        reach = np.sqrt(variance) / l1
        lowest = depth * highest * reach.min() / reach.max()
    if l2.any():
        highest = highest or 1e3 * max(crowding, 1) * (variance / l2).max()
        lowest = min(lowest or np.inf, depth * (variance / l2).min(), depth * highest)
    return np.geomspace(highest, lowest, GRID) if highest else np.ones(1)
