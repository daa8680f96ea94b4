"""Columns that follow from the date of sale, such as its year, an age or a remaining lease.

A roll holds them as of each parcel's last sale. The model does without them, and learns their
effect from the date and the year built, so that it follows the valuation date.
"""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats
from fitline.auto.codes import FIRST_YEAR, LAST_YEAR
from fitline.io.batch import DAYS_IN_YEAR, Batch
from fitline.valuation.keys import keys_of, settles
from fitline.valuation.vocabulary import Word, says

ROUNDING = 1.25  # in years: a count of whole years is off by up to one, and may be counted late
NEARLY_ALL = 0.9  # of the sales, which allows for typos and renewed leases
MIN_SALES = 10  # fewer may keep to a relation by chance


def following(sample: Batch, names: Sequence[str], date: str, target: str) -> list[str]:
    """Return those of these columns that the `date` settles, alone or with the year of another."""
    # The rows of one deed share more than their date.
    sales = keys_of(sample, [date, target])
    sample = sample.take(np.unique(sales, return_index=True)[1])
    sample = sample.take(np.isfinite(sample.numbers[date]))
    dates = sample.numbers[date]
    days = np.rint((dates - 1970) * DAYS_IN_YEAR).astype("datetime64[D]")
    months = days.astype("datetime64[M]").astype(float)
    numbers = {name: sample.numbers[name] for name in names if name in sample.numbers}
    years = [name for name, v in numbers.items() if np.any((v > FIRST_YEAR) & (v < LAST_YEAR))]

    def follows(name: str) -> bool:
        if (values := numbers.get(name)) is None:
            return says(name, Word.CALENDAR) and settles(months, keys_of(sample, [name]))
        if settles(months, values) or _is_small(values - dates):
            return True
        if name in years or _is_steady(values):
            return False
        elapsed = (dates - numbers[start] for start in years)
        return any(_is_steady(values - time) or _is_steady(values + time) for time in elapsed)

    return [name for name in names if name != date and follows(name)]


def _is_steady(years: Floats) -> bool:
    known = years[np.isfinite(years)]
    return len(known) > 0 and _is_small(known - np.median(known))


def _is_small(years: Floats) -> bool:
    known = years[np.isfinite(years)]
    return bool(len(known) >= MIN_SALES and np.mean(np.abs(known) <= ROUNDING) >= NEARLY_ALL)
