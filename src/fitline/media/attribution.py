"""A model's rows as they were, and as they would have been with other spend."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Factor, rewritten
from fitline.errors import FitlineError
from fitline.io.batch import DAYS_IN_YEAR, Batch, Column
from fitline.io.cells.typed import read_values
from fitline.io.guessing import checks_guesses
from fitline.io.inputs import open_table
from fitline.io.table import Table
from fitline.media.calendar import later
from fitline.media.channels import channel_names, past_spend, region_index
from fitline.media.history import History
from fitline.media.inputs import spend as long_spend
from fitline.media.inputs.calendar import Clock, with_date
from fitline.media.inputs.cells import as_cells
from fitline.media.inputs.table import check_cells, open_spend, read_whole
from fitline.media.market import market_of
from fitline.media.periods import carriers, history_of
from fitline.media.records import MarketReading, period_text
from fitline.media.tuning import tuning_of
from fitline.media.vocabulary import WEEK
from fitline.messages import _
from fitline.methods.options import reading_from
from fitline.model.model import Model
from fitline.settings import ReadOptions
from fitline.spelling import Option

DRAWN_VALUES = 1_000_000  # rows × draws: with more rows, fewer draws are used
MIN_DRAWS = 160
RUN_ROWS = 20_000
SLACK = 1e-7  # of a year or a period: what rounding may move a date by
# Spellings of a year, a quarter, a week and a month, and the length of each in years.
SPANS = {
    r"\d{4}年?": 1,
    r".*(q[1-4]|季度|四半期).*": 1 / 4,
    r"(\d{4}[- /]?)?(week|wk|[kc]?w) ?\d.*|.*\d[周週]": WEEK / DAYS_IN_YEAR,
    r"\d{4}[-/.年m ]*(\d\d?月?|[^\W\d]+\.?)|(\d\d?|[^\W\d]+)[-/.,'’ ]+(\d\d){1,2}": 1 / 12,
}


class PeriodSeries(NamedTuple):
    """The target and its parts by period, over all regions."""

    dates: Floats
    actual: Floats  # NaN where a row has no target
    expected: Floats
    base: Floats
    contributions: dict[str, Floats]


@dataclass(frozen=True, eq=False)
class _ScaledHistory(History):
    """A history whose spend was multiplied by `factor`, as its opening stock must be too."""

    factor: float = 1.0

    def evaluate(
        self, arguments: Sequence[Floats], params: Sequence[Any], columns: Mapping[str, Any]
    ) -> Floats:
        decay, opening, *window = params
        return super().evaluate(arguments, (decay, self.factor * opening, *window), columns)


@dataclass(frozen=True, eq=False)
class ChannelAttribution:
    """A model with some rows, from which the part of each channel in their target follows."""

    model: Model  # whose histories hold the rows
    rows: Batch
    channels: list[str]
    clock: Column | None
    year_before: "ChannelAttribution | None" = None  # the same span then, if the data has it

    @property
    def periods(self) -> int:
        return len(np.unique(self._times)) if self.clock else self.rows.size

    @property
    def span(self) -> tuple[str, str] | tuple[None, None]:
        if not self.clock:
            return None, None
        dated = self.clock.kind == "date"
        return period_text(self._times.min(), dated), period_text(self._times.max(), dated)

    @property
    def actual(self) -> float | None:
        total = float(self._target.sum())
        return total if np.isfinite(total) else None

    def within(self, start: Any, end: Any, region: str | None = None) -> "ChannelAttribution":
        """The rows from `start` to `end`, both included, in one region or all."""
        here = np.ones(self.rows.size, bool)
        if region is not None:
            regions = market_of(self.model.design).regions(self.rows)
            here = regions == region_index(self.model, region)
        kept = here.copy()
        if start is not None:
            kept &= self._times > self._ends("start", start)[0] - SLACK
        if end is not None:
            kept &= self._times < self._ends("end", end)[1] - SLACK
        if not kept.any():
            first, last = self.span
            text = _("No row lies in those dates. The data runs from {first} to {last}.")
            raise FitlineError(text, first=first, last=last)
        if kept.all():
            return self
        found, tuning = replace(self, rows=self.rows.take(kept)), tuning_of(self.model)
        if not tuning.dated or not tuning.period or np.ptp(times := self._times[kept]) >= 1:
            return found
        # The nearest periods: a year before a week is the week that began 364 days earlier.
        reach = (np.ptp(times) + tuning.period / DAYS_IN_YEAR) / 2
        earlier = here & (np.abs(self._times + 1 - (times.min() + times.max()) / 2) < reach)
        before = replace(self, rows=self.rows.take(earlier))
        return replace(found, year_before=before) if before.periods == found.periods else found

    def spend(self, name: str) -> float:
        return float(np.nansum(self.rows.numbers[name]))

    def scaled(self, names: Collection[str], factor: float) -> "ChannelAttribution":
        """The same rows with all spend on these channels multiplied by `factor`."""

        def with_scaled_history(part: Factor) -> Factor:
            if not (old := History.of(part)) or part.columns[0] not in names:
                return part
            scaled = _ScaledHistory(**vars(replace(old, spend=factor * old.spend)), factor=factor)
            return replace(part, memory=scaled)

        model = replace(self.model, design=rewritten(self.model.design, with_scaled_history))
        numbers = self.rows.numbers | {name: factor * self.rows.numbers[name] for name in names}
        return replace(self, model=model, rows=replace(self.rows, numbers=numbers))

    def total(self, only: Collection[str] | None = None) -> Floats:
        """The stack of the expected total. With `only`, just for differences in those columns."""
        # A media model's draws share few curves, so all of them are affordable.
        draws = None if self.model.media else max(DRAWN_VALUES // self.rows.size, MIN_DRAWS)
        return np.asarray(sum(self.model.uncertainty.total(run, only, draws) for run in self._runs))

    @cached_property
    def series(self) -> PeriodSeries:
        """The estimates alone."""
        dates, periods = np.unique(self._times, return_inverse=True)

        def expected(scaled: Collection[str]) -> Floats:
            found = self.scaled(scaled, 0)
            values = np.hstack([found.model.uncertainty.stack(r, draws=0)[0] for r in found._runs])
            return np.bincount(periods, values).astype(float)

        whole, actual = expected(()), np.bincount(periods, self._target).astype(float)
        added = {name: whole - expected([name]) for name in self.channels}
        return PeriodSeries(dates, actual, whole, expected(self.channels), added)

    def carried_share(self, name: str) -> float:
        """The spend that carries into these rows, less what carries out, over their own."""
        factor, market = carriers(self.model.design).get(name), market_of(self.model.design)
        if not factor or not self.spend(name):
            return 0.0
        rows = market.prepared(self.rows)
        stocks = factor.evaluate(rows.numbers | rows.levels)[:, 0] * market.row_sizes(rows)
        return float(np.nansum(stocks) / self.spend(name) - 1)

    @property
    def _target(self) -> Floats:
        return self.rows.numbers.get(self.model.target, np.full(self.rows.size, np.nan))

    @property
    def _times(self) -> Floats:
        if not self.clock:
            raise FitlineError(_("This needs dates, and the model has none."))
        return self.rows.numbers[self.clock.name]

    def _ends(self, option: str, given: Any) -> tuple[float, float]:
        """When the day, numbered period or longer span opens, and when the next does."""
        assert self.clock
        name, text, dated = self.clock.name, str(given).strip(), self.clock.kind == "date"
        spans = (span for form, span in SPANS.items() if re.fullmatch(form, text.lower()))
        years = next(spans, 1 / DAYS_IN_YEAR) if dated else 2 * SLACK
        try:
            typed = f"{text[:4]}-01-01" if years == 1 else given
            first = float(read_values([self.clock], {name: typed}).numbers[name][0])
        except FitlineError as error:
            message = _("{option} needs a date such as {example}, not {value!r}.")
            example = self.span[0]
            raise FitlineError(
                message, option=Option(option), example=example, value=given
            ) from error
        if years == 1 / 12 and not period_text(first, dated).endswith("-01"):
            years = WEEK / DAYS_IN_YEAR  # 202306 is a week, in a column of weeks
        return first, float(later(first, years, np.array([1]))[0])

    @property
    def _runs(self) -> Iterator[Batch]:
        starts = range(0, self.rows.size, RUN_ROWS)
        return (self.rows.take(slice(start, start + RUN_ROWS)) for start in starts)


@checks_guesses
def attribute(
    model: Model,
    data: Any,
    *,
    channels: Sequence[str] | None = None,
    spend: Any = None,
    **reading: Any,
) -> ChannelAttribution:
    """The rows of `data`, read as the model's own were. An attribution stands as it is."""
    if isinstance(data, ChannelAttribution):
        return data
    # A file is read as the model's own was, unless other options are given.
    fitted = {field.name: getattr(model.settings, field.name) for field in fields(ReadOptions)}
    given = {name: value for name, value in reading.items() if value is not None}
    design, settings = model.design, reading_from(fitted | given)
    names = channel_names(model, channels)
    timed = tuning_of(model).clock
    dates = (c for c in design.columns if c.name == timed or (c.kind == "date" and not timed))
    clock = next(dates, None)
    market, own = market_of(design), model.media.reading if model.media else MarketReading()
    # Dates and spend that a media model's fit made are made again, so the table may lack them.
    made = [*market.channels] if spend is not None or own.joined else []
    made += [clock.name] if clock and own.date_parts else []
    needed = [column for column in design.columns if column.name not in made]
    needed += [Column(name, "number") for name in own.date_parts or ()]
    optional = [design.target, *(model.features[name].column for name in made)]
    table = open_table(data, settings, needed, optional)
    rows = read_whole(table, table.columns)
    check_cells(rows, model.target, market.channels or names)
    if clock and own.date_parts:
        rows = with_date(rows, clock.name, own.date_parts)
    if model.media:
        long = None if spend is None else open_spend(spend, settings)
        rows = _market_rows(model, rows, clock, long)
    rows = rows.included()
    rows = rows.take(np.isfinite(rows.numbers[clock.name])) if clock else rows
    if not rows.size:
        raise FitlineError(_("{table} has no row to use."), table=table.name)
    return ChannelAttribution(
        replace(model, design=design.continued(lambda: [rows])), rows, names, clock
    )


def _market_rows(model: Model, rows: Batch, clock: Column | None, long: Table | None) -> Batch:
    """One row for each date and region.

    Spend that the rows lack comes from the `long` table, or else from the model's histories.
    """
    market = market_of(model.design)
    own = [name for name in market.channels if name in rows.numbers]
    timed = Clock.of(clock) if clock else None
    cells = as_cells(rows, timed, market.region, model.target, own, drop=True)
    lacking = [name for name in market.channels if name not in own]
    if long:
        found = long_spend.joined(cells, long, lacking or market.channels, model.target)
        return found.cells.batch.take(~found.uncovered)
    if not lacking:
        return cells.batch
    regions, times = market.regions(cells.batch), cells.dates[cells.periods]
    dates = history_of(model.design).dates
    at = np.minimum(dates.searchsorted(times - SLACK), len(dates) - 1)
    if (regions < 0).any() or (np.abs(dates[at] - times) > SLACK).any():
        text = _("The model does not know the spend of all these rows. Give it with {spend}.")
        raise FitlineError(text, spend=Option("spend"))
    known = {name: past_spend(model, name)[regions, at] for name in lacking}
    return cells.with_numbers(known).batch
