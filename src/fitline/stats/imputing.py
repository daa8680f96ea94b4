"""Learning an `Imputer`: from sufficient statistics alone, or by EM where rows have gaps."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.data.dataset import Dataset
from fitline.data.threads import add
from fitline.design.block import MISSING, Block
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design, Factor, Term, time_columns
from fitline.design.imputation import Imputer, Number
from fitline.design.normal import Normal
from fitline.stats.evidence import Evidence, rows_of
from fitline.stats.overflow import MAX_SQUARES, check_squares, overflows
from fitline.stats.sufficient import SufficientStats
from fitline.stats.variables import (
    MAX_VARIABLES,
    Counts,
    GapRows,
    JointMoments,
    category_names,
    independent,
    laid_out,
    location_among,
    lone_levels,
    numbers_of,
    on_own_scales,
    public_rows,
)

RANGE_DEVIATIONS = 5  # the usual range of a column, in standard deviations
ONE_ROW = 4  # standard deviations, over the count of rows: how far one row can move a mean
MAX_ROUNDING = 0.02
MAX_STEPS = 100
SETTLED = 0.01  # EM stops once no conditional variance changes by this share


def imputer_of(design: Design, stats: SufficientStats | None, columns: ColumnStats) -> Imputer:
    """The imputer of rows that had no gaps, from what a model keeps of them."""
    found, columns = numbers_of(design), columns.unpooled()
    numbers = [_ranged(number, columns) for number in found]
    if stats and len(stats.origin) == len(design.dense_names) + 1 and len(found) < MAX_VARIABLES:
        indices = [-1 if index is None else index for index in found.values()]
        stats = public_rows(design, stats.select([*indices, -1]), columns.counts)
    else:
        stats = None
    if not stats:
        mean, variance = np.array([*(_rough(n, columns) for n in numbers), (0, 0)]).T
        return Imputer(tuple(numbers), (), Normal(mean, variance, 0 * mean), 0, 0.0)
    imputer = laid_out(design, numbers, stats, None, columns, location_among(numbers))
    joint = JointMoments.of_stats(imputer, stats).normal()
    for index, (number, term) in enumerate(zip(numbers, found.values(), strict=True)):
        if term is None:  # no term is this column itself, so the statistics say nothing of it
            joint.covariance[index] = joint.covariance[:, index] = 0
            joint.mean[index], joint.covariance[index, index] = _rough(number, columns)
    imputer = replace(imputer, count=stats.count, weight=stats.weight)
    return _finished(imputer, joint, design, columns.counts)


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


def with_imputer(
    rows: Dataset,
    *,
    blend: bool = True,
    location: tuple[str, ...] = (),
    old: tuple[Design, SufficientStats, ColumnStats] | None = None,
) -> Dataset:
    """The rows under a design that fills their gaps. It takes a pass, and rarely two.

    Without `blend`, a category's gaps stay a level of their own, so that each row has one level.
    `location` gives the north and east columns, if their names do not tell.
    `old` describes the rows that an update adds these to.
    """
    rows = rows.with_gaps()
    design = rows.design
    numbers = list(numbers_of(design))
    terms = [Term((Factor(number.scale, (number.name,)),)) for number in numbers]
    terms += [Term((Factor("C", (name,)),)) for name in category_names(design)]
    plain = replace(design, terms=tuple(terms), fills=(np.nan,) * len(numbers), imputer=None)
    location = location_among(numbers, location)
    work = partial(Evidence.of, plain, location)
    evidence: Evidence | None = replace(rows, design=plain).reduce(work)
    if not evidence:
        return rows
    if evidence.complete:
        check_squares(plain, overflows(evidence.complete))
    if evidence.sample:
        some = evidence.sample.rows
        values = np.column_stack([*some.batch.numbers.values(), some.y])
        check_squares(plain, (np.abs(values) > MAX_SQUARES**0.5).any(axis=0))
    earlier = old[0].imputer if old else None
    if earlier and len(earlier.numbers) < len(numbers):  # a constant column has come to vary
        earlier = None
    if old and not earlier:
        evidence = _with_old(evidence, *old)
    counts, sample, complete = evidence.columns.counts, evidence.sample, evidence.complete
    complete = complete and public_rows(design, complete, counts)
    incomplete = sample.rows.public(design, counts) if sample else None
    numbers, prior = _with_ranges(numbers, complete, incomplete), None
    if earlier and earlier.count > evidence.rows:  # new levels count as unknown
        imputer = replace(earlier, numbers=tuple(map(_spanning, earlier.numbers, numbers)))
        prior = JointMoments.of_normal(earlier)
    else:
        imputer = laid_out(
            design, numbers, complete, incomplete, evidence.columns, location, blend=blend
        )
        imputer = replace(imputer, categories=tuple(map(evidence.places.sized, imputer.categories)))
    joint = _by_em(imputer, prior, complete, incomplete)
    if sample and sample.truncated and 2 * (complete.count if complete else 0) < evidence.rows:
        # The sample's error would outweigh that of the fit, so take one more step on all rows.
        step = partial(_expected, plain, replace(imputer, joint=joint), counts)
        joint = _step(replace(rows, design=plain).reduce(step), prior) if _full(joint) else joint
    imputer = replace(imputer, count=evidence.rows, weight=evidence.weight, gaps=evidence.gaps)
    imputer = _with_totals(_finished(imputer, joint, design, counts), evidence, old)
    return replace(rows, design=replace(design, imputer=imputer, fills=()))


def _with_old(
    evidence: Evidence, design: Design, stats: SufficientStats, columns: ColumnStats
) -> Evidence:
    """With rows that had no gaps, if their statistics tell of every column."""
    indices = [index for index in numbers_of(design).values() if index is not None]
    if len(indices) < len(numbers_of(design)) or len(indices) >= MAX_VARIABLES:
        return evidence
    counts = {name: columns.counts[name] for name in evidence.columns.counts}
    known = ColumnStats(counts=counts, labels={name: {} for name in counts}, sketch=columns.sketch)
    complete = add(stats.select([*indices, -1]), evidence.complete)
    return evidence._replace(complete=complete, columns=known + evidence.columns)


def _by_em(
    imputer: Imputer,
    prior: JointMoments | None,
    stats: SufficientStats | None,
    rows: GapRows | None,
) -> Normal:
    """The maximum-likelihood distribution, by Dempster, Laird and Rubin's algorithm."""
    base: JointMoments | None = add(prior, stats and JointMoments.of_stats(imputer, stats))
    if not rows:
        return base.normal() if base else imputer.joint
    values = rows.variables(imputer)
    if values.shape[1] > MAX_VARIABLES:
        return independent(values, rows.weights)
    lacking = np.asarray(np.isnan(values).any(axis=1))
    if not lacking.all():
        base = add(base, JointMoments.of_rows(values[~lacking], rows.take(~lacking)))
    if base and not lacking.any():
        return base.normal()
    values, rows = values[lacking], rows.take(lacking)
    plenty = base and base.known.min() > 3 * values.shape[1]
    joint = base.normal() if base and plenty else _step(JointMoments.of_rows(values, rows), base)
    for _step_number in range(MAX_STEPS):
        before, joint = joint, _step(JointMoments.of_rows(values, rows, joint), base)
        if np.abs(np.log(joint.precision.diagonal() / before.precision.diagonal())).max() < SETTLED:
            break
    return joint


