"""A media model of some of a market's cells: its terms, its estimates and its draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.data.dataset import Dataset
from fitline.design.design import Design, Factor, Term, nested, plain_terms
from fitline.design.encoding import encode
from fitline.errors import FitlineError
from fitline.inference.residuals import ResidualDistribution
from fitline.inference.widening import Horizon
from fitline.io.batch import Batch
from fitline.media.calendar import day_numbers
from fitline.media.estimator import baseline
from fitline.media.estimator.background import Background
from fitline.media.estimator.baseline import BaselineTerm
from fitline.media.estimator.cautions import cautions_of
from fitline.media.estimator.columns import Scaling
from fitline.media.estimator.curves import DECAY, DIMENSIONS, PARAMETERS, ChannelResponse
from fitline.media.estimator.experiments import compared
from fitline.media.estimator.histories import SpendDates
from fitline.media.estimator.noise import Noise
from fitline.media.estimator.peaks import find_peaks
from fitline.media.estimator.posterior import MediaEstimates, estimate
from fitline.media.hyperparameters import TUNABLE, hyperparameters_of
from fitline.media.inputs.options import MediaOptions
from fitline.media.inputs.table import MarketTable
from fitline.media.market import MarketScale, market_of
from fitline.media.records import Caution, Comparison
from fitline.media.tuning import timing_of
from fitline.messages import _
from fitline.methods.problem import FirstPass, Problem
from fitline.model.model import Model
from fitline.settings import Settings
from fitline.spelling import Option
from fitline.stats.imputing import with_imputer

MAX_TERMS = 1_000  # of the baseline, whose variances take cubic time to learn
SPARE_ROWS = 6  # beyond two for each channel and one for each region
DIGITS = 4  # of the parameters in a term's name


@dataclass(frozen=True, kw_only=True, eq=False)
class CellDataset(Dataset):
    """Rows that are held as one batch."""

    batch: Batch

    def count(self) -> int:
        return self.batch.size

    def batches(self, fingerprints: bool = False) -> Iterator[Batch]:
        yield self.batch


class Findings(NamedTuple):
    """A model's estimates, and by channel what should be known before they are acted on."""

    estimates: MediaEstimates
    cautions: list[tuple[Caution, ...]]
    comparisons: list[tuple[Comparison, ...]]


