"""What one pass over rows with gaps gathers for an imputer."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.data.devices import to_host
from fitline.data.threads import add
from fitline.design.block import MISSING, Block, Coded, Key, is_missing
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design
from fitline.design.imputation import Category
from fitline.design.sketch import SHARES, Sketch
from fitline.io.batch import Batch, Levels
from fitline.io.hashing import Hashes, row_hashes
from fitline.stats.sufficient import SufficientStats
from fitline.stats.variables import MAX_VARIABLES, GapRows

SAMPLE_ROWS, SAMPLE_CELLS, MIN_SAMPLE_ROWS = 20_000, 2_000_000, 1_000
MIN_PLACE_ROWS = 5  # a place with fewer counts as being of the usual size


@dataclass(frozen=True, eq=False)
class PlaceSums:
    """By category and level: the count, the two sums and the two sums of squares of coordinates."""

    sums: dict[Key, Floats]

    @classmethod
    def of(cls, batch: Batch, location: tuple[str, ...]) -> "PlaceSums":
        if not location:
            return cls({})
        points = np.array([batch.numbers[name] for name in location])
        known = np.isfinite(points).all(axis=0)
        powers = np.vstack([known, points, points**2])[:, known]
        sums: dict[Key, Floats] = {}
        for name, (codes, keys, _labels) in batch.levels.items():
            table = [np.bincount(codes[known] + 1, row, len(keys) + 1)[1:] for row in powers]
            sums |= dict(zip(((name, key) for key in keys), np.transpose(table), strict=True))
        return cls(sums)

    def __add__(self, other: "PlaceSums") -> "PlaceSums":
        both = self.sums.keys() & other.sums.keys()
        return PlaceSums(self.sums | other.sums | {k: self.sums[k] + other.sums[k] for k in both})

    def sized(self, category: Category) -> Category:
        """With the extent of each place: a city's postcode is far smaller than a rural one."""
        if category.centres is None:
            return category
        table = np.array([self.sums.get((category.name, k), np.zeros(5)) for k in category.keys])
        if not (large := table[:, 0] >= MIN_PLACE_ROWS).any():
            return category
        count, sums, squares = np.split(table[large], [1, 3], axis=1)
        own = np.sqrt((squares - sums**2 / count).clip(0) / (count - 1))
        deviations = np.tile(np.median(own, axis=0), (len(table), 1))
        deviations[large] = own
        return replace(category, deviations=deviations)


@dataclass(frozen=True, eq=False)
class _Sample:
    """Distinct rows, picked by their content so that the order of the source does not matter."""

    rows: GapRows
    hashes: Hashes
    size: int
    truncated: bool = False

    def __add__(self, other: "_Sample") -> "_Sample":
        hashes, truncated = np.append(self.hashes, other.hashes), self.truncated or other.truncated
        return _Sample(self.rows + other.rows, hashes, self.size, truncated).trimmed()

    def trimmed(self) -> "_Sample":
        hashes, first, kinds = np.unique(self.hashes, return_index=True, return_inverse=True)
        kept = slice(self.size)
        weights, counts = (
            np.bincount(kinds, n)[kept].astype(float) for n in (self.rows.weights, self.rows.counts)
        )
        rows = GapRows(self.rows.batch.take(first[kept]), self.rows.y[first[kept]], weights, counts)
        return _Sample(rows, hashes[kept], self.size, self.truncated or len(hashes) > self.size)


class Evidence(NamedTuple):
    """What one pass learns: all about the complete rows, and a sample of the others."""

    rows: int
    weight: float
    incomplete: float  # the weight of the rows that the sample is drawn from
    complete: SufficientStats | None
    sample: _Sample | None
    columns: ColumnStats  # the counts of levels, and the quantiles of the coordinates
    places: PlaceSums
    gaps: dict[str, int]

    @classmethod
    def of(cls, design: Design, location: tuple[str, ...], block: Block) -> "Evidence":
        rows = rows_of(design, block)
        batch, names = rows.batch, [*rows.batch.numbers, *rows.batch.levels]
        x = to_host(block.x)
        lacking = np.isnan(np.dot(x, np.ones(x.shape[1]))) | (len(batch.numbers) >= MAX_VARIABLES)
        for name in batch.levels:
            lacking |= is_missing(batch, name)
        complete, sample, gaps = None, None, {}
        if not lacking.all():
            levels = tuple(group for group in block.groups if group.name.startswith("C("))
            whole = replace(block, groups=levels)
            complete = SufficientStats.of(whole.take(~lacking) if lacking.any() else whole)
        if lacking.any():
            some = rows.take(np.flatnonzero(lacking))
            gaps = {name: n for name in names if (n := int(is_missing(some.batch, name).sum()))}
            target = Batch(0, len(some.y), {"": some.y})
            hashes = row_hashes(some.batch, names) ^ row_hashes(target, [""])
            size = min(max(SAMPLE_CELLS // len(names), MIN_SAMPLE_ROWS), SAMPLE_ROWS)
            sample = _Sample(some, hashes, size).trimmed()
        counts = {name: _counts(levels) for name, levels in batch.levels.items()}
        labels: dict[str, dict[str, str]] = {name: {} for name in counts}
        columns = ColumnStats({}, counts, labels, _sketch(batch, location))
        weights = float(rows.weights.sum()), float(rows.weights @ lacking)
        places = PlaceSums.of(batch, location)
        return cls(len(block), *weights, complete, sample, columns, places, gaps)

    def __add__(self, other: "Evidence") -> "Evidence":  # type: ignore[override]
        gaps = dict(Counter(self.gaps) + Counter(other.gaps))
        return Evidence(*add(tuple(self)[:-1], tuple(other)[:-1]), gaps)  # type: ignore[call-arg]


def _sketch(batch: Batch, names: tuple[str, ...]) -> Sketch:
    known = {name: batch.numbers[name][~is_missing(batch, name)] for name in names}
    quantiles = {n: tuple(np.quantile(v, SHARES).tolist()) for n, v in known.items() if len(v)}
    return Sketch(batch.size, quantiles, b"")


def _counts(levels: Levels) -> dict[str, int]:
    counts = np.bincount(levels.codes + 1, minlength=len(levels.keys) + 1).tolist()
    return {key: n for key, n in zip([MISSING, *levels.keys], counts, strict=True) if n}


def rows_of(design: Design, block: Block) -> GapRows:
    """A block of one term a column, as those columns again. Numbers stay on the terms' scales."""
    x, coded = to_host(block.x), {g.name: g for g in block.groups if isinstance(g, Coded)}
    batch = Batch(0, len(block), {t.columns[0]: x[:, at.start] for t, at in design.dense_terms})
    for term in design.terms:
        if term.categories:
            group = coded[term.groups[0]]
            keys = [key for key in group.keys if key != MISSING]  # which comes last
            codes = np.where(group.codes < len(keys), group.codes, -1).astype(np.int32)
            batch.levels[term.categories[0]] = Levels(codes, keys, keys)
    ones = np.ones(len(block))
    return GapRows(batch, to_host(block.y), ones if block.weights is None else block.weights, ones)
