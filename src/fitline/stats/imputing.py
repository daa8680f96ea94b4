"""Learning an `Imputer`: from one sample of rows, or from a model's own sums if none had a gap."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.data.dataset import Dataset
from fitline.data.sampling import Reservoir, RowSample
from fitline.design.block import MISSING, POOLED, Block, Coded, is_missing, levels_of
from fitline.design.column_map import rare_levels
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design, time_columns
from fitline.design.imputation import Imputer, NumberVariable, Scale
from fitline.design.normal import Normal
from fitline.io.batch import Batch
from fitline.stats.imputing_categories import EXACT, ByLevel, with_categories
from fitline.stats.imputing_em import by_em, independent, shrinkage
from fitline.stats.overflow import MAX_SQUARES, refuse_squares
from fitline.stats.sufficient import SufficientStats
from fitline.vocabulary import named_coordinates

SAMPLE_ROWS = 100_000  # enough to meet nearly all of a city's postcodes
SAMPLE_CELLS = 4_000_000  # bounds the memory that a wide table's sample takes
WEIGHED_ROWS = 4_000  # enough to tell the average weight of a row to about 1%
MAX_NUMBERS = 1_000  # from here a gap gets its column's mean: a covariance would be too large
STRAY_SHARE = 0.005  # of the rows at each end of a coordinate, whose addresses may be wrong
RANGE_DEVIATIONS = 5  # the usual range of a column, in standard deviations
MIN_PUBLIC = 0.5  # of the rows; if fewer share their levels, those that are alone count too
SCALES: tuple[Scale, ...] = ("", "log", "sqrt")


def with_means(design: Design, stats: SufficientStats) -> Design:
    """The design with each term's mean, for new rows' gaps that its imputer cannot fill."""
    means = stats.mean[:-1]
    if stats.levels and len(means) < len(design.dense_names):  # a SciPy matrix
        means = stats.levels.total / stats.weight
    elif design.imputer:  # where the fit met such gaps, it took them as zero
        indicators = {name for name, key in stats.keys if key == MISSING}
        for term, index in design.dense_terms:
            means[index] *= term.missing_group not in indicators
    return design.filled(means)


def lone_levels(design: Design, counts: dict[str, dict[str, int]]) -> dict[str, set[str]]:
    """By column, the levels that have one row and share no pool: their sums are that row."""
    lone = {}
    for name, levels in counts.items():
        rare, single = rare_levels(design, levels), {key for key in levels if levels[key] == 1}
        lone[name] = single | {POOLED} if len(rare) == 1 and rare <= single else single - rare
    return lone


def imputer_of(design: Design, stats: SufficientStats | None, columns: ColumnStats) -> Imputer:
    """The imputer of rows that had no gaps, from what a model keeps of them."""
    columns = columns.unpooled()
    numbers, terms = _numbers(design, columns)
    mean, variance = np.array([*(_rough(number, columns) for number in numbers), (0, 0)]).T
    if stats and len(stats.origin) == len(design.dense_names) + 1 and len(numbers) < MAX_NUMBERS:
        lone = lone_levels(design, columns.counts)
        stats = stats.select([*terms, -1])
        stats = stats.without_rows({(f"C({name})", key) for name in lone for key in lone[name]})
    else:
        stats = None
    if not stats:
        return Imputer(numbers, (), Normal(mean, variance, 0 * mean), 0)
    # The sums say nothing of a column that is no term itself, and only part of some.
    summed = np.append(np.array(terms) >= 0, True)
    mean = np.where(summed, stats.mean, mean)
    covariance = stats.cross / stats.weight * np.outer(summed, summed) + np.diag(variance * ~summed)
    imputer = Imputer(
        numbers,
        (),
        Normal(mean, covariance, 0 * mean),
        stats.count,
        location=_location(numbers, ()),
    )
    if levels := stats.levels:
        sums = levels.moved(stats.offset).dense * summed
        with np.errstate(all="ignore"):  # a term of slopes may total 0
            means = mean + sums / levels.total[:, None]
        counts = [columns.counts.get(group[2:-1], {}).get(key, 0) for group, key in stats.keys]
        rows = np.outer(counts, summed)
        # The sums show no level's own deviation, unless a category's means explain everything.
        groups = np.array([group for group, _key in stats.keys])
        squares = np.nan_to_num(sums * (means - mean)) / stats.weight
        deviations = means * np.nan
        for own in (groups == group for group in set(groups)):
            is_exact = squares[own].sum(axis=0) > (1 - EXACT) * covariance.diagonal()
            deviations[own] = np.where(is_exact, 0, np.nan)
        by_level = ByLevel(stats.keys, levels.pairs, means, rows, deviations)
        imputer, places = with_categories(imputer, design, columns, by_level, blend=True)
        scores = np.zeros((len(means), sum(c.scores.shape[1] for c in imputer.categories)))
        for category, own in zip(imputer.categories, places, strict=True):
            span = imputer.spans[category.name]
            scores[own, span.start - len(numbers) : span.stop - len(numbers)] = category.centred
        mixed, among = scores.T @ sums, scores.T @ (levels.pairs @ scores)
        whole = np.block([[covariance * stats.weight, mixed.T], [mixed, among]]) / stats.weight
        order = np.r_[: len(numbers), len(mean) : len(whole), len(numbers)]  # the target last
        mean = np.concatenate([mean, *(c.centre for c in imputer.categories)])[order]
        covariance = whole[np.ix_(order, order)]
    joint = Normal(mean, covariance, shrinkage(np.full(len(mean), stats.count)))
    return replace(imputer, joint=_apart_from_time(joint, numbers, design))


def with_imputer(
    rows: Dataset,
    *,
    blend: bool = True,
    location: tuple[str, ...] = (),
    old: Imputer | None = None,
) -> Dataset:
    """The rows under a design that fills their gaps. It takes one pass, to draw a sample.

    Without `blend`, a category's gaps stay a level of their own, so that each row has one level.
    `location` gives the north and east columns, if their names do not tell.
    `old` is the imputer of the rows that an update adds these to. It is kept if they are more.
    """
    rows = rows.with_gaps()
    design = rows.design
    size = min(SAMPLE_ROWS, SAMPLE_CELLS // (len(design.columns) + 1) + 1)
    bare = replace(rows, design=replace(design, terms=(), fills=(), imputer=None))
    if not (sample := RowSample.of(bare.reduce(partial(_drawn, size)))):
        return rows
    batch = sample.batch
    for name, values in batch.numbers.items():
        if (np.isfinite(values) & (abs(values) > MAX_SQUARES**0.5)).any():
            refuse_squares(name)
    # The fit itself refuses what is infinite, and names the row.
    usable = {name: np.where(np.isinf(v), np.nan, v) for name, v in batch.numbers.items()}
    batch = replace(batch, numbers=usable)
    weights = usable[design.weights.name] if design.weights else np.ones(batch.size)
    if (
        old
        and old.count >= sample.total
        and len(old.numbers) == len(design.measured - design.clocks)
    ):
        imputer = old
    else:
        imputer = _learnt(design, batch, weights, blend, location)
    found = {column.name: int(is_missing(batch, column.name).sum()) for column in design.columns}
    gaps = Counter({name: count * sample.total // batch.size for name, count in found.items()})
    before = old.count if old else 0
    gaps += Counter(old.gaps if old else {})
    imputer = replace(imputer, count=before + sample.total, gaps=dict(gaps))
    some, lost = slice(None, None, batch.size // WEIGHED_ROWS + 1), 0.0
    if completion := imputer.complete(batch.take(some)):
        lost = weights[some][completion.rows] @ (1 - completion.weights) / weights[some].sum()
    lost = lost * sample.total + (before * (1 - old.mean_weight) if old else 0)
    imputer = replace(imputer, mean_weight=float(1 - lost / imputer.count))
    return replace(rows, design=replace(design, imputer=imputer, fills=()))


def _drawn(size: int, block: Block) -> Reservoir[Any]:
    """Samples a block where it lies, so that a cluster's rows can be sampled too."""
    return Reservoir.of(block.source, block.indices, size, 0)


