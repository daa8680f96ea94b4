"""Exact linear relations between the fitted terms. A row that breaks one is outside the data."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.solvers.factor import EPSILON
from fitline.solvers.inverse_gram import InverseGram

NAMED_RELATIONS = 8  # the others are followed together, through one random combination
TOLERANCE = 1e-3  # in standard deviations of the term that the others explain


@dataclass(frozen=True, eq=False)
class Relations:
    """A row of terms z keeps relation j if |(z − origin) factor − centre|ⱼ is at most 1."""

    terms: tuple[int, ...]  # for each relation, the term that the others explain
    origin: Floats  # of the dense terms
    factor: Floats  # (terms, relations)
    centre: Floats

    @classmethod
    def of(
        cls,
        factor: Floats,
        kept: Integers,
        root: Floats,
        magnitude: Floats,
        in_data_units: Callable[[Floats], InverseGram],
    ) -> "Relations":
        """From a factor of the standardised terms, and those terms in its whitened coordinates.

        `magnitude` is each term's uncentred size in standard deviations, which sets its rounding.
        """
        skipped = np.setdiff1d(np.arange(len(factor)), kept)
        named, rest = skipped[:NAMED_RELATIONS], skipped[NAMED_RELATIONS:]
        vectors = np.zeros((len(factor), len(named) + bool(len(rest))))
        vectors[named, np.arange(len(named))] = 1
        vectors[rest, -1] = np.random.default_rng(0).uniform(1, 2, len(rest))
        vectors -= factor @ (root @ vectors)
        found = in_data_units(vectors / (TOLERANCE + 100 * EPSILON * magnitude @ np.abs(vectors)))
        terms = tuple(skipped[: NAMED_RELATIONS + 1].tolist())
        return cls(terms, found.origin, found.factor, found.centre)
