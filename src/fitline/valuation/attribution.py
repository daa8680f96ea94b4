"""Splitting the difference between two homes' values among their attributes."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Design
from fitline.errors import FitlineError
from fitline.io.batch import Batch
from fitline.messages import _
from fitline.model.effects import Attribute, Row, assumed_for_each, batch_of, scores
from fitline.model.model import Model
from fitline.valuation.home import known_of

MAX_TOGETHER = 10  # attributes in one term; each more doubles the predictions needed
LEAST_STEP = 1e-7  # of a score; where the parts cancel, the slope over this is their rate


class Shapley:
    """Exact Shapley values on the fitted scale: what attributes do together, they share equally.

    That takes a prediction for every blend of the two homes, but only attributes that meet in a
    term need blending, so the count grows with the terms and not as a power of two.
    """

    def __init__(self, model: Model, attributes: list[Attribute]) -> None:
        """The columns of one attribute change together."""
        self.model, self.attributes = model, attributes
        indices = {name: at for at, names in enumerate(self.attributes) for name in names}
        together = [*(term.columns for term in model.design.terms), *model.design.absorbed]
        interacting = {tuple(sorted({indices[name] for name in columns})) for columns in together}
        if any(len(group) > MAX_TOGETHER for group in interacting):
            raise FitlineError(
                _(
                    "A term joins more than {most} columns, which is the limit for explaining a "
                    "value. Fit the model with simpler interactions."
                ),
                most=MAX_TOGETHER,
            )
        blends = sorted({(), *(part for group in interacting for part in _subsets(group))})
        index = {blend: at for at, blend in enumerate(blends)}
        self.swapped = np.zeros((len(blends), len(self.attributes)), bool)
        self.weights = np.zeros(self.swapped.shape)
        for at, blend in enumerate(blends):
            self.swapped[at, blend] = True
            for part in _subsets(blend) if blend else ():  # inclusion and exclusion
                self.weights[index[part], blend] += (-1) ** (len(blend) - len(part)) / len(blend)

    def between(self, start: Row, end: Row) -> tuple[float, Floats]:
        """Return the score of `start`, and each attribute's part of the way from it to `end`."""
        rows = [start, end]
        gaps = assumed_for_each(self.model, rows)
        filled = [start | gaps[0], end | gaps[1]]
        parts = self.of_pairs(filled[:1], filled[1:])[0]
        # A missing value may have an effect of its own, which goes to its attribute.
        raw, full = scores(self.model, batch_of(self.model, rows + filled)).reshape(2, 2)
        known = [set(known_of(row)) for row in rows]
        lacking = np.array([[not own.issuperset(a) for a in self.attributes] for own in known])
        shares = (raw - full)[:, None] * lacking / np.maximum(lacking.sum(1, keepdims=True), 1)
        return float(raw[0]), parts + shares[1] - shares[0]

    def of_pairs(self, starts: Sequence[Row], ends: Sequence[Row]) -> Floats:
        """Return the parts for each pair of rows.

        Fill their gaps first, since an imputed value would change with every blend.
        """
        batch, count = batch_of(self.model, [*starts, *ends]), len(starts)
        blends = Batch(0, count * len(self.swapped))
        for attribute, swapped in zip(self.attributes, self.swapped.T, strict=True):
            picks = (np.arange(count)[:, None] + count * swapped).ravel()
            blend = batch.select(attribute).take(picks)
            blends.numbers |= blend.numbers
            blends.levels |= blend.levels
        differs = [
            [
                any(repr(start[name]) != repr(end[name]) for name in names)
                for names in self.attributes
            ]
            for start, end in zip(starts, ends, strict=True)
        ]
        blended = scores(self.model, blends).reshape(count, -1)
        return np.where(differs, (blended - blended[:, :1]) @ self.weights, 0.0)


def in_money(design: Design, start: float, parts: Floats) -> Floats:
    """Fitted-scale parts as amounts that lead from the score `start` to where they end.

    All are converted at one rate, the average along the way, so their order does not matter.
    """
    if not design.transform:
        return parts
    total, least = float(parts.sum()), LEAST_STEP * (1 + abs(start))
    step = total if abs(total) > least else least
    return parts * float(np.diff(design.restore(np.array([start, start + step])))[0]) / step


def as_scores(design: Design, prices: Floats) -> Floats:
    """Return prices on the fitted scale."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return design.target_term.evaluate({design.target.name: prices})[:, 0]


def _subsets(group: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [part for size in range(len(group) + 1) for part in combinations(group, size)]
