"""Valuing one home: the figure, its reasons, and the comparable sales."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.io.batch import date_text
from fitline.messages import _
from fitline.methods.options import settings_from
from fitline.model.effects import (
    Attribute,
    Row,
    batch_of,
    coordinates,
    typical_row,
)
from fitline.model.model import Model
from fitline.model.prediction import Request, explain_flag, predict_batch
from fitline.valuation.attribution import Attribution, as_score, in_money
from fitline.valuation.home import read_home, sale_date
from fitline.valuation.likeness import Likeness, kilometres
from fitline.valuation.results import Appraisal, Comparable

if TYPE_CHECKING:
    from fitline.valuation.sales import Sale

MAX_COMPARABLES = 20
SPARE = 2  # in case a sale has a value that the model's terms cannot take


def value(
    model: Model,
    home: Mapping[str, object],
    sales: Any = None,
    *,
    date: object = None,
    level: float = 0.95,
    comparables: int = 5,
    **reading: Any,
) -> Appraisal:
    """Value one home, given as a dict by column; attributes that it lacks are assumed typical.

    `sales` is a file or table in which to find comparable sales, and `date` the day to value it
    as of. To value many homes from the same sales, make one `Valuer`.
    """
    valuer = Valuer(model, sales, **reading)
    return valuer.value(home, date=date, level=level, comparables=comparables)


class Valuer:
    """A model and its sales, prepared once. Threads may share it."""

    def __init__(self, model: Model, sales: Any = None, **reading: Any) -> None:
        self.model, self.likeness, self.attribution = model, Likeness(model), Attribution(model)
        self.typical, self.date_column = typical_row(model), sale_date(model)
        if self.date_column:  # today's typical home, not that of the middle of the data
            self.typical[self.date_column] = model.column_stats.extents[self.date_column].high
        self.coordinates = coordinates(model)
        self.sales = self.assumer = None
        if sales is not None:
            from fitline.valuation.assuming import Assumer
            from fitline.valuation.sales import Sales

            self.sales = Sales(model, self.likeness, sales, settings_from(reading))
            self.assumer = Assumer(self.sales)
        elif any(option is not None for option in reading.values()):
            raise FitlineError(_("Options for reading a file need sales to read. Give the sales."))

    def value(
        self,
        home: Mapping[str, object],
        *,
        date: object = None,
        level: float = 0.95,
        comparables: int = 5,
    ) -> Appraisal:
        """As `fitline.value`."""
        model, request, clock = self.model, Request(level), self.date_column
        if not 1 <= comparables <= MAX_COMPARABLES:
            raise FitlineError(
                _("Ask for 1 to {most} comparable sales.").format(most=MAX_COMPARABLES)
            )
        given, absent, unused = read_home(model, home, date)
        if clock in given and np.isnan(given[clock]):
            del given[clock]
        until = (clock, float(given[clock])) if clock and clock in given else None
        typical = self.typical | dict([until] if until else [])
        assumed = [attribute for attribute in absent if attribute != (clock,)]
        row, guessed = typical | given, None
        if self.assumer and assumed and given.keys() - {clock}:
            guessed = self.assumer.completed(row, assumed, until)
        row, doubt = guessed or (row, self._doubt(assumed))
        predicted = predict_batch(model, batch_of(model, [row]), request)
        figure, flags = float(predicted.prediction[0]), predicted.flags[0]
        if not np.isfinite(figure):
            reasons = " ".join(explain_flag(model, flag) for flag in flags)
            raise FitlineError(_("This home cannot be valued. {reasons}").format(reasons=reasons))

        every = dict.fromkeys(self.attribution.attributes, 0.0)
        found = self.sales.nearest(row, every, comparables + SPARE, until) if self.sales else []
        starts, parts = self.attribution.between([typical, *(sale.home for sale in found)], row)
        attributions = self._amounts(float(starts[0]), parts[0])
        attributions.pop((clock or "",), None)  # both homes are valued on the same day
        compared = [
            self._adjusted(sale, own, row, assumed)
            for sale, own in zip(found, parts[1:], strict=True)
            if np.isfinite(own).all()
        ]
        return Appraisal(
            model=model,
            value=figure,
            lower=self._widened(figure, float(predicted.lower[0]), doubt, level),
            upper=self._widened(figure, float(predicted.upper[0]), doubt, level),
            level=level,
            date=date_text(float(row[clock])) if clock else None,
            home=row,
            typical=typical,
            typical_value=float(model.design.restore(starts)[0]),
            attributions=attributions,
            assumed=assumed,
            from_sales=guessed is not None,
            unused=unused,
            flags=[flag for flag in flags if flag.partition(":")[2] in {"", *given}],
            comparables=compared[:comparables] if self.sales else None,
            dated=until is not None,
        )

    def _doubt(self, assumed: list[Attribute]) -> float:
        """The variance that taking the market's typical values adds, on the fitted scale.

        Good features come together, so effects vary more as a sum than one by one.
        """
        goodness, spreads = self.model.goodness, self.likeness.spreads
        apart = sum(spread**2 for spread in spreads.values())
        together = (goodness.tss - goodness.rss) / goodness.weight if goodness.intercept else 0
        return sum(spreads[a] ** 2 for a in assumed) * max(together / (apart or 1), 1)

    def _adjusted(
        self, sale: "Sale", parts: Floats, home: Row, assumed: list[Attribute]
    ) -> Comparable:
        pair = self.coordinates
        apart = kilometres(pair, home, sale.home) if pair and pair not in assumed else None
        adjustments = self._amounts(as_score(self.model.design, sale.price), parts)
        return Comparable(sale.row, sale.labels, sale.home, sale.price, adjustments, apart)

    def _widened(self, figure: float, end: float, doubt: float, level: float) -> float | None:
        """An end of the interval, with the variance of the assumed attributes added."""
        if not np.isfinite(end) or not doubt:
            return end if np.isfinite(end) else None
        centre = as_score(self.model.design, figure)
        reach = as_score(self.model.design, end) - centre
        wider = np.hypot(reach, NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(doubt))
        return float(self.model.design.restore(np.array([centre + np.copysign(wider, reach)]))[0])

    def _amounts(self, start: float, parts: Floats) -> dict[Attribute, float]:
        amounts = in_money(self.model.design, start, parts).tolist()
        pairs = zip(self.attribution.attributes, amounts, strict=True)
        return dict(sorted(pairs, key=lambda pair: (-abs(pair[1]), pair[0])))
