"""Valuing one home: the figure, its reasons, and the comparable sales."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from fitline.arrays import Integers
from fitline.errors import FitlineError
from fitline.io.batch import Batch, date_text, date_years
from fitline.io.cells.typed import read_values
from fitline.io.names import find_name
from fitline.messages import _
from fitline.model.effects import Attribute, Row, row_of, typical_row
from fitline.model.inputs import optional_columns
from fitline.model.model import Model
from fitline.options import number
from fitline.spelling import Option
from fitline.valuation.adjusting import Adjuster, Sale, by_size
from fitline.valuation.attribution import Shapley, in_money
from fitline.valuation.comparables import SaleSearch
from fitline.valuation.home import known_of, named_batch, read_date, read_home
from fitline.valuation.likeness import Likeness, distance
from fitline.valuation.lines import Lines
from fitline.valuation.market_index import IndexReader, MarketIndex
from fitline.valuation.options import Rows, refuse, row_numbers
from fitline.valuation.rates import Rate, read_rates
from fitline.valuation.records import names_of, roles_of
from fitline.valuation.results import Appraisal, AppraiserChoices
from fitline.valuation.roles import values_property
from fitline.valuation.sales import Sales
from fitline.valuation.subject import Subject, value_subject

MAX_COMPARABLES = 20  # more make no grid that a person reads
MAX_MONTHS = 6000  # five centuries, which is no limit, and which a calendar still holds


def value(
    model: Model,
    home: Mapping[str, object],
    sales: Any = None,
    *,
    date: object = None,
    level: float = 0.95,
    comparables: int = 5,
    label: str | None = None,
    currency: str | None = None,
    choose: Rows = None,
    reject: Rows = None,
    rates: Mapping[str, object] | None = None,
    max_distance: float | None = None,
    max_months: int | None = None,
    **options: Any,
) -> Appraisal:
    """Value one home, given as a dict by column; attributes that it lacks are assumed.

    sales: a file or table in which to find comparable sales.
    date: the day to value it as of; by default, that of the model's latest sale.
    label: what names the home, such as its address.
    currency: what the prices are in, if their cells did not say.
    choose, reject: data rows of `sales` that must, and must not, be among the comparables.
    rates: your own rates for the grid, as `{"area": 1500, "date": "4%", "garage:yes": 9000}`. One
        for a column of `sales` that the model does not use adds a line.
    max_distance: how far a comparable may lie, in kilometres; in the coordinates' own unit if
        those are no degrees.
    max_months: how long before the date it may have sold.

    The other options are those of `Valuer`, which reads the sales once for many homes.
    """
    return Valuer(model, sales, **options).value(
        home,
        date=date,
        level=level,
        comparables=comparables,
        label=label,
        currency=currency,
        choose=choose,
        reject=reject,
        rates=rates,
        max_distance=max_distance,
        max_months=max_months,
    )


def market_index(model: Model, sales: Any, *, date: object = None, **options: Any) -> MarketIndex:
    """The index by which sales are adjusted for time, to the last sale or on to `date`."""
    return Valuer(model, sales, **options).index(date)


class Valuer:
    """A model and its sales, prepared once. Threads may share it.

    `screen`, `keep_rows` and `drop_rows` overrule the screening of the sales, as in `fit`. The
    other options say how to read them.
    """

    def __init__(self, model: Model, sales: Any = None, **options: Any) -> None:
        self.model, likeness = model, Likeness(model)
        self.sales = self.search = self.market = None
        if sales is None:
            need_sales(**options)
        else:
            self.sales = Sales(sales, model, labelled=True, **options)
            self.search = SaleSearch(self.sales, likeness)
        self.lines = Lines(model, self.search.sample if self.search else None)
        self.typical, self.date_column = typical_row(model), self.lines.date
        if self.date_column:  # today's typical home, not that of the middle of the data
            self.typical[self.date_column] = model.column_stats.extents[self.date_column].high
            if self.search:
                self.market = IndexReader(model, self.lines, self.typical, self.search.sample)
        self._labels = [column.name for column in optional_columns(model)]
        self._labels += self.sales.labels.columns if self.sales else []
        self._address = names_of(roles_of(model).address)
        self._labels += self._address
        self.attribution = Shapley(model, self.lines.all)
        self._adjuster = Adjuster(self.lines, self.market, self.attribution)

    def index(self, date: object = None) -> MarketIndex:
        """As `fitline.market_index`."""
        until = read_date(self.model, date)
        if not self.market:
            raise FitlineError(
                _("An index needs sales, and a model that has the sale date among its columns.")
            )
        return self.market.index(until)

    def value(
        self,
        home: Mapping[str, object],
        *,
        date: object = None,
        level: float = 0.95,
        comparables: int = 5,
        label: str | None = None,
        currency: str | None = None,
        choose: Rows = None,
        reject: Rows = None,
        rates: Mapping[str, object] | None = None,
        max_distance: float | None = None,
        max_months: int | None = None,
    ) -> Appraisal:
        """As `fitline.value`."""
        model, clock = self.model, self.date_column
        limits = {"max_distance": max_distance, "max_months": max_months}
        choices = self._choices(comparables, choose, reject, rates, limits)
        others = [*self._labels, *(self.sales.whole.columns if self.sales else ())]
        given, absent, unused = read_home(model, home, date, others)
        if clock in given and np.isnan(given[clock]):
            del given[clock]
        until = float(given[clock]) if clock in given else None
        if values_property(model) or not model.design.imputes:  # as of the latest sale, then
            absent = [attribute for attribute in absent if attribute != (clock,)]
        subject = value_subject(model, self.typical | given, absent, unused, level)
        row, found, nearby = subject.home, list[Sale](), None
        assumed = {name for attribute in absent for name in attribute}
        known = known_of({name: row[name] for name in row if name not in assumed})
        known |= _own_cells(choices.rates, unused)
        if self.sales:
            offered = self._offered(known, until, choices)
            found, nearby = self._comparable_sales(subject, absent, offered, comparables, choices)
        # All homes are compared on one day.
        typical = self.typical | ({clock: row[clock]} if clock else {})
        start, parts = self.attribution.between(typical, row)
        steps = dict(zip(self.lines.all, parts.tolist(), strict=True)) | subject.extras
        amounts = in_money(model.design, start, np.array([*steps.values()]))
        attributions = by_size(dict(zip(steps, amounts.tolist(), strict=True)))
        attributions.pop((clock or "",), None)
        address = {name: _cell(home, name) for name in self._address}
        compared = self._adjuster.comparables(known, address, found, choices.rates)
        return Appraisal(
            lines=self.lines,
            label=str(label or "").strip() or None,
            labels={name: cell for name, cell in unused.items() if name in self._labels},
            address=address,
            value=subject.value,
            lower=subject.lower,
            upper=subject.upper,
            level=level,
            currency=currency or model.design.target.unit,
            date=date_text(float(row[clock])) if clock and (clock,) not in absent else None,
            home=row,
            known=known,
            typical=typical,
            typical_value=float(model.design.restore(np.array([start]))[0]),
            attributions=attributions,
            assumed=absent,
            unused=[name for name in unused if name not in (*self._labels, *known)],
            flags=subject.flags,
            comparables=compared if self.sales else None,
            dated=until is not None,
            choices=choices,
            sales=self.sales,
            nearby=nearby,
            market=self.market,
        )

    def _choices(
        self,
        count: int,
        choose: Rows,
        reject: Rows,
        rates: Mapping[str, object] | None,
        limits: dict[str, Any],
    ) -> AppraiserChoices:
        chosen, rejected = row_numbers("choose", choose), row_numbers("reject", reject)
        check_count(count)
        check_count(len(chosen) or 1)
        if not self.sales:
            need_sales(
                choose=chosen or None, reject=rejected or None, rates=rates or None, **limits
            )
            return AppraiserChoices()
        screening = self.sales.screening
        screening.named("reject", rejected)
        screened = np.flatnonzero(screening.named("choose", chosen) & screening.screened) + 1
        for row in set(chosen) & set(rejected):
            raise FitlineError(
                _("Row {row} is both chosen and rejected. Take it out of one list."), row=row
            )
        for name, limit in limits.items():
            if (
                limit is not None
                and number(name, limit, Integral if name == "max_months" else Real) < 0
            ):
                raise FitlineError(_("{option} cannot be below zero."), option=Option(name))
        own = read_rates(self.lines, rates or {}, self.sales)
        return AppraiserChoices(chosen, rejected, tuple(own), tuple(screened.tolist()), **limits)

    def _offered(self, known: Row, until: float | None, choices: AppraiserChoices) -> Integers:
        """Return the sales to search among. One with no date or place is outside a limit on it."""
        assert self.search
        offered, numbers = self.search.sold_by(until), self.search.sales.batch.numbers
        within = ~np.isin(offered + 1, choices.chosen + choices.rejected)
        if choices.max_distance is not None:
            if not self.lines.is_mapped(known):
                text = _("{option} needs coordinates, in the model and for this home.")
                raise FitlineError(text, option=Option("max_distance"))
            apart = distance(self.lines.coordinates, known, numbers)
            within &= apart[offered] <= choices.max_distance
        if choices.max_months is not None:
            if not (clock := self.date_column) or clock not in known:
                text = _("{option} needs a model that has the sale date among its columns.")
                raise FitlineError(text, option=Option("max_months"))
            day = pl.Series([date_text(float(known[clock]))]).str.to_date()
            first = day.dt.offset_by(f"-{min(choices.max_months, MAX_MONTHS)}mo").item()
            within &= numbers[clock][offered] >= date_years(first)
        return offered[within]

    def _comparable_sales(
        self,
        subject: Subject,
        assumed: list[Attribute],
        offered: Integers,
        count: int,
        choices: AppraiserChoices,
    ) -> tuple[list[Sale], Batch]:
        """Return the comparables, and the shortlist from which they come."""
        assert self.search
        model, search, sales = self.model, self.search, self.search.sales
        home, values = named_batch(model, subject.home, subject.cells), np.array([subject.value])
        wanted = search.wanted(home, pl.DataFrame(subject.cells), values, self.lines.size)
        chosen = np.array(choices.chosen, int) - 1
        picks, near = search.for_home(wanted, offered, count, chosen, assumed)
        found, own = [], [rate.column for rate in choices.rates if rate.unused]
        for index in picks.tolist():
            labels = {cells.name: cells[index] for cells in sales.labels if cells[index]}
            row = row_of(model, sales.batch, index) | {n: sales.cells(n)[index] for n in own}
            address = {name: sales.cells(name)[index] for name in self._address}
            price = float(sales.screening.prices[index])
            found.append(Sale(index + 1, price, row, labels, address))
        return found, sales.batch.take(near)


def _cell(home: Mapping[str, object], name: str) -> str:
    """Return what was given for this column as text, with no ".0" after a whole number."""
    given = home.get(find_name(name, home) or name)
    return "" if given is None or given != given else str(given).strip().removesuffix(".0")


def _own_cells(rates: Sequence[Rate], given: dict[str, str]) -> dict[str, str]:
    """Return the home's cell of each column that only a rate of the appraiser's uses."""
    columns = {rate.column: rate.unused for rate in rates if rate.unused}
    for name in columns.keys() - given.keys():
        text = _("The rate for {name!r} needs this home's value of it. Give that too.")
        raise FitlineError(text, name=name)
    cells = {name: given[name] for name in columns}
    read_values(list(columns.values()), cells)  # which refuses a typo
    return cells


def check_count(count: int) -> None:
    if not 1 <= count <= MAX_COMPARABLES:
        raise FitlineError(_("Ask for 1 to {most} comparable sales."), most=MAX_COMPARABLES)


def need_sales(**options: object) -> None:
    refuse(_("{option} applies to comparable sales. Give {sales}, or drop it."), **options)
