"""Least squares: minimises Σ w (y − intercept − z·coef)².

The first pass's Gram matrix gives the answer where its condition shows that to be safe.
Otherwise the rows are read again: turned, if columns are nearly dependent (`rotation`), and then
for refinement (`refinement`).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.features.block import Block
from fitline.features.layout import Layout
from fitline.solvers.factor import EPSILON, from_gram, from_root
from fitline.solvers.geometry import Geometry
from fitline.solvers.normal import Normal
from fitline.solvers.refinement import Residuals, bounds, settled
from fitline.solvers.rotation import Rotated
from fitline.summary.devices import to_host
from fitline.summary.rows import Rows
from fitline.summary.summary import Summary

ROTATE_FROM = 1e6  # variance inflation at which a Gram matrix keeps too few digits to judge rank
REFINE_FROM = 1e4  # and at which it keeps fewer than about 12
FREE_CELLS = 5_000  # refining this few values costs nothing
CHEAP_CELLS = 1_000_000  # and this few is worth it for the last digits of any one coefficient
MOST_REFINEMENTS = 5
MOST_PARTNERS = 8


@dataclass(frozen=True)
class Alias:
    """A term that others explain exactly. Without partners, the intercept explains it."""

    term: int
    partners: tuple[int, ...]  # the weightiest few


@dataclass(frozen=True, eq=False)
class Solution:
    intercept: float
    coef: Floats
    rss: float
    rank: int  # counts the intercept
    geometry: Geometry
    effects: Floats  # the solution in whitened coordinates
    inflation: Floats  # each term's variance inflation factor
    aliases: tuple[Alias, ...]
    rotated: Rotated | None


class _Factored(NamedTuple):
    factor: Floats
    kept: Integers
    root: Floats  # the scaled terms and target in whitened coordinates


def least_squares(
    summary: Summary,
    layout: Layout,
    intercept: bool,
    rows: Rows | None = None,
    *,
    rotated: Rotated | None = None,
    minimum_norm: bool = False,
) -> Solution:
    """Solve from `summary`, reading `rows` again, if they are at hand, where digits need it.

    An aliased term gets zero, unless `minimum_norm` asks for the shortest of the exact solutions.
    With more terms than rows, the shortest in standardised units is taken.
    """
    normal = Normal.of(summary, layout, intercept)
    width = len(normal.size) - 1
    if rows and width >= summary.count > 1 and not layout.absorbed:
        factor, kept, root = _from_root(_centred_rows(rows, layout, normal), normal, layout)
    else:
        if not rotated:
            factor, kept = from_gram(normal.gram[:-1, :-1])
            root = factor.T @ normal.gram[:-1]
            if rows and (_doubtful(factor, normal, layout) or _drowned(summary, normal)):
                rotated = Rotated.of(rows, summary, layout)
        if rotated:
            factor, kept, root = _from_root(rotated.root(normal, layout, intercept), normal, layout)
    rank = len(kept) + layout.absorbed + intercept
    aliases = _aliases(factor, kept, root) if len(kept) < width else ()
    if aliases and (minimum_norm or rank >= summary.count):
        units = normal.size[:-1] if minimum_norm else np.ones(width)
        factor = _shortest(_Factored(factor, kept, root), units, normal)

    effects, scale = root[:, -1], float(normal.size[-1])
    scaled, inflation = factor @ effects, np.vecdot(factor, factor)
    left = max(float(normal.gram[-1, -1] - effects @ effects), 0)
    geometry = normal.geometry(factor, layout.dense)
    offset, coef = normal.coefficients(scaled)
    solution = Solution(
        offset, coef, left * scale**2, rank, geometry, effects * scale, inflation, aliases, rotated
    )
    if rows and _digits_at_risk(normal, scaled, inflation, left, offset, summary.count):
        solution = _refined(solution, rows, summary, layout)
    if layout.absorbed:
        share = 1 / (normal.own[1:] * summary.weight)
        levels = geometry.variances()[-layout.absorbed :] * (1 - share) / normal.own[1:]
        solution = replace(solution, inflation=np.concatenate([inflation, levels]))
    return solution


def _doubtful(factor: Floats, normal: Normal, layout: Layout) -> bool:
    """Whether dense columns are so close to dependent that the Gram matrix cannot tell."""
    dense = slice(layout.dense)
    inflation = np.vecdot(factor[dense], factor[dense])
    varies = normal.gram.diagonal()[dense] > 1e-10
    return bool((varies & ((inflation == 0) | (inflation > ROTATE_FROM))).any())


def _drowned(summary: Summary, normal: Normal) -> bool:
    """Whether, with no intercept, a column is so near constant that levels seem to repeat it."""
    if normal.own[0] or not summary.levels:
        return False
    spread = summary.cross.diagonal()[:-1]
    return bool(((spread > 0) & (spread * ROTATE_FROM < normal.size[: len(spread)] ** 2)).any())


def _from_root(root: Floats, normal: Normal, layout: Layout) -> _Factored:
    # Levels and group means come through cross-products, which resolve half the digits.
    # With no intercept, the means that tell levels from a near constant do not.
    floor = np.full(root.shape[1] - 1, 1e-6 if normal.own[0] else 1e-11)
    floor[: layout.dense] = 1e-7 if layout.absorbed else 1e-12
    floor[normal.gram.diagonal()[:-1] < 1e-10] = np.inf
    factor, kept, basis = from_root(root[:, :-1], floor, normal.magnitude[:-1])
    return _Factored(factor, kept, basis.T @ root)


def _centred_rows(rows: Rows, layout: Layout, normal: Normal) -> Floats:
    """With no more rows than terms, the rows themselves are the smallest root."""

    def centred(block: Block) -> list[Floats]:
        levels = [layout.sparse(block).toarray()] if block.groups else []
        values = np.column_stack([to_host(block.x), *levels, to_host(block.y)])
        values = (values - normal.origin - normal.centres[0]) / normal.size
        return [
            values if block.weights is None else values * to_host(block.weights)[:, None] ** 0.5
        ]

    return np.concatenate(rows.reduce(centred))


def _aliases(factor: Floats, kept: Integers, root: Floats) -> tuple[Alias, ...]:
    skipped = np.setdiff1d(np.arange(len(factor)), kept)
    shares = np.abs(factor[kept] @ root[:, skipped]).T
    weightiest = np.argsort(-shares, axis=1)[:, :MOST_PARTNERS]
    return tuple(
        Alias(term, tuple(sorted(kept[order[share[order] > 1e-6]].tolist())))
        for term, share, order in zip(skipped.tolist(), shares, weightiest, strict=True)
    )


def _shortest(basic: _Factored, units: Floats, normal: Normal) -> Floats:
    """The factor whose solutions fit as `basic`'s do, and are shortest when divided by `units`."""
    factor, kept, root = basic.factor, basic.kept, basic.root[:, :-1] * normal.varies[:-1]
    shares = factor[kept] @ root  # of each kept term in each term
    # Rounding error is no alias, but in a term of a much larger unit it would outweigh a real one.
    noise = 100 * EPSILON * np.linalg.norm(factor[kept], axis=1)
    shares[np.abs(shares) < np.minimum(np.outer(noise, normal.magnitude[:-1]), 1e-6)] = 0
    shares[:, kept] = np.eye(len(kept))
    # QR keeps small rows accurate if the large rows, and the large columns, come first.
    shares *= units
    rows, columns = (np.argsort(-np.abs(shares).max(axis, initial=0)) for axis in (0, 1))
    basis, triangle = np.linalg.qr(shares.T[np.ix_(rows, columns)])
    shortest = np.empty_like(factor)
    shortest[rows] = units[rows, None] * (basis @ np.linalg.inv(triangle).T) @ factor[kept[columns]]
    return shortest + factor @ (root @ (factor - shortest))


