"""Fills in a fitted media model's record: each channel's summary, and the backtest."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.data.sampling import at_most
from fitline.io.batch import DAYS_IN_YEAR
from fitline.media.calendar import month_day
from fitline.media.estimator.building import Findings, ModelBuilder
from fitline.media.estimator.curves import DECAY, DIMENSIONS, HALF, STEEPNESS
from fitline.media.estimator.posterior import MediaEstimates
from fitline.media.inputs.cells import MarketCells
from fitline.media.records import Backtest, ChannelFit, MediaDetails, Shape, period_text
from fitline.media.tuning import drawn_band, tuning_of
from fitline.model.model import Model

TEST_SHARE = 0.2  # of the periods, which the backtest holds out
MIN_TEST_PERIODS = 4  # with fewer, its errors would say nothing
TEST_SWEEPS = 4  # that each chain keeps there: few, since only the estimate is used
CHANGED_T = 4  # spend counts as changed if the last year's mean is this many standard errors off
CLEAR_PEAK = 3  # standard errors
OUTLYING = 5  # standard deviations from the fit, from which a row is named
MAX_OUTLIERS = 50  # that the model keeps
STRAIGHT_BEND = 0.1  # a curve that is this near its ceiling at the most spend seen is a line


def media_details(builder: ModelBuilder, model: Model, findings: Findings) -> MediaDetails:
    found = findings.estimates
    table, cells, timeline = builder.table, builder.table.cells, builder.timeline
    last_year = np.ones(cells.shape[1], bool)
    if cells.clock:
        days_ago = (cells.dates[-1] - cells.dates) * cells.clock.unit
        last_year = days_ago < DAYS_IN_YEAR - cells.days / 2
    spend = cells.grid(np.nan_to_num([cells.batch.numbers[name] for name in table.channels]))
    changed = _has_changed(spend.sum(axis=1), last_year)
    current = spend[..., last_year if changed else slice(None)].mean(axis=-1)
    channels = [
        _channel(name, findings, index, spend[index], current[index], builder)
        for index, name in enumerate(table.channels)
    ]
    recent = {
        column.name: cells.region_means(cells.batch.numbers[column.name], last_year[cells.periods])
        for column in table.controls
        if column.kind == "number"
    }
    groups = {group for part in builder.parts for group in part.groups}
    if any(part.kind == "free" for part in builder.parts if part.groups[0] in ("numbers", "flags")):
        groups -= {"numbers", "flags"}
    parts = {"trend": "trend", "season 0": "season", "weekday": "weekdays", "holidays": "holidays"}
    parts |= dict.fromkeys(("numbers", "flags"), "shrunk")
    return MediaDetails(
        channels=tuple(channels),
        reading=replace(table.reading, absent=int(timeline.gaps.sum()) if timeline else 0),
        region=cells.region,
        regions=cells.shape[0],
        baseline=tuple(dict.fromkeys(word for group, word in parts.items() if group in groups)),
        peaks=_clear_peaks(model),
        outliers=_outliers(cells, found),
        pairs=tuple((table.channels[a], table.channels[b]) for (a, b), *_rest in found.pairs),
        multiplied=found.responses[0].growth is not None,
        current_since=float(cells.dates[last_year][0]) if changed else None,
        usual={name: tuple(values.tolist()) for name, values in recent.items()},
        backtest=_backtest(builder),
    )


def _backtest(builder: ModelBuilder) -> Backtest | None:
    """Everything is learnt again without the test rows: the peaks, the shapes and the shrinkage."""
    table, cells = builder.table, builder.table.cells
    periods = np.unique(cells.periods[builder.fitted])
    count = round(TEST_SHARE * len(periods))
    later = (
        periods[-count:] if cells.clock else periods[at_most(count, periods, builder.settings.seed)]
    )
    test = builder.fitted & np.isin(cells.periods, later)
    earlier = replace(builder, fitted=builder.fitted & ~test)
    if count < MIN_TEST_PERIODS or not earlier.has_enough_rows:
        return None
    models = (
        earlier.model(channels, earlier.findings(channels, TEST_SWEEPS).estimates)
        for channels in (table.channels, [])
    )
    predicted = np.array([model.predict(cells.batch.take(test)) for model in models])
    errors = np.sqrt(np.mean((predicted - cells.batch.numbers[table.target][test]) ** 2, axis=1))
    later = later if cells.clock else later[:0]
    totals = cells.grid(predicted, test).sum(axis=1)[:, later]
    return Backtest(
        dates=cells.dates[later],
        rows=int(test.sum()),
        rmse=float(errors[0]),
        rmse_without=float(errors[1]),
        predicted=totals[0],
        predicted_without=totals[1],
    )


def _has_changed(spend: Floats, last_year: Mask) -> bool:
    """Whether any channel's last year differs from its earlier ones by more than chance."""
    if (~last_year).sum() < last_year.sum() / 4:
        return False
    new, old = spend[:, last_year], spend[:, ~last_year]
    error = np.sqrt(new.var(axis=1) / new.shape[1] + old.var(axis=1) / old.shape[1])
    change = np.abs(new.mean(axis=1) - old.mean(axis=1))
    return bool(np.any(change > CHANGED_T * error + 1e-9 * spend.mean(axis=1)))


