"""Learning an `Imputer`: from one sample of rows, or from a model's own sums if none had a gap."""

from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Sparse
from fitline.data.dataset import Dataset
from fitline.data.sampling import Reservoir, RowSample
from fitline.design.block import MISSING, POOLED, Block, Coded, Key, is_missing, levels_of
from fitline.design.column_map import rare_levels
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design, time_columns
from fitline.design.imputation import CategoryVariables, Imputer, NumberVariable, Scale
from fitline.design.normal import Normal
from fitline.design.sketch import SHARES
from fitline.io.batch import Batch
from fitline.stats.overflow import MAX_SQUARES, refuse_squares
from fitline.stats.sufficient import SufficientStats
from fitline.vocabulary import named_coordinates

SAMPLE_ROWS = 100_000  # enough to meet nearly all of a city's postcodes
SAMPLE_CELLS = 4_000_000  # bounds the memory that a wide table's sample takes
WEIGHED_ROWS = 4_000  # enough to tell the average weight of a row to about 1%
MAX_NUMBERS = 1_000  # from here a gap gets its column's mean: a covariance would be too large
MAX_DUMMIES = 200  # shared among the categories; one with more levels is described by their means
MAX_MEANS = 8  # of those means for one category; it may always have this many dummies
MAX_BLENDED = 100  # a mix of more levels than this would make the fit dense
MIN_LEVEL_ROWS = 5  # the means of a level with fewer are mostly those rows' own noise
USUAL_SHARE = 0.9  # of the rows, from which a category's gaps are a level, as "no pool" is
MAX_EXCEPTIONS = 0.1  # of the disagreement by chance that is left where one column settles another
MIN_REPEATS = 10  # rows that would disagree by chance, below which agreement shows nothing
SETTLED_SHARE = 0.75  # of a level's rows that must agree, which allows for a typo
EXACT = 1e-9  # of a number's variance: what rounding leaves within a level that has one value
MAX_WITHIN = 0.01  # and what may be left within all the levels, for the category to settle it
PLACE_SHARE = 0.6  # of the coordinates' squared spread, from which a category names places
DECILES = (0.1, 0.9)  # measure that spread: a few wrong addresses would swamp a variance
STRAY_SHARE = 0.005  # of the rows at each end of a coordinate, that may be such addresses
RANGE_DEVIATIONS = 5  # the usual range of a column, in standard deviations
EM_CELLS = 40_000_000  # the work that EM may do, in cells of rows and of their gaps' covariances
EM_STEPS = (2, 100)  # the fewest and the most that it is allowed, whatever the work
LOOSENING = 0.05  # of the sampling error; by simulation, enough to keep intervals' cover
CONVERGED = 0.01  # EM stops once no conditional variance changes by this share
SCALES: tuple[Scale, ...] = ("", "log", "sqrt")


