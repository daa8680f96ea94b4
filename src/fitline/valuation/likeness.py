"""How unlike two homes are: roughly, the sum of the adjustments from one to the other."""

from collections.abc import Collection, Mapping
from typing import Any
from zlib import crc32

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import levels_of
from fitline.design.coordinates import KM_PER_DEGREE, east_stretch
from fitline.io.batch import Batch
from fitline.io.hashing import uniform
from fitline.model.effects import Attribute, Sweep, is_ordered, quantiles, sweeps
from fitline.model.model import Model
from fitline.valuation.home import level_of
from fitline.valuation.records import roles_of
from fitline.valuation.vocabulary import Word, says

Position = tuple[Floats, ...]  # a number's effect; a level's effect and code; north, east
NEIGHBOURHOOD_LEVELS = 20  # a category with so many is taken for places
NOISE_PER_YEAR = 0.5  # the distance of a year, in the model's standard errors
UNKNOWN_PLACE = 4  # the distance to a sale with no coordinates, in the map's standard deviations
QUARTILES = [10, 30]  # among `quantiles`
HALF_WEIGHT_GROSS = 0.2  # the gross adjustment at which a sale counts half in the reconciliation
ASSUMED_WEIGHT = 0.25  # a match on what was only assumed of a home counts for less


class Likeness:
    """Distances are on the fitted scale, so each attribute counts as much as it moves prices.

    Another place or time adds a distance of its own, for what the model does not know about it.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.sweeps = model, sweeps(model)
        for name in lot_numbers(model):  # lot 26 of another block is no nearer for that
            self.sweeps.pop((name,), None)
        self.spreads = {attribute: sweep.spread for attribute, sweep in self.sweeps.items()}
        self.noise = model.noise.sigma or 0.0
        self.scales = {
            attribute: self._scale(attribute, sweep) for attribute, sweep in self.sweeps.items()
        }
        self.level_scores: dict[Attribute, dict[str, float]] = {
            attribute: {
                level_of(row[attribute[0]]): score
                for row, score in zip(sweep.values, sweep.scores, strict=True)
            }
            for attribute, sweep in self.sweeps.items()
            if len(attribute) == 1 and not is_ordered(model, attribute)
        }

    def positions(self, batch: Batch) -> dict[Attribute, Position]:
        """Where each row stands on each attribute."""
        return {
            attribute: tuple(axis.astype(np.float32) for axis in self._position(attribute, batch))
            for attribute in self.sweeps
        }

    def points(self, positions: dict[Attribute, Position], count: int) -> Floats:
        """The rows as points for a tree, whose city-block distances are roughly `distances`."""
        axes: list[Floats] = []
        for attribute, position in positions.items():
            if attribute not in self.level_scores:
                axes += position
                continue
            # Each level lies at a random place in a square, where points are 2/3 apart on average.
            side = 1.5 * self._other_level(attribute)
            codes = position[1].astype(np.int64)
            axes += [position[0], *(side * uniform(codes, seed) for seed in (0, 1))]
        return np.array(axes or [np.zeros(count)], float).T  # with no features, all are alike

    def distances(
        self,
        sales: dict[Attribute, Position],
        home: dict[Attribute, Position],
        shape: int | tuple[int, ...],
        assumed: Collection[Attribute] = (),
    ) -> Floats:
        """From homes to sales, whose positions broadcast to `shape`."""
        total = np.zeros(shape)
        for attribute, spread in self.spreads.items():
            theirs, ours = sales[attribute], home[attribute]
            apart = np.abs(theirs[0] - ours[0])
            if len(attribute) > 1:
                apart, spread = (
                    np.sqrt(apart**2 + (theirs[1] - ours[1]) ** 2),
                    UNKNOWN_PLACE * spread,
                )
            elif attribute in self.level_scores:
                apart += (theirs[1] != ours[1]) * self._other_level(attribute)
            np.copyto(apart, spread, where=np.isnan(apart))
            total += ASSUMED_WEIGHT * apart if attribute in assumed else apart
        return total

    def _other_level(self, attribute: Attribute) -> float:
        """The distance between two levels, beside the difference in their effects."""
        many = len(self.level_scores[attribute]) >= NEIGHBOURHOOD_LEVELS
        return self.spreads[attribute] + many * self.noise

    def _position(self, attribute: Attribute, batch: Batch) -> Position:
        name = attribute[0]
        if attribute in self.level_scores:
            codes, keys, _labels = levels_of(batch, name)
            known, sweep = self.level_scores[attribute], self.sweeps[attribute]
            usual = float(sweep.scores @ sweep.shares)  # for the rarest levels, and unseen ones
            scores = np.array([known.get(key, usual) for key in keys])
            return scores[codes], np.array([crc32(key.encode()) >> 8 for key in keys], float)[codes]
        scale = self.scales[attribute]
        if len(attribute) > 1:
            offsets = (batch.numbers[n] - (self.model.features[n].mean or 0) for n in attribute)
            return tuple(offset * rate for offset, rate in zip(offsets, scale, strict=True))
        values = batch.numbers[name]
        position = np.interp(values, quantiles(self.model, name), scale)
        feature = self.model.features[name]
        if feature.column.kind == "date":
            position += (values - (feature.high or 0)) * self.noise * NOISE_PER_YEAR
        return (position,)

    def _scale(self, attribute: Attribute, sweep: Sweep) -> Floats:
        """For a number, how far its effect has moved by each quantile; for a map, two rates."""
        if len(attribute) == 1:
            return np.cumsum(np.nan_to_num(np.abs(np.diff(sweep.scores, prepend=np.nan))))
        north, east = (quantiles(self.model, name) for name in attribute)
        stretch = np.array([1, east_stretch(float(np.median(north)))])
        radius = np.hypot(*stretch * [np.ptp(north[QUARTILES]), np.ptp(east[QUARTILES])]) / 2
        rates: Floats = stretch * 2 * (self.spreads[attribute] + self.noise) / (radius or 1)
        return rates


def lot_numbers(model: Model) -> list[str]:
    """Return the part of the address, if any, that numbers a lot within its block."""
    return [column.name for column in roles_of(model).address if says(column.name, Word.LOT)]


def in_degrees(pair: Attribute, home: Mapping[str, Any]) -> Any:
    """Whether these coordinates can be degrees, and not the metres or feet of a map's grid."""
    return (np.abs(home[pair[0]]) <= 90) & (np.abs(home[pair[1]]) <= 360)


def distance(pair: Attribute, home: Mapping[str, Any], other: Mapping[str, Any]) -> Any:
    """Between nearby homes, or arrays of them: in km from degrees, or else in the map's unit."""
    up, across = (home[name] - other[name] for name in pair)
    stretch = east_stretch((home[pair[0]] + other[pair[0]]) / 2)
    kilometres = KM_PER_DEGREE * np.hypot(up, across * stretch)
    return np.where(in_degrees(pair, home), kilometres, np.hypot(up, across))
