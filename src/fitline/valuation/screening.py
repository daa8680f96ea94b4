"""The rule that tells market sales from nominal deeds, bulk sales and implausible prices.

Fitting, the search for comparables and the ratio study all use it.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from zlib import crc32

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.auto.dates import latest_date
from fitline.data.sampling import sample_batches
from fitline.data.threads import in_threads
from fitline.design.design import Design
from fitline.design.histogram import LogHistogram
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Batches
from fitline.io.hashing import Hashes, row_hashes
from fitline.messages import _
from fitline.spelling import Option
from fitline.valuation.keys import keys_of, sharing
from fitline.valuation.options import SaleOptions
from fitline.valuation.plausible import PlausibleValues
from fitline.valuation.prices import nominal_limit
from fitline.valuation.records import SaleRoles, names_of

REASONS = ("nominal", "bulk", "too_low", "too_high", "same_deed", "dropped")
NOMINAL, BULK, TOO_LOW, TOO_HIGH, SAME_DEED, DROPPED = range(len(REASONS))
MARKET = -1  # in place of a reason

MIN_SALES = 20  # fewer give no plausible values, so only nominal prices are found
SAMPLE_ROWS = 30_000  # enough for a rough value of every sale
# A price must be off by both a factor and so many standard deviations.
LOW_FACTOR = 3  # a home seldom sells for a fraction of its rough value
HIGH_FACTOR = 5  # a mansion is often worth several times it
IMPLAUSIBLE_SPREADS = 5  # so that a varied market raises next to no false alarm
BULK_FACTOR = 1.4  # less will do, since a shared day and price is a second sign
BULK_SPREADS = 2  # likewise
MAX_COINCIDENCE = 0.05  # the chance that unrelated sales would share a day and a price
MAIN_SHARE = 0.75  # of the floor area on a deed, from which one row is the home and others annexes


@dataclass(frozen=True, eq=False)
class Screening:
    """The verdict on a table's rows. Each array has an entry for every row, in order."""

    prices: Floats
    codes: Integers  # an index in REASONS, or MARKET
    plausible: Floats  # a rough value, or NaN
    trusted: Mask  # the rows that the user said to keep
    kept: int = 0  # how many of those the rule would have left out

    @property
    def screened(self) -> Mask:
        return np.asarray(self.codes != MARKET)

    @property
    def indices(self) -> Integers:
        """The screened rows, counted from 0."""
        return np.flatnonzero(self.screened)

    @property
    def market(self) -> Mask:
        """The rows that have a price and are not screened out."""
        return is_priced(self.prices) & ~self.screened

    @property
    def checksum(self) -> int:
        """A checksum of the prices, to seven digits, which survive any file format."""
        with np.errstate(over="ignore"):
            return crc32((np.nan_to_num(self.prices, nan=-1).astype("<f4") + 0).tobytes())

    def counts(self, among: Mask | bool = True) -> dict[str, int]:
        """How many of these rows are screened out, by reason."""
        counts = np.bincount(self.codes[self.screened & among]).tolist()
        return {reason: count for reason, count in zip(REASONS, counts, strict=False) if count}

    def named(self, option: str, rows: tuple[int, ...]) -> Mask:
        """Mark the data rows that an option names, or refuse one that is not there."""
        named = np.zeros(len(self.prices), bool)
        for row in rows:
            if not 1 <= row <= len(named):
                text = _("{option} names row {row}, but the data rows run from 1 to {rows}.")
                raise FitlineError(text, option=Option(option), row=row, rows=len(named))
            named[row - 1] = True
        return named

    def overruled(self, options: SaleOptions) -> "Screening":
        """Return the verdict with the rows that the user keeps and drops."""
        keep = self.named("keep_rows", options.keep_rows)
        drop = self.named("drop_rows", options.drop_rows)
        for index in np.flatnonzero(keep & drop):
            raise FitlineError(
                _("Row {row} is in both {keep_rows} and {drop_rows}. Take it out of one."),
                row=int(index) + 1,
                keep_rows=Option("keep_rows"),
                drop_rows=Option("drop_rows"),
            )
        codes = np.select([keep, drop & ~self.screened], [MARKET, DROPPED], self.codes)
        kept = int((keep & self.screened).sum())
        return replace(self, codes=codes, trusted=keep | self.trusted & ~drop, kept=kept)


def is_priced(prices: Floats) -> Mask:
    return (prices > 0) & np.isfinite(prices)