def _digits_at_risk(
    normal: Normal, scaled: Floats, inflation: Floats, left: float, intercept: float, count: int
) -> bool:
    """Whether refinement would add digits that are worth a pass; `left` is 1 − R²."""
    cells, worst = count * len(normal.size), float(inflation.max(initial=1))
    if not normal.varies[-1]:
        return False
    if cells <= FREE_CELLS or worst > REFINE_FROM or left < 1e-8 * worst:
        return True
    if cells > CHEAP_CELLS:
        return False
    error = EPSILON * np.sqrt(worst * inflation)
    lever = np.abs(normal.origin + normal.centres[0]) / normal.size
    carried = (EPSILON * lever[-1] + error @ lever[:-1]) * normal.size[-1]
    noise = np.sqrt(left * inflation / count)  # digits far below the standard error mean nothing
    return bool(
        (error > 1e-12 * np.maximum(np.abs(scaled), noise)).any()
        or carried > 1e-12 * max(abs(intercept), (left * normal.own[0]) ** 0.5 * normal.size[-1])
    )


def _refined(solution: Solution, rows: Rows, summary: Summary, layout: Layout) -> Solution:
    bound = bounds(summary, layout)
    worst = float(solution.inflation.max(initial=1))
    rate = 100 * EPSILON * (worst**0.5 if solution.rotated else worst)
    intercept, coef = solution.intercept, solution.coef
    for _ in range(MOST_REFINEMENTS):
        rss, total, gradient = rows.reduce(Residuals(rows.design, layout, bound, intercept, coef))
        shift, step, fall = solution.geometry.solve(sum(total), gradient.high + gradient.low)
        intercept, coef = intercept + shift, coef + step
        if settled(step, coef, bound, rate):
            break
    return replace(solution, intercept=intercept, coef=coef, rss=max(rss - fall, 0.0))
