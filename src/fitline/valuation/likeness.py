"""How unlike two homes are: roughly, the sum of the adjustments from one to the other."""

import numpy as np

from fitline.arrays import Floats
from fitline.design.encoding import levels_of
from fitline.design.sketch import SHARES
from fitline.io.batch import Batch
from fitline.model.effects import Attribute, Row, Sweep, batch_of, is_ordered, quantiles, sweeps
from fitline.model.model import Model

Position = tuple[Floats, ...]  # a number's effect and rank; a level's effect and code; north, east
KM_PER_DEGREE = 111.2
NEIGHBOURHOOD_LEVELS = 20


class Likeness:
    """Distances are on the fitted scale, so each attribute counts as much as it moves prices.

    Another place or time adds a distance of its own, for what the model does not know about it.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.sweeps = model, sweeps(model)
        self.spreads = {attribute: sweep.spread for attribute, sweep in self.sweeps.items()}
        self.noise = model.spread.sigma or 0.0
        self.scales = {
            attribute: self._scale(attribute, sweep) for attribute, sweep in self.sweeps.items()
        }
        self.level_scores = {
            attribute: self._level_scores(attribute[0], sweep)
            for attribute, sweep in self.sweeps.items()
            if len(attribute) == 1 and not is_ordered(model, attribute)
        }

    def positions(self, batch: Batch) -> dict[Attribute, Position]:
        """Where each row stands on each attribute."""
        return {attribute: self._position(attribute, batch) for attribute in self.sweeps}

    def distances(
        self,
        sales: dict[Attribute, Position],
        home: dict[Attribute, Position],
        known: dict[Attribute, float],
        size: int,
    ) -> Floats:
        """From one home to each of `size` sales, on the attributes that are `known`.

        Each has an extra weight beside it, for its level or its rank.
        """
        total = np.zeros(size)
        for attribute, extra in known.items():
            theirs, ours, spread = sales[attribute], home[attribute], self.spreads[attribute]
            apart = np.abs(theirs[0] - ours[0])
            if len(attribute) > 1:
                apart, spread = np.sqrt(apart**2 + (theirs[1] - ours[1]) ** 2), 4 * spread
            elif attribute in self.level_scores:
                many = len(self.level_scores[attribute]) >= NEIGHBOURHOOD_LEVELS
                apart += (theirs[1] != ours[1]) * (spread + many * self.noise + 2 * extra)
            elif extra:
                apart += 3 * extra * np.abs(theirs[1] - ours[1])
            np.copyto(apart, spread, where=np.isnan(apart))
            total += apart
        return total

    def _position(self, attribute: Attribute, batch: Batch) -> Position:
        name = attribute[0]
        if attribute in self.level_scores:
            codes, keys, _labels = levels_of(batch, name)
            known, sweep = self.level_scores[attribute], self.sweeps[attribute]
            usual = float(sweep.scores @ sweep.shares)  # for the rarest levels, and unseen ones
            scores = np.array([known.get(key, usual) for key in keys])
            return scores[codes], np.array([hash(key) for key in keys], float)[codes]
        scale = self.scales[attribute]
        if len(attribute) > 1:
            return tuple(batch.numbers[n] * s for n, s in zip(attribute, scale, strict=True))
        values = batch.numbers[name]
        position, rank = (
            np.interp(values, quantiles(self.model, name), y) for y in (scale, SHARES)
        )
        is_date = self.model.features[name].column.kind == "date"
        return position + values * self.noise / 2 if is_date else position, rank

    def _scale(self, attribute: Attribute, sweep: Sweep) -> Floats:
        """For a number, how far its effect has moved by each quantile; for a map, two rates."""
        if len(attribute) == 1:
            return np.cumsum(np.nan_to_num(np.abs(np.diff(sweep.scores, prepend=np.nan))))
        north, east = (quantiles(self.model, name) for name in attribute)
        stretch = np.array([1, east_stretch(float(np.median(north)))])
        radius = np.hypot(*stretch * [north[30] - north[10], east[30] - east[10]]) / 2
        rates: Floats = stretch * 2 * (self.spreads[attribute] + self.noise) / (radius or 1)
        return rates

    def _level_scores(self, name: str, sweep: Sweep) -> dict[str, float]:
        batch = batch_of(self.model, sweep.values, [name])
        codes, keys, _labels = levels_of(batch, name)
        return {keys[code]: score for code, score in zip(codes, sweep.scores, strict=True)}


def east_stretch(north: float) -> float:
    """A degree of longitude in degrees of latitude; 1 for a grid in metres."""
    return float(np.cos(np.radians(north))) if abs(north) < 85 else 1.0


def kilometres(pair: Attribute, one: Row, other: Row) -> float | None:
    """Between two nearby homes, if the coordinates of both are given in degrees."""
    first, second = ([float(home[name]) for name in pair] for home in (one, other))
    if not all(abs(north) <= 90 and abs(east) <= 360 for north, east in (first, second)):
        return None
    east = (first[1] - second[1]) * east_stretch((first[0] + second[0]) / 2)
    return KM_PER_DEGREE * float(np.hypot(first[0] - second[0], east))