def _learnt(
    design: Design, batch: Batch, weights: Floats, blend: bool, location: tuple[str, ...]
) -> Imputer:
    """The imputer of a sample of rows."""
    columns = ColumnStats.of(design, batch)
    numbers, y = _numbers(design, columns)[0], design.target_term.evaluate(batch.numbers)
    location = _location(numbers, location)
    numbers = tuple(_fenced(n, batch) if n.name in location else n for n in numbers)
    values = np.column_stack([*(n.scaled(batch.numbers[n.name]) for n in numbers), y])
    imputer = Imputer(numbers, (), independent(values, weights), 0, location=location)
    if len(numbers) >= MAX_NUMBERS:
        return imputer
    levels = {name: levels_of(batch, name) for name in columns.counts}
    groups = tuple(Coded(f"C({name})", own.keys, own.codes) for name, own in levels.items())
    if groups:
        block = Block(values, y, None, range(batch.size), groups)
        dummies, away = block.sparse.T, np.nan_to_num(values - imputer.joint.mean)
        counts = dummies @ np.isfinite(values).astype(float)
        with np.errstate(all="ignore"):
            means = dummies @ (away * weights[:, None])
            means /= dummies @ (np.isfinite(values) * weights[:, None])
            squares = dummies @ away**2 - (dummies @ away) ** 2 / counts
            deviations = np.sqrt(squares.clip(0) / (counts - 1))
        pairs = dummies.multiply(weights).tocsr() @ block.sparse
        by_level = ByLevel(block.keys, pairs, means + imputer.joint.mean, counts, deviations)
        imputer = with_categories(imputer, design, columns, by_level, blend)[0]
    # A row that is alone in its level stays out of the file, unless such rows are the crowd.
    public = np.ones(batch.size, bool)
    for name, lone in lone_levels(design, columns.counts).items():
        public &= np.array([key not in lone for key in levels[name].keys])[levels[name].codes]
    kept = np.flatnonzero(public | (public.mean() < MIN_PUBLIC))
    width = len(numbers) + sum(category.scores.shape[1] for category in imputer.categories)
    kept = kept[:: len(kept) * width // SAMPLE_CELLS + 1]
    values = np.column_stack([imputer.variables(imputer.settled(batch.take(kept))), y[kept]])
    joint = by_em(values, weights[kept] / weights[kept].sum())
    return replace(imputer, joint=_apart_from_time(joint, numbers, design))


def _fenced(coordinate: NumberVariable, batch: Batch) -> NumberVariable:
    """The coordinate with a range that one address, looked up wrongly, does not stretch."""
    values = batch.numbers[coordinate.name]
    if np.isnan(values).all():
        return coordinate
    low, high = np.nanquantile(values, [STRAY_SHARE, 1 - STRAY_SHARE])
    low, high = coordinate.scaled(np.array([2 * low - high, 2 * high - low])).tolist()
    return replace(coordinate, low=low, high=high)


def _apart_from_time(joint: Normal, numbers: tuple[NumberVariable, ...], design: Design) -> Normal:
    """The distribution in which no other column moves a date that orders a series."""
    timed, tied = time_columns(design.terms), np.ones(len(joint.mean), bool)
    tied[: len(numbers)] = [number.name not in timed for number in numbers]
    kept = np.outer(tied, tied) | np.eye(len(tied), dtype=bool)
    return replace(joint, covariance=joint.covariance * kept)


def _numbers(design: Design, columns: ColumnStats) -> tuple[tuple[NumberVariable, ...], list[int]]:
    """Each numeric column, and the dense term that is the column, its log or its root, or -1."""
    found: dict[str, tuple[Scale, int]] = {}
    for term, index in design.dense_terms:
        for scale in SCALES:
            name = term.columns[0]
            if term.names[0] == (f"{scale}({name})" if scale else name):
                found.setdefault(name, (scale, index.start))
    numbers, terms, used = [], [], design.measured - design.clocks
    for name in (column.name for column in design.columns if column.name in used):
        (scale, at), ends = found.get(name, ("", -1)), np.zeros(2)
        if extent := columns.extents.get(name):
            ends = NumberVariable(name, scale).scaled(np.array([extent.low, extent.high]))
        numbers.append(NumberVariable(name, scale, *np.where(np.isfinite(ends), ends, 0).tolist()))
        terms.append(at)
    return tuple(numbers), terms


def _rough(number: NumberVariable, columns: ColumnStats) -> tuple[float, float]:
    """A column's mean and variance, from its quantiles or else from its range."""
    if not (extent := columns.extents.get(number.name)):
        return 0.0, 0.0
    mean = float(number.scaled(np.array(extent.mean)))
    if columns.sketch and (quantiles := columns.sketch.quantiles.get(number.name)):
        return mean, float(number.scaled(np.array(quantiles)).var())
    return mean, ((number.high - number.low) / RANGE_DEVIATIONS) ** 2


def _location(numbers: tuple[NumberVariable, ...], given: tuple[str, ...]) -> tuple[str, ...]:
    """The north and east columns: those given, or else those that are named so."""
    plain = [number.name for number in numbers if not number.scale]
    return given if given and set(given) <= set(plain) else named_coordinates(plain)
