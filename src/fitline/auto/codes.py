"""Telling a code, whose numbers only name things, from an amount."""

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.auto.terms import NumericColumn
from fitline.design.block import levels_of
from fitline.design.design import Design
from fitline.io.batch import Batch
from fitline.vocabulary import is_code_name

MIN_LEVELS = 10  # of a code that is known by its values alone; fewer show no order or disorder
MAX_LEVELS = 300  # whole numbers with more values are far more often amounts
MIN_ROWS_PER_LEVEL = 1.5  # on average: a code repeats
COMMON_LEVEL_ROWS = 10  # for a level's mean to say much
FIRST_YEAR = 1500  # whole numbers from here
LAST_YEAR = 2100  # to here are taken for years, which have an order
COMPACT = 0.7  # the share of the coordinates' variance that lies between districts
ROUGH = 0.6  # the `roughness` from which levels are nearer a random order than a curve
ROUGH_ON_A_MAP = 0.25  # less will do if each keeps to its own place, which is a second sign
ORDERED = 0.5  # a rank correlation with the target that no numbering of districts has
TELLING = 0.1  # the share of the target's variance that must lie between the levels


def is_code(
    number: NumericColumn, design: Design, batch: Batch, coordinates: tuple[str, ...]
) -> bool:
    """Whether whole numbers are named as a code, look like postcodes, or have no order."""
    values, distinct = number.known, number.distinct
    if distinct < 3 or values[0] < 0 or (values % 1).any():
        return False
    if is_code_name(number.name, (column.name for column in design.columns)):
        return True
    if _like_postcodes(values) and 2 * distinct <= len(values):
        return True
    are_years = FIRST_YEAR < values[0] < values[-1] < LAST_YEAR
    if are_years or not MIN_LEVELS <= distinct <= min(MAX_LEVELS, batch.size / MIN_ROWS_PER_LEVEL):
        return False
    codes = levels_of(batch, number.name).codes
    ranks = np.unique(batch.numbers[design.target.name], return_inverse=True)[1].astype(float)
    rough = roughness(codes, ranks)
    if is_compact(codes, batch, coordinates):
        # An amount with a few values in each place is compact too, but the target follows it.
        known = ~np.isnan(batch.numbers[number.name])
        ordered = (
            np.ptp(ranks[known]) and abs(np.corrcoef(codes[known], ranks[known])[0, 1]) > ORDERED
        )
        return not ordered and (rough is None or rough > ROUGH_ON_A_MAP)
    return (rough or 0) > ROUGH and _share_between(codes, ranks) > TELLING


def is_compact(codes: Integers, batch: Batch, coordinates: tuple[str, ...]) -> bool:
    """Whether each level keeps to its own part of the map."""
    shares = (_share_between(codes, batch.numbers[name]) for name in coordinates)
    return min(shares, default=0) > COMPACT


def roughness(codes: Integers, values: Floats, least_rows: int = COMMON_LEVEL_ROWS) -> float | None:
    """1 if the levels' means come in a random order, and near 0 if they follow a smooth curve.

    It is half of von Neumann's ratio, less the means' noise. None if noise is most of what shows.
    """
    means, counts, within = _level_means(codes, values)
    means, counts = means[counts >= least_rows], counts[counts >= least_rows]
    if len(means) < MIN_LEVELS:
        return None
    noise = within * np.mean(1 / counts)
    between = means.var(ddof=1) - noise
    return float((np.mean(np.diff(means) ** 2) / 2 - noise) / between) if between > noise else None


def _like_postcodes(values: Floats) -> bool:
    """Long, of one length, and not round."""
    low, high = values[0], values[-1]
    return bool(
        LAST_YEAR < low < high < 10 ** np.floor(np.log10(low) + 1) and (values % 10).mean() > 1
    )


def _level_means(codes: Integers, values: Floats) -> tuple[Floats, Floats, float]:
    """Each level's mean and number of rows, and the variance within levels."""
    known = np.isfinite(values)
    codes, values = np.unique(codes[known], return_inverse=True)[1], values[known]
    counts = np.bincount(codes).astype(float)
    means = np.bincount(codes, values) / counts
    within = np.sum((values - means[codes]) ** 2) / max(len(values) - len(counts), 1)
    return means, counts, float(within)


def _share_between(codes: Integers, values: Floats) -> float:
    """The adjusted R² of the levels."""
    total = float(np.nanvar(values, ddof=1))
    return 1 - _level_means(codes, values)[2] / total if total else 0.0
