"""Filling a row's missing values from its other columns. `stats/imputing.py` learns how."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fitline.arrays import Floats, Integers, Mask, Sparse
from fitline.design.block import MISSING, POOLED, is_missing, levels_of
from fitline.design.normal import Normal
from fitline.io.batch import Batch

Codes = NDArray[np.int32]
Scale = Literal["", "log", "sqrt"]
MIN_INDICATED = 5  # with fewer gaps, an indicator's effect would be those few rows' noise
MIN_WEIGHT = 1e-6
# Points that stand for a standard normal distribution: on a line, and in a plane, where eight
# directions lie on each of three rings that hold a third of it.
_LINE = np.array([[-1.0], [1.0]])
_ANGLES = np.pi / 4 * (np.arange(8) + np.arange(3)[:, None] / 3)
_PLANE = np.array([[0.61], [1.19], [2.05]]) * [np.cos(_ANGLES), np.sin(_ANGLES)]
_PLANE = _PLANE.reshape(2, -1).T


@dataclass(frozen=True)
class Number:
    """A numeric column, as a variable on the scale on which the model uses it."""

    name: str
    scale: Scale = ""
    low: float = 0.0  # the range of the fitted rows, on that scale
    high: float = 0.0

    def scaled(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            scaled = getattr(np, self.scale)(values) if self.scale else values
        return np.clip(scaled, self.low, self.high)

    def restored(self, values: Floats) -> Floats:
        values = values.clip(self.low, self.high)
        return np.exp(values) if self.scale == "log" else values**2 if self.scale else values


@dataclass(frozen=True, eq=False)
class Category:
    """A category as variables: a dummy for each level but the first, or each level's means.

    A regression on the levels' means of all the numbers equals one on their dummies (Mundlak),
    and needs no more variables however many levels there are.
    """

    name: str
    keys: list[str]
    shares: Floats  # of the rows
    means: Floats | None = None  # (levels, numbers and target), NaN where none is known
    blended: bool = False  # whether a gap counts as a mix of the levels
    centres: Floats | None = None  # (levels, 2): the mean coordinates, if a level is a place
    deviations: Floats | None = None  # (levels, 2): their standard deviations, if a pass found them

    @cached_property
    def scores(self) -> Floats:
        """The variables' values at each level."""
        return np.eye(len(self.keys))[:, 1:] if self.means is None else self.means

    @cached_property
    def _index(self) -> dict[str, int]:
        return {key: index for index, key in enumerate(self.keys) if key != POOLED}

    def indices(self, batch: Batch) -> Integers:
        """Each row's level among `keys`; -1 for a gap, or for a level that is rare or new."""
        if not _holds(batch, self.name):
            return np.full(batch.size, -1)
        codes, keys, _labels = levels_of(batch, self.name)
        return np.array([self._index.get(key, -1) for key in keys], np.int64)[codes]

    def slopes(self, effects: Floats) -> Floats:
        """The regression of an effect for each level on the variables."""
        if self.means is None:
            return np.asarray(effects[1:] - effects[0])
        root = np.sqrt(self.shares)
        weighted = self._standardised * root[:, None]
        fitted = np.linalg.lstsq(weighted, (effects - self.shares @ effects) * root)[0]
        return np.asarray(fitted / self._deviation)

    def likeliest(self, scores: Floats) -> str:
        """The key of the level that one row's expected variables point to."""
        if self.means is None:
            chances = np.append(1 - scores.sum(), scores)
        else:
            away = self._standardised - (scores - self._centre) / self._deviation
            chances = np.log(self.shares) - np.vecdot(away, away) / 2
        named = np.array([key != POOLED for key in self.keys])
        return self.keys[int(np.argmax(np.where(named, chances, -np.inf)))]

    @cached_property
    def _centre(self) -> Floats:
        known = self.shares @ np.isfinite(self.scores)
        return np.asarray(self.shares @ np.nan_to_num(self.scores) / np.where(known, known, 1))

    @cached_property
    def _deviation(self) -> Floats:
        deviation = np.sqrt(self.shares @ np.nan_to_num(self.scores - self._centre) ** 2)
        return np.where(deviation > 0, deviation, np.inf)

    @cached_property
    def _standardised(self) -> Floats:
        return np.asarray(np.nan_to_num(self.scores - self._centre) / self._deviation)


