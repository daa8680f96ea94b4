"""Filling a row's missing values from its other columns. `stats/imputing.py` learns how.

First, a value that another column settles is looked up, as a postcode gives its street. Then each
gap that is left gets its regression on what the row has, and coordinates the centre of its place.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.design.block import MISSING, Coded, is_missing, levels_of
from fitline.design.normal import Normal
from fitline.io.batch import Batch, Levels

Scale = Literal["", "log", "sqrt"]
MIN_INDICATED = 5  # with fewer gaps, an indicator's effect would be those few rows' noise
MIN_WEIGHT = 1e-6  # a row still counts for something where complete rows have no error at all
# Points that stand for a standard normal distribution: on a line, and in a plane, where eight
# directions lie on each of three rings that hold a third of it.
_LINE = np.array([[-1.0], [1.0]])
_ANGLES = np.pi / 4 * (np.arange(8) + np.arange(3)[:, None] / 3)
_PLANE = np.array([[0.61], [1.19], [2.05]]) * [np.cos(_ANGLES), np.sin(_ANGLES)]
_PLANE = _PLANE.reshape(2, -1).T


@dataclass(frozen=True)
class NumberVariable:
    """A numeric column, on the scale on which the model uses it."""

    name: str
    scale: Scale = ""
    low: float = -np.inf  # the range of the fitted rows, on that scale
    high: float = np.inf

    def scaled(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            scaled = getattr(np, self.scale)(values) if self.scale else values
        return np.clip(scaled, self.low, self.high)

    def restored(self, values: Floats) -> Floats:
        values = values.clip(self.low, self.high)
        return np.exp(values) if self.scale == "log" else values**2 if self.scale else values


@dataclass(frozen=True, eq=False)
class CategoryVariables:
    """A category as variables: a dummy for each level but the first, or each level's means.

    A regression on the levels' means of the numbers equals one on their dummies (Mundlak), and
    needs no more variables however many levels there are.
    """

    name: str
    keys: list[str]
    shares: Floats  # of the rows
    means: Floats | None = None  # (levels, variables), NaN where too few rows tell
    blended: bool = False  # whether a gap counts as a mix of the levels
    centres: Floats | None = None  # (levels, 2): the mean coordinates, if a level is a place
    deviations: Floats | None = None  # (levels, 2): their standard deviations, where known
    # For each category that this one settles: by level here, the level there, or -1 for none.
    settles: dict[str, Integers] = field(default_factory=dict)
    # For each number that it settles, as an estate does its distance to town: by level, or NaN.
    fixes: dict[str, Floats] = field(default_factory=dict)

    @cached_property
    def scores(self) -> Floats:
        """The variables' values at each level."""
        return np.eye(len(self.keys))[:, 1:] if self.means is None else self.means

    @cached_property
    def centre(self) -> Floats:
        """The variables' means."""
        known = self.shares @ np.isfinite(self.scores)
        return np.asarray(self.shares @ np.nan_to_num(self.scores) / np.where(known, known, 1))

    @cached_property
    def centred(self) -> Floats:
        """The scores less their means, with 0 for those that are not known."""
        return np.asarray(np.nan_to_num(self.scores - self.centre))

    @cached_property
    def regression(self) -> Floats:
        """The slopes of each level's dummy on the variables, as (variables, levels)."""
        root = np.sqrt(self.shares)
        size = np.sqrt(self.shares @ self.centred**2).clip(np.finfo(float).eps)
        inverse = np.linalg.pinv(self.centred / size * root[:, None], rcond=1e-6)
        return np.asarray(inverse * root / size[:, None])

    def indices(self, batch: Batch) -> Integers:
        """Each row's level among `keys`; -1 for a gap, or for a level that is rare or new."""
        if not _holds(batch, self.name):
            return np.full(batch.size, -1)
        codes, keys, _labels = levels_of(batch, self.name)
        return np.array([self._index.get(key, -1) for key in keys], np.int64)[codes]

    def put(self, batch: Batch, indices: Integers) -> Batch:
        """The batch with these levels in this column's gaps. An index of -1 leaves the gap."""
        rows = is_missing(batch, self.name) & (indices >= 0)
        if self.name in batch.numbers:  # a code
            values = batch.numbers[self.name].copy()
            values[rows] = [float(self.keys[index]) for index in indices[rows]]
            return replace(batch, numbers=batch.numbers | {self.name: values})
        old = batch.levels[self.name]
        keys, places = self.joined(old.keys)
        codes = np.where(rows, places[indices], old.codes).astype(np.int32)
        levels = Levels(codes, keys, old.labels + keys[len(old.keys) :])
        return replace(batch, levels=batch.levels | {self.name: levels})

    def joined(self, keys: list[str]) -> tuple[list[str], Integers]:
        """Returns these keys followed by the category's others, and where its own are in that."""
        places = {key: index for index, key in enumerate(dict.fromkeys(keys + self.keys))}
        return list(places), np.array([places[key] for key in self.keys])

    @cached_property
    def _index(self) -> dict[str, int]:
        return {key: index for index, key in enumerate(self.keys)}


