"""`fit(channels=…)`: a media model for someone who knows their channels, and no formula."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.data.connecting import is_dask
from fitline.data.dataset import Progress
from fitline.data.sampling import at_most
from fitline.data.splits import held_out
from fitline.data.tensors import is_table
from fitline.design.calendar import month_day
from fitline.design.encoding import encode
from fitline.errors import FitlineError
from fitline.io.account import Account
from fitline.io.batch import DAYS_IN_YEAR
from fitline.media.estimator.building import Builder, CellDataset
from fitline.media.estimator.curves import DECAY, HALF, STEEPNESS
from fitline.media.estimator.posterior import KEPT, Estimate
from fitline.media.inputs.options import NAMES, MediaOptions
from fitline.media.inputs.rows import Cells
from fitline.media.inputs.table import MarketTable, read_market
from fitline.media.uncertainty import drawn_band
from fitline.messages import _
from fitline.methods.options import clash, settings_from
from fitline.methods.validation import validated
from fitline.model.media import Backtest, ChannelFit, MediaDetails, Shape, period_text
from fitline.model.model import Model
from fitline.settings import ReadOptions, Settings
from fitline.spelling import Option

TAKEN = {"features", "exclude", "include", "weights", "missing", "test_size", "test_latest", "seed"}
TAKEN |= {field.name for field in fields(ReadOptions)}
MAX_UNDATED_ROWS = 20_000  # a larger table without dates is sampled
SPARE_ROWS = 6  # beyond two for each channel
TEST_SHARE, MIN_TEST_PERIODS, TEST_SWEEPS = 0.2, 4, 4
CHANGED_T = 4  # spend counts as changed if the last year's mean is this many standard errors off
CLEAR_PEAK = 3  # standard errors
OUTLYING, MAX_OUTLIERS = 5, 50  # standard deviations; and how many such rows are named
STRAIGHT_BEND = 0.1  # a curve that is this near its ceiling at the most spend seen is a line


def fit_media(
    data: Any, target: Any, options: dict[str, Any], progress: Progress | None = None
) -> Model:
    """`options` are the keywords that were given to `fit`."""
    media = MediaOptions(**{name: options.pop(name) for name in NAMES if name in options})
    settings = _settings(data, target, options)
    table = read_market(data, settings, media, progress)
    usable, training, account = _rows(table, settings)
    builder = Builder(table, settings, media, usable & training)
    if not _is_enough(builder):
        raise FitlineError(
            _("{count:,} channels need at least {least:,} rows, and there are {rows:,} to fit."),
            count=len(table.channels),
            least=_least_rows(table),
            rows=np.count_nonzero(builder.fitted),
        )
    model, found = builder.model(table.channels, KEPT)
    details = _details(builder, model, found)
    model = replace(model, account=account, notes=table.notes, details=details)
    if settings.test_size is None:
        return model
    batch = table.cells.batch.take(usable)
    return validated(model, CellDataset(design=model.design, batch=batch, keep=training[usable]))


def _settings(data: Any, target: Any, options: dict[str, Any]) -> Settings:
    if not isinstance(target, str | int) or not is_table(data):
        raise FitlineError(_("Name the target and at least one channel, among a table's columns."))
    if is_dask(data):
        from fitline.data.cluster import not_distributed

        raise not_distributed(str(Option("channels")))
    if not isinstance(options.get("weights", ""), str):
        text = _("With {channels}, give {weights} as the name of a column.")
        raise FitlineError(text, channels=Option("channels"), weights=Option("weights"))
    for name, value in options.items():
        if name not in TAKEN and value != getattr(Settings, name, None):
            if not hasattr(Settings, name) and name not in ("cluster", "device"):
                settings_from({name: value})  # says that there is no such option
            raise clash("channels", name)
    return settings_from({"missing": "keep"} | options | {"target": str(target)})


def _rows(table: MarketTable, settings: Settings) -> tuple[Mask, Mask, Account]:
    """The cells that can be used, those not held out, and what became of each row of the table."""
    cells, design = table.cells, table.design(settings)
    reasons = encode(design, cells.batch)[2] | {("no_spend", ""): table.uncovered}
    usable = ~np.any(list(reasons.values()), axis=0)
    if not cells.clock and usable.sum() > MAX_UNDATED_ROWS:
        rows = np.flatnonzero(usable)
        reasons["not_sampled", ""] = usable.copy()
        reasons["not_sampled", ""][rows[at_most(MAX_UNDATED_ROWS, rows, settings.seed)]] = False
        usable &= ~reasons["not_sampled", ""]
    training = np.ones(cells.batch.size, bool)
    if settings.test_size is not None:
        training = ~held_out(CellDataset(design=design, batch=cells.batch), settings)
        reasons["held_out", ""] = ~training
    source, members = table.source, cells.members
    masks = {} if source.excluded is None else {("where", ""): source.excluded}
    masks["no_place", ""] = members < 0
    masks |= {key: mask[members] for key, mask in reasons.items() if key not in masks}
    taken = np.zeros(source.size, bool)
    for key, mask in masks.items():
        masks[key], taken = mask & ~taken, taken | mask
    needed = [column.name for column in design.needed]
    return usable, training, Account.of(source.select(needed), masks)


def _least_rows(table: MarketTable) -> int:
    return 2 * len(table.channels) + table.cells.shape[0] + SPARE_ROWS


def _is_enough(builder: Builder) -> bool:
    periods = np.unique(builder.table.cells.periods[builder.fitted])
    return len(periods) > 1 and builder.fitted.sum() >= _least_rows(builder.table)


def _backtest(builder: Builder) -> Backtest | None:
    """Everything is learnt again without the test rows: the peaks, the shapes and the shrinkage."""
    table, cells = builder.table, builder.table.cells
    periods = np.unique(cells.periods[builder.fitted])
    count = round(TEST_SHARE * len(periods))
    later = (
        periods[-count:] if cells.clock else periods[at_most(count, periods, builder.settings.seed)]
    )
    test = builder.fitted & np.isin(cells.periods, later)
    earlier = replace(builder, fitted=builder.fitted & ~test)
    if count < MIN_TEST_PERIODS or not _is_enough(earlier):
        return None
    models = (earlier.model(channels, TEST_SWEEPS)[0] for channels in (table.channels, []))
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


def _details(builder: Builder, model: Model, found: Estimate) -> MediaDetails:
    table, cells = builder.table, builder.table.cells
    present = cells.grid(np.ones(cells.batch.size)) > 0
    spend = cells.grid(np.nan_to_num([cells.batch.numbers[name] for name in table.channels]))
    last_year = np.ones(cells.shape[1], bool)
    if cells.clock:
        last_year = (
            cells.dates[-1] - cells.dates
        ) * cells.clock.unit < DAYS_IN_YEAR - cells.days / 2
    changed = _has_changed(spend.sum(axis=1), last_year)
    current = spend[..., last_year if changed else slice(None)].mean(axis=-1)
    informed = {*builder.options.ranges(table.channels), *builder.options.lifts(table.channels)}
    channels = [
        _channel(name, found, index, spend[index], current[index], builder, name in informed)
        for index, name in enumerate(table.channels)
    ]
    numbers = [column.name for column in table.controls if column.kind == "number"]
    groups = {group for part in builder.parts for group in part.groups if part.kind != "free"}
    parts = {"trend": "trend", "season 0": "season", "weekday": "weekdays", "holidays": "holidays"}
    parts |= dict.fromkeys(("numbers", "flags"), "shrunk")
    return MediaDetails(
        channels=tuple(channels),
        reading=table.reading,
        region=cells.region,
        regions=cells.shape[0],
        baseline=tuple(dict.fromkeys(word for group, word in parts.items() if group in groups)),
        peaks=_clear_peaks(model),
        outliers=_outliers(cells, found),
        pairs=tuple((table.channels[a], table.channels[b]) for (a, b), *_rest in found.pairs),
        current_since=float(cells.dates[last_year][0]) if changed else None,
        usual={
            name: _recent(cells.grid(cells.batch.numbers[name]), present, last_year)
            for name in numbers
        },
        backtest=_backtest(builder),
    )


def _has_changed(spend: Floats, last_year: Mask) -> bool:
    """Whether any channel's last year differs from its earlier ones by more than chance."""
    if (~last_year).sum() < last_year.sum() / 4:
        return False
    new, old = spend[:, last_year], spend[:, ~last_year]
    error = np.sqrt(new.var(axis=1) / new.shape[1] + old.var(axis=1) / old.shape[1])
    return bool(
        np.any(
            np.abs(new.mean(axis=1) - old.mean(axis=1))
            > CHANGED_T * error + 1e-9 * spend.mean(axis=1)
        )
    )