def _channel(
    name: str,
    findings: Findings,
    index: int,
    spend: Floats,
    current: Floats,
    builder: ModelBuilder,
) -> ChannelFit:
    found = findings.estimates
    params, totals = found.params[:, index], spend.sum(axis=0)
    returns, response = found.returns[:, index], found.responses[index]
    shape: Shape = "diminishing"
    if params[0, STEEPNESS] > 1:
        shape = "s_shaped"
    elif response.spend.max() < STRAIGHT_BEND * params[0, HALF]:
        shape = "straight"
    dated = bool(builder.table.cells.clock)
    window = drift = None
    if response.drifts:
        drift = float(np.exp(-params[0, DIMENSIONS]))
    elif response.extension:
        start, width = params[0, DIMENSIONS : response.dimensions].tolist()
        window = round(start), round(start + width - 1)
    return ChannelFit(
        name=name,
        roi=float(returns[0]),
        roi_range=_range(returns),
        decay=float(params[0, DECAY]) if dated else None,
        decay_range=_range(params[:, DECAY]) if dated else None,
        shape=shape,
        current=tuple(current.tolist()),
        seen=(float(totals.min()), float(totals.max())),
        informed=bool(response.claims),
        cautions=findings.cautions[index],
        comparisons=findings.comparisons[index],
        window=window,
        drift=drift,
    )


def _range(values: Floats) -> tuple[float, float]:
    _value, low, high = drawn_band(values[:, None], 0.95)
    return float(low[0]), float(high[0])


def _outliers(cells: MarketCells, found: MediaEstimates) -> tuple[str, ...]:
    """The names of the rows that lie far from the fit, the farthest first."""
    assert found.noise.distances is not None
    distances = found.noise.distances[cells.regions, cells.periods]
    far = np.argsort(-distances)[: min(np.count_nonzero(distances > OUTLYING), MAX_OUTLIERS)]
    if not cells.clock:
        return tuple(str(cell + 1) for cell in far)
    names = [period_text(cells.dates[cells.periods[cell]], cells.clock.dated) for cell in far]
    if cells.region:
        labels = cells.batch.levels[cells.region].labels
        names = [f"{labels[cells.regions[c]]} {name}" for c, name in zip(far, names, strict=True)]
    return tuple(names)


def _clear_peaks(model: Model) -> tuple[str, ...]:
    coef = tuning_of(model).coef
    assert coef is not None
    errors = coef[:, 1:].std(axis=0)
    peaks = [
        month_day(term.factors[0].params[0])
        for term, at in model.design.dense_terms
        if term.factors[0].function == "yearly"
        and abs(model.layout_coef[at.start]) > CLEAR_PEAK * errors[at.start]
    ]
    return tuple(sorted(set(peaks)))
