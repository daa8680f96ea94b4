"""How the rows of a media model are read: blank spend is none, and regions differ in size."""

from dataclasses import dataclass, field, replace

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.design.design import Design, Preparation
from fitline.io.batch import Batch
from fitline.media.history import region_indices


@dataclass(frozen=True, eq=False)
class MarketScale(Preparation):
    """A media model's channels and regions, by which its rows are prepared.

    Terms are worked out for a region of average size, then multiplied by the row's own size. So
    all regions share one season and one response curve, though one is fifty times another.
    """

    tag = "market"

    channels: tuple[str, ...] = ()
    region: str | None = None
    sizes: dict[str, float] = field(default_factory=dict)  # by level key, in the histories' order
    extensive: tuple[str, ...] = ()  # controls that grow with a region, as spend does
    noise: tuple[float, ...] = ()  # each region's typical error, over that of all together

    def regions(self, batch: Batch) -> Integers:
        """The index of each row's region; -1 for one that is not known."""
        levels = batch.levels[self.region] if self.region else None
        return region_indices(levels, self.sizes, batch.size)

    def row_sizes(self, batch: Batch) -> Floats:
        """A region that is not known counts as one of average size."""
        return np.array([*self.sizes.values(), 1.0])[self.regions(batch)]

    def multipliers(self, batch: Batch) -> Floats | None:
        return self.row_sizes(batch) if self.region else None

    def row_noise(self, batch: Batch) -> Floats:
        """Each row's region's typical error; 1 where that is not known."""
        if not self.noise:
            return np.ones(batch.size)
        return np.array([*self.noise, 1.0])[self.regions(batch)]

    def prepared(self, batch: Batch) -> Batch:
        """The rows as if each were from a region of average size."""
        numbers, sizes = dict(batch.numbers), self.row_sizes(batch)
        for name in numbers.keys() & self.channels:
            numbers[name] = np.where(np.isnan(numbers[name]), 0, numbers[name] / sizes)
        for name in numbers.keys() & self.extensive:
            numbers[name] = numbers[name] / sizes
        return replace(batch, numbers=numbers)


def market_of(design: Design) -> MarketScale:
    """The design's own, or else one that changes nothing: it has no channels and no regions."""
    return design.preparation if isinstance(design.preparation, MarketScale) else MarketScale()