@dataclass(frozen=True, eq=False)
class Completion:
    """The rows of a batch that have gaps, and what stands in for them."""

    imputer: "Imputer"
    batch: Batch  # all its rows, with settled levels and with a value in each gap among numbers
    rows: Integers
    # The rest are over `rows`.
    missing: dict[str, Mask]  # the gaps that no column settles, by column that had any gap
    indicated: dict[str, Mask]  # those that get the effect which a gap had among the fitted rows
    given: Floats  # (rows, variables), NaN where unknown
    expected: Floats
    deviation: Floats  # the standard deviation of each value
    weights: Floats  # the variance of a complete row's error over that of this row's
    unplaced: Mask  # the rows that have no coordinates, and name no place either

    def chances(self, name: str, rows: Any) -> Floats:
        """Each level's chance in these of the rows. As a regression's, it may be below zero."""
        category, scores = self.imputer.named[name], self.expected[rows, self.imputer.spans[name]]
        return np.asarray(category.shares + (scores - category.centre) @ category.regression)

    def mixed(self, name: str, group: Coded) -> Coded:
        """A category's sparse columns, with each level's chance in its gaps if it is blended."""
        category, missing = self.imputer.named.get(name), self.missing.get(name, np.False_)
        if not (category and category.blended and missing.any()):
            return group
        from scipy.sparse import csr_array

        codes, rows = group.codes.copy(), self.rows[missing]
        codes[self.rows[missing & ~self.indicated.get(name, np.False_)]] = -1
        keys, places = category.joined(group.keys)
        cells = np.repeat(rows, len(places)), np.tile(places, len(rows))
        mix = csr_array((self.chances(name, missing).ravel(), cells), shape=(len(codes), len(keys)))
        return Coded(group.name, keys, codes, mix=mix)

    def scattered(self, indices: list[int], rows: Mask) -> Floats:
        """Likely values of one or two numbers in some rows, as (points, numbers, rows)."""
        cells, numbers = (np.flatnonzero(rows)[:, None], indices), self.imputer.numbers
        points = (_LINE if len(indices) == 1 else _PLANE)[:, None] * self.deviation[cells]
        ends = np.array([(numbers[i].low, numbers[i].high) for i in indices]).T
        return np.asarray((points + self.expected[cells]).clip(*ends).mT)


