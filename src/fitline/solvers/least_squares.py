"""Least squares: minimises Σ w (y − intercept − z·coef)².

The first pass's Gram matrix gives the answer where its condition shows that to be safe.
Otherwise the rows are read again: turned, if columns are nearly dependent (`preconditioning`),
and then for refinement (`refinement`).
"""

from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.data.dataset import Blocks
from fitline.data.devices import to_host
from fitline.data.threads import blas_threads_for
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap
from fitline.solvers.dense_rows import dense_map, host_weights, with_dense_levels
from fitline.solvers.factor import EPSILON, from_gram, from_root
from fitline.solvers.inverse_gram import InverseGram
from fitline.solvers.normal import NormalEquations
from fitline.solvers.preconditioning import PreconditionedStats
from fitline.solvers.refinement import CHEAP_CELLS, Refiner
from fitline.solvers.relations import Relations
from fitline.solvers.uneven_weights import (
    REFUSE_FROM,
    needs_dense_levels,
    too_uneven,
    unevenness,
)
from fitline.stats.sufficient import SufficientStats

ROTATE_FROM = 1e6  # variance inflation at which a Gram matrix keeps too few digits to judge rank
REFINE_FROM = 1e4  # and at which it keeps fewer than about 12
FREE_CELLS = 5_000  # refining this few values costs nothing
CONSTANT = 1e-10  # a scaled column with a smaller sum of squares is constant within its groups
NEARLY_EXACT = 1e-8  # 1 − R², over the worst inflation, at which the residuals have lost digits
WANTED_ERROR = 1e-12  # relative, of a coefficient
PARTNER_SHARE = 1e-6  # of a scaled term in its alias; less is taken for rounding error
MAX_REFINEMENTS = 5  # passes; each gains several digits
SETTLED = 0.01 * EPSILON  # a relative error that no further pass could show
MAX_PARTNERS = 8  # named for an aliased term; more would not be read

Whitening = TypeVar("Whitening", InverseGram, Relations)


@dataclass(frozen=True)
class Alias:
    """A term that others explain exactly. Without partners, the intercept explains it."""

    term: int
    partners: tuple[int, ...]  # the weightiest few


@dataclass(frozen=True, eq=False)
class LeastSquaresSolution:
    """The coefficients, and what standard errors and warnings need to know of the terms."""

    intercept: float
    coef: Floats
    rss: float
    rank: int  # counts the intercept
    inverse_gram: InverseGram
    effects: Floats  # the solution in whitened coordinates
    vif: Floats  # each term's variance inflation factor
    aliases: tuple[Alias, ...]
    preconditioned: PreconditionedStats | None
    relations: Relations | None = None  # behind the aliases

    def with_levels(self, dense: int) -> "LeastSquaresSolution":
        """The same solution, where the terms after the first `dense` are levels and not columns."""

        def moved(part: Whitening) -> Whitening:
            centre = part.centre + part.origin[dense:] @ part.factor[dense:]
            return replace(part, origin=part.origin[:dense], centre=centre)

        return replace(
            self,
            inverse_gram=moved(self.inverse_gram),
            relations=self.relations and moved(self.relations),
            preconditioned=None,
        )


# A factor, the terms that it keeps, and a root: the scaled terms, if any is aliased, and the
# target, in whitened coordinates.
_Factored: TypeAlias = tuple[Floats, Integers, Floats]