@dataclass(frozen=True, eq=False)
class ModelBuilder:
    """Makes the model of a market's table from some of its cells. The backtest uses fewer."""

    table: MarketTable
    settings: Settings
    options: MediaOptions
    fitted: Mask  # by cell; all of these are usable

    def findings(self, channels: Sequence[str], kept: int) -> Findings:
        """The estimates with these channels, which may be none. Each chain keeps `kept` draws.

        The data is fitted alone first. A test then overrules it if they conflict, or if the
        channel failed a check; a range does so only if they conflict.
        """
        responses = [self.responses[name] for name in channels]
        background, random = self._background[0], np.random.default_rng(self.settings.seed)
        growth = None
        if factor := self._growth:
            growth = factor.evaluate({factor.columns[0]: self.table.cells.dates})[:, 0]
        unaided = [replace(response, plausible=None, lifts=()) for response in responses]
        found = estimate(background, unaided, growth, background.y[None][:0], kept, random)
        controls = [column.name for column in self.table.controls]
        cautions = cautions_of(found, channels, controls) if channels else []
        comparisons = [
            tuple(compared(claim, found, at) for claim in response.claims)
            for at, response in enumerate(responses)
        ]
        if any(comparisons):
            held = []
            for at, response in enumerate(responses):
                if any(c.conflicts for c in comparisons[at]) or (response.lifts and cautions[at]):
                    held += [found.curves[at], response.spend]
                    cautions[at] = ()
            columns = np.reshape(held, (-1, *background.y.shape))
            found = estimate(background, responses, growth, columns, kept, random)
        return Findings(found, cautions, comparisons)

    def model(self, channels: Sequence[str], found: MediaEstimates) -> Model:
        """The model that these estimates for these channels make."""

        def factors(at: int, params: Floats, tuned: bool = True) -> tuple[Factor, ...]:
            return self._factors(channels[at], found.responses[at], params, tuned)

        terms = [Term(factors(at, params)) for at, params in enumerate(found.params[0])]
        tuned = [f for term in terms for f in nested([term]) if f.function in TUNABLE]
        region = Factor("C", (str(self.table.cells.region),))
        regional = [Term((region, *term.factors)) for term in terms[: found.regional.shape[1]]]
        for (a, b), params, *_rest in found.pairs:
            terms.append(Term(factors(a, params[0], False) + factors(b, params[1], False)))
        first = self._summarised(terms, regional)
        coef = self._coefficients(found, first, regional)
        counts = [response.dimensions if self.timeline else DECAY for response in found.responses]
        used = np.arange(PARAMETERS) < np.reshape(counts, (-1, 1))
        tuning = replace(
            timing_of(first.problem.rows.design),
            hyperparameters=hyperparameters_of(tuned),
            chosen=tuple(value for factor in tuned for value in factor.params),
            validated=False,
            rows=int(self.fitted.sum()),
            draws=found.params[1:, used],
            coef=coef[1:],
            ar1=found.noise.ar1,
        )
        model = first.model(float(coef[0, 0]), coef[0, 1:], 0.0, ResidualDistribution(None))
        return self._with_errors(replace(model, stats=None, application=tuning), found, coef)

    @property
    def least_rows(self) -> int:
        return 2 * len(self.table.channels) + self.table.cells.shape[0] + SPARE_ROWS

    @property
    def has_enough_rows(self) -> bool:
        periods = np.unique(self.table.cells.periods[self.fitted])
        return len(periods) > 1 and self.fitted.sum() >= self.least_rows

    @cached_property
    def sizes(self) -> Floats:
        return self.table.cells.sizes(self.table.target, self.fitted)

    @cached_property
    def parts(self) -> list[BaselineTerm]:
        table, cells = self.table, self.table.cells
        dates = cells.dates[np.unique(cells.periods[self.fitted])]
        parts = baseline.time_parts(cells, dates)
        if self._growth:  # or a channel that multiplies it would stand in for it
            parts.append(BaselineTerm(Term((self._growth,)), ["growth"], "free"))
        if self.options.holidays:
            parts += baseline.holiday_parts(cells, self.options.holidays)
        parts += (
            controls := baseline.control_parts(table.controls, cells.batch, int(self.fitted.sum()))
        )
        for name in (part.term.columns[0] for part in controls if part.kind == "free"):
            values = np.where(cells.present, cells.grid(cells.batch.numbers[name]), np.nan)
            values /= self.sizes[:, None] if name in table.extensive else 1
            parts += baseline.shape_parts(name, values, self.timeline)
        if cells.region:
            parts.append(BaselineTerm(Term((Factor("C", (cells.region,)),)), [baseline.LEVELS]))
        return parts + self._peaks(dates, parts)

    @cached_property
    def design(self) -> Design:
        """The design with every column, and no terms yet."""
        table = self.table
        sizes = dict(zip(table.cells.region_keys, self.sizes.tolist(), strict=False))
        market = MarketScale(tuple(table.channels), table.cells.region, sizes, table.extensive)
        return replace(table.design(self.settings), preparation=market)

    @cached_property
    def _rows(self) -> Dataset:
        table, design = self.table, self.design
        rows = CellDataset(
            design=design, batch=table.cells.batch, keep=self.fitted, schema=table.schema
        )
        if not table.controls:
            return rows
        plain = replace(design, terms=plain_terms(table.controls), preparation=None)
        imputer = with_imputer(replace(rows, design=plain)).design.imputer
        return replace(rows, design=replace(design, imputer=imputer))

    def _summarised(self, before: Sequence[Term], after: Sequence[Term]) -> FirstPass:
        """The first pass over a design of the baseline's terms, with others before and after."""
        design = replace(self._rows.design, terms=(*before, *(p.term for p in self.parts), *after))
        problem = Problem(self.settings, replace(self._rows, design=design))
        return problem.summarise(all_levels=True)

    @cached_property
    def _background(self) -> tuple[Background, Scaling]:
        cells, first = self.table.cells, self._summarised((), ())
        if (count := len(first.column_map.terms)) > MAX_TERMS:
            raise FitlineError(
                _(
                    "The controls make {count:,} terms, and the limit is {most:,}. Name fewer "
                    "with {features}."
                ),
                count=count,
                most=MAX_TERMS,
                features=Option("features"),
            )
        block = encode(first.problem.rows.design, cells.batch, self.fitted)[0]
        sizes = self.sizes[cells.regions[self.fitted]]
        x = block.x.T
        if block.groups:
            x = np.vstack([x, first.column_map.sparse(block).toarray().T])
        x = x / sizes
        scaling = Scaling.of(
            x, self.parts, first.problem.rows.design, first.column_map, cells.region_keys
        )
        root = np.ones(len(sizes)) if block.weights is None else np.sqrt(block.weights)
        root = cells.grid(root / np.sqrt(np.mean(root**2)), self.fitted)
        y = cells.grid(block.y / sizes, self.fitted)
        columns = cells.grid(scaling.columns(x), self.fitted)
        noise = Noise(root, root, bool(cells.clock))
        return Background.of(y, columns, scaling.groups, noise), scaling

    def _coefficients(
        self, found: MediaEstimates, first: FirstPass, regional: list[Term]
    ) -> Floats:
        """The coefficients as (1 + draws, 1 + terms): the intercept first, then the channels."""
        count, column_map = found.effects.shape[1], first.column_map
        coef = self._background[1].coefficients(found.baseline, count, len(column_map.terms))
        coef[:, 1 : 1 + count] = found.effects
        for term, own in zip(regional, found.regional.swapaxes(0, 1), strict=True):
            at = column_map.indices([(term.groups[0], key) for key in self.table.cells.region_keys])
            coef[:, 1 + at[at >= 0]] = own[:, at >= 0]
        return coef

    @cached_property
    def _growth(self) -> Factor | None:
        periods, level = self._averages([self.table.target])
        return baseline.growth_factor(
            self.table.cells, self.table.cells.dates[periods], level[:, 0]
        )

    def _averages(self, names: Sequence[str]) -> tuple[Integers, Floats]:
        """The fitted periods, and these columns in each for a region of average size."""
        cells = self.table.cells
        periods = np.unique(cells.periods[self.fitted])
        sizes = cells.by_period(self.sizes[cells.regions] * self.fitted)[periods]
        values = np.reshape([cells.batch.numbers[name] for name in names], (-1, len(self.fitted)))
        totals = cells.by_period(np.nan_to_num(values, posinf=0, neginf=0) * self.fitted)
        return periods, np.asarray(totals[:, periods] / sizes).T

    def _peaks(self, dates: Floats, parts: list[BaselineTerm]) -> list[BaselineTerm]:
        cells, table = self.table.cells, self.table
        if not cells.clock or not cells.clock.dated or cells.days < 1:
            return []
        periods, others = self._averages([c.name for c in table.controls if c.kind == "number"])
        holidays = (p.term for p in parts if p.groups in (["holidays"], ["days of the month"]))
        others = np.hstack(
            [others, *(term.evaluate({cells.clock.name: dates}) for term in holidays)]
        )
        windows, jumps = find_peaks(
            day_numbers(dates),
            round(cells.days),
            self._averages([table.target])[1][:, 0],
            self._averages(table.channels)[1],
            baseline.smooth_columns(cells, dates)[periods],
            others - np.median(others, axis=0),
        )
        factors = [Factor("yearly", (cells.clock.name,), window) for window in windows]
        knots = (tuple(dates[row - 1 : row + 1].round(6).tolist()) for row in jumps)
        factors += [Factor("ramps", (cells.clock.name,), ends) for ends in knots]
        return [BaselineTerm(Term((factor,)), ["peaks"], "free") for factor in factors]

    @cached_property
    def timeline(self) -> SpendDates | None:
        return SpendDates.of(self.table.cells) if self.table.cells.clock else None

    @cached_property
    def responses(self) -> dict[str, ChannelResponse]:
        cells, channels, sizes = self.table.cells, self.table.channels, self.sizes[:, None]
        ranges, lifts = self.options.ranges(channels), self.options.lifts(channels)
        return {
            name: ChannelResponse(
                spend=cells.grid(np.nan_to_num(cells.batch.numbers[name])) / sizes,
                sizes=sizes,
                present=cells.present,
                timeline=self.timeline,
                days=cells.days,
                plausible=ranges.get(name),
                lifts=lifts.get(name, ()),
            )
            for name in channels
        }

    def _factors(
        self, name: str, response: ChannelResponse, params: Floats, tuned: bool
    ) -> tuple[Factor, ...]:
        """A channel's curve, with its carry-over inside, then what its strength moves with.

        In a product of two channels it is not `tuned`. A steepness of 1 is then left out of its
        name, so that it is not taken for the channel's own curve, which varies between draws.
        """
        half, steepness, *carried = (
            float(f"{x:.{DIGITS}g}") for x in params[: response.dimensions]
        )
        curve = (half, steepness) if tuned or steepness > 1 else (half,)
        if not (clock := self.table.cells.clock):
            return (Factor("saturate", (name,), curve),)
        columns, strengths = (name, clock.name), []
        if response.drifts:  # its dates need more digits
            carried, drift = carried[:2], params[DIMENSIONS:].round(DIGITS)
            strengths.append(Factor("drift", columns, tuple(drift.tolist())))
        if self._growth and response.growth is not None:
            strengths.append(self._growth)
        stock = Factor("carryover", columns, tuple(carried), memory=response.history)
        return Factor("saturate", columns, curve, stock), *strengths

    def _with_errors(self, model: Model, found: MediaEstimates, coef: Floats) -> Model:
        cells = self.table.cells
        block = encode(model.design, cells.batch, self.fitted)[0]
        errors = block.y - model.predict(cells.batch)[self.fitted]
        squares = errors**2 * (1 if block.weights is None else block.weights)
        goodness, df = model.goodness, max(round(len(errors) - found.edf), 1)
        sigma = float(np.sqrt(squares.sum() / df * goodness.count / goodness.weight))
        spread = ResidualDistribution(sigma, df, horizon=self._horizon(model, coef))
        design = model.design
        if cells.region:
            by_cell = np.full(cells.batch.size, np.nan)
            by_cell[self.fitted] = squares
            noise = np.sqrt(cells.region_means(by_cell) / (squares.mean() or 1)).tolist()
            design = replace(design, preparation=replace(market_of(design), noise=tuple(noise)))
        goodness = replace(goodness, rss=float(squares.sum()))
        return replace(model, design=design, goodness=goodness, noise=spread)

    def _horizon(self, model: Model, coef: Floats) -> Horizon | None:
        """The base goes on drifting after the last date, as much as it did before."""
        clock = self.table.cells.clock
        drift = next((part.term for part in self.parts if part.groups == ["drift"]), None)
        if not drift or not clock or self.table.cells.region:
            return None
        at, knots = dict(model.design.dense_terms)[drift], drift.factors[0].params
        walk = np.sqrt(np.mean(coef[:, 1:][:, at] ** 2) / (knots[1] - knots[0]))
        return Horizon(clock.name, knots[0], knots[-1], float(walk), 0.0)