@dataclass(frozen=True, eq=False)
class Imputer:
    """The joint distribution of a model's columns: numbers, then categories, then the target.

    A gap gets its conditional mean given the row's other features. The target helps to learn the
    distribution and to weigh rows, and never to fill one.
    """

    numbers: tuple[NumberVariable, ...]
    categories: tuple[CategoryVariables, ...]
    joint: Normal
    count: int  # the fitted rows
    gaps: dict[str, int] = field(default_factory=dict)  # about how many they had, by column
    location: tuple[str, ...] = ()  # the north and east columns, if both are among the numbers
    mean_weight: float = 1.0  # the average of the fitted rows' `Completion.weights`

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The variables of each category, by its name."""
        widths = (category.scores.shape[1] for category in self.categories)
        ends = pairwise(accumulate(widths, initial=len(self.numbers)))
        return {c.name: slice(*pair) for c, pair in zip(self.categories, ends, strict=True)}

    @cached_property
    def named(self) -> dict[str, CategoryVariables]:
        return {category.name: category for category in self.categories}

    @cached_property
    def features(self) -> Normal:
        return self.joint.without_last()

    @cached_property
    def coordinates(self) -> list[int]:
        """The indices of `location` among the numbers."""
        return [[number.name for number in self.numbers].index(name) for name in self.location]

    def variables(self, batch: Batch) -> Floats:
        """The rows as (rows, variables), with NaN for what is not known."""
        unknown = np.full(batch.size, np.nan)
        columns = [n.scaled(batch.numbers.get(n.name, unknown)) for n in self.numbers]
        for category in self.categories:
            indices = category.indices(batch)
            columns.append(np.where(indices[:, None] < 0, np.nan, category.scores[indices]))
        return np.column_stack([np.empty((batch.size, 0)), *columns])

    def settled(self, batch: Batch) -> Batch:
        """The batch with each missing value that another of the row's columns settles.

        The finest category speaks first, so a postcode's street goes on to settle a district.
        """
        for category in self._finest_first:
            for name, table in category.settles.items():
                if _holds(batch, name) and is_missing(batch, name).any():
                    found = np.append(table, -1)[category.indices(batch)]
                    batch = self.named[name].put(batch, found)
            for name in category.fixes.keys() & batch.numbers.keys():
                if (gaps := is_missing(batch, name)).any():
                    fixed = np.append(category.fixes[name], np.nan)[category.indices(batch)]
                    values = np.where(gaps, fixed, batch.numbers[name])
                    batch = replace(batch, numbers=batch.numbers | {name: values})
        return batch

    def complete(self, batch: Batch) -> Completion | None:
        """Fills the batch's gaps. None if it has none."""
        names = [number.name for number in self.numbers]
        names += [category.name for category in self.categories if MISSING not in category.keys]
        masks = ((name, is_missing(batch, name)) for name in names if _holds(batch, name))
        if not (lacked := {name: mask for name, mask in masks if mask.any()}):
            return None
        rows = np.flatnonzero(np.any(list(lacked.values()), axis=0))
        batch = self.settled(batch)
        part = batch.select([*names, *self.named]).take(rows)
        missing, given = {name: is_missing(part, name) for name in lacked}, self.variables(part)
        slopes, noise = self._regression
        slopes = np.tile(slopes, (len(rows), 1))
        for name, span in self.spans.items():  # a level that is merely rare adds no doubt
            slopes[:, span] *= missing.get(name, np.zeros(1))[:, None]
        expected, deviation, doubt = self.features.given(given, slopes)
        unplaced = self._locate(part, given, expected, deviation)
        numbers = dict(batch.numbers)
        for number, guesses in zip(self.numbers, expected.T, strict=False):
            if (gaps := missing.get(number.name)) is not None:
                values = numbers[number.name] = numbers[number.name].astype(np.float64)
                values[rows[gaps]] = number.restored(guesses[gaps])
        # A row that lacks a column which the fitted rows never lacked is a partial description.
        # Its gaps say "not told", where the data's may have said "has none".
        partial = np.any([lacked[name][rows] for name in lacked.keys() - self.gaps.keys()], axis=0)
        indicated = {
            name: missing[name] & (~partial | (2 * count >= self.count))
            for name, count in self.gaps.items()
            if name in missing and count >= MIN_INDICATED
        }
        weights = np.maximum(noise / (noise + doubt), MIN_WEIGHT) if noise else np.ones(len(rows))
        batch = replace(batch, numbers=numbers)
        return Completion(
            self, batch, rows, missing, indicated, given, expected, deviation, weights, unplaced
        )

    @cached_property
    def _finest_first(self) -> list[CategoryVariables]:
        return sorted(self.categories, key=lambda category: -len(category.keys))

    @cached_property
    def _regression(self) -> tuple[Floats, float]:
        """The target's slopes on all the features, and the variance that they leave."""
        joint = self.joint
        if joint.covariance.ndim == 1 or not self.gaps or np.isinf(joint.scale[-1]):
            return np.zeros(len(joint.mean) - 1), 0.0  # no fitted row needs a weight
        last, scale = joint.precision[-1], joint.scale
        return -last[:-1] / last[-1] * scale[-1] / scale[:-1], float(scale[-1] ** 2 / last[-1])

    def _locate(self, part: Batch, given: Floats, expected: Floats, deviation: Floats) -> Mask:
        """Puts a row without coordinates at the centre of the finest place that it names.

        A regression would move a large house towards other large houses, and out of its postcode.
        Returns the rows that name none.
        """
        lost = np.isnan(given[:, self.coordinates]).all(axis=1) & bool(self.location)
        for category in self._finest_first:
            if category.centres is not None and lost.any():
                indices = category.indices(part)
                rows = lost & (indices >= 0) & np.isfinite(category.centres[indices]).all(axis=1)
                cells = np.flatnonzero(rows)[:, None], self.coordinates
                expected[cells] = category.centres[indices[rows]]
                if category.deviations is not None:
                    deviation[cells] = category.deviations[indices[rows]]
                lost &= ~rows
        return np.asarray(lost)


def _holds(batch: Batch, name: str) -> bool:
    return name in batch.numbers or name in batch.levels
