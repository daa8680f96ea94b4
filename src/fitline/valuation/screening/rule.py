"""The rule that tells market sales from nominal deeds, bulk sales and implausible prices."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from zlib import crc32

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.data.sampling import Reservoir, RowSample
from fitline.data.threads import add, in_threads
from fitline.design.design import Design
from fitline.design.histogram import LogHistogram
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Batches
from fitline.io.hashing import Hashes, row_hashes
from fitline.messages import _
from fitline.spelling import Option
from fitline.valuation.options import SaleOptions
from fitline.valuation.prices import nominal_limit
from fitline.valuation.screening.plausible import PlausibleValues
from fitline.valuation.screening.results import BULK, DROPPED, NOMINAL, TOO_HIGH, TOO_LOW, Screening

MIN_SALES, SAMPLE_ROWS = 20, 30_000  # for a rough value of each sale
# A price must be off by both a factor and so many standard deviations. A mansion is often worth
# several times its rough value, and a home seldom a fraction of it.
LOW_FACTOR, HIGH_FACTOR, IMPLAUSIBLE_SPREADS = 3, 5, 5
BULK_FACTOR, BULK_SPREADS = 1.4, 2
MAX_COINCIDENCE = 0.05  # the chance that unrelated sales would share a day and a price
MARKET = -1  # in place of a reason


class _Survey(NamedTuple):
    rows: int
    checksum: int
    histogram: LogHistogram
    sample: Batch | None  # distinct rows with a price above zero


class _Suspects(NamedTuple):
    """Rows that are screened, or that will be if others share their day and price."""

    indices: Integers
    codes: Integers
    plausible: Floats
    overpriced: Mask
    prices: Floats
    days: Floats
    hashes: Hashes


def screen(design: Design, batches: Batches, settings: SaleOptions) -> Screening:
    """The rows to leave out, by the rule and by `settings.keep_rows` and `drop_rows`.

    The rule applies only if `settings.screen` says so.
    It takes two passes, and its result does not depend on the order of the rows.
    """
    applies = bool(settings.screen)
    survey = _survey(design, batches, applies)
    keep, drop = (_indices(settings, name, survey.rows) for name in ("keep_rows", "drop_rows"))
    if len(both := np.intersect1d(keep, drop)):
        raise FitlineError(
            _("Row {row:,} is in both {keep_rows} and {drop_rows}. Take it out of one."),
            row=int(both[0]) + 1,
            keep_rows=Option("keep_rows"),
            drop_rows=Option("drop_rows"),
        )
    found = _by_rule(design, batches, survey) if applies else Screening()
    kept = np.isin(found.indices, keep)
    drop = np.setdiff1d(drop, found.indices)
    indices = np.concatenate([found.indices[~kept], drop])
    codes = np.concatenate([found.codes[~kept], np.full(len(drop), DROPPED)])
    plausible = np.concatenate([found.plausible[~kept], np.full(len(drop), np.nan)])
    order = np.argsort(indices)
    found = Screening(indices[order], codes[order], plausible[order], keep, int(kept.sum()))
    # A model saves these, and must not name the rare levels that it pooled.
    columns = tuple(replace(column, levels=(), verbatim=()) for column in design.columns if applies)
    return replace(found, checksum=survey.checksum, columns=columns)


def is_priced(prices: Floats) -> Mask:
    return (prices > 0) & np.isfinite(prices)


def _checksum(prices: Floats, before: int) -> int:
    """Continues a checksum of the target's column. Seven digits survive any file format."""
    with np.errstate(over="ignore"):
        return crc32((np.nan_to_num(prices, nan=-1).astype("<f4") + 0).tobytes(), before)


def _indices(settings: SaleOptions, option: str, rows: int) -> Integers:
    numbers = np.unique(np.array(getattr(settings, option), np.int64))
    if len(outside := numbers[(numbers < 1) | (numbers > rows)]):
        raise FitlineError(
            _("{option} names row {row:,}, but the data rows run from 1 to {rows:,}."),
            option=Option(option),
            row=int(outside[0]),
            rows=rows,
        )
    return numbers - 1


def _survey(design: Design, batches: Batches, sampling: bool) -> _Survey:
    def look(batch: Batch) -> tuple[Floats, tuple[LogHistogram, Reservoir[Batch]] | None]:
        prices = batch.numbers[design.target.name]
        if not sampling:
            return prices, None
        priced = batch.select([c.name for c in (design.target, *design.columns)]).take(
            is_priced(prices)
        )
        # Drawn by their hashes, not their indices, the rows' order makes no difference.
        hashes, first = np.unique(_hashes(design, priced), return_index=True)
        reservoir = Reservoir.of(first, hashes, SAMPLE_ROWS, 0).map(priced.take)
        return prices, (LogHistogram.of(prices), reservoir)

    rows, checksum, histogram, reservoir = 0, 0, LogHistogram(), None
    for prices, seen in in_threads(partial(look, batch) for batch in batches()):
        rows, checksum = rows + len(prices), _checksum(prices, checksum)
        histogram, reservoir = add((histogram, reservoir), seen)
    if not (drawn := RowSample.of(reservoir)):
        return _Survey(rows, checksum, histogram, None)
    distinct = np.unique(drawn.indices, return_index=True)[1]
    return _Survey(rows, checksum, histogram, drawn.batch.take(distinct))


