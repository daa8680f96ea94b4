"""Holding a column's whole effect monotone, whatever the other columns are.

A column enters through its lines, its ramps, and its rank times a partner: another rank, a level
or a place. Each partner is bounded, so the least slope that any row can have between two knots is
the main slope plus the rank's slope times each partner's worst case. Requiring that to be at
least zero is a set of linear inequalities, with one helper variable for each worst case.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.auto.shrinkage import RidgePosterior
from fitline.auto.terms import NumericColumn
from fitline.design.design import Factor

SLACK_SPREAD = 100.0  # a helper variable moves this much more freely than the terms that it bounds


@dataclass(frozen=True, eq=False)
class Shape:
    """The inequalities `main @ coef + lever × Σ min(options @ coef) ≥ 0`, a row for each."""

    terms: Integers  # the coefficients that take part
    main: Floats  # (rows, terms)
    lever: Floats  # (rows,), never negative
    partners: tuple[Floats, ...] = ()  # each (options, terms)

    def margins(self, coef: Floats) -> Floats:
        worst = sum(float((options @ coef[self.terms]).min()) for options in self.partners)
        return self.main @ coef[self.terms] + self.lever * worst


def shape_of(
    number: NumericColumn, sign: int, posterior: RidgePosterior, whole: bool = True
) -> Shape:
    """What makes a number's effect rise (`sign` 1) or fall; if not `whole`, its main effect."""
    name, knots = number.name, number.knots
    own = {c: at for c, at in posterior.indices.items() if c.family != "gaps"}
    own = {c: at for c, at in own.items() if name in c.term.columns}
    own = {c: at for c, at in own.items() if whole or len(c.term.factors) == 1}
    terms = np.r_[tuple(own.values())]
    lines = sum(c.family == "lines" for c in own)
    # A log's slope is least at one end of a segment; outside the knots, only the lines go on.
    low, high, widths = knots[:-1], knots[1:], np.tile(np.diff(knots), 2)
    main, lever = np.zeros((len(widths) + lines, len(terms))), np.zeros(len(widths) + lines)
    partners, start, row = [], 0, len(widths)
    for candidate, at in own.items():
        size, factors = at.stop - at.start, candidate.term.factors
        columns = slice(start, start := start + size)
        if candidate.family == "lines":
            main[: len(widths), columns] = (_slope(factors[0], np.r_[low, high]) * widths)[:, None]
            main[row, columns], row = 1, row + 1
        elif len(factors) == 1:
            main[: len(widths), columns] = np.tile(np.eye(size), (2, 1))
        else:
            rank, other = sorted(factors, key=lambda factor: factor.columns != (name,))
            lever[: len(widths)] = np.tile(np.diff(rank.params[len(knots) :]), 2)
            options = _range_of(other, size)
            partners.append(np.zeros((len(options), len(terms))))
            partners[-1][:, columns] = sign * options
    return Shape(terms, sign * main, lever, tuple(partners))


def nearest(posterior: RidgePosterior, shapes: Sequence[Shape]) -> Floats | None:
    """The shortest step, in the posterior's whitened coordinates, after which all shapes hold.

    None if they hold already. This is Lawson and Hanson's least-distance programming.
    """
    coef = posterior.coef
    if all(shape.margins(coef).min() >= 0 for shape in shapes):
        return None
    from scipy.optimize import nnls

    size, helpers = len(posterior.root), sum(len(shape.partners) for shape in shapes)
    rows, needed, helper = [], [], size
    for shape in shapes:
        root = posterior.root[shape.terms]
        main = np.pad(shape.main @ root, ((0, 0), (0, helpers)))
        for options in shape.partners:
            bounds = np.pad(options @ root, ((0, 0), (0, helpers)))
            values = options @ coef[shape.terms]
            spread = SLACK_SPREAD * np.linalg.norm(bounds, axis=1).max()
            bounds[:, helper], main[:, helper] = -spread, spread * shape.lever
            rows.append(bounds)
            needed.append(values.min() - values)
            helper += 1
        rows.append(main)
        needed.append(-shape.margins(coef))
    matrix, need = np.vstack(rows), np.concatenate(needed)
    norms = np.linalg.norm(matrix, axis=1)
    matrix, need = matrix / norms[:, None], need / norms
    # Rows of one length, and a step of about length one, keep the dual well scaled.
    unit = float(np.linalg.norm(need.clip(0)))
    goal = np.append(np.zeros(size + helpers), 1)
    dual = np.vstack([matrix.T, need / unit])
    left = dual @ nnls(dual, goal, maxiter=30 * len(need))[0] - goal
    step: Floats = -unit * left[:size] / left[-1]
    return step


def cost(posterior: RidgePosterior, shape: Shape) -> float:
    """The rise in χ² from holding this shape."""
    step = nearest(posterior, [shape])
    return 0.0 if step is None else float(step @ step) / posterior.noise


def _slope(line: Factor, values: Floats) -> Floats:
    if line.function == "floored_log":
        shift, floor = line.params
        return 1 / (np.maximum(values, floor) + shift)
    return np.ones(len(values))


def _range_of(partner: Factor, size: int) -> Floats:
    """The partner's extreme values: every row's is a weighted average of these."""
    if partner.function != "rank":  # levels or zones, of which a row has one or a blend
        return np.eye(size)
    return np.array([[partner.params[len(partner.params) // 2]], [partner.params[-1]]])
