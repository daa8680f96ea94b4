"""How far the intervals of new rows reach below and above their fitted values.

All is on the fitted scale. `batch` holds the rows as they were read, if they came from a table.
"""

import numpy as np

from fitline.arrays import Floats
from fitline.data.devices import to_host
from fitline.errors import FitlineError
from fitline.inference.covariance import t_quantile
from fitline.inference.widening import part_due_to_date
from fitline.io.batch import Batch
from fitline.messages import _
from fitline.model.missing import missing_variance
from fitline.model.term_rows import TermRows

WHITENED_CELLS = 2**19  # rows times terms at once, so that a wide model needs little memory
Reach = tuple[Floats, Floats]  # down and up; neither is negative


def confidence_reach(rows: TermRows, batch: Batch | None, level: float) -> Reach:
    """How far the interval for the fitted value itself reaches."""
    model, covariance = rows.model, rows.model.covariance
    if not (covariance or model.traits.has_posterior):
        raise FitlineError(
            _("A penalised model has no confidence interval. Ask for a prediction interval.")
        )
    multiplier = t_quantile((1 + level) / 2, covariance.df if covariance else model.noise.df)
    reach = multiplier * np.sqrt(_fit_variance(rows, batch) + rows.level_variance())
    return _with_unknowns(rows, batch, level, (reach, reach))


def prediction_reach(
    rows: TermRows, batch: Batch | None, level: float, fitted: Floats, weights: Floats | None
) -> Reach:
    """How far the interval for one new row reaches. A weight of NaN counts as an average one."""
    model, noise = rows.model, rows.model.noise
    variance = _fit_variance(rows, batch) + _noise_variance(rows, batch, weights)
    widths: tuple[Floats | float, Floats | float] = (1.0, 1.0)
    if noise.widths:
        date = noise.horizon.date if noise.horizon else None
        widths = noise.widths.at(
            fitted - part_due_to_date(model.design, model.layout_coef, rows.block, date)
        )
    (low, high), of_levels = noise.multipliers(level), rows.level_variance()
    down, up = (np.sqrt(width**2 * variance + of_levels) for width in widths)
    return _with_unknowns(rows, batch, level, (-low * down, high * up))


def _with_unknowns(rows: TermRows, batch: Batch | None, level: float, reach: Reach) -> Reach:
    """Widen `reach` for missing values and unfitted dates, of which residuals say nothing."""
    model, noise, (down, up), margins = rows.model, rows.model.noise, reach, []
    if source := rows.block.source:
        multiplier = t_quantile((1 + level) / 2, noise.df or model.goodness.count)
        margins.append(multiplier * np.sqrt(missing_variance(model, source)))
    if batch and noise.horizon:
        margins.append(noise.horizon.margin(batch.numbers[noise.horizon.date], level))
    for margin in margins:
        down, up = np.hypot(down, margin), np.hypot(up, margin)
    return down, up


def _fit_variance(rows: TermRows, batch: Batch | None) -> Floats | float:
    """The variance of each fitted value, by the covariance or the application: the larger."""
    model, block = rows.model, rows.block
    drawn = model.application.fit_variance(model, batch) if model.application and batch else 0.0
    if not (covariance := model.covariance):
        return drawn
    size = max(WHITENED_CELLS // max(len(covariance.inverse_gram.centre), 1), len(block.keys), 1)
    if len(block) <= size:
        variance = covariance.of_rows(rows)
    else:
        runs = (TermRows(model, piece) for piece in block.pieces(size))
        variance = np.concatenate([covariance.of_rows(run) for run in runs])
    if np.any(error := _withheld_error(rows)):
        variance = (np.sqrt(variance) + error) ** 2
    return np.maximum(variance, drawn)


def _withheld_error(rows: TermRows) -> Floats | float:
    """A bound on the standard error that each row lacks where a saved file omits lone levels."""
    withheld = rows.model.noise.withheld
    if withheld and withheld.levels and rows.absorbed:
        return rows.absorbed.summed(withheld.levels)
    return np.abs(rows.times(withheld.terms)) if withheld and withheld.terms is not None else 0.0


def _noise_variance(rows: TermRows, batch: Batch | None, weights: Floats | None) -> Floats | float:
    """The variance of each new row about its fitted value."""
    model, noise = rows.model, rows.model.noise
    # Sigma is that of an average fitted row, whose missing values may have lowered its weight.
    share: Floats | float = imputer.mean_weight if (imputer := model.design.imputer) else 1.0
    if weights is not None:
        usual = noise.unit_weight or model.goodness.weight / model.goodness.count
        share = np.where(np.isnan(weights), share, usual / weights)
    if far := noise.extrapolation:
        share = share + far.excess(
            rows, to_host(rows.block.x), len(model.coef), _withheld_error(rows)
        )
    if batch and model.application:
        share = share * model.application.noise_factor(model, batch)
    return share * (np.nan if noise.sigma is None else noise.sigma**2)