class _ByLevel(NamedTuple):
    """What the rows of each level hold. The columns are the numbers, and last the target."""

    keys: list[Key]
    pairs: Sparse  # (keys, keys): the weight of the rows that have both levels
    means: Floats  # (keys, columns)
    rows: Floats  # (keys, columns): how many rows are behind each mean
    deviations: Floats  # (keys, columns), NaN if not known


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
        by_level = _ByLevel(stats.keys, levels.pairs, means, rows, deviations)
        imputer, places = _with_categories(imputer, design, columns, by_level, blend=True)
        scores = np.zeros((len(means), sum(c.scores.shape[1] for c in imputer.categories)))
        for category, own in zip(imputer.categories, places, strict=True):
            span = imputer.spans[category.name]
            scores[own, span.start - len(numbers) : span.stop - len(numbers)] = category.centred
        mixed, among = scores.T @ sums, scores.T @ (levels.pairs @ scores)
        whole = np.block([[covariance * stats.weight, mixed.T], [mixed, among]]) / stats.weight
        order = np.r_[: len(numbers), len(mean) : len(whole), len(numbers)]  # the target last
        mean = np.concatenate([mean, *(c.centre for c in imputer.categories)])[order]
        covariance = whole[np.ix_(order, order)]
    joint = Normal(mean, covariance, _shrinkage(np.full(len(mean), stats.count)))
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
    imputer = Imputer(numbers, (), _independent(values, weights), 0, location=location)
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
        by_level = _ByLevel(block.keys, pairs, means + imputer.joint.mean, counts, deviations)
        imputer = _with_categories(imputer, design, columns, by_level, blend)[0]
    # A row that is alone in its level stays out of the file, unless such rows are the crowd.
    public = np.ones(batch.size, bool)
    for name, lone in lone_levels(design, columns.counts).items():
        public &= np.array([key not in lone for key in levels[name].keys])[levels[name].codes]
    kept = np.flatnonzero(public | (public.mean() < 0.5))
    width = len(numbers) + sum(category.scores.shape[1] for category in imputer.categories)
    kept = kept[:: len(kept) * width // SAMPLE_CELLS + 1]
    values = np.column_stack([imputer.variables(imputer.settled(batch.take(kept))), y[kept]])
    joint = _by_em(values, weights[kept] / weights[kept].sum())
    return replace(imputer, joint=_apart_from_time(joint, numbers, design))


def _fenced(coordinate: NumberVariable, batch: Batch) -> NumberVariable:
    """The coordinate with a range that one address, looked up wrongly, does not stretch."""
    values = batch.numbers[coordinate.name]
    if np.isnan(values).all():
        return coordinate
    low, high = np.nanquantile(values, [STRAY_SHARE, 1 - STRAY_SHARE])
    low, high = coordinate.scaled(np.array([2 * low - high, 2 * high - low])).tolist()
    return replace(coordinate, low=low, high=high)


def _independent(values: Floats, weights: Floats) -> Normal:
    """Each column's mean and variance over its known values."""
    known = np.isfinite(values)
    total = (weights @ known).clip(np.finfo(float).tiny)
    mean = weights @ np.where(known, values, 0) / total
    variance = weights @ np.where(known, values - mean, 0) ** 2 / total
    return Normal(mean, variance, np.ones(len(mean)))


def _by_em(values: Floats, weights: Floats) -> Normal:
    """The maximum-likelihood distribution, as nearly as a bounded amount of work finds it.

    It starts from the covariance of each two columns over the rows that have both, which is
    already unbiased where gaps fall at random.
    """
    known, apart = np.isfinite(values), _independent(values, weights)
    scale, root = np.sqrt(apart.covariance), np.sqrt(weights)[:, None]
    away = np.where(known, values - apart.mean, 0) * root / np.where(scale, scale, 1)
    both = known * root
    sizes, vectors = np.linalg.eigh(away.T @ away / (both.T @ both).clip(np.finfo(float).tiny))
    # A negative size shows how large the errors are. EM is slow to leave a relation that is too
    # tight, which would make intervals too narrow, so it starts from a slightly looser one.
    error = np.sqrt((1 / known.mean() - 1) / len(known))
    sizes = sizes.clip(max(-sizes[0], 0)) + LOOSENING * error
    covariance = vectors * sizes @ vectors.T * np.outer(scale, scale)
    joint = Normal(apart.mean, covariance, _shrinkage(known.sum(axis=0)))
    work = values.size + np.sum((~known).sum(axis=1) ** 2)
    for _step in range(np.clip(EM_CELLS // work, *EM_STEPS)):
        before, joint = joint.precision.diagonal(), joint.improved(values, weights)
        if np.abs(np.log(joint.precision.diagonal() / before)).max() < CONVERGED:
            break
    return joint


def _shrinkage(rows: Integers) -> Floats:
    """Each variable's penalty. It is negligible until there are nearly as many as rows."""
    return np.asarray((len(rows) / rows.clip(1)) ** 3)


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


def _with_categories(
    imputer: Imputer, design: Design, columns: ColumnStats, by_level: _ByLevel, blend: bool
) -> tuple[Imputer, list[Integers]]:
    """Returns the imputer with the design's categories, and their levels' rows in `by_level`."""
    names = [t.categories[0] for t in design.terms if t.categories and len(t.factors) == 1]
    position = {key: index for index, key in enumerate(by_level.keys)}
    totals, categories, places = by_level.pairs.diagonal(), [], []
    variance = imputer.joint.covariance
    variance = (variance if variance.ndim == 1 else variance.diagonal()).clip(np.finfo(float).tiny)
    for name in names:
        counts = columns.counts[name]
        hidden = rare_levels(design, counts) | {POOLED, MISSING}
        if counts.get(MISSING, 0) >= USUAL_SHARE * sum(counts.values()):
            hidden.remove(MISSING)
        keys = sorted(key for key in counts.keys() - hidden if (f"C({name})", key) in position)
        if len(keys) < 2:
            continue
        own = np.array([position[f"C({name})", key] for key in keys])
        shares, means, rows = (
            totals[own] / totals[own].sum(),
            by_level.means[own],
            by_level.rows[own],
        )
        scores = None
        if (
            len(keys) > max(min(MAX_DUMMIES // len(names), MAX_BLENDED), MAX_MEANS)
            or rows[:, -1].min() < 2
        ):
            fewest = MIN_LEVEL_ROWS if len(keys) > MAX_MEANS else 2
            scores = np.where(rows >= fewest, means, np.nan)
            # The target's means are kept, and those of the numbers that differ most by level.
            between = shares @ np.nan_to_num(scores - imputer.joint.mean) ** 2 / variance
            scores = scores[:, np.argsort(np.append(between[:-1], np.inf))[-MAX_MEANS:]]
        blended = len(keys) <= MAX_BLENDED and MISSING not in keys
        category = CategoryVariables(
            name, keys, shares, scores, blended and (blend or MISSING not in counts)
        )
        cells = own[:, None], imputer.coordinates
        centres = np.where(by_level.rows[cells] > 1, by_level.means[cells], np.nan)
        if imputer.location and _names_places(centres, shares, imputer.location, columns):
            sizes = by_level.deviations[cells]
            large = (by_level.rows[cells] >= MIN_LEVEL_ROWS) & np.isfinite(sizes)
            if (sized := large.all(axis=1)).any():  # a small place counts as of the usual size
                sizes = np.where(large, sizes, np.median(sizes[sized], axis=0))
                category = replace(category, deviations=sizes)
            category = replace(category, centres=centres)
        categories.append(replace(category, fixes=_fixed(imputer, variance, by_level, own)))
        places.append(own)
    if len(categories) > 1:
        _find_settled(categories, places, by_level)
    return replace(imputer, categories=tuple(categories)), places


def _find_settled(
    categories: list[CategoryVariables], places: list[Integers], by_level: _ByLevel
) -> None:
    """Fills each category's `settles`. It is compared with all the others at once.

    A level's first row agrees with itself, so only the later ones are evidence.
    """
    pairs, totals = by_level.pairs[:, np.concatenate(places)], by_level.pairs.diagonal()
    owners = np.repeat(np.arange(len(places)), list(map(len, places)))
    chances = np.array([1 - category.shares.max() for category in categories])  # of disagreeing
    for fine, down in zip(categories, places, strict=True):
        table = pairs[down].multiply((by_level.rows[down, -1] / totals[down])[:, None]).tocoo()
        # By level here and by category: the rows, and those in its commonest level among them.
        rows, most = np.zeros((2, len(down), len(places)))
        np.add.at(rows, cells := (table.row, owners[table.col]), table.data)
        np.maximum.at(most, cells, table.data)
        by_chance, agrees = (rows - 1).clip(0).sum(axis=0) * chances, most >= SETTLED_SHARE * rows
        found = (by_chance >= MIN_REPEATS) & (
            (rows - most).sum(axis=0) <= MAX_EXCEPTIONS * by_chance
        )
        for at, coarse in compress(enumerate(categories), found):
            if (
                coarse is not fine
                and 2 * len(down) >= len(coarse.keys)
                and MISSING not in coarse.keys
            ):
                best = table.tocsr()[:, owners == at].argmax(axis=1).ravel()
                fine.settles[coarse.name] = np.where(agrees[:, at] & (most[:, at] > 0), best, -1)


def _fixed(
    imputer: Imputer, variance: Floats, by_level: _ByLevel, own: Integers
) -> dict[str, Floats]:
    """For each number that the levels at `own` settle, its value at each level, or NaN."""
    repeats, shares = (by_level.rows[own] - 1).clip(0), by_level.deviations[own] ** 2 / variance
    still = (shares < EXACT) & (repeats > 0)
    left = np.sum(repeats * np.nan_to_num(shares, nan=1), axis=0)
    is_settled = np.sum(repeats * still, axis=0) >= MIN_REPEATS
    is_settled &= (left <= MAX_WITHIN * repeats.sum(axis=0)) & (variance > np.finfo(float).tiny)
    values = np.where(still, by_level.means[own], np.nan).T
    found = zip(imputer.numbers, values, is_settled, strict=False)
    return {number.name: number.restored(fixed) for number, fixed, holds in found if holds}


def _names_places(
    centres: Floats, shares: Floats, location: tuple[str, ...], columns: ColumnStats
) -> bool:
    """Whether the levels' centres lie nearly as far apart as the rows do."""
    quantiles = [columns.sketch.quantiles.get(n, ()) if columns.sketch else () for n in location]
    if not (known := np.isfinite(centres).all(axis=1)).any() or not all(quantiles):
        return False
    levels = np.quantile(centres[known], DECILES, 0, weights=shares[known], method="inverted_cdf")
    rows = np.array([np.interp(DECILES, SHARES, axis) for axis in quantiles])
    return bool(np.sum(np.diff(levels, axis=0) ** 2) > PLACE_SHARE * np.sum(np.diff(rows) ** 2))