def screen_rows(design: Design, batches: Batches, applies: bool, roles: SaleRoles) -> Screening:
    """Judge each price by the design's columns or, unless the rule `applies`, pass them all.

    Either way, a deed counts once. The result does not depend on the order of the rows.
    """
    target, parts = design.target.name, [np.empty((3, 0))]
    for batch in batches():
        sizes = batch.numbers.get(roles.size or "", np.zeros(batch.size))
        parts.append(np.array([batch.numbers[target], keys_of(batch, names_of(roles.deed)), sizes]))
    prices, deeds, sizes = np.hstack(parts)
    count, by_deed = len(prices), _by_deed(deeds, prices, np.nan_to_num(sizes))
    passed = Screening(prices, by_deed.copy(), np.full(count, np.nan), np.zeros(count, bool))
    if not applies or (limit := nominal_limit(LogHistogram.of(prices[~passed.screened]))) is None:
        return passed
    passed.codes[prices < limit] = NOMINAL
    sample = _sample(design, batches, by_deed == MARKET)
    sample = sample.take(sample.numbers[target] >= limit)
    if sample.size < MIN_SALES:
        return passed

    sampled, latest = sample.numbers[target], latest_date(design.columns, sample.numbers)
    date = roles.date if roles.date in sample.numbers else latest
    # The parcels of one deed count as one sale, so that they cannot vouch for each other.
    shared = sharing(sample.numbers[date], sampled) if date else np.ones(sample.size)
    values = PlausibleValues(design.columns, sample, np.log(sampled), 1 / shared)

    def look(batch: Batch) -> tuple[Floats, Floats, Hashes]:
        days = batch.numbers[date] if date else np.full(batch.size, np.nan)
        return values.log_values(batch), days, _hashes(design, batch)

    def margin(factor: float, spreads: float) -> float:
        return max(math.log(factor), spreads * values.spread)

    looks = in_threads(partial(look, batch) for batch in batches())
    log_values, days, hashes = map(np.concatenate, zip(*looks, strict=True))
    excess = np.log(np.where(passed.screened, np.nan, prices)) - log_values
    passed.codes[excess < -margin(LOW_FACTOR, IMPLAUSIBLE_SPREADS)] = TOO_LOW
    passed.codes[excess > margin(HIGH_FACTOR, IMPLAUSIBLE_SPREADS)] = TOO_HIGH
    dear = np.flatnonzero((excess > margin(BULK_FACTOR, BULK_SPREADS)) & ~np.isnan(days))
    passed.codes[dear[_in_bulk(days[dear], prices[dear], hashes[dear])]] = BULK
    return replace(passed, plausible=np.exp(log_values))


def _by_deed(deeds: Floats, prices: Floats, sizes: Floats) -> Integers:
    """Return the verdict on rows that share a deed and its price, and MARKET for the others.

    The largest row stands for the sale, if the rest are annexes, such as a cellar, or the same home
    again on another plot. Several homes for one price are a bulk sale.
    """
    codes = np.full(len(deeds), MARKET)
    named = np.flatnonzero(~np.isnan(deeds) & is_priced(prices))
    order = named[np.lexsort((-sizes[named], prices[named], deeds[named]))]
    steps = np.diff([deeds[order], prices[order], sizes[order]], prepend=np.nan) != 0
    is_first = steps[0] | steps[1]
    deed = np.cumsum(is_first) - 1
    totals = np.bincount(deed, sizes[order] * steps.any(axis=0))
    is_bulk = sizes[order[is_first]] < MAIN_SHARE * totals
    codes[order] = np.select([is_bulk[deed], is_first], [BULK, MARKET], SAME_DEED)
    return codes


def _sample(design: Design, batches: Batches, wanted: Mask) -> Batch:
    """Draw distinct priced rows by their hashes, so that their order makes no difference."""

    def distinct(batch: Batch) -> tuple[Batch, Integers]:
        priced = batch.select([column.name for column in (design.target, *design.columns)])
        own = wanted[batch.start :][: batch.size]
        priced = priced.take(own & is_priced(batch.numbers[design.target.name]))
        hashes, first = np.unique(_hashes(design, priced), return_index=True)
        return priced.take(first), hashes

    drawn = sample_batches(in_threads(partial(distinct, b) for b in batches()), SAMPLE_ROWS, 0)
    assert drawn
    return drawn.batch.take(np.unique(drawn.indices, return_index=True)[1])


def _in_bulk(days: Floats, prices: Floats, hashes: Hashes) -> Mask:
    """Among overpriced sales, mark the different parcels that have one day and one price.

    In a busy market, unrelated sales share a day and a round price by chance. How often is judged
    from the other overpriced sales of that day, and of that price.
    """
    together = sharing(days, prices)
    others = together - sharing(days, prices, hashes)  # a repeated row is no other
    chance = (sharing(days) - together) * (sharing(prices) - together) / max(len(days), 1)
    return np.asarray(np.minimum(chance / np.maximum(others, 1), 1) ** others < MAX_COINCIDENCE)


def _hashes(design: Design, batch: Batch) -> Hashes:
    names = sorted(column.name for column in (design.target, *design.columns))
    return row_hashes(batch, names, rounded=True)
