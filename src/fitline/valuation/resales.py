"""Finding the column that numbers the parcels, and how much of a price carries to the next sale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.auto.all_rows import RowResiduals
from fitline.data.dataset import Dataset
from fitline.design.block import is_missing
from fitline.io.batch import Column
from fitline.valuation.earlier_sales import GRADES, EarlierSales, parcel_hashes
from fitline.valuation.plausible import MAD_TO_SD

MIN_YEARS_APART = 0.5  # a quicker resale is mostly a flip, or the same deal recorded twice
MIN_RESALES = 20  # fewer cannot show two slopes
CLEAR = 3.0  # standard errors by which a price must tell on the next, for the term to be kept
CLIPPED = 2.5  # usual errors, at which the next price is clipped: it may follow a renovation
WILD = 4.0  # usual errors; a price further off says more of the deal than of the home


def earlier_sales(
    rows: Dataset, parcels: Sequence[Column], date: str, held_out: RowResiduals
) -> EarlierSales | None:
    """The term for whichever of these columns best ties one sale to the next, if any does."""
    residuals = held_out.residuals - np.median(held_out.residuals)
    if not parcels or not (usual := MAD_TO_SD * float(np.median(np.abs(residuals)))):
        return None
    errors = residuals / usual
    grades = np.where(np.abs(errors) > WILD, 0, np.rint(errors).clip(-GRADES, GRADES))
    dates, hashes = _read(rows, parcels, date, held_out.indices)
    best, strongest = None, CLEAR
    for column, keys in zip(parcels, hashes, strict=True):
        named = np.flatnonzero((keys >= 0) & ~np.isnan(dates))
        order = named[np.lexsort((dates[named], keys[named]))]
        same = np.diff(keys[order]) == 0
        apart = same & (np.diff(dates[order]) >= MIN_YEARS_APART)
        before, after = order[:-1][apart], order[1:][apart]
        if len(before) < MIN_RESALES:
            continue
        premiums, strength = _carried(grades[before], errors[after].clip(-CLIPPED, CLIPPED))
        if strength > strongest:
            latest = order[np.append(~same, True)]
            index = grades[latest].astype(np.int64) + GRADES
            kept = premiums[index] != 0
            strongest = strength
            best = EarlierSales(
                column,
                date,
                since=float(np.nanmax(dates)),
                premiums=tuple((usual * premiums).tolist()),
                resales=len(before),
                hashes=keys[latest][kept].astype("<u4").tobytes(),
                grades=index[kept].astype(np.uint8).tobytes(),
            )
    return best


def _read(
    rows: Dataset, parcels: Sequence[Column], date: str, indices: Integers
) -> tuple[Floats, Integers]:
    """These rows' dates, and for each column their hashes, with −1 for a gap."""
    columns = (*(c for c in rows.design.columns if c.name == date), *parcels)
    dates, hashes = [], []
    for batch in replace(rows, design=replace(rows.design, columns=columns, terms=())).batches():
        dates.append(batch.numbers[date])
        hashes.append(
            [
                np.where(is_missing(batch, c.name), np.int64(-1), parcel_hashes(batch, c.name))
                for c in parcels
            ]
        )
    return np.concatenate(dates)[indices], np.hstack(hashes)[:, indices]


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