@dataclass(frozen=True, eq=False)
class Completion:
    """The rows of a batch that have gaps, and what stands in for them."""

    rows: Integers
    missing: dict[str, Mask]  # by column, over `rows`; only columns that have a gap
    given: Floats  # (rows, variables), NaN where unknown
    expected: Floats
    deviation: Floats  # the standard deviation of each value
    weights: Floats  # the variance of a complete row's error over that of this row's
    unplaced: Mask  # the rows that have no coordinates, and name no place either


@dataclass(frozen=True, eq=False)
class Imputer:
    """The joint distribution of a model's columns: numbers, then categories, then the target.

    A gap gets its conditional mean given the row's other features. The target helps to learn the
    distribution and to weigh rows, and never to fill one.
    """

    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]
    joint: Normal
    count: int  # the rows behind it
    weight: float
    gaps: dict[str, int] = field(default_factory=dict)  # how many the fitted rows had, by column
    location: tuple[str, ...] = ()  # the north and east columns, if both are among the numbers
    mean_weight: float = 1.0  # the average of the fitted rows' `Completion.weights`

    @cached_property
    def spans(self) -> list[slice]:
        """The variables of each category."""
        widths = (category.scores.shape[1] for category in self.categories)
        return [slice(*ends) for ends in pairwise(accumulate(widths, initial=len(self.numbers)))]

    @cached_property
    def features(self) -> Normal:
        return self.joint.without_last()

    def variables(self, batch: Batch) -> Floats:
        """The rows as (rows, variables), with NaN for what is not known."""
        values = np.full((batch.size, len(self.joint.mean) - 1), np.nan)
        for index, number in enumerate(self.numbers):
            if number.name in batch.numbers:
                values[:, index] = number.scaled(batch.numbers[number.name])
        for category, span in zip(self.categories, self.spans, strict=True):
            indices = category.indices(batch)
            values[indices >= 0, span] = category.scores[indices[indices >= 0]]
        return values

    def complete(self, batch: Batch) -> Completion | None:
        """None if the batch has no gap to fill."""
        names = [number.name for number in self.numbers]
        names += [category.name for category in self.categories if MISSING not in category.keys]
        masks = ((name, is_missing(batch, name)) for name in names if _holds(batch, name))
        if not (missing := {name: mask for name, mask in masks if mask.any()}):
            return None
        rows = np.flatnonzero(np.any(list(missing.values()), axis=0))
        part, missing = batch.select(self._names).take(rows), {n: missing[n][rows] for n in missing}
        given = self.variables(part)
        slopes, noise = self._regression
        lacking = np.zeros(given.shape, bool)  # a level that is merely rare adds no doubt
        for name, span in self._columns:
            lacking[:, span] = missing.get(name, np.zeros(1, bool))[:, None]
        expected, deviation, doubt = self.features.given(given, lacking * slopes)
        unplaced = self._locate(part, missing, expected, deviation)
        weights = np.maximum(noise / (noise + doubt), MIN_WEIGHT) if noise else np.ones(len(rows))
        return Completion(rows, missing, given, expected, deviation, weights, unplaced)

    def filled(self, batch: Batch, completion: Completion) -> Batch:
        """The batch with a value in each gap among its numbers."""
        numbers = dict(batch.numbers)
        for index, number in enumerate(self.numbers):
            if (missing := completion.missing.get(number.name)) is not None:
                values = numbers[number.name] = numbers[number.name].astype(np.float64)
                guesses = completion.expected[missing, index]
                values[completion.rows[missing]] = number.restored(guesses)
        return replace(batch, numbers=numbers)

    def scattered(self, completion: Completion, indices: list[int], rows: Mask) -> Floats:
        """Likely values of one or two numbers in some rows, as (points, numbers, rows)."""
        centre, deviation = (
            a[rows][:, indices].T for a in (completion.expected, completion.deviation)
        )
        points = centre + (_LINE if len(indices) == 1 else _PLANE)[:, :, None] * deviation
        ends = np.array([(self.numbers[i].low, self.numbers[i].high) for i in indices])
        return np.asarray(points.clip(ends[:, :1], ends[:, 1:]))

    @cached_property
    def coordinates(self) -> list[int]:
        """The indices of `location` among the numbers."""
        return [self._names.index(name) for name in self.location]

    def indicated(self, name: str, completion: Completion) -> Mask:
        """Which of the rows get the effect that a gap in this column had among the fitted rows.

        A row that lacks a column which the fitted rows never lacked is a partial description.
        Its gaps say "not told", where the data's may have said "has none".
        """
        gaps, missing = self.gaps.get(name, 0), completion.missing[name]
        if gaps < MIN_INDICATED:
            return missing & False
        partial = [rows for other, rows in completion.missing.items() if other not in self.gaps]
        return missing & ~np.any(partial, axis=0) if 2 * gaps < self.count else missing

    def mixed(
        self, name: str, codes: Codes, keys: list[str], completion: Completion
    ) -> tuple[Codes, list[str], Sparse | None]:
        """A category's codes and keys, and in place of its gaps the chance of each level."""
        found = [
            pair for pair in zip(self.categories, self.spans, strict=True) if pair[0].name == name
        ]
        if name not in completion.missing or not found or not found[0][0].blended:
            return codes, keys, None
        from scipy.sparse import csr_array

        (category, span), missing = found[0], completion.missing[name]
        position = {key: index for index, key in enumerate(dict.fromkeys([*keys, *category.keys]))}
        others = completion.expected[missing, span]
        chances = np.column_stack([1 - others.sum(axis=1), others])
        rows = np.repeat(completion.rows[missing], len(category.keys))
        columns = np.tile([position[key] for key in category.keys], len(chances))
        mix = csr_array((chances.ravel(), (rows, columns)), shape=(len(codes), len(position)))
        codes = codes.copy()
        codes[completion.rows[missing & ~self.indicated(name, completion)]] = -1
        return codes, list(position), mix

    @cached_property
    def _columns(self) -> list[tuple[str, slice]]:
        numbers = [(n.name, slice(index, index + 1)) for index, n in enumerate(self.numbers)]
        return numbers + [(c.name, s) for c, s in zip(self.categories, self.spans, strict=True)]

    @cached_property
    def _names(self) -> list[str]:
        return [name for name, _span in self._columns]

    @cached_property
    def _regression(self) -> tuple[Floats, float]:
        """The target's slopes on all the features, and the variance that they leave."""
        joint, scale = self.joint, self.features.scale
        if joint.covariance.ndim == 1 or not self.gaps:  # then no fitted row needs a weight
            return np.zeros(len(scale)), 0.0
        last = joint.precision[-1]
        slopes = -last[:-1] / last[-1] * joint.scale[-1] / np.where(scale > 0, scale, np.inf)
        return slopes, float(joint.scale[-1] ** 2 / last[-1])

    def _locate(
        self, part: Batch, missing: dict[str, Mask], expected: Floats, deviation: Floats
    ) -> Mask:
        """Put a row without coordinates at the centre of the smallest place that it names.

        A regression would move a large house towards other large houses, and out of its postcode.
        Returns the rows that name none.
        """
        if not self.location or not all(name in missing for name in self.location):
            return np.zeros(part.size, bool)
        lost = missing[self.location[0]] & missing[self.location[1]]
        smallest = np.full(part.size, np.inf)  # the share of the fitted rows in the row's place
        for category in self.categories:
            if category.centres is not None:
                indices = category.indices(part)
                centres = category.centres[indices]
                rows = lost & (indices >= 0) & np.isfinite(centres).all(axis=1)
                rows &= category.shares[indices] < smallest
                cells = np.flatnonzero(rows)[:, None], self.coordinates
                expected[cells] = centres[rows]
                if category.deviations is not None:
                    deviation[cells] = category.deviations[indices[rows]]
                smallest[rows] = category.shares[indices[rows]]
        return np.asarray(lost & np.isinf(smallest))


def _holds(batch: Batch, name: str) -> bool:
    return name in batch.numbers or name in batch.levels
