"""Valuing one home: the figure, its reasons, and the comparable sales."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.methods.options import settings_from
from fitline.model.effects import (
    Attribute,
    Row,
    batch_of,
    coordinates,
    is_ordered,
    scores,
    typical_row,
)
from fitline.model.model import Model
from fitline.model.prediction import Request, explain_flag, predict_batch
from fitline.tables.batch import date_text
from fitline.valuation.attribution import Attribution, as_score, in_money
from fitline.valuation.home import read_home, sale_date
from fitline.valuation.likeness import Likeness, kilometres
from fitline.valuation.results import Appraisal, Comparable

if TYPE_CHECKING:
    from fitline.valuation.sales import Sale

MOST_COMPARABLES = 20
SIMILAR_SALES = 25  # from which the attributes that were left out are taken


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
            self.typical[self.date_column] = model.census.extents[self.date_column].high
        self.sales = None
        if sales is not None:
            from fitline.valuation.sales import Sales

            self.sales = Sales(model, self.likeness, sales, settings_from(reading))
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
        if not 1 <= comparables <= MOST_COMPARABLES:
            raise FitlineError(
                _("Ask for 1 to {most} comparable sales.").format(most=MOST_COMPARABLES)
            )
        given, absent, unused = read_home(model, home, date)
        if clock in given and np.isnan(given[clock]):
            del given[clock]
        until = (clock, float(given[clock])) if clock and clock in given else None
        typical = self.typical | dict([until] if until else [])
        assumed = [attribute for attribute in absent if attribute != (clock,)]
        row = typical | given
        known = [a for a in self.attribution.attributes if a not in assumed]
        similar = self.sales.nearest(row, known, SIMILAR_SALES, until) if self.sales else []
        row, doubt = self._completed(row, assumed, similar)

        predicted = predict_batch(model, batch_of(model, [row]), request)
        figure, flags = float(predicted.prediction[0]), predicted.flags[0]
        if not np.isfinite(figure):
            reasons = " ".join(explain_flag(model, flag) for flag in flags)
            raise FitlineError(_("This home cannot be valued. {reasons}").format(reasons=reasons))
        starts = scores(model, batch_of(model, [row, typical, *(sale.home for sale in similar)]))
        chosen = [s for s, at in zip(similar, starts[2:], strict=True) if np.isfinite(at)]
        chosen = chosen[:comparables]
        parts = self.attribution.between([typical, *(sale.home for sale in chosen)], row)
        amounts = self._amounts(float(starts[1]), parts[0])
        amounts.pop((clock or "",), None)  # the typical home is valued on the same day
        lower, upper = (
            self._widened(float(starts[0]), float(end[0]), doubt, level)
            for end in (predicted.lower, predicted.upper)
        )
        pair = coordinates(model) if coordinates(model) in known else ()
        compared = [self._adjusted(s, row, p, pair) for s, p in zip(chosen, parts[1:], strict=True)]
        return Appraisal(
            model=model,
            value=figure,
            lower=lower,
            upper=upper,
            level=level,
            date=date_text(float(row[clock])) if clock else None,
            home=row,
            typical=typical,
            typical_value=float(model.design.restore(starts[1:2])[0]),
            attributions=amounts,
            assumed=assumed,
            unused=unused,
            flags=flags,
            comparables=compared if self.sales else None,
            dated=until is not None,
        )

    def _completed(
        self, row: Row, assumed: list[Attribute], similar: list["Sale"]
    ) -> tuple[Row, float]:
        """The home with typical values where it has none, and the variance that guessing adds.

        A large house has a large garage, so the values come from similar sales where there are any.
        """
        if not assumed or len(similar) < 5:
            return row, sum(self.likeness.spreads[attribute] ** 2 for attribute in assumed)
        guesses = [
            [{name: sale.home[name] for name in attribute} for sale in similar]
            for attribute in assumed
        ]
        guesses.append([{n: sale.home[n] for a in assumed for n in a} for sale in similar])
        rows = [row | guess for some in guesses for guess in some]
        *singly, together = scores(self.model, batch_of(self.model, rows)).reshape(len(guesses), -1)
        row = dict(row)
        for attribute, some, worth in zip(assumed, guesses, singly, strict=False):
            row |= self._middle(attribute, some, worth)
        together = together[np.isfinite(together)]
        centre = scores(self.model, batch_of(self.model, [row]))
        return row, float(np.mean((together - centre) ** 2)) if len(together) else 0.0

    def _middle(self, attribute: Attribute, guesses: list[Row], worth: Floats) -> Row:
        """The median number, or the middling level or place."""
        usable = np.isfinite(worth)
        if is_ordered(self.model, attribute):
            worth = np.array([guess[attribute[0]] for guess in guesses], float)
            usable &= np.isfinite(worth)
        if not usable.any():
            return {}
        places = np.flatnonzero(usable)[np.argsort(worth[usable], kind="stable")]
        return guesses[int(places[len(places) // 2])]

    def _widened(self, centre: float, end: float, doubt: float, level: float) -> float | None:
        if not np.isfinite(end) or not doubt:
            return end if np.isfinite(end) else None
        reach = as_score(self.model.design, end) - centre
        wider = np.hypot(reach, NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(doubt))
        return float(self.model.design.restore(np.array([centre + np.copysign(wider, reach)]))[0])

    def _amounts(self, start: float, parts: Floats) -> dict[Attribute, float]:
        amounts = in_money(self.model.design, start, parts).tolist()
        pairs = zip(self.attribution.attributes, amounts, strict=True)
        return dict(sorted(pairs, key=lambda pair: (-abs(pair[1]), pair[0])))

    def _adjusted(self, sale: "Sale", home: Row, parts: Floats, pair: Attribute) -> Comparable:
        here, there = (tuple(float(row[name]) for name in pair) for row in (home, sale.home))
        adjustments = self._amounts(as_score(self.model.design, sale.price), parts)
        apart = kilometres(here, there) if pair else None
        return Comparable(sale.row, sale.labels, sale.home, sale.price, adjustments, apart)
