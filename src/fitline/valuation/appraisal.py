"""Valuing one home: the figure, its reasons, and the comparable sales."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from fitline.errors import FitlineError
from fitline.io.batch import date_text
from fitline.io.guessing import checks_guesses
from fitline.messages import _
from fitline.methods.options import reading_from
from fitline.model.effects import Attribute, scores, typical_row
from fitline.model.inputs import optional_columns
from fitline.model.model import Model
from fitline.screening.overrules import row_numbers
from fitline.spelling import Option
from fitline.valuation.adjusting import Adjuster, by_size
from fitline.valuation.attribution import Attribution, in_money
from fitline.valuation.bracketing import SHORTLIST, bracketing, sides_of
from fitline.valuation.home import read_date, read_home
from fitline.valuation.likeness import Likeness
from fitline.valuation.lines import Lines
from fitline.valuation.market_index import Market, MarketIndex
from fitline.valuation.rates import read_rates
from fitline.valuation.results import Appraisal, Choices
from fitline.valuation.sales import Pool, Sale, Sales, Until, label_keys
from fitline.valuation.screened import Rows, screening_options
from fitline.valuation.subject import Subject, value_subject

MAX_COMPARABLES = 20


def value(
    model: Model,
    home: Mapping[str, object],
    sales: Any = None,
    *,
    date: object = None,
    level: float = 0.95,
    comparables: int = 5,
    label: str | None = None,
    choose: Rows = None,
    reject: Rows = None,
    rates: Mapping[str, object] | None = None,
    **options: Any,
) -> Appraisal:
    """Value one home, given as a dict by column; attributes that it lacks are assumed.

    sales: a file or table in which to find comparable sales.
    date: the day to value it as of; by default, that of the model's latest sale.
    label: what names the home, such as its address.
    choose, reject: data rows of `sales` that must, and must not, be among the comparables.
    rates: your own rates for the grid, as `{"area": 1500, "date": "4%", "garage:yes": 9000}`.

    The other options are those of `Valuer`, which reads the sales once for many homes.
    """
    return Valuer(model, sales, **options).value(
        home,
        date=date,
        level=level,
        comparables=comparables,
        label=label,
        choose=choose,
        reject=reject,
        rates=rates,
    )


def market_index(model: Model, sales: Any, *, date: object = None, **options: Any) -> MarketIndex:
    """The index by which sales are adjusted for time, to the last sale or on to `date`."""
    return Valuer(model, sales, **options).index(date)


class Valuer:
    """A model and its sales, prepared once. Threads may share it.

    `screen`, `keep_rows` and `drop_rows` overrule the screening of the sales, as in `fit`. The
    other options say how to read them.
    """

    @checks_guesses
    def __init__(
        self,
        model: Model,
        sales: Any = None,
        *,
        screen: bool | None = None,
        keep_rows: Rows = None,
        drop_rows: Rows = None,
        **reading: Any,
    ) -> None:
        self.model, self.likeness = model, Likeness(model)
        self.sales = self.market = None
        if sales is not None:
            settings = reading_from(reading, model.settings)
            options = screening_options(screen, keep_rows, drop_rows)
            self.sales = Sales(model, self.likeness, sales, settings, options)
        else:
            need_sales(screen=screen, keep_rows=keep_rows, drop_rows=drop_rows, **reading)
        self.lines = Lines(model, self.sales.sample if self.sales else None)
        self.typical, self.date_column = typical_row(model), self.lines.date
        self.coordinates = self.lines.coordinates
        if self.date_column:  # today's typical home, not that of the middle of the data
            self.typical[self.date_column] = model.column_stats.extents[self.date_column].high
            if self.sales:
                self.market = Market(model, self.lines, self.typical, self.sales.sample)
        self._labels = [column.name for column in optional_columns(model)]
        self._labels += self.sales.labels if self.sales else []
        self.attribution = Attribution(model, self.lines.all)
        self._adjuster = Adjuster(self.lines, self.attribution, self.market)

    def index(self, date: object = None) -> MarketIndex:
        """As `fitline.market_index`."""
        until = None if date is None else read_date(self.model, date)[1]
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
        choose: Rows = None,
        reject: Rows = None,
        rates: Mapping[str, object] | None = None,
    ) -> Appraisal:
        """As `fitline.value`."""
        model, clock = self.model, self.date_column
        choices = self._choices(comparables, choose, reject, rates)
        given, absent, unused = read_home(model, home, date, self._labels)
        if clock in given and np.isnan(given[clock]):
            del given[clock]
        until = (clock, float(given[clock])) if clock and clock in given else None
        typical = self.typical | dict([until] if until else [])
        assumed = [attribute for attribute in absent if attribute != (clock,)]
        subject = value_subject(self.likeness, typical | given, assumed, unused, level)
        row = subject.home
        starts, parts = self.attribution.between([typical], row)
        steps = dict(zip(self.lines.all, parts[0].tolist(), strict=True)) | subject.extras
        amounts = in_money(model.design, float(starts[0]), np.array([*steps.values()]))
        attributions = by_size(dict(zip(steps, amounts.tolist(), strict=True)))
        attributions.pop((clock or "",), None)  # both homes are valued on the same day
        compared = nearby = None
        if self.sales:
            found, nearby = self._comparable_sales(subject, assumed, until, comparables, choices)
            pair = () if self.coordinates in assumed else self.coordinates
            compared = self._adjuster.comparables(subject, found, choices.rates, pair)
        return Appraisal(
            lines=self.lines,
            label=str(label or "").strip() or None,
            labels={name: cell for name, cell in unused.items() if name in self._labels},
            value=subject.value,
            lower=subject.lower,
            upper=subject.upper,
            level=level,
            date=date_text(float(row[clock])) if clock else None,
            home=row,
            typical=typical,
            typical_value=float(model.design.restore(starts)[0]),
            attributions=attributions,
            assumed=assumed,
            unused=[name for name in unused if name not in self._labels],
            flags=subject.flags,
            comparables=compared,
            dated=until is not None,
            choices=choices,
            screened=len(self.sales.screening.indices) if self.sales else 0,
            nearby=nearby.batch if nearby else None,
            market=self.market,
        )

    def _choices(
        self, count: int, choose: Rows, reject: Rows, rates: Mapping[str, object] | None
    ) -> Choices:
        chosen, rejected = row_numbers("choose", choose), row_numbers("reject", reject)
        check_count(count, len(chosen))
        if not self.sales:
            need_sales(choose=chosen or None, reject=rejected or None, rates=rates or None)
            return Choices()
        self.sales.check_rows(chosen + rejected)
        for row in set(chosen) & set(rejected):
            raise FitlineError(
                _("Row {row:,} is both chosen and rejected. Take it out of one list."), row=row
            )
        return Choices(chosen, rejected, tuple(read_rates(self.lines, rates or {})))

    def _comparable_sales(
        self, subject: Subject, assumed: list[Attribute], until: Until, count: int, choices: Choices
    ) -> tuple[list[Sale], Pool]:
        """The comparables, and the shortlist from which they come."""
        assert self.sales
        model, home, chosen = self.model, subject.home, choices.chosen
        pool = self.sales.shortlist(home, SHORTLIST, until, chosen + choices.rejected, assumed)
        if chosen:
            pool = Pool.joined([self.sales.chosen(chosen), pool])
        prices = pool.batch.numbers[model.target]
        valid = np.isfinite(prices) & (prices > 0)
        if pool.batch.size:  # the model's terms may not take a sale's values
            valid &= np.isfinite(scores(model, pool.batch))
        for index in np.flatnonzero(~valid[: len(chosen)]):
            raise FitlineError(
                _("Row {row:,} has no price, or the model cannot value it. Choose another sale."),
                row=chosen[index],
            )
        others = pool.usable.copy()
        for name in subject.cells.keys() & self.sales.identifiers:  # not the home's own sale
            assert pool.batch.raw is not None
            others &= label_keys(pool.batch.raw[name]) != label_keys(
                pl.Series([subject.cells[name]])
            )
        usable = valid & (others | (np.arange(len(valid)) < len(chosen)))
        figures = {model.target: subject.value} | {n: home[n] for n in [self.lines.size] if n}
        ours = {name: np.array([number], float) for name, number in figures.items()}
        sides = sides_of(pool.batch, np.arange(len(valid))[None], ours)
        picks = bracketing(sides, usable[None], max(count, len(chosen)), len(chosen))[0]
        return [pool.sale(model, index) for index in picks[picks >= 0].tolist()], pool


def check_count(*counts: int) -> None:
    if counts[0] < 1 or max(counts) > MAX_COMPARABLES:
        raise FitlineError(_("Ask for 1 to {most} comparable sales.").format(most=MAX_COMPARABLES))


def need_sales(**options: object) -> None:
    for name in (name for name, given in options.items() if given is not None):
        raise FitlineError(
            _("{option} applies to comparable sales. Give {sales}, or drop it."),
            option=Option(name),
            sales=Option("sales"),
        )
