"""How much of a parcel's price carries to its next sale."""

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.io.batch import Batches, Column
from fitline.valuation.earlier_sales import GRADES, EarlierSales, parcel_hashes
from fitline.valuation.plausible import robust_spread

MIN_YEARS_APART = 0.5  # a quicker resale is mostly a flip, or the same deal recorded twice
MIN_RESALES = 20  # fewer cannot show two slopes
CLEAR = 3.0  # standard errors by which a price must tell on the next, for the term to be kept
CLIPPED = 2.5  # usual errors, at which the next price is clipped: it may follow a renovation
WILD = 4.0  # usual errors; a price further off says more of the deal than of the home


def earlier_sales(
    batches: Batches, parcel: tuple[Column, ...], date: str, indices: Integers, held_out: Floats
) -> EarlierSales | None:
    """Return the term for a parcel's earlier sale, if resales clearly show what that tells.

    `held_out` has the residuals of the fitted rows, which are at these `indices` of the source.
    """
    residuals = held_out - np.median(held_out)
    if not (usual := robust_spread(residuals)):
        return None
    errors = residuals / usual
    grades = np.where(np.abs(errors) > WILD, 0, np.rint(errors).clip(-GRADES, GRADES))
    read = [(batch.numbers[date], parcel_hashes(batch, parcel)) for batch in batches()]
    dates, keys = np.hstack(read)[:, indices]
    named = np.flatnonzero(~np.isnan(keys + dates))
    order = named[np.lexsort((dates[named], keys[named]))]
    same = np.diff(keys[order]) == 0
    apart = same & (np.diff(dates[order]) >= MIN_YEARS_APART)
    before, after = order[:-1][apart], order[1:][apart]
    if len(before) < MIN_RESALES:
        return None
    premiums, strength = _carried(grades[before], errors[after].clip(-CLIPPED, CLIPPED))
    if strength <= CLEAR:
        return None
    latest = order[np.append(~same, True)]
    index = grades[latest].astype(np.int64) + GRADES
    kept = premiums[index] != 0
    return EarlierSales(
        parcel,
        date,
        since=float(np.nanmax(dates)),
        premiums=tuple((usual * premiums).tolist()),
        resales=len(before),
        hashes=keys[latest][kept].astype("<u4").tobytes(),
        grades=index[kept].astype(np.uint8).tobytes(),
    )


def _carried(grades: Floats, later: Floats) -> tuple[Floats, float]:
    """The expected error of the next sale for each grade, and its size in standard errors.

    A low price has a slope of its own, since the buyer has often repaired the home since.
    """
    x = np.column_stack([grades.clip(max=0), grades.clip(min=0)])
    x, later = x - x.mean(axis=0), later - later.mean()
    gram = x.T @ x + np.eye(2)
    slopes = np.linalg.solve(gram, x.T @ later)
    noise = np.sum((later - x @ slopes) ** 2) / (len(later) - 3)
    below, above = slopes = slopes.clip(0, 1)
    steps: Floats = np.arange(-GRADES, GRADES + 1.0)
    strength = float(np.sqrt(slopes @ gram @ slopes / max(noise, 1e-12)))
    return below * steps.clip(max=0) + above * steps.clip(min=0), strength
