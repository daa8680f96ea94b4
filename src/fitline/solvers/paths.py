"""Which solver suits a penalised problem, and which alphas are worth trying."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.solvers.active_set import ActiveSet
from fitline.solvers.quadratic import Matrix, Quadratic
from fitline.solvers.restraint import Restraint
from fitline.solvers.ridge import ConjugateGradients, Kernel, Spectrum

Solver = ActiveSet | Spectrum | Kernel | ConjugateGradients

LARGEST_GRAM = 2000  # sparse terms; also the most sparse rows that get an n × n matrix
FEW_ALPHAS = 8  # one decomposition costs about as much as this many Cholesky factors
GRID = 100


def suits_gram(count: int, width: int, *, sparse: bool) -> bool:
    """Whether a p × p matrix is the right shape for this many rows and terms."""
    return width <= count and not (sparse and width > LARGEST_GRAM)


def solver_for(quadratic: Quadratic, restraint: Restraint, alphas: Floats) -> Solver:
    if not restraint.smooth:
        return ActiveSet(quadratic, restraint)
    many = len(alphas) > FEW_ALPHAS
    if isinstance(quadratic, Matrix) and not _mixed_units(quadratic, restraint):
        small = quadratic.dense or quadratic.count <= (LARGEST_GRAM if many else 500)
        return (Kernel if small else ConjugateGradients)(quadratic, restraint)
    # The directions lose as many digits as an alpha is powers of ten from the typical one.
    if many and alphas.min() > 1e-16 * alphas.max():
        return Spectrum(quadratic, restraint, alphas)
    return ActiveSet(quadratic, restraint)


def _mixed_units(matrix: Matrix, restraint: Restraint) -> bool:
    """Whether the rows' products would drown the small columns, and p × p is bearable instead."""
    if matrix.width > LARGEST_GRAM:
        return False
    penalty, variance = restraint.strengths(matrix)[1], matrix.variance[:-1]
    shrunk = (penalty > 0) & (variance > 0)
    ease = variance[shrunk] / penalty[shrunk]
    return bool(ease.max(initial=0) > 1e4 * ease.min(initial=np.inf))


@dataclass(frozen=True, eq=False)
class Fit:
    intercept: float
    coef: Floats
    converged: bool
    steps: int
    freedom: Callable[[], float | None]  # effective degrees of freedom, which may be dear


def fit_at(
    quadratic: Quadratic,
    restraint: Restraint,
    alpha: float,
    exact_pull: Callable[[Floats], Floats] | None = None,
) -> Fit:
    """The fit at one alpha. `exact_pull` reads the rows, and is called only if digits are lost."""
    solver = solver_for(quadratic, restraint, np.array([alpha]))
    (coef,) = solver.path(np.array([alpha]))
    if not isinstance(solver, ActiveSet):
        freedom = (lambda: solver.freedom(alpha)) if isinstance(solver, Kernel) else (lambda: None)
        return Fit(float(quadratic.intercepts(coef)), coef, solver.converged, 1, freedom)
    if solver.needs_refining():
        coef = solver.refine(exact_pull or quadratic.pull)
    intercept = float(quadratic.intercepts(coef))
    return Fit(intercept, coef, solver.converged, solver.steps, solver.freedom)


def alpha_grid(quadratic: Quadratic, restraint: Restraint) -> Floats:
    """From a penalty that leaves nearly nothing to one that hardly acts on any term."""
    l1, l2 = restraint.strengths(quadratic)
    variance, crowding = quadratic.variance[:-1], quadratic.width / quadratic.count
    penalised = (l1 + l2 > 0) & (variance > 0)
    if not penalised.any():
        return np.ones(1)
    variance, l1, l2 = variance[penalised], l1[penalised], l2[penalised]
    highest, lowest, depth = 0.0, np.inf, 1e-3 if crowding > 1 else 1e-6
    if l1.any():
        highest = ActiveSet(quadratic, restraint).first_alpha()
        reach = np.sqrt(variance) / l1
        lowest = depth * highest * reach.min() / reach.max()
    if l2.any():
        highest = highest or 1e3 * max(crowding, 1) * (variance / l2).max()
        lowest = min(lowest or np.inf, depth * (variance / l2).min(), depth * highest)
    return np.geomspace(highest, lowest, GRID) if highest else np.ones(1)
