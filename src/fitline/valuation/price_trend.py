"""Adjusting prices for time with no model, for a ratio study of assessed values.

All values were assessed as of one day, so the course of price over value is the market's. Assessors
call this a sales ratio trend. It is fitted here as a broken line, on a log scale.
"""

from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.auto.dates import latest_date
from fitline.errors import FitlineError
from fitline.io.batch import Column, date_text
from fitline.io.cells.typed import read_values
from fitline.messages import _
from fitline.spelling import Option
from fitline.valuation.sales import Sales

SALES_PER_PIECE = 40  # with fewer, a bend in the line is mostly noise
PIECES_PER_YEAR = 2  # markets seldom turn faster
FENCE = 1.5  # interquartile ranges: a ratio further out is drawn in, so that it tilts no line
MAX_YEARS_AWAY = 2  # further from the sales, their trend tells nothing
FEWEST_SALES = 10  # for any trend at all


class PriceTrend(NamedTuple):
    date: str  # ISO
    factors: Floats  # by which to multiply each row's price; NaN if it has no date
    error: float  # the standard error of the mean log factor


def price_trend(sales: Sales, assessed: Floats, date: object) -> PriceTrend:
    """Return what moves each price to `date`. Past the sales, the nearest piece goes on."""
    name = latest_date(sales.table.columns.values(), sales.batch.numbers)
    days = sales.batch.numbers[name] if name else np.full(len(assessed), np.nan)
    used = sales.screening.market & np.isfinite(days + assessed)
    if not name or used.sum() < FEWEST_SALES or not (span := np.ptp(days[used])):
        text = _("{option} needs a column of sale dates, and {fewest} sales on different days.")
        raise FitlineError(text, option=Option("date"), fewest=FEWEST_SALES)
    day = float(read_values([Column("date", "date")], {"date": date}).numbers["date"][0])
    if not days[used].min() - MAX_YEARS_AWAY <= day <= days[used].max() + MAX_YEARS_AWAY:
        text = _("{option} must be a day within {years} years of the sales.")
        raise FitlineError(text, option=Option("date"), years=MAX_YEARS_AWAY)
    pieces = max(int(min(used.sum() / SALES_PER_PIECE, span * PIECES_PER_YEAR)), 1)
    bends = np.quantile(days[used], np.arange(1, pieces) / pieces)
    # Each term is zero on `day`, so that the fitted line is each sale's move since then.
    moves = np.column_stack([days - day, np.maximum(days[:, None], bends) - np.maximum(day, bends)])
    mean, y = moves[used].mean(axis=0), np.log(sales.screening.prices[used] / assessed[used])
    low, high = np.quantile(y, [0.25, 0.75])
    x, y = moves[used] - mean, y.clip(low - FENCE * (high - low), high + FENCE * (high - low))
    solver = np.linalg.pinv(x)
    slopes = solver @ y
    error = np.std(y - x @ slopes, ddof=pieces + 1) * np.linalg.norm(mean @ solver)
    return PriceTrend(date_text(day), np.exp(-moves @ slopes), float(error))