def least_squares(
    stats: SufficientStats,
    column_map: ColumnMap,
    intercept: bool,
    rows: Blocks | None = None,
    *,
    preconditioned: PreconditionedStats | None = None,
    minimum_norm: bool = False,
    order: Integers | None = None,
) -> LeastSquaresSolution:
    """Solve from `stats`, reading `rows` again, if they are at hand, where digits need it.

    Of terms that explain each other, the last in `order` is aliased. It gets zero, unless
    `minimum_norm` asks for the shortest of the exact solutions. With more terms than rows, the
    shortest in standardised units is taken.
    """
    if rows and not preconditioned and needs_dense_levels(stats, column_map):
        written = with_dense_levels(rows, column_map)
        return least_squares(
            written.reduce(SufficientStats.of),
            dense_map(len(column_map.terms)),
            intercept,
            written,
            minimum_norm=minimum_norm,
            order=order,
        ).with_levels(column_map.dense)
    normal = NormalEquations.of(stats, column_map, intercept)
    width = len(normal.size) - 1
    if rows and width >= stats.count > 1 and not column_map.n_eliminated:
        factor, kept, root = _from_root(_centred_rows(rows, column_map, normal), normal, column_map)
    else:
        if not preconditioned:
            factor, kept, root = _from_gram(normal, stats.count)
            if rows and (_doubtful(factor, normal, column_map) or _drowned(stats, normal)):
                preconditioned = PreconditionedStats.of(rows, stats, column_map)
        if preconditioned:
            factor, kept, root = _from_root(
                preconditioned.root(normal, column_map, intercept), normal, column_map
            )
    rank = len(kept) + column_map.n_eliminated + intercept
    if order is not None and len(kept) < width and rank < stats.count:
        factor, kept = _skipping_the_last(factor, kept, root, order[order < width])
    aliases = _aliases(factor, kept, root) if len(kept) < width else ()
    relations = None
    if aliases and stats.levels and unevenness(stats) > REFUSE_FROM:
        raise too_uneven()  # the heavy rows alone may make terms look dependent
    if aliases:
        deviation = stats.weight**0.5  # a scaled term has norm 1, not variance 1
        relations = Relations.of(
            factor,
            kept,
            root[:, :-1],
            normal.magnitude[:-1],
            lambda vectors: normal.inverse_gram(vectors * deviation, column_map.dense),
        )
    if aliases and (minimum_norm or rank >= stats.count):
        units = normal.size[:-1] if minimum_norm else np.ones(width)
        factor = _shortest(factor, kept, root, units, normal)

    effects, scale = root[:, -1], float(normal.size[-1])
    scaled, vif = factor @ effects, np.vecdot(factor, factor)
    left = max(float(normal.gram[-1, -1] - effects @ effects), 0)
    inverse_gram = normal.inverse_gram(factor, column_map.dense)
    offset, coef = normal.coefficients(scaled)
    solution = LeastSquaresSolution(
        offset,
        coef,
        left * scale**2,
        rank,
        inverse_gram,
        effects * scale,
        vif,
        aliases,
        preconditioned,
        relations,
    )
    if rows and _digits_at_risk(normal, scaled, vif, left, offset, stats.count):
        solution = _refined(solution, Refiner(rows, stats, column_map))
    if column_map.n_eliminated:
        share = 1 / (normal.own[1:] * stats.weight)
        levels = inverse_gram.variances()[1 + column_map.n_solved :] * (1 - share) / normal.own[1:]
        solution = replace(solution, vif=np.concatenate([vif, levels]))
    return solution


def _doubtful(factor: Floats, normal: NormalEquations, column_map: ColumnMap) -> bool:
    """Whether dense columns are so close to dependent that the Gram matrix cannot tell."""
    dense = slice(column_map.dense)
    vif = np.vecdot(factor[dense], factor[dense])
    varies = normal.gram.diagonal()[dense] > CONSTANT
    return bool((varies & ((vif == 0) | (vif > ROTATE_FROM))).any())


def _drowned(stats: SufficientStats, normal: NormalEquations) -> bool:
    """Whether, with no intercept, a column is so near constant that levels seem to repeat it."""
    if normal.own[0] or not stats.levels:
        return False
    spread = stats.cross.diagonal()[:-1]
    return bool(((spread > 0) & (spread * ROTATE_FROM < normal.size[: len(spread)] ** 2)).any())


def _from_gram(normal: NormalEquations, count: int) -> _Factored:
    width = len(normal.gram) - 1
    with blas_threads_for(count, width):
        factor, kept = from_gram(normal.gram[:-1, :-1])
        needed = slice(None) if len(kept) < width else slice(-1, None)
        return factor, kept, factor.T @ normal.gram[:-1, needed]


def _from_root(root: Floats, normal: NormalEquations, column_map: ColumnMap) -> _Factored:
    # Levels and group means come through cross-products, which resolve half the digits.
    # With no intercept, the means that tell levels from a near constant do not.
    floor = np.full(root.shape[1] - 1, 1e-6 if normal.own[0] else 1e-11)
    floor[: column_map.dense] = 1e-7 if column_map.n_eliminated else 1e-12
    floor[normal.gram.diagonal()[:-1] < CONSTANT] = np.inf
    factor, kept, basis = from_root(root[:, :-1], floor, normal.magnitude[:-1])
    return factor, kept, basis.T @ root


def _centred_rows(rows: Blocks, column_map: ColumnMap, normal: NormalEquations) -> Floats:
    """With no more rows than terms, the rows themselves are the smallest root."""

    def centred(block: Block) -> list[Floats]:
        values = np.column_stack([to_host(block.x), to_host(block.y)])
        values = (values - normal.origin - normal.centres[0]) / normal.size
        return [values * host_weights(block)[:, None] ** 0.5]

    return np.concatenate(with_dense_levels(rows, column_map).reduce(centred))