def _recent(values: Floats, present: Mask, last_year: Mask) -> tuple[float, ...]:
    """Each region's mean over the last year, or failing that the mean of all that is known."""
    known = present & np.isfinite(values)
    counts, recent = (known & last_year).sum(axis=1), np.where(known & last_year, values, 0)
    means = np.where(counts, recent.sum(axis=1) / np.maximum(counts, 1), values[known].mean())
    return tuple(means.tolist())


def _channel(
    name: str,
    found: Estimate,
    index: int,
    spend: Floats,
    current: Floats,
    builder: Builder,
    informed: bool,
) -> ChannelFit:
    params, totals = found.params[:, index], spend.sum(axis=0)
    returns = found.returns[:, index]
    shape: Shape = "diminishing"
    if params[0, STEEPNESS] > 1:
        shape = "s_shaped"
    elif (spend / builder.sizes[:, None]).max() < STRAIGHT_BEND * params[0, HALF]:
        shape = "straight"
    dated = bool(builder.table.cells.clock)
    return ChannelFit(
        name=name,
        roi=float(returns[0]),
        roi_range=_range(returns),
        decay=float(params[0, DECAY]) if dated else None,
        decay_range=_range(params[:, DECAY]) if dated else None,
        shape=shape,
        current=tuple(current.tolist()),
        seen=(float(totals.min()), float(totals.max())),
        informed=informed,
    )


def _range(values: Floats) -> tuple[float, float]:
    _value, low, high = drawn_band(values[:, None], 0.95)
    return float(low[0]), float(high[0])


def _outliers(cells: Cells, found: Estimate) -> tuple[str, ...]:
    """The farthest first."""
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
    assert model.tuning and model.tuning.coef is not None
    errors = model.tuning.coef[:, 1:].std(axis=0)
    peaks = [
        month_day(term.factors[0].params[0])
        for term, at in model.design.dense_terms
        if term.factors[0].function == "yearly"
        and abs(model.coef[at.start]) > CLEAR_PEAK * errors[at.start]
    ]
    return tuple(sorted(set(peaks)))