def _step(moments: JointMoments, others: JointMoments | None) -> Normal:
    return (moments + others if others else moments).normal()


def _full(joint: Normal) -> bool:
    return joint.covariance.ndim == 2


def _expected(
    design: Design, imputer: Imputer, counts: Counts, block: Block
) -> JointMoments | None:
    rows = rows_of(design, block).public(design, counts)
    return JointMoments.of_rows(rows.variables(imputer), rows, imputer.joint) if rows else None


def _finished(imputer: Imputer, joint: Normal, design: Design, counts: Counts) -> Imputer:
    """A date that orders a series stays apart: a change in spend must not move it."""
    timed = time_columns(design.terms)
    for index, number in enumerate(imputer.numbers if _full(joint) else ()):
        if number.name in timed:
            others = np.arange(len(joint.mean)) != index
            joint.covariance[index, others] = joint.covariance[others, index] = 0
    joint = replace(joint)  # without what it had worked out
    if _full(joint) and any(lone_levels(design, counts).values()):
        # Moments with those rows, less these without them, would give the rows back.
        joint = joint.rounded(min(ONE_ROW / imputer.count, MAX_ROUNDING))
    return replace(imputer, joint=joint)


def _with_totals(
    imputer: Imputer, evidence: Evidence, old: tuple[Design, SufficientStats, ColumnStats] | None
) -> Imputer:
    """With the counts of old and new rows, and the average weight that gaps leave to a row."""
    lost = 0.0
    if evidence.sample:
        rows = evidence.sample.rows
        if completion := on_own_scales(imputer).complete(rows.batch):
            lost = float(rows.weights[completion.rows] @ (1 - completion.weights))
            lost *= evidence.incomplete / rows.weights.sum()
    if old:
        earlier, stats = old[0].imputer, old[1]
        weight = earlier.weight if earlier else stats.weight
        gaps = dict(Counter(imputer.gaps) + Counter(earlier.gaps if earlier else {}))
        lost += weight - stats.weight
        imputer = replace(
            imputer, count=imputer.count + stats.count, weight=imputer.weight + weight, gaps=gaps
        )
    return replace(imputer, mean_weight=1 - lost / imputer.weight)


def _with_ranges(
    numbers: list[Number], stats: SufficientStats | None, rows: GapRows | None
) -> list[Number]:
    ranged = []
    for index, number in enumerate(numbers):
        values = rows.batch.numbers[number.name] if rows else np.empty(0)
        values = np.append(values, [stats.low[index], stats.high[index]] if stats else [])
        values = values[np.isfinite(values)]
        ends = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
        ranged.append(Number(number.name, number.scale, *ends))
    return ranged


def _spanning(one: Number, other: Number) -> Number:
    return replace(one, low=min(one.low, other.low), high=max(one.high, other.high))


def _ranged(number: Number, columns: ColumnStats) -> Number:
    if not (extent := columns.extents.get(number.name)):
        return number
    free = replace(number, low=-np.inf, high=np.inf)
    low, high = free.scaled(np.array([extent.low, extent.high])).tolist()
    return replace(number, low=low, high=high)


def _rough(number: Number, columns: ColumnStats) -> tuple[float, float]:
    """A column's mean and variance, from its quantiles or else from its range."""
    if not (extent := columns.extents.get(number.name)):
        return 0.0, 0.0
    mean = float(number.scaled(np.array(extent.mean)))
    if columns.sketch and (quantiles := columns.sketch.quantiles.get(number.name)):
        return mean, float(number.scaled(np.array(quantiles)).var())
    return mean, ((number.high - number.low) / RANGE_DEVIATIONS) ** 2