def _skipping_the_last(
    factor: Floats, kept: Integers, root: Floats, order: Integers
) -> tuple[Floats, Integers]:
    """The factor and kept terms of the same fit, if each relation loses its last term in `order`.

    Factoring in that order instead would judge the rank of numbers by the digits of levels.
    """
    if (np.diff(order) > 0).all():
        return factor, kept
    skipped = np.setdiff1d(order, kept)
    relations = -(factor @ root[:, skipped]).T  # each row's sum of terms is zero
    relations[np.arange(len(skipped)), skipped] = 1
    noise = np.maximum(100 * EPSILON * np.vecdot(factor, factor), PARTNER_SHARE)
    for row, relation in enumerate(relations):  # Gauss–Jordan elimination, from the last term
        last = skipped[row] = order[(np.abs(relation) > noise)[order]][-1]
        relation /= relation[last]
        others = np.setdiff1d(np.flatnonzero(relations[:, last]), row)
        relations[others] -= np.outer(relations[others, last], relation)
    return factor - relations.T @ factor[skipped], np.setdiff1d(order, skipped)


def _aliases(factor: Floats, kept: Integers, root: Floats) -> tuple[Alias, ...]:
    skipped = np.setdiff1d(np.arange(len(factor)), kept)
    shares = np.abs(factor[kept] @ root[:, skipped]).T
    weightiest = np.argsort(-shares, axis=1)[:, :MAX_PARTNERS]
    return tuple(
        Alias(term, tuple(sorted(kept[order[share[order] > PARTNER_SHARE]].tolist())))
        for term, share, order in zip(skipped.tolist(), shares, weightiest, strict=True)
    )


def _shortest(
    factor: Floats, kept: Integers, root: Floats, units: Floats, normal: NormalEquations
) -> Floats:
    """The factor whose solutions fit as this one's do, and are shortest when divided by `units`."""
    root = root[:, :-1] * normal.varies[:-1]
    shares = factor[kept] @ root  # of each kept term in each term
    # Rounding error is no alias, but in a term of a much larger unit it would outweigh a real one.
    noise = 100 * EPSILON * np.linalg.norm(factor[kept], axis=1)
    shares[np.abs(shares) < np.minimum(np.outer(noise, normal.magnitude[:-1]), PARTNER_SHARE)] = 0
    shares[:, kept] = np.eye(len(kept))
    # QR keeps small rows accurate if the large rows, and the large columns, come first.
    shares *= units
    rows, columns = (np.argsort(-np.abs(shares).max(axis, initial=0)) for axis in (0, 1))
    basis, triangle = np.linalg.qr(shares.T[np.ix_(rows, columns)])
    shortest = np.empty_like(factor)
    shortest[rows] = units[rows, None] * (basis @ np.linalg.inv(triangle).T) @ factor[kept[columns]]
    return shortest + factor @ (root @ (factor - shortest))


def _digits_at_risk(
    normal: NormalEquations, scaled: Floats, vif: Floats, left: float, intercept: float, count: int
) -> bool:
    """Whether refinement would add digits that are worth a pass; `left` is 1 − R²."""
    cells, worst = count * len(normal.size), float(vif.max(initial=1))
    if not normal.varies[-1]:
        return False
    if cells <= FREE_CELLS or worst > REFINE_FROM or left < NEARLY_EXACT * worst:
        return True
    if cells > CHEAP_CELLS:
        return False
    error = EPSILON * np.sqrt(worst * vif)
    lever = np.abs(normal.origin + normal.centres[0]) / normal.size
    carried = (EPSILON * lever[-1] + error @ lever[:-1]) * normal.size[-1]
    noise = np.sqrt(left * vif / count)  # digits far below the standard error mean nothing
    intercept_noise = (left * normal.own[0]) ** 0.5 * normal.size[-1]
    return bool(
        (error > WANTED_ERROR * np.maximum(np.abs(scaled), noise)).any()
        or carried > WANTED_ERROR * max(abs(intercept), intercept_noise)
    )


def _refined(solution: LeastSquaresSolution, again: Refiner) -> LeastSquaresSolution:
    worst = float(solution.vif.max(initial=1))
    rate = 100 * EPSILON * (worst**0.5 if solution.preconditioned else worst)
    intercept, coef = solution.intercept, solution.coef
    for _ in range(MAX_REFINEMENTS):
        rss, total, products = again.sums(intercept, coef)
        shift, step, fall = solution.inverse_gram.solve(total, products)
        intercept, coef = intercept + shift, coef + step
        step_size = np.abs(step * again.bound).max(initial=0)
        size = np.abs(coef * again.bound).max(initial=0)
        if step_size * rate <= SETTLED * size:  # the error shrinks by `rate` a pass
            break
    return replace(solution, intercept=intercept, coef=coef, rss=max(rss - fall, 0.0))
