"""The market index: what the model says an unchanging home was worth, month by month."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.design.block import levels_of
from fitline.io.batch import Batch, date_text, date_years
from fitline.messages import _
from fitline.model.effects import Row, batch_of, row_of, scores
from fitline.model.model import Model
from fitline.model.results.table import Cells
from fitline.valuation.home import level_of
from fitline.valuation.lines import Lines
from fitline.valuation.roles import is_code
from fitline.valuation.tables import SavedTable

BASKET = 16  # places at which the typical home is valued, for each index
FEWEST_SALES = 30  # for a district to have an index of its own
MAX_YEARS = 50  # a longer span is shown by years
SHOWN_DISTRICTS = 6  # as many as fit a terminal's width


@dataclass(frozen=True, eq=False, repr=False)
class MarketIndex(SavedTable):
    """Each series is 100 on `base`, the day of the model's first sale."""

    dates: Floats  # in years
    base: str
    last_sale: float  # in years; the index is a projection after it
    market: Floats
    by: str | None  # the column of districts
    districts: dict[str, Floats]  # the one with the most sales first

    def frame(self) -> pl.DataFrame:
        """One row for each date and series. The whole market's have no district."""
        named = [(None, self.market), *self.districts.items()]
        return pl.DataFrame(
            {
                "date": [date_text(day) for day in self.dates] * len(named),
                "district": pl.Series([n for n, v in named for _day in v], dtype=pl.String),
                "index": np.concatenate([values for _name, values in named]),
                "projected": np.tile(self.dates > self.last_sale, len(named)),
            }
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "base": self.base,
            "last_sale": date_text(self.last_sale),
            "dates": [date_text(day) for day in self.dates],
            "market": self.market.tolist(),
            "by": self.by,
            "districts": {name: values.tolist() for name, values in self.districts.items()},
        }

    def describe(self) -> list[str]:
        text = _("The index is the model's value of a typical home, and 100 on {date}.")
        lines = [text.format(date=self.base)]
        if self.districts:
            text = _("Any {by} with under {fewest} sales follows the whole market.")
            lines.append(text.format(by=self.by, fewest=FEWEST_SALES))
        if self.dates[-1] > self.last_sale:
            text = _("After {date}, the last sale, it is a projection.")
            lines.append(text.format(date=date_text(self.last_sale)))
        return lines

    def cells(self) -> Cells:
        shown = list(self.districts.items())[:SHOWN_DISTRICTS]
        series = [self.market, *(values for _name, values in shown)]
        rows = [[_("Date"), _("Whole market"), *(name for name, _values in shown)]]
        for at, day in enumerate(self.dates):
            rows.append([date_text(day), *(f"{values[at]:.1f}" for values in series)])
        return rows

    def notes(self) -> list[str]:
        more = len(self.districts) - SHOWN_DISTRICTS
        text = _("More districts, which a saved table holds too: {count:,}.")
        return self.describe() + [text.format(count=more)] * (more > 0)


class IndexReader:
    """Reads the index from any model, by valuing a typical home at the places of some sales."""

    def __init__(self, model: Model, lines: Lines, typical: Row, sales: Batch) -> None:
        """The `sales` must come in a random order, since the first ones give the places."""
        assert lines.date
        self.model, self.date, self.typical = model, lines.date, typical
        self.span, self._places = model.column_stats.extents[self.date], lines.location
        self.by = _district_column(model, lines)
        self._baskets: dict[str | None, Batch] = {None: self._basket(sales)}
        self._districts: dict[str, str] = {}  # the name of each level that has an index
        if self.by:
            codes, keys, labels = levels_of(sales, self.by)
            counts = model.column_stats.counts[self.by]
            for code in sorted(np.unique(codes), key=lambda c: (-counts.get(keys[c], 0), keys[c])):
                if keys[code] and counts.get(keys[code], 0) >= FEWEST_SALES:
                    own = np.flatnonzero(codes == code)[:BASKET]
                    self._baskets[labels[code]] = self._basket(sales.take(own))
                    self._districts[keys[code]] = labels[code]

    def district_of(self, home: Row) -> str | None:
        """The name of the index that this home follows; None for the whole market's."""
        return self._districts.get(level_of(home[self.by])) if self.by else None

    def levels(self, district: str | None, dates: Floats) -> Floats:
        """Return the typical home's value on each date, as a percentage of that on the base day."""
        basket, dates = self._baskets[district], np.append(self.span.low, dates)
        batch = basket.take(np.tile(np.arange(basket.size), len(dates)))
        batch.numbers[self.date] = np.repeat(dates, basket.size)
        found = scores(self.model, batch).reshape(len(dates), -1)
        valid = np.isfinite(found[0])
        values = self.model.design.restore(found[:, valid].mean(1) if valid.any() else found[:, 0])
        return np.asarray(100 * values[1:] / (values[0] or np.nan))

    def index(
        self, until: float | None = None, districts: Container[str | None] | None = None
    ) -> MarketIndex:
        """From the first sale to the last, or to `until`; for these `districts`, or for all."""
        dates = _month_starts(self.span.low, max(self.span.high, until or self.span.high))
        wanted = (n for n in self._districts.values() if districts is None or n in districts)
        named = {name: self.levels(name, dates) for name in wanted}
        base = date_text(self.span.low)
        return MarketIndex(dates, base, self.span.high, self.levels(None, dates), self.by, named)

    def _basket(self, sales: Batch) -> Batch:
        homes = [row_of(self.model, sales, at) for at in range(min(sales.size, BASKET))]
        places = [{name: home[name] for name in self._places} for home in homes]
        return batch_of(self.model, [self.typical | place for place in places])


def _district_column(model: Model, lines: Lines) -> str | None:
    """The column with the most districts of enough sales, if the trend differs by place at all."""
    timed = (term.columns for term in model.design.terms if lines.date in term.columns)
    local = {name for columns in timed for name in columns}.intersection(lines.location)
    counts = model.column_stats.counts
    names = [n for n in lines.location if n in counts and is_code(model, n)]
    sizes = {n: sum(count >= FEWEST_SALES for count in counts[n].values()) for n in names}
    found = max(sizes, key=lambda name: (name in local, sizes[name]), default=None)
    return found if local and found and sizes[found] else None


def _month_starts(first: float, last: float) -> Floats:
    """The two ends, and the first day of each month between them."""
    start, end = (date.fromisoformat(date_text(day)) for day in (first, last))
    months = range(1, 13) if last - first <= MAX_YEARS else [1]
    days = (date(year, month, 1) for year in range(start.year, end.year + 1) for month in months)
    return np.unique([first, *(date_years(day) for day in days if start < day < end), last])