def _by_rule(design: Design, batches: Batches, survey: _Survey) -> Screening:
    if (limit := nominal_limit(survey.histogram)) is None or not survey.sample:
        return Screening()
    sample = survey.sample.take(survey.sample.numbers[design.target.name] >= limit)
    date, values = _sale_date(design, sample), None
    if sample.size >= MIN_SALES:
        prices = sample.numbers[design.target.name]
        # The parcels of one deed count as one sale, so that they cannot vouch for each other.
        shared = _sharing(sample.numbers[date], prices) if date else np.ones(sample.size)
        values = PlausibleValues(design.columns, sample, np.log(prices), 1 / shared)
    parts = in_threads(partial(_suspects, design, b, limit, values, date) for b in batches())
    suspects = _Suspects(*map(np.concatenate, zip(*parts, strict=True)))
    codes = np.where(_in_bulk(suspects), BULK, suspects.codes)
    out = codes != MARKET
    return Screening(suspects.indices[out], codes[out], suspects.plausible[out])


def _suspects(
    design: Design, batch: Batch, limit: float, values: PlausibleValues | None, date: str | None
) -> _Suspects:
    prices = batch.numbers[design.target.name]
    log_values = values.log_values(batch) if values else np.full(batch.size, np.nan)
    spread = values.spread if values else 0.0
    with np.errstate(invalid="ignore"):
        excess = np.log(np.maximum(prices, limit)) - log_values

    def margin(factor: float, spreads: float) -> float:
        return max(math.log(factor), spreads * spread)

    too_low = excess < -margin(LOW_FACTOR, IMPLAUSIBLE_SPREADS)
    too_high = excess > margin(HIGH_FACTOR, IMPLAUSIBLE_SPREADS)
    codes = np.select([prices < limit, too_low, too_high], [NOMINAL, TOO_LOW, TOO_HIGH], MARKET)
    days = batch.numbers[date] if date else np.full(batch.size, np.nan)
    overpriced = (excess > margin(BULK_FACTOR, BULK_SPREADS)) & (prices >= limit) & ~np.isnan(days)
    rows = np.flatnonzero((codes != MARKET) | overpriced)
    return _Suspects(
        batch.start + rows,
        codes[rows],
        np.exp(log_values[rows]),
        overpriced[rows],
        prices[rows],
        days[rows],
        _hashes(design, batch.take(rows)),
    )


def _in_bulk(suspects: _Suspects) -> Mask:
    """Different parcels with one day and one price, which is too high for each of them alone.

    In a busy market, unrelated sales share a day and a round price by chance. How often is judged
    from the other overpriced sales of that day, and of that price.
    """
    rows = np.flatnonzero(suspects.overpriced)
    days, prices = suspects.days[rows], suspects.prices[rows]
    together = _sharing(days, prices)
    others = together - _sharing(days, prices, suspects.hashes[rows])  # a repeated row is no other
    chance = (_sharing(days) - together) * (_sharing(prices) - together) / max(len(rows), 1)
    in_bulk = np.zeros(len(suspects.indices), bool)
    in_bulk[rows] = np.minimum(chance / np.maximum(others, 1), 1) ** others < MAX_COINCIDENCE
    return in_bulk


def _hashes(design: Design, batch: Batch) -> Hashes:
    names = sorted(column.name for column in (design.target, *design.columns))
    return row_hashes(batch, names, rounded=True)


def _sharing(*columns: Floats | Hashes) -> Integers:
    """For each row, how many rows have its values in all of these columns."""
    groups = np.zeros(len(columns[0]), np.int64)
    for values in columns:
        codes = np.unique(values, return_inverse=True, equal_nan=False)[1]
        groups = np.unique(groups * len(values) + codes, return_inverse=True)[1]
    return np.bincount(groups)[groups]


def _sale_date(design: Design, sample: Batch) -> str | None:
    """The column that dates a sale: the latest, if others date such things as the building."""
    dates = {c.name: sample.numbers[c.name] for c in design.columns if c.kind == "date"}
    means = {name: np.nanmean(days) for name, days in dates.items() if not np.isnan(days).all()}
    return max(means, key=means.__getitem__, default=None)
